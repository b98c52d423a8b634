"""An operation of the API, and one request as its handler sees it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel
from starlette.requests import Request
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_random

from router.accounts import Role, User
from router.api.background import Background, Started
from router.api.bodies import Nothing, Sent
from router.archive import Cases
from router.cases.store import CaseBusyError
from router.results import Result
from router.router import Router
from router.server.refusals import RequestError
from router.server.teams import Teams
from threads.records import Value

Handler = Callable[..., Awaitable[BaseModel]]
H = TypeVar("H", bound=Handler)


class OtherTeamError(RequestError):
    """The user has asked for a team that is not one of theirs."""


class Download(Value):
    """A reply that is sent as a file, and not as JSON."""

    name: str
    data: bytes


@dataclass(frozen=True)
class Call:
    request: Request
    user: User
    case_id: str
    """Of the case in the path, which this user may see."""
    cases: Cases
    teams: Teams
    background: Background

    def team(self, name: str) -> Router:
        if self.user.teams is not None and name not in self.user.teams:
            raise OtherTeamError(f"Choose one of your teams: {', '.join(self.user.teams)}.", "team")
        return self.teams.named(name)

    async def router(self) -> Router:
        """The server's own router for the case. No request can have a folder loaded."""
        return self.teams.of(await self.cases.file_async(self.case_id, threads=False))

    async def perform(
        self, work: Callable[..., Awaitable[Result]], wait: float, *, in_turn: bool = False
    ) -> Result:
        """In the background. The result, if it comes within `wait` seconds, or else the case.

        With `in_turn`, those seconds may go on waiting for other work on the case to end.
        """
        clock = asyncio.get_running_loop().time
        deadline = clock() + wait
        patiently = AsyncRetrying(
            retry=retry_if_exception_type(CaseBusyError),
            wait=wait_random(0.1, 0.5),
            stop=stop_after_delay(wait if in_turn else 0),
            reraise=True,
        )
        started: Started = await patiently(self.background.start, work)
        await asyncio.wait([started.ended], timeout=max(0, deadline - clock()))
        result = started.ended.result() if started.ended.done() else None
        return result or await self.cases.get_async(started.case_id)

    async def settled(self, case_id: str, wait: float) -> Result:
        """The case once it has stopped running, or as it is after `wait` seconds."""
        clock, pause = asyncio.get_running_loop().time, 0.02
        deadline = clock() + wait
        while clock() < deadline:  # It asks the database, since any process may be at work.
            if (await self.cases.record_async(case_id)).status != "running":
                break
            await asyncio.sleep(min(pause := min(pause * 1.5, 1), deadline - clock()))
        return await self.cases.get_async(case_id)


@dataclass(frozen=True)
class Operation:
    """The types of its handler's `body` and `query`, and its docstring, describe it."""

    method: str
    path: str
    role: Role
    seen: str
    """The audit log's words for a look at a case. The library logs what is done to one."""
    handler: Handler
    body: type[Sent] | None
    query: type[Sent]
    reply: type[BaseModel]


@dataclass
class Operations:
    declared: list[Operation] = field(default_factory=list)

    def on(self, method: str, path: str, role: Role, seen: str = "") -> Callable[[H], H]:
        def declare(handler: H) -> H:
            types: dict[str, Any] = {"body": None, "query": Nothing} | get_type_hints(handler)
            described = types["body"], types["query"], types["return"]
            self.declared.append(Operation(method, f"/api{path}", role, seen, handler, *described))
            return handler

        return declare
