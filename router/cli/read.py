"""`routedesk read`: what analysts will see."""

import sys
from typing import Any

import click

from analysts.documents import Document, read_paths
from router.cli import options, screen

_SHOWN: dict[str, Any] = {
    "name": True,
    "pages": {"__all__": {"number", "text", "unread", "scanned"}},
}


@click.command()
@click.argument("files", nargs=-1, required=True)
@options.as_json
def read(files: tuple[str, ...], as_json: bool) -> None:
    """Print the pages of FILES. With --json: one object for one document, else a list of them."""
    documents = read_paths(files, on_progress=screen.note)
    if as_json:
        objects = [d.model_dump(include=_SHOWN) | {"warnings": _warnings(d)} for d in documents]
        screen.json(objects[0] if len(objects) == 1 else objects)
    for document in () if as_json else documents:
        for page in document.pages:
            screen.say(screen.text(f"== {document.name}, page {page.number}", "bold cyan"))
            screen.out.print(screen.text(page.text), soft_wrap=True)
        for warning in _warnings(document):
            screen.note(f"Warning: {document.name}: {warning}")
    sys.exit(int(any(page.unread for document in documents for page in document.pages)))


def _warnings(document: Document) -> list[str]:
    unread = (f"Page {p.number} went unread: {p.unread}" for p in document.pages if p.unread)
    return [*document.warnings, *unread]
