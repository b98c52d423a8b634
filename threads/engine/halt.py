"""Stops a run's model call or tool at once, but never one of its writes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Halt:
    def __init__(self) -> None:
        self._asked = False
        self._watching: asyncio.Timeout | None = None

    def ask(self) -> None:
        if self._watching and not self._asked:
            self._watching.reschedule(0)
        self._asked = True

    @asynccontextmanager
    async def watch(self) -> AsyncIterator[None]:
        """Ends the block with a `TimeoutError` once a halt is asked for."""
        if self._asked:
            raise TimeoutError
        try:
            async with asyncio.timeout(None) as self._watching:
                yield
        finally:
            self._watching = None
