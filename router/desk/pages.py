"""What the desk shows."""

import asyncio

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from analysts.documents import Document, page_image
from analysts.documents.limits import MAX_FILE_BYTES
from analysts.findings import Finding
from router.cases.listing import CaseFilter
from router.desk.citation import MarkedPage, cited, mark, place_of
from router.desk.visit import Visit
from router.export import CaseFile
from router.export.addresses import findings_at
from threads.errors import InputError, NotFoundError

_DOWNLOADS = {
    "html": ("html", "text/html"),
    "markdown": ("md", "text/markdown"),
    "json": ("json", "application/json"),
}


class _QueueQuery(CaseFilter):
    page: int = 1


async def queue(visit: Visit) -> Response:
    params = visit.request.query_params
    given = {name: params[name] for name in _QueueQuery.model_fields if params.get(name)}
    try:
        wanted = _QueueQuery.model_validate(given)
    except ValidationError as error:
        name = error.errors()[0]["loc"][0]
        form = "a whole number" if name == "page" else "a day such as 2026-03-04"
        raise InputError(f"`{name}` must be {form}. Go back, and change it.") from None
    given.pop("page", None)
    found = await visit.cases.queue_async(wanted, wanted.page)
    return await visit.render("queue.html", queue=found, given=given)


async def new_case(visit: Visit, status: int = 200) -> Response:
    teams, refused = visit.teams.offered, visit.teams.refused
    return await visit.render(
        "new.html", status, teams=teams, refused=refused, most_bytes=MAX_FILE_BYTES
    )


async def case(visit: Visit, status: int = 200) -> Response:
    file = await opened(visit)
    activity = visit.work.activity(file.result.case_id)
    obstacle = visit.teams.obstacle(file)
    return await visit.render(
        "case.html",
        status,
        file=file,
        activity=activity,
        obstacle=obstacle,
        has_model=visit.teams.has_model,
    )


async def live(visit: Visit) -> Response:
    """The tree of a running case, or no content once it has stopped."""
    file = await opened(visit)
    if file.status != "running":
        return Response(status_code=204)
    activity = visit.work.activity(file.result.case_id)
    return await visit.render("live.html", file=file, activity=activity)


async def export(visit: Visit) -> Response:
    format = visit.path["format"]
    record = await visit.cases.record_async(visit.path["case"])
    text = await visit.cases.export_async(record.id, format)
    suffix, media_type = _DOWNLOADS[format]
    headers = {"content-disposition": f'attachment; filename="{record.id}.{suffix}"'}
    return Response(text.encode(errors="replace"), 200, headers, media_type)


async def thread(visit: Visit) -> Response:
    file = await visit.cases.file_async(visit.path["case"])
    for transcript in file.threads:
        if transcript.thread_id == visit.path["thread"]:
            return await visit.render("thread.html", file=file, transcript=transcript)
    raise NotFoundError("thread", visit.path["thread"])


async def finding(visit: Visit, status: int = 200) -> Response:
    """Where documents disagree, several findings have one name."""
    file, name, nth = await opened(visit), visit.path["name"], visit.path["nth"]
    named = findings_at(file.result, name)
    if not named:
        if visit.error:
            return await case(visit, status)
        raise NotFoundError("finding", name)
    shown = named[min(nth, len(named)) - 1]
    # A value that was not found is looked for on the first page of its record.
    starts = (
        r.places[0] for r in file.result.records if r.places and name.startswith(f"{r.name}.")
    )
    place = place_of(file, cited(shown) if cited(shown).document else next(starts, shown))
    marked = await _marked(visit, file, *place, cited(shown)) if place else None
    return await visit.render(
        "finding.html", status, file=file, address=name, finding=shown, marked=marked
    )


async def record(visit: Visit, status: int = 200) -> Response:
    """A record by its name, or by a kind's name the form for a new one."""
    file, name = await opened(visit), visit.path["name"]
    shown = next((each for each in file.result.records if each.name == name), None)
    if not (shown or name in file.kinds):
        if visit.error:
            return await case(visit, status)
        raise NotFoundError("record", name)
    return await visit.render(
        "record.html",
        status,
        file=file,
        address=name,
        record=shown,
        kind=file.kinds.get(shown.kind if shown else name),
        places=[at for place in (shown.places if shown else ()) if (at := place_of(file, place))],
    )


async def document(visit: Visit, status: int = 200) -> Response:
    file = await opened(visit)
    marked = await _marked(visit, file, visit.path["document"], visit.path["page"])
    held = [
        record
        for record in file.result.records
        if (marked.position, marked.page.number)
        in (place_of(file, at) for at in (*record.places, *record.copies))
    ]
    return await visit.render("document.html", status, file=file, marked=marked, held=held)


async def image(visit: Visit) -> Response:
    stored = await _document(visit, await opened(visit), visit.path["document"])
    picture = await asyncio.to_thread(page_image, stored, visit.path["page"])
    if picture is None:
        raise HTTPException(404, f"{stored.name} has no picture of its pages.")
    return Response(picture, media_type="image/png" if b"PNG" in picture[:4] else "image/jpeg")


async def nowhere(visit: Visit) -> Response:
    raise HTTPException(404, "There is no page at this address.")


async def opened(visit: Visit) -> CaseFile:
    return await visit.cases.file_async(visit.path["case"], threads=False)


async def _marked(
    visit: Visit, file: CaseFile, position: int, number: int, finding: Finding | None = None
) -> MarkedPage:
    stored = await _document(visit, file, position)
    return await asyncio.to_thread(mark, position, stored, number, finding, file.masked)


async def _document(visit: Visit, file: CaseFile, position: int) -> Document:
    sources = file.result.documents
    if not 1 <= position <= len(sources):
        raise NotFoundError("document", str(position))
    return (await visit.cases.documents_async(file.result.case_id, sources[position - 1].name))[0]
