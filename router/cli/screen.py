"""Writes to the terminal: styled on a screen, plain in a pipe, and never as markup."""

import time
from collections.abc import Collection, Iterable, Sequence

import click
from pydantic_core import to_json
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from router.cli.plain import printable
from threads.progress import console as err

STYLES = {
    **dict.fromkeys(("completed", "verified", "passed", "approved", "created"), "green"),
    **dict.fromkeys(("needs_review", "waiting", "declined", "unknown", "updated"), "yellow"),
    **dict.fromkeys(
        ("incomplete", "failed", "unverified", "rejected", "interrupted", "cancelled"), "red"
    ),
}

out = Console()


def text(content: object, style: str = "") -> Text:
    return Text(printable(str(content)), style=style)


def status(word: str) -> Text:
    return Text(word, style=STYLES.get(word, "dim"))


def say(*pieces: str | Text, console: Console = out) -> None:
    line = Text.assemble(*(text(p) if isinstance(p, str) else p for p in pieces))
    console.print(line, soft_wrap=not console.is_terminal)


def note(message: str) -> None:
    """A line for the person, kept off standard output."""
    say(text(message, "dim"), console=err)


def heading(title: str, style: str = "") -> None:
    say(text(title, f"bold {style}"))


def table(
    headers: Sequence[str],
    rows: Iterable[Sequence[str | Text]],
    *,
    right: Collection[int] = (),
    whole: Collection[int] = (),
    indent: int = 0,
    gap: int = 2,
) -> None:
    """By position: the columns that are aligned on the `right`, and those kept `whole`."""
    listed = [[text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
    if not (headers or listed):
        return
    grid = Table(
        box=None,
        padding=(0, gap, 0, 0),
        pad_edge=False,
        header_style="bold",
        show_header=bool(headers),
    )
    for at, header in enumerate(headers or [""] * len(listed[0])):
        grid.add_column(
            text(header),
            justify="right" if at in right else "left",
            overflow="fold",
            no_wrap=header in ("Case", "Status") or at in (*right, *whole),
        )
    for row in listed:
        grid.add_row(*row)
    (out if out.is_terminal else Console(width=10_000)).print(Padding.indent(grid, indent))


def when(seconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def json(value: object) -> None:
    click.echo(to_json(value, indent=2, ensure_ascii=True))
