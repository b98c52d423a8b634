"""Requests to one Assistants server: what is retried, and how nothing is made twice."""

import os
import re
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from operator import attrgetter
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel

from threads.attempts import retried
from threads.errors import ConflictError, InputError, RoutedeskError, ServiceError
from threads.providers.endpoint import OPENAI_URL, Endpoint
from threads.providers.faults import complaint_in, service_error, service_errors
from threads.remote.replies import Listed, Page

if TYPE_CHECKING:
    from httpx2 import Response
    from openai.resources.beta import AsyncBeta

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)
L = TypeVar("L", bound=Listed)

URL_SETTING = "--assistants-url (or ROUTEDESK_ASSISTANTS_URL)"
SHUT_DOWN = (
    "OpenAI shut its Assistants API down on 2026-08-26. Leave out --assistants-url and "
    "ROUTEDESK_ASSISTANTS_URL to keep threads in the local database, which works with OpenAI's "
    "models, or point them at `routedesk serve`."
)
_LOCKED = re.compile(r"while a run \S+ is active|already has an active run")
_MISSING = re.compile(r"no (assistant|thread|run) found")


class GoneError(ServiceError):
    """The server does not have what was asked for."""


class TooLargeError(ServiceError):
    """The server takes no request, or no tool outputs, of this size."""


class Server:
    def __init__(self, url: str) -> None:
        self.endpoint = _endpoint(url.strip())
        self._in_doubt: set[str] = set()
        # The SDK blames this warning on us, or on its own wrappers. Others' calls still get it.
        warnings.filterwarnings(
            "ignore",
            "The Assistants API is deprecated|deprecated$",
            DeprecationWarning,
            r"threads\.remote\.|openai\._(legacy_response|utils)",
        )

    @asynccontextmanager
    async def beta(self) -> AsyncIterator["AsyncBeta"]:
        """The client for one attempt, whose failures come out as errors of ours."""
        try:
            async with self.endpoint.client() as client:
                yield client.beta
        except service_errors() as error:
            raise self._explain(error) from None

    async def send(self, shape: type[M], method: str, /, **parameters: object) -> M:
        """One attempt. `method` is the SDK's, under `beta`: `threads.runs.create`, say."""
        return (await self.exchange(shape, method, **parameters))[0]

    async def exchange(
        self, shape: type[M], method: str, /, **parameters: object
    ) -> tuple[M, "Response"]:
        async with self.beta() as beta:
            raw = await attrgetter(method)(beta.with_raw_response)(**parameters)
            return shape.model_validate_json(raw.http_response.content), raw.http_response

    async def ask(self, shape: type[M], method: str, /, **parameters: object) -> M:
        """For a request that does no harm if it arrives twice."""
        return await persist(lambda: self.send(shape, method, **parameters))

    async def every(self, shape: type[L], method: str, /, **parameters: object) -> list[L]:
        """A whole list, oldest first."""
        found: dict[str, L] = {}
        pages: type[Page[L]] = Page[shape]  # type: ignore[valid-type]
        while True:
            page = await self.ask(pages, method, limit=100, order="asc", **parameters)
            is_new = any(item.id not in found for item in page.data)
            found.update((item.id, item) for item in page.data)
            if not (page.has_more and is_new):
                return list(found.values())
            parameters["after"] = page.data[-1].id

    async def once(
        self, mark: str, make: Callable[[], Awaitable[T]], find: Callable[[], Awaitable[T | None]]
    ) -> T:
        """One attempt to `make` something, unless an attempt that went unanswered has made it."""
        doubted = mark in self._in_doubt
        self._in_doubt.add(mark)
        try:
            made = (await find() if doubted else None) or await make()
        except ConflictError:
            # The earlier request may have arrived late, and be the very thing in the way.
            if not (doubted and (late := await find())):
                raise
            made = late
        self._in_doubt.discard(mark)
        return made

    def _explain(self, error: Exception) -> RoutedeskError:
        explained, complaint = service_error(error, self.endpoint), complaint_in(error)
        if complaint is None:
            return explained
        status, text = complaint.status, complaint.text
        server = f"The server at {self.endpoint.address}"
        is_openai = urlsplit(self.endpoint.url).hostname == urlsplit(OPENAI_URL).hostname
        if is_openai and status in (401, 404):
            return GoneError(SHUT_DOWN)
        if status in (400, 409) and _LOCKED.search(text):
            return ConflictError(f"{server} has another run active on this thread.")
        if status == 413 or (status == 400 and "too large" in text):
            return TooLargeError(str(explained), code=explained.code)
        if status == 404 and (missing := _MISSING.search(text)):
            return GoneError(f"{server} no longer has this {missing[1]}; start a new case.")
        if status == 404 and "model" not in text:
            return GoneError(
                f"{server} answered 404; check that {URL_SETTING} leads to an Assistants API."
            )
        return explained


async def persist(attempt: Callable[[], Awaitable[T]]) -> T:
    """Retry. What still fails is final, so that retries within retries do not multiply."""
    try:
        return await retried(attempt)
    except ServiceError as error:
        error.retryable = False
        raise


def _endpoint(url: str) -> Endpoint:
    if re.search(r"[@?#]", url):
        raise InputError(
            f"{URL_SETTING} is stored with each case, so it may hold no user name, password or "
            "query. Put the key in ROUTEDESK_API_KEY."
        )
    key = os.environ.get("ROUTEDESK_API_KEY", "").strip()
    Endpoint(url, key, URL_SETTING, "ROUTEDESK_API_KEY").check()
    version = "" if re.search(r"/v\d\w*/*$", urlsplit(url).path) else "/v1"
    return Endpoint(url.rstrip("/") + version, key, URL_SETTING, "ROUTEDESK_API_KEY")
