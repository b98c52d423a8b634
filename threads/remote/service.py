"""Models, assistants and each case's threads, on the server."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from tenacity import stop_after_attempt

from threads.attempts import retrying
from threads.errors import InputError, ServiceError
from threads.events import Listener
from threads.prices import Prices
from threads.records import (
    ACTIVE,
    TEAM_KEY,
    Assistant,
    Draft,
    Message,
    Metadata,
    Run,
    Step,
    Thread,
    Usage,
    digest,
    new_id,
)
from threads.remote import bodies, replies
from threads.remote.bodies import MARK, MODEL
from threads.remote.running import Running, Tally
from threads.remote.server import Server, persist
from threads.remote.thread import Contents, RemoteThread
from threads.service import Meter, ModelFacts, RunOrder
from threads.store import rows, schema
from threads.store.database import Lease
from threads.store.rows import Transaction

WINDOW = 8192
"""The API does not tell a model's context window, nor whether it sees."""
GREETINGS = 3
"""Attempts at the first request. They are few, as a wrong address is the likeliest cause."""
_PROVIDER = re.compile(r"^\s*(openai|chat|ollama|azure|object)\s*:", re.IGNORECASE)
_REMOTE_ID = "remote_thread_id"
_OPENED = "opened"


class RemoteService:
    def __init__(self, url: str, window: int | None = None, prices: Prices | None = None) -> None:
        self._prices = prices or Prices()
        self._server = Server(url)
        self._window = window or WINDOW
        self._greeted = False

    def model_name(self, spec: str | None) -> str:
        return _PROVIDER.sub("", spec or "").strip() or "default"

    def cost(self, model: str, usage: Usage) -> Decimal | None:
        """A server may run any model under a name, so no list price is taken for it."""
        price = self._prices.own_price(model)
        return price.of(usage) if price else None

    def fall_back(self, assistant_id: str, model: str) -> None:
        raise InputError(
            "An Assistants server calls the model itself, so it cannot fall back to "
            f"{model}. Remove the `fallback` key, or leave out --assistants-url."
        )

    async def prepare(self, model: str) -> ModelFacts:
        await self._greet()
        return ModelFacts(model, self._window, sees_images=False)

    async def assistants(self, team: str) -> list[Assistant]:
        await self._greet()
        return await self._marked(TEAM_KEY, team)

    async def create_assistant(self, assistant: Assistant) -> Assistant:
        marked = assistant.but(metadata={**assistant.metadata, MARK: assistant.id})
        body = bodies.without_nulls(bodies.assistant(marked))

        async def make() -> Assistant:
            return (
                await self._server.send(replies.Assistant, "assistants.create", **body)
            ).record()

        async def find() -> Assistant | None:
            return next(iter(await self._marked(MARK, assistant.id)), None)

        return await persist(lambda: self._server.once(assistant.id, make, find))

    async def update_assistant(self, assistant: Assistant) -> None:
        body = bodies.assistant(assistant)
        await self._server.ask(
            replies.Listed, "assistants.update", assistant_id=assistant.id, **body
        )

    def threads_of(
        self, case_id: str, lease: Lease, meter: Meter | None = None, deadline: float | None = None
    ) -> "RemoteThreads":
        return RemoteThreads(self._server, case_id, lease, Tally(meter, self.cost), deadline)

    async def _marked(self, key: str, value: str) -> list[Assistant]:
        found = await self._server.every(replies.Assistant, "assistants.list")
        return [each.record() for each in found if each.metadata.get(key) == value]

    async def _greet(self) -> None:
        """Find a wrong address or key before there is a case to fail."""
        if self._greeted:
            return
        try:
            await retrying().copy(stop=stop_after_attempt(GREETINGS))(
                self._server.send, replies.Page[replies.Listed], "assistants.list", limit=1
            )
        except ServiceError as error:
            raise InputError(str(error)) from None
        self._greeted = True


