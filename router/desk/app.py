"""The desk as an ASGI application: its addresses, and what every request must pass."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from urllib.parse import urlencode

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from router import export
from router.archive import Cases
from router.desk import acts, entrance, pages
from router.desk.background import Work
from router.desk.sessions import Sessions
from router.desk.teams import Teams
from router.desk.visit import Visit, redirect
from router.server.refusals import RequestError
from threads.errors import InputError, NotFoundError, ServiceError, describe, log
from threads.providers.models import Models
from threads.store.database import Database

Handler = Callable[[Visit], Awaitable[Response]]

_CASE = "/cases/{case}"
_FINDING = _CASE + "/findings/{name}/{nth:int}"
_RECORD = _CASE + "/records/{name}"
_PAGE = _CASE + "/documents/{document:int}/pages/{page:int}"
_OPEN: list[tuple[str, str, Handler]] = [
    ("GET", "/sign-in", entrance.door),
    ("POST", "/sign-in", entrance.sign_in),
]
_GUARDED: list[tuple[str, str, Handler]] = [
    ("GET", "/", pages.queue),
    ("GET", "/new", pages.new_case),
    ("POST", "/new", acts.start),
    ("GET", _CASE, pages.case),
    ("POST", _CASE, acts.on_case),
    ("GET", _CASE + "/live", pages.live),
    ("GET", _CASE + "/export/{format}", pages.export),
    ("GET", _CASE + "/threads/{thread}", pages.thread),
    ("GET", _FINDING, pages.finding),
    ("POST", _FINDING, acts.correct),
    ("GET", _RECORD, pages.record),
    ("POST", _RECORD, acts.change_record),
    ("GET", _PAGE, pages.document),
    ("POST", _PAGE, acts.sort_page),
    ("GET", _PAGE + "/image", pages.image),
    ("POST", "/sign-out", entrance.sign_out),
    ("GET", "/{anything:path}", pages.nowhere),
    ("POST", "/{anything:path}", pages.nowhere),
]
_STATIC = Path(__file__).parent / "static"
_ASSETS = {
    "report.css": (Path(export.__file__).parent / "templates", "text/css"),
    "desk.css": (_STATIC, "text/css"),
    "desk.js": (_STATIC, "text/javascript"),
    "icon.svg": (_STATIC, "image/svg+xml"),
}
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cache-control": "no-store",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}


class Desk:
    """Pass it to `create_app`. It offers `teams`, or else the bundled ones."""

    def __init__(
        self,
        database: Database,
        models: Models,
        key: str,
        teams: Sequence[str | Path] = (),
        *,
        settings: Mapping[str, str] | None = None,
        mask: bool = False,
    ) -> None:
        self._cases = Cases(database)
        self._teams = Teams(teams, database, models, settings or {}, mask)
        self._sessions = Sessions(key)
        self._work = Work()
        self._router = Router(
            [
                *(Route(f"/static/{name}", _asset) for name in _ASSETS),
                *(self._route(*each, guarded=False) for each in _OPEN),
                *(self._route(*each, guarded=True) for each in _GUARDED),
            ]
        )

    def invitation(self) -> str:
        """A path that signs a browser in for the next hour. The key is not in it."""
        return f"/sign-in?invitation={self._sessions.invite()}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._router(scope, receive, send)

    def _route(self, method: str, path: str, handler: Handler, *, guarded: bool) -> Route:
        async def endpoint(request: Request) -> Response:
            visit = Visit(request, self._sessions, self._cases, self._teams, self._work)
            try:
                response = await _admit(visit, handler, guarded)
            except ClientDisconnect:
                raise
            except Exception as error:
                status, message = _explain(error)
                response = await visit.render("error.html", status, message=message)
            finally:
                await request.close()
            response.headers.update(_HEADERS)
            return response

        return Route(path, endpoint, methods=[method])


async def _admit(visit: Visit, handler: Handler, guarded: bool) -> Response:
    """Nothing that a stranger sends to a guarded address is read."""
    if guarded and not visit.session:
        query = "" if visit.here == "/" else f"?{urlencode({'next': visit.here})}"
        return redirect(f"/sign-in{query}")
    if visit.request.method == "POST":
        await visit.read_form()
    return await handler(visit)


def _explain(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException():
            return error.status_code, error.detail
        case RequestError():
            return error.status, str(error)
        case NotFoundError():
            return 404, str(error)
        case InputError():
            return 400, str(error)
        case ServiceError():
            return 502, str(error)
    log.error("A page of the desk failed: %s", describe(error))
    return 500, "The server met a fault, which its log names. Try again."


async def _asset(request: Request) -> Response:
    name = request.scope["path"].rpartition("/")[2]
    folder, media_type = _ASSETS[name]
    return FileResponse(folder / name, 200, _HEADERS | {"cache-control": "no-cache"}, media_type)
