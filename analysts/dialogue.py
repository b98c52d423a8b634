"""What is said to one analyst on one thread, and what it answers."""

import fnmatch
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, TypeVar

from pydantic import JsonValue
from pydantic_core import to_json

from analysts import prompts
from analysts.casework import Analyst, Casework, Shortfall
from analysts.events import Event, EventType
from analysts.journal import Entry, Position, Work
from analysts.loop import CORRECTIONS, Answer, Calls, Loop, Toolbox, ToolOutput
from analysts.output import Shape
from analysts.tools.declaration import Tool
from personas.team import Persona
from threads.attempts import span
from threads.errors import ConflictError
from threads.events import Delta, Retry, RunEvent
from threads.records import Draft, Metadata, Run, RunOptions, ToolCall, digest, new_id
from threads.service import RunOrder

T = TypeVar("T")

FREE = RunOptions()
MUST_CALL = RunOptions(tool_choice="required")
NO_CALLS = RunOptions(tool_choice="none")


class Aside(Work):
    """A further thread of one piece of work."""

    kind: ClassVar[str] = "aside"
    thread_id: str


class Unused(Entry):
    """The tools and files that one answer lacked. A resumed case has later outputs too."""

    kind: ClassVar[str] = "unused"
    tools: tuple[str, ...]
    files: tuple[str, ...] = ()


