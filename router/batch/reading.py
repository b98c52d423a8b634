"""Reads a batch's inputs a little ahead of their use, on threads of its own."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from router.batch.plan import Recorder, Slot
from router.batch.sources import Parcel
from router.batch.work import Outcome
from threads.errors import InputError

READERS = 4
"""Not the loop's own threads, which tools and name look-ups wait for."""


async def read_each(
    slots: Iterable[Slot],
    at_once: int,
    use: Callable[[Slot, Parcel | None], Awaitable[bool]],
    record: Recorder,
) -> None:
    """Hand each slot to `use` until that returns False. What is stored is not read again."""
    waiting, loop = iter(slots), asyncio.get_running_loop()
    readers = ThreadPoolExecutor(READERS, "routedesk-document")

    async def take_turns() -> None:
        for slot in waiting:
            try:
                read = None if slot.is_stored else loop.run_in_executor(readers, slot.item.read)
                parcel = await read if read else None
            except InputError as error:
                record(slot, Outcome(status="failed", problem=str(error)))
                continue
            if not await use(slot, parcel):
                return

    try:
        await all_or_none(take_turns() for _ in range(at_once))
    finally:
        readers.shutdown(wait=False, cancel_futures=True)


async def all_or_none(work: Iterable[Awaitable[None]]) -> None:
    """The first error ends the rest, and is raised as it is."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
