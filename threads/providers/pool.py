"""Clients of one server, kept for each event loop until it shuts down."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Hashable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")
Closer = Callable[[], Awaitable[None]]

MAX_IN_FLIGHT = 512
# A client scans all its connections whenever a request starts or ends, so each is kept small.
_PER_CLIENT = 4


@asynccontextmanager
async def borrow(server: Hashable, make: Callable[[], tuple[T, Closer]]) -> AsyncIterator[T]:
    """A client for one request. `make` gives a new one, and what closes it."""
    key = (asyncio.get_running_loop(), server)
    pool = _pools.get(key) or await _Pool(key).open()
    async with pool.room:
        if not pool.free:
            client, close = make()
            pool.closers.append(close)
            pool.free += [client] * _PER_CLIENT
        client = pool.free.pop()
        try:
            yield client
        finally:
            pool.free.append(client)


_Key = tuple[asyncio.AbstractEventLoop, Hashable]


class _Pool:
    def __init__(self, key: _Key) -> None:
        self.room = asyncio.Semaphore(MAX_IN_FLIGHT)
        self.closers: list[Closer] = []
        self.free: list[Any] = []
        self._life = self._live(key)

    async def open(self) -> "_Pool":
        for loop, server in _pools.copy():
            if loop.is_closed():
                _pools.pop((loop, server), None)
        await anext(self._life)
        return self

    async def _live(self, key: _Key) -> AsyncGenerator[None, None]:
        # asyncio has no hook for a loop's end, but it does close unfinished generators then.
        _pools[key] = self
        try:
            yield
        finally:
            del _pools[key]
            for close in self.closers:
                await close()


_pools: dict[_Key, _Pool] = {}
