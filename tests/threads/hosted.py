"""A mocked server for the tests of the hosted providers."""

import asyncio
import json

import httpx
import pytest

from threads.errors import ServiceError
from threads.providers.models import Request, Turn, attempt
from threads.records import Profile, RunOptions, Text, ToolSpec

URL = "https://models.test/v1"
KEY = "secret-key-0123456789"
CLOSED = {"type": "object", "properties": {}, "additionalProperties": False}
TOOLS = (ToolSpec(name="ann"), ToolSpec(name="kelly", parameters=CLOSED, strict=True))
HELLO = Turn("user", (Text(text="Hello"),))


@pytest.fixture(autouse=True)
def settings(monkeypatch):
    for name in ("OLLAMA_HOST", "OLLAMA_API_KEY", "ROUTEDESK_TIMEOUT", "OPENAI_CUSTOM_HEADERS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("OPENAI_BASE_URL", URL)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


def request(*turns, stream=False, options=None, **profile):
    return Request(
        Profile(model="m", **profile), (HELLO, *turns), RunOptions(**options or {}), stream
    )


async def ask(provider, *turns, **settings):
    """The reply, checked against the deltas that came before it."""
    deltas = []
    reply = await attempt(provider, request(*turns, **settings), deltas.append)
    assert "".join(deltas) == (reply.text if settings.get("stream") else "")
    return reply


async def failure(provider, turns=(), **settings):
    with pytest.raises(ServiceError) as caught:
        await ask(provider, *turns, **settings)
    return caught.value


def sent(route, call=-1):
    return json.loads(route.calls[call].request.content)


def sse(*events, then=None):
    """A stream of events. `then` is an error to end on, or bytes to repeat for ever."""

    async def body():
        for event in events:
            yield f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
        if isinstance(then, Exception):
            raise then
        while then is not None:
            yield then
            await asyncio.sleep(0.01)

    return httpx.Response(200, headers={"content-type": "text/event-stream"}, content=body())


def refusal(status, message="", headers=None, **fields):
    return httpx.Response(status, headers=headers, json={"error": {"message": message, **fields}})


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def completion(finish="stop", usage=None, **message):
    choice = {"message": {"role": "assistant", **message}, "finish_reason": finish}
    return httpx.Response(200, json={"choices": [choice], "usage": usage})


def message(text, **fields):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "content": content, **fields}


def response(*output, status="completed", **fields):
    return httpx.Response(200, json={"status": status, "output": list(output), **fields})
