"""What clients send about assistants, threads and runs, and the records that it makes."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, field_validator, model_validator

from router.server.file_bodies import ResourcesBody
from router.server.parsing import Body, Id, Metadata, Piece, Schema
from router.server.refusals import RequestError
from threads.hosting.records import Supply
from threads.records import (
    Assistant,
    Attachment,
    HostedKind,
    HostedTool,
    Image,
    Message,
    OutputFormat,
    Profile,
    Record,
    Resources,
    Role,
    Run,
    RunOptions,
    Text,
    Thread,
    ToolSpec,
    new_id,
    now,
)

MAX_TEXT = 256_000
MAX_MESSAGES = 10_000
"""In one request."""

R = TypeVar("R", bound=Record)
Holder = TypeVar("Holder", Assistant, Thread)
Name = Annotated[str, Field(pattern=r"^[a-zA-Z0-9_-]{1,64}$")]
Instructions = Annotated[str, Field(max_length=MAX_TEXT)]
ModelName = Annotated[str, Field(min_length=1, max_length=512)]
Detail = Literal["auto", "low", "high"]


def tagged(value: object) -> object:
    """A bare word, such as "auto", is short for an object of that type."""
    return {"type": value} if isinstance(value, str) else value


class Function(Piece):
    name: Name
    description: str = ""
    parameters: Schema | None = None
    strict: bool = False


class FunctionTool(Piece):
    type: Literal["function"]
    function: Function

    def spec(self) -> ToolSpec:
        return ToolSpec(**{name: value for name, value in self.function if value})


class Ranking(Piece):
    ranker: Literal["auto", "default_2024_08_21"] = "auto"
    score_threshold: float = Field(0, ge=0, le=1)


class SearchSettings(Piece):
    max_num_results: int | None = Field(None, ge=1, le=50)
    ranking_options: Ranking = Field(default_factory=Ranking)


class BuiltInTool(Piece):
    type: HostedKind
    file_search: SearchSettings = Field(default_factory=SearchSettings)

    def tool(self, position: int) -> HostedTool:
        ranking = self.file_search.ranking_options
        return HostedTool(
            kind=self.type,
            position=position,
            max_results=self.file_search.max_num_results,
            ranker=ranking.ranker,
            least_score=ranking.score_threshold,
        )


Tool = Annotated[FunctionTool | BuiltInTool, Field(discriminator="type")]


class NamedSchema(Piece):
    name: Name
    description: str | None = None
    json_schema: Schema = Field({}, alias="schema")
    strict: bool = False


class Format(Piece):
    type: Literal["auto", "text", "json_object", "json_schema"] = "auto"
    json_schema: NamedSchema | None = None

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if (self.type == "json_schema") != (self.json_schema is not None):
            raise ValueError("the type 'json_schema' and the key 'json_schema' go together")
        return self

    def output(self) -> OutputFormat | None:
        return OutputFormat(**dict(self.json_schema or ())) if "json" in self.type else None


class Labels(Body):
    metadata: Metadata | None = None

    def labelled(self, record: R) -> R:
        return record.but(metadata=self.metadata or {}) if self.given("metadata") else record


class Settings(Labels):
    """What an assistant has and a run may replace."""

    model: ModelName | None = None
    instructions: Instructions | None = None
    tools: Annotated[list[Tool], Field(max_length=128)] | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    response_format: Annotated[Format | None, BeforeValidator(tagged)] = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = (
        None
    )

    @field_validator("tools")
    @classmethod
    def _distinct(cls, tools: list[Tool] | None) -> list[Tool] | None:
        names = [t.function.name if isinstance(t, FunctionTool) else t.type for t in tools or ()]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two tools are named '{twice[0]}'")
        return tools

    def profile(self, base: Profile, *, clear: bool) -> Profile:
        """With `clear`, a null resets its field. Otherwise it leaves the base's value."""
        tools, form = list(enumerate(self.tools or ())), self.response_format or Format()
        effects: dict[str, dict[str, Any]] = {
            "model": {"model": self.model or base.model},
            "instructions": {"instructions": self.instructions or ""},
            "tools": {
                "tools": tuple(t.spec() for _, t in tools if isinstance(t, FunctionTool)),
                "hosted": tuple(t.tool(at) for at, t in tools if isinstance(t, BuiltInTool)),
            },
            "response_format": {"output": form.output(), "plain_text": form.type == "text"},
        }
        for name, value in self.given(*effects, "temperature", "top_p", "reasoning_effort").items():
            if clear or value is not None:
                base = base.but(**effects.get(name, {name: value}))
        return base


class Resourced(Labels):
    tool_resources: ResourcesBody | None = None

    @cached_property
    def supply(self) -> Supply:
        return self.tool_resources.supply() if self.tool_resources else Supply()

    def supplied(self, holder: Holder) -> Holder:
        """Each tool's resources are replaced only if they are given."""
        if not self.tool_resources:
            kept = None if self.given("tool_resources") else holder.resources
            return self.labelled(holder).but(resources=kept)
        changes = self.supply.resources.model_dump(exclude_none=True)
        return self.labelled(holder).but(resources=(holder.resources or Resources()).but(**changes))


class AssistantChange(Settings, Resourced):
    name: Annotated[str, Field(max_length=256)] | None = None
    description: Annotated[str, Field(max_length=512)] | None = None

    def applied(self, assistant: Assistant) -> Assistant:
        profile = self.profile(assistant.profile, clear=True)
        return self.supplied(assistant).but(profile=profile, **self.given("name", "description"))


class NewAssistant(AssistantChange):
    model: ModelName

    def assistant(self) -> Assistant:
        return self.applied(Assistant(id=new_id("asst"), profile=Profile(model=self.model)))


