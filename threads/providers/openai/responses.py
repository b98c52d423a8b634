"""OpenAI's Responses API, used statelessly: each request carries the whole conversation."""

from collections.abc import Iterator
from typing import Literal

from threads.errors import InputError
from threads.providers.faults import Complaint
from threads.providers.hosted import Without
from threads.providers.models import Reply, Request, Turn
from threads.providers.openai.provider import (
    OpenAIProvider,
    Wire,
    cache_key,
    sampling,
)
from threads.providers.plain import Feature
from threads.records import Image, Native, Part, ToolCall, Usage, Value

_MIN_OUTPUT_TOKENS = 16
_PLAIN_KEYS = {"type", "id", "status", "role", "content", "call_id", "name", "arguments"}
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesProvider(OpenAIProvider):
    """A model at OPENAI_BASE_URL, or else at OpenAI, signed in with OPENAI_API_KEY."""

    _path = "/responses"
    _kind = "openai"
    _never = frozenset({Feature.LENGTHS})

    async def prepare(self) -> None:
        await super().prepare()
        if self._endpoint.key_setting == "OPENAI_API_KEY" and not self._endpoint.authorization:
            raise InputError(
                f"The model {self.name} needs a key. "
                "Set OPENAI_API_KEY, or use `--model local`, which needs none."
            )

    def _reader(self) -> "_Reader":
        return _Reader(self.name)

    def _body(self, request: Request, without: Without) -> Wire:
        profile, options = request.profile, request.options
        body: Wire = {
            "model": self.model,
            "store": False,
            "prompt_cache_key": cache_key(profile),
            "instructions": profile.instructions or None,
            "input": [item for turn in request.turns for item in _items(turn)],
            "stream": request.stream or None,
            **sampling(self.model, profile),
        }
        if profile.tools:
            # Unless `strict` is sent, Responses turns it on and requires optional arguments.
            body["tools"] = [{"type": "function", **tool.model_dump()} for tool in profile.tools]
            body["tool_choice"] = options.tool_choice
            if options.tool_choice == "required" and options.forced_tool:
                body["tool_choice"] = {"type": "function", "name": options.forced_tool}
            body["parallel_tool_calls"] = options.parallel_tool_calls
        if profile.output:
            form = profile.output.response_format()
            body["text"] = {"format": {"type": form["type"], **form.get("json_schema", {})}}
        if profile.reasoning_effort:
            body["reasoning"] = {"effort": profile.reasoning_effort}
        if options.max_completion_tokens is not None:
            body["max_output_tokens"] = max(options.max_completion_tokens, _MIN_OUTPUT_TOKENS)
        return body


def _items(turn: Turn) -> Iterator[Wire]:
    if turn.native and _fits(turn.native, turn):
        yield from _replay(turn.native, turn)
    else:
        if turn.role == "user" and any(isinstance(part, Image) for part in turn.content):
            yield {"type": "message", "role": "user", "content": [*map(_part, turn.content)]}
        elif (text := turn.text) or not turn.calls:
            yield {"type": "message", "role": turn.role, "content": text}
        for call in turn.calls:
            made = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
            yield {"type": "function_call", **made}
    for call in turn.calls:
        yield {"type": "function_call_output", "call_id": call.id, "output": call.output or ""}


def _part(part: Part) -> Wire:
    if isinstance(part, Image):
        return {"type": "input_image", "image_url": part.url, "detail": part.detail}
    return {"type": "input_text", "text": part.text}


def _fits(native: Native, turn: Turn) -> bool:
    return sum(item.get("type") == "function_call" for item in native.items) == len(turn.calls)


def _replay(native: Native, turn: Turn) -> Iterator[Wire]:
    """The model's own items, under the engine's call ids."""
    thoughts = [item for item in native.items if item["type"] == "reasoning"]
    whole = all(item.get("encrypted_content") for item in thoughts)
    calls = iter(turn.calls)
    for item in native.items:
        if item["type"] == "function_call":
            item = {**item, "call_id": next(calls).id}
        if whole:
            yield item
        elif item["type"] != "reasoning":
            # By an item's id, the server would demand the reasoning that came before it.
            yield {key: value for key, value in item.items() if key != "id"}


