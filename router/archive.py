"""`Cases`: all that is done with stored cases and needs no model."""

import asyncio
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import get_args

from analysts.documents import Document
from analysts.documents.masking import mask_documents
from analysts.findings import Correction
from analysts.journal import Journal
from analysts.tools import files
from personas.team import Team
from router.blocking import blocking
from router.cases import audit, store
from router.cases.acts import Cancelled, Reopened
from router.cases.cancelling import cancel
from router.cases.correcting import entries_for, names_pages
from router.cases.deciding import deletion_of, refuse_if_signed, signing, waiving
from router.cases.deletions import Deletion, deletions
from router.cases.history import as_of
from router.cases.inputs import clean_by, clean_message, clean_reason
from router.cases.listing import Listing
from router.cases.outcome import result_of
from router.cases.rechecking import Recheck, due_for, recheck
from router.cases.records import Case, Turns
from router.cases.store import Hold
from router.cases.transcript import Transcript, transcripts
from router.export import CaseFile, Format, made, render
from router.results import Decision, Result
from router.work.code import load_with_code
from threads.connection import open_service
from threads.errors import ConflictError, DamagedError, InputError, NotFoundError
from threads.providers.models import Models
from threads.service import CaseThreads, Service
from threads.store import rows
from threads.store.database import Lease, is_held
from threads.store.rows import Transaction

_ADDRESS = re.compile(r"[\w.\[\]]+")
"""Of a value. That of a page holds a file's name, which the audit log is not to have."""


