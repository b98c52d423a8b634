"""What a team's rules make of the values in a journal, after corrections and waivers."""

from collections.abc import Collection, Sequence
from typing import TypeVar

from analysts.findings import Assessment, Correction, addresses
from analysts.findings.waivers import waived
from analysts.journal import Journal, Work
from analysts.reading.gathered import Found, Gathered
from personas.findings import Declarations
from router.cases.account import account
from router.cases.acts import Waived
from router.cases.records import (
    Report,
    Returns,
    Reviewed,
    Rules,
)

W = TypeVar("W", bound=Work)


def assessment_of(rules: Rules, journal: Journal) -> Assessment:
    corrections = corrections_of(rules.declarations, journal.all(Reviewed))
    assessment = gathered_of(rules, journal).assess(corrections)
    return waived(assessment, (each.waiver for each in journal.all(Waived)))


def gathered_of(rules: Rules, journal: Journal) -> Gathered:
    found = standing(journal.all(Found), journal)
    return Gathered.of(rules.key, _with_returns(rules.declarations, journal), found, journal)


def _with_returns(declarations: Declarations, journal: Journal) -> Declarations:
    if not declarations.functions:
        return declarations
    functions = {}
    for name, signature in declarations.functions.items():
        kept = journal.get(Returns, signature.version)
        functions[name] = signature.but(returned=dict(kept.returned) if kept else {})
    return declarations.but(functions=functions)


def corrections_of(declarations: Declarations, acts: Sequence[Reviewed]) -> list[Correction]:
    """Oldest first, without those made on a record that was since read again from other pages."""
    made: list[Correction] = []
    for act in acts:
        if gone := {record.key for record in act.replaced}:
            made = [each for each in made if each.record not in gone]
        if act.correction and addresses(declarations, act.correction):
            made.append(act.correction)
    return made


def account_of(journal: Journal, teams: Collection[str]) -> str:
    """What these teams have found, in code's words."""
    return "\n\n".join(
        account(gathered_of(rules, journal), assessment_of(rules, journal), rules.main_figures)
        for rules in journal.all(Rules)
        if rules.key in teams
    )


def standing(entries: list[W], journal: Journal) -> list[W]:
    """Without what belongs to work that a later attempt replaced."""
    gone = [report.position for report in journal.all(Report) if report.status == "superseded"]
    return [entry for entry in entries if not any(each.holds(entry.position) for each in gone)]
