"""One request to the desk, with all that a route needs to answer it."""

import asyncio
from urllib.parse import quote

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from analysts.documents.limits import MAX_FILES
from router.archive import Cases
from router.desk.background import Work
from router.desk.sessions import Sessions, new_token
from router.desk.teams import Teams
from router.export import templating

_MOST_FIELDS = 200
"""The form for a new record has one for each of its fields."""
_LONGEST_FIELD = 20_000_000
_LONGEST_FROM_A_STRANGER = 10_000


class Visit:
    def __init__(
        self, request: Request, sessions: Sessions, cases: Cases, teams: Teams, work: Work
    ) -> None:
        self.request, self.sessions = request, sessions
        self.cases, self.teams, self.work = cases, teams, work
        self.path = request.path_params
        self.here = quote(request.scope["path"])
        # Browsers share cookies between ports, and two desks must not sign each other out.
        port = request.headers.get("host", "").rpartition(":")[2]
        self.cookie = f"routedesk_{port}" if port.isdecimal() else "routedesk"
        self.token = request.cookies.get(self.cookie) or new_token()
        self.session = sessions.find(self.token)
        self.typed: dict[str, str] = {}
        self.uploads: list[UploadFile] = []
        self.error = ""
        """Why an act was refused. Its page is shown again, with this and with what was typed."""

    async def read_form(self) -> None:
        form = await self.request.form(
            max_files=MAX_FILES if self.session else 0,
            max_fields=_MOST_FIELDS,
            max_part_size=_LONGEST_FIELD if self.session else _LONGEST_FROM_A_STRANGER,
        )
        for name, value in form.multi_items():
            if isinstance(value, str):
                self.typed[name] = value.replace("\r\n", "\n")
            elif value.filename:
                self.uploads.append(value)
        is_ours = self.request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
        if not (is_ours and self.sessions.is_csrf(self.token, self.text("csrf"))):
            raise HTTPException(
                403,
                "This form is out of date or came from another site, so nothing was done. "
                "Allow cookies here, reload the page and try again.",
            )

    def text(self, name: str) -> str:
        return self.typed.get(name, "")

    async def render(self, name: str, status: int = 200, **values: object) -> Response:
        template = templating.html("router.desk").get_template(name)
        page = await asyncio.to_thread(
            template.render,
            values,
            session=self.session,
            here=self.here,
            csrf=self.sessions.csrf(self.token),
            typed=self.typed,
            error=self.error,
        )
        return HTMLResponse(page.encode(errors="replace"), status)


def redirect(path: str) -> Response:
    return RedirectResponse(path, 303)
