"""The embedded provider: loads each model once per process, and answers requests with it."""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator
from concurrent.futures import CancelledError, Future
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING

from threads.errors import InputError, ServiceError, require_extra
from threads.providers.models import Reply, Request
from threads.records import Image

if TYPE_CHECKING:
    from threads.providers.embedded.llama import Llama

DEFAULT_SOURCE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
DEFAULT_WINDOW = 8_192
"""Many models allow far more, but the memory for a window is set aside when the model loads."""

_TINY_BYTES = 200_000_000
_loaded: dict[tuple[str, int], "Llama"] = {}
_loading = threading.Lock()


class EmbeddedProvider:
    """Runs a GGUF file, a hub repository or a folder of weights on this machine."""

    sees_images = False
    """Known once the model is loaded: it sees if it has a projector."""

    def __init__(self, source: str | None = None, *, context_window: int | None = None) -> None:
        self.name = f"local:{source}" if source else "local"
        self.context_window = context_window or DEFAULT_WINDOW
        self._key = (source or DEFAULT_SOURCE, self.context_window)

    async def prepare(self) -> None:
        """Download, convert and load the model, and lower `context_window` to what it allows."""
        await self._model()

    async def generate(self, request: Request) -> AsyncGenerator[str | Reply, None]:
        from threads.providers.embedded.attempt import Attempt

        model = await self._model()
        if not model.sees_images and any(
            isinstance(part, Image) for turn in request.turns for part in turn.content
        ):
            raise ServiceError(
                f"The model {self.name} cannot see images: it has no projector (mmproj) file.",
                code="invalid_prompt",
            )
        async with (
            model.turn() as session,
            aclosing(Attempt(session, request, model.is_small).run()) as events,
        ):
            async for event in events:
                if isinstance(event, Reply):
                    reply = event
                elif request.stream:
                    yield event
        # The model is free by now, even if the caller never asks for more.
        yield reply

    async def _model(self) -> "Llama":
        model = _running(self._key) or await _load_off_loop(self._key)
        self.context_window = min(self._key[1], model.context_window)
        self.sees_images = model.sees_images
        return model


def _running(key: tuple[str, int]) -> "Llama | None":
    model = _loaded.get(key)
    return model if model and model.is_alive else None


async def _load_off_loop(key: tuple[str, int]) -> "Llama":
    """Load on a daemon thread: an executor's thread would hold up exit on a stalled download."""
    require_extra("local", "The embedded model", "xllamacpp", "gguf", "huggingface_hub")
    threads = _chosen_threads()
    result: Future[Llama] = Future()
    result.set_running_or_notify_cancel()
    abandoned = threading.Event()

    def checkpoint() -> None:
        if abandoned.is_set():
            raise CancelledError

    def load() -> None:
        try:
            from threads.providers.embedded.files import model_file, projector_of
            from threads.providers.embedded.llama import Llama

            with _loading:
                checkpoint()
                if not _running(key):
                    path = model_file(key[0], checkpoint)
                    count = threads or _default_threads(path)
                    _loaded[key] = Llama(path, projector_of(path), key[1], count)
            result.set_result(_loaded[key])
        except Exception as error:
            result.set_exception(error)

    thread = threading.Thread(target=load, name="routedesk-model", daemon=True)
    thread.start()
    try:
        return await asyncio.wrap_future(result)
    except asyncio.CancelledError:
        abandoned.set()
        # A moment for the progress bar to give the terminal its cursor back.
        await asyncio.to_thread(thread.join, 1)
        raise


def _chosen_threads() -> int | None:
    setting = os.environ.get("ROUTEDESK_THREADS", "").strip()
    if setting and not (setting.isdecimal() and 1 <= int(setting) <= 512):
        raise InputError(f"ROUTEDESK_THREADS is '{setting}'. Set it to a number from 1 to 512.")
    return int(setting) if setting else None


def _default_threads(model: Path) -> int:
    """Past four cores, half are taken to be hyper-threads or slow cores, which do not help.

    A tiny model's threads spend their time waiting for each other whenever the machine is busy.
    """
    if model.stat().st_size < _TINY_BYTES and "-of-" not in model.name:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, max(4, (cores or 1) // 2), 16)
