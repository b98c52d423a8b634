"""A worker: takes queued cases from PostgreSQL, and takes over those of workers that have died."""

import asyncio
import tempfile
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer

from analysts.tools.declaration import Function, Tool
from personas.versions import code_version, team_version, teams_in
from router.batch import orders
from router.batch.meter import BatchMeter, SharedLedger, release
from router.batch.orders import Order, Ticket
from router.batch.sources import ReadInput
from router.batch.work import Outcome, work_on
from router.router import Router
from router.work.code import load_with_code
from threads.errors import InputError, RoutedeskError, StoreError, describe, log
from threads.providers.models import Models
from threads.records import digest, now
from threads.store.database import Database, Lease
from threads.store.rows import Transaction
from threads.store.schema import batches, leases, sent_inputs

PATROL_SECONDS = 0.5
SWEEP_SECONDS = 3600
KEPT_SECONDS = 30 * 86_400
"""How long what a batch left behind is kept, in case it is run again."""
DRAIN_SECONDS = 20
TAKEOVERS = 5
"""A case that has outlived this many workers may be what kills them, and is failed."""


class Worker:
    """DBOS is one to a process, so a worker is too."""

    def __init__(
        self,
        database: str | Database | None = None,
        *,
        teams: Iterable[str | Path] = (),
        tools: Iterable[Tool | Function] = (),
        settings: Mapping[str, str] | None = None,
    ) -> None:
        """`teams` are the installed folders of teams that have code."""
        self.database = Database.of(database)
        self.id = orders.postgres_of(self.database).announce()
        self._tools = tuple(tools)
        self._settings = settings
        loaded = (load_with_code(team, self._tools) for team in teams)
        self._installed = {
            code: each.folder
            for team in loaded
            for each in teams_in(team)
            if (code := code_version(each))
        }
        self._folder = tempfile.TemporaryDirectory(prefix="routedesk-worker-")
        self._duty = Lease(self.database)
        self._runs: dict[str, tuple[Order, Router]] = {}
        self._routers: dict[str, Router] = {}
        self._models: dict[str, Models] = {}
        self._loading = asyncio.Lock()
        self._swept_at = 0

    def run(self, stop: threading.Event | None = None) -> None:
        """Work until `stop` is set, then give the cases in hand a little time to finish."""
        stop, drain = stop or threading.Event(), 0
        orders.tame_queue_log()
        DBOS(config=self._config())

        @DBOS.workflow(name=orders.WORKFLOW, max_recovery_attempts=TAKEOVERS)
        async def work(retry: int | None) -> str:
            outcome = await self._work(Ticket.of(DBOS.workflow_id or ""), retry)
            return outcome.model_dump_json()

        asyncio.run(self.database.write(self._roll_call))
        try:
            DBOS.launch()
            while not stop.wait(PATROL_SECONDS):
                try:
                    self._patrol()
                except Exception as error:
                    log.warning("Cannot look for lost cases: %s", describe(error))
            drain = DRAIN_SECONDS
        finally:
            DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=drain)
            self._folder.cleanup()
            with suppress(StoreError):
                asyncio.run(self._duty.release())

    def _config(self) -> DBOSConfig:
        return {
            "name": orders.APPLICATION,
            "application_version": orders.VERSION,
            "executor_id": self.id,
            "system_database_engine": orders.queue_engine(self.database),
            "serializer": DBOSPortableJSONSerializer(),  # The default, pickle, would run code.
            "enable_otlp": False,
            "log_level": "WARNING",
        }

    async def _work(self, ticket: Ticket, retry: int | None) -> Outcome:
        """It raises nothing, as DBOS would store the error and whatever that quotes."""
        while True:
            try:
                if not (loaded := await self._load(ticket.run)):
                    return Outcome(status="unfinished")
                order, router = loaded
                rows = await self.database.read(lambda tx: tx.find(sent_inputs, key=ticket.key))
                given = ReadInput.model_validate_json(rows.pop()["data"]) if rows else None
                ledger = SharedLedger(self.database, ticket.batch)
                meter = BatchMeter(ledger, order.limits, order.prices, ticket.key)
                return await work_on(router, ticket.key, retry, given, meter)
            except StoreError as error:
                log.warning("Waiting for the database: %s", error)
                await asyncio.sleep(1)
            except Exception as error:
                cause = str(error) if isinstance(error, RoutedeskError) else describe(error)
                log.error("Cannot take on a case: %s", cause)
                return Outcome(status="failed", problem=f"On a worker: {cause}")

    async def _load(self, run: str) -> tuple[Order, Router] | None:
        """None if the run has been withdrawn."""
        async with self._loading:
            if run not in self._runs:
                if not (rows := await self.database.read(lambda tx: tx.find(batches, id=run))):
                    return None
                order = Order.model_validate_json(rows[0]["order"])
                name = digest(order.team.version, order.setup, order.default_model)
                if name not in self._routers:
                    self._routers[name] = await asyncio.to_thread(self._router, order)
                loaded = self._routers[name]
                await loaded.staff.ready()
                log.info("Team %s. Model: %s", loaded.team.name, ", ".join(loaded.models))
                bare = order.but(team=order.team.but(files={}))
                self._runs[run] = bare, loaded
            return self._runs[run]

    def _router(self, order: Order) -> Router:
        """With the batch's own models, whatever this process's environment would choose."""
        setup = order.setup
        name = digest(setup.model, setup.context_window, order.default_model)
        models = self._models.setdefault(name, Models(setup.model, setup.context_window))
        models.chosen, models.default = setup.model, order.default_model
        root = Path(tempfile.mkdtemp(dir=self._folder.name))
        router = Router.load(
            order.team.unpack(root, self._installed),
            model=models,
            database=self.database,
            tools=self._tools,
            settings=self._settings,
            budget=setup.budget,
            prices=setup.prices,
            mask=setup.mask,
            assistants_url=setup.assistants_url or "",
        )
        codes = set(map(code_version, teams_in(router.team)))
        if team_version(router.team) != order.team.version or codes - {None, *self._installed}:
            raise InputError(
                f"The team {router.team.name} loads differently here. Install the same version of "
                "routedesk, and of the team's code, as the batch has."
            )
        # So that a case names the team's real folder, and not this copy.
        router.staff.setup = setup
        return router

    def _patrol(self) -> None:
        # Tasks are listed first: whoever holds one had reported for duty before it took it.
        tasks = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        alive = asyncio.run(self.database.write(self._roll_call))
        lost = [task for task in tasks if task.executor_id not in alive]
        for ticket in (Ticket.of(task.workflow_id) for task in lost):
            # Every worker may be busy with a case that waits for this room under the cap.
            ledger = SharedLedger(self.database, ticket.batch)
            asyncio.run(ledger.apply(partial(release, ticket.key)))
        if gone := sorted({task.executor_id or "" for task in lost}):
            log.warning("Taking over the cases of %s.", ", ".join(gone))
            DBOS.recover_workflows(gone)
        if now() - self._swept_at > SWEEP_SECONDS:
            self._sweep(now() - KEPT_SECONDS)
            self._swept_at = now()

    def _roll_call(self, tx: Transaction) -> set[str]:
        known = orders.workers(self.database, tx)
        if self.id not in known:
            self._duty.take(tx, orders.ON_DUTY + self.id)
        for process in sorted(process for process, is_alive in known.items() if not is_alive):
            tx.delete(leases, name=orders.ON_DUTY + process)
        return {self.id, *(process for process, is_alive in known.items() if is_alive)}

    def _sweep(self, before: int) -> None:
        """Clear away what batches left that were killed, or stopped and never resumed."""

        def work(tx: Transaction) -> None:
            for table in (batches, sent_inputs):
                tx.query(table.delete().where(table.c.created_at < before))

        asyncio.run(self.database.write(work))
        until = datetime.fromtimestamp(before, UTC).isoformat()
        old = DBOS.list_workflows(status=orders.ENDED, end_time=until, load_input=False)
        DBOS.delete_workflows([task.workflow_id for task in old])
