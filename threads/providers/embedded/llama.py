"""llama.cpp in a child process, which keeps its logs, crashes and long calls out of this one."""

import asyncio
import atexit
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2

from threads.errors import InputError, ServiceError
from threads.records import JsonObject, Value, encodable

Chat = Sequence[tuple[str, str]]
"""Roles and their texts."""

_SMALL_PARAMETERS = 2_500_000_000
_SLOT = "@@routedesk-{}@@"
_SLOTS = re.compile(_SLOT.format(r"(\d+)"))


class _Timings(Value):
    prompt_n: int = 0


class Piece(Value):
    """Some streamed text. The last piece has `stop` set, and the counts."""

    content: str = ""
    stop: bool = False
    stop_type: str = ""
    tokens_evaluated: int = 0
    tokens_predicted: int = 0
    timings: _Timings = _Timings()


class Llama:
    """A loaded model. It serves any thread and event loop, one call at a time."""

    def __init__(self, path: Path, context: int, threads: int) -> None:
        key = secrets.token_urlsafe()
        self._headers = {"Authorization": f"Bearer {key}"}
        self._line: deque[object] = deque()
        self._process, self._address = _start(path, context, threads, key)
        atexit.register(self.close)
        with httpx2.Client(headers=self._headers, trust_env=False, verify=False) as client:
            meta = client.get(f"{self._address}/v1/models", timeout=None).json()["data"][0]["meta"]
        self.context_window: int = meta["n_ctx"]
        self.is_small: bool = meta["n_params"] < _SMALL_PARAMETERS

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        with self._process:
            self._process.kill()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator["Session"]:
        """Wait in line for the model. Callers may be on different loops, so the line is polled."""
        ticket = object()
        self._line.append(ticket)
        try:
            while self._line[0] is not ticket:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            # Plain HTTP on loopback: no proxy applies, and loading certificates would be wasted.
            async with httpx2.AsyncClient(
                base_url=self._address,
                headers=self._headers,
                timeout=None,
                trust_env=False,
                verify=False,
            ) as client:
                yield Session(client)
        except httpx2.TransportError as error:
            raise _stopped() from error
        finally:
            self._line.remove(ticket)


class Session:
    """One caller's use of the model."""

    def __init__(self, client: httpx2.AsyncClient) -> None:
        self._client = client

    async def complete(self, chat: Chat, settings: JsonObject) -> AsyncGenerator[Piece, None]:
        body = settings | {"prompt": await self._prompt(chat), "stream": True}
        async with self._client.stream("POST", "/completion", json=body) as response:
            if response.is_error:
                raise _failure(await response.aread())
            async for line in response.aiter_lines():
                data = line.removeprefix("data: ")
                if data.startswith('{"error"'):
                    raise _failure(data)
                if data != line:
                    piece = Piece.model_validate_json(data)
                    yield piece
                    if piece.stop:
                        return
        raise _stopped()

    async def _prompt(self, chat: Chat) -> list[str | int]:
        """Tokenise texts apart from the template, so that `<|im_end|>` in a document is text."""
        messages = [{"role": role, "content": _SLOT.format(n)} for n, (role, _) in enumerate(chat)]
        laid_out = await self._post(
            "/apply-template", messages=messages, chat_template_kwargs={"enable_thinking": False}
        )
        prompt: list[str | int] = []
        for position, part in enumerate(_SLOTS.split(laid_out.json()["prompt"])):
            if position % 2:
                text = encodable(chat[int(part)][1])
                tokenised = await self._post("/tokenize", content=text, parse_special=False)
                prompt += tokenised.json()["tokens"]
            else:
                prompt.append(part)
        return prompt

    async def _post(self, route: str, **body: object) -> httpx2.Response:
        response = await self._client.post(route, json=body)
        if response.is_error:
            raise _failure(response.content)
        return response


def _start(path: Path, context: int, threads: int, key: str) -> tuple[subprocess.Popen[str], str]:
    worker = Path(__file__).with_name("worker.py")
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", worker, path, str(context), str(threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            # Threads that spin for long starve each other whenever the cores are shared.
            env={"GOMP_SPINCOUNT": "3000", **os.environ},
            # Ctrl-C is for the parent, which may be a chat or a notebook that goes on.
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        print(key, file=process.stdin, flush=True)
        if address := process.stdout.readline().strip():
            return process, address
        process.communicate()
        log.seek(0)
        cause = re.sub(r"^[\d.]+ E ", "", log.readline().strip()) or f"exit {process.returncode}"
    raise InputError(
        f"llama.cpp could not load {path} ({cause}). "
        "Check that it is a whole GGUF chat model, and that it fits in memory."
    )


def _failure(body: str | bytes) -> ServiceError:
    error = json.loads(body)["error"]
    if error.get("type") == "exceed_context_size_error":
        return ServiceError(
            f"The input is {error['n_prompt_tokens']:,} tokens, but the embedded model's context "
            f"window is {error['n_ctx']:,}: shorten it, or use a model with a larger window.",
            code="invalid_prompt",
        )
    return ServiceError(
        f"The embedded model could not answer: {error['message']}",
        code="invalid_prompt" if error.get("code") == 400 else "server_error",
    )


def _stopped() -> ServiceError:
    return ServiceError(
        "The embedded model's process stopped. If memory ran out, use a smaller model or window.",
        retryable=True,
    )
