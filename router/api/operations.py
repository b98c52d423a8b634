"""An operation of the API, and one request as its handler sees it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel
from starlette.requests import Request
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_random

from router.accounts import Role, User
from router.api.background import Background
from router.api.bodies import Named, Nothing, Sent
from router.archive import Cases
from router.cases.store import CaseBusyError
from router.desk.teams import Teams
from router.results import Result
from router.router import Router
from router.server.refusals import RequestError

T = TypeVar("T")
Handler = Callable[..., Awaitable[BaseModel]]
H = TypeVar("H", bound=Handler)

PATIENCE_SECONDS = 3
"""How long an act waits for its turn. Other reviewers hold a case for far less."""


@dataclass(frozen=True)
class Call:
    request: Request
    user: User
    case_id: str
    """Of the case in the path, which this user may see."""
    cases: Cases
    teams: Teams
    background: Background

    def name(self, act: Named) -> str:
        if not (name := self.name_if_any(act)):
            raise RequestError("Say who does this, in `by`.", "by", "missing_required_parameter")
        return name

    def name_if_any(self, act: Named) -> str | None:
        return self.user.name or act.by

    def team(self, name: str) -> Router:
        if self.user.teams is not None and name not in self.user.teams:
            raise RequestError(f"Choose one of your teams: {', '.join(self.user.teams)}.", "team")
        return self.teams.named(name)

    async def router(self) -> Router:
        """The server's own router for the case. No request can have a folder loaded."""
        return self.teams.of(await self.cases.file_async(self.case_id, threads=False))

    async def settled(self, case_id: str, wait: float) -> Result:
        """The case once it has stopped running, or as it is after `wait` seconds."""
        clock, pause = asyncio.get_running_loop().time, 0.02
        deadline = clock() + wait
        while clock() < deadline:  # It asks the database, since any process may be at work.
            if (await self.cases.record_async(case_id)).status != "running":
                break
            await asyncio.sleep(min(pause := min(pause * 1.5, 1), deadline - clock()))
        return await self.cases.get_async(case_id)


async def in_turn(act: Callable[[], Awaitable[T]], wait: float = 0) -> T:
    """Do it as soon as nobody else holds the case."""
    trying = AsyncRetrying(
        retry=retry_if_exception_type(CaseBusyError),
        wait=wait_random(0.02, 0.3),
        stop=stop_after_delay(max(wait, PATIENCE_SECONDS)),
        reraise=True,
    )
    async for attempt in trying:
        with attempt:
            done = await act()
    return done


@dataclass(frozen=True)
class Operation:
    """The types of its handler's `body` and `query`, and its docstring, describe it."""

    method: str
    path: str
    role: Role
    act: str
    """What the audit log calls it, if that is to tell of it."""
    handler: Handler
    body: type[Sent] | None
    query: type[Sent]
    reply: type[BaseModel]


@dataclass
class Operations:
    declared: list[Operation] = field(default_factory=list)

    def on(self, method: str, path: str, role: Role, act: str = "") -> Callable[[H], H]:
        def declare(handler: H) -> H:
            types: dict[str, Any] = {"body": None, "query": Nothing} | get_type_hints(handler)
            described = types["body"], types["query"], types["return"]
            self.declared.append(Operation(method, f"/api{path}", role, act, handler, *described))
            return handler

        return declare
