"""The records of the Assistants model: an assistant does a run, in steps, on a thread."""

import hashlib
import secrets
import time
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PlainSerializer
from pydantic_core import to_json

from threads.errors import FailureCode

JsonObject = dict[str, JsonValue]
Metadata = dict[str, str]
Dollars = Annotated[Decimal, PlainSerializer(lambda amount: f"{amount:f}", str, when_used="json")]
Role = Literal["user", "assistant"]
HostedKind = Literal["file_search", "code_interpreter"]
RunStatus = Literal[
    "queued",
    "in_progress",
    "requires_action",
    "cancelling",
    "cancelled",
    "completed",
    "incomplete",
    "failed",
    "expired",
]
IncompleteReason = Literal[
    "content_filter", "max_tokens", "run_cancelled", "run_expired", "run_failed"
]
ACTIVE: frozenset[RunStatus] = frozenset({"queued", "in_progress", "requires_action", "cancelling"})
TEAM_KEY = "routedesk_team"
"""The metadata key that marks an assistant as made from one of our personas."""


def new_id(prefix: str, key: str | None = None) -> str:
    """A random id, or the one id that belongs to `key`, which makes a creation repeatable."""
    tail = secrets.token_hex(12) if key is None else hashlib.sha256(key.encode()).hexdigest()[:24]
    return f"{prefix}_{tail}"


def digest(*values: object) -> str:
    """A short, stable name for these values."""
    return hashlib.sha256(to_json(values)).hexdigest()[:24]


def encodable(text: str) -> str:
    """Without halves of surrogate pairs, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


def now() -> int:
    return int(time.time())


class Value(BaseModel):
    """An immutable model that is changed by copying."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: object) -> Self:
        """mypy checks the changes against the fields, through `.ci/typed_copies.py`."""
        return self.model_copy(update=changes)


class Text(Value):
    type: Literal["text"] = "text"
    text: str


class Image(Value):
    """A picture, by web address or `data:` URL. Only the model's provider ever fetches it."""

    type: Literal["image"] = "image"
    url: str
    detail: Literal["auto", "low", "high"] = "auto"
    file_id: str | None = None
    """An uploaded picture, which has no `url` until it is sent to a model."""


Part = Annotated[Text | Image, Field(discriminator="type")]


def _nothing_or_unknown(usage: dict[str, Any]) -> Decimal | None:
    counts = (usage.get(name) for name in ("model_calls", "input_tokens", "output_tokens"))
    return None if any(counts) else Decimal(0)


class Usage(Value):
    """What was spent. `model_calls` were answered; `retries` are the attempts that were not."""

    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    retries: int = 0
    cache_write_tokens: int = 0
    """Like `cached_tokens`, a part of the input. Some vendors charge more for them."""
    cost: Dollars | None = Field(default_factory=_nothing_or_unknown)
    """At the prices of the time. None if any of the calls had no known price."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            model_calls=self.model_calls + other.model_calls,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            retries=self.retries + other.retries,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            cost=None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


class ToolSpec(Value):
    """A function as a model sees it."""

    name: str
    description: str = ""
    parameters: JsonObject = Field(default_factory=lambda: JsonObject(type="object", properties={}))
    strict: bool = False


class ToolCall(Value):
    """A model's request for a tool. `arguments` is its raw text, which may not be JSON."""

    id: str
    name: str
    arguments: str
    output: str | None = None


class HostedTool(Value):
    """A tool that the service runs itself."""

    kind: HostedKind
    position: int = 0
    """Its place among all the tools, as they were given."""
    max_results: int | None = None
    ranker: str = "auto"
    least_score: float = 0.0


class Resources(Value):
    """What hosted tools work on: files for code, and vector stores to search."""

    file_ids: tuple[str, ...] | None = None
    store_ids: tuple[str, ...] | None = None


class Attachment(Value):
    file_id: str
    tools: tuple[HostedKind, ...] = ()


class Passage(Value):
    """What a search found. A model cites it by its label."""

    file_id: str
    file_name: str
    text: str
    score: float
    label: str = ""


class Citation(Value):
    """The characters of a message that cite a file, or that give the path of one that code made."""

    file_id: str
    start: int
    end: int
    kind: Literal["file_citation", "file_path"] = "file_citation"
    quote: str = ""
    """The passage that is cited."""


class Output(Value):
    """A file that code made."""

    file_id: str
    name: str
    is_picture: bool = False


class ToolUse(Value):
    """What a hosted tool did for one call: the query or the code, and what came of it."""

    call_id: str
    tool: HostedTool
    input: str
    passages: tuple[Passage, ...] = ()
    outputs: tuple[Output, ...] = ()


