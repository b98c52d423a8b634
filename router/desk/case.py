"""The pages of one case."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from starlette.exceptions import HTTPException
from starlette.responses import Response

from analysts.documents import Document, page_image
from analysts.findings import Record
from router.desk.citation import MarkedPage, Position, mark, position_of
from router.desk.focus import Focus, focus_of
from router.desk.setbacks import setback_of
from router.desk.tracing import Trace
from router.desk.visit import Visit
from router.desk.wording import called
from router.export import CaseFile, made
from router.export.addresses import values_of
from router.results import Change, Source
from threads.errors import InputError, NotFoundError
from threads.records import now

_DOWNLOADS = {
    "html": ("html", "text/html"),
    "markdown": ("md", "text/markdown"),
    "json": ("json", "application/json"),
}


async def page(visit: Visit, status: int = 200) -> Response:
    """The case, with what its address chooses beside it. The script asks for that part alone."""
    file, query = await opened(visit), visit.request.query_params
    about = await heading(visit, file) | _progress(visit, file)
    if file.status == "running":
        return await visit.render("working.html", status, **about)
    trace = Trace(file)
    try:
        focus = await asyncio.to_thread(focus_of, file, trace, visit.path, query.get("of", ""))
    except NotFoundError:
        # It may have gone with the very change that was just made, or that was in the way.
        if not (visit.error or "saved" in query):
            raise
        focus = focus_of(file, trace, {}, "")
    if turned := re.fullmatch(r"([0-9]{1,6})\.([0-9]{1,6})", query.get("at", "")):
        focus = replace(focus, position=(int(turned[1]), int(turned[2])))
    position = focus.position
    return await visit.render(
        "pane.html" if "x-pane" in visit.request.headers else "case.html",
        status,
        **about,
        trace=trace,
        focus=focus,
        marked=position and await _marked(visit, file, position, focus),
        held=_records_on(file, position),
        starts=sorted(dict(_starts(file)).items()),
        setback=setback_of(file),
        preview=await _preview(visit, file) if focus.panel == "recheck" else [],
        has_model=visit.teams.has_model,
        reviewers=await reviewers(visit, file.result.team) if focus.panel == "assign" else [],
    )


async def live(visit: Visit) -> Response:
    """How far a running case has come, or no content once it has stopped."""
    file = await opened(visit)
    if file.status != "running" and not file.is_answering:
        return Response(status_code=204)
    return await visit.render("live.html", 200, file=file, **_progress(visit, file))


async def export(visit: Visit) -> Response:
    format = visit.path["format"]
    text = await visit.cases.export_async(visit.case, format)
    suffix, media_type = _DOWNLOADS[format]
    headers = {"content-disposition": f'attachment; filename="{visit.case}.{suffix}"'}
    return Response(text.encode(errors="replace"), 200, headers, media_type)


async def thread(visit: Visit) -> Response:
    file = await visit.cases.file_async(visit.case)
    for transcript in file.threads:
        if transcript.thread_id == visit.path["thread"]:
            return await visit.render(
                "thread.html", 200, transcript=transcript, **await heading(visit, file)
            )
    raise NotFoundError("thread", visit.path["thread"])


async def image(visit: Visit) -> Response:
    sources = (await visit.cases.record_async(visit.case)).documents
    stored = await _document(visit, sources, visit.path["document"])
    picture = await asyncio.to_thread(page_image, stored, visit.path["page"])
    if picture is None:
        raise HTTPException(404, f"{stored.name} has no picture of its pages.")
    return Response(picture, media_type="image/png" if b"PNG" in picture[:4] else "image/jpeg")


async def made_file(visit: Visit) -> Response:
    """One that the case's tools made, as a download."""
    name = visit.path["name"]
    data = await visit.cases.read_async(visit.case, name)
    return Response(data, 200, made.attachment(name), made.OPAQUE)


async def made_picture(visit: Visit) -> Response:
    """One that the case's tools made, as a fresh copy."""
    data = await visit.cases.read_async(visit.case, visit.path["name"])
    if not (shown := await asyncio.to_thread(made.preview, data)):
        raise HTTPException(404, "This file is no picture that can be shown.")
    return Response(shown, media_type="image/png")


async def opened(visit: Visit) -> CaseFile:
    return await visit.cases.file_async(visit.case, threads=False)


async def heading(visit: Visit, file: CaseFile) -> dict[str, object]:
    """What every page of a case is given."""
    return {
        "file": file,
        "url": f"/cases/{file.result.case_id}",
        "listed": await visit.cases.summary_async(file.result.case_id),
        "obstacle": visit.teams.obstacle(file),
        "is_sample": visit.teams.has_sample(file),
    }


async def reviewers(visit: Visit, team: str) -> list[str]:
    users = await visit.accounts.users_async()
    return [user.name for user in users if user.may("reviewer") and user.sees(team)]


async def _preview(visit: Visit, file: CaseFile) -> Sequence[Change] | str:
    """What a recheck would change, or why there can be none."""
    try:
        team = visit.teams.of(file).team
        return (await visit.cases.recheck_async(file.result.case_id, team, dry_run=True)).changes
    except InputError as error:
        return str(error)


def _progress(visit: Visit, file: CaseFile) -> dict[str, object]:
    """Of work in another process, only the case's own start is known."""
    run = visit.work.run(file.result.case_id)
    return {
        "activity": run.activity if run else {},
        "seconds": now() - (run.started_at if run else file.created_at),
        "silence": now() - run.heard_at if run else 0,
    }


async def _marked(visit: Visit, file: CaseFile, at: Position, focus: Focus) -> MarkedPage:
    stored = await _document(visit, file.result.documents, at[0])
    others = [value for record in _records_on(file, at) for value in values_of(record)]
    others += ((finding.name, finding) for finding in file.own_findings)
    return await asyncio.to_thread(mark, file, at, stored, focus.values, others)


def _records_on(file: CaseFile, at: Position | None) -> list[Record]:
    return [
        record
        for record in file.result.records
        if at in (position_of(file, place) for place in (*record.places, *record.copies))
    ]


def _starts(file: CaseFile) -> Iterator[tuple[Position, str]]:
    """The pages to offer a jump to."""
    sources = file.result.documents
    yield from (((position, 1), source.name) for position, source in enumerate(sources, 1))
    for record in reversed(file.result.records):
        if record.places and (at := position_of(file, record.places[0])):
            yield at, f"{called(record.name)} · {sources[at[0] - 1].name}, page {at[1]}"


async def _document(visit: Visit, sources: Sequence[Source], position: int) -> Document:
    if not 1 <= position <= len(sources):
        raise NotFoundError("document", str(position))
    return (await visit.cases.documents_async(visit.case, sources[position - 1].name))[0]
