"""The one `requires_action` loop: run, answer the calls, submit, and go on to an answer.

Each call gets its own output, whatever goes wrong.
"""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import ClassVar

from analysts import prompts
from analysts.casework import Casework, Question, Shortfall
from analysts.documents import Document
from analysts.journal import Entry, Turned
from analysts.together import together
from analysts.tools.context import Files, Pause, ToolContext, ToolError
from analysts.tools.declaration import Tool
from analysts.tools.files import File
from threads.attempts import retried, span
from threads.errors import OUT_OF_TIME, StoreError, log, whereabouts
from threads.events import Listener
from threads.records import Draft, Message, Run, ToolCall, digest, encodable
from threads.secrets import redact, secrets_in
from threads.service import RunOrder

LONGEST_OUTPUT = 400_000
"""In characters. The Assistants API takes 512 kB of outputs in one submission."""


class ToolOutput(Entry):
    """Stored before it is submitted, so that a tool that has run never runs again."""

    kind: ClassVar[str] = "output"
    tool: str = ""
    text: str
    failed: bool = False


class Made(Turned):
    """Stored with its call's output, so a call that runs again finds the files as they were."""

    kind: ClassVar[str] = "made"
    file: File


def files_of(made: Iterable[Made]) -> dict[str, File]:
    """By name, each as it was last written."""
    return {each.file.name: each.file for each in made}


@dataclass(frozen=True)
class Toolbox:
    case: Casework
    persona: str
    thread_id: str
    tools: Sequence[Tool]
    knowledge: Sequence[Document] = ()
    failed: set[str] = field(default_factory=set)
    """The ids of the calls that were answered with an error."""

    async def answer(self, calls: Sequence[ToolCall], run_id: str) -> list[ToolCall]:
        outputs = await together(self._output(call, run_id) for call in calls)
        return [call.but(output=output) for call, output in zip(calls, outputs, strict=True)]

    async def _output(self, call: ToolCall, run_id: str) -> str:
        tool = next((tool for tool in self.tools if tool.spec.name == call.name), None)
        if tool is None:
            valid = ", ".join(tool.spec.name for tool in self.tools) or "none"
            return self._error(call, prompts.UNKNOWN_TOOL.format(name=call.name, valid=valid))
        journal, turn = self.case.journal, self.case.question_turn
        if tool.repeatable:
            return await self._run(tool, call, run_id, Files())
        key = f"{self.thread_id}/{call.id}"
        if stored := journal.get(ToolOutput, key):
            self.failed.update([call.id] * stored.failed)
            return stored.text
        files = Files(
            files_of(journal.seen_from(turn, Made)), lambda file: journal.blob(file.sha256)
        )
        try:
            async with asyncio.timeout_at(self.case.deadline):
                text = await self._refusal(tool, call) or await self._run(tool, call, run_id, files)
        except TimeoutError:
            raise Shortfall(OUT_OF_TIME) from None
        if len(text) > LONGEST_OUTPUT:
            text = self._error(call, prompts.TOO_LONG.format(limit=LONGEST_OUTPUT))
        text = self.case.masked(encodable(text))
        failed = call.id in self.failed
        written = {} if failed else files.written
        made = [
            Made(key=f"{key}/{name}", file=File.of(name, data, self.persona, call.name), turn=turn)
            for name, data in written.items()
        ]
        await journal.put_blobs(*written.values())
        await journal.put(ToolOutput(key=key, tool=call.name, text=text, failed=failed), *made)
        return text

    def used(self) -> set[str]:
        """The tools that have given an output on this thread, other than an error."""
        outputs = self.case.journal.all(ToolOutput)
        return {o.tool for o in outputs if o.key.startswith(f"{self.thread_id}/") and not o.failed}

    def written(self) -> set[str]:
        """The names of the files that tools have written on this thread, other than empty ones."""
        own = (
            m.file for m in self.case.journal.all(Made) if m.key.startswith(f"{self.thread_id}/")
        )
        return {file.name for file in own if file.size}

    async def _refusal(self, tool: Tool, call: ToolCall) -> str | None:
        if not tool.needs_approval:
            return None
        text = f"{call.name} {call.arguments}"
        asked = await self.case.ask_person(
            Question(key=self._key(call), type="approval", persona=self.persona, text=text)
        )
        return None if asked.approved else prompts.NOT_APPROVED.format(answer=asked.answer)

    async def _run(self, tool: Tool, call: ToolCall, run_id: str, files: Files) -> str:
        about = {"gen_ai.tool.name": call.name, "gen_ai.tool.call.id": call.id}
        try:
            with span("execute_tool", call.name, about):
                return await tool.run(self._context(call, run_id, files), call.arguments)
        except ToolError as error:
            message = str(error)
        except (Pause, Shortfall, StoreError):
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            task = asyncio.current_task()
            if tool.repeatable or (task and task.cancelling()):
                raise
            log.warning("The tool %s raised %s.", call.name, whereabouts(error))
            message = f"{type(error).__name__}: {error}"
        return self._error(call, redact(message, secrets_in(self.case.settings)))

    def _error(self, call: ToolCall, message: str) -> str:
        self.failed.add(call.id)
        return prompts.TOOL_ERROR.format(message=message)

    def _context(self, call: ToolCall, run_id: str, files: Files) -> ToolContext:
        async def ask_user(question: str) -> str:
            key = self._key(call, question)
            asked = Question(key=key, type="question", persona=self.persona, text=question)
            return (await self.case.ask_person(asked)).answer or ""

        return ToolContext(
            case_id=self.case.id,
            persona=self.persona,
            documents=self.case.documents,
            knowledge=self.knowledge,
            settings=self.case.settings,
            state=self.case.state,
            data_folder=self.case.data_folder,
            ask_user=ask_user,
            run_id=run_id,
            call_id=call.id,
            objects=self.case.objects,
            files=files,
            masked=self.case.masked,
        )

    def _key(self, call: ToolCall, question: str = "") -> str:
        return digest(self.thread_id, call.id, question)[:8]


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
