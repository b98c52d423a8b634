"""Shows who is working: a live tree on a terminal, and a line an event elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text
from rich.tree import Tree

from analysts.events import Event, Watcher
from analysts.journal import FIRST, Position
from router.cli import screen
from threads.progress import console

TAIL_LINES = 5


@dataclass
class _Node:
    name: str
    status: str = "working"
    detail: str = ""
    said: str = ""


class _LiveTree:
    def __init__(self) -> None:
        self._nodes: dict[Position, _Node] = {}
        self._spinner = Spinner("dots", style="cyan")

    def hear(self, event: Event) -> None:
        if event.type == "case":
            screen.note(f"Case {event.text}")
            return
        node = self._nodes.setdefault(Position.of(event.job or FIRST.key), _Node(event.persona))
        if event.type == "text":
            node.said += event.text
        elif event.type == "finished":
            node.status = event.text
        else:
            node.status, node.detail, node.said = "working", _detail(event), ""

    def __rich__(self) -> RenderableType:
        branches: dict[Position | None, Tree] = {}
        nodes = dict(self._nodes)
        working = sum(node.status == "working" and bool(node.said) for node in nodes.values())
        lines = max(1, min(TAIL_LINES, (console.height - len(nodes) - 2) // max(working, 1)))
        for job, node in nodes.items():
            label, parent = self._label(node, lines), branches.get(job.parent)
            branches[job] = parent.add(label) if parent else Tree(label, guide_style="dim")
        return next(iter(branches.values()), Text.assemble(self._frame(), " Getting ready"))

    def _label(self, node: _Node, lines: int) -> RenderableType:
        name = screen.text(node.name, "bold")
        if node.status != "working":
            return Text.assemble(name, " ", screen.status(node.status))
        head = Text.assemble(self._frame(), " ", name, " ", screen.text(node.detail, "dim"))
        head.no_wrap, head.overflow = True, "ellipsis"
        if not node.said.strip():
            return head
        tail = screen.text(node.said.strip()[-2000:]).wrap(console, max(console.width - 16, 20))
        return Group(head, *tail[-lines:])

    def _frame(self) -> Text:
        frame = self._spinner.render(console.get_time())
        return frame if isinstance(frame, Text) else Text()


def _detail(event: Event) -> str:
    return " ".join((f"calls {event.text}" if event.type == "tool" else event.text).split())


def _log(event: Event) -> None:
    if event.type == "case":
        screen.note(f"Case {event.text}")
    elif event.type != "text":
        detail = "started" if event.type == "started" else _detail(event)
        screen.note(f"{' > '.join(event.path)}: {detail}")


@contextmanager
def progress() -> Iterator[Watcher]:
    if not console.is_terminal:
        yield _log
        return
    tree = _LiveTree()
    with Live(tree, console=console, transient=True, refresh_per_second=8, redirect_stdout=False):
        yield tree.hear
