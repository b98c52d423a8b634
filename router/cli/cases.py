"""The commands about stored cases: `cases`, `show` and `delete`."""

import time
from typing import get_args

import click

from router.cases.archive import Cases
from router.cases.transcript import Transcript
from router.cli import options, screen
from router.cli.plain import printable
from router.cli.results import print_assessment, print_verdict
from router.export import FORMATS, Format
from router.results import Status


@click.command()
@click.option("--status", type=click.Choice(get_args(Status), case_sensitive=False))
@click.option("--team", "-t", metavar="NAME")
@click.option("--search", metavar="TEXT", help="Part of a title, key or id.")
@click.option("--limit", type=click.IntRange(1, 10**9), default=20, show_default=True)
@options.as_json
@options.database
def cases(
    status: str | None,
    team: str | None,
    search: str | None,
    limit: int,
    as_json: bool,
    database: str | None,
) -> None:
    """List cases, newest first."""
    found = Cases(database).list(status=status, team=team, search=search, limit=limit)
    if as_json:
        screen.json(found)
    elif not found:
        screen.say("No cases. Start one with: routedesk analyze --team poetry --sample")
    else:
        rows = (
            (c.id, screen.status(c.status), c.team, _when(c.created_at), (c.key or c.title)[:60])
            for c in found
        )
        screen.table(("Case", "Status", "Team", "Started", "About"), rows)


@click.command()
@click.argument("case")
@click.option(
    "--format",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="Export the whole record, as UTF-8. --json gives the result alone.",
)
@options.as_json
@options.database
def show(case: str, format: Format | None, as_json: bool, database: str | None) -> None:
    """Print the main thread of CASE and each analyst's thread, or export its record."""
    if format and as_json:
        raise click.UsageError("Give --format or --json, not both.")
    archive = Cases(database)
    if format:
        click.echo(printable(archive.export(case, format)).encode(), nl=False)
        return
    result = archive.get(case)
    if as_json:
        screen.json(result)
        return
    for transcript in archive.threads(case):
        _print_thread(transcript)
    print_assessment(result)
    print_verdict(result)


@click.command()
@click.argument("names", metavar="CASE...", nargs=-1, required=True)
@options.database
def delete(names: tuple[str, ...], database: str | None) -> None:
    """Remove each CASE, with its documents, threads and reports."""
    archive = Cases(database)
    for name in names:
        screen.say(f"Deleted {archive.delete(name)}.")


def _print_thread(thread: Transcript) -> None:
    title = screen.text(f"== {thread.title}", "bold cyan")
    screen.say(title, screen.text(f"  {thread.thread_id}", "dim"))
    for line in thread.lines:
        speaker = line.speaker
        if line.text:
            screen.say(screen.text(speaker + " (cut short)" * (not line.whole) + ":", "bold"))
            screen.say(line.text.strip(), "\n")
        for call in line.calls:
            screen.say(screen.text(f"{speaker} calls {call.name}", "bold"), f" {call.arguments}")
            screen.say(screen.text((call.output or "(no output submitted)").strip(), "dim"), "\n")


def _when(seconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
