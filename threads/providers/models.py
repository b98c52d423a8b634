"""A model as the engine sees it: what it takes, what it gives, and how a spec finds it."""

import os
import re
import string
from collections.abc import AsyncGenerator, Callable, Collection
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Literal, Protocol, Self

from threads.errors import InputError, ServiceError
from threads.records import (
    Image,
    Native,
    Part,
    Profile,
    Role,
    RunOptions,
    Text,
    ToolCall,
    Usage,
    encodable,
)

BUILT_IN = {
    "openai": "threads.providers.openai.responses:ResponsesProvider",
    "chat": "threads.providers.openai.chat:ChatProvider",
    "ollama": "threads.providers.openai.chat:OllamaProvider",
    "azure": "threads.providers.openai.azure:AzureProvider",
    "anthropic": "threads.providers.adapter.vendors:AnthropicProvider",
    "google": "threads.providers.adapter.vendors:GoogleProvider",
    "bedrock": "threads.providers.adapter.vendors:BedrockProvider",
    "local": "threads.providers.embedded:EmbeddedProvider",
}
_WITH_SERVERS = ("openai", "chat", "ollama", "azure", "anthropic", "google")
ENTRY_POINTS = "routedesk.providers"
DEFAULT_HOSTED = "openai:gpt-6.2-sol"
SMALLEST_WINDOW = 1024
MAX_CHARACTERS = 2_000_000
MAX_CALLS = 128
IMAGE_TOKENS = 1_100
_OBJECT = "object"
_START, _END = "<think>", "</think>"
# Where the chat template itself opens the block, a reply holds only its end.
_OPENED_THOUGHT = re.compile(rf"(?s)(?:(?!{_START}|```).)*?(?:^|\n){_END}(?:\n|$)")
_SERVER = re.compile(r"[a-z][a-z0-9_-]{0,39}")
_TURN_TOKENS = 6
_LETTERS = string.ascii_letters.encode()
_WIDE = bytes(range(128, 256))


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


async def attempt(provider: Provider, request: Request, say: Callable[[str], None]) -> Reply:
    """`provider.generate`, held to the rules that every reply must keep. `say` hears its text."""
    shown: list[str] = []
    opening, size = "", 0
    async with aclosing(provider.generate(request)) as events:
        async for event in events:
            if isinstance(event, Reply):
                reply = _checked(event, request)
                break
            check_limit(size := size + len(event), MAX_CHARACTERS, "characters")
            if not shown:  # The opening is held back while it may be a thought.
                opening += event
                if len(opening) > 64 + len(event) and _END not in opening[-64 - len(event) :]:
                    continue
                event = "" if _START.startswith(opening.lstrip()) else _without_thought(opening)
            if event:
                shown.append(encodable(event))
                say(shown[-1])
        else:
            raise ServiceError(f"The reply from {provider.name} ended early.", retryable=True)
    start = "".join(shown)
    if request.stream and reply.text != start and reply.text.startswith(start):
        say(reply.text.removeprefix(start))
    return reply


def check_limit(count: int, most: int, unit: str) -> None:
    if count > most:
        raise ServiceError(
            f"The model's reply passed the limit of {most:,} {unit}, so none of it was used. "
            "Ask for less at a time, or choose another model with --model."
        )


def _checked(reply: Reply, request: Request) -> Reply:
    """What a server did not count is estimated, so that a token budget still binds."""
    check_limit(len(reply.calls), MAX_CALLS, "tool calls")
    written = reply.text + "".join(call.arguments for call in reply.calls)
    check_limit(len(written), MAX_CHARACTERS, "characters")
    usage = reply.usage.but(
        model_calls=1,
        input_tokens=reply.usage.input_tokens or request_tokens(request),
        output_tokens=reply.usage.output_tokens or estimate_tokens(written),
    )
    calls = (c.but(name=encodable(c.name), arguments=encodable(c.arguments)) for c in reply.calls)
    text = encodable(_without_thought(reply.text))
    return replace(reply, text=text, calls=tuple(calls), usage=usage)


def _without_thought(text: str) -> str:
    """Reasoning models on local servers think aloud before they answer."""
    if text.lstrip().startswith(_START):
        return text.partition(_END)[2].lstrip()
    thought = _OPENED_THOUGHT.match(text) if _END in text else None
    return text[thought.end() :].lstrip() if thought else text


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


