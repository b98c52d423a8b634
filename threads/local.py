"""The service as the store plus the engine, with no HTTP and no polling."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from threads.engine import lifecycle
from threads.engine.engine import Engine, cost_of
from threads.engine.fallbacks import Fallbacks
from threads.engine.lifecycle import History
from threads.errors import ConflictError
from threads.events import Listener
from threads.prices import Prices
from threads.providers.models import Models
from threads.records import (
    Assistant,
    Draft,
    Message,
    Metadata,
    Run,
    Step,
    Thread,
    Usage,
    new_id,
    now,
)
from threads.service import Meter, ModelFacts, RunOrder
from threads.store import rows
from threads.store.database import Database, Lease, Work
from threads.store.rows import Transaction


@dataclass(frozen=True)
class LocalService:
    database: Database
    models: Models
    prices: Prices = field(default_factory=Prices)
    _fallbacks: dict[str, str] = field(default_factory=dict)

    def model_name(self, spec: str | None) -> str:
        return self.models.get(spec).name

    def cost(self, model: str, usage: Usage) -> Decimal | None:
        return cost_of(self.models.get(model), usage, self.prices)

    def fall_back(self, assistant_id: str, model: str) -> None:
        self._fallbacks[assistant_id] = model

    async def prepare(self, model: str) -> ModelFacts:
        provider = await self.models.ready(model)
        return ModelFacts(provider.name, provider.context_window, provider.sees_images)

    async def assistants(self, team: str) -> list[Assistant]:
        return await self.database.read(lambda tx: rows.team_assistants(tx, team))

    async def create_assistant(self, assistant: Assistant) -> Assistant:
        await self.update_assistant(assistant)
        return assistant

    async def update_assistant(self, assistant: Assistant) -> None:
        await self.database.write(lambda tx: rows.save_assistant(tx, assistant))

    def threads_of(
        self, case_id: str, lease: Lease, meter: Meter | None = None, deadline: float | None = None
    ) -> "LocalThreads":
        fallbacks = Fallbacks(self._fallbacks) if self._fallbacks else None
        engine = Engine(
            lease.write, self.models, meter, deadline, prices=self.prices, fallbacks=fallbacks
        )
        return LocalThreads(case_id, lease, engine)


@dataclass(frozen=True)
class LocalThreads:
    """Each id is derived from the case and a key, which is what makes creation repeatable."""

    case_id: str
    lease: Lease
    engine: Engine
    _histories: dict[str, History] = field(default_factory=dict)
    _untouched: dict[str, list[Message]] = field(default_factory=dict)
    """The messages of threads that were just opened, which need not be read back."""
    _shares: dict[str, tuple[str, Usage]] = field(default_factory=dict)

    async def open_thread(self, key: str, drafts: Sequence[Draft], metadata: Metadata) -> str:
        thread = Thread(id=self._id("thread", key), case_id=self.case_id, metadata=metadata)
        messages = self._messages(thread.id, key, drafts)

        def work(tx: Transaction) -> bool:
            if is_new := rows.add_thread(tx, thread):
                rows.add_messages(tx, messages, self.case_id)
            return is_new

        if await self.lease.write(work):
            self._untouched[thread.id] = messages
        return thread.id

    async def post(self, thread_id: str, key: str, drafts: Sequence[Draft]) -> None:
        messages = self._messages(thread_id, f"post/{key}", drafts)
        self._untouched.pop(thread_id, None)
        await self.lease.write(lambda tx: lifecycle.post(tx, messages, self.case_id))

    async def start_run(self, thread_id: str, key: str, order: RunOrder) -> Run:
        run, steps = self._run(thread_id, key, order)
        run = run.but(status="in_progress", started_at=now())
        messages = self._untouched.pop(thread_id, None)
        if messages is None:
            return await self._set_going(lambda tx: lifecycle.create(tx, run, steps))

        def first(tx: Transaction) -> History:
            rows.add_run(tx, run)
            lifecycle.add(tx, steps)
            return lifecycle.history_of(tx, run, messages, steps)

        self._histories[run.id] = await self.lease.write(first)
        return run

    async def advance(self, run: Run, listener: Listener | None) -> tuple[Run, Message | None]:
        if run.status in ("queued", "in_progress", "cancelling"):
            run, said = await self.engine.advance(run, listener, self._histories.pop(run.id, None))
            self._shares[run.id] = run.assistant_id, run.usage
            return run, said
        written = await self.lease.database.read(
            lambda tx: rows.messages(tx, thread_id=run.thread_id, run_id=run.id)
        )
        return run, written[-1] if written else None

    async def submit_tool_outputs(self, run: Run, outputs: Mapping[str, str]) -> Run:
        def work(tx: Transaction) -> Run:
            try:
                return lifecycle.submit(tx, rows.lock_run(tx, run.id), outputs, "in_progress")[0]
            except ConflictError:
                return rows.lock_run(tx, run.id)

        return await self._set_going(work)

    async def cancel(self, thread_id: str) -> None:
        def work(tx: Transaction) -> None:
            if active := lifecycle.active_run(tx, thread_id):
                lifecycle.end(tx, active, "cancelled")

        await self.lease.write(work)

    async def record(self, thread_id: str, key: str, order: RunOrder, text: str) -> None:
        run, steps = self._run(thread_id, key, order)
        self._untouched.pop(thread_id, None)
        message = run.message(new_id("msg"), text)
        made: list[Message | Step] = [
            *steps,
            message,
            run.step(new_id("step"), message_id=message.id),
        ]
        run = run.but(status="completed", started_at=now(), ended_at=now())
        await self.lease.write(lambda tx: lifecycle.create(tx, run, made))

    async def messages(self, thread_id: str) -> list[Message]:
        return await self.lease.database.read(lambda tx: rows.messages(tx, thread_id=thread_id))

    async def steps(self, thread_id: str, run_id: str | None = None) -> list[Step]:
        steps = await self.lease.database.read(lambda tx: rows.steps(tx, thread_id=thread_id))
        return [step for step in steps if run_id in (None, step.run_id)]

    async def spent(self) -> Usage:
        runs = await self.lease.database.read(lambda tx: rows.case_runs(tx, self.case_id))
        self._shares.update((run.id, (run.assistant_id, run.usage)) for run in runs)
        return sum((run.usage for run in runs), Usage())

    def shares(self) -> Iterable[tuple[str, Usage]]:
        return self._shares.values()

    async def delete(self) -> None:
        def work(tx: Transaction) -> None:
            for thread_id in rows.thread_ids(tx, self.case_id):
                rows.delete_thread(tx, thread_id)

        await self.lease.write(work)

    async def _set_going(self, work: Work[Run]) -> Run:
        """The same transaction reads what the run's next model call needs."""

        def and_read(tx: Transaction) -> tuple[Run, History | None]:
            run = work(tx)
            return run, lifecycle.history(tx, run) if run.status == "in_progress" else None

        run, past = await self.lease.write(and_read)
        if past:
            self._histories[run.id] = past
        return run

    def _id(self, prefix: str, key: str) -> str:
        return new_id(prefix, f"{prefix}/{self.case_id}/{key}")

    def _messages(self, thread_id: str, key: str, drafts: Sequence[Draft]) -> list[Message]:
        return [
            Message(id=self._id("msg", f"{key}/{index}"), thread_id=thread_id, **vars(draft))
            for index, draft in enumerate(drafts)
        ]

    def _run(self, thread_id: str, key: str, order: RunOrder) -> tuple[Run, list[Step]]:
        run = Run(
            id=self._id("run", key),
            thread_id=thread_id,
            assistant_id=order.assistant_id,
            profile=order.profile,
            options=order.options,
            metadata=order.metadata,
        )
        return run, [run.step(new_id("step"), calls=order.calls)] if order.calls else []
