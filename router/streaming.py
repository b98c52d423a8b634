"""Turns a call that reports events to a function into one that yields them."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any

from analysts.events import Event, Watcher
from router.results import Result


async def watch(
    call: Callable[[Watcher], Coroutine[Any, Any, Result]],
) -> AsyncGenerator[Event, None]:
    events: asyncio.Queue[Event | None] = asyncio.Queue()
    task = asyncio.create_task(call(events.put_nowait))
    task.add_done_callback(lambda _: events.put_nowait(None))
    try:
        while event := await events.get():
            yield event
        result = task.result()
        yield Event("result", result.status, result=result)
    finally:
        task.cancel()
        await asyncio.wait([task])
