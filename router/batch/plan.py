"""Sets a batch's inputs against the stored cases, and reads those that are left to do."""

import asyncio
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from analysts.casework import NO_MODEL
from router.batch.limits import Amount, Limits, Prices, read_prices
from router.batch.sources import Item, ReadInput, Source, find_items
from router.batch.work import FELL_SHORT, Outcome, RowStatus, stored_case
from router.cases.inputs import clean_message
from router.cases.records import Case
from router.router import Router
from threads.errors import InputError
from threads.records import Usage, digest
from threads.store import rows
from threads.store.rows import Transaction

T = TypeVar("T")
PAGE = 200
_BESIDE_SQLITE = ("", "-wal", "-shm", "-journal", "-locks")
READERS = 4
"""Not the loop's own threads, which tools and name look-ups wait for."""


@dataclass(slots=True)
class Slot:
    """One row of the batch. Its result stays in the database."""

    item: Item
    key: str = ""
    status: RowStatus = "unfinished"
    problem: str | None = None
    is_stored: bool = False
    retry: int | None = None
    tokens: int = 0


@dataclass
class Plan:
    router: Router
    slots: list[Slot]
    limits: Limits
    prices: Prices
    spent: Amount
    """On these cases, by earlier runs."""

    @property
    def to_do(self) -> list[Slot]:
        return [slot for slot in self.slots if slot.status == "unfinished"]


Recorder = Callable[[Slot, Outcome], None]


@asynccontextmanager
async def planned(
    router: Router,
    source: Source,
    *,
    out: str | Path | None,
    goal: str | None,
    limits: Limits | None,
    prices: str | Path | None,
    retry_failed: bool,
) -> AsyncIterator[Plan]:
    limits, goal = limits or Limits(), goal and clean_message(goal, "goal")
    models = [name for name in router.models if name != NO_MODEL]
    table = read_prices(prices, models, limits, router.staff.service.cost)
    where = router.staff.database.backend.where
    own = _resolved([out, prices, *(where + suffix for suffix in _BESIDE_SQLITE)])
    with tempfile.TemporaryFile() as spool:
        items = await asyncio.to_thread(find_items, source, goal, own, spool)
        slots = await asyncio.to_thread(_slots, items, router.staff.version, own)
        spent = Amount()
        for page in pages(slots):
            spent += await router.staff.database.read(partial(_look_up, page, table, retry_failed))
        yield Plan(router, slots, limits, table, spent)


def pages(slots: Sequence[T]) -> Iterator[Sequence[T]]:
    return (slots[start : start + PAGE] for start in range(0, len(slots), PAGE))


def usages(tx: Transaction, case: Case) -> list[tuple[str, Usage]]:
    """By model. A case's own total is one for all, and is stored only when the case stops."""
    runs = rows.case_runs(tx, case.id) if case.status == "running" or len(case.models) > 1 else []
    return [(run.profile.model, run.usage) for run in runs] or [("", case.usage)]


def spent_on(tx: Transaction, case: Case, prices: Prices) -> Amount:
    return sum((prices.amount(model, usage) for model, usage in usages(tx, case)), Amount())


def _resolved(paths: Iterable[str | Path | None]) -> set[Path]:
    return {Path(path).expanduser().resolve() for path in paths if path and "://" not in str(path)}


def _slots(items: list[Item], version: str, own: set[Path]) -> list[Slot]:
    """A key leaves out the item's place, so that adding a row changes no other. Twins are told
    apart by their count."""
    seen: Counter[str] = Counter()
    slots = []
    for item in items:
        try:
            name = digest(version, item.id, item.fingerprint(own))
        except InputError as error:
            slots.append(Slot(item, status="failed", problem=str(error)))
        else:
            seen[name] += 1
            slots.append(Slot(item, f"batch-{name}-{seen[name]}"))
    return slots


def _look_up(slots: Sequence[Slot], prices: Prices, retry_failed: bool, tx: Transaction) -> Amount:
    spent = Amount()
    for slot in slots:
        if case := stored_case(tx, slot.key) if slot.key else None:
            amount = spent_on(tx, case, prices)
            spent += amount
            slot.is_stored, slot.tokens, slot.status = True, amount.tokens, Outcome.of(case).status
            if retry_failed and case.status in FELL_SHORT:
                slot.status, slot.retry = "unfinished", case.attempt
    return spent


async def read_each(
    slots: Iterable[Slot],
    at_once: int,
    use: Callable[[Slot, ReadInput | None], Awaitable[bool]],
    record: Recorder,
) -> None:
    """Hand each slot to `use` until that returns False. What is stored is not read again."""
    waiting, loop = iter(slots), asyncio.get_running_loop()
    readers = ThreadPoolExecutor(READERS, "routedesk-document")

    async def take_turns() -> None:
        for slot in waiting:
            try:
                read = None if slot.is_stored else loop.run_in_executor(readers, slot.item.read)
                given = await read if read else None
            except InputError as error:
                record(slot, Outcome(status="failed", problem=str(error)))
                continue
            if not await use(slot, given):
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
