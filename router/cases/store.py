"""Stores cases, and hands each to one driver at a time."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json, to_json
from tenacity import AsyncRetrying, retry_if_exception, stop_after_delay, wait_random

from analysts.documents import Document
from analysts.journal import Journal
from router.cases import audit, index, outbox
from router.cases.deletions import Deletion, keep, listed_deletion
from router.cases.history import history_of
from router.cases.outcome import result_of
from router.cases.records import Case, Rules, Turns
from router.cases.returns import keep_returns
from router.results import Result
from threads.errors import ConflictError, InputError, NotFoundError
from threads.store import schema
from threads.store.database import Database, Lease
from threads.store.rows import Row, Transaction, delete_thread, get_blob, put_blobs, thread_ids

SHORTEST_PREFIX = 4
PATIENCE_SECONDS = 5
SMALL_BYTES = 64_000
"""Documents of less than this are stored sooner than they could be handed to a thread."""


class CaseBusyError(ConflictError):
    def __init__(self, case_id: str, *, is_brief: bool = False) -> None:
        super().__init__(
            f"Another process or task is working on {case_id}. Wait for it to finish, or stop it "
            "with `routedesk cancel`."
        )
        self.case_id = case_id
        self.is_brief = is_brief


@dataclass
class Hold:
    """The hold on a case, which nobody else may change until it is closed or let go.

    Changes to `case`, and what is staged, are stored together by `save` or `close`, or not at all.
    """

    case: Case
    lease: Lease
    journal: Journal
    is_new: bool = False
    is_closed: bool = False
    _late: list[tuple[Document, str | None]] = field(default_factory=list)
    _acts: list[Callable[[Transaction], None]] = field(default_factory=list)

    @property
    def result(self) -> Result:
        return result_of(self.case, self.journal, running=self.case.status == "running")

    async def documents(self) -> list[Document]:
        return await self.lease.database.read(lambda tx: load_documents(tx, self.case.id))

    def stage_document(self, document: Document, replaces: str | None) -> None:
        self._late.append((document, replaces))

    def stage_act(self, act: str, by: str | None = None, detail: str = "") -> None:
        """For the audit log."""
        self._acts.append(audit.entry(act, self.case.id, by, detail))

    async def save(self) -> None:
        await self._store(None if self.case.status == "running" else self.result, let_go=False)

    async def close(self) -> Result:
        """Store the result that the journal now gives, and let go of the case."""
        if any(rules.declarations.functions for rules in self.journal.all(Rules)):
            await keep_returns(self.journal)
        await self._store(result := result_of(self.case, self.journal), let_go=True)
        self.is_closed = True
        return result

    async def _store(self, result: Result | None, *, let_go: bool) -> None:
        case = self.case = self.case.but(status=result.status) if result else self.case
        save_entries, late, self._late = self.journal.saving(), self._late, []
        revision, acts, self._acts = self.journal.length, self._acts, []

        def work(tx: Transaction) -> None:
            for save in (save_entries, *acts):
                save(tx)
            for document, replaces in late:
                _add_document(tx, case.id, document, replaces=replaces, revision=revision)
                # It is no longer the work that its first documents alone would be.
                tx.update(schema.cases, {"id": case.id}, fingerprint="")
            _update(tx, case, result)
            if let_go:
                self.lease.drop(tx)

        await self.lease.write(work)


def hold(
    database: Database, name: str, revision: int | None = None, patience: float = PATIENCE_SECONDS
) -> AbstractAsyncContextManager[Hold]:
    """With `revision`, only if nobody has changed the case since that was read."""

    def take(tx: Transaction, lease: Lease) -> Hold:
        held = _take(tx, lease, find(tx, name))
        if revision is not None:
            _check_revision(held.journal, revision)
        return held

    return _holding(database, take, patience)


@asynccontextmanager
async def _holding(
    database: Database,
    take: Callable[[Transaction, Lease], Hold],
    patience: float,
    *,
    is_small: bool = False,
) -> AsyncIterator[Hold]:
    """Waits a little for a reviewer's act to end, and not at all for a team's work."""
    lease, held = Lease(database), None
    try:
        try:
            held = await database.write(lambda tx: take(tx, lease), is_small=is_small)
        except CaseBusyError as busy:
            if not (busy.is_brief and patience):
                raise
            patiently = AsyncRetrying(
                retry=retry_if_exception(lambda e: isinstance(e, CaseBusyError) and e.is_brief),
                wait=wait_random(0.02, 0.1),
                stop=stop_after_delay(patience),
                reraise=True,
            )
            held = await patiently(database.write, lambda tx: take(tx, lease))
        assert held
        yield held
    finally:
        if not (held and held.is_closed):
            await lease.release()


def _check_revision(journal: Journal, revision: int) -> None:
    if revision != Turns(journal).revision:
        names = [
            act.by for act in history_of(journal).acts if act.by and (act.revision or 0) >= revision
        ]
        raise ConflictError(
            f"{names[-1] if names else 'Someone'} changed this case after you opened it, so "
            "nothing of yours was saved. Look at it again."
        )


def hold_new_or_unfinished(
    database: Database, case: Case, documents: Sequence[Document]
) -> AbstractAsyncContextManager[Hold]:
    """The case with this key; or, without a key, the same work left by a process that died."""
    log_start = audit.entry("started a case", case.id)

    def take(tx: Transaction, lease: Lease) -> Hold:
        if case.key is None:
            for row in tx.find(schema.cases, fingerprint=case.fingerprint, status="running"):
                if _take_if_running(tx, lease, row["id"]):
                    return _take(tx, lease, find(tx, row["id"]))
        if tx.insert(schema.cases, _row(case)):
            lease.take(tx, case.id)
            index.add(tx, case)
            if tx.find(schema.webhook):
                outbox.note_new(tx, case)
            log_start(tx)
            for document in documents:
                _add_document(tx, case.id, document)
            return Hold(case, lease, Journal(case.id, lease), is_new=True)
        stored = find(tx, case.key or case.id)
        if stored.team != case.team:  # The asker may have no right to know more of it.
            raise ConflictError(f"The case key {case.key!r} is taken. Choose a new key.")
        if stored.inputs != case.inputs:
            raise ConflictError(
                f"The case key {case.key!r} belongs to {stored.id}, which had other documents "
                "or another goal. Give it late documents with `routedesk add`, "
                "choose a new key, or delete that case."
            )
        return _take(tx, lease, stored)

    is_small = sum(len(document.data) for document in documents) < SMALL_BYTES
    return _holding(database, take, PATIENCE_SECONDS, is_small=is_small)


def _take_if_running(tx: Transaction, lease: Lease, case_id: str) -> bool:
    """Its driver may have finished it since it was seen."""
    if not lease.take(tx, case_id):
        return False
    if not tx.find(schema.cases, id=case_id, status="running"):
        lease.drop(tx)
        return False
    return True


def _take(tx: Transaction, lease: Lease, case: Case) -> Hold:
    if not lease.take(tx, case.id):
        raise CaseBusyError(case.id, is_brief=case.status != "running")
    tx.delete(schema.cancellations, id=case.id)  # Any request was for an earlier holder.
    return Hold(find(tx, case.id), lease, Journal.load(tx, case.id, lease))


def find(tx: Transaction, name: str) -> Case:
    return Case.model_validate_json(find_row(tx, name)["body"])


def find_row(tx: Transaction, name: str) -> Row:
    """By its id, by its key, or by the start of its id, with or without `case_`."""
    if not name.isprintable():
        raise NotFoundError("case", ascii(name))
    cases = schema.cases
    rows = tx.find(cases, id=name) or tx.find(cases, key=name)
    if not rows and len(start := name.removeprefix("case_")) >= SHORTEST_PREFIX:
        starts = cases.c.id.startswith(f"case_{start}", autoescape=True)
        rows = tx.query(cases.select().where(starts).limit(2))
    if len(rows) > 1:
        raise InputError(f"Several cases have an id that starts with {name!r}. Give more of it.")
    if not rows:
        raise NotFoundError("case", name)
    return rows[0]


def delete(tx: Transaction, case_id: str, deletion: Deletion | None) -> None:
    if deletion:
        keep(tx, deletion)
    if tx.find(schema.webhook):
        outbox.note_deletion(tx, case_id)
    tx.delete(schema.cases, id=case_id)
    tx.delete(schema.cancellations, id=case_id)
    tx.delete(schema.listings, id=case_id)
    for table in (schema.documents, schema.blobs, schema.journal):
        tx.delete(table, case_id=case_id)


def delete_damaged(tx: Transaction, lease: Lease, name: str, by: str | None, reason: str) -> str:
    """All that this database has of it. Any server that holds its threads can no longer be told."""
    case_id: str = find_row(tx, name)["id"]
    if not lease.take(tx, case_id):
        raise CaseBusyError(case_id)
    for thread_id in thread_ids(tx, case_id):
        delete_thread(tx, thread_id)
    delete(tx, case_id, listed_deletion(tx, case_id, by, reason))
    lease.drop(tx)
    return case_id


def _row(case: Case) -> Row:
    columns = {"id", "key", "team", "title", "status", "created_at"}
    # A keyed case is found again by its key alone.
    fingerprint = case.fingerprint if case.key is None else ""
    return case.model_dump(include=columns) | {
        "fingerprint": fingerprint,
        "body": case.model_dump_json(),
    }


def _update(tx: Transaction, case: Case, result: Result | None) -> None:
    body = case.model_dump_json()
    stored = result.model_dump_json() if result else None
    if tx.find(schema.webhook):
        outbox.note_change(tx, case, result)
    tx.update(schema.cases, {"id": case.id}, status=case.status, body=body, result=stored)
    index.put(tx, case, result)


def _add_document(
    tx: Transaction,
    case_id: str,
    document: Document,
    replaces: str | None = None,
    revision: int = 0,
) -> None:
    """The file and each page's text are blobs, which the case's messages then share."""
    texts = (page.text.encode() for page in document.pages)
    data, *digests = put_blobs(tx, case_id, document.data, *texts)
    pages = tuple(page.but(text=d) for page, d in zip(document.pages, digests, strict=True))
    stored = {"data": data, "document": document.but(pages=pages)}
    body = to_json(stored | {"replaces": replaces, "revision": revision}).decode()
    # A commit may have gone unconfirmed.
    if not (revision and tx.find(schema.documents, case_id=case_id, body=body)):
        tx.insert(schema.documents, {"case_id": case_id, "body": body})


def load_documents(
    tx: Transaction, case_id: str, name: str | None = None, revision: int | None = None
) -> list[Document]:
    """A document that was replaced stays in the store, for the revisions that had it."""
    held: list[dict[str, Any]] = []
    for stored in (from_json(row["body"]) for row in tx.find(schema.documents, case_id=case_id)):
        if revision is None or stored.get("revision", 0) <= revision:
            names = [each["document"]["name"] for each in held] if stored.get("replaces") else []
            at = names.index(stored["replaces"]) if names else len(held)
            held[at : at + 1] = [stored]
    documents = []
    for stored in (each for each in held if name in (None, each["document"]["name"])):
        bare = Document.model_validate(stored["document"])
        pages = (p.but(text=get_blob(tx, case_id, p.text).decode()) for p in bare.pages)
        documents.append(bare.but(pages=tuple(pages), data=get_blob(tx, case_id, stored["data"])))
    return documents
