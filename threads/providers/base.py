"""What every provider takes and gives: a request in, text deltas and one reply out."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from typing import Literal, Protocol

from threads.records import Native, Part, Profile, Role, RunOptions, Text, ToolCall, Usage


@dataclass(frozen=True, slots=True)
class Turn:
    """One side's turn in a conversation. An assistant's calls all carry their outputs."""

    role: Role
    content: tuple[Part, ...] = ()
    calls: tuple[ToolCall, ...] = ()
    """In the order of the `Reply` that made them, under ids that the engine gave them."""
    native: Native | None = None

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content if isinstance(part, Text))


@dataclass(frozen=True, slots=True)
class Request:
    profile: Profile
    turns: tuple[Turn, ...]
    options: RunOptions = field(default_factory=RunOptions)
    """As they apply to this one call: `max_completion_tokens` is what the run has left."""
    stream: bool = False
    """Whether anyone listens to deltas."""


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's whole answer. The engine gives each call an id of its own."""

    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    finish: Literal["stop", "cut_off", "refused"] = "stop"
    usage: Usage = field(default_factory=lambda: Usage(model_calls=1))
    native: Native | None = None


class Provider(Protocol):
    """A model. One instance serves any number of threads and event loops at once."""

    name: str
    """Its model spec, such as `openai:gpt-6.2-sol`."""
    context_window: int
    sees_images: bool

    async def prepare(self) -> None:
        """Get ready to answer, or raise `InputError` for a setting that is missing or wrong."""

    def generate(self, request: Request) -> AsyncGenerator[str | Reply, None]:
        """Make one attempt: yield text as it comes if `request.stream`, then one `Reply`.

        A failure is a `ServiceError`. The engine owns retries.
        """
