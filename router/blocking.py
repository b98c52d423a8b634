"""Sync twins of async calls. They work anywhere, also inside a notebook's running loop."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from threads.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")

TIDY_SECONDS = 5
"""How long an interrupted call is given to let go of its case."""

_loops: dict[int, asyncio.AbstractEventLoop] = {}
_starting = threading.Lock()
_THREAD_NAME = "routedesk-loop"


def blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @wraps(function)
    def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        if threading.current_thread().name == _THREAD_NAME:
            raise InputError(f"Inside an async tool or a flow, await {function.__name__}().")
        return _run(function(*args, **kwargs))

    twin.__name__ = function.__name__.removesuffix("_async")
    return twin


def _run(work: Coroutine[Any, Any, T]) -> T:
    ended: Future[None] = Future()

    async def watched() -> T:
        try:
            return await work
        finally:
            ended.set_result(None)

    future = asyncio.run_coroutine_threadsafe(watched(), _loop())
    try:
        return future.result()
    except KeyboardInterrupt:
        future.cancel()
        wait([ended], TIDY_SECONDS)
        raise


def _loop() -> asyncio.AbstractEventLoop:
    """One loop serves all sync calls, so that they share connections. A fork gets its own."""
    with _starting:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name=_THREAD_NAME, daemon=True).start()
        return _loops[os.getpid()]
