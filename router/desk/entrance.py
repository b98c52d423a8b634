"""Signing in and out: by password, by OpenID Connect or, while there are no accounts, by key."""

import hmac
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

from starlette.exceptions import HTTPException
from starlette.responses import Response

from router.accounts.oidc import OpenIdProvider
from router.accounts.passwords import SlowDownError
from router.accounts.sessions import derived, new_token
from router.accounts.users import Account, user_id
from router.desk.visit import Visit, redirect
from threads.errors import InputError, ServiceError

CALLBACK = "/sign-in/callback"

_OWN_ADDRESS = re.compile(r"(/|(/[\w%.~:@\[\]-]+)+)(\?[!-~]*)?", re.ASCII)
_OUT_OF_DATE = "This page was out of date, or cookies are off for it. Please sign in again."


async def door(visit: Visit) -> Response:
    invitation = visit.request.query_params.get("invitation")
    if visit.session:
        return redirect(_destination(visit))
    if invitation is None or await visit.sessions.has_accounts():
        return await _form(visit, 200)
    if visit.sessions.is_invitation(invitation):
        return await _let_in(visit, None, "by the link")
    return await _form(visit, 403, "This link has expired. Sign in with the server’s key.")


async def sign_in(visit: Visit) -> Response:
    key, password = visit.typed.pop("key", ""), visit.typed.pop("password", "")
    name = visit.text("name")
    if visit.session and visit.user.id == user_id(name):  # Another tab was first.
        return redirect(_destination(visit))
    if not (visit.is_current or visit.is_from_here):
        return await _form(visit, 403, _OUT_OF_DATE)
    if not await visit.sessions.has_accounts():
        if visit.sessions.is_key(key):
            return await _let_in(visit, None, "by the key")
        return await _form(visit, 403, "That is not this server’s key.")
    try:
        account = await visit.accounts.check_password_async(name, password)
    except SlowDownError as error:
        response = await _form(visit, 429, str(error))
        response.headers["retry-after"] = str(error.seconds)
        return response
    if account:
        return await _let_in(visit, account, "by password")
    return await _form(visit, 403, "That name and password do not match an account.")


async def to_provider(visit: Visit) -> Response:
    """The state carries the place to return to, and only this browser's cookie can vouch for it."""
    provider = _provider(visit)
    said = f"{new_token()}.{urlsafe_b64encode(_destination(visit).encode()).decode()}"
    state = f"{said}.{derived(visit.token, f'state {said}')}"
    try:
        address = await provider.address(_callback(visit), state, derived(visit.token, state))
    except ServiceError as error:
        return await _form(visit, 502, str(error))
    return visit.with_cookie(redirect(address), visit.token)


async def from_provider(visit: Visit) -> Response:
    provider, query = _provider(visit), visit.request.query_params
    state = query.get("state", "")
    said, _, seal = state.rpartition(".")
    place = "/"
    with suppress(ValueError):
        place = own_address(urlsafe_b64decode(said.partition(".")[2]).decode()) or "/"
    if visit.session:  # Another tab was first.
        return redirect(place)
    if "code" not in query:
        return await _form(visit, 403, "The sign-in provider did not let you in.", place)
    if not hmac.compare_digest(seal.encode(), derived(visit.token, f"state {said}").encode()):
        return await _form(visit, 403, _OUT_OF_DATE, place)
    try:
        who = await provider.identity(_callback(visit), query["code"], derived(visit.token, state))
    except (InputError, ServiceError) as error:
        return await _form(visit, 403 if isinstance(error, InputError) else 502, str(error), place)
    if account := await visit.accounts.check_identity_async(who.name, (who.issuer, who.subject)):
        return await _let_in(visit, account, "by OpenID Connect", place)
    return await _form(visit, 403, f"{who.name} has no account here. Ask an admin for one.", place)


async def sign_out(visit: Visit) -> Response:
    if visit.session and not (visit.is_current or visit.is_from_here):
        raise HTTPException(403, "This page was out of date. Press Sign out once more.")
    await visit.sessions.close(visit.token, visit.actor)
    return redirect("/sign-in")


def own_address(wanted: str) -> str | None:
    """A path and query of this desk, to which it is safe to send a browser."""
    return wanted if _OWN_ADDRESS.fullmatch(wanted) and not wanted.startswith("/sign-") else None


async def _form(visit: Visit, status: int, error: str = "", place: str = "") -> Response:
    """A stranger gets a cookie too, to which the form's CSRF token is tied."""
    visit.error, place = error, place or _destination(visit)
    kept = parse_qs(urlsplit(place).query).get("unsent")
    response = await visit.render(
        "sign_in.html",
        status,
        destination=place,
        has_accounts=await visit.sessions.has_accounts(),
        has_provider=visit.provider is not None,
        unsent=kept and await visit.sessions.kept(visit.token, kept[0]),
    )
    return visit.with_cookie(response, visit.token)


async def _let_in(visit: Visit, account: Account | None, how: str, place: str = "") -> Response:
    actor = replace(visit.actor, name=account.name if account else "")
    token = await visit.sessions.open(account, visit.token, actor, how)
    return visit.with_cookie(redirect(place or _destination(visit)), token)


def _destination(visit: Visit) -> str:
    return own_address(visit.request.query_params.get("next", "")) or "/"


def _provider(visit: Visit) -> OpenIdProvider:
    if visit.provider is None:
        raise HTTPException(404, "This server has no sign-in provider.")
    return visit.provider


def _callback(visit: Visit) -> str:
    scheme = "https" if visit.is_secure else "http"
    return f"{scheme}://{visit.request.url.netloc}{CALLBACK}"
