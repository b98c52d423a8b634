"""`run_batch`: plan, work, write."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from router.batch.limits import Limits
from router.batch.meter import Account, BatchMeter, MemoryLedger, Stop
from router.batch.output import check_output, write_rows
from router.batch.plan import READERS, Plan, Recorder, Slot, pages, planned, read_each
from router.batch.rows import Layout, Row, read_rows
from router.batch.sources import ReadInput, Source
from router.batch.work import FELL_SHORT, Outcome, RowStatus, work_on
from router.blocking import blocking
from router.router import Router
from threads.errors import InputError, require_extra

CONCURRENCY = 8
MAX_CONCURRENCY = 1000


@dataclass
class Progress:
    """Reported as the batch goes, and returned at its end. Earlier runs' work is included."""

    cases: int
    statuses: Counter[RowStatus] = field(default_factory=Counter)
    """How many cases have each status."""
    kept: int = 0
    """How many needed no work in this run."""
    tokens: int = 0
    cost: float | None = None
    """Known at the end, given prices."""
    problems: Counter[str] = field(default_factory=Counter)
    """Known at the end: how many cases have each first problem."""
    workers: int | None = None
    """How many are alive, on PostgreSQL."""
    stopped: Stop | None = None

    @property
    def done(self) -> int:
        return self.cases - self.statuses["unfinished"]

    @property
    def failures(self) -> int:
        return sum(self.statuses[status] for status in (*FELL_SHORT, "cancelled"))

    @property
    def ok(self) -> bool:
        return self.done == self.cases and not self.failures


async def run_batch_async(
    router: Router,
    source: Source,
    *,
    out: str | Path,
    goal: str | None = None,
    concurrency: int = CONCURRENCY,
    limits: Limits | None = None,
    prices: str | Path | None = None,
    retry_failed: bool = False,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Progress:
    """Work on every case in a folder, a glob or a list, and write a row for each to `out`.

    The same call again does only what is unfinished or changed. On PostgreSQL the cases go to
    workers, each of which takes `concurrency` at a time.
    """
    if not 0 < concurrency <= MAX_CONCURRENCY:
        raise InputError(f"--concurrency must be from 1 to {MAX_CONCURRENCY:,}.")
    backend = router.staff.database.backend
    out = check_output(out, backend.where)
    async with planned(
        router, source, out=out, goal=goal, limits=limits, prices=prices, retry_failed=retry_failed
    ) as plan:
        statuses = Counter(slot.status for slot in plan.slots)
        progress = Progress(len(plan.slots), statuses, tokens=plan.spent.tokens)
        progress.kept = progress.done

        def record(slot: Slot, outcome: Outcome) -> None:
            progress.statuses.subtract([slot.status])
            progress.statuses.update([outcome.status])
            progress.tokens += max(outcome.tokens - slot.tokens, 0)
            slot.status, slot.problem = outcome.status, outcome.problem
            on_progress(progress)

        def count_workers(workers: int) -> None:
            progress.workers = workers
            on_progress(progress)

        on_progress(progress)
        if plan.to_do and backend.engine.name == "postgresql":
            require_extra("postgres", "A batch on PostgreSQL", "dbos")
            from router.batch.queueing import run_on_workers

            progress.stopped = await run_on_workers(plan, concurrency, record, count_workers)
        elif plan.to_do:
            progress.stopped = await _run_here(plan, concurrency, record)
        await asyncio.to_thread(write_rows, out, _rows(plan, progress), Layout(router.team))
    return progress


run_batch = blocking(run_batch_async)


async def _run_here(plan: Plan, concurrency: int, record: Recorder) -> Stop | None:
    await plan.router.staff.ready()  # A missing key is one error, and not one for each case.
    account, room = Account(spent=plan.spent), asyncio.Semaphore(concurrency)
    ledger = MemoryLedger(account)

    async def work(slot: Slot, given: ReadInput | None) -> bool:
        meter = BatchMeter(ledger, plan.limits, plan.prices, slot.key)
        async with room:
            record(slot, await work_on(plan.router, slot.key, slot.retry, given, meter))
        return not account.stopped

    await read_each(plan.to_do, concurrency + 2 * READERS, work, record)
    return account.stopped


def _rows(plan: Plan, progress: Progress) -> Iterator[Row]:
    """A page at a time, on the writer's thread. The final counts are taken from these very rows."""
    progress.statuses, progress.problems, progress.tokens = Counter(), Counter(), 0
    read = plan.router.staff.database.read
    for page in pages(plan.slots):
        for row in asyncio.run(read(partial(read_rows, page, plan.prices))):
            progress.statuses[row.status] += 1
            progress.problems.update(row.problems[:1])
            progress.tokens += row.usage.tokens
            if row.cost is not None:
                progress.cost = (progress.cost or 0) + row.cost
            yield row
