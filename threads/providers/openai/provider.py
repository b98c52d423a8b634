"""One attempt at a model behind HTTP, as the Responses and Chat Completions providers share it."""

import asyncio
import hashlib
import json
import re
from abc import abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any, Protocol

from pydantic_core import PydanticSerializationError, to_json

from threads.providers.endpoint import Endpoint
from threads.providers.faults import Complaint, complaint_in, no_answer, service_errors
from threads.providers.hosted import HostedProvider, Without
from threads.providers.models import Reply, Request, check_limit, spec_of
from threads.providers.openai.windows import served_window
from threads.records import Profile

if TYPE_CHECKING:
    import httpx2

Wire = dict[str, Any]
"""JSON on its way to or from a server."""

OPENAI_WINDOW = 128_000
MAX_ANSWER_BYTES = 64 * 2**20
_LINGER_SECONDS = 0.25
_OPTIONAL = (
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "stream_options",
    "prompt_cache_key",
    "parallel_tool_calls",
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


class OpenAIProvider(HostedProvider):
    """A subclass says how to write a request and how to read the answer."""

    _path: str
    _kind: str

    def __init__(
        self, model: str, *, context_window: int | None = None, server: str | None = None
    ) -> None:
        self.model = model
        name, endpoint = spec_of(self._kind, server, model), self._server(server)
        super().__init__(name, model, endpoint, context_window or OPENAI_WINDOW)
        self.vendor = endpoint.vendor

    def _server(self, server: str | None) -> Endpoint:
        return Endpoint.of(server) or Endpoint.openai()

    async def served_window(self) -> int | None:
        return await served_window(self._endpoint, self.model, self.vendor == "ollama")

    @abstractmethod
    def _body(self, request: Request, without: Without) -> Wire:
        """A plain request as the server takes it."""

    @abstractmethod
    def _reader(self) -> Reader: ...

    async def _exchange(
        self, request: Request, without: Without
    ) -> AsyncGenerator[str | Reply, None]:
        reader, limit = self._reader(), self._endpoint.timeout
        try:
            async with self._post(self._wire(request, without)) as response:
                kind = response.headers.get("content-type", "")
                if "event-stream" in kind or (request.stream and "json" not in kind):
                    async with aclosing(_deltas(response, reader, limit)) as deltas:
                        async for delta in deltas:
                            yield delta
                else:
                    reader.read(await _whole_body(response, limit))
            yield reader.reply()
        except service_errors() as error:
            raise complaint_in(error) or no_answer(error, self._endpoint) from None

    def _wire(self, request: Request, without: Without) -> Wire:
        body = self._body(request, without)
        return {k: v for k, v in body.items() if v is not None and k not in without}

    def _blamed(self, complaint: Complaint, request: Request, without: Without) -> str | None:
        body = self._wire(self._plain(request, without), without)
        named = (name for name in _OPTIONAL if name in body and name in complaint.text)
        return next(named, None) or super()._blamed(complaint, request, without)

    @asynccontextmanager
    async def _post(self, body: Wire) -> AsyncIterator["httpx2.Response"]:
        """The SDK's typed methods would copy the body, and refuse what other servers send back."""
        import openai

        headers = await self._endpoint.signed()
        async with self._endpoint.client() as client:
            async with asyncio.timeout(self._endpoint.timeout):
                # Even an answer in one piece is taken as a stream, so that its size can be limited.
                unread = await client.post(
                    self.base_url + self._path,
                    cast_to=object,
                    content=_encode(body),
                    options={"headers": headers},
                    stream=True,
                    stream_cls=openai.AsyncStream[object],
                )
            async with aclosing(unread.response) as response:
                yield response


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
