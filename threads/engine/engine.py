"""The run engine: takes a run to its next stop, and stores each reply before anyone sees it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial
from typing import Any, Protocol
from urllib.parse import urlsplit

from opentelemetry.trace import SpanKind

from threads.attempts import retried, span
from threads.engine import lifecycle
from threads.engine.fallbacks import Fallbacks
from threads.engine.lifecycle import History
from threads.engine.serving import MAX_USES, Halt, HostedTools, SentText, annotated
from threads.errors import OUT_OF_TIME, BudgetError, InputError, ServiceError
from threads.events import Delta, Listener, Retry
from threads.prices import Prices
from threads.providers.models import Provider, Reply, Request, attempt, request_tokens, turn_tokens
from threads.records import (
    Failure,
    Image,
    IncompleteReason,
    Message,
    Profile,
    Run,
    RunStatus,
    Step,
    Usage,
    new_id,
    now,
)
from threads.service import Meter
from threads.store import rows
from threads.store.database import Work
from threads.store.rows import Transaction

Write = Callable[[Work[Any]], Awaitable[Any]]
Made = list[Message | Step]
_WHY: dict[str, IncompleteReason] = {"cut_off": "max_tokens", "refused": "content_filter"}


class ModelSource(Protocol):
    async def ready(self, name: str, /) -> Provider:
        """The provider for the model that a profile names."""


@dataclass(frozen=True)
class Engine:
    write: Write
    """Commits work under the lease that makes this engine the run's only driver."""
    models: ModelSource
    meter: Meter | None = None
    deadline: float | None = None
    """On the event loop's clock."""
    tools: HostedTools | None = None
    sent: SentText | None = None
    """Given one, the listener hears no text twice, and a message that is cut short is kept."""
    halt: Halt | None = None
    """To be asked only once the stored run has been stopped."""
    prices: Prices | None = None
    fallbacks: Fallbacks | None = None

    async def advance(
        self, run: Run, listener: Listener | None, past: History | None = None
    ) -> tuple[Run, Message | None]:
        """Go on until the run requires action or ends. Returns it, and any message it wrote.

        A caller that has just put the run in progress passes on the history that it read.
        """
        while True:
            if past is None:
                run, past = await self.write(partial(lifecycle.take_up, run=run))
            if listener:
                listener(run)
            if run.status != "in_progress":
                return run, None
            call = _Call(run, listener, self.sent)
            try:
                async with self.halt.watch() if self.halt else nullcontext():
                    moved, made = await self._take_turn(call, past)
            except TimeoutError:
                moved, made = call.ended("cancelled"), []
            run, made = await self._store(moved, made, listener)
            if run.status != "in_progress":
                return run, next((item for item in made if isinstance(item, Message)), None)
            past = None

    async def fail(self, run_id: str, failure: Failure, listener: Listener | None) -> None:
        """End a run that `advance` could not, because of an error that it did not foresee."""

        def begin(tx: Transaction) -> Run:
            return lifecycle.begin(tx, rows.lock_run(tx, run_id))

        run: Run = await self.write(begin)
        await self._store(run.but(status="failed", failure=failure, ended_at=now()), [], listener)

    async def _store(self, moved: Run, made: Made, listener: Listener | None) -> tuple[Run, Made]:
        def work(tx: Transaction) -> tuple[Run, Made]:
            stored = lifecycle.record(tx, moved, made)
            kept = made if stored.status == moved.status else []
            if self.sent and not kept:
                kept = self.sent.remains(stored)
                lifecycle.add(tx, kept)
            return stored, kept

        stored, kept = await self.write(work)
        if self.sent:
            self.sent.clear()
        if listener:
            for record in (*kept, stored):
                listener(record)
        return stored, kept

    async def _take_turn(self, call: "_Call", past: History) -> tuple[Run, Made]:
        try:
            ask = partial(self._ask, call, await self._profile(call.run, past), past)
            if self.fallbacks:
                reply, room = await self.fallbacks.answer(call.run, ask, call.retry)
            else:
                reply, room = await ask(call.run.profile.model, False)
            moved, made = call.answered(reply, past)
            if moved.pending and moved.profile.hosted:
                return await self._use_tools(moved, made, past, room // 2)
            return moved, made
        except OutOfTokens as limit:
            return call.ended("incomplete").but(incomplete_reason=limit.args[0]), []
        except (ServiceError, BudgetError, InputError, TimeoutError) as error:
            code = error.code if isinstance(error, ServiceError) else "server_error"
            failure = Failure(code=code, message=str(error) or OUT_OF_TIME)
            return call.ended("failed").but(failure=failure), []

    async def _ask(
        self, call: "_Call", profile: Profile, past: History, model: str, is_hurried: bool
    ) -> tuple[Reply, int]:
        """One model's reply, and the tokens of its window that the request left free."""
        provider, call.model = await self.models.ready(model), model
        stream = call.listener is not None
        request, tokens = next_request(call.run, profile, past, provider, stream=stream)
        async with asyncio.timeout_at(self.deadline):
            once = partial(self._attempt, call, provider, request, tokens)
            reply = await retried(once, call.retry, is_hurried=is_hurried)
        return reply, provider.context_window - tokens

    async def _profile(self, run: Run, past: History) -> Profile:
        """The run's own, with its hosted tools while it may still use them."""
        if self.tools and run.profile.hosted and past.own_uses < MAX_USES:
            return await self.tools.equip(run)
        return run.profile

    async def _use_tools(self, run: Run, made: Made, past: History, room: int) -> tuple[Run, Made]:
        """Answer the calls to hosted tools. The run goes on unless other calls remain."""
        *said, step = made
        assert self.tools and isinstance(step, Step)
        kinds = {tool.kind for tool in run.profile.hosted}
        ours = [call for call in step.calls if call.name in kinds]
        if ours and past.own_uses >= MAX_USES:
            raise ServiceError(f"The model kept calling {ours[0].name} after {MAX_USES} uses.")
        outputs, uses = {}, []
        for number, call in enumerate(ours, len(past.uses)):
            outputs[call.id], use = await self.tools.use(run, call, number, room // len(ours))
            uses.append(use)
        calls = tuple(call.but(output=outputs.get(call.id)) for call in step.calls)
        step = step.but(calls=calls, uses=tuple(uses))
        if pending := tuple(call for call in calls if call.output is None):
            return run.but(pending=pending), [*said, step]
        done = step.but(status="completed", ended_at=now())
        return run.but(status="in_progress", pending=()), [*said, done]

    async def _attempt(
        self, call: "_Call", provider: Provider, request: Request, tokens: int
    ) -> Reply:
        if self.meter:
            await self.meter.admit(provider.name, tokens)
        try:
            reply = await _generate(provider, request, call)
        except ServiceError as error:
            call.usage += Usage(retries=1)
            if self.meter:
                self.meter.falter(provider.name, error)
            raise
        cost = cost_of(provider, reply.usage, self.prices) if self.prices else None
        reply = replace(reply, usage=reply.usage.but(cost=cost))
        if self.meter:
            self.meter.spend(provider.name, reply.usage)
        return self.sent.finish(reply) if self.sent else reply


def cost_of(provider: Provider, usage: Usage, prices: Prices) -> Decimal | None:
    return prices.cost(provider.name, usage, str(getattr(provider, "base_url", "")))


async def _generate(provider: Provider, request: Request, call: "_Call") -> Reply:
    kind, _, model = provider.name.partition(":")
    about = {
        "gen_ai.provider.name": getattr(provider, "vendor", kind),
        "gen_ai.request.model": model or kind,
        "gen_ai.conversation.id": call.run.thread_id,
    }
    if url := getattr(provider, "base_url", None):
        about["server.address"] = urlsplit(str(url)).hostname or ""
    with span("chat", model or kind, about, SpanKind.CLIENT) as current:
        reply = await attempt(provider, request, call.say)
        current.set_attribute("gen_ai.usage.input_tokens", reply.usage.input_tokens)
        current.set_attribute("gen_ai.usage.output_tokens", reply.usage.output_tokens)
        return reply


@dataclass
class _Call:
    """One model call of a run, across its attempts."""

    run: Run
    listener: Listener | None
    sent: SentText | None
    model: str = ""
    """The one that was asked last."""
    usage: Usage = field(default_factory=Usage)
    message_id: str = field(default_factory=lambda: new_id("msg"))
    step_id: str = field(default_factory=lambda: new_id("step"))

    def say(self, text: str) -> None:
        if self.listener and text:
            delta = Delta(text, self.message_id, self.step_id)
            if news := self.sent.add(delta) if self.sent else delta:
                self.listener(news)

    def retry(self, error: ServiceError, wait: float) -> None:
        if self.sent:
            self.sent.rewind()
            return
        self.message_id, self.step_id = new_id("msg"), new_id("step")
        if self.listener:
            self.listener(Retry(str(error), wait))

    def ended(self, status: RunStatus) -> Run:
        usage = self.run.usage + self.usage
        return self.run.but(status=status, usage=usage, ended_at=now())

    def answered(self, reply: Reply, past: History) -> tuple[Run, Made]:
        """The run after this reply, and the records that the reply makes."""
        self.usage += reply.usage
        run, whole = self.run, reply.finish == "stop"
        last: dict[str, Any] = {"usage": self.usage, "native": reply.native if whole else None}
        if self.model != run.profile.model:
            last["metadata"] = {"model": self.model}
        # Servers omit and repeat call ids, and the calls of a cut-off reply are never run.
        calls = tuple(call.but(id=new_id("call")) for call in reply.calls) if whole else ()
        made: Made = []
        if reply.text or not calls:
            message = run.message(self.message_id, reply.text)
            if past.uses:
                message = annotated(message, past.uses, 0 if calls else past.own_uses)
            if not whole:
                message = message.but(status="incomplete", incomplete_reason=_WHY.get(reply.finish))
            step = run.step(self.step_id, message_id=message.id, **({} if calls else last))
            made += [message, step]
        if calls:
            made.append(run.step(new_id("step"), status="in_progress", calls=calls, **last))
            usage = run.usage + self.usage
            return run.but(status="requires_action", pending=calls, usage=usage), made
        if reply.finish == "cut_off":
            return self.ended("incomplete").but(incomplete_reason="max_completion_tokens"), made
        return self.ended("completed" if whole else "incomplete"), made


class OutOfTokens(Exception):
    """The run's own `max_prompt_tokens` or `max_completion_tokens` is used up."""


def next_request(
    run: Run, profile: Profile, past: History, provider: Provider, *, stream: bool
) -> tuple[Request, int]:
    """The run's next request, with its limits reduced by what it has spent."""
    options = run.options
    if past.own and options.tool_choice == "required":
        options = options.but(tool_choice="auto", forced_tool=None)
    if options.max_completion_tokens is not None:
        left = options.max_completion_tokens - run.usage.output_tokens
        if left <= 0:
            raise OutOfTokens("max_completion_tokens")
        options = options.but(max_completion_tokens=left)
    room = provider.context_window - min(provider.context_window // 16, 4096)
    allowed = (options.max_prompt_tokens or 10**12) - run.usage.input_tokens
    empty = Request(profile, (), options, stream=stream)
    request, tokens = _fit(empty, past, min(room, allowed))
    if tokens > allowed:
        raise OutOfTokens("max_prompt_tokens")
    if tokens > room:
        raise ServiceError(
            f"The input is about {tokens:,} tokens, too many for the {provider.context_window:,}"
            f"-token context window of {provider.name}; shorten it, choose a larger model, or "
            "set --context-window if this one takes more.",
            code="invalid_prompt",
        )
    if not provider.sees_images and any(
        isinstance(part, Image) for turn in request.turns for part in turn.content
    ):
        raise ServiceError(
            f"The model {provider.name} cannot see images; choose one that can with --model.",
            code="invalid_prompt",
        )
    return request, tokens


def _fit(request: Request, history: History, room: int) -> tuple[Request, int]:
    """Fill the request with history as its truncation setting allows, and count its tokens.

    `auto` drops messages from the middle: the first and the newest matter most.
    """
    truncation = request.options.truncation
    groups = list(history.earlier[-truncation:] if isinstance(truncation, int) else history.earlier)
    tokens = request_tokens(replace(request, turns=history.own))
    tokens += sum(turn_tokens(turn) for group in groups for turn in group)
    while truncation == "auto" and tokens > room and len(groups) > 1:
        dropped = groups.pop(1 if len(groups) > 2 else 0)
        tokens -= sum(map(turn_tokens, dropped))
    turns = tuple(turn for group in groups for turn in group) + history.own
    return replace(request, turns=turns), tokens
