"""What every request must pass: its session, its role, its case's team, and its form's token.

It also logs what is seen or refused, and says who acts, so that a new page cannot forget to.
"""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from urllib.parse import parse_qsl, urlencode

from starlette.exceptions import HTTPException
from starlette.responses import Response

from router.accounts import Role
from router.accounts.audit import VIEWED_CASE, VIEWED_DOCUMENT
from router.accounts.sessions import UnsentForm
from router.desk import unsent
from router.desk.entrance import own_address
from router.desk.visit import Visit, redirect
from threads.errors import NotFoundError

Handler = Callable[[Visit], Awaitable[Response]]

_FOREIGN = "This form came from another site, so nothing was done."


async def admit(visit: Visit, handler: Handler, role: Role | None) -> Response:
    """`role` is the least that may ask. None lets a stranger in."""
    is_form = visit.request.method == "POST"
    visit.session = await visit.sessions.find(visit.token)
    if role and not visit.session:
        return await _turn_away(visit, is_form)
    if is_form and visit.is_from_elsewhere:
        raise HTTPException(403, _FOREIGN)
    if role is None:
        if is_form:
            await visit.read_form(is_small=True)
        return await handler(visit)
    visit.case = await _case_in_sight(visit)
    if not visit.user.may(role):
        await visit.log("was refused", visit.case, f"{visit.request.method} {_part(visit)}")
        raise HTTPException(
            403, f"This takes the role {role}, and yours is {visit.user.role}. Ask an admin."
        )
    return await (_act(visit, handler) if is_form else _show(visit, handler))


async def _turn_away(visit: Visit, is_form: bool) -> Response:
    # Another site's form comes without the cookie, which must not be replaced on that account.
    if is_form and not visit.is_from_elsewhere:
        place = await _keep(visit, await unsent.read(visit.request))
        return visit.with_cookie(_to_sign_in(place), visit.token)
    return _to_sign_in(visit.address)


def _to_sign_in(place: str) -> Response:
    return redirect("/sign-in" if place == "/" else f"/sign-in?{urlencode({'next': place})}")


async def _case_in_sight(visit: Visit) -> str:
    """Another team's case is one that does not exist."""
    if "case" not in visit.path:
        return ""
    case = await visit.cases.summary_async(visit.path["case"])
    if not visit.user.sees(case.team):
        await visit.log("was refused", case.id, f"{visit.request.method} {_part(visit)}")
        raise NotFoundError("case", visit.path["case"])
    return case.id


async def _act(visit: Visit, handler: Handler) -> Response:
    await visit.read_form()
    if not visit.is_current:
        return await _refuse_stale(visit)
    assert visit.session
    name = visit.session.name
    if visit.user.name:  # Whatever the form says, an account acts under its own name.
        visit.typed["by"] = name
    with replace(visit.actor, name=visit.text("by") or name).acting():
        response = await handler(visit)
    if visit.session.name != name:
        await visit.sessions.remember(visit.token, visit.session.name)
    return response


async def _refuse_stale(visit: Visit) -> Response:
    """Its page is from an earlier session, and another tab has signed in since."""
    form = unsent.of(visit.typed, had_files=bool(visit.uploads))
    place = await _keep(visit, form)
    if form and visit.is_from_here:
        return redirect(place)
    return await visit.render("unsent.html", 403, unsent=form, destination=place)


async def _show(visit: Visit, handler: Handler) -> Response:
    id = visit.request.query_params.get("unsent")
    if id and (form := await visit.sessions.kept(visit.token, id)):
        visit.typed, visit.error = dict(form.typed), unsent.explain(form)
        await visit.sessions.forget(visit.token, id)
    with visit.actor.acting():
        response = await handler(visit)
    part = _part(visit)
    if visit.case and response.status_code == 200 and part != "live" and "format" not in visit.path:
        seen = VIEWED_DOCUMENT if "document" in visit.path else VIEWED_CASE
        await visit.log(seen, visit.case, part)
    return response


def _part(visit: Visit) -> str:
    """The path, less its case. A check's id may end in a name, which the log leaves out."""
    path = re.sub(r"^/cases/[^/]+/?", "", visit.request.scope["path"])
    return re.sub(r":.*", "", path, flags=re.DOTALL)


async def _keep(visit: Visit, form: UnsentForm | None) -> str:
    """Returns the address of the page that the form was on, which will show its text again."""
    came_from = re.sub(r"^https?://[^/]*", "", visit.request.headers.get("referer", ""))
    path, _, query = (own_address(came_from) or visit.address).partition("?")
    pairs = [pair for pair in parse_qsl(query) if pair[0] != "unsent"]
    if form:
        pairs.append(("unsent", await visit.sessions.keep(visit.token, form)))
    return f"{path}?{urlencode(pairs)}" if pairs else path
