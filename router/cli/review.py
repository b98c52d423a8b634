"""`routedesk review`: a person's decision on a case, or on a call that waits for approval."""

import getpass
from functools import partial
from typing import Any

import click

from router.cases.archive import Cases
from router.cli import options, screen
from router.cli.attending import finish, router_for, watched
from router.cli.results import print_result
from router.results import Decision


@click.command()
@click.argument("case")
@click.option("--approve", is_flag=True, help="Approve the case, or the call that it waits on.")
@click.option("--reject", is_flag=True, help="Reject it. Give a --reason.")
@click.option(
    "--correct",
    multiple=True,
    metavar="FIELD=VALUE",
    help="Replace a value, and recompute. Give a --reason.",
)
@click.option("--by", metavar="NAME", help="Who decides. [default: your login name]")
@click.option("--reason", default="", help="Why.")
@options.as_json
@options.running
def review(
    case: str,
    approve: bool,
    reject: bool,
    correct: tuple[str, ...],
    by: str | None,
    reason: str,
    as_json: bool,
    **given: Any,
) -> None:
    """Approve, reject or correct CASE. With no option, show what there is to decide."""
    if approve and reject:
        raise click.UsageError("Give --approve or --reject, not both.")
    if not all("=" in each for each in correct):
        raise click.UsageError("Write --correct FIELD=VALUE.")
    archive, by = Cases(given["database"]), by or getpass.getuser()
    result = archive.get(case)
    if result.questions and not correct and (approve or reject):
        router = router_for(case, given)
        call = partial(router.answer, case, reason, approve=approve, by=by)
        finish(watched(router, call, as_json), as_json)
    if correct:
        values = dict(each.split("=", 1) for each in correct)
        result = archive.correct(case, values, by=by, reason=reason)
    if approve or reject:
        decision: Decision = "approved" if approve else "rejected"
        result = archive.sign_off(case, decision, by=by, reason=reason, revision=result.revision)
    if as_json:
        screen.json(result)
        return
    print_result(result)
    if not (result.sign_off or result.questions):
        screen.note("Add --approve, --reject --reason WHY, or --correct FIELD=VALUE --reason WHY.")
