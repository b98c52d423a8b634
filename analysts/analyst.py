"""One persona at work on one thread."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, TypeVar

from pydantic import JsonValue
from pydantic_core import to_json

from analysts import prompts
from analysts.casework import Casework, SharedState, Shortfall
from analysts.documents import Document
from analysts.events import Event, EventType
from analysts.journal import Entry
from analysts.loop import CORRECTIONS, Answer, Calls, Loop
from analysts.output import Shape
from analysts.toolbox import Toolbox
from analysts.tools.context import State
from analysts.tools.declaration import Tool
from personas.team import Member
from threads.attempts import span
from threads.errors import ConflictError
from threads.events import Delta, Retry, RunEvent
from threads.records import Draft, Metadata, Profile, Run, RunOptions, ToolCall, digest, new_id
from threads.service import ModelFacts, RunOrder

T = TypeVar("T")

NO_MODEL = "none"
"""The model spec under which code does all the work."""

FREE = RunOptions()
MUST_CALL = RunOptions(tool_choice="required")
NO_CALLS = RunOptions(tool_choice="none")


@dataclass(frozen=True)
class Role:
    """A persona with all that its front matter names: its model, its tools, its files."""

    member: Member
    assistant_id: str
    model: ModelFacts
    profile: Profile
    tools: tuple[Tool, ...] = ()
    knowledge: tuple[Document, ...] = ()
    output: Shape | None = None

    @property
    def has_model(self) -> bool:
        return self.profile.model != NO_MODEL


class Aside(Entry):
    """A further thread of one piece of work."""

    kind: ClassVar[str] = "aside"
    thread_id: str


class Unused(Entry):
    """The `must_use` tools that one answer lacked. A resumed case has later outputs too."""

    kind: ClassVar[str] = "unused"
    tools: tuple[str, ...]


@dataclass
class Analyst:
    """Asking the same things in the same order finds the same runs, which is how work resumes."""

    case: Casework
    role: Role
    key: str
    path: tuple[str, ...]
    thread_id: str = ""
    output: JsonValue = None
    """Its typed output, once it has given it."""
    problems: list[str] = field(default_factory=list)
    """What fell short without stopping its work."""
    _after: str = field(default="", init=False)
    """Names the previous answer. If that is ever redone, so is everything that follows it."""

    async def open(self, drafts: Sequence[Draft], metadata: Metadata, key: str = "") -> None:
        self.thread_id = await self.case.threads.open_thread(key or self.key, drafts, metadata)
        self._after = self.thread_id

    async def aside(self, name: str, drafts: Sequence[Draft]) -> "Analyst":
        """The same persona on a fresh thread, for work that would not fit on this one."""
        other = Analyst(self.case, self.role, f"{self.key}/{name}", self.path)
        metadata = {"parent_thread_id": self.thread_id} if self.thread_id else {}
        await other.open(drafts, metadata, f"{other.key}/{digest(drafts)}")
        await self.case.journal.put(Aside(key=other.key, thread_id=other.thread_id))
        return other

    async def post(self, *drafts: Draft) -> None:
        self._after = digest(self._after, drafts)
        key = f"{self.key}/{self._after}"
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
        if not (self.role.has_model or (calls and settle)):
            raise Shortfall("This work needs a model. Choose one with --model.")
        await self._before_asking()
        if prompt:
            await self.post(Draft.of(self.case.masked(prompt)))
        tools = self.role.tools if tools is None else tools
        specs = tuple(tool.spec for tool in tools)
        profile = self.role.profile.but(tools=specs, output=shape.format if shape else None)
        order = RunOrder(self.role.assistant_id, profile, options, tuple(calls))
        listener = self._relay if self.case.watcher and not (quiet or shape) else None
        loop = Loop(self._toolbox(tools), order, listener, settle, remark)
        key = f"{self.key}/{digest(self._after, calls)}"
        about = {"gen_ai.agent.name": self.path[-1], "gen_ai.conversation.id": self.thread_id}
        with span("invoke_agent", self.path[-1], about):
            answer = await self._unlocked(lambda: loop.run(key))
        self._after = answer.source
        return answer

    async def say(self, text: str) -> str:
        """Put an answer that code wrote on the thread, as this persona's own."""
        key = self._after = f"{self.key}/{digest(self._after, text)}"
        order = RunOrder(self.role.assistant_id, self.role.profile)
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
        """The answer, once each `must_use` tool has been used. Each attempt allows one reminder."""
        reminders = 0
        while unused := await self._unused_tools():
            if reminders > self.case.attempt:
                raise Shortfall(f"It answered without a result from {unused}.", partial=answer)
            reminders += 1
            asked = await self.ask(prompts.MUST_USE.format(tools=unused), options=MUST_CALL)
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
        if not self.role.output:
            raise Shortfall(f"{self.path[-1]} has no `output` key in its persona.")
        self.output = await self.ask_for(self.role.output, prompt)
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
            toolbox = self._toolbox(self.role.tools)
            (call,) = await toolbox.answer([call], run_id="")
            if not toolbox.failed:
                return (await self.ask(calls=[call], settle=_last_output)).text
        raise Shortfall(call.output or "")

    @property
    def state(self) -> State:
        return SharedState(self.case.journal)

    def emit(self, type: EventType, text: str = "") -> None:
        if self.case.watcher:
            self.case.watcher(Event(type, text, self.path, self.key))

    async def _before_asking(self) -> None:
        """A job reads its documents here."""

    async def _unused_tools(self) -> str:
        if not (wanted := self.role.member.persona.must_use):
            return ""
        journal, key = self.case.journal, f"{self.key}/{digest(self._after)}"
        if not (unused := journal.get(Unused, key)):
            used = self._toolbox(()).used()
            unused = Unused(key=key, tools=tuple(name for name in wanted if name not in used))
            await journal.put(unused)
        return ", ".join(unused.tools)

    def _toolbox(self, tools: Sequence[Tool]) -> Toolbox:
        return Toolbox(self.case, self.path[-1], self.thread_id, tools, self.role.knowledge)

    def _relay(self, event: RunEvent) -> None:
        match event:
            case Delta():
                self.emit("text", event.text)
            case Retry():
                self.emit("retry", f"{event.cause} Trying again in {event.wait:.0f} s.")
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