class Models:
    """One provider for each spec in use, and the one to use when nothing names another."""

    def __init__(
        self, chosen: str | Provider | None = None, context_window: int | None = None
    ) -> None:
        self.window = _window(context_window)
        self._providers: dict[str, Provider] = {}
        self._ready: set[str] = set()
        if chosen is not None and not isinstance(chosen, str):
            # No spec can make this provider again, and its bare name would pass for OpenAI's.
            spec = f"{_OBJECT}:{chosen.name}"
            self._providers[spec] = self._providers[chosen.name] = chosen
            chosen = spec
        self.chosen = chosen or os.environ.get("ROUTEDESK_MODEL") or None
        """What the user asked for, if anything."""
        self.default = self.chosen or (
            DEFAULT_HOSTED if os.environ.get("OPENAI_API_KEY") else "local"
        )

    @classmethod
    def again(cls, chosen: str | None, window: int | None, used: Collection[str]) -> Self:
        """For work that has `used` these models, and stays with them whatever key is set now."""
        if chosen and chosen in used and ":" not in chosen and chosen != "local":
            # A spec is stored in full, so this is an object's name, as format 1 stored it.
            chosen = f"{_OBJECT}:{chosen}"
        models = cls(chosen, window)
        if not models.chosen:
            earlier = (spec for spec in ("local", DEFAULT_HOSTED) if spec in used)
            models.default = next(earlier, models.default)
        return models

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


@dataclass
class _Absent:
    """Stands for a provider that another program passed as an object."""

    name: str
    context_window: int = SMALLEST_WINDOW
    sees_images: bool = False

    async def prepare(self) -> None:
        raise InputError(
            f"The model {self.name} is an object of the program that began this work, and no "
            "other is used unasked. Pass it again as `model=`, or choose another with --model."
        )

    def generate(self, request: Request) -> AsyncGenerator[str | Reply, None]:
        raise ServiceError(f"The model {self.name} is not in this program.")


def _provider(spec: str, window: int | None) -> Provider:
    prefix, colon, name = (part.strip() for part in spec.partition(":"))
    kind, at, server = prefix.lower().partition("@")
    if kind == _OBJECT:
        return _Absent(name)
    makers = BUILT_IN if kind in BUILT_IN else registry()
    if kind == "ft" or not (colon or kind in makers):
        kind, at, name = "openai", "", spec.strip()  # A fine-tuned model's name starts with `ft:`.
    if kind not in makers or not (name or kind == "local"):
        kinds = ", ".join(f"{each}:NAME" for each in registry() if each != "local")
        raise InputError(
            f"{spec!r} is not a model spec. Write {kinds}, local, or local:HUB_REPO_OR_GGUF_PATH."
        )
    try:
        make: Callable[..., Provider] = resolve_name(makers[kind])
    except (ImportError, AttributeError) as error:
        raise InputError(f"The provider of `{kind}:` models cannot be loaded: {error}.") from None
    if not at:
        return make(name, context_window=window)
    if kind not in _WITH_SERVERS or not _SERVER.fullmatch(server):
        raise InputError(
            f"{spec!r} is not a model spec. Write KIND@SERVER:NAME, where KIND is one of "
            f"{', '.join(_WITH_SERVERS)}, and SERVER is a word, such as `lab` for LAB_BASE_URL."
        )
    own = _window(None, setting_of(server, "CONTEXT_WINDOW"))
    return make(name, context_window=own or window, server=server)


def spec_of(kind: str, server: str | None, model: str) -> str:
    return f"{kind}@{server}:{model}" if server else f"{kind}:{model}"


def setting_of(server: str, suffix: str) -> str:
    """The variable that holds one setting of a server that a spec names."""
    return f"{server.upper().replace('-', '_')}_{suffix}"


def registry() -> dict[str, str]:
    """For each prefix of a spec, where its provider is. No package can take over one of ours."""
    added = entry_points(group=ENTRY_POINTS)
    return {each.name.lower(): f"{each.module}:{each.attr}" for each in added} | BUILT_IN


def _window(given: int | None, variable: str = "ROUTEDESK_CONTEXT_WINDOW") -> int | None:
    setting = str(given) if given is not None else os.environ.get(variable)
    if setting and not (setting.isdecimal() and int(setting) >= SMALLEST_WINDOW):
        raise InputError(
            f"The context window must be a whole number of tokens, {SMALLEST_WINDOW} or more, "
            f"not {setting!r}."
        )
    return int(setting) if setting else None
