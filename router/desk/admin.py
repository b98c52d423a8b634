"""The pages about people: one's own account and, for an admin, the users and the audit log."""

from collections.abc import Awaitable, Callable, Collection, Mapping

from pydantic import Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from router.accounts.audit import Format, LogFilter
from router.accounts.users import ROLES
from router.desk.visit import Visit, redirect
from threads.errors import ConflictError, InputError

LOG_PAGE = 100

_Act = Callable[[Visit], Awaitable[Response | None]]
_MEDIA_TYPES: dict[Format, str] = {"csv": "text/csv", "jsonl": "application/jsonl"}
_DONE = {
    "add": "The user was added.",
    "change": "The change was saved.",
    "set-password": "The password was set, and that user’s sessions have ended.",
    "remove": "The user was removed.",
    "revoke": "The token was revoked.",
    "password": "Your password was changed, and your other sessions have ended.",
}


class _LogQuery(LogFilter):
    before: int | None = Field(default=None, ge=0, lt=2**63)


async def account(visit: Visit, status: int = 200, secret: str = "") -> Response:
    tokens = await visit.accounts.tokens_async(visit.user.name) if visit.user.name else []
    return await visit.render(
        "account.html", status, tokens=tokens, secret=secret, done=_done(visit)
    )


async def on_account(visit: Visit) -> Response:
    acts = {"password": _change_password, "token": _make_token, "revoke": _revoke_own}
    return await _attempt(visit, acts, account)


async def users(visit: Visit, status: int = 200) -> Response:
    everyone = await visit.accounts.users_async()
    teams = {*(team.name for team in visit.teams.offered), *(await visit.cases.queue_async()).teams}
    return await visit.render(
        "users.html",
        status,
        users=everyone,
        tokens=await visit.accounts.tokens_async(),
        teams=sorted(teams.union(*(user.teams or () for user in everyone))),
        roles=ROLES,
        has_provider=visit.provider is not None,
        done=_done(visit),
    )


async def on_users(visit: Visit) -> Response:
    acts: dict[str, _Act] = {"add": _add, "change": _change, "set-password": _set_password}
    return await _attempt(visit, acts | {"remove": _remove, "revoke": _revoke}, users)


async def log(visit: Visit) -> Response:
    given, wanted, wrong = _log_query(visit)
    found = await visit.audit.read_async(wanted, limit=LOG_PAGE + 1, before=wanted.before)
    return await visit.render(
        "log.html",
        400 if wrong else 200,
        entries=found[:LOG_PAGE],
        has_more=len(found) > LOG_PAGE,
        given={name: value for name, value in given.items() if name != "before"},
        wrong=wrong,
    )


async def export_log(visit: Visit) -> Response:
    if (format := visit.path["format"]) not in _MEDIA_TYPES:
        raise HTTPException(404, "The log is exported as csv or jsonl.")
    _, wanted, wrong = _log_query(visit)
    if wrong:
        return await log(visit)
    await visit.log("exported the log", detail=visit.request.url.query)
    headers = {"content-disposition": f'attachment; filename="audit-log.{format}"'}
    return StreamingResponse(visit.audit.export(wanted, format), 200, headers, _MEDIA_TYPES[format])


def _log_query(visit: Visit) -> tuple[dict[str, str], _LogQuery, set[str]]:
    """What was given, as much of it as can be read, and the names of the rest."""
    params = visit.request.query_params
    given = {name: params[name].strip() for name in _LogQuery.model_fields if params.get(name)}
    try:
        return given, _LogQuery.model_validate(given), set()
    except ValidationError as error:
        wrong = {str(each["loc"][0]) for each in error.errors()}
        rest = {name: value for name, value in given.items() if name not in wrong}
        return given, _LogQuery.model_validate(rest), wrong


async def _attempt(
    visit: Visit, acts: Mapping[str, _Act], page: Callable[[Visit, int], Awaitable[Response]]
) -> Response:
    name = visit.text("act")
    try:
        if not visit.user.name:
            raise InputError("The first account is made with the command `routedesk users add`.")
        if name not in acts:
            raise InputError("The form does not say what to do. Reload the page, and try again.")
        return await acts[name](visit) or redirect(f"{visit.here}?done={name}")
    except InputError as error:
        visit.error = str(error)
        return await page(visit, 409 if isinstance(error, ConflictError) else 400)


def _done(visit: Visit) -> str:
    return _DONE.get(visit.request.query_params.get("done", ""), "")


async def _change_password(visit: Visit) -> Response:
    name, new = visit.user.name, visit.text("new_password")
    if new != visit.text("repeated_password"):
        raise InputError("The two new passwords differ. Type them again.")
    if not await visit.accounts.check_password_async(name, visit.text("password")):
        raise InputError("That is not your present password.")
    await visit.accounts.set_password_async(name, new)
    mine = await visit.accounts.check_password_async(name, new)
    token = await visit.sessions.open(mine, visit.token, visit.actor, "by a new password")
    return visit.with_cookie(redirect(f"{visit.here}?done=password"), token)


async def _make_token(visit: Visit) -> Response:
    days = visit.text("days").strip()
    if days and not (days.isdecimal() and len(days) < 9):
        raise InputError("Give the days as a whole number, or leave them out.")
    _, secret = await visit.accounts.add_token_async(
        visit.user.name, visit.text("label"), days=int(days) if days else None
    )
    visit.typed.clear()
    return await account(visit, secret=secret)


async def _revoke_own(visit: Visit) -> None:
    own = await visit.accounts.tokens_async(visit.user.name)
    if visit.text("token") not in {token.id for token in own}:
        raise InputError("You have no such token. It may have been revoked already.")
    await _revoke(visit)


async def _revoke(visit: Visit) -> None:
    await visit.accounts.revoke_async(visit.text("token"))


async def _add(visit: Visit) -> None:
    password = visit.text("password") or None
    await visit.accounts.add_async(
        visit.text("user"), visit.text("role"), teams=_teams(visit), password=password
    )


async def _change(visit: Visit) -> None:
    user = await visit.accounts.user_async(visit.text("user"))
    teams = _teams(visit, user.teams or ())
    await visit.accounts.change_async(user.name, visit.text("role"), teams=teams)


async def _set_password(visit: Visit) -> None:
    await visit.accounts.set_password_async(visit.text("user"), visit.text("password"))


async def _remove(visit: Visit) -> None:
    await visit.accounts.remove_async(visit.text("user"))


def _teams(visit: Visit, ticked_before: Collection[str] = ()) -> list[str] | None:
    """A new tick beside “every team” is a slip, which must not give more than was meant."""
    ticked = [name.removeprefix("team.") for name in visit.typed if name.startswith("team.")]
    if set(ticked) - set(ticked_before) and visit.text("sees") == "all":
        raise InputError("Choose either every team or only those ticked, and not both.")
    return None if visit.text("sees") == "all" else ticked
