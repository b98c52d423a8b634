"""The one model behind every export, and behind the desk's page of a case."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field

from analysts.casework import Question
from analysts.findings import Check, Correction, Figure, Finding, Record
from analysts.findings.people import people_of
from analysts.journal import Journal
from personas.findings import KindSpec
from personas.references import PERSON
from router.cases.outcome import result_of
from router.cases.records import Brief, Case, Report, Reviewed, Rules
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
    replaced: tuple[Record, ...] = ()
    """The records that went when the correction gave their pages to another kind."""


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
    rules: Sequence[Rules] = Field(default=(), exclude=True, repr=False)
    """What each of its teams declared."""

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
            rules=journal.all(Rules),
        )

    @property
    def status(self) -> str:
        return "interrupted" if self.interrupted else self.result.status

    @property
    def kinds(self) -> dict[str, KindSpec]:
        return {n: kind for each in self.rules for n, kind in each.declarations.records.items()}

    @property
    def owners(self) -> dict[str, str]:
        """By the name of each record, the people whom it is about."""
        owners: dict[str, list[str]] = {}
        for person, records in people_of(self.kinds, self.result.records).records.items():
            for record in records:
                owners.setdefault(record.name, []).append(person)
        return {record: ", ".join(people) for record, people in owners.items()}

    def amounts(self, check: Check) -> str:
        """The values behind a check, without its bare lists of records and people."""
        lists = (PERSON, *self.kinds)
        return "; ".join(f"{n} = {shown}" for n, shown in check.inputs.items() if n not in lists)

    @property
    def own_findings(self) -> list[Finding]:
        """Without those that only repeat what the records hold."""
        fields = (field for each in self.rules for field in each.declarations.fields.items())
        views = {name for name, spec in fields if spec.sources}
        return [finding for finding in self.result.findings if finding.field not in views]

    @property
    def main_figures(self) -> list[Figure]:
        """With records, the entry persona's own, or else the whole case's. Without, all."""
        figures = self.result.figures
        if not self.result.records:
            return figures
        names = {name for each in self.rules for name in each.main_figures}
        main = [figure for figure in figures if figure.name in names]
        return main or [figure for figure in figures if not figure.whose]

    @property
    def other_figures(self) -> list[Figure]:
        main = set(map(id, self.main_figures))
        return [figure for figure in self.result.figures if id(figure) not in main]

    @property
    def assumptions(self) -> list[str]:
        return list(dict.fromkeys(a for each in self.result.figures for a in each.assumptions))

    @property
    def is_by_code(self) -> bool:
        """Whether code wrote the answer, which then follows each correction."""
        return [report.by_code for report in self.under(None)] == [True]

    def answer_of(self, report: Report) -> str:
        return self.result.answer if self.is_by_code else report.answer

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
        Act(
            at=done.at,
            by=done.by,
            sign_off=review.sign_off,
            correction=review.correction,
            replaced=review.replaced,
        )
        for review in journal.all(Reviewed)
        if (done := review.sign_off or review.correction)
    ]
    return sorted([*answers, *reviews], key=lambda act: act.at)
