"""Takes one run on the server from stop to stop, by stream where someone listens."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import zip_longest

from tenacity import RetryCallState

from threads import attempts
from threads.errors import OUT_OF_TIME, BudgetError, ServiceError
from threads.events import Delta, Listener, Retry
from threads.providers.faults import RERUN_PHRASES
from threads.providers.models import Request, estimate_tokens, request_tokens
from threads.records import ACTIVE, Failure, Message, Run, Step, Usage, digest
from threads.remote import bodies, replies
from threads.remote.bodies import MARK, Body
from threads.remote.server import TooLargeError, persist
from threads.remote.thread import RemoteThread, is_moving
from threads.service import Meter, RunOrder

MAX_OUTPUT_BYTES = 500_000
"""Below the API's "512kb", however a server counts that."""


@dataclass
class Tally:
    meter: Meter | None
    cost: Callable[[str, Usage], Decimal | None]
    _admitted: set[str] = field(default_factory=set)
    counted: dict[str, tuple[str, Usage]] = field(default_factory=dict)
    """By run, its assistant and what it has used."""

    async def admit(self, mark: str, model: str, tokens: int) -> None:
        """Ask once for a request that causes a model call, however often it has to be sent."""
        if self.meter and mark not in self._admitted:
            await self.meter.admit(model, tokens)
            self._admitted.add(mark)

    def carry_over(self, run: Run, steps: Sequence[Step]) -> Usage:
        """What a run has used so far, which from now on is not news to the meter."""
        usage = self._priced(run, _usage(run, steps))
        self.counted[run.id] = run.assistant_id, usage
        return usage

    def count(self, run: Run, steps: Sequence[Step]) -> None:
        _, before = self.counted.get(run.id, ("", Usage()))
        usage = self.carry_over(run, steps)
        counts = {name: value - getattr(before, name) for name, value in usage if name != "cost"}
        news = self._priced(run, Usage(**counts))
        if self.meter and (news.model_calls or news.tokens):
            self.meter.spend(run.profile.model, news.but(retries=0))
        if self.meter and news.retries and run.failure:
            error = ServiceError(run.failure.message, code=run.failure.code)
            self.meter.falter(run.profile.model, error)

    def _priced(self, run: Run, usage: Usage) -> Usage:
        is_used = usage.model_calls or usage.tokens
        return usage.but(cost=self.cost(run.profile.model, usage) if is_used else Decimal(0))


def _usage(run: Run, steps: Sequence[Step]) -> Usage:
    """A step's tokens are told only once it has ended, and a run's likewise."""
    tokens = run.usage if run.usage.tokens else sum((step.usage for step in steps), Usage())
    # A message and the calls that follow it came from one reply.
    replies = sum(
        step.status != "failed" and not (step.message_id and after and after.calls)
        for step, after in zip_longest(steps, steps[1:])
    )
    return tokens.but(model_calls=replies, retries=int(run.status == "failed"))


