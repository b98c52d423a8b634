"""A case keeps its team's declarations as they were when it began."""

from analysts.journal import Entry, Journal
from personas.team import Member
from router.cases.records import Report, Rules


def rules_to_store(member: Member, key: str, journal: Journal, *, follows_up: bool) -> list[Entry]:
    """What the work under `key` must store before it starts.

    Reading that was left unfinished before the team had `records` is begun again under its new
    rules, since no persona now extracts the fields that the old ones need.
    """
    team = member.team
    if team.review == "on_flags" and not any(vars(team.declarations).values()):
        return []
    rules = Rules(
        key=team.name,
        declarations=team.declarations,
        review=team.review,
        main_figures=tuple(team.entry.persona.figures),
    )
    if not (stored := journal.get(Rules, team.name)):
        return [rules]
    if stored.declarations.records or follows_up:
        return []
    below = [report for report in journal.all(Report) if report.key.startswith(f"{key}/")]
    readers = {each.name for each in member.walk() if each.team is team and each.persona.records}
    if readers <= {report.analyst for report in below if report.whole}:
        return []
    return [rules, *(report.but(status="superseded") for report in below)]
