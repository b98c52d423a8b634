"""The commands about stored cases: `cases`, `show` and `delete`."""

from collections.abc import Sequence
from pathlib import Path

import click
from rich.text import Text

from router.archive import Cases
from router.cases.deletions import Deletion
from router.cases.index import BATCH_KEY
from router.cases.listing import CaseSummary
from router.cases.transcript import Transcript
from router.cli import options, screen
from router.cli.overview import print_records
from router.cli.plain import printable
from router.cli.results import print_assessment, print_made, print_verdict
from router.export import FORMATS, CaseFile, Format
from router.export.addresses import records_called
from threads.errors import InputError, NotFoundError

HOW_TO_CORRECT = "To correct, add or remove any of these, see: routedesk review --help"


@click.command()
@click.option("--status", type=options.STATUS)
@click.option("--team", "-t", metavar="NAME")
@click.option(
    "--search", metavar="TEXT", help="Part of a name, a number, a file's name or a key, or an id."
)
@click.option("--limit", type=click.IntRange(1, 10**9), default=20, show_default=True)
@click.option("--deleted", is_flag=True, help="List the signed cases that were deleted.")
@options.as_json
@options.database
def cases(
    status: str | None,
    team: str | None,
    search: str | None,
    limit: int,
    deleted: bool,
    as_json: bool,
    database: str | None,
) -> None:
    """List cases, newest first. A search puts its best matches first."""
    if deleted:
        gone = [each for each in Cases(database).deletions(search) if team in (None, each.team)]
        _print_deletions(gone[:limit], as_json)
        return
    found = Cases(database).list(status=status, team=team, search=search, limit=limit)
    if as_json:
        screen.json(found)
    elif not found and (status or team or search):
        screen.say("No case matches.")
    elif not found:
        screen.say("No cases. Start one with: routedesk analyze --team poetry --sample")
    else:
        rows = ((c.id, _standing(c), c.team, screen.when(c.created_at), _about(c)) for c in found)
        screen.table(("Case", "Status", "Team", "Started", "About"), rows)


@click.command()
@click.argument("case")
@click.argument("name")
@options.database
def rename(case: str, name: str, database: str | None) -> None:
    """Give CASE a NAME. An empty one gives back the name that it would have had."""
    renamed = Cases(database).rename(case, name)
    screen.say(f"{renamed.id} is now called {renamed.name}.")


@click.command()
@click.argument("case")
@click.option(
    "--format",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="Export the whole record, as UTF-8. --json gives the result alone.",
)
@click.option(
    "--records", is_flag=True, help="List its records, with the addresses that `review` takes."
)
@click.option(
    "--record",
    "names",
    multiple=True,
    metavar="NAME",
    help="List one record, such as pay_stub[2], or all of a kind. Repeat it for more.",
)
@click.option("--save", metavar="FOLDER", help="Write out the files that its tools made.")
@click.option("--revision", type=int, help="As it was then, under the policy of that time.")
@options.as_json
@options.database
def show(
    case: str,
    format: Format | None,
    records: bool,
    names: tuple[str, ...],
    save: str | None,
    revision: int | None,
    as_json: bool,
    database: str | None,
) -> None:
    """Print the threads of CASE with its figures and checks, list its records, or export it."""
    if format and as_json:
        raise click.UsageError("Give --format or --json, not both.")
    if format and (records or names):
        raise click.UsageError("An export holds every record. Give --format or --records.")
    if save is not None and (format or records or names):
        raise click.UsageError("--save writes the files that tools made. Give it alone.")
    archive = Cases(database)
    try:
        file = archive.file(
            case, threads=not (as_json or records or names or format or save), revision=revision
        )
    except NotFoundError:
        if gone := archive.deletions(case):
            raise InputError(f"On {screen.when(gone[0].at)}, {gone[0].display}") from None
        raise
    if save is not None:
        paths = archive.save(case, save, revision=revision)
        screen.json(paths) if as_json else _print_saved(paths)
        return
    if format:
        click.echo(printable(archive.export(case, format, revision=revision)).encode(), nl=False)
        return
    result = file.result
    if records or names:
        chosen = [each for name in names for each in records_called(result, name)] or result.records
        screen.json(chosen) if as_json else print_records(file, chosen)
        screen.note(HOW_TO_CORRECT if chosen else "This case has no records.")
        return
    if as_json:
        screen.json(result)
        return
    for transcript in file.threads:
        _print_thread(transcript)
    print_made(result)
    print_assessment(result, file.own_findings)
    _print_history(file)
    print_verdict(result)


@click.command()
@click.argument("names", metavar="CASE...", nargs=-1, required=True)
@options.by
@click.option("--reason", default="", help="Why. It is kept if the case was signed.")
@options.database
def delete(names: tuple[str, ...], by: str, reason: str, database: str | None) -> None:
    """Remove each CASE, with its documents, threads and reports."""
    archive = Cases(database)
    for name in names:
        screen.say(f"Deleted {(id := archive.delete(name, by=by, reason=reason))}.")
        for deletion in archive.deletions(id):
            screen.note(f"This stays on record: {deletion.display}")


def _print_deletions(deletions: Sequence[Deletion], as_json: bool) -> None:
    if as_json:
        screen.json(deletions)
    elif deletions:
        rows = ((screen.when(each.at), each.key or "", each.display) for each in deletions)
        screen.table(("Deleted", "Key", ""), rows)
    else:
        screen.say("No signed case has been deleted.")


def _print_history(file: CaseFile) -> None:
    if file.history:
        rows = (
            (
                screen.when(act.at),
                str(act.revision or ""),
                f"{act.by or 'Someone'} {act.did}. {act.reason}".strip()
                + " (set aside)" * bool(act.set_aside),
            )
            for act in file.history
        )
        screen.table(("When", "On revision", "What"), rows, right=(1,), whole=(0,))
        screen.say()


def _print_saved(paths: list[Path]) -> None:
    for path in paths:
        screen.say(f"Saved {path}")
    if not paths:
        screen.note("This case's tools made no files.")


def _standing(case: CaseSummary) -> Text:
    """A decision is never shown as a mere `completed`."""
    is_plain = case.decision and case.status == "completed"
    words = (case.decision, None if is_plain else case.status)
    return Text(", ").join(screen.status(word) for word in words if word)


def _about(case: CaseSummary) -> str:
    is_told = case.key in (None, case.name) or BATCH_KEY.fullmatch(case.key or "")
    return case.name[:60] if is_told else f"{case.name[:60]} ({(case.key or '')[:60]})"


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
