"""The threads of one case, on the server."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from threads.events import Listener
from threads.records import (
    ACTIVE,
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
from threads.remote import replies
from threads.remote.bodies import MARK, MODEL
from threads.remote.running import Running
from threads.remote.server import Server
from threads.remote.tally import Tally
from threads.remote.thread import Contents, RemoteThread
from threads.service import RunOrder
from threads.store import rows, schema
from threads.store.database import Lease
from threads.store.rows import Transaction

_REMOTE_ID = "remote_thread_id"
_OPENED = "opened"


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
        made = await self.server.ask(
            replies.Listed, lambda beta: beta.threads.with_raw_response.create(metadata=marked)
        )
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
