"""A model as the engine sees it: what it takes, what it gives, and how a spec finds it."""

import os
import string
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from typing import Literal, Protocol

from threads.errors import InputError
from threads.records import Image, Native, Part, Profile, Role, RunOptions, Text, ToolCall, Usage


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


IMAGE_TOKENS = 1_100
_TURN_TOKENS = 6
_LETTERS = string.ascii_letters.encode()
_WIDE = bytes(range(128, 256))


def estimate_tokens(text: str) -> int:
    """Err on the high side: many tokenizers spend a token on each digit and each mark."""
    data = text.encode(errors="replace")
    unlettered = data.translate(None, _LETTERS)
    unspaced = unlettered.translate(None, b" ")
    marks = len(unspaced.translate(None, _WIDE))
    letters, spaces = len(data) - len(unlettered), len(unlettered) - len(unspaced)
    return int(letters / 3.8 + spaces / 8 + (len(unspaced) - marks) * 0.7 + marks) + 1


def turn_tokens(turn: Turn) -> int:
    parts = (
        IMAGE_TOKENS if isinstance(p, Image) else estimate_tokens(p.text) for p in turn.content
    )
    calls = (estimate_tokens(f"{c.name} {c.arguments} {c.output}") for c in turn.calls)
    return _TURN_TOKENS + sum(parts) + sum(calls)


def request_tokens(request: Request) -> int:
    profile = request.profile
    tools = "".join(spec.model_dump_json() for spec in profile.tools)
    return estimate_tokens(profile.instructions + tools) + sum(map(turn_tokens, request.turns))


DEFAULT_HOSTED = "openai:gpt-6.2-sol"
SMALLEST_WINDOW = 1024


class Models:
    """One provider for each spec in use, and the one to use when nothing names another."""

    def __init__(
        self, chosen: str | Provider | None = None, context_window: int | None = None
    ) -> None:
        self.window = _window(context_window)
        self._providers: dict[str, Provider] = {}
        self._ready: set[str] = set()
        if chosen is not None and not isinstance(chosen, str):
            self._providers[chosen.name] = chosen
            chosen = chosen.name
        self.chosen = chosen or os.environ.get("ROUTEDESK_MODEL") or None
        """What the user asked for, if anything."""
        self.default = self.chosen or (
            DEFAULT_HOSTED if os.environ.get("OPENAI_API_KEY") else "local"
        )

    def get(self, spec: str | None = None) -> Provider:
        spec = spec or self.default
        if spec not in self._providers:
            provider = _provider(spec, self.window)
            self._providers[spec] = self._providers.setdefault(provider.name, provider)
        return self._providers[spec]

    async def ready(self, spec: str | None = None) -> Provider:
        provider = self.get(spec)
        if provider.name not in self._ready:
            await provider.prepare()
            self._ready.add(provider.name)
        return provider


def _provider(spec: str, window: int | None) -> Provider:
    prefix, colon, name = (part.strip() for part in spec.partition(":"))
    kind = prefix.lower()
    if kind == "local":
        from threads.providers.embedded import EmbeddedProvider

        return EmbeddedProvider(name or None, context_window=window)
    if kind == "ft" or not (colon or kind in ("openai", "chat", "ollama")):
        kind, name = "openai", spec.strip()  # A fine-tuned model's own name starts with `ft:`.
    if kind == "openai" and name:
        from threads.providers.openai.responses import ResponsesProvider

        return ResponsesProvider(name, context_window=window)
    if kind in ("chat", "ollama") and name:
        from threads.providers.openai.chat import ChatProvider

        make = ChatProvider if kind == "chat" else ChatProvider.ollama
        return make(name, context_window=window)
    raise InputError(
        f"{spec!r} is not a model spec. Write openai:NAME, chat:NAME, ollama:NAME, local, "
        "or local:HUB_REPO_OR_GGUF_PATH."
    )


def _window(given: int | None) -> int | None:
    setting = str(given) if given is not None else os.environ.get("ROUTEDESK_CONTEXT_WINDOW")
    if setting and not (setting.isdecimal() and int(setting) >= SMALLEST_WINDOW):
        raise InputError(
            f"The context window must be a whole number of tokens, {SMALLEST_WINDOW} or more, "
            f"not {setting!r}."
        )
    return int(setting) if setting else None
