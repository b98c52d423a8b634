"""A case keeps its team's declarations as they were when it began."""

from analysts.journal import Entry, Journal
from analysts.position import Position
from personas.team import Persona
from router.cases.records import Report, Rules


def rules_to_store(persona: Persona, position: Position, journal: Journal) -> list[Entry]:
    """What the work at this position must store before it starts.

    Reading that was left unfinished before the team had `records` is begun again under its new
    rules, since no persona now extracts the fields that the old ones need.
    """
    team = persona.team
    if team.review == "on_flags" and not any(vars(team.declarations).values()):
        return []
    rules = Rules(
        key=team.name,
        declarations=team.declarations,
        review=team.review,
        main_figures=tuple(team.entry.figures),
    )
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
