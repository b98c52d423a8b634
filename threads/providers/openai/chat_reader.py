"""Reads a Chat Completions answer, whole or in chunks, allowing for how servers differ."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pydantic import ConfigDict
from pydantic_core import to_json

from threads.providers.faults import Complaint
from threads.providers.models import MAX_CALLS, Reply, check_limit
from threads.providers.openai.provider import Wire
from threads.providers.plain import is_json_object
from threads.records import Native, ToolCall, Usage, Value

_NOT_REPLAYED = {"role", "type", "annotations", "audio", "function_call", "index"}
_CALLING = ("tool_calls", "function_call", "tool_use")
_WHOLE = ("", "stop", "end_turn", "stop_sequence", "eos", "eos_token", *_CALLING)
"""Any other reason for ending, known or not, means that the answer is not whole."""
_REFUSED = ("content_filter", "refusal", "safety", "recitation", "prohibited_content")
_BROKEN = ("error", "abort", "insufficient_system_resource")


class _Function(Value):
    name: str | None = None
    arguments: str | Wire | None = None


class _CallPiece(Value):
    model_config = ConfigDict(extra="allow")

    index: int | None = None
    id: str | int | None = None
    function: _Function | None = None


class _Content(Value):
    type: str = "text"
    text: str = ""


class _Message(Value):
    model_config = ConfigDict(extra="allow")

    content: str | list[_Content] | None = None
    refusal: str | None = None
    tool_calls: list[_CallPiece] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or ""


class _Choice(Value):
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | None = None


class _Cached(Value):
    cached_tokens: int | None = None


class _Usage(Value):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _Cached | None = None

    def spent(self) -> Usage:
        read, details = self.prompt_tokens or 0, self.prompt_tokens_details
        # Gemini counts its thinking only in the total.
        unlisted = (self.total_tokens or 0) - read if read else 0
        return Usage(
            model_calls=1,
            input_tokens=read,
            output_tokens=max(self.completion_tokens or 0, unlisted),
            cached_tokens=(details and details.cached_tokens) or 0,
        )


class _Chunk(Value):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Wire | str | None = None
    timings: object = None


@dataclass(slots=True)
class _Call:
    index: int | None
    id: str
    name: str
    arguments: list[str] = field(default_factory=list)
    extras: Wire = field(default_factory=dict)

    def ends_before(self, id: str, name: str, arguments: str) -> bool:
        """Whether a piece starts another call, though its index or id may say otherwise."""
        if name and self.name and (name != self.name or (id and self.id and id != self.id)):
            return True
        return arguments.startswith("{") and is_json_object("".join(self.arguments))


class ChatReader:
    def __init__(self, model: str, on_timings: Callable[[], None] = lambda: None) -> None:
        self._on_timings = on_timings
        self.done = self._is_body = False
        self._model = model
        self._answered = False
        self._text: list[str] = []
        self._refusal: list[str] = []
        self._calls: list[_Call] = []
        self._extras: Wire = {}
        self._finish = ""
        self._usage: _Usage | None = None

    def read(self, body: str) -> None:
        self._take(_Chunk.model_validate_json(body))
        self.done = self._is_body = True

    def feed(self, event: str) -> str | None:
        if event.strip() == "[DONE]":
            self.done = True
            return ""
        return self._take(_Chunk.model_validate_json(event))

    def reply(self) -> Reply:
        # A proxy may end a broken stream with [DONE], but not with a reason or the usage.
        is_whole = self._finish or self._is_body or (self.done and self._usage)
        if not is_whole or self._finish in _BROKEN:
            raise EOFError
        text, usage = "".join(self._text), (self._usage or _Usage()).spent()
        if self._refusal or self._finish in _REFUSED:
            return Reply(text + "".join(self._refusal), finish="refused", usage=usage)
        if self._finish not in _WHOLE or (self._finish in _CALLING and not self._calls):
            return Reply(text, finish="cut_off", usage=usage)
        if not (text or self._calls or (self._answered and self._finish)):
            raise ValueError("no message")
        calls = tuple(
            ToolCall(id=call.id, name=call.name, arguments="".join(call.arguments) or "{}")
            for call in self._calls
        )
        extras = [self._extras, *(call.extras for call in self._calls)]
        native = Native(model=self._model, items=extras) if calls and any(extras) else None
        return Reply(text, calls, usage=usage, native=native)

    def _take(self, chunk: _Chunk) -> str | None:
        if chunk.timings:
            self._on_timings()
        if chunk.error:
            raise Complaint(chunk.error)
        self._usage = chunk.usage or self._usage
        if not chunk.choices:
            return None
        choice = chunk.choices[0]
        self._finish = (choice.finish_reason or self._finish).lower()
        if (message := choice.delta or choice.message) is None:
            return None
        self._answered = True
        for piece in message.tool_calls or ():
            self._add(piece, whole=message is choice.message)
        if message.refusal:
            self._refusal.append(message.refusal)
        extended = _merge(self._extras, message.model_extra)
        if text := message.text:
            self._text.append(text)
        return text if text or message.tool_calls or message.refusal or extended else None

    def _add(self, piece: _CallPiece, whole: bool) -> None:
        function = piece.function or _Function()
        id, name, arguments = str(piece.id or ""), function.name or "", function.arguments or ""
        if not isinstance(arguments, str):
            arguments = to_json(arguments).decode()
        call = None if whole else self._continued(piece.index, id)
        if call is None or call.ends_before(id, name, arguments):
            call = _Call(piece.index, id, call.name if call else "")
            self._calls.append(call)
            check_limit(len(self._calls), MAX_CALLS, "tool calls")
        call.id, call.name = call.id or id, name or call.name
        call.arguments.append(arguments)
        _merge(call.extras, piece.model_extra)

    def _continued(self, index: int | None, id: str) -> _Call | None:
        """The newest call with this index or, failing an index, with this id or any at all."""
        for call in reversed(self._calls):
            if call.index == index if index is not None else id in ("", call.id):
                return call
        return self._calls[-1] if self._calls and index is None else None


def _merge(kept: Wire, fields: Wire | None) -> bool:
    """Gather a server's own fields, such as a thought signature. True if there were any."""
    news = {key: value for key, value in (fields or {}).items() if value}
    for key in _NOT_REPLAYED.intersection(news):
        del news[key]
    for key, value in news.items():
        growing = key.startswith("reasoning") and isinstance(value, str | list)
        if growing and type(kept.get(key)) is type(value):
            grown = kept.pop(key)  # Held by nothing else, it grows in place.
            grown += value
            value = grown
        kept[key] = value
    return bool(news)
