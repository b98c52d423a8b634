"""`routedesk review`: a person's decision on a case, or on a call that waits for approval."""

from functools import partial
from typing import Any

import click

from router.archive import Cases
from router.cli import options, screen
from router.cli.attending import finish, router_for
from router.cli.results import print_result
from router.export.addresses import free_address
from router.results import Decision

EXAMPLES = """\b
`routedesk show CASE --records` gives the addresses. Quote them for the shell.
  A field       --correct other_debts=480
  A value       --correct "pay_stub[2].gross_pay=2,980.77"
  A cell        --correct "bank_statement[1].transactions[4].amount=-45.10"
  A new row     --add "invoice[1].lines=description=Labour; amount=120"
  A new record  --add "w2=employee=Ada Sample; tax_year=2025; wages=61,200"
  Drop a row    --remove "bank_statement[1].transactions[4]"
  Drop a record --remove "pay_stub[3]"
  All its rows  --correct "bank_statement[1].transactions=confirmed"
  A page's kind --correct "packet.pdf pages 7-8=bank_statement"
"""


def _pairs(ctx: click.Context, param: click.Parameter, given: list[str]) -> list[tuple[str, str]]:
    if not all("=" in each for each in given):
        raise click.UsageError(f"Write --{param.name} {param.metavar}.")
    return [(name.strip(), value) for name, _, value in (each.partition("=") for each in given)]


@click.command(epilog=EXAMPLES)
@click.argument("case")
@click.option("--approve", is_flag=True, help="Approve the case, or the call that it waits on.")
@click.option("--reject", is_flag=True, help="Reject it. Give a --reason.")
@click.option(
    "--correct",
    multiple=True,
    metavar="FIELD=VALUE",
    callback=_pairs,
    help="Replace a value, or give pages to another kind, and recompute. Give a --reason.",
)
@click.option(
    "--add",
    multiple=True,
    metavar="TO=VALUES",
    callback=_pairs,
    help="Add a row to a table, a record to a kind, or an item to a list.",
)
@click.option("--remove", multiple=True, metavar="ADDRESS", help="Remove a value, row or record.")
@options.question
@options.by
@click.option("--reason", default="", help="Why.")
@options.as_json
@options.running
def review(
    case: str,
    approve: bool,
    reject: bool,
    correct: list[tuple[str, str]],
    add: list[tuple[str, str]],
    remove: tuple[str, ...],
    question: str | None,
    by: str,
    reason: str,
    as_json: bool,
    **given: Any,
) -> None:
    """Approve, reject or correct CASE. With no option, show what there is to decide."""
    if approve and reject:
        raise click.UsageError("Give --approve or --reject, not both.")
    archive = Cases(given["database"])
    result = archive.get(case)
    # Additions come first, since giving a page to another kind renumbers the records.
    values: dict[str, str] = {}
    for name, value in add:
        values[free_address(result, name, values)] = value
    values |= dict.fromkeys(remove, "none") | dict(correct)
    if question and (values or not (approve or reject)):
        raise click.UsageError("--question goes with --approve or --reject alone.")
    if (question or result.questions) and not values and (approve or reject):
        router, key = router_for(case, given), question or result.questions[0].key
        call = partial(router.answer, case, reason, approve=approve, by=by)
        call = partial(call, question=key, revision=result.revision)
        finish(router, call, as_json, by)
    if values:
        revision = result.revision if add else None
        result = archive.correct(case, values, by=by, reason=reason, revision=revision)
    if approve or reject:
        decision: Decision = "approved" if approve else "rejected"
        result = archive.sign_off(case, decision, by=by, reason=reason, revision=result.revision)
    if as_json:
        screen.json(result)
        return
    print_result(result, archive)
    if not (result.sign_off or result.questions):
        screen.note("Add --approve, --reject --reason WHY, or --correct FIELD=VALUE --reason WHY.")
