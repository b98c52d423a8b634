"""The one model behind every export, and behind the desk's page of a case."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field

from analysts.casework import Question
from analysts.findings import Check, Correction
from analysts.journal import Journal
from router.cases.outcome import result_of
from router.cases.records import Brief, Case, Report, Reviewed
from router.cases.transcript import Transcript
from router.results import Result, SignOff
from threads.records import Value, now


class Act(Value):
    """One thing that a person did: a sign-off, a correction, or an answer to a question."""

    at: int
    by: str | None
    sign_off: SignOff | None = None
    correction: Correction | None = None
    answered: Question | None = None


class CaseFile(Value):
    title: str
    key: str | None
    created_at: int
    exported_at: int = Field(default_factory=now)
    request: Brief
    source: str = Field(exclude=True)
    """What loads its team: a path on this machine, which an export does not give away."""
    masked: bool
    interrupted: bool
    personas: dict[str, str]
    """Each persona's version."""
    result: Result
    reports: list[Report]
    """Each piece of work. Those with no parent answer the case and then its follow-ups."""
    history: list[Act]
    """Oldest first, with the sign-offs that a later correction set aside."""
    threads: Sequence[Transcript] = ()

    @classmethod
    def of(cls, case: Case, journal: Journal, *, is_held: bool) -> Self:
        running = case.status == "running"
        return cls(
            title=case.title,
            key=case.key,
            created_at=case.created_at,
            request=case.request,
            source=case.setup.source,
            masked=case.setup.mask,
            interrupted=running and not is_held,
            personas=case.personas,
            result=result_of(case, journal, running=running),
            reports=journal.all(Report),
            history=_history(journal),
        )

    @property
    def status(self) -> str:
        return "interrupted" if self.interrupted else self.result.status

    @property
    def unmet(self) -> list[Check]:
        """The failed checks, then those that could not be made."""
        unmet = (check for check in self.result.checks if check.status != "passed")
        return sorted(unmet, key=lambda check: check.status != "failed")

    @property
    def concerns(self) -> list[str]:
        """The flags that say more than `unmet` does, and the readers' warnings."""
        told = {check.display for check in self.unmet}
        warnings = (f"{d.name}: {warning}" for d in self.result.documents for warning in d.warnings)
        return [*(flag for flag in self.result.flags if flag not in told), *warnings]

    @property
    def is_corrected(self) -> bool:
        return any(act.correction for act in self.history)

    def under(self, parent: str | None) -> list[Report]:
        return [report for report in self.reports if report.parent == parent]


def _history(journal: Journal) -> list[Act]:
    answers = [Act(at=q.at, by=q.by, answered=q) for q in journal.all(Question) if q.at]
    reviews = [
        Act(at=done.at, by=done.by, sign_off=review.sign_off, correction=review.correction)
        for review in journal.all(Reviewed)
        if (done := review.sign_off or review.correction)
    ]
    return sorted([*answers, *reviews], key=lambda act: act.at)