class _Content(Value):
    type: str
    text: str | None = None
    refusal: str | None = None


class _Item(Value):
    type: str
    status: str | None = None
    phase: str | None = None
    content: list[_Content] | None = None
    call_id: str | None = None
    name: str = ""
    arguments: str | None = None

    @property
    def text(self) -> str:
        return "".join(part.text or part.refusal or "" for part in self.content or ())


class _Cached(Value):
    cached_tokens: int | None = None


class _Usage(Value):
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: _Cached | None = None

    def spent(self) -> Usage:
        details = self.input_tokens_details
        return Usage(
            model_calls=1,
            input_tokens=self.input_tokens or 0,
            output_tokens=self.output_tokens or 0,
            cached_tokens=(details and details.cached_tokens) or 0,
        )


class _Response(Value):
    status: str | None = None
    output: list[Wire] | None = None
    usage: _Usage | None = None
    incomplete_details: Wire | None = None
    error: Wire | str | None = None


class _Event(Value):
    type: str = ""
    delta: object = None
    item: Wire | None = None
    response: _Response | None = None
    error: Wire | str | None = None
    code: str | int | None = None
    message: str | None = None
    param: str | None = None


class _Reader:
    def __init__(self, model: str) -> None:
        self.done = False
        self._model = model
        self._response: _Response | None = None
        self._finished: list[Wire] = []
        self._commentary = False
        self._spoken = False
        self._gap = ""

    def read(self, body: str) -> None:
        self._response = _Response.model_validate_json(body)

    def feed(self, event: str) -> str | None:
        if event == "[DONE]":
            self.done = True
            return ""
        news = _Event.model_validate_json(event)
        if news.type == "response.output_text.delta":
            return self._say(news.delta)
        if news.error or news.type == "error":
            raise Complaint(news.error or news.model_dump())
        if news.type == "response.output_item.added" and news.item:
            self._commentary = news.item.get("phase") == "commentary"
            self._gap = "\n\n" if self._spoken else ""
        elif news.type == "response.output_item.done" and news.item:
            self._finished.append(news.item)
        elif news.type in _LAST_EVENTS and news.response:
            self._response = news.response.but(status=news.type.removeprefix("response."))
            self.done = True
        elif news.type == "response.in_progress" or not news.type.startswith("response."):
            return None
        return ""

    def _say(self, delta: object) -> str | None:
        if not delta or not isinstance(delta, str):
            return None
        if self._commentary:
            return ""
        gap, self._gap, self._spoken = self._gap, "", True
        return gap + delta

    def reply(self) -> Reply:
        response = self._response
        if response is None or response.status in ("queued", "in_progress", "cancelled"):
            raise EOFError
        if response.error or response.status == "failed":
            raise Complaint(response.error)
        # The last event's list may be empty, or lack the encrypted reasoning that was streamed.
        output = max(self._finished, response.output or [], key=len)
        if not output and response.status != "incomplete" and not response.usage:
            raise ValueError("no output")
        items = [_Item.model_validate(item) for item in output]
        messages = [item for item in items if item.type == "message" and item.text]
        calls = tuple(
            ToolCall(id=item.call_id or "", name=item.name, arguments=item.arguments or "{}")
            for item in items
            if item.type == "function_call"
        )
        answers = [message for message in messages if message.phase != "commentary"]
        text = "\n\n".join(message.text for message in (answers if answers or calls else messages))
        usage = (response.usage or _Usage()).spent()
        if (finish := _finish(response, items)) != "stop":
            return Reply(text, finish=finish, usage=usage)
        special = any(item["type"] == "reasoning" or item.keys() - _PLAIN_KEYS for item in output)
        native = Native(model=self._model, items=output) if special and (text or calls) else None
        return Reply(text, calls, usage=usage, native=native)


def _finish(response: _Response, items: list[_Item]) -> Literal["stop", "cut_off", "refused"]:
    filtered = (response.incomplete_details or {}).get("reason") == "content_filter"
    if filtered or any(part.type == "refusal" for item in items for part in item.content or ()):
        return "refused"
    is_whole = response.status in (None, "completed") and not response.incomplete_details
    return "stop" if is_whole and all(item.status != "incomplete" for item in items) else "cut_off"