@dataclass
class Running:
    thread: RemoteThread
    tally: Tally
    deadline: float | None
    unsent: tuple[str, RunOrder] | None = None
    """The mark and order of a run that is yet to be created."""
    _listener: Listener | None = None
    _told: dict[str, str] = field(default_factory=dict)
    """The text that the listener has heard, by message id."""
    _watched: bool = False
    """Whether the run has moved in this process, so that what it did is news."""
    _overrun: Failure | None = None

    async def advance(self, run: Run, listener: Listener | None) -> tuple[Run, Message | None]:
        self._listener = listener
        if is_moving(run):
            self._watched = True
            run = await self._within_limits(run, lambda: self._proceed(run))
        if not self.unsent:
            self.tally.count(run, await self.thread.steps(run.id))
        if self._overrun:
            return run.but(status="failed", failure=self._overrun), None
        written = await self._written(run) if listener or run.status not in ACTIVE else []
        if listener:
            listener(run)
        if run.failure and RERUN_PHRASES.search(run.failure.message):
            await self._back_off(run.failure)
            run = run.but(status="expired")  # Which has the loop start another in its place.
        return run, written[-1] if written else None

    async def submit(self, run: Run, outputs: Mapping[str, str]) -> Run:
        """One attempt. Outputs too large to submit cancel the run, and the next takes them over."""
        self._watched = True
        if sum(len(output.encode()) for output in outputs.values()) < MAX_OUTPUT_BYTES:
            with suppress(TooLargeError):
                return await self._within_limits(run, lambda: self._submit(run, outputs))
        return await self.thread.cancel() or await self.thread.run(run.id)

    async def _within_limits(self, run: Run, move: Callable[[], Awaitable[Run]]) -> Run:
        """A run that passes the case's budget is cancelled there, and counts as failed here."""
        try:
            if self.deadline is not None and self.deadline <= asyncio.get_running_loop().time():
                raise TimeoutError
            async with asyncio.timeout_at(self.deadline):
                return await move()
        except (BudgetError, TimeoutError) as error:
            self._overrun = Failure(code="server_error", message=str(error) or OUT_OF_TIME)
        if cancelled := await self.thread.cancel():
            run, self.unsent = cancelled, None
        return run.but(status="cancelled", pending=())

    async def _proceed(self, run: Run) -> Run:
        return await self.thread.wait(await self._create(*self.unsent) if self.unsent else run)

    async def _create(self, mark: str, order: RunOrder) -> Run:
        thread, body = self.thread, {"thread_id": self.thread.id, **bodies.run(order, mark)}
        await thread.post_calls(order.calls)
        contents = await thread.contents()
        tokens = contents.tokens + request_tokens(Request(order.profile, (), order.options))
        await self.tally.admit(mark, order.profile.model, tokens)

        async def find() -> Run | None:
            return next((r for r in await thread.runs() if r.metadata.get(MARK) == mark), None)

        run = await persist(
            lambda: thread.server.once(mark, lambda: self._go("create", body), find)
        )
        contents.runs[mark], self.unsent = run.id, None
        return run

    async def _submit(self, run: Run, outputs: Mapping[str, str]) -> Run:
        mark, contents = digest(run.id, run.pending), await self.thread.contents()
        added = sum(map(estimate_tokens, outputs.values()))
        tokens = contents.tokens + added + request_tokens(Request(run.profile, (), run.options))
        await self.tally.admit(mark, run.profile.model, tokens)
        listed = [{"tool_call_id": id, "output": output} for id, output in outputs.items()]
        body = {"run_id": run.id, "thread_id": run.thread_id, "tool_outputs": listed}

        async def moved_on() -> Run | None:
            current = await self.thread.run(run.id)
            return None if current.pending == run.pending else current

        async def send() -> Run:
            try:
                return await self._go("submit_tool_outputs", body)
            except ServiceError as error:
                if error.retryable or not (current := await moved_on()):
                    raise
                return current

        moved = await self.thread.server.once(mark, send, moved_on)
        contents.tokens += added
        return moved

    async def _go(self, method: str, body: Body) -> Run:
        """Set the run going. Returns it as last heard of, so a broken stream ends in polling."""
        server = self.thread.server
        if not self._listener:
            return (await server.send(replies.Run, f"threads.runs.{method}", **body)).record()
        run = None
        try:
            async with (
                server.beta() as beta,
                await getattr(beta.threads.runs, method)(**body, stream=True) as events,
            ):
                async for event in events:
                    run = self._hear(event.to_dict(warnings=False)) or run
                if run is None:
                    raise EOFError
        except ServiceError:
            if run is None:
                raise
        return run

    def _hear(self, event: Mapping[str, object]) -> Run | None:
        name, data = str(event.get("event")), event.get("data")
        if name.rpartition(".")[0] == "thread.run":
            return replies.Run.model_validate(data).record()
        if name == "thread.message.delta":
            delta = replies.MessageDelta.model_validate(data)
            self._say(delta.id, delta.text)
        return None

    def _say(self, message_id: str, text: str) -> None:
        if self._listener and text:
            self._told[message_id] = self._told.get(message_id, "") + text
            self._listener(Delta(text, message_id, ""))

    async def _written(self, run: Run) -> list[Message]:
        """The run's messages. The listener hears whatever of them no stream has brought."""
        written = [m for m in await self.thread.messages(run_id=run.id) if m.run_id == run.id]
        for message in written if self._watched else ():
            if message.text.startswith(told := self._told.get(message.id, "")):
                self._say(message.id, message.text[len(told) :])
        return written

    async def _back_off(self, failure: Failure) -> None:
        if self._watched:
            state = RetryCallState(attempts.retrying(), None, (), {})
            state.attempt_number = 1 + len((await self.thread.contents()).runs)
            wait = attempts.backoff(state)
            if self._listener:
                self._listener(Retry(failure.message, wait))
            await asyncio.sleep(wait)
