"""The whole server as one ASGI application."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Protocol

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from analysts.documents.limits import MAX_FILE_BYTES
from router.server.calls import Api, unknown_url
from router.server.guards import ErrorReplies, KeyCheck, SizeCheck, is_api
from router.server.library import Library
from router.server.names import ModelNames
from router.server.routes import routes
from router.server.tools import Tools
from threads.errors import InputError
from threads.hosting.runner import Runner
from threads.providers.models import Models
from threads.store.database import Database

RUN_SECONDS = 600
KEEP_ALIVE_SECONDS = 10.0
MAX_BODY_BYTES = 32_000_000


class CasesApp(Protocol):
    """What is served under `/api`."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None: ...

    async def prepare(self) -> None: ...

    async def patrol(self) -> None: ...


class App:
    """Runs go on in the background from the start of its lifespan until `stop`."""

    def __init__(
        self,
        api: Api,
        names: ModelNames,
        desk: ASGIApp | None,
        cases: CasesApp | None,
        guard: Callable[[ASGIApp], ASGIApp],
    ) -> None:
        self.names = names
        self._api = api
        self._desk = desk
        self._cases = cases
        self._patrols: list[asyncio.Task[None]] = []
        table = [*routes.bound(api), Route("/healthz", _health)]
        self._router = Router(
            table, redirect_slashes=False, default=self._elsewhere, lifespan=self._lifespan
        )
        self._guarded = guard(self._router)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self  # So that the router raises its errors, for `ErrorReplies` to render.
        app = self._guarded if scope["type"] == "http" else self._router
        await app(scope, receive, send)

    async def stop(self) -> None:
        """End every stream, and leave each run for the next process to take up."""
        for task in self._patrols:
            task.cancel()
        await asyncio.gather(*self._patrols, return_exceptions=True)
        await self._api.runner.stop()

    @asynccontextmanager
    async def _lifespan(self, app: object) -> AsyncIterator[None]:
        await self.names.prepare()
        if self._cases:
            await self._cases.prepare()
        workers = (self._api.runner, self._api.library, self._cases)
        self._patrols = [asyncio.create_task(worker.patrol()) for worker in workers if worker]
        try:
            yield
        finally:
            await self.stop()

    async def _elsewhere(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._cases and f"{scope['path']}/".startswith("/api/"):
            await self._cases(scope, receive, send)
        elif self._desk and not is_api(scope):
            await self._desk(scope, receive, send)
        elif scope["type"] == "http":
            raise unknown_url(Request(scope))
        else:
            await self._router.not_found(scope, receive, send)


def create_app(
    database: Database,
    models: Models,
    key: str,
    *,
    aliases: Mapping[str, str] | None = None,
    run_seconds: int = RUN_SECONDS,
    keep_alive: float = KEEP_ALIVE_SECONDS,
    max_body: int = MAX_BODY_BYTES,
    max_upload: int = MAX_FILE_BYTES,
    desk: ASGIApp | None = None,
    cases: CasesApp | None = None,
) -> App:
    """The Assistants API under `/v1`, which demands `key`, and `/healthz`, which does not.

    `aliases` maps the model names that clients send to model specs. `cases` gets `/api`, and
    `desk` every other path. Each does its own sign-in, and is sent no lifespan events.
    """
    if not (key and key.isascii() and key.isprintable() and key == key.strip()):
        raise InputError("The server's key must be printable ASCII. Set ROUTEDESK_API_KEY again.")
    names, library = ModelNames(models, aliases or {}), Library(database)
    runner = Runner(database, names, Tools(database, library))
    api = Api(database, runner, library, run_seconds, keep_alive)
    return App(
        api,
        names,
        desk,
        cases,
        lambda app: ErrorReplies(KeyCheck(SizeCheck(app, max_body, max_upload), key)),
    )


async def _health(request: Request) -> Response:
    return JSONResponse({"status": "ok"})
