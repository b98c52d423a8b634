"""One attempt at a model behind HTTP, as the Responses and Chat Completions providers share it."""

import asyncio
import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Collection
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Any, Protocol

from pydantic_core import PydanticSerializationError, to_json

from threads.providers.models import Reply, Request, check_limit
from threads.providers.openai.endpoint import Endpoint
from threads.providers.openai.faults import (
    Complaint,
    complaint_in,
    service_error,
    service_errors,
)
from threads.records import Profile

if TYPE_CHECKING:
    import httpx2

Wire = dict[str, Any]
"""JSON on its way to or from a server."""

OPENAI_WINDOW = 128_000
MAX_ANSWER_BYTES = 64 * 2**20
_LINGER_SECONDS = 0.25
_OPTIONAL = (
    "temperature",
    "top_p",
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "stream_options",
    "prompt_cache_key",
    "parallel_tool_calls",
)
_UNSUPPORTED = re.compile(
    r"unsupported|not support|unknown|unrecogni[sz]ed|not permitted|not allowed|deprecated"
)
_ESCAPES = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(?P<half>ud[89a-f]..))", re.IGNORECASE)


class Reader(Protocol):
    """Builds one reply from a whole body or from a stream's events. Garble is a `ValueError`."""

    done: bool
    """Whether the stream's last event has come."""

    def read(self, body: str) -> None: ...

    def feed(self, event: str) -> str | None:
        """The text that this event adds, or None if it only keeps the connection alive."""

    def reply(self) -> Reply:
        """The reply, or an `EOFError` if it is not whole."""


class HostedProvider(ABC):
    """A subclass says how to write a request and how to read the answer."""

    sees_images = True
    """Only the server knows, and its refusal is explained."""
    _kind: str
    _path: str

    def __init__(self, model: str, *, context_window: int | None = None) -> None:
        self._endpoint, window = self._server()
        self.name = f"{self._kind}:{model}"
        self.model = model
        self.base_url = self._endpoint.address
        self.context_window = context_window or window
        # By reasoning effort, because what a model accepts depends on it.
        self._unsupported: dict[str | None, frozenset[str]] = {}

    def _server(self) -> tuple[Endpoint, int]:
        """Where the model is, and a cautious guess at its context window."""
        return Endpoint.openai(), OPENAI_WINDOW

    @abstractmethod
    def _body(self, request: Request, without: Collection[str]) -> Wire:
        """The request as the server takes it, doing without what it has rejected."""

    @abstractmethod
    def _reader(self) -> Reader: ...

    async def prepare(self) -> None:
        self._endpoint.check()

    async def generate(self, request: Request) -> AsyncGenerator[str | Reply, None]:
        effort = request.profile.reasoning_effort
        without = learnt = self._unsupported.get(effort, frozenset())
        while True:
            body = self._body(request, without)
            body = {k: v for k, v in body.items() if v is not None and k not in without}
            reader, shown = self._reader(), False
            try:
                async with aclosing(self._exchange(body, reader)) as deltas:
                    async for delta in deltas:
                        if request.stream:
                            shown = True
                            yield delta
                reply = reader.reply()
                break
            except service_errors() as error:
                complaint = complaint_in(error)
                blamed = self._blamed(complaint, body) - without if complaint else set()
                if shown or not complaint or not blamed:
                    raise service_error(error, self._endpoint, self.model) from None
                without |= blamed
                # A value that is only out of range says nothing about the next request's.
                if _UNSUPPORTED.search(complaint.text):
                    learnt |= blamed
        if learnt:
            self._unsupported[effort] = learnt
        yield reply

    def _blamed(self, complaint: Complaint, body: Wire) -> set[str]:
        """What the server objects to that the request can do without."""
        if complaint.status not in (400, 422):
            return set()
        return {name for name in _OPTIONAL if name in body and name in complaint.text}

    async def _exchange(self, body: Wire, reader: Reader) -> AsyncGenerator[str, None]:
        """The SDK's typed methods would copy the body, and refuse what other servers send back."""
        import openai

        limit = self._endpoint.timeout
        async with self._endpoint.client() as client:
            async with asyncio.timeout(limit):
                # Even an answer in one piece is taken as a stream, so that its size can be limited.
                unread = await client.post(
                    self.base_url + self._path,
                    cast_to=object,
                    content=_encode(body),
                    stream=True,
                    stream_cls=openai.AsyncStream[object],
                )
            async with aclosing(unread.response) as response:
                kind = response.headers.get("content-type", "")
                if "event-stream" in kind or (body.get("stream") and "json" not in kind):
                    async with aclosing(_deltas(response, reader, limit)) as deltas:
                        async for delta in deltas:
                            yield delta
                else:
                    reader.read(await _whole_body(response, limit))


async def _whole_body(response: "httpx2.Response", limit: float) -> str:
    content = bytearray()
    async with asyncio.timeout(limit):
        async for chunk in response.aiter_bytes():
            content += chunk
            check_limit(len(content), MAX_ANSWER_BYTES, "bytes")
    return _mended(content.decode("utf-8-sig", "replace"))


async def _deltas(
    response: "httpx2.Response", reader: Reader, limit: float
) -> AsyncGenerator[str, None]:
    import httpx2

    response.headers["content-type"] = "text/event-stream"  # Some proxies relabel a stream.
    events: AsyncIterator[httpx2.ServerSentEvent]
    events = aiter(httpx2.EventSource(response, MAX_ANSWER_BYTES))
    size = 0
    while not reader.done:
        delta = None
        async with asyncio.timeout(limit):
            while delta is None:
                if (event := await anext(events, None)) is None:
                    return
                check_limit(size := size + len(event.data), MAX_ANSWER_BYTES, "bytes")
                if event.data.strip() and event.event not in ("ping", "keepalive"):
                    delta = reader.feed(_mended(event.data))
        if delta:
            yield delta
    # A connection is used again only if it was read to its end.
    with suppress(TimeoutError, httpx2.HTTPError):
        async with asyncio.timeout(_LINGER_SECONDS):
            async for _ in events:
                pass


def _mended(json_text: str) -> str:
    """A model that stops inside an emoji leaves half of a surrogate pair, which no parser takes."""
    return _ESCAPES.sub(lambda found: r"\ufffd" if found["half"] else found[0], json_text)


def _encode(body: Wire) -> bytes:
    try:
        return to_json(body)
    except PydanticSerializationError:  # Half of a surrogate pair, which UTF-8 cannot hold.
        return json.dumps(body, ensure_ascii=False).encode(errors="replace")


def sampling(model: str, profile: Profile) -> Wire:
    if model.startswith("gpt-6") and profile.reasoning_effort != "none":
        return {}
    return {"temperature": profile.temperature, "top_p": profile.top_p}


def cache_key(profile: Profile) -> str:
    """The same for all requests that start alike, so that they reach the same prompt cache."""
    start = "\n".join([profile.instructions, *(tool.name for tool in profile.tools)])
    return hashlib.sha256(start.encode(errors="replace")).hexdigest()[:32]
