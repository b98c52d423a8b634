"""Keeps clients' runs going in the background, whichever process started them.

Whoever holds a run's lease drives it. Cancelling and expiring only change the stored run, so any
process may do them; the driver then sees the change and halts.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from sqlalchemy import select

from threads.engine import lifecycle
from threads.engine.engine import Engine, ModelSource
from threads.engine.serving import Halt, HostedTools, SentText
from threads.errors import NotFoundError, StoreError, describe, log
from threads.events import RunEvent
from threads.hosting import edits, stored
from threads.records import ACTIVE, Failure, Run, Step, now
from threads.store import rows, schema
from threads.store.database import Database, Lease, Work, is_held
from threads.store.rows import Row, Transaction

PATROL_SECONDS = 0.25
FAULT = Failure(code="server_error", message="The run met a fault. The server's log names it.")


class Audience(Protocol):
    """Hears of a run until it requires action or ends, or until this process gives it up."""

    def hear(self, event: RunEvent) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class _Drive:
    task: asyncio.Task[None]
    halt: Halt


class Runner:
    def __init__(
        self, database: Database, models: ModelSource, tools: HostedTools | None = None
    ) -> None:
        self._database = database
        self._models = models
        self._tools = tools
        self._drives: dict[str, _Drive] = {}

    async def start(self, run: Run, prepare: Work[None], audience: Audience | None) -> None:
        """Get the thread ready with `prepare` and queue the run, or do neither."""
        lease = Lease(self._database)

        def work(tx: Transaction) -> None:
            prepare(tx)
            edits.claim(tx, run.thread_id)
            lifecycle.create(tx, run)
            lease.take(tx, run.id)

        await self._database.write(work)
        self._drive(run, lease, audience)

    async def submit(
        self, thread_id: str, run_id: str, outputs: Mapping[str, str], audience: Audience | None
    ) -> tuple[Run, Step]:
        lease = Lease(self._database)
        tried: list[tuple[Run, Step]] = []

        def work(tx: Transaction) -> tuple[Run, Step]:
            edits.claim(tx, thread_id)
            run = stored.runs.get(tx, run_id, lock=True, thread_id=thread_id)
            if tried and run.status == "queued" and lease.take(tx, run_id):
                return tried[-1]  # That attempt was committed, though the database did not say so.
            lifecycle.expire(tx, run)
            tried.append(lifecycle.submit(tx, rows.lock_run(tx, run_id), outputs, "queued"))
            # The last driver has nothing left to write, but may not have let go yet.
            tx.delete(schema.leases, name=run_id)
            lease.take(tx, run_id)
            return tried[-1]

        run, step = await self._database.write(work)
        self._drive(run, lease, audience)
        return run, step

    async def cancel(self, thread_id: str, run_id: str) -> Run:
        tried: list[Run] = []

        def work(tx: Transaction) -> Run:
            edits.claim(tx, thread_id)
            run = stored.runs.get(tx, run_id, lock=True, thread_id=thread_id)
            if not (tried and run.status in ("cancelling", "cancelled")):
                tried.append(lifecycle.cancel(tx, run))
            return tried[-1]

        run = await self._database.write(work)
        if drive := self._drives.get(run_id):
            drive.halt.ask()
        return run

    async def wait(self, run_id: str, seconds: float) -> None:
        """Wait a while for a run to stop, if this process drives it."""
        if drive := self._drives.get(run_id):
            await asyncio.wait([drive.task], timeout=seconds)

    async def patrol(self) -> None:
        """Until cancelled: expire runs, halt stopped ones, and take over those with no driver."""
        while True:
            try:
                await self._look_round()
            except Exception as error:
                log.error("Cannot look after the runs: %s", describe(error))
            await asyncio.sleep(PATROL_SECONDS)

    async def stop(self) -> None:
        """Let go of every run where it stands, for the next process to take up."""
        tasks = [drive.task for drive in self._drives.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _look_round(self) -> None:
        mine = dict(self._drives)

        def look(tx: Transaction) -> tuple[set[str], list[str], list[str]]:
            found = _unsettled_runs(tx)
            late = [row["id"] for row in found if row["expires_at"] <= now()]
            going = {row["id"] for row in found if row["status"] != "cancelling"}
            others = (row["id"] for row in found if row["id"] not in mine)
            orphans = [id for id in others if not is_held(self._database, tx, id)]
            return going.difference(late), late, orphans

        going, late, orphans = await self._database.read(look)
        await asyncio.gather(*map(self._expire, late))
        for run_id in mine.keys() - going:
            mine[run_id].halt.ask()
        await asyncio.gather(*map(self._adopt, orphans))

    async def _expire(self, run_id: str) -> None:
        with suppress(NotFoundError):
            await self._database.write(lambda tx: lifecycle.expire(tx, rows.lock_run(tx, run_id)))

    async def _adopt(self, run_id: str) -> None:
        lease = Lease(self._database)

        def work(tx: Transaction) -> Run | None:
            for run in stored.runs.find(tx, lock=True, id=run_id):
                if run.status in ACTIVE - {"requires_action"} and lease.take(tx, run_id):
                    return run
            return None

        if run := await self._database.write(work):
            self._drive(run, lease, None)

    def _drive(self, run: Run, lease: Lease, audience: Audience | None) -> None:
        halt = Halt()
        drive = _Drive(asyncio.create_task(self._advance(run, lease, halt, audience)), halt)
        self._drives[run.id] = drive

        def forget(task: asyncio.Task[None]) -> None:
            if self._drives.get(run.id) is drive:
                del self._drives[run.id]
            if audience:
                audience.close()

        drive.task.add_done_callback(forget)

    async def _advance(self, run: Run, lease: Lease, halt: Halt, audience: Audience | None) -> None:
        listener, sent = (audience.hear, SentText()) if audience else (None, None)
        engine = Engine(lease.write, self._models, tools=self._tools, sent=sent, halt=halt)
        try:
            with suppress(NotFoundError):  # Its thread was deleted.
                try:
                    await engine.advance(run, listener)
                except (StoreError, NotFoundError):
                    raise
                except Exception as error:
                    log.error("The run %s failed: %s", run.id, describe(error))
                    await engine.fail(run.id, FAULT, listener)
        except Exception as error:
            log.error("Gave up the run %s for now: %s", run.id, describe(error))
        finally:
            await lease.release()


def _unsettled_runs(tx: Transaction) -> list[Row]:
    """The id, status and expiry of each run outside a case that needs driving or expiring."""
    run, thread = schema.runs.c, schema.threads.c
    query = select(run.id, run.status, run.expires_at).where(
        run.status.in_(ACTIVE),
        run.expires_at.is_not(None),
        (run.status != "requires_action") | (run.expires_at <= now()),
        select(thread.id).where(thread.id == run.thread_id, thread.case_id.is_(None)).exists(),
    )
    return tx.query(query)
