"""The pages that take files in: for a new case, or as a case's late documents."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from starlette.exceptions import HTTPException
from starlette.responses import Response

from analysts.documents import Document
from analysts.documents.limits import MAX_FILE_BYTES, MAX_FILES
from analysts.findings.model import few
from router.cases.index import clean_name
from router.desk import case
from router.desk.uploads import Deliver, File, Upload, distinct, new_id
from router.desk.visit import Visit, redirect
from router.desk.wording import words
from router.router import Router
from threads.errors import InputError, ServiceError
from threads.records import now

PATIENCE_SECONDS = 1.5
"""Files that are read within this time lead straight to their case."""


async def form(visit: Visit, status: int = 200) -> Response:
    """For a new case or, under a case's address, for its late documents."""
    earlier = _found(visit, visit.text("upload"))
    return await _form(visit, status, earlier, visit.case)


async def send(visit: Visit) -> Response:
    try:
        return await (_add if visit.case else _start)(visit)
    except (InputError, ServiceError) as error:
        visit.error = str(error)
        return await form(visit, 400)


async def upload(visit: Visit) -> Response:
    """Its progress while it is read, its form again if it is held, and then its case."""
    found = _upload(visit)
    if found.state == "delivered":
        return redirect(f"/cases/{found.case}")
    if found.state == "held":
        visit.typed, visit.error = visit.typed or dict(found.typed), visit.error or found.error
        return await _form(visit, 200, found, found.case)
    return await visit.render("upload.html", upload=found, now=now())


async def live(visit: Visit) -> Response:
    if (found := _upload(visit)).state != "reading":
        return Response(status_code=204)
    return await visit.render("reading.html", upload=found, now=now())


async def discard(visit: Visit) -> Response:
    visit.arrivals.discard(found := _upload(visit))
    return redirect(f"/cases/{found.case}" if found.case else "/")


async def _form(visit: Visit, status: int, earlier: Upload | None, case_id: str) -> Response:
    held = earlier if earlier and earlier.state == "held" else None
    if case_id:
        about = await case.heading(visit, await visit.cases.file_async(case_id, threads=False))
    else:
        teams, sees = visit.teams, visit.user.sees
        about = {
            "teams": [team for team in teams.offered if sees(team.name)],
            "refused": {name: why for name, why in teams.refused.items() if sees(name)},
        }
    return await visit.render(
        "add.html" if case_id else "new.html",
        status,
        held=held,
        upload_id=held.id if held else new_id(),
        most_bytes=MAX_FILE_BYTES,
        most_files=MAX_FILES,
        **about,
    )


async def _add(visit: Visit) -> Response:
    """It takes no revision: others may well correct the case while scans are being read."""
    file, files, by = await case.opened(visit), await _files(visit), visit.name()
    router, choice = visit.teams.of(file), visit.text("replaces")
    has = {source.name: source.sha256 for source in file.result.documents}
    if not files:
        raise InputError("There is nothing to add. Choose a file.")
    if {each.digest for each in files} <= {*has.values()}:
        raise InputError("The case has these files already, so nothing was added.")

    async def deliver(documents: Sequence[Document]) -> str:
        taken = [each.name for each in documents if has.get(each.name, each.sha256) != each.sha256]
        if taken and not choice:
            raise InputError(
                f"The case has a different {few(taken, ', ')} already, so nothing was added. "
                "Choose below whether to replace it or to keep both."
            )
        add = partial(
            router.add_async,
            visit.case,
            documents,
            replaces=choice.removeprefix("file:") if choice.startswith("file:") else None,
            keep_both=choice == "both",
            by=by,
            reason=visit.text("reason"),
        )
        return await visit.work.start(add)

    return await _send(visit, router.team.name, files, deliver)


async def _start(visit: Visit) -> Response:
    if visit.text("sample"):
        return await _try_sample(visit)
    router, files = _router(visit, visit.text("team")), await _files(visit)
    text = visit.text("text") if visit.text("text").strip() else None
    goal, name = visit.text("goal").strip() or None, clean_name(visit.text("name"))
    if not (files or text or goal):
        raise InputError("There is nothing to work on. Add a file, or paste some text.")

    async def deliver(documents: Sequence[Document]) -> str:
        analyze = partial(router.analyze_async, documents, text=text, goal=goal, name=name)
        return await visit.work.start(analyze)

    return await _send(visit, router.team.name, files, deliver)


async def _try_sample(visit: Visit) -> Response:
    """What was chosen or typed may be a customer's, and never joins what is made up."""
    team, _, chosen = visit.text("sample").rpartition("/")
    router = _router(visit, team or visit.text("team"))
    sample = router.team.sample(chosen if team else None)
    analyze = partial(router.analyze_async, sample, name=f"Sample: {words(sample.stem)}")
    return redirect(f"/cases/{await visit.work.start(analyze)}")


def _router(visit: Visit, team: str) -> Router:
    if not visit.user.sees(team):
        raise InputError("Choose one of the teams on this page.")
    return visit.teams.named(team)


async def _files(visit: Visit) -> list[File]:
    """Those that are kept from the last try, and those that were sent now."""
    earlier = _found(visit, visit.text("upload"))
    kept = [name.removeprefix("keep.") for name in visit.typed if name.startswith("keep.")]
    if kept and not (earlier and earlier.state != "discarded"):
        raise InputError("The files that were kept are gone, so nothing was saved. Add them again.")
    sent = await asyncio.to_thread(
        lambda: [File.of(each.filename or "", each.file.read()) for each in visit.uploads]
    )
    return distinct([*(f for f in (earlier.files if earlier else ()) if f.digest in kept), *sent])


async def _send(visit: Visit, team: str, files: list[File], go: Deliver) -> Response:
    id = visit.text("upload") if re.fullmatch("[0-9a-f]{24}", visit.text("upload")) else new_id()
    sent = Upload(id, team, visit.case, visit.typed, files)
    if (begun := visit.arrivals.begin(sent, go)) is not sent:
        where = f"/cases/{begun.case}" if begun.state == "delivered" else f"/uploads/{begun.id}"
        return redirect(f"{where}?again=yes")
    with suppress(TimeoutError):
        await asyncio.wait_for(sent.settled.wait(), PATIENCE_SECONDS)
    return redirect(f"/uploads/{sent.id}")


def _found(visit: Visit, id: str) -> Upload | None:
    found = visit.arrivals.find(id)
    return found if found and visit.user.sees(found.team) else None


def _upload(visit: Visit) -> Upload:
    found = _found(visit, visit.path["upload"])
    if not found or found.state == "discarded":
        raise HTTPException(
            404,
            "These files are no longer here: they were discarded, or the server was restarted. "
            "If their case is not in the queue, send them again.",
        )
    return found