@dataclass
class Dialogue:
    """Asking the same things in the same order finds the same runs, which is how work resumes."""

    case: Casework
    analyst: Analyst
    position: Position
    path: tuple[str, ...]
    """Names, from the entry persona down to this one."""
    thread_id: str = ""
    output: JsonValue = None
    """Its typed output, once it has given it."""
    problems: list[str] = field(default_factory=list)
    """What fell short without stopping its work."""
    _after: str = field(default="", init=False)
    """Names the previous answer. If that is ever redone, so is everything that follows it."""

    @property
    def persona(self) -> Persona:
        return self.analyst.persona

    @property
    def key(self) -> str:
        return self.position.key

    async def open(self, drafts: Sequence[Draft], metadata: Metadata, key: str) -> None:
        self.thread_id = await self.case.threads.open_thread(key, drafts, metadata)
        self._after = self.thread_id

    async def aside(self, name: str, drafts: Sequence[Draft]) -> "Dialogue":
        """The same persona on a fresh thread, for work that would not fit on this one."""
        other = Dialogue(self.case, self.analyst, self.position.below(name), self.path)
        metadata = {"parent_thread_id": self.thread_id} if self.thread_id else {}
        await other.open(drafts, metadata, other._key_for(drafts))
        await self.case.journal.put(Aside(key=other.key, thread_id=other.thread_id))
        return other

    async def post(self, *drafts: Draft) -> None:
        self._after = digest(self._after, drafts)
        key = self.position.below(self._after).key
        await self._unlocked(lambda: self.case.threads.post(self.thread_id, key, drafts))

    async def ask(
        self,
        prompt: str | None = None,
        *,
        tools: Sequence[Tool] | None = None,
        options: RunOptions = FREE,
        shape: Shape | None = None,
        calls: Calls = (),
        settle: Callable[[Calls], str | None] | None = None,
        remark: Callable[[], str] | None = None,
        quiet: bool = False,
    ) -> Answer:
        """Post the prompt, if any, and run to a whole answer. Anything less is a `Shortfall`."""
        await self._before_asking()
        if not (self.analyst.has_model or (calls and settle)):
            raise Shortfall("This work needs a model. Choose one with --model.")
        if prompt:
            await self.post(Draft.of(self.case.masked(prompt)))
        tools = self.analyst.tools if tools is None else tools
        specs = tuple(tool.spec for tool in tools)
        profile = self.analyst.profile.but(tools=specs, output=shape.format if shape else None)
        order = RunOrder(self.analyst.assistant_id, profile, options, tuple(calls))
        listener = self._relay if self.case.watcher and not (quiet or shape) else None
        loop = Loop(self._toolbox(tools), order, listener, settle, remark)
        key = self._key_for(self._after, calls)
        about = {"gen_ai.agent.name": self.path[-1], "gen_ai.conversation.id": self.thread_id}
        with span("invoke_agent", self.path[-1], about):
            answer = await self._unlocked(lambda: loop.run(key))
        self._after = answer.source
        return answer

    async def say(self, text: str) -> str:
        """Put an answer that code wrote on the thread, as this persona's own."""
        key = self._after = self._key_for(self._after, text)
        order = RunOrder(self.analyst.assistant_id, self.analyst.profile)
        await self._unlocked(lambda: self.case.threads.record(self.thread_id, key, order, text))
        return text

    async def insist(self, answer: Answer, *, quiet: bool = False) -> str:
        """The answer's text. If it is empty, the model is asked once more."""
        if not answer.text.strip():
            answer = await self.ask(prompts.EMPTY_ANSWER, options=NO_CALLS, quiet=quiet)
        if not answer.text.strip():
            raise Shortfall("The model's answer was empty.")
        return answer.text

    async def insist_on_tools(self, answer: str) -> str:
        """The answer, once `must_use` and `must_write` are met. Each attempt has one reminder."""
        reminders = 0
        while unused := await self._unused_tools():
            if reminders > self.case.attempt:
                raise Shortfall(f"It answered without {unused}.", partial=answer)
            reminders += 1
            asked = await self.ask(prompts.MUST_USE.format(lacking=unused), options=MUST_CALL)
            answer = await self.insist(asked)
        return answer

    async def ask_for(self, shape: Shape, prompt: str | None = None) -> JsonValue:
        """An answer of this shape, after a bounded number of corrections."""
        for _ in range(CORRECTIONS):
            answer = await self.ask(prompt, options=NO_CALLS, shape=shape)
            try:
                return shape.parse(answer.text)
            except ValueError as error:
                fault = str(error)
                prompt = prompts.BAD_JSON.format(fault=fault)
        raise Shortfall(f"Its answer does not fit the required format ({fault}).")

    async def give_output(self, prompt: str | None = None) -> str:
        """Ask for the persona's typed output, keep it, and return it as JSON text."""
        if not self.analyst.output:
            raise Shortfall(f"{self.path[-1]} has no `output` key in its persona.")
        self.output = await self.ask_for(self.analyst.output, prompt)
        return to_json(self.output).decode()

    async def ask_for_call(self, prompt: str | None = None) -> str:
        """Have the model call one of its tools. The answer is that tool's output, as it is."""
        answer = await self.ask(prompt, options=MUST_CALL, settle=_last_output)
        if not answer.settled_by:
            raise Shortfall("The model did not call its tool. Choose one that can with --model.")
        return answer.text

    async def use(self, tool: str, /, **arguments: JsonValue) -> str:
        """Call one of its tools with no model. The call is stored, and goes on its thread."""
        raw = to_json(arguments).decode()
        # A call's output is stored under its id. Only a failed one is made again, in a new attempt.
        for attempt in range(self.case.attempt + 1):
            id = new_id("call", digest(self.thread_id, self._after, tool, raw, attempt))
            call = ToolCall(id=id, name=tool, arguments=raw)
            self.emit("tool", tool)
            toolbox = self._toolbox(self.analyst.tools)
            (call,) = await toolbox.answer([call], run_id="")
            if not toolbox.failed:
                return (await self.ask(calls=[call], settle=_last_output)).text
        raise Shortfall(call.output or "")

    @property
    def tools_used(self) -> set[str]:
        """The tools that have given anyone on the case a result, other than an error."""
        return {output.tool for output in self.case.journal.all(ToolOutput) if not output.failed}

    def emit(self, type: EventType, text: str = "") -> None:
        if self.case.watcher:
            self.case.watcher(Event(type, text, self.path, self.key))

    async def _before_asking(self) -> None:
        """A job may have reading to do first."""

    def _key_for(self, *request: object) -> str:
        return self.position.below(digest(*request)).key

    async def _unused_tools(self) -> str:
        """What its work still lacks, in words."""
        persona = self.persona
        if not (persona.must_use or persona.must_write):
            return ""
        journal, key = self.case.journal, self._key_for(self._after)
        if not (unused := journal.get(Unused, key)):
            toolbox = self._toolbox(())
            used, written = toolbox.used(), [name.lower() for name in toolbox.written()]
            tools = (any_of for any_of in persona.must_use if used.isdisjoint(any_of.split(" or ")))
            files = (
                glob for glob in persona.must_write if not fnmatch.filter(written, glob.lower())
            )
            unused = Unused(key=key, tools=tuple(tools), files=tuple(files))
            await journal.put(unused)
        results = [prompts.RESULT_FROM.format(tools=", ".join(unused.tools))] * bool(unused.tools)
        return " and ".join([*results, *(prompts.FILE_LIKE.format(name=n) for n in unused.files)])

    def _toolbox(self, tools: Sequence[Tool]) -> Toolbox:
        return Toolbox(self.case, self.path[-1], self.thread_id, tools, self.analyst.knowledge)

    def _relay(self, event: RunEvent) -> None:
        match event:
            case Delta():
                self.emit("text", event.text)
            case Retry():
                self.emit("retry", f"{event.cause} Trying again in {math.ceil(event.wait)} s.")
            case Run(status="requires_action"):
                for call in event.pending:
                    self.emit("tool", call.name)

    async def _unlocked(self, action: Callable[[], Awaitable[T]]) -> T:
        """The case is ours alone, so a run that blocks the thread was abandoned. Cancel it."""
        try:
            return await action()
        except ConflictError:
            await self.case.threads.cancel(self.thread_id)
            return await action()


def _last_output(calls: Calls) -> str | None:
    return calls[-1].output
