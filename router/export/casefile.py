"""The one model behind every export, and behind the desk's page of a case."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field

from analysts.findings import Check, Figure, Finding
from analysts.findings.people import people_of
from analysts.journal import Journal
from personas.findings import KindSpec
from personas.references import PERSON
from router.cases.history import Act, history_of
from router.cases.outcome import result_of
from router.cases.records import Brief, Case, FollowUp, Report, Rules, Turns
from router.cases.transcript import Transcript
from router.results import Result
from threads.records import Value, now


class CaseFile(Value):
    title: str
    name: str = ""
    """What lists call the case. An export has it."""
    key: str | None
    created_at: int
    exported_at: int = Field(default_factory=now)
    request: Brief
    source: str = Field(exclude=True)
    """What loads its team: a path on this machine, which an export does not give away."""
    masked: bool
    interrupted: bool
    is_answering: bool = False
    """Whether a follow-up question is being answered at this moment."""
    personas: dict[str, str]
    """Each persona's version."""
    result: Result
    reports: list[Report]
    """Each piece of work. Those with no parent answer the case and then its later turns."""
    history: list[Act]
    """Oldest first, with the sign-offs that were set aside."""
    answer_key: str = "0"
    """That of the report which is the case's answer."""
    late_turns: tuple[str, ...] = ()
    """The keys of the reports on late documents."""
    threads: Sequence[Transcript] = ()
    rules: Sequence[Rules] = Field(default=(), exclude=True, repr=False)
    """What each of its teams declared."""

    @classmethod
    def of(cls, case: Case, journal: Journal, *, is_held: bool) -> Self:
        running, turns = case.status == "running", Turns(journal)
        return cls(
            title=case.title,
            key=case.key,
            created_at=case.created_at,
            request=case.request,
            source=case.setup.source,
            masked=case.setup.mask,
            interrupted=running and not is_held,
            is_answering=is_held and not running and bool(turns.open_question),
            answer_key=str(turns.work[-1]),
            late_turns=tuple(
                each.key for each in journal.all(FollowUp) if each.purpose == "documents"
            ),
            personas=case.personas,
            result=result_of(case, journal, running=running),
            reports=journal.all(Report),
            history=history_of(journal).acts,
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
        return any(report.by_code for report in self.reports if report.key == self.answer_key)

    @property
    def answers(self) -> list[Report]:
        """The report that is the case's answer, once it has one."""
        return [each for each in self.reports if each.key == self.answer_key and each.answer]

    def turn_of(self, report: Report) -> str:
        """What a later turn of the entry persona was for."""
        return "Late documents" if report.key in self.late_turns else "Follow-up"

    @property
    def unmet(self) -> list[Check]:
        """The failed checks, then those that could not be made. Waived ones are among them."""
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
        """Whether values or policy have changed since the answer was written."""
        changes = [act for act in self.history if act.correction or act.changes]
        return bool(changes) and all(each.kind != "document" for each in changes[-1].changes)

    def under(self, parent: str | None) -> list[Report]:
        return [report for report in self.reports if report.parent == parent]
