"""`Cases`: look at stored cases, export, correct, sign off and delete them. No model is used."""

import asyncio
from collections.abc import Mapping, Sequence

from analysts.documents import Document
from analysts.documents.masking import mask_documents
from analysts.findings import Correction
from analysts.journal import Journal
from router.blocking import blocking
from router.cases import store
from router.cases.correcting import entries_for, names_pages
from router.cases.inputs import clean_message, clean_reason
from router.cases.listing import Listing
from router.cases.outcome import result_of
from router.cases.records import Case, Reviewed
from router.cases.store import HeldCase
from router.cases.transcript import Transcript, transcripts
from router.export import CaseFile, Format, render
from router.results import Decision, Result, SignOff
from threads.connection import open_service
from threads.errors import ConflictError, DamagedError
from threads.providers.models import Models
from threads.records import now
from threads.service import Service
from threads.store import rows
from threads.store.database import Lease, is_held
from threads.store.rows import Transaction


class Cases(Listing):
    """A case is named by its id, the start of its id, or its key."""

    async def get_async(self, case: str) -> Result:
        record, journal, _ = await self._look(case)
        return result_of(record, journal, running=record.status == "running")

    async def file_async(self, case: str, *, threads: bool = True) -> CaseFile:
        """All that is on record: the result, how it was made, and what people have done."""
        record, journal, held = await self._look(case)
        file = CaseFile.of(record, journal, is_held=held)
        return file.but(threads=await self._transcripts(record, journal)) if threads else file

    async def export_async(self, case: str, format: Format = "markdown") -> str:
        return await asyncio.to_thread(render, await self.file_async(case), format)

    async def record_async(self, case: str) -> Case:
        """What was asked, and the setup and persona versions that it ran with."""
        return await self._database.read(lambda tx: store.find(tx, case))

    async def documents_async(self, case: str, name: str | None = None) -> Sequence[Document]:
        return await self._database.read(
            lambda tx: store.load_documents(tx, store.find(tx, case).id, name)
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
        reason = clean_reason(reason, needed=decision == "rejected")
        signed = SignOff(decision=decision, by=clean_message(by, "name"), at=now(), reason=reason)
        async with store.hold(self._database, store.existing(case, revision)) as held:
            if earlier := _reviewable(held).sign_off:
                raise ConflictError(f"{earlier.by} has already {earlier.decision} {held.case.id}.")
            await held.journal.put(Reviewed(key=str(held.journal.length), sign_off=signed))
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
        async with store.hold(self._database, store.existing(case, revision)) as held:
            _reviewable(held)
            documents = await held.documents() if any(map(names_pages, corrections)) else []
            if held.case.setup.mask:
                documents = await asyncio.to_thread(mask_documents, documents)
            entries = await asyncio.to_thread(entries_for, corrections, held.journal, documents)
            await held.journal.put(*entries)
            return await held.close()

    async def delete_async(self, case: str) -> str:
        """Remove a case with its documents, threads and reports. Returns its id."""
        try:
            async with store.hold(self._database, store.existing(case)) as held:
                await self._service(held.case).threads_of(id := held.case.id, held.lease).delete()
                await held.lease.write(lambda tx: store.delete(tx, id))
        except DamagedError:
            lease = Lease(self._database)
            id = await self._database.write(lambda tx: store.delete_damaged(tx, lease, case))
        await self._database.scrub()
        return id

    get = blocking(get_async)
    file = blocking(file_async)
    export = blocking(export_async)
    record = blocking(record_async)
    documents = blocking(documents_async)
    threads = blocking(threads_async)
    sign_off = blocking(sign_off_async)
    correct = blocking(correct_async)
    delete = blocking(delete_async)

    async def _look(self, case: str) -> tuple[Case, Journal, bool]:
        """The case, its journal, and whether a living process is working on it."""

        def work(tx: Transaction) -> tuple[Case, Journal, bool]:
            record = store.find(tx, case)
            running = record.status == "running"
            if running and not record.setup.assistants_url:  # Its total is stored when it stops.
                record = record.but(usage=rows.spent(tx, record.id))
            held = running and is_held(self._database, tx, record.id)
            return record, Journal.load(tx, record.id, Lease(self._database)), held

        return await self._database.read(work)

    async def _transcripts(self, case: Case, journal: Journal) -> Sequence[Transcript]:
        service = self._service(case)
        threads = service.threads_of(case.id, Lease(self._database))
        return await transcripts(threads, journal, await service.assistants(case.team))

    def _service(self, case: Case) -> Service:
        return open_service(self._database, Models(), case.setup.assistants_url)


def _reviewable(held: HeldCase) -> Result:
    result = result_of(held.case, held.journal)
    if held.case.status in ("running", "failed") or result.questions:
        raise ConflictError(
            f"{held.case.id} has no result to review yet. Resume or answer it first."
        )
    return result
