"""The desk as an ASGI application: its addresses, and what every request must pass."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from analysts.budget import Budget
from router import export
from router.accounts import Role
from router.accounts.oidc import OpenIdProvider
from router.accounts.sessions import Sessions
from router.archive import Cases
from router.desk import acts, admin, case, entrance, intake, pages
from router.desk.admission import Handler, admit
from router.desk.uploads import Uploads
from router.desk.visit import Visit
from router.server.background import Work
from router.server.refusals import foreseen
from router.server.teams import Teams
from router.work.price_table import PriceTable
from threads.errors import describe, log
from threads.providers.models import Models
from threads.store.database import Database

_CASE = "/cases/{case}"
_PAGE = _CASE + "/documents/{document:int}/pages/{page:int}"
# All of these are the case's page, each with something else shown beside it.
_CASE_PAGES = (
    _CASE,
    _CASE + "/findings/{finding}/{nth:int}",
    _CASE + "/figures/{figure}",
    _CASE + "/checks/{check}",
    _CASE + "/records/{record}",
    _CASE + "/actions/{action}",
    _PAGE,
)
_UPLOAD = "/uploads/{upload}"
# Each address with the least role that may ask for it. None is open to strangers.
ROUTES: list[tuple[str, str, Handler, Role | None]] = [
    ("GET", "/sign-in", entrance.door, None),
    ("POST", "/sign-in", entrance.sign_in, None),
    ("GET", "/sign-in/provider", entrance.to_provider, None),
    ("GET", entrance.CALLBACK, entrance.from_provider, None),
    ("POST", "/sign-out", entrance.sign_out, None),
    ("GET", "/", pages.queue, "viewer"),
    ("GET", "/arriving", pages.arriving, "viewer"),
    ("GET", "/summary", pages.summary, "viewer"),
    ("GET", "/new", intake.form, "reviewer"),
    ("POST", "/new", intake.send, "reviewer"),
    ("GET", _CASE + "/add", intake.form, "reviewer"),
    ("POST", _CASE + "/add", intake.send, "reviewer"),
    ("GET", _UPLOAD, intake.upload, "reviewer"),
    ("POST", _UPLOAD, intake.discard, "reviewer"),
    ("GET", _UPLOAD + "/live", intake.live, "reviewer"),
    *(("GET", path, case.page, "viewer") for path in _CASE_PAGES),
    *(("POST", path, acts.on_case, "reviewer") for path in _CASE_PAGES),
    ("GET", _CASE + "/live", case.live, "viewer"),
    ("GET", _CASE + "/next", pages.next_case, "viewer"),
    ("GET", _CASE + "/export/{format}", case.export, "viewer"),
    ("GET", _CASE + "/threads/{thread}", case.thread, "viewer"),
    ("GET", _PAGE + "/image", case.image, "viewer"),
    ("GET", _CASE + "/files/{name:path}", case.made_file, "viewer"),
    ("GET", _CASE + "/pictures/{name:path}", case.made_picture, "viewer"),
    ("GET", "/account", admin.account, "viewer"),
    ("POST", "/account", admin.on_account, "viewer"),
    ("GET", "/admin/users", admin.users, "admin"),
    ("POST", "/admin/users", admin.on_users, "admin"),
    ("GET", "/admin/log", admin.log, "admin"),
    ("GET", "/admin/log/{format}", admin.export_log, "admin"),
    ("GET", "/{anything:path}", pages.nowhere, "viewer"),
    ("POST", "/{anything:path}", pages.nowhere, "viewer"),
]
_STATIC = Path(__file__).parent / "static"
_ASSETS = {
    "report.css": (Path(export.__file__).parent / "templates", "text/css"),
    "desk.css": (_STATIC, "text/css"),
    "accounts.css": (_STATIC, "text/css"),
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
    "referrer-policy": "same-origin",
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
        budget: Budget | None = None,
        prices: PriceTable | None = None,
    ) -> None:
        self._cases = Cases(database)
        self.teams = Teams(teams, database, models, settings or {}, mask, budget, prices)
        self._sessions = Sessions(database, key)
        self._database = database
        self._provider = OpenIdProvider.from_environment()
        self.work = Work()
        self._uploads = Uploads()
        self._router = Router(
            [
                *(Route(f"/static/{name}", _asset) for name in _ASSETS),
                *(self._route(*each) for each in ROUTES),
            ]
        )

    def invitation(self) -> str:
        """A path that signs a browser in for the next hour. The key is not in it."""
        return f"/sign-in?invitation={self._sessions.invite()}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._router(scope, receive, send)

    def _route(self, method: str, path: str, handler: Handler, role: Role | None) -> Route:
        async def endpoint(request: Request) -> Response:
            visit = Visit(
                request,
                self._database,
                self._sessions,
                self._provider,
                self._cases,
                self.teams,
                self.work,
                self._uploads,
            )
            try:
                response = await admit(visit, handler, role)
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


def _explain(error: Exception) -> tuple[int, str]:
    if known := foreseen(error):
        return known.status, str(known)
    log.error("A page of the desk failed: %s", describe(error))
    return 500, "The server met a fault, which its log names. Try again."


async def _asset(request: Request) -> Response:
    name = request.scope["path"].rpartition("/")[2]
    folder, media_type = _ASSETS[name]
    return FileResponse(folder / name, 200, _HEADERS | {"cache-control": "no-cache"}, media_type)
