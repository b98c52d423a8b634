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
from itertools import groupby
from pathlib import Path

import httpx2
from pydantic import JsonValue

from threads.errors import InputError, ServiceError
from threads.records import Image, JsonObject, Value, encodable

Chat = Sequence[tuple[str, str | Image]]
"""Texts and pictures, each with the role that gives it."""

_SMALL_PARAMETERS = 2_500_000_000
_SLOT = "@@routedesk-{}@@"
_SLOTS = re.compile(_SLOT.format(r"(\d+)"))
_DATA_URL = re.compile(r"data:[^,]*;base64,(.+)", re.DOTALL)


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

    def __init__(self, path: Path, projector: Path | None, context: int, threads: int) -> None:
        key = secrets.token_urlsafe()
        self._headers = {"Authorization": f"Bearer {key}"}
        self._line: deque[object] = deque()
        self._process, self._address = _start(path, projector, context, threads, key)
        atexit.register(self.close)
        with httpx2.Client(headers=self._headers, trust_env=False, verify=False) as client:
            meta = client.get(f"{self._address}/v1/models", timeout=None).json()["data"][0]["meta"]
        self.sees_images = projector is not None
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

    async def _prompt(self, chat: Chat) -> JsonValue:
        """Tokenise texts apart from the template, so that `<|im_end|>` in a document is text."""
        pictures: list[JsonValue] = [_encoded(part) for _, part in chat if isinstance(part, Image)]
        marker = (await self._client.get("/props")).json()["media_marker"] if pictures else ""
        texts: list[str] = []
        messages = []
        # Many chat templates refuse two messages of one role in a row.
        for role, run in groupby((entry for entry in chat if entry[1]), key=lambda entry: entry[0]):
            parts = [part for _, part in run]
            shown = marker * sum(isinstance(part, Image) for part in parts)
            messages.append({"role": role, "content": shown + _SLOT.format(len(texts))})
            texts.append(encodable("\n\n".join(part for part in parts if isinstance(part, str))))
        laid_out = await self._post(
            "/apply-template", messages=messages, chat_template_kwargs={"enable_thinking": False}
        )
        layout: str = laid_out.json()["prompt"]
        if pictures:  # With pictures, llama.cpp takes no tokens.
            inert = [await self._inert(text) for text in texts]
            whole = _SLOTS.sub(lambda slot: inert[int(slot[1])], layout)
            return {"prompt_string": whole, "multimodal_data": pictures}
        prompt: list[JsonValue] = []
        for position, piece in enumerate(_SLOTS.split(layout)):
            prompt += await self._tokens(texts[int(piece)]) if position % 2 else [piece]
        return prompt

    async def _tokens(self, text: str, *, parse_special: bool = False) -> list[int]:
        tokenised = await self._post("/tokenize", content=text, parse_special=parse_special)
        return list(tokenised.json()["tokens"])

    async def _inert(self, text: str) -> str:
        """The text, with a space to break up any control token that it spells."""
        if await self._tokens(text) == await self._tokens(text, parse_special=True):
            return text
        return re.sub(r"[<\[]", r"\g<0> ", text)

    async def _post(self, route: str, **body: object) -> httpx2.Response:
        response = await self._client.post(route, json=body)
        if response.is_error:
            raise _failure(response.content)
        return response


def _encoded(picture: Image) -> str:
    if not (held := _DATA_URL.fullmatch(picture.url)):
        raise ServiceError(
            "The embedded model fetches nothing. Send the picture itself, not its address.",
            code="invalid_prompt",
        )
    return held[1]


def _start(
    path: Path, projector: Path | None, context: int, threads: int, key: str
) -> tuple[subprocess.Popen[str], str]:
    worker = Path(__file__).with_name("worker.py")
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", worker, path, projector or "", str(context), str(threads)],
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
    files = f"{path} with the projector {projector.name}" if projector else path
    raise InputError(
        f"llama.cpp could not load {files} ({cause}). "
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
