"""A stand-in model for benchmarks, so cheap that the client is what gets measured.

    python -m scripts.bench.loopback --port 0 --delay 0.2

It speaks Chat Completions and Responses, streamed or not. Given function tools and no tool output
since the last user message, it calls every tool but `no_analyst_fits`; otherwise it answers in a
sentence. `GET /stats` gives the requests and input bytes since it was last asked.
"""

import argparse
import asyncio
import itertools
import re
import subprocess
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pydantic_core import from_json, to_json

Json = dict[str, Any]
SENTENCE = "The document is sound, and nothing in it needs a second look."
_WORDS = re.findall(r"\S+\s*", SENTENCE)
BYTES_A_TOKEN = 4
_OUTPUT_TOKENS = 16
_serial = itertools.count(1)


@contextmanager
def loopback(delay: float = 0.0) -> Iterator[str]:
    """Run the model in a process of its own, and give its base URL."""
    command = [sys.executable, __file__, "--port", "0", "--delay", str(delay)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (url := process.stdout and process.stdout.readline().strip()):
                raise RuntimeError("The loopback model did not start.")
            yield url
        finally:
            process.terminate()


def example(schema: Json, root: Json) -> object:
    """A small value that fits the schema's types and required properties."""
    if "$ref" in schema:
        target = root
        for step in schema["$ref"].split("/")[1:]:
            target = target[step]
        return example(target, root)
    if "const" in schema or "enum" in schema:
        return schema["const"] if "const" in schema else schema["enum"][0]
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return None if {"type": "null"} in options else example(options[0], root)
    kind = schema.get("type", "object" if "properties" in schema else "string")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            fields = schema.get("properties", {})
            return {key: example(fields.get(key, {}), root) for key in schema.get("required", ())}
        case "array":
            return [
                example(schema.get("items", {}), root) for _ in range(schema.get("minItems", 0))
            ]
        case "integer" | "number":
            return schema.get("minimum", 1)
        case other:
            return {"boolean": True, "null": None}.get(other, "Give your view of the document.")


def _calls(request: Json, history: list[Json]) -> list[Json]:
    for item in reversed(history):
        if item.get("role") == "tool" or item.get("type") == "function_call_output":
            return []
        if item.get("role") == "user":
            break
    offered = () if request.get("tool_choice") == "none" else request.get("tools") or ()
    tools = [tool.get("function", tool) for tool in offered if tool["type"] == "function"]
    return [
        {"name": tool["name"], "arguments": _example_text(tool.get("parameters"))}
        for tool in tools
        if tool["name"] != "no_analyst_fits"
    ]


def _example_text(schema: Json | None) -> str:
    return to_json(example(schema, schema) if schema else {}).decode()


def _words(output: Json | None) -> list[str]:
    """The answer in pieces: the sentence, or JSON where the request asks for it."""
    if not output or output["type"] == "text":
        return _WORDS
    return [_example_text(output.get("json_schema", output).get("schema"))]


def _chat(request: Json, tokens: int) -> Json | list[Json]:
    calls = [
        {"id": f"call_{next(_serial)}", "type": "function", "function": call}
        for call in _calls(request, request["messages"])
    ]
    return completion(request, tokens, calls, _words(request.get("response_format")))


def completion(
    request: Json, tokens: int, calls: list[Json], words: list[str], finish: str = "stop"
) -> Json | list[Json]:
    """The calls or else the words, as one Chat Completions body or as a stream's chunks."""
    head = {"id": f"chatcmpl-{next(_serial)}", "created": 1, "model": request["model"]}
    end = {"index": 0, "finish_reason": "tool_calls" if calls else finish}
    usage = {
        "prompt_tokens": tokens,
        "completion_tokens": _OUTPUT_TOKENS,
        "total_tokens": tokens + _OUTPUT_TOKENS,
    }
    if not request.get("stream"):
        said = {"content": None, "tool_calls": calls} if calls else {"content": "".join(words)}
        choice = {**end, "message": {"role": "assistant", **said}}
        return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
    deltas: list[Json] = [{"tool_calls": [{"index": n, **call}]} for n, call in enumerate(calls)]
    deltas = [{"role": "assistant"}, *(deltas or [{"content": word} for word in words])]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    head["object"] = "chat.completion.chunk"
    chunks = [{**head, "choices": [choice]} for choice in [*choices, {**end, "delta": {}}]]
    if (request.get("stream_options") or {}).get("include_usage"):
        chunks.append({**head, "choices": [], "usage": usage})
    return chunks


def _responses(request: Json, tokens: int) -> Json | list[Json]:
    history = request["input"] if isinstance(request["input"], list) else []
    words = _words((request.get("text") or {}).get("format"))
    part = {"type": "output_text", "text": "".join(words), "annotations": [], "logprobs": []}
    items: list[Json] = [
        {"type": "function_call", "id": f"fc_{n}", "call_id": f"call_{n}", **call}
        for call, n in zip(_calls(request, history), _serial, strict=False)
    ] or [{"type": "message", "id": f"msg_{next(_serial)}", "role": "assistant", "content": [part]}]
    response: Json = {
        "id": f"resp_{next(_serial)}",
        "object": "response",
        "created_at": 1,
        "model": request["model"],
        "status": "completed",
        "output": [{**item, "status": "completed"} for item in items],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": _OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": tokens + _OUTPUT_TOKENS,
        },
    }
    if not request.get("stream"):
        return response
    return [
        {"type": f"response.{kind}", "sequence_number": number, **fields}
        for number, (kind, fields) in enumerate(_events(response, words))
    ]


