"""The commands that change a case after its first answer, and those that say what it lacks."""

import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import click

from analysts.findings.summary import reasons as failed_reasons
from router.archive import Cases
from router.cases.index import BATCH_KEY
from router.cases.rechecking import Recheck
from router.cli import options, screen
from router.cli.analyze import inputs_of
from router.cli.attending import finish, router_for
from router.cli.overview import print_changes, print_conditions
from router.cli.results import exit_code, print_ending, print_result
from router.results import Result


def _acting(*, needs_reason: bool = False) -> Callable[[options.F], options.F]:
    why = click.option("--reason", default="", help="Why." + " It is needed." * needs_reason)
    return lambda command: options.by(why(options.as_json(command)))


@click.command()
@click.argument("case")
@click.argument("files", nargs=-1)
@click.option("--text", help="Add this text, in place of files.")
@click.option("--replace", "replaces", metavar="NAME", help="The document that FILE replaces.")
@click.option("--keep-both", is_flag=True, help="Keep a document that has the same name.")
@_acting()
@options.running
def add(
    case: str,
    files: tuple[str, ...],
    text: str | None,
    replaces: str | None,
    keep_both: bool,
    by: str,
    reason: str,
    as_json: bool,
    **given: Any,
) -> None:
    """Give CASE late FILES. Each replaces any of its name. Only what is new is read."""
    if not files and text is None:
        raise click.UsageError("Give FILES or --text.")
    router = router_for(case, given)
    call = partial(router.add, case, inputs_of(files), text=text, by=by, reason=reason)
    call = partial(call, replaces=replaces, keep_both=keep_both)
    finish(router, call, as_json, by)


@click.command()
@click.argument("names", metavar="[CASE]...", nargs=-1)
@click.option(
    "--all", "every", is_flag=True, help="Every case or, with --team, each of the team's."
)
@click.option("--team", "-t", metavar="NAME|FOLDER", help="[default: where each case had it]")
@click.option("--status", type=options.STATUS, help="Only the cases that stand so.")
@click.option("--dry-run", is_flag=True, help="List what would change, and change nothing.")
@_acting()
@options.database
def recheck(
    names: tuple[str, ...],
    every: bool,
    team: str | None,
    status: str | None,
    dry_run: bool,
    by: str,
    reason: str,
    as_json: bool,
    database: str | None,
) -> None:
    """Apply the team's present figures and checks to each CASE, with no model."""
    if bool(names) == every:
        raise click.UsageError("Give one or more cases, or --all.")
    archive = Cases(database)
    if len(names) == 1 and not status:
        with redirect_stdout(sys.stderr):  # A team's code may print.
            result = archive.recheck(names[0], team, by=by, reason=reason, dry_run=dry_run)
        if not result.changes:
            screen.note("The team's figures and checks are those that judged this case.")
        if as_json:
            screen.json(result)
        elif dry_run or not result.changes:
            print_changes(result.changes, "Would change")
        else:
            print_result(result, archive)
        sys.exit(0 if dry_run else exit_code(result))
    with redirect_stdout(sys.stderr):
        done = archive.recheck_all(
            names or None, team, status=status, by=by, reason=reason, dry_run=dry_run
        )
    screen.json(done) if as_json else _print_rechecks(done, dry_run)
    sys.exit(int(any(each.skipped for each in done)))


@click.command()
@click.argument("case")
@click.argument("check")
@click.option("--withdraw", is_flag=True, help="Take a waiver back.")
@_acting(needs_reason=True)
@options.database
def waive(
    case: str, check: str, withdraw: bool, by: str, reason: str, as_json: bool, database: str | None
) -> None:
    """Say that CHECK need not pass for CASE. Give its name, or NAME:WHOSE for one of several."""
    archive = Cases(database)
    result = archive.waive(case, check, by=by, reason=reason, withdraw=withdraw)
    screen.json(result) if as_json else print_result(result, archive)


@click.command()
@click.argument("case")
@_acting(needs_reason=True)
@options.database
def reopen(case: str, by: str, reason: str, as_json: bool, database: str | None) -> None:
    """Set the sign-off of CASE aside. It stays on record."""
    _end(Cases(database).reopen(case, by=by, reason=reason), as_json)


@click.command()
@click.argument("case")
@_acting()
@options.database
def cancel(case: str, by: str, reason: str, as_json: bool, database: str | None) -> None:
    """Stop CASE, in whatever process it runs. What it has finished is kept."""
    _end(Cases(database).cancel(case, by=by, reason=reason), as_json)


@click.command()
@click.argument("case")
@options.as_json
@options.database
def conditions(case: str, as_json: bool, database: str | None) -> None:
    """List what is still to be cleared for CASE, and what to ask for."""
    result = Cases(database).get(case)
    if as_json:
        screen.json(result.conditions)
    elif result.conditions:
        print_conditions(result.conditions)
    else:
        screen.say("No condition is open.")
    if bars := [c.id for c in result.checks if c.is_open and not c.is_condition]:
        screen.note(f"Besides, these bars have failed: {', '.join(bars)}.")
    _note_if_partial(result)


@click.command()
@click.argument("case")
@options.as_json
@options.database
def reasons(case: str, as_json: bool, database: str | None) -> None:
    """List the reasons for declining CASE, from its failed checks."""
    result = Cases(database).get(case)
    found = result.reasons or failed_reasons(result.checks)
    if not found:
        screen.note("No check gives a reason to decline this case.")
    elif not result.reasons:
        screen.note("This case has not been declined. These would be the reasons.")
    if as_json:
        screen.json(found)
    else:
        for number, reason in enumerate(found, 1):
            screen.say(f"{number}. {reason}")
    _note_if_partial(result)


def _note_if_partial(result: Result) -> None:
    if exit_code(result):
        screen.note(f"The case is {result.status}, so this list may not be whole.")


def _end(result: Result, as_json: bool) -> None:
    screen.json(result) if as_json else print_ending(result)


def _print_rechecks(done: Sequence[Recheck], dry_run: bool) -> None:
    for each in (each for each in done if each.outcomes or each.skipped):
        is_told = each.key in (None, each.name) or BATCH_KEY.fullmatch(each.key or "")
        called = each.name if is_told else f"{each.name} ({each.key})"
        screen.say(screen.text(called, "bold cyan"), screen.text(f"  {each.case_id}", "dim"))
        for line in (
            [f"Skipped. {each.skipped}"] if each.skipped else [c.display for c in each.outcomes]
        ):
            screen.say("  ", line)
    changed = sum(bool(each.outcomes) for each in done)
    moved = sum(bool(each.changes) for each in done)
    skipped = sum(bool(each.skipped) for each in done)
    verbs = ("would take", "would come out") if dry_run else ("took", "came out")
    screen.say(
        f"Of {len(done):,} case{'s' * (len(done) != 1)}, {moved:,} {verbs[0]} the present policy, "
        f"and {changed:,} {verbs[1]} differently." + f" Skipped: {skipped:,}." * bool(skipped)
    )
