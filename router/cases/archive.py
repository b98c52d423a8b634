"""`Cases`: look at stored cases, sign them off, correct them and delete them. No model is used."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from analysts.documents import Document
from analysts.findings import Correction
from analysts.journal import Journal
from personas.errors import choices
from router.blocking import blocking
from router.cases import listing, store
from router.cases.listing import CaseFilter, CaseSummary
from router.cases.outcome import assessment_of, result_of
from router.cases.records import Case, Reviewed, Rules
from router.cases.store import HeldCase
from router.cases.transcript import Transcript, transcripts
from router.inputs import clean_message
from router.results import Decision, Result, SignOff
from threads.connection import open_service
from threads.errors import ConflictError, InputError
from threads.providers.models import Models
from threads.records import now
from threads.service import CaseThreads
from threads.store.database import Database
from threads.store.leases import Lease
from threads.store.transaction import Transaction


class Cases:
    """A case is named by its id, the start of its id, or its key."""

    def __init__(self, database: str | Path | Database | None = None) -> None:
        self._database = database if isinstance(database, Database) else Database(database)

    async def list_async(
        self,
        *,
        status: str | None = None,
        team: str | None = None,
        search: str | None = None,
        limit: int = 50,
        offset: int = 0,
    ) -> Sequence[CaseSummary]:
        """The newest first."""
        wanted = CaseFilter(status=status, team=team, search=search)
        return await self._database.read(
            lambda tx: listing.summaries(self._database, tx, wanted, limit, offset)
        )

    async def get_async(self, case: str) -> Result:
        record, journal = await self._look(case)
        return result_of(record, journal, running=record.status == "running")

    async def record_async(self, case: str) -> Case:
        """What was asked, and the setup and persona versions that it ran with."""
        return await self._database.read(lambda tx: store.find(tx, case))

    async def documents_async(self, case: str, name: str | None = None) -> Sequence[Document]:
        return await self._database.read(
            lambda tx: store.load_documents(tx, store.find(tx, case).id, name)
        )

    async def threads_async(self, case: str) -> Sequence[Transcript]:
        """The main thread, then each analyst's."""
        record, journal = await self._look(case)
        return await transcripts(self._threads(record, Lease(self._database)), journal)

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
        if reason or decision == "rejected":
            reason = clean_message(reason, "reason")
        signed = SignOff(decision=decision, by=clean_message(by, "name"), at=now(), reason=reason)
        async with store.hold(self._database, store.existing(case)) as held:
            if earlier := _reviewable(held, revision).sign_off:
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
        """Replace values by field name, keeping the originals. The case needs a new sign-off."""
        by, reason = clean_message(by, "name"), clean_message(reason, "reason")
        corrections = [
            Correction(
                field=field.strip(), value=clean_message(value, "value"), by=by, reason=reason
            )
            for field, value in values.items()
        ]
        async with store.hold(self._database, store.existing(case)) as held:
            _reviewable(held, revision)
            journal = held.journal
            owners = {f: rules for rules in journal.all(Rules) for f in rules.declarations.fields}
            for count, correction in enumerate(corrections, 1):
                if (name := correction.field.partition("[")[0]) not in owners:
                    raise InputError(f"This case has no field `{name}`. {choices(name, owners)}")
                assessment_of(owners[name], journal, *corrections[:count])
            acts = enumerate(corrections, journal.length)
            await journal.put(*(Reviewed(key=str(at), correction=each) for at, each in acts))
            return await held.close()

    async def delete_async(self, case: str) -> str:
        """Remove a case with its documents, threads and reports. Returns its id."""
        async with store.hold(self._database, store.existing(case)) as held:
            await self._threads(held.case, held.lease).delete()
            await held.lease.write(lambda tx: store.delete(tx, held.case.id))
        await self._database.scrub()
        return held.case.id

    list = blocking(list_async)
    get = blocking(get_async)
    record = blocking(record_async)
    documents = blocking(documents_async)
    threads = blocking(threads_async)
    sign_off = blocking(sign_off_async)
    correct = blocking(correct_async)
    delete = blocking(delete_async)

    async def _look(self, case: str) -> tuple[Case, Journal]:
        def work(tx: Transaction) -> tuple[Case, Journal]:
            record = store.find(tx, case)
            return record, Journal.load(tx, record.id, Lease(self._database))

        return await self._database.read(work)

    def _threads(self, case: Case, lease: Lease) -> CaseThreads:
        service = open_service(self._database, Models(), case.setup.assistants_url)
        return service.threads_of(case.id, lease)


def _reviewable(held: HeldCase, revision: int | None) -> Result:
    result = result_of(held.case, held.journal)
    if revision not in (None, result.revision):
        acts = held.journal.all(Reviewed)
        last = (
            acts
            and int(acts[-1].key) >= (revision or 0)
            and (acts[-1].sign_off or acts[-1].correction)
        )
        raise ConflictError(
            f"{last.by if last else 'Someone'} changed this case after you opened it, so nothing "
            "of yours was saved. Look at it again."
        )
    if held.case.status in ("running", "failed") or result.questions:
        raise ConflictError(
            f"{held.case.id} has no result to review yet. Resume or answer it first."
        )
    return result