class TextPart(Piece):
    type: Literal["text"]
    text: str = Field(min_length=1, max_length=MAX_TEXT)

    def part(self) -> Text:
        return Text(text=self.text)


class Address(Piece):
    url: str = Field(pattern=r"^(?i:https?://[^\s]|data:image/)")
    detail: Detail = "auto"


class LinkedImage(Piece):
    type: Literal["image_url"]
    image_url: Address

    def part(self) -> Image:
        return Image(**dict(self.image_url))


class Upload(Piece):
    file_id: Id
    detail: Detail = "auto"


class UploadedImage(Piece):
    type: Literal["image_file"]
    image_file: Upload

    def part(self) -> Image:
        return Image(url="", **dict(self.image_file))


class Attached(Piece):
    file_id: Id
    tools: list[BuiltInTool] = Field([], max_length=2)

    def attachment(self) -> Attachment:
        return Attachment(file_id=self.file_id, tools=tuple(tool.type for tool in self.tools))


Content = Annotated[TextPart | LinkedImage | UploadedImage, Field(discriminator="type")]


class NewMessage(Labels):
    role: Role
    content: list[Content] = Field(min_length=1, max_length=1000)
    attachments: list[Attached] = Field([], max_length=100)

    @field_validator("content", mode="before")
    @classmethod
    def _as_parts(cls, content: object) -> object:
        return [{"type": "text", "text": content}] if isinstance(content, str) else content

    def message(self, thread_id: str) -> Message:
        return Message(
            id=new_id("msg"),
            thread_id=thread_id,
            role=self.role,
            content=tuple(content.part() for content in self.content),
            attachments=tuple(attached.attachment() for attached in self.attachments),
            metadata=self.metadata or {},
        )


Messages = Annotated[list[NewMessage], Field(max_length=MAX_MESSAGES, fail_fast=True)]


class NewThread(Resourced):
    messages: Messages = Field(default_factory=list)

    def records(self) -> tuple[Thread, list[Message]]:
        thread = self.supplied(Thread(id=new_id("thread")))
        return thread, [message.message(thread.id) for message in self.messages]


MAX_OUTPUT_BYTES = 512 * 1024


class Truncation(Piece):
    type: Literal["auto", "last_messages"] = "auto"
    last_messages: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.type == "last_messages" and not self.last_messages:
            raise ValueError("the type 'last_messages' needs a number in 'last_messages'")
        return self


class Named(Piece):
    name: Name


class ToolChoice(Piece):
    type: Literal["auto", "none", "required", "function"] | HostedKind = "auto"
    function: Named | None = None

    def options(self, profile: Profile) -> RunOptions:
        if self.type in ("auto", "none"):
            return RunOptions(tool_choice=self.type)
        names = [tool.name for tool in profile.tools] + [tool.kind for tool in profile.hosted]
        forced = self.function.name if self.function else self.type
        if self.type == "required" and names:
            return RunOptions(tool_choice="required")
        if forced not in names:
            message = f"Invalid 'tool_choice': the run has no tool that satisfies '{forced}'."
            raise RequestError(message, "tool_choice", "invalid_value")
        return RunOptions(tool_choice="required", forced_tool=forced)


class _Start(Settings):
    assistant_id: Id
    stream: bool = False
    max_prompt_tokens: int | None = Field(None, ge=256)
    max_completion_tokens: int | None = Field(None, ge=256)
    truncation_strategy: Truncation = Field(default_factory=Truncation)
    tool_choice: Annotated[ToolChoice, BeforeValidator(tagged)] = Field(default_factory=ToolChoice)
    parallel_tool_calls: bool = True

    def run(self, thread_id: str, assistant: Assistant, seconds: int) -> Run:
        profile, cut = self.profile(assistant.profile, clear=False), self.truncation_strategy
        options = self.tool_choice.options(profile).but(
            truncation="auto" if cut.type == "auto" else cut.last_messages,
            **self.given("parallel_tool_calls", "max_prompt_tokens", "max_completion_tokens"),
        )
        return Run(
            id=new_id("run"),
            created_at=(start := now()),
            expires_at=start + seconds,
            thread_id=thread_id,
            assistant_id=assistant.id,
            profile=profile,
            options=options,
            resources=assistant.resources,
            metadata=self.metadata or {},
        )


class NewRun(_Start):
    additional_instructions: Instructions | None = None
    additional_messages: Messages = Field(default_factory=list)

    def profile(self, base: Profile, *, clear: bool) -> Profile:
        profile = super().profile(base, clear=clear)
        both = filter(None, (profile.instructions, self.additional_instructions))
        return profile.but(instructions="\n\n".join(both))


class NewThreadAndRun(_Start, Resourced):
    thread: NewThread = Field(default_factory=NewThread)

    def run(self, thread_id: str, assistant: Assistant, seconds: int) -> Run:
        supplied = self.supplied(assistant) if self.tool_resources else assistant
        return super().run(thread_id, supplied, seconds)


class Output(Piece):
    tool_call_id: Id
    output: str = ""


class Submission(Body):
    tool_outputs: list[Output] = Field(max_length=1000)
    stream: bool = False

    def outputs(self) -> dict[str, str]:
        outputs = {each.tool_call_id: each.output for each in self.tool_outputs}
        if len(outputs) < len(self.tool_outputs):
            message = "Invalid 'tool_outputs': a call is answered twice."
        elif sum(len(output.encode()) for output in outputs.values()) >= MAX_OUTPUT_BYTES:
            message = "'tool_outputs' too large: the combined tool outputs must be less than 512kb."
        else:
            return outputs
        raise RequestError(message, "tool_outputs", "invalid_value")
