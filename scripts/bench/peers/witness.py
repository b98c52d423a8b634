"""A model that follows a script and keeps every request, for the measures that are not timed."""

import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import count

from pydantic_core import from_json, to_json

from scripts.bench import loopback
from scripts.bench.loopback import SENTENCE, Json
from scripts.bench.peers.work import ANALYSTS, PREFIX, ROUTER

ARGUMENTS = '{"reason": "It fits.", "task": "Give your view of the document."}'
REPORT = "{name} finds nothing wrong."
_ids = count(1)


@dataclass(frozen=True)
class Request:
    body: Json
    tokens: int
    speaker: str
    turn: int
    """How many requests this speaker has made before."""
    at: float

    @property
    def text(self) -> str:
        return "\n".join(map(_text, self.body["messages"]))

    @property
    def outputs(self) -> list[tuple[str, str]]:
        """The call id and text of each tool output."""
        messages = self.body["messages"]
        return [(each["tool_call_id"], _text(each)) for each in messages if each["role"] == "tool"]

    def prompt(self, messages: int | None = None) -> bytes:
        """The tools and the first messages, in the order in which a provider caches them."""
        parts = [self.body.get("tools"), *self.body["messages"][:messages]]
        return b"".join(map(to_json, parts))

    def say(self, text: str, finish: str = "stop") -> bytes:
        return loopback.encode(self.completion(text, finish), b"data: [DONE]\n\n")

    def completion(self, text: str, finish: str = "stop") -> Json | list[Json]:
        return loopback.completion(self.body, self.tokens, [], re.findall(r"\S+\s*", text), finish)

    def call(self, *tools: str, arguments: str = ARGUMENTS, id: str | None = None) -> bytes:
        calls = [
            {
                "id": id or f"call_{next(_ids)}",
                "type": "function",
                "function": {"name": tool, "arguments": arguments},
            }
            for tool in tools
        ]
        answer = loopback.completion(self.body, self.tokens, calls, [])
        return loopback.encode(answer, b"data: [DONE]\n\n")


class Log(list[Request]):
    def of(self, *speakers: str) -> list[Request]:
        return [request for request in self if request.speaker in speakers]


Script = Callable[[Request], bytes | Awaitable[bytes] | None]
"""Gives the HTTP response to a request, or None to have it answered as usual."""


@asynccontextmanager
async def witness(
    script: Script = lambda request: None, analysts: Sequence[str] = tuple(ANALYSTS)
) -> AsyncIterator[tuple[str, Log]]:
    """Give the model's URL and its log. As usual, the router calls `analysts` and sums up."""
    log = Log()

    async def answer(path: bytes, raw: bytes) -> bytes:
        body = from_json(raw)
        (speaker,) = re.findall(r"You are (\w+)\.", _text(body["messages"][0]))
        tokens = len(raw) // loopback.BYTES_A_TOKEN
        log.append(
            request := Request(body, tokens, speaker, len(log.of(speaker)), time.monotonic())
        )
        scripted = script(request)
        if isinstance(scripted, Awaitable):
            return await scripted
        return scripted or _as_usual(request, analysts)

    server, url = await loopback.listen(answer)
    try:
        yield url, log
    finally:
        server.close()


def _as_usual(request: Request, analysts: Sequence[str]) -> bytes:
    if request.speaker != ROUTER:
        return request.say(REPORT.format(name=request.speaker))
    if request.body["messages"][-1]["role"] == "tool":
        return request.say(SENTENCE)
    return request.call(*(PREFIX + name for name in analysts))


def reports_in(request: Request) -> int:
    return sum(REPORT.format(name=name) in request.text for name in ANALYSTS)


def _text(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part["text"] for part in content)