def _events(response: Json, words: list[str]) -> Iterator[tuple[str, Json]]:
    yield "created", {"response": {**response, "status": "in_progress", "output": []}}
    for index, item in enumerate(response["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "function_call":
            yield "output_item.added", {**at, "item": {**item, "arguments": ""}}
            yield "function_call_arguments.delta", {**at, "delta": item["arguments"]}
            made = {"name": item["name"], "arguments": item["arguments"]}
            yield "function_call_arguments.done", {**at, **made}
        else:
            part, inside = item["content"][0], {**at, "content_index": 0, "logprobs": []}
            yield "output_item.added", {**at, "item": {**item, "content": []}}
            yield "content_part.added", {**inside, "part": {**part, "text": ""}}
            for word in words:
                yield "output_text.delta", {**inside, "delta": word}
            yield "output_text.done", {**inside, "text": part["text"]}
            yield "content_part.done", {**inside, "part": part}
        yield "output_item.done", {**at, "item": item}
    yield "completed", {"response": response}


class _Model:
    def __init__(self, delay: float) -> None:
        self._delay = delay
        self._requests = self._input_bytes = 0

    async def answer(self, path: bytes, body: bytes) -> bytes:
        if path.endswith(b"/stats"):
            stats = {"requests": self._requests, "input_bytes": self._input_bytes}
            self._requests = self._input_bytes = 0
            return http_response(to_json(stats))
        if not path.endswith((b"/chat/completions", b"/responses")):
            return http_response(
                b'{"error": {"message": "No such route."}}', status=b"404 Not Found"
            )
        self._requests += 1
        self._input_bytes += len(body)
        speak = _responses if path.endswith(b"/responses") else _chat
        answer = speak(from_json(body), len(body) // BYTES_A_TOKEN)
        if self._delay:
            await asyncio.sleep(self._delay)
        return encode(answer, b"data: [DONE]\n\n" if speak is _chat else b"")


def encode(answer: Json | list[Json], ending: bytes) -> bytes:
    """The HTTP response that carries a body, or a stream's events and its ending."""
    if isinstance(answer, dict):
        return http_response(to_json(answer))
    events = b"".join(b"data: %b\n\n" % to_json(event) for event in answer)
    return http_response(events + ending, b"text/event-stream")


def http_response(
    body: bytes, kind: bytes = b"application/json", status: bytes = b"200 OK", headers: bytes = b""
) -> bytes:
    layout = b"HTTP/1.1 %b\r\n%bcontent-type: %b\r\ncontent-length: %d\r\n\r\n%b"
    return layout % (status, headers, kind, len(body), body)


async def listen(
    answer: Callable[[bytes, bytes], Awaitable[bytes]], port: int = 0
) -> tuple[asyncio.Server, str]:
    """A server for `answer(path, body)`, and its base URL. A `ConnectionError` hangs up."""

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"(?im)^content-length: *(\d+)", head)
                body = await reader.readexactly(int(length[1]) if length else 0)
                writer.write(await answer(head.split(b" ", 2)[1], body))
        writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", port, backlog=4096)
    return server, f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"


async def _main(port: int, delay: float) -> None:
    server, url = await listen(_Model(delay).answer, port)
    print(url, flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="A stand-in model for benchmarks.")
    parser.add_argument("--port", type=int, default=0, help="0 takes any free port")
    parser.add_argument("--delay", type=float, default=0.0, help="seconds before each answer")
    arguments = parser.parse_args()
    with suppress(KeyboardInterrupt):
        asyncio.run(_main(arguments.port, arguments.delay))