class OutputFormat(Value):
    """Asks for JSON: to this schema, or any object where there is none."""

    name: str = "output"
    description: str | None = None
    json_schema: JsonObject | None = None
    strict: bool = False

    def response_format(self) -> dict[str, Any]:
        """As Chat Completions and the Assistants API write it."""
        if self.json_schema is None:
            return {"type": "json_object"}
        named = self.model_dump(exclude={"json_schema"}, exclude_none=True)
        return {"type": "json_schema", "json_schema": {**named, "schema": self.json_schema}}


class Native(Value):
    """A reply in its provider's own form, such as reasoning items, replayed only to that model."""

    model: str
    items: list[JsonObject]


class Profile(Value):
    """How an assistant works. Each run keeps a copy of the profile that it ran with."""

    model: str
    instructions: str = ""
    tools: tuple[ToolSpec, ...] = ()
    hosted: tuple[HostedTool, ...] = ()
    output: OutputFormat | None = None
    plain_text: bool = False
    """Text was asked for by name. It is also what no `output` gives."""
    temperature: float | None = None
    top_p: float | None = None
    reasoning_effort: str | None = None


class RunOptions(Value):
    """Settings of one run."""

    tool_choice: Literal["auto", "none", "required"] = "auto"
    """`required` holds until the run has made a call."""
    forced_tool: str | None = None
    """The one tool that satisfies `required`."""
    parallel_tool_calls: bool = True
    truncation: Literal["auto"] | int | None = None
    """Keep what fits, or the newest N messages. With None, input is never cut."""
    max_prompt_tokens: int | None = None
    max_completion_tokens: int | None = None


class Draft(Value):
    """A message that is yet to be posted."""

    role: Role = "user"
    content: tuple[Part, ...]
    metadata: Metadata = Field(default_factory=dict)

    @classmethod
    def of(cls, text: str, role: Role = "user", **metadata: str) -> Self:
        return cls(role=role, content=(Text(text=text),), metadata=metadata)

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content if isinstance(part, Text))


class Record(Value):
    """Something stored under an id."""

    id: str
    created_at: int = Field(default_factory=now)
    metadata: Metadata = Field(default_factory=dict)


class Assistant(Record):
    name: str | None = None
    description: str | None = None
    profile: Profile
    resources: Resources | None = None


class Thread(Record):
    case_id: str | None = None
    """Set on the framework's own threads, which are deleted with their case."""
    resources: Resources | None = None


class Message(Record, Draft):
    thread_id: str
    assistant_id: str | None = None
    run_id: str | None = None
    status: Literal["in_progress", "completed", "incomplete"] = "completed"
    incomplete_reason: IncompleteReason | None = None
    attachments: tuple[Attachment, ...] = ()
    citations: tuple[Citation, ...] = ()
    outputs: tuple[Output, ...] = ()
    """What its run's code made. They are apart from `content`, so no model is sent them."""


class Failure(Value):
    code: FailureCode
    message: str


class Run(Record):
    thread_id: str
    assistant_id: str
    profile: Profile
    options: RunOptions = RunOptions()
    resources: Resources | None = None
    status: RunStatus = "queued"
    pending: tuple[ToolCall, ...] = ()
    """The calls that wait for outputs while the run `requires_action`."""
    failure: Failure | None = None
    incomplete_reason: Literal["max_prompt_tokens", "max_completion_tokens"] | None = None
    usage: Usage = Usage()
    expires_at: int | None = None
    started_at: int | None = None
    ended_at: int | None = None

    def message(self, id: str, text: str) -> Message:
        """A message written by this run."""
        return Message(id=id, role="assistant", content=(Text(text=text),), **self._stamp())

    def step(self, id: str, **details: Any) -> "Step":
        """A step of this run. One that is not given a status is completed."""
        if "status" not in details:
            details |= {"status": "completed", "ended_at": now()}
        return Step(id=id, **self._stamp(), **details)

    def _stamp(self) -> dict[str, Any]:
        return {"thread_id": self.thread_id, "run_id": self.id, "assistant_id": self.assistant_id}


class Step(Record):
    """What a run did: it wrote the message `message_id`, or it made `calls`."""

    thread_id: str
    run_id: str
    assistant_id: str
    status: Literal["in_progress", "completed", "failed", "cancelled", "expired"] = "in_progress"
    message_id: str | None = None
    calls: tuple[ToolCall, ...] = ()
    uses: tuple[ToolUse, ...] = ()
    """One for each of `calls` that a hosted tool answered."""
    native: Native | None = None
    usage: Usage = Usage()
    ended_at: int | None = None
