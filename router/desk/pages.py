"""The pages over many cases: the queue, and the summary."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from router.accounts.sessions import derived
from router.cases.listing import AWAITING, CaseFilter, Period, Queue
from router.desk.uploads import Upload
from router.desk.visit import Visit, redirect

_FILTERS = ("search", "team", "since", "until", "status")
_LONGEST_FILTER = 200
_BAD_DAY = "This is not a day that can be used, so it is ignored. Write one such as 2026-03-04."


@dataclass(frozen=True)
class _View:
    title: str
    wanted: CaseFilter
    is_own: bool = False

    def count(self, queue: Queue) -> int:
        if self.is_own:
            return queue.mine
        if self.wanted.assignee == "":
            return queue.unassigned
        stages = AWAITING if self.wanted.awaiting else [self.wanted.stage]
        return sum(n for stage, n in queue.stages.items() if stage in stages or None in stages)


_VIEWS = {
    "todo": _View("To do", CaseFilter(awaiting=True)),
    "mine": _View("Mine", CaseFilter(awaiting=True), is_own=True),
    "unassigned": _View("Unassigned", CaseFilter(awaiting=True, assignee="")),
    "waiting": _View("Waiting for documents", CaseFilter(stage="waiting")),
    "working": _View("With the team", CaseFilter(stage="working")),
    "decided": _View("Decided", CaseFilter(stage="decided")),
    "all": _View("All", CaseFilter()),
}


@dataclass(frozen=True)
class _Asked:
    """What a query string asks for. A part of it that makes no sense is noted and left out."""

    given: dict[str, str]
    notes: dict[str, str]
    view: str
    page: int
    wanted: CaseFilter


async def queue(visit: Visit) -> Response:
    """With no query, it is the queue as this person last had it."""
    if not visit.request.query_params and (place := _place(visit)):
        return redirect(f"/?{urlencode(place)}")
    asked = _asked(visit, visit.request.query_params)
    found = await visit.cases.queue_async(asked.wanted, asked.page, me=visit.actor.name)
    response = await visit.render(
        "queue.html", queue=found, asked=asked, views=_VIEWS, uploads=_uploads(visit)
    )
    if visit.request.query_params:
        given = {name: text for name, text in asked.given.items() if name not in asked.notes}
        place = given | {"view": asked.view, "page": str(found.page)}
        response.set_cookie(_cookie(visit), urlencode(place), secure=visit.is_secure, httponly=True)
    return response


async def arriving(visit: Visit) -> Response:
    """The queue's uploads, or no content once none is being read."""
    if not any(upload.state == "reading" for upload in _uploads(visit)):
        return Response(status_code=204)
    return await visit.render("arriving.html", uploads=_uploads(visit))


async def next_case(visit: Visit) -> Response:
    """The next in this person's queue that nobody else has taken."""
    asked = _asked(visit, _place(visit))
    wanted = asked.wanted.but(free_for=visit.actor.name)
    if found := await visit.cases.next_async(wanted, after=visit.case):
        return redirect(f"/cases/{found.id}")
    return redirect(f"/?{urlencode(asked.given | {'view': asked.view, 'last': 'yes'})}")


async def summary(visit: Visit) -> Response:
    query = visit.request.query_params
    asked = _asked(visit, {name: query.get(name, "") for name in ("team", "since", "until")})
    wanted = asked.wanted.but(awaiting=False)
    totals, listed = await visit.cases.totals_async(wanted), await visit.cases.queue_async(wanted)
    return await visit.render("summary.html", totals=totals, asked=asked, teams=listed.teams)


async def nowhere(visit: Visit) -> Response:
    raise HTTPException(404, "There is no page at this address.")


def _asked(visit: Visit, query: Mapping[str, str]) -> _Asked:
    given = {name: query[name][:_LONGEST_FILTER] for name in _FILTERS if query.get(name)}
    notes: dict[str, str] = {}
    try:
        Period.model_validate(given)
    except ValidationError as error:
        notes = {str(fault["loc"][0]): _BAD_DAY for fault in error.errors()}
    filters = CaseFilter.model_validate({n: text for n, text in given.items() if n not in notes})
    if filters.since and filters.until and filters.until < filters.since:
        notes["until"] = "This is before the first day, so it is ignored."
        filters = filters.but(until=None)
    # Whoever looks for a case wants it found, wherever it stands.
    usual = "all" if filters.search or filters.status else "todo"
    name = query.get("view", "") if query.get("view") in _VIEWS else usual
    view, page = _VIEWS[name], query.get("page", "")[:9]
    wanted = filters.but(
        stage=view.wanted.stage,
        awaiting=view.wanted.awaiting,
        # With the server's key, nothing is one's own until one has given a name.
        assignee=(visit.actor.name or " ") if view.is_own else view.wanted.assignee,
        teams=visit.user.teams,
    )
    return _Asked(given, notes, name, int(page) if page.isdecimal() else 1, wanted)


def _cookie(visit: Visit) -> str:
    """Apart from the session's, so that it outlasts one; and each person's own."""
    return f"{visit.cookie}_queue_{derived(visit.user.name, 'queue')[:8]}"


def _place(visit: Visit) -> dict[str, str]:
    return dict(parse_qsl(visit.request.cookies.get(_cookie(visit), "")))


def _uploads(visit: Visit) -> list[Upload]:
    is_theirs = visit.user.may("reviewer")
    return [each for each in visit.arrivals.open() if is_theirs and visit.user.sees(each.team)]
