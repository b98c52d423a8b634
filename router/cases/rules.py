"""A case keeps its teams' policies as they were when it began, or when it was last rechecked."""

from collections.abc import Sequence

from analysts.journal import Entry, Journal, Position
from personas.findings import Declarations
from personas.team import Persona, Team
from personas.versions import teams_in
from router.cases.records import Case, Report, Rules
from threads.records import digest


def policy_of(rules: Sequence[Rules]) -> str:
    """A name for these rules. It leaves out defaults, so that a new key does not change it."""
    return digest([each.model_dump(exclude_defaults=True) for each in rules])[:12]


def outdated(journal: Journal, team: Team) -> list[tuple[Rules, Rules]]:
    """The case's rules and the present ones, for each team that took part and has changed them."""
    pairs = []
    for each in teams_in(team):
        present, stored = Rules.of(each), journal.get(Rules, each.name)
        if not stored and each is team and not present.is_empty:
            stored = Rules(key=each.name, declarations=Declarations(), review="on_flags")
        # Which figures are shown first is no part of a policy.
        if stored and stored.but(main_figures=present.main_figures) != present:
            pairs.append((stored, present))
    return pairs


def cannot_read(journal: Journal, team: Team) -> bool:
    """Whether the case's rules are from before its team had `records`, and no persona fits them."""
    pairs = outdated(journal, team)
    return any(new.declarations.records and not old.declarations.records for old, new in pairs)


def staleness(case: Case, journal: Journal, team: Team, version: str) -> str | None:
    """How a stored result falls behind its team as that is now."""
    if outdated(journal, team):
        return (
            "The team's figures or checks have changed since they judged this case. "
            f"To apply the present ones: routedesk recheck {case.id}"
        )
    if case.version not in (None, version):
        return (
            "The team has changed since it worked on this case, and this is the stored result. "
            "To have the present team work on it, use a new key."
        )
    return None


def rules_to_store(
    rules: Rules, persona: Persona, position: Position, journal: Journal
) -> list[Entry]:
    """What the work at this position must store before it starts.

    Reading that was left unfinished before the team had `records` is begun again under its new
    rules, since no persona now extracts the fields that the old ones need.
    """
    team = persona.team
    if not (stored := journal.get(Rules, team.name)):
        return [rules]
    if stored.declarations.records or position.turn:
        return []
    below = [report for report in journal.all(Report) if position.holds(report.position)]
    below = [report for report in below if report.position != position]
    readers = {each.name for each in persona.walk() if each.team is team and each.records}
    if readers <= {report.analyst for report in below if report.whole}:
        return []
    return [rules, *(report.but(status="superseded") for report in below)]
