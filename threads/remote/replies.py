"""What a server sends, as far as we read it, and the records that it stands for."""

from typing import Any, Generic, Literal, TypeVar, get_args

from pydantic import Field, model_validator

from threads import records
from threads.errors import FailureCode
from threads.records import JsonObject, Metadata, RunStatus, Value


class Reply(Value):
    """Servers differ in what they leave out and what they send as null."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None}


class Listed(Reply):
    id: str
    created_at: int = 0
    metadata: Metadata = Field(default_factory=dict)

    def _shared(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("id", "created_at", "metadata", *names)}


L = TypeVar("L", bound=Listed)


class Page(Reply, Generic[L]):
    data: list[L]
    has_more: bool = False


class Function(Reply):
    name: str = ""
    description: str = ""
    parameters: JsonObject = Field(default_factory=dict)
    strict: bool = False


class Tool(Reply):
    function: Function | None = None


class Profiled(Listed):
    model: str = ""
    instructions: str = ""
    tools: tuple[Tool, ...] = ()

    def profile(self) -> records.Profile:
        tools = tuple(records.ToolSpec(**vars(t.function)) for t in self.tools if t.function)
        return records.Profile(model=self.model, instructions=self.instructions, tools=tools)


class Assistant(Profiled):
    name: str | None = None
    description: str = ""

    def record(self) -> records.Assistant:
        return records.Assistant(profile=self.profile(), **self._shared("name", "description"))


class Text(Reply):
    value: str = ""


class Part(Reply):
    text: Text | None = None
    image_url: records.Image | None = None

    def record(self) -> records.Part:
        if self.text:
            return records.Text(text=self.text.value)
        return self.image_url or records.Image(url="")


class Content(Reply):
    content: tuple[Part, ...] = ()


class MessageDelta(Reply):
    id: str
    delta: Content

    @property
    def text(self) -> str:
        return "".join(part.text.value for part in self.delta.content if part.text)


class Why(Reply):
    reason: str | None = None


class Message(Listed, Content):
    thread_id: str
    role: records.Role
    assistant_id: str | None = None
    run_id: str | None = None
    status: Literal["in_progress", "completed", "incomplete"] = "completed"
    incomplete_details: Why = Field(default_factory=Why)

    def record(self) -> records.Message:
        filtered = self.incomplete_details.reason == "content_filter"
        return records.Message(
            content=tuple(part.record() for part in self.content),
            incomplete_reason="content_filter" if filtered else None,
            **self._shared("thread_id", "role", "assistant_id", "run_id", "status"),
        )


class Invocation(Reply):
    name: str
    arguments: str = ""
    output: str | None = None


class Call(Reply):
    id: str
    function: Invocation | None = None


class Calls(Reply):
    tool_calls: tuple[Call, ...] = ()

    def calls(self) -> tuple[records.ToolCall, ...]:
        made = self.tool_calls
        return tuple(records.ToolCall(id=c.id, **vars(c.function)) for c in made if c.function)


class Action(Reply):
    submit_tool_outputs: Calls = Field(default_factory=Calls)


class Tokens(Reply):
    prompt_tokens: int = 0
    completion_tokens: int = 0

    def usage(self) -> records.Usage:
        return records.Usage(input_tokens=self.prompt_tokens, output_tokens=self.completion_tokens)


class Error(Reply):
    code: str = ""
    message: str = ""

    def failure(self) -> records.Failure:
        code: Any = self.code if self.code in get_args(FailureCode) else "server_error"
        message = self.message or "The run failed on the Assistants server, which gave no reason."
        return records.Failure(code=code, message=message)


class Run(Profiled):
    thread_id: str
    assistant_id: str
    status: RunStatus
    required_action: Action = Field(default_factory=Action)
    last_error: Error = Field(default_factory=Error)
    usage: Tokens = Field(default_factory=Tokens)
    expires_at: int | None = None

    def record(self) -> records.Run:
        waits = self.status == "requires_action"
        return records.Run(
            profile=self.profile(),
            pending=self.required_action.submit_tool_outputs.calls() if waits else (),
            failure=self.last_error.failure() if self.status == "failed" else None,
            usage=self.usage.usage(),
            **self._shared("thread_id", "assistant_id", "status", "expires_at"),
        )


class Creation(Reply):
    message_id: str | None = None


class Details(Calls):
    message_creation: Creation = Field(default_factory=Creation)


class Step(Listed):
    thread_id: str
    run_id: str
    assistant_id: str
    status: Literal["in_progress", "completed", "failed", "cancelled", "expired"]
    step_details: Details
    usage: Tokens = Field(default_factory=Tokens)

    def record(self) -> records.Step:
        return records.Step(
            message_id=self.step_details.message_creation.message_id,
            calls=self.step_details.calls(),
            usage=self.usage.usage(),
            **self._shared("thread_id", "run_id", "assistant_id", "status"),
        )
