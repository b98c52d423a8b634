"""`routedesk doctor`: what a model can do, and what to set for it."""

import asyncio
import sys

import click

from router.cli import options, screen
from threads.providers.doctor import Diagnosis, diagnose


@click.command()
@options.model
@options.context_window
@options.as_json
def doctor(model: str | None, context_window: int | None, as_json: bool) -> None:
    """Try a model with six tiny calls: text, a tool and its output, a schema, a stream, an image.

    Exits with 1 if anything but the image fails, and with 2 if a setting is missing.
    """
    found = asyncio.run(diagnose(model, context_window=context_window, on_progress=screen.note))
    if as_json:
        screen.json(found)
    else:
        _show(found)
    sys.exit(0 if found.is_usable else 1)


def _show(found: Diagnosis) -> None:
    screen.heading(f"{found.model} at {found.server}" if found.server else found.model)
    verdicts = {True: screen.text("works", "green"), False: screen.text("fails", "red")}
    rows = [(p.name, verdicts[p.works], f"{p.seconds:.1f} s", p.note) for p in found.probes]
    screen.table((), rows, right=(2,), whole=(0, 1), indent=2)
    served = f"; the server has {found.served_window:,}" if found.served_window else ""
    screen.say(f"Window: routedesk uses {found.context_window:,} tokens{served}.")
    if found.refused:
        screen.say(f"The server refuses, and routedesk does without: {'; '.join(found.refused)}.")
    for line in found.advice:
        screen.say(screen.text(line, "yellow"))
    if found.is_usable and not found.advice:
        screen.say("There is nothing to set.")
