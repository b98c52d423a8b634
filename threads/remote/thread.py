"""One thread on the server, and what this process knows to be on it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from threads.errors import ServiceError
from threads.providers.models import estimate_tokens
from threads.records import ACTIVE, Draft, Message, Run, Step, ToolCall, digest
from threads.remote import bodies, prompts, replies
from threads.remote.bodies import MARK
from threads.remote.server import GoneError, L, Server, persist

RUNS_BEFORE = "routedesk_runs_before"
"""On a message: how many runs came before it, which timestamps in whole seconds cannot say."""
POLL_SECONDS = 0.5
"""For a server that does not say how often to ask."""
CANCEL_SECONDS = 60
# The SDK's own poll helper sends this, and a server may then answer the moment that a run stops.
_POLLING = {"X-Stainless-Poll-Helper": "true"}


@dataclass
class Contents:
    """The case's lease makes us the thread's only writer, so this is read at most once."""

    marks: set[str] = field(default_factory=set)
    runs: dict[str, str] = field(default_factory=dict)
    """Ids, by mark."""
    tokens: int = 0


@dataclass
class RemoteThread:
    server: Server
    id: str
    known: Contents | None = None

    async def contents(self) -> Contents:
        if self.known is None:
            messages = await self.messages()
            self.known = Contents(
                {message.metadata.get(MARK, "") for message in messages},
                {run.metadata.get(MARK, run.id): run.id for run in await self.runs()},
                sum(estimate_tokens(message.text) for message in messages),
            )
        return self.known

    async def post(self, key: str, drafts: Sequence[Draft]) -> None:
        """Add those of the messages that are not there yet."""
        pieces = [piece for draft in drafts for piece in bodies.pieces(draft)]
        contents = await self.contents()
        for index, piece in enumerate(pieces):
            if (mark := digest(self.id, key, index)) not in contents.marks:
                marks = {MARK: mark, RUNS_BEFORE: str(len(contents.runs))}
                await self._add(mark, piece.but(metadata=piece.metadata | marks))
                contents.marks.add(mark)
                contents.tokens += estimate_tokens(piece.text)

    async def post_calls(self, calls: Sequence[ToolCall]) -> None:
        """A client cannot add a step, so calls that no run of the server made go as messages."""
        for call in calls:
            text = prompts.ANSWERED_CALL.format(**vars(call))
            await self.post(f"call/{digest(call)}", [Draft.of(text)])

    async def _add(self, mark: str, draft: Draft) -> None:
        body = {"thread_id": self.id, **bodies.message(draft)}
        make = partial(self.server.send, replies.Listed, "threads.messages.create", **body)

        async def find() -> object:
            return any(message.metadata.get(MARK) == mark for message in await self.messages())

        await persist(lambda: self.server.once(mark, make, find))

    async def messages(self, **only: str) -> list[Message]:
        return [each.record() for each in await self._list(replies.Message, "messages", **only)]

    async def runs(self) -> list[Run]:
        return [each.record() for each in await self._list(replies.Run, "runs")]

    async def steps(self, run_id: str) -> list[Step]:
        return [s.record() for s in await self._list(replies.Step, "runs.steps", run_id=run_id)]

    async def _list(self, shape: type[L], what: str, **only: str) -> list[L]:
        return await self.server.every(shape, f"threads.{what}.list", thread_id=self.id, **only)

    async def all_steps(self) -> list[Step]:
        """Each run's. A message that we posted after a run gets a step too, to hold its place."""
        messages, steps = await self.messages(), []
        for number, run in enumerate(await self.runs(), 1):
            steps += await self.steps(run.id)
            posted = (m for m in messages if m.metadata.get(RUNS_BEFORE) == str(number))
            steps += [run.step(message.id, message_id=message.id) for message in posted]
        return steps

    async def run(self, run_id: str) -> Run:
        return (await self._look(run_id))[0]

    async def wait(self, run: Run) -> Run:
        """Poll until the run requires action or has ended."""
        pause = 0.0
        while is_moving(run):
            await asyncio.sleep(pause)
            run, pause = await self._look(run.id, _POLLING)
        return run

    async def _look(self, run_id: str, headers: dict[str, str] | None = None) -> tuple[Run, float]:
        """The run, and the seconds to leave before asking again."""
        which = {"run_id": run_id, "thread_id": self.id, "extra_headers": headers}
        found, response = await persist(
            lambda: self.server.exchange(replies.Run, "threads.runs.retrieve", **which)
        )
        asked = response.headers.get("openai-poll-after-ms", "")
        return found.record(), max(int(asked), 10) / 1000 if asked.isdecimal() else POLL_SECONDS

    async def cancel(self) -> Run | None:
        """End the active run, if there is one, and wait until it lets go of the thread."""
        run = next((run for run in await self.runs() if run.status in ACTIVE), None)
        if run is None:
            return None
        try:
            await self.server.ask(
                replies.Listed, "threads.runs.cancel", run_id=run.id, thread_id=self.id
            )
        except ServiceError:
            # It is refused if the run has ended meanwhile, or if an earlier attempt arrived.
            if (await self.run(run.id)).status in ACTIVE - {"cancelling"}:
                raise
        try:
            async with asyncio.timeout(CANCEL_SECONDS):
                return await self.wait(run.but(status="cancelling"))
        except TimeoutError:
            raise ServiceError(
                f"The server at {self.server.endpoint.address} has not cancelled {run.id} after "
                f"{CANCEL_SECONDS} s. Resume the case once that run has ended."
            ) from None

    async def delete(self) -> None:
        with suppress(GoneError):
            await self.server.ask(replies.Reply, "threads.delete", thread_id=self.id)


def is_moving(run: Run) -> bool:
    return run.status in ACTIVE and run.status != "requires_action"
