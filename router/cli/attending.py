"""What the commands that call models share: load a router, watch it work, and report."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from typing import Any, NoReturn

import click

from analysts.casework import NO_MODEL
from router.archive import Cases
from router.cli import options, screen
from router.cli.live import progress
from router.cli.results import exit_code, print_result
from router.results import Result
from router.router import Router
from threads.progress import console


def router_for(case: str, given: dict[str, Any]) -> Router:
    budget = Cases(given["database"]).record(case).setup.budget
    return loaded(partial(Router.for_case, case, **options.router_arguments(given, budget)))


def loaded(load: Callable[[], Router]) -> Router:
    """Standard output is for the result, so whatever a team's code prints goes to the other."""
    with redirect_stdout(sys.stderr):
        router = load()
    announce(router)
    return router


def announce(router: Router) -> None:
    screen.note(f"Model: {', '.join(router.models)}")
    if list(router.models) == [NO_MODEL]:
        screen.note("Code alone reads and checks. What it is unsure of is left for you.")
    if "local" in router.models:
        screen.note("This small embedded model is for trying things out. See --model for others.")


def watched(router: Router, call: Callable[..., Result], as_json: bool, by: str) -> Result:
    """Make the call under the live display. A person at the terminal is asked any questions."""
    while True:
        with progress() as watcher, redirect_stdout(sys.stderr):
            result = call(on_event=watcher)
        if not result.questions or as_json or not (sys.stdin.isatty() and console.is_terminal):
            return result
        asked = result.questions[0]
        screen.say(screen.text(f"{asked.persona}: ", "bold cyan"), asked.text, console=console)
        call = partial(router.answer, result.case_id, question=asked.key, by=by)
        try:
            if asked.type == "approval":
                call = partial(call, approve=click.confirm("Allow this call?", err=True))
            else:
                call = partial(call, click.prompt("You", err=True))
        except click.Abort:
            return result


def finish(router: Router, call: Callable[..., Result], as_json: bool, by: str) -> NoReturn:
    result = watched(router, call, as_json, by)
    screen.json(result) if as_json else print_result(result, router.cases)
    sys.exit(exit_code(result))
