"""Queues a batch's cases through DBOS, and waits for the workers."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowStatus
from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from analysts.casework import NO_MODEL
from router.batch import orders
from router.batch.meter import Account, SharedLedger, Stop
from router.batch.orders import Order, Ticket, pack
from router.batch.plan import PAGE, READERS, Plan, Recorder, Slot, all_or_none, pages, read_each
from router.batch.sources import ReadInput
from router.batch.work import Outcome, stored_case
from threads.errors import ConflictError, InputError, StoreError
from threads.records import digest, new_id, now
from threads.store.database import Lease
from threads.store.rows import Transaction
from threads.store.schema import batches, ledgers, sent_inputs

T = TypeVar("T")
POLL_SECONDS = 0.2
LOST = "Workers broke off this case ({status}). See their logs, and run the batch again."


async def run_on_workers(
    plan: Plan, concurrency: int, record: Recorder, count_workers: Callable[[int], None]
) -> Stop | None:
    if plan.router.staff.settings:
        raise InputError("Settings are never stored, so give --set to each `routedesk worker`.")
    orders.tame_queue_log()
    run = _Run(plan, concurrency, record, count_workers)
    try:
        await run.open()
        try:
            await all_or_none([run.send_all(), run.collect()])
        except BaseException:
            with suppress(StoreError):
                await run.withdraw()
            raise
        await run.withdraw()
        return run.stopped
    finally:
        await run.close()


@dataclass
class _Run:
    """One run of a batch. It replaces what a killed run of the same inputs left in the queue."""

    _plan: Plan
    _concurrency: int
    _record: Recorder
    _count_workers: Callable[[int], None]
    stopped: Stop | None = None

    def __post_init__(self) -> None:
        self._database = self._plan.router.staff.database
        self._id = new_id("run")
        self._batch = digest([slot.key for slot in self._plan.slots])
        self._lease = Lease(self._database)
        self._ledger = SharedLedger(self._database, self._batch)
        # DBOS keeps a worker's concurrency with the queue, so there is a queue for each value.
        self._queue = f"cases-{self._concurrency}"
        self._waiting: dict[str, Slot] = {}
        self._is_sent = False
        self._engine = orders.queue_engine(self._database)
        self._client = DBOSClient(
            system_database_engine=self._engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=orders.APPLICATION,
            lazy=True,
            retry_connection_errors=False,
        )

    async def open(self) -> None:
        if not await self._database.write(lambda tx: self._lease.take(tx, f"batch/{self._batch}")):
            raise ConflictError("Another process is running this batch. Wait for it, or stop it.")
        await self._dbos(partial(DBOS.migrate, orders.postgres_of(self._database).url()))
        await self._dbos(
            lambda: self._client.register_queue(
                self._queue, worker_concurrency=self._concurrency, polling_interval_sec=0.1
            )
        )
        await self._remove_untaken()
        plan, router = self._plan, self._plan.router
        order = Order(
            team=pack(router.team),
            setup=router.staff.setup,
            default_model=NO_MODEL
            if list(router.models) == [NO_MODEL]
            else router.staff.service.model_name(None),
            limits=plan.limits,
            prices=plan.prices,
        )
        account = Account(spent=plan.spent).model_dump_json()

        def work(tx: Transaction) -> None:
            row = {"id": self._id, "created_at": now(), "order": order.model_dump_json().encode()}
            tx.insert(batches, row)
            if not tx.insert(ledgers, {"id": self._batch, "body": account}):
                tx.update(ledgers, {"id": self._batch}, body=account)

        await self._database.write(work)

    async def send_all(self) -> None:
        to_do = self._plan.to_do
        for page in pages(to_do):
            await self._database.read(partial(_find_sent, page))
        await read_each(to_do, READERS, self._send, self._record)
        self._is_sent = True

    async def _send(self, slot: Slot, given: ReadInput | None) -> bool:
        if given:
            data = given.model_dump_json().encode()
            await self._database.write(partial(_add_input, slot.key, data))
        options: EnqueueOptions = {
            "workflow_name": orders.WORKFLOW,
            "queue_name": self._queue,
            "workflow_id": str(Ticket(self._batch, self._id, slot.key)),
            "app_version": orders.VERSION,
        }
        self._waiting[options["workflow_id"]] = slot
        await self._dbos(lambda: self._client.enqueue(options, slot.retry))
        return not self.stopped

    async def collect(self) -> None:
        """Take each ended task's outcome, and remove it from DBOS's tables."""
        while self._waiting or not self._is_sent:
            alive = await self._database.read(partial(orders.workers, self._database))
            self._count_workers(sum(alive.values()))
            self.stopped = await self._ledger.apply(lambda account, now: account.stopped)
            if self.stopped:
                await self._remove_untaken()
            ended = await self._tasks(orders.ENDED)
            for task in ended:
                if slot := self._waiting.get(task.workflow_id):
                    self._record(slot, _outcome(task))
            await self._remove(ended)
            if len(ended) < PAGE:
                await asyncio.sleep(POLL_SECONDS)

    async def withdraw(self) -> None:
        """If anything is left, have the workers put it down, as Ctrl-C does on one machine."""

        def stop(account: Account, now: float) -> None:
            account.stopped = account.stopped or "interrupted"

        if self._waiting:
            await self._ledger.apply(stop)
        await self._database.write(lambda tx: tx.delete(batches, id=self._id))
        for page in pages(list(self._waiting)):
            await self._dbos(partial(self._client.delete_workflows, list(page)))

    async def close(self) -> None:
        self._client.destroy()
        self._engine.dispose()
        await self._lease.release()

    async def _tasks(self, statuses: list[str]) -> list[WorkflowStatus]:
        return await self._dbos(
            lambda: self._client.list_workflows(
                workflow_id_prefix=self._batch, status=statuses, limit=PAGE, load_input=False
            )
        )

    async def _remove_untaken(self) -> None:
        while untaken := await self._tasks(["ENQUEUED"]):
            await self._remove(untaken)

    async def _remove(self, tasks: list[WorkflowStatus]) -> None:
        if ids := [task.workflow_id for task in tasks]:
            await self._dbos(lambda: self._client.delete_workflows(ids))
        for id in ids:
            self._waiting.pop(id, None)

    async def _dbos(self, call: Callable[[], T]) -> T:
        """Wait out a restart as long as the store does. DBOS would wait for ever."""
        try:
            return await asyncio.to_thread(self._database.patiently, call)
        except DBAPIError as error:
            where, cause = self._database.backend.where, str(error.orig).partition("\n")[0]
            raise StoreError(f"Cannot use the queue in {where}: {cause}.") from None


def _outcome(task: WorkflowStatus) -> Outcome:
    if task.status != "SUCCESS":
        return Outcome(status="failed", problem=LOST.format(status=task.status))
    return Outcome.model_validate_json(str(task.output))


def _find_sent(slots: Sequence[Slot], tx: Transaction) -> None:
    """What an earlier run has read and sent need not be read again."""
    keys = sent_inputs.c.key
    sent = {row["key"] for row in tx.query(select(keys).where(keys.in_([s.key for s in slots])))}
    for slot in slots:
        slot.is_stored |= slot.key in sent


def _add_input(key: str, data: bytes, tx: Transaction) -> None:
    if stored_case(tx, key) is None:
        tx.insert(sent_inputs, {"key": key, "created_at": now(), "data": data})
