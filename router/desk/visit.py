"""One request to the desk, with all that a route needs to answer it."""

import asyncio
import hmac
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import quote

from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from analysts.documents.limits import MAX_FILES
from router.accounts import Accounts, Actor, AuditLog, User
from router.accounts.oidc import OpenIdProvider
from router.accounts.sessions import SESSION_SECONDS, Session, Sessions, derived, new_token
from router.accounts.users import clean_name
from router.archive import Cases
from router.desk.templating import templates
from router.desk.uploads import Uploads
from router.server.background import Work
from router.server.teams import Teams
from threads.store.database import Database

_MOST_FIELDS = 200
"""The form for a new record has one for each of its fields."""
_LONGEST_FIELD = 20_000_000
_LONGEST_FROM_A_STRANGER = 10_000


@dataclass
class Visit:
    request: Request
    database: Database
    sessions: Sessions
    provider: OpenIdProvider | None
    cases: Cases
    teams: Teams
    work: Work
    arrivals: Uploads
    session: Session | None = None
    case: str = ""
    """The id of the case in its address, once it is known that the user may see it."""
    typed: dict[str, str] = field(default_factory=dict)
    uploads: list[UploadFile] = field(default_factory=list)
    error: str = ""
    """Why an act was refused. Its page is shown again, with this and with what was typed."""

    def __post_init__(self) -> None:
        self.path = self.request.path_params
        self.here = quote(self.request.scope["path"])
        query = quote(self.request.scope["query_string"], safe="%&=+")
        self.address = f"{self.here}?{query}" if query else self.here
        # Browsers share cookies between ports, and two desks must not sign each other out.
        port = self.request.headers.get("host", "").rpartition(":")[2]
        self.cookie = f"routedesk_{port}" if port.isdecimal() else "routedesk"
        self.token = self.request.cookies.get(self.cookie) or new_token()

    @property
    def user(self) -> User:
        assert self.session, "Only a route that states a role has a user."
        return self.session.user

    def name(self) -> str:
        """Who acts: the account or, with the server's key, whoever the form says."""
        if self.user.name:
            return self.user.name
        assert self.session
        self.session.name = clean_name(self.typed.get("by", self.session.name), "name")
        return self.session.name

    @property
    def actor(self) -> Actor:
        name = self.session.name if self.session else ""
        address = self.request.client.host if self.request.client else ""
        has_account = self.session and self.session.user.name
        return Actor(name, "desk", address, "account" if has_account else "name")

    @property
    def accounts(self) -> Accounts:
        return Accounts(self.database, self.actor)

    @cached_property
    def audit(self) -> AuditLog:
        return AuditLog(self.database)

    async def log(self, act: str, case: str = "", detail: str = "") -> None:
        actor = self.actor
        await self.database.write(lambda tx: actor.log(tx, act, case=case, detail=detail))

    async def read_form(self, *, is_small: bool = False) -> None:
        form = await self.request.form(
            max_files=0 if is_small else MAX_FILES,
            max_fields=_MOST_FIELDS,
            max_part_size=_LONGEST_FROM_A_STRANGER if is_small else _LONGEST_FIELD,
        )
        for name, value in form.multi_items():
            if isinstance(value, str):
                self.typed[name] = value.replace("\r\n", "\n")
            elif value.filename:
                self.uploads.append(value)

    def text(self, name: str) -> str:
        return self.typed.get(name, "")

    @property
    def is_current(self) -> bool:
        """Whether its form is from a page that was made for this cookie."""
        given = self.text("csrf").encode(errors="replace")
        return hmac.compare_digest(derived(self.token, "csrf").encode(), given)

    @property
    def is_from_here(self) -> bool:
        """As the browser attests. Over plain HTTP, beyond this machine, it sends only `Origin`."""
        headers = self.request.headers
        if site := headers.get("sec-fetch-site"):
            return site == "same-origin"
        return headers.get("origin", "").partition("://")[2] == headers.get("host")

    @property
    def is_from_elsewhere(self) -> bool:
        return self.request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none")

    @property
    def is_secure(self) -> bool:
        """Any proxy is believed in this, since a lie could only lock the liar out."""
        forwarded = self.request.headers.get("x-forwarded-proto", "").partition(",")[0]
        return "https" in (self.request.scope["scheme"], forwarded.strip().lower())

    def with_cookie(self, response: Response, token: str) -> Response:
        response.set_cookie(
            self.cookie,
            token,
            SESSION_SECONDS,
            secure=self.is_secure,
            httponly=True,
            samesite="lax",
        )
        return response

    async def render(self, template: str, status: int = 200, /, **values: object) -> Response:
        given = {
            "session": self.session,
            "user": self.session and self.session.user,
            "name": self.session.name if self.session else "",
            "here": self.here,
            "query": self.request.query_params,
            "csrf": derived(self.token, "csrf"),
            "typed": self.typed,
            "error": self.error,
        }
        found = templates().get_template(template)
        page = await asyncio.to_thread(found.render, given | values)
        return HTMLResponse(page.encode(errors="replace"), status)


def redirect(path: str) -> Response:
    return RedirectResponse(path, 303)
