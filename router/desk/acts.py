"""What people do to a case. An act that is refused shows its page again, with what was typed."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypedDict
from urllib.parse import quote, urlencode

from starlette.responses import Response

from router.desk import case
from router.desk.visit import Visit, redirect
from router.export.addresses import free_address
from router.results import Decision
from router.router import Router
from router.server.background import Call
from threads.errors import ConflictError, InputError, NotFoundError, ServiceError

Act = Callable[[Visit], Awaitable[str | None]]
"""Does something, and returns the address to go to next, unless that is the case's own."""

_DECISIONS: dict[str, Decision] = {"approve": "approved", "reject": "rejected"}


class _Signed(TypedDict):
    by: str
    reason: str
    revision: int


async def on_case(visit: Visit) -> Response:
    if not (act := _ACTS.get(visit.text("act"))):
        raise InputError("The form does not say what to do. Reload the page, and try again.")
    try:
        return redirect(await act(visit) or f"/cases/{visit.case}")
    except NotFoundError:
        raise
    except (InputError, ServiceError) as error:
        visit.error = str(error)
        return await case.page(visit, 409 if isinstance(error, ConflictError) else 400)


async def _sign_off(visit: Visit) -> None:
    await visit.cases.sign_off_async(visit.case, _decision(visit), **_signed(visit))


async def _reopen(visit: Visit) -> None:
    await visit.cases.reopen_async(visit.case, **_signed(visit))


async def _waive(visit: Visit) -> str:
    check, withdraw = visit.text("check"), visit.text("act") == "withdraw"
    await visit.cases.waive_async(visit.case, check, withdraw=withdraw, **_signed(visit))
    return _in_place(visit)


async def _recheck(visit: Visit) -> None:
    team = visit.teams.of(await case.opened(visit)).team
    await visit.cases.recheck_async(visit.case, team, **_signed(visit))


async def _stop(visit: Visit) -> None:
    """Neither this nor resuming waits for a name to be typed."""
    await visit.cases.cancel_async(visit.case, by=visit.actor.name or None)


async def _take(visit: Visit) -> None:
    await visit.cases.assign_async(visit.case, visit.name(), expected=visit.text("expected"))


async def _assign(visit: Visit) -> None:
    to, team = visit.text("to"), (await visit.cases.summary_async(visit.case)).team
    if to and visit.user.name and to not in await case.reviewers(visit, team):
        raise InputError(f"{to} cannot review this team’s cases. Choose someone else.")
    await visit.cases.assign_async(visit.case, to, expected=visit.text("expected"))


async def _rename(visit: Visit) -> None:
    await visit.cases.rename_async(visit.case, visit.text("name"))


async def _correct(visit: Visit) -> str:
    await _save(visit, visit.text("field"), visit.text("value"))
    return _in_place(visit)


async def _replace_list(visit: Visit) -> str:
    items = [line for line in visit.text("value").splitlines() if line.strip()]
    await _save(visit, visit.text("field"), "; ".join(items) or "none")
    return _in_place(visit)


async def _add_item(visit: Visit) -> str:
    address = await _add(visit, visit.text("value"))
    return f"/cases/{visit.case}/findings/{quote(address)}/1?saved=yes"


async def _add_cells(visit: Visit) -> str:
    """A row, or a record."""
    cells = [
        f"{name.removeprefix('cell.')}={value}"
        for name, value in visit.typed.items()
        if name.startswith("cell.") and value.strip()
    ]
    if not cells:
        raise InputError("Fill in at least one value.")
    address = await _add(visit, "; ".join(cells))
    return f"/cases/{visit.case}/records/{quote(address.partition('.')[0])}?saved=yes"


async def _add(visit: Visit, value: str) -> str:
    """The place is found now: by the time a form is sent, another person may have filled it."""
    result = (await case.opened(visit)).result
    await _save(visit, address := free_address(result, visit.text("field")), value)
    return address


async def _save(visit: Visit, address: str, value: str) -> None:
    await visit.cases.correct_async(visit.case, {address: value}, **_signed(visit))


def _in_place(visit: Visit) -> str:
    return f"{visit.here}?{urlencode({**visit.request.query_params, 'saved': 'yes'})}"


async def _answer(visit: Visit) -> None:
    by, answer, question = visit.name(), visit.text("answer").strip(), visit.text("question")
    approve = _decision(visit) == "approved" if "decision" in visit.typed else None
    await _go_on(
        visit, Router.answer_async, answer=answer, approve=approve, question=question, by=by
    )


async def _follow_up(visit: Visit) -> str:
    await _go_on(visit, Router.chat_async, message=visit.text("message"))
    return f"/cases/{visit.case}#ask"


async def _resume(visit: Visit) -> None:
    await _go_on(visit, Router.resume_async, by=visit.actor.name or None)


async def _go_on(visit: Visit, act: Call, **details: object) -> None:
    """Have the case's router act in the background, if the case is as this person saw it."""
    router = visit.teams.of(await case.opened(visit))
    await visit.work.start(partial(act, router, visit.case, **details, revision=_revision(visit)))


def _signed(visit: Visit) -> _Signed:
    return _Signed(by=visit.name(), reason=visit.text("reason"), revision=_revision(visit))


def _decision(visit: Visit) -> Decision:
    decision = _DECISIONS.get(visit.text("decision"))
    if decision is None:
        raise InputError("Choose whether to approve or to reject.")
    return decision


def _revision(visit: Visit) -> int:
    try:
        return int(visit.text("revision"))
    except ValueError:
        raise InputError("The form lacks the case’s revision. Send it again.") from None


_ACTS: dict[str, Act] = {
    "sign-off": _sign_off,
    "reopen": _reopen,
    "waive": _waive,
    "withdraw": _waive,
    "recheck": _recheck,
    "stop": _stop,
    "take": _take,
    "assign": _assign,
    "rename": _rename,
    "correct": _correct,
    "remove": _correct,
    "confirm": _correct,
    "sort": _correct,
    "replace-list": _replace_list,
    "add-item": _add_item,
    "add": _add_cells,
    "answer": _answer,
    "follow-up": _follow_up,
    "resume": _resume,
}
