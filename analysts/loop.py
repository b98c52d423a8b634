"""The one `requires_action` loop: run, answer the calls, submit, and go on to an answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

from analysts import prompts
from analysts.casework import Shortfall
from analysts.toolbox import Toolbox
from threads.attempts import retried
from threads.events import Listener
from threads.records import Draft, Message, Run, ToolCall
from threads.service import RunOrder

CORRECTIONS = 3
"""How many rounds in a row may hold a failed call before the model is stopped."""
REPLACEMENTS = 3
"""How many runs in a row may expire or be cancelled without making a call."""

Calls = Sequence[ToolCall]


@dataclass(frozen=True)
class Answer:
    text: str
    source: str
    """The key of the run that gave it."""
    settled_by: Calls = ()
    """The calls that it came from, if no model wrote it."""
    dropped: Calls = ()
    """Calls that failed in the last round, and that the model did not try again."""


@dataclass(frozen=True)
class Loop:
    toolbox: Toolbox
    order: RunOrder
    listener: Listener | None = None
    settle: Callable[[Calls], str | None] | None = None
    """Given answered calls, may return the answer, which saves asking the model for one."""
    remark: Callable[[], str] | None = None
    """Added to the last output of each round."""
    _failed: list[ToolCall] = field(default_factory=list)

    async def run(self, key: str) -> Answer:
        """A run that ends too soon is followed by one that takes over its answered calls."""
        threads, thread_id = self.toolbox.case.threads, self.toolbox.thread_id
        calls: Calls = self.order.calls
        lapses = 0
        for generation in count():
            name = f"{key}/{generation}"
            order = replace(self.order, calls=tuple(self._remarked(calls)), metadata=self._stamp())
            if calls and self.settle and (text := self.settle(calls)) is not None:
                await threads.record(thread_id, name, order, text)
                return Answer(text, name, calls)
            run, message = await self._finish(await threads.start_run(thread_id, name, order))
            is_old = run.metadata.get("attempt") != self._stamp()["attempt"]
            lapsed = run.status in ("cancelled", "expired")
            lapses += lapsed and not is_old
            if not (is_old or lapsed) or lapses > REPLACEMENTS:
                break
            inherited = len(calls)
            calls, changed = await self._answer_again(run, calls)
            if len(calls) > inherited:
                lapses = 0
            if run.status == "completed" and not changed:
                break
            if message and not calls:
                await threads.post(thread_id, name, [Draft.of(prompts.TRY_AGAIN)])
        return Answer(_whole_text(run, message), name, dropped=self._failed)

    async def _finish(self, run: Run) -> tuple[Run, Message | None]:
        threads, faulty = self.toolbox.case.threads, 0
        while True:
            run, message = await threads.advance(run, self.listener)
            if run.status != "requires_action":
                return run, message
            try:
                calls = await self.toolbox.answer(run.pending, run.id)
                errors = self._failed[:] = [c for c in calls if c.id in self.toolbox.failed]
                faulty = faulty + 1 if errors else 0
                if faulty > CORRECTIONS:
                    raise Shortfall(
                        f"Its tool calls failed {faulty} times in a row. {errors[0].output}"
                    )
            except Shortfall:
                await threads.cancel(run.thread_id)
                raise
            if not errors and self.settle and self.settle(calls) is not None:
                await threads.cancel(run.thread_id)
                return run.but(status="cancelled"), None
            outputs = {call.id: call.output or "" for call in self._remarked(calls)}
            run = await retried(partial(threads.submit_tool_outputs, run, outputs))

    async def _answer_again(self, run: Run, inherited: Calls) -> tuple[Calls, bool]:
        """All of a run's calls, answered as they would be now, and whether any answer changed.

        Only a delegation that fell short in an earlier attempt does any work for this.
        """
        steps = await self.toolbox.case.threads.steps(run.thread_id, run.id)
        known = {call.id for call in inherited}
        made = [call for step in steps for call in step.calls if call.id not in known]
        answered = await self.toolbox.answer(made, run.id) if made else []
        pairs = zip(made, answered, strict=True)
        changed = any(not (old.output or "").startswith(new.output or "") for old, new in pairs)
        return [*inherited, *answered], changed

    def _remarked(self, calls: Calls) -> Calls:
        remark = self.remark() if calls and self.remark else ""
        if not remark:
            return calls
        return [*calls[:-1], calls[-1].but(output=f"{calls[-1].output}\n\n{remark}")]

    def _stamp(self) -> dict[str, str]:
        return {"attempt": str(self.toolbox.case.attempt)}


def _whole_text(run: Run, message: Message | None) -> str:
    text = message.text if message else ""
    if run.failure:
        raise Shortfall(run.failure.message)
    if message and message.incomplete_reason == "content_filter":
        raise Shortfall(f"The model refused, or was stopped by a content filter. {text}".strip())
    if run.status == "incomplete" or (message and message.status == "incomplete"):
        raise Shortfall("The answer was cut off before its end.", partial=text)
    if run.status != "completed":
        raise Shortfall(f"Its run ended as {run.status}, as did those that replaced it.")
    return text
