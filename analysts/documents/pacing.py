"""Reading slow pages side by side, and saying how far it has come."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Each core that looks for lines on a page takes some 400 MB.
CORES = min(os.cpu_count() or 1, 8)
_listener: ContextVar[Callable[[str], None]] = ContextVar("listener")


def side_by_side(
    work: Callable[[_Item], _Result], items: Iterable[_Item], *, slow: Callable[[_Item], bool]
) -> list[_Result]:
    """The results in order. Slow items go to threads, and only a few are held at a time."""
    results: list[_Result | Future[_Result]] = []
    running: deque[Future[_Result]] = deque()
    with ThreadPoolExecutor(CORES) as pool:
        for item in items:
            if not slow(item):
                results.append(work(item))
                continue
            if len(running) == CORES:
                running.popleft().result()
            running.append(pool.submit(copy_context().run, work, item))
            results.append(running[-1])
    return [each.result() if isinstance(each, Future) else each for each in results]


@contextmanager
def reporting(name: str, on_progress: Callable[[str], None] | None) -> Iterator[None]:
    """Tell `on_progress` of the pages that are read within this block, in whichever thread."""
    token = _listener.set(lambda page: on_progress and on_progress(f"Reading {name}, {page}"))
    try:
        yield
    finally:
        _listener.reset(token)


def report_page(number: int, count: int) -> None:
    if listener := _listener.get(None):
        listener(f"page {number} of {count}")
