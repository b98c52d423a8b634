"""What people do at the desk. An act that is refused shows its page again, with what was typed."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from pathlib import PureWindowsPath

from starlette.datastructures import UploadFile
from starlette.responses import Response

from analysts.documents import Document, read_bytes
from router.cases.inputs import Input, clean_message
from router.desk import pages
from router.desk.visit import Visit, redirect
from router.export.addresses import free_address
from router.results import Decision, Result
from router.router import Router
from threads.errors import ConflictError, InputError, NotFoundError, ServiceError

Act = Callable[[Visit], Awaitable[str]]
"""Does something, and returns the path to go to next."""

_DECISIONS: dict[str, Decision] = {"approve": "approved", "reject": "rejected"}


async def start(visit: Visit) -> Response:
    return await _attempt(visit, _start, pages.new_case)


async def correct(visit: Visit) -> Response:
    return await _attempt(visit, _correct, pages.finding)


async def change_record(visit: Visit) -> Response:
    act = _add if visit.text("act").startswith("add") else _correct
    return await _attempt(visit, act, pages.record)


async def sort_page(visit: Visit) -> Response:
    return await _attempt(visit, _correct, pages.document)


async def on_case(visit: Visit) -> Response:
    acts = {"sign-off": _sign_off, "answer": _answer, "follow-up": _follow_up, "resume": _resume}
    if visit.text("act") not in acts:
        raise InputError("The form does not say what to do. Reload the page, and try again.")
    return await _attempt(visit, acts[visit.text("act")], pages.case)


async def _attempt(
    visit: Visit, act: Act, page: Callable[[Visit, int], Awaitable[Response]]
) -> Response:
    try:
        return redirect(await act(visit))
    except NotFoundError:
        raise
    except (InputError, ServiceError) as error:
        visit.error = str(error)
        return await page(visit, 409 if isinstance(error, ConflictError) else 400)


async def _start(visit: Visit) -> str:
    router = visit.teams.named(visit.text("team"))
    inputs: list[Input] = [*await asyncio.to_thread(_read, visit.uploads)]
    if visit.text("sample"):
        inputs.append(router.team.sample())
    text = visit.text("text") if visit.text("text").strip() else None
    goal = visit.text("goal").strip() or None
    case = await visit.work.start(
        lambda hear: router.analyze_async(inputs, text=text, goal=goal, on_event=hear)
    )
    return f"/cases/{case}"


def _read(uploads: Sequence[UploadFile]) -> list[Document]:
    """A client's name for a file only ever labels it. Some send a whole path, of either kind."""
    return [
        document
        for upload in uploads
        for document in read_bytes(
            PureWindowsPath(upload.filename or "").name or "file", upload.file.read()
        )
    ]


async def _sign_off(visit: Visit) -> str:
    result = await visit.cases.sign_off_async(
        visit.path["case"],
        _decision(visit),
        by=_name(visit),
        reason=visit.text("reason"),
        revision=_revision(visit),
    )
    return f"/cases/{result.case_id}"


async def _correct(visit: Visit) -> str:
    return await _save(visit, visit.text("field"), visit.text("value"))


async def _add(visit: Visit) -> str:
    cells = [
        f"{name.removeprefix('cell.')}={value}"
        for name, value in visit.typed.items()
        if name.startswith("cell.") and value.strip()
    ]
    if not cells:
        raise InputError("Fill in at least one value.")
    address = free_address((await pages.opened(visit)).result, visit.text("field"))
    return await _save(visit, address, "; ".join(cells))


async def _save(visit: Visit, address: str, value: str) -> str:
    result = await visit.cases.correct_async(
        visit.path["case"],
        {address: value},
        by=_name(visit),
        reason=visit.text("reason"),
        revision=_revision(visit),
    )
    return f"/cases/{result.case_id}"


async def _answer(visit: Visit) -> str:
    by, answer, question = _name(visit), visit.text("answer").strip(), visit.text("question")
    approve = _decision(visit) == "approved" if "decision" in visit.typed else None
    return await _go_on(
        visit, Router.answer_async, answer, approve=approve, question=question, by=by
    )


async def _follow_up(visit: Visit) -> str:
    return await _go_on(visit, Router.chat_async, visit.text("message"))


async def _resume(visit: Visit) -> str:
    return await _go_on(visit, Router.resume_async)


async def _go_on(
    visit: Visit, act: Callable[..., Awaitable[Result]], *said: str, **details: object
) -> str:
    """Have the case's router act in the background, if the case is as this person saw it."""
    file = await pages.opened(visit)
    router, case, revision = visit.teams.of(file), file.result.case_id, _revision(visit)
    await visit.work.start(
        lambda hear: act(router, case, *said, **details, revision=revision, on_event=hear)
    )
    return f"/cases/{case}"


def _name(visit: Visit) -> str:
    assert visit.session
    visit.session.name = clean_message(visit.text("by"), "name")
    return visit.session.name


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
