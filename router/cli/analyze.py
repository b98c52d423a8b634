"""The commands that put a team to work on a case: `analyze`, `resume` and `chat`."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import click

from analysts.documents import limits, read_bytes
from analysts.documents.formats import PIPED
from router.cases.inputs import Input
from router.cli import options, screen
from router.cli.attending import finish, loaded, router_for, watched
from router.cli.results import exit_code, print_result
from router.router import Router
from threads.errors import ConflictError, InputError

FIRST_SAMPLE = "\0first"


@click.command()
@click.argument("files", nargs=-1)
@options.team
@click.option("--text", help="Work on this text, in place of files.")
@click.option(
    "--sample",
    is_flag=False,
    flag_value=FIRST_SAMPLE,
    metavar="[NAME]",
    help="Work on one of the team's own samples.",
)
@click.option("--goal", "-g", help="What you want to know.")
@click.option("--case", metavar="KEY", help="Your own key. The same key gives the same case.")
@click.option("--name", help="What lists call the case. [default: its people and number]")
@options.by
@options.as_json
@options.mask
@options.running
def analyze(
    files: tuple[str, ...],
    team: str,
    text: str | None,
    sample: str | None,
    goal: str | None,
    case: str | None,
    name: str | None,
    by: str,
    as_json: bool,
    **given: Any,
) -> None:
    """Have a team work on FILES, which together make one case. - is standard input."""
    if not (files or goal) and text is None and sample is None:
        raise click.UsageError("Give FILES, --text, --sample or --goal.")
    router = loaded(partial(Router.load, team, **options.router_arguments(given)))
    inputs = inputs_of(files)
    if sample is not None:
        inputs.append(router.team.sample(None if sample == FIRST_SAMPLE else sample))
    call = partial(router.analyze, inputs, text=text, goal=goal, case=case, name=name)
    finish(router, call, as_json, by)


@click.command()
@click.argument("case")
@click.option("--answer", help="Your answer to the question that the case waits on.")
@options.question
@options.by
@options.as_json
@options.running
def resume(
    case: str, answer: str | None, question: str | None, by: str, as_json: bool, **given: Any
) -> None:
    """Finish CASE, or try again what fell short. No stored model call is made twice."""
    router = router_for(case, given)
    call = partial(router.resume, case, by=by)
    if answer is not None:
        call = partial(router.answer, case, answer, question=question, by=by)
    finish(router, call, as_json, by)


@click.command()
@click.argument("case")
@click.argument("message", required=False)
@options.by
@options.as_json
@options.running
def chat(case: str, message: str | None, by: str, as_json: bool, **given: Any) -> None:
    """Ask MESSAGE about CASE, or talk line by line. Ctrl-C interrupts; Ctrl-D leaves."""
    router = router_for(case, given)
    result, worst = router.cases.get(case), 0
    for line in _lines() if message is None else [message]:
        is_answer = bool(result.questions) and result.questions[0].type == "question"
        shown = None if is_answer else len(result.delegations)
        try:
            call = partial(router.chat, case, line)
            if is_answer:
                call = partial(router.answer, case, line, question=result.questions[0].key, by=by)
            result = watched(router, call, as_json, by)
        except InputError as error:
            if message is not None or isinstance(error, ConflictError):
                raise
            screen.note(f"Error: {error}")
            worst = 2
            continue
        except KeyboardInterrupt:
            if message is not None or not sys.stdin.isatty():
                raise
            result = router.cases.get(case)
            continue
        screen.json(result) if as_json else print_result(result, router.cases, skip=shown)
        worst = max(worst, exit_code(result))
    sys.exit(worst)


def inputs_of(files: Sequence[str]) -> list[Input]:
    inputs: list[Input] = [file for file in files if file != "-"]
    if "-" in files:
        inputs += read_bytes(PIPED, sys.stdin.buffer.read(limits.MAX_FILE_BYTES + 1))
    return inputs


def _lines() -> Iterator[str]:
    if not sys.stdin.isatty():
        yield from filter(str.strip, sys.stdin)
        return
    while True:
        try:
            yield click.prompt("You", err=True)
        except click.Abort:
            return