@dataclass
class RemoteThreads:
    """A server cannot list threads, so each has a link in the local database that holds its id."""

    server: Server
    case_id: str
    lease: Lease
    tally: Tally
    deadline: float | None
    _threads: dict[str, RemoteThread] = field(default_factory=dict)
    _runs: dict[str, Running] = field(default_factory=dict)

    async def open_thread(self, key: str, drafts: Sequence[Draft], metadata: Metadata) -> str:
        link_id = new_id("link", f"{self.case_id}/{key}")
        links = await self._links(id=link_id)
        link = links[0] if links else await self._create(link_id, metadata)
        thread_id = link.metadata[_REMOTE_ID]
        if _OPENED not in link.metadata:
            await self._thread(thread_id).post("open", drafts)
            body = link.but(metadata={**link.metadata, _OPENED: "true"}).model_dump_json()
            await self.lease.write(lambda tx: tx.update(schema.threads, {"id": link_id}, body=body))
        return thread_id

    async def post(self, thread_id: str, key: str, drafts: Sequence[Draft]) -> None:
        await self._thread(thread_id).post(f"post/{key}", drafts)

    async def start_run(self, thread_id: str, key: str, order: RunOrder) -> Run:
        """A new run is sent by `advance`, since only the request that creates it can stream."""
        thread, mark = self._thread(thread_id), digest(thread_id, key)
        if run_id := (await thread.contents()).runs.get(mark):
            self._runs.pop(run_id, None)
            run = await thread.run(run_id)
            model = order.profile.model
            if run.status in ACTIVE and run.metadata.get(MODEL, model) != model:
                await self.cancel(thread_id)  # A run cannot change its model. The next takes over.
                return await thread.run(run_id)
            return run
        run = Run(
            id=f"run_{mark}",
            thread_id=thread_id,
            assistant_id=order.assistant_id,
            profile=order.profile,
            metadata=order.metadata,
        )
        self._runs[run.id] = Running(thread, self.tally, self.deadline, (mark, order))
        return run

    async def advance(self, run: Run, listener: Listener | None) -> tuple[Run, Message | None]:
        running = self._running(run)
        run, message = await running.advance(run, listener)
        self._runs[run.id] = running
        return run, message

    async def submit_tool_outputs(self, run: Run, outputs: Mapping[str, str]) -> Run:
        return await self._running(run).submit(run, outputs)

    async def cancel(self, thread_id: str) -> None:
        thread = self._thread(thread_id)
        if run := await thread.cancel():
            self.tally.count(run, await thread.steps(run.id))

    async def record(self, thread_id: str, key: str, order: RunOrder, text: str) -> None:
        thread = self._thread(thread_id)
        await thread.post_calls(order.calls)
        await thread.post(f"record/{digest(key, text)}", [Draft.of(text, "assistant")])

    async def messages(self, thread_id: str) -> list[Message]:
        return await self._thread(thread_id).messages()

    async def steps(self, thread_id: str, run_id: str | None = None) -> list[Step]:
        thread = self._thread(thread_id)
        return await (thread.steps(run_id) if run_id else thread.all_steps())

    async def spent(self) -> Usage:
        usage = Usage()
        for link in await self._links():
            thread = self._thread(link.metadata[_REMOTE_ID])
            for run in await thread.runs():
                usage += self.tally.carry_over(run, await thread.steps(run.id))
        return usage

    def shares(self) -> Iterable[tuple[str, Usage]]:
        return self.tally.counted.values()

    async def delete(self) -> None:
        for link in await self._links():
            await self._thread(link.metadata[_REMOTE_ID]).delete()
        await self.lease.write(lambda tx: tx.delete(schema.threads, case_id=self.case_id))

    async def _create(self, link_id: str, metadata: Metadata) -> Thread:
        """The thread starts empty, because one whose reply is lost can never be found again."""
        marked = {**metadata, MARK: link_id}
        made = await self.server.ask(replies.Listed, "threads.create", metadata=marked)
        link = Thread(id=link_id, case_id=self.case_id, metadata={_REMOTE_ID: made.id})
        await self.lease.write(lambda tx: rows.add_thread(tx, link))
        self._thread(made.id).known = Contents()
        return link

    async def _links(self, **where: str) -> list[Thread]:
        def work(tx: Transaction) -> list[Thread]:
            found = tx.find(schema.threads, lock=False, case_id=self.case_id, **where)
            return [Thread.model_validate_json(row["body"]) for row in found]

        return await self.lease.database.read(work)

    def _thread(self, thread_id: str) -> RemoteThread:
        return self._threads.setdefault(thread_id, RemoteThread(self.server, thread_id))

    def _running(self, run: Run) -> Running:
        found = Running(self._thread(run.thread_id), self.tally, self.deadline)
        return self._runs.setdefault(run.id, found)
