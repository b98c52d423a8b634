"""Reports slow preparation, such as a model's download, to whoever shows progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

Advance = Callable[[int], None]

console = Console(stderr=True)
"""Every live display draws here, so that a bar and the command line's tree share one screen."""


@contextmanager
def progress_bar(label: str, total_bytes: int) -> Iterator[Advance]:
    """Show a bar on a terminal, or one plain line elsewhere. Yields a function to add bytes."""
    if not console.is_terminal:
        console.print(f"{label} ({total_bytes / 1e6:,.0f} MB)", markup=False, highlight=False)
    label_column = TextColumn("{task.description}", markup=False)
    columns = (label_column, BarColumn(), DownloadColumn(), TimeRemainingColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(label, total=total_bytes)
        yield lambda done: bar.advance(task, done)
