"""Signing in and out."""

import re

from starlette.responses import Response

from router.desk.sessions import SESSION_SECONDS
from router.desk.visit import Visit, redirect

_OWN_PATH = re.compile(r"(/[\w%.~-]+)+", re.ASCII)


async def door(visit: Visit) -> Response:
    invitation = visit.request.query_params.get("invitation")
    if visit.session:
        return redirect(_destination(visit))
    if invitation is None:
        return await _form(visit, 200)
    if visit.sessions.is_invitation(invitation):
        return _let_in(visit)
    return await _form(visit, 403, "This link has expired. Sign in with the server’s key.")


async def sign_in(visit: Visit) -> Response:
    if visit.sessions.is_key(visit.typed.pop("key", "")):
        return _let_in(visit)
    return await _form(visit, 403, "That is not this server’s key.")


async def sign_out(visit: Visit) -> Response:
    visit.sessions.close(visit.token)
    response = redirect("/sign-in")
    response.delete_cookie(visit.cookie)
    return response


async def _form(visit: Visit, status: int, error: str = "") -> Response:
    """A stranger gets a cookie too, to which the form's CSRF token is tied."""
    visit.error = error
    response = await visit.render("sign_in.html", status, destination=_destination(visit))
    return _with_cookie(visit, response, visit.token)


def _let_in(visit: Visit) -> Response:
    return _with_cookie(visit, redirect(_destination(visit)), visit.sessions.open())


def _destination(visit: Visit) -> str:
    wanted = visit.request.query_params.get("next", "")
    return wanted if _OWN_PATH.fullmatch(wanted) and wanted != "/sign-out" else "/"


def _with_cookie(visit: Visit, response: Response, token: str) -> Response:
    secure = visit.request.scope["scheme"] == "https"
    response.set_cookie(
        visit.cookie, token, SESSION_SECONDS, secure=secure, httponly=True, samesite="lax"
    )
    return response
