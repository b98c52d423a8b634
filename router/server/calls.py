"""One request as a route sees it, and the table that routes are declared in."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from router.accounts.users import has_accounts
from router.server import views
from router.server.library import Library
from router.server.parsing import Id, Piece, parse, parse_json
from router.server.refusals import RequestError
from router.server.views import Json
from threads.errors import NotFoundError
from threads.hosting.records import EntryStatus
from threads.hosting.runner import Runner
from threads.hosting.stored import Collection, Paging, R
from threads.store import schema
from threads.store.database import Database, Work
from threads.store.rows import Transaction

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)
Handler = Callable[..., Awaitable[Json | Response]]
H = TypeVar("H", bound=Handler)
_HEADERS = {"openai-poll-after-ms": "50"}


@dataclass(frozen=True)
class Api:
    """What all requests share."""

    database: Database
    runner: Runner
    library: Library
    run_seconds: int
    keep_alive: float


class Query(Piece):
    limit: int = Field(20, ge=1, le=100)
    order: Literal["asc", "desc"] = "desc"
    after: Id | None = None
    before: Id | None = None
    run_id: Id | None = None
    filter: EntryStatus | None = None

    @property
    def paging(self) -> Paging:
        return Paging(limit=self.limit, order=self.order, after=self.after, before=self.before)


@dataclass(frozen=True)
class Call:
    api: Api
    request: Request

    async def body(self, model: type[M]) -> M:
        return parse_json(model, await self.request.body())

    def query(self, model: type[M]) -> M:
        return parse(model, {key: text for key, text in self.request.query_params.items() if text})

    @property
    def wants_content(self) -> bool:
        """Whether the text of search results is asked for, which is all that `include` can name."""
        return any(key.startswith("include") for key in self.request.query_params)

    async def read(self, work: Work[T]) -> T:
        return await self.api.database.read(work)

    async def write(self, work: Work[T]) -> T:
        return await self.api.database.write(work)


@dataclass
class Routes:
    """A handler takes the call, then the ids in its path."""

    declared: list[tuple[str, str, Handler]] = field(default_factory=list)

    def on(self, method: str, path: str) -> Callable[[H], H]:
        def declare(handler: H) -> H:
            self.declared.append((method, path, handler))
            return handler

        return declare

    def lists(
        self, path: str, records: Collection[R], view: Callable[[R], Json], *filters: str
    ) -> None:
        @self.on("GET", path)
        async def page(call: Call, **scope: str) -> Json:
            asked = call.query(Query)
            only = asked.model_dump(include=set(filters))
            found = await call.read(lambda tx: records.page(tx, asked.paging, only, **scope))
            return views.listing(found, view)

    def gets(self, path: str, records: Collection[R], view: Callable[[R], Json]) -> None:
        @self.on("GET", path)
        async def get(call: Call, id: str, **scope: str) -> Json:
            return view(await call.read(lambda tx: records.get(tx, id, lock=False, **scope)))

    def deletes(
        self,
        path: str,
        records: Collection[R],
        kind: str,
        remove: Callable[..., None] | None = None,
    ) -> None:
        @self.on("DELETE", path)
        async def delete(call: Call, id: str, **scope: str) -> Json:
            await call.read(lambda tx: records.get(tx, id, lock=False, **scope))
            await call.write(lambda tx: (remove or records.remove)(tx, id, **scope))
            return {"id": id, "object": kind, "deleted": True}

    def bound(self, api: Api) -> list[Route]:
        return [_route(api, *each) for each in self.declared]


def _route(api: Api, method: str, path: str, handler: Handler) -> Route:
    async def endpoint(request: Request) -> Response:
        if "\0" in request.scope["path"]:
            raise unknown_url(request)
        if path.startswith(("/threads/{id}", "/threads/{thread_id}")):
            thread_id = request.path_params.get("thread_id") or request.path_params["id"]
            await api.database.read(lambda tx: _hide_a_case_s_thread(tx, thread_id))
        reply = await handler(Call(api, request), **request.path_params)
        if isinstance(reply, Response):
            return reply
        return Response(to_json(reply, inf_nan_mode="null"), 200, _HEADERS, "application/json")

    return Route(f"/v1{path}", endpoint, methods=[method])


def _hide_a_case_s_thread(tx: Transaction, thread_id: str) -> None:
    """Once there are accounts, a case is seen only under one, and the key is nobody's."""
    if any(row["case_id"] for row in tx.find(schema.threads, id=thread_id)) and has_accounts(tx):
        raise NotFoundError("thread", thread_id)


def unknown_url(request: Request) -> RequestError:
    return RequestError(
        f"Invalid URL ({request.method} {request.scope['path'][:200]}). This server offers "
        "assistants, threads, runs, files and vector stores, under /v1.",
        code="unknown_url",
        status=404,
    )