class Cases(Listing):
    """A case is named by its id, the start of its id, or its key."""

    async def get_async(self, case: str, *, revision: int | None = None) -> Result:
        """With `revision`, the result as it was then, under the policy of that time."""
        record, journal, _ = await self._look(case, revision)
        return result_of(record, journal, running=record.status == "running")

    async def file_async(
        self, case: str, *, threads: bool = True, revision: int | None = None
    ) -> CaseFile:
        """All that is on record: the result, how it was made, and what people have done."""
        record, journal, held = await self._look(case, revision)
        file = CaseFile.of(record, journal, is_held=held)
        return file.but(threads=await self._transcripts(record, journal)) if threads else file

    async def export_async(
        self, case: str, format: Format = "markdown", *, revision: int | None = None
    ) -> str:
        file = await self.file_async(case, revision=revision)
        file = file.but(name=(await self.summary_async(file.result.case_id)).name)
        held = made.exported(file.result.every_file) if format == "html" else ()
        contents = {each.name: await self._content(file.result.case_id, each) for each in held}
        text = await asyncio.to_thread(render, file, format, contents)
        await audit.note(self._database, "exported", file.result.case_id, detail=format)
        return text

    async def read_async(self, case: str, name: str) -> bytes:
        """The bytes of one of `result.files`, or of a follow-up's."""
        result = await self.get_async(case)
        if not (file := next((each for each in result.every_file if each.name == name), None)):
            raise NotFoundError("file", name[:300])
        return await self._content(result.case_id, file)

    async def save_async(
        self, case: str, folder: str | Path, *, revision: int | None = None
    ) -> list[Path]:
        """Write out the files that the case's tools made. Nothing in the folder is replaced."""
        result, paths = await self.get_async(case, revision=revision), []
        for file in result.every_file:
            data = await self._content(result.case_id, file)
            paths.append(await asyncio.to_thread(files.save, Path(folder), file.name, data))
        await audit.note(self._database, "exported", result.case_id, detail="files")
        return paths

    async def record_async(self, case: str) -> Case:
        """What was asked, and the setup and persona versions that it ran with."""
        return await self._database.read(lambda tx: store.find(tx, case))

    async def documents_async(
        self, case: str, name: str | None = None, *, revision: int | None = None
    ) -> Sequence[Document]:
        return await self._database.read(
            lambda tx: store.load_documents(tx, store.find(tx, case).id, name, revision)
        )

    async def threads_async(self, case: str) -> Sequence[Transcript]:
        """The main thread, then each analyst's."""
        record, journal, _ = await self._look(case)
        return await self._transcripts(record, journal)

    async def sign_off_async(
        self,
        case: str,
        decision: Decision,
        *,
        by: str,
        reason: str = "",
        revision: int | None = None,
    ) -> Result:
        """Decide a case. With `revision`, only if nobody has changed it since that was read."""
        if decision not in get_args(Decision):
            raise InputError(f"A decision is `approved` or `rejected`, not {decision!r}.")
        by, reason = clean_message(by, "name"), clean_reason(reason, needed=decision == "rejected")
        async with store.hold(self._database, case, revision) as held:
            held.journal.stage(signing(_reviewable(held), held.journal, decision, by, reason))
            held.stage_act(decision, by)
            return await held.close()

    async def correct_async(
        self,
        case: str,
        values: Mapping[str, str],
        *,
        by: str,
        reason: str,
        revision: int | None = None,
    ) -> Result:
        """Replace values, keeping the originals. The case needs a new sign-off.

        A key is a field, a record's address such as `pay_stub[2].gross_pay`, or pages such as
        `packet.pdf pages 7-8`, whose value is the kind that they are to be read as.
        """
        by, reason = clean_message(by, "name"), clean_reason(reason, needed=True)
        corrections = [
            Correction(
                field=field.strip(), value=clean_message(value, "value"), by=by, reason=reason
            )
            for field, value in values.items()
        ]
        async with store.hold(self._database, case, revision) as held:
            _reviewable(held)
            documents = await held.documents() if any(map(names_pages, corrections)) else []
            if held.case.setup.mask:
                documents = await asyncio.to_thread(mask_documents, documents)
            entries = await asyncio.to_thread(entries_for, corrections, held.journal, documents)
            held.journal.stage(*entries)
            held.stage_act("corrected", by, " ".join(filter(_ADDRESS.fullmatch, values)))
            return await held.close()

    async def waive_async(
        self,
        case: str,
        check: str,
        *,
        by: str,
        reason: str,
        withdraw: bool = False,
        revision: int | None = None,
    ) -> Result:
        """Say that a check need not pass: one by its `id`, or all of one `name`."""
        by, reason = clean_message(by, "name"), clean_reason(reason, needed=True)
        async with store.hold(self._database, case, revision) as held:
            result = _reviewable(held)
            signed = result.sign_off or result.first_approval
            if withdraw or (signed and signed.decision == "rejected"):
                refuse_if_signed(result, signed)
            held.journal.stage(*waiving(held.journal, check, by, reason, withdraw=withdraw))
            held.stage_act("withdrew a waiver" if withdraw else "waived a check", by)
            return await held.close()

    async def reopen_async(
        self, case: str, *, by: str, reason: str, revision: int | None = None
    ) -> Result:
        """Set its sign-off aside, or send a case that needed none to a person after all."""
        by, reason = clean_message(by, "name"), clean_reason(reason, needed=True)
        async with store.hold(self._database, case, revision) as held:
            result = _reviewable(held)
            if not (result.sign_off or result.first_approval or result.status == "completed"):
                raise ConflictError(f"{result.case_id} is open already: nobody has decided it.")
            held.journal.stage(Reopened(key=str(held.journal.length), by=by, reason=reason))
            held.stage_act("reopened", by)
            return await held.close()

    async def recheck_async(
        self,
        case: str,
        team: Team | str | Path | None = None,
        *,
        by: str | None = None,
        reason: str = "",
        dry_run: bool = False,
        revision: int | None = None,
    ) -> Result:
        """Apply the team's present figures and checks. `changes` says what came of it.

        The team is loaded from where the case had it, unless it is given.
        """
        by, reason = clean_by(by), clean_reason(reason, needed=False)
        if not isinstance(team, Team):
            source = team or (await self.record_async(case)).setup.source
            team = await asyncio.to_thread(load_with_code, source)
        record, journal, _ = await self._look(case)
        seen = Hold(record, Lease(self._database), journal)  # With no lease, it is in nobody's way.
        if not due_for(record, journal, team):
            return seen.result.but(changes=[])
        if dry_run:
            before = _reviewable(seen)
            return await recheck(seen, team, by, reason) or before
        async with store.hold(self._database, case, revision) as held:
            _reviewable(held)
            if await recheck(held, team, by, reason):
                held.stage_act("rechecked", by)
            return await held.close()

    async def recheck_all_async(
        self,
        cases: Iterable[str] | None = None,
        team: Team | str | Path | None = None,
        *,
        status: str | None = None,
        by: str | None = None,
        reason: str = "",
        dry_run: bool = False,
    ) -> Sequence[Recheck]:
        """These cases, or all, or all of the team. One that cannot be rechecked stops no other."""
        load = cache(load_with_code)
        given = await asyncio.to_thread(load, team) if isinstance(team, str | Path) else team
        if cases is None:
            name = given.name if given else None
            chosen = list(await self.list_async(status=status, team=name, limit=2**31 - 1))[::-1]
        else:
            chosen = [await self.summary_async(case) for case in cases]
        done = []
        for each in (each for each in chosen if status in (None, each.status)):
            row = Recheck(case_id=each.id, key=each.key, name=each.name, changes=[])
            try:
                source = (await self.record_async(each.id)).setup.source
                own = given or await asyncio.to_thread(load, source)
                result = await self.recheck_async(
                    each.id, own, by=by, reason=reason, dry_run=dry_run
                )
                done.append(row.but(changes=result.changes))
            except (InputError, DamagedError) as error:
                done.append(row.but(skipped=str(error)))
        return done

    async def cancel_async(self, case: str, *, by: str | None = None, reason: str = "") -> Result:
        """Stop a case that runs or waits, in any process. What it has finished is kept."""
        request = Cancelled(key="", by=clean_by(by), reason=clean_reason(reason, needed=False))
        result = await cancel(self._database, case, request, self._threads)
        await audit.note(self._database, "cancelled", result.case_id, request.by)
        return result

    async def delete_async(self, case: str, *, by: str | None = None, reason: str = "") -> str:
        """Remove a case with its documents, threads and reports. Returns its id.

        Of a case that was ever signed, `deletions` keeps who signed it and who deleted it.
        """
        by, reason = clean_by(by), clean_reason(reason, needed=False)
        try:
            async with store.hold(self._database, case) as held:
                id, deletion = held.case.id, deletion_of(held.case, held.journal, by, reason)
                await self._threads(held).delete()
                await held.lease.write(lambda tx: store.delete(tx, id, deletion))
        except DamagedError:
            lease = Lease(self._database)
            id = await self._database.write(
                lambda tx: store.delete_damaged(tx, lease, case, by, reason)
            )
        await audit.note(self._database, "deleted", id, by)
        await self._database.scrub()
        return id

    async def deletions_async(self, case: str | None = None) -> Sequence[Deletion]:
        """The signed cases that were deleted, newest first: all, or those of this id or key."""
        return await self._database.read(lambda tx: deletions(tx, case))

    get = blocking(get_async)
    file = blocking(file_async)
    export = blocking(export_async)
    read = blocking(read_async)
    save = blocking(save_async)
    record = blocking(record_async)
    documents = blocking(documents_async)
    threads = blocking(threads_async)
    sign_off = blocking(sign_off_async)
    correct = blocking(correct_async)
    waive = blocking(waive_async)
    reopen = blocking(reopen_async)
    recheck = blocking(recheck_async)
    recheck_all = blocking(recheck_all_async)
    cancel = blocking(cancel_async)
    delete = blocking(delete_async)
    deletions = blocking(deletions_async)

    async def _look(self, case: str, revision: int | None = None) -> tuple[Case, Journal, bool]:
        """The case, its journal, and whether a living process is working on it."""

        def work(tx: Transaction) -> tuple[Case, Journal, bool]:
            record, lease = store.find(tx, case), Lease(self._database)
            running, journal = record.status == "running", Journal.load(tx, record.id, lease)
            if revision is not None and revision != Turns(journal).revision:
                then = Journal.load(tx, record.id, lease, revision)
                return as_of(record, journal, then, revision), then, True
            if running and not record.setup.assistants_url:  # Its total is stored when it stops.
                record = record.but(usage=rows.spent(tx, record.id))
            is_busy = running or Turns(journal).open_question
            return record, journal, bool(is_busy) and is_held(self._database, tx, record.id)

        return await self._database.read(work)

    async def _content(self, case_id: str, file: files.File) -> bytes:
        return await self._database.read(lambda tx: rows.get_blob(tx, case_id, file.sha256))

    async def _transcripts(self, case: Case, journal: Journal) -> Sequence[Transcript]:
        service = self._service(case)
        threads = service.threads_of(case.id, Lease(self._database))
        return await transcripts(threads, journal, await service.assistants(case.team))

    def _threads(self, held: Hold) -> CaseThreads:
        return self._service(held.case).threads_of(held.case.id, held.lease)

    def _service(self, case: Case) -> Service:
        return open_service(self._database, Models(), case.setup.assistants_url)


def _reviewable(held: Hold) -> Result:
    result = result_of(held.case, held.journal)
    if held.case.status in ("running", "failed", "cancelled") or result.is_waiting:
        raise ConflictError(
            f"{held.case.id} has no result to review yet. Resume or answer it first."
        )
    return result
