"""The command that scores a team on a labelled file: `eval`."""

import re
import sys
from decimal import Decimal
from typing import Any

import click

from router.cli import options, screen
from router.cli.attending import announce
from router.cli.screen import say, table, text
from router.evaluation.scores import Evaluation, Extraction
from router.evaluation.trial import ROUTINGS, Routing, evaluate
from router.router import Router
from threads.progress import console

WIDEST_GRID = 8
MOST_LISTED = 20


def _share(ctx: click.Context, param: click.Parameter, given: str | None) -> float | None:
    if given is None:
        return None
    written = re.fullmatch(r"(\d*\.?\d+) ?(%?)", given.strip())
    if not written or (number := Decimal(written[1])) > 100:
        raise click.BadParameter("Write it like 0.9, 90 or 90%.")
    return float(number / 100 if written[2] or number > 1 else number)


@click.command("eval")
@click.argument("file")
@options.team
@click.option(
    "--routing",
    type=click.Choice(ROUTINGS, case_sensitive=False),
    help="Choose this way, whatever the team says. `examples` calls no model.",
)
@click.option(
    "--min-accuracy", metavar="SHARE", callback=_share, help="Exit 1 below this: 0.9, 90 or 90%."
)
@options.as_json
@options.running
def score(
    file: str,
    team: str,
    routing: Routing | None,
    min_accuracy: float | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Score a team on FILE, a table with the columns text (or path) and analyst.

    Other columns give the right value of a field, a figure, or a record's address such as
    pay_stub[2].gross_pay. With --model none, they score what code alone reads.
    """
    router = Router.load(team, **options.router_arguments(given))
    if routing != "examples":
        announce(router)
    with console.status("Getting ready") as status:
        scores = evaluate(
            router, file, routing, on_row=lambda done, of: status.update(f"Row {done:,} of {of:,}")
        )
    screen.json(scores) if as_json else _print(scores)
    if scores.failed:
        screen.note(f"{scores.failed:,} of {len(scores.items):,} rows could not be done whole.")
    if is_short := min_accuracy is not None and not scores.reaches(min_accuracy):
        screen.note(f"The accuracy is below the minimum of {_percent(min_accuracy)}.")
    sys.exit(1 if is_short or scores.failed else 0)


def _print(scores: Evaluation) -> None:
    if scores.confusion:
        _print_confusion(scores)
    if scores.worst_misses:
        say(text("Worst misses", "bold"))
        misses = (
            (str(i.line), i.label, i.route, _percent(i.confidence), i.input)
            for i in scores.worst_misses
        )
        table(("Line", "Expected", "Chosen", "Confidence", "Input"), misses)
        say()
    if scores.extraction:
        _print_extraction(scores, scores.extraction)
    for warning in scores.warnings:
        say(text("Warning: ", "yellow"), warning)
    for item in scores.items:
        for problem in item.problems:
            say(text("Problem: ", "red"), f"line {item.line}: {problem}")
    _print_totals(scores)


def _print_confusion(scores: Evaluation) -> None:
    """A column for each analyst while they fit, and beyond that only the mix-ups."""
    confusion = scores.confusion
    routes = list(dict.fromkeys([*confusion, *(r for went in confusion.values() for r in went)]))
    is_grid = len(routes) <= WIDEST_GRID
    rows = []
    for label, went in confusion.items():
        mixed_up = ", ".join(f"{route} {n}" for route, n in went.items() if route != label)
        cells = [str(went.get(route, 0)) for route in routes] if is_grid else [mixed_up]
        rows.append((label, str(sum(went.values())), _percent(scores.recall[label]), *cells))
    columns = [f"to {route}" for route in routes] if is_grid else ["Sent elsewhere"]
    table(("Expected", "Rows", "Recall", *columns), rows)
    say()


def _print_extraction(scores: Evaluation, extraction: Extraction) -> None:
    headers = [outcome.replace("_", " ").capitalize() for outcome in extraction.outcomes]
    counts = [*extraction.fields.items(), ("All fields", extraction.outcomes)]
    table(("Field", *headers), ((name, *map(str, each.values())) for name, each in counts))
    say()
    passed = [
        (str(item.line), value.field, value.expected or "none", value.found or "")
        for item in scores.items
        for value in item.values
        if value.outcome == "wrong_but_passed"
    ]
    if passed:
        say(text("Wrong but passed", "bold"))
        table(("Line", "Field", "Expected", "Found"), passed[:MOST_LISTED])
        say()


def _print_totals(scores: Evaluation) -> None:
    if scores.accuracy is not None:
        right = f"{sum(item.is_right for item in scores.items):,} of {len(scores.items):,}"
        recall = f"mean recall {_percent(scores.mean_recall)}"
        say(text("Accuracy: ", "bold"), f"{_percent(scores.accuracy)} ({right}), {recall}")
    if scores.coverage is not None and scores.routing in ("auto", "examples"):
        right = f", and {_percent(scores.confident_accuracy)} of those right" * bool(
            scores.coverage
        )
        say(text("Confident: ", "bold"), f"{_percent(scores.coverage)} of the rows{right}")
    if scores.extraction:
        say(text("Values right: ", "bold"), _percent(scores.extraction.accuracy))
    usage = scores.usage
    say(text("Model calls: ", "bold"), f"{usage.model_calls:,} ({usage.tokens:,} tokens)")


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
