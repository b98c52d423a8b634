"""The API as an ASGI application: what every request must pass, and the reply to an error."""

import asyncio
from contextlib import suppress
from typing import Protocol

from pydantic import BaseModel
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from router.accounts import Accounts, Actor, User
from router.api.background import Background
from router.api.bodies import Named, Nothing, read_body
from router.api.openapi import document
from router.api.operations import Call, Download, Operation, OtherTeamError
from router.api.routes import api
from router.archive import Cases
from router.cases import audit
from router.cases.store import CaseBusyError
from router.export.made import OPAQUE, attachment
from router.results import Result
from router.server.background import Work
from router.server.parsing import parse
from router.server.refusals import RequestError, refusal
from router.server.teams import Teams
from router.webhooks import Webhook
from threads.errors import ConflictError, NotFoundError
from threads.store.database import Database

_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


class Workplace(Protocol):
    """What the API shares with the desk."""

    teams: Teams
    work: Work


class CasesApi:
    """Pass it to `create_app`. It offers the desk's teams, and the desk shows its cases at work."""

    def __init__(
        self, database: Database, key: str, desk: Workplace, webhook: Webhook | None = None
    ) -> None:
        self._key, self._teams, self._webhook = key, desk.teams, webhook
        self._cases = Cases(database)
        self._accounts, self._database = Accounts(database), database
        self._background = Background(database, desk.teams, desk.work)
        routes = [self._route(operation) for operation in api.declared]
        routes.append(Route("/api/openapi.json", self._document))
        routes.append(Route("/{anything:path}", self._nowhere, methods=_METHODS))
        self._router = Router(routes, redirect_slashes=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._router(scope, receive, send)

    async def prepare(self) -> None:
        if self._webhook:
            await self._webhook.start_async()

    async def patrol(self) -> None:
        workers = (self._background, self._webhook)
        await asyncio.gather(*(worker.patrol() for worker in workers if worker))

    def _route(self, operation: Operation) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                user = await self._admit(request)
                with _actor_of(request, user).acting():
                    response = await self._perform(operation, request, user)
            except ClientDisconnect:
                raise
            except Exception as error:
                response = _refusal(error)
            response.headers.update(_HEADERS)
            return response

        return Route(operation.path, endpoint, methods=[operation.method])

    async def _admit(self, request: Request) -> User:
        """Who is asking. It comes before any of a request's body is read."""
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        is_bearer = scheme.lower() == "bearer"
        if is_bearer and (user := await self._accounts.bearer_async(secret.strip(), self._key)):
            return user
        raise RequestError(
            "Send a token as 'Authorization: Bearer TOKEN'. While the server has no accounts, "
            "send its key.",
            code="invalid_api_key",
            status=401,
        )

    async def _perform(self, operation: Operation, request: Request, user: User) -> Response:
        case_id = await self._allowed_case(operation, request, user)
        given = {"query": parse(operation.query, dict(request.query_params))}
        if operation.query is Nothing:
            given.clear()
        if operation.body:
            given["body"] = await read_body(request, operation.body)
        for each in given.values():
            if user.name and isinstance(each, Named):
                each.by = user.name
        call = Call(request, user, case_id, self._cases, self._teams, self._background)
        try:
            reply = await operation.handler(call, **given)
        except OtherTeamError:
            await self._log_refusal(operation, case_id)
            raise
        if operation.seen:
            await audit.note(self._database, operation.seen, case_id)
        return _rendered(reply, operation)

    async def _allowed_case(self, operation: Operation, request: Request, user: User) -> str:
        """The id of any case in the path. Another team's case is as one that is not there."""
        name, case = request.path_params.get("case", ""), None
        with suppress(NotFoundError):
            case = await self._cases.summary_async(name) if name else None
        # The start of an id is for typing. From a program, it is a key that was never submitted.
        case = case if case and name in (case.id, case.key) else None
        is_hidden = bool(case and not user.sees(case.team))
        if is_hidden or not user.may(operation.role):
            await self._log_refusal(operation, case.id if case else "")
        if not user.may(operation.role):
            has = f"{user.name} has the role {user.role}"
            message = f"This needs the role {operation.role}, and {has}."
            raise RequestError(message, code="forbidden", status=403)
        if name and (is_hidden or not case):
            raise NotFoundError("case", name)
        return case.id if case else ""

    async def _log_refusal(self, operation: Operation, case_id: str) -> None:
        asked = f"{operation.method} {operation.path}"
        await audit.note(self._database, "was refused", case_id, detail=asked)

    async def _document(self, request: Request) -> Response:
        await self._admit(request)
        return JSONResponse(document(), headers=_HEADERS)

    async def _nowhere(self, request: Request) -> Response:
        await self._admit(request)
        raise RequestError(
            f"There is no {request.method} {request.scope['path'][:200]}. "
            "/api/openapi.json lists what there is.",
            code="unknown_url",
            status=404,
        )


def _actor_of(request: Request, user: User) -> Actor:
    address = request.client.host if request.client else ""
    return Actor(user.name, "api", address, "token" if user.name else "name")


def _rendered(reply: BaseModel, operation: Operation) -> Response:
    if isinstance(reply, Download):
        return Response(reply.data, 200, attachment(reply.name), OPAQUE)
    response = Response(reply.model_dump_json(), media_type="application/json")
    if isinstance(reply, Result) and operation.method == "POST":
        response.headers["location"] = f"/api/cases/{reply.case_id}"
        response.status_code = 202 if reply.status == "running" else 200
    return response


def _refusal(error: Exception) -> Response:
    if isinstance(error, ConflictError):
        code = "case_busy" if isinstance(error, CaseBusyError) else "conflict"
        error = RequestError(str(error), code=code, status=409)
    response = refusal(error)
    if isinstance(error, RequestError) and error.code in ("case_busy", "too_many_cases"):
        response.headers["retry-after"] = "5"
    return response
