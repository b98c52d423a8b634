"""Stores cases, and hands each to one driver at a time."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json, to_json

from analysts.documents import Document
from analysts.journal import Journal
from router.cases import index, outbox
from router.cases.outcome import result_of
from router.cases.records import Case, Reviewed
from router.cases.returns import keep_returns
from router.results import Result
from threads.errors import ConflictError, InputError, NotFoundError
from threads.store import schema
from threads.store.database import Database, Lease
from threads.store.rows import Row, Transaction, delete_thread, get_blob, put_blobs, thread_ids

SHORTEST_PREFIX = 4


class CaseBusyError(ConflictError):
    def __init__(self, case_id: str) -> None:
        super().__init__(
            f"Another process or task is working on {case_id}. Wait for it to finish, or stop it."
        )
        self.case_id = case_id


@dataclass
class HeldCase:
    """A case that nobody else may change until it is closed or let go."""

    case: Case
    lease: Lease
    journal: Journal
    is_new: bool = False
    is_closed: bool = False

    async def documents(self) -> list[Document]:
        return await self.lease.database.read(lambda tx: load_documents(tx, self.case.id))

    async def save(self, **changes: Any) -> None:
        case = self.case = self.case.but(**changes)
        await self.lease.write(lambda tx: _update(tx, case))

    async def close(self, **changes: Any) -> Result:
        """Store the result that the journal now gives, and let go of the case."""
        await keep_returns(self.journal)
        result = result_of(self.case.but(**changes), self.journal)
        case = self.case = self.case.but(**changes, status=result.status)

        def work(tx: Transaction) -> None:
            _update(tx, case, result)
            self.lease.drop(tx)

        await self.lease.write(work)
        self.is_closed = True
        return result


@asynccontextmanager
async def hold(
    database: Database, take: Callable[[Transaction, Lease], HeldCase]
) -> AsyncIterator[HeldCase]:
    lease, held = Lease(database), None
    try:
        held = await database.write(lambda tx: take(tx, lease))
        yield held
    finally:
        if not (held and held.is_closed):
            await lease.release()


def existing(name: str, revision: int | None = None) -> Callable[[Transaction, Lease], HeldCase]:
    """With `revision`, only if nobody has changed the case since that was read."""

    def take(tx: Transaction, lease: Lease) -> HeldCase:
        held = _take(tx, lease, find(tx, name))
        if revision is not None:
            _check_revision(held.journal, revision)
        return held

    return take


def _check_revision(journal: Journal, revision: int) -> None:
    if revision != journal.length:
        since = (act for act in journal.all(Reviewed) if int(act.key) >= revision)
        names = [done.by for act in since if (done := act.sign_off or act.correction)]
        raise ConflictError(
            f"{names[-1] if names else 'Someone'} changed this case after you opened it, so "
            "nothing of yours was saved. Look at it again."
        )


def new_or_unfinished(
    case: Case, documents: Sequence[Document]
) -> Callable[[Transaction, Lease], HeldCase]:
    """The case with this key; or, without a key, the same work left by a process that died."""

    def take(tx: Transaction, lease: Lease) -> HeldCase:
        if case.key is None:
            for row in tx.find(schema.cases, fingerprint=case.fingerprint, status="running"):
                if _take_if_running(tx, lease, row["id"]):
                    return _take(tx, lease, find(tx, row["id"]))
        if tx.insert(schema.cases, _row(case)):
            lease.take(tx, case.id)
            index.put(tx, case)
            outbox.note_new(tx, case)
            _add_documents(tx, case.id, documents)
            return HeldCase(case, lease, Journal(case.id, lease), is_new=True)
        stored = find(tx, case.key or case.id)
        if stored.inputs != case.inputs:
            raise ConflictError(
                f"The case key {case.key!r} belongs to {stored.id}, which had other documents, "
                "another goal or another team. Choose a new key, or delete that case."
            )
        return _take(tx, lease, stored)

    return take


def _take_if_running(tx: Transaction, lease: Lease, case_id: str) -> bool:
    """Its driver may have finished it since it was seen."""
    if not lease.take(tx, case_id):
        return False
    if not tx.find(schema.cases, id=case_id, status="running"):
        lease.drop(tx)
        return False
    return True


def _take(tx: Transaction, lease: Lease, case: Case) -> HeldCase:
    if not lease.take(tx, case.id):
        raise CaseBusyError(case.id)
    return HeldCase(find(tx, case.id), lease, Journal.load(tx, case.id, lease))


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


def delete(tx: Transaction, case_id: str) -> None:
    outbox.note_deletion(tx, case_id)
    tx.delete(schema.cases, id=case_id)
    index.remove(tx, case_id)
    for table in (schema.documents, schema.blobs, schema.journal):
        tx.delete(table, case_id=case_id)


def delete_damaged(tx: Transaction, lease: Lease, name: str) -> str:
    """All that this database has of it. Any server that holds its threads can no longer be told."""
    case_id: str = find_row(tx, name)["id"]
    if not lease.take(tx, case_id):
        raise CaseBusyError(case_id)
    for thread_id in thread_ids(tx, case_id):
        delete_thread(tx, thread_id)
    delete(tx, case_id)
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


def _update(tx: Transaction, case: Case, result: Result | None = None) -> None:
    body = case.model_dump_json()
    stored = result.model_dump_json() if result else None
    outbox.note_change(tx, case, result)
    tx.update(schema.cases, {"id": case.id}, status=case.status, body=body, result=stored)
    index.put(tx, case, result)


def _add_documents(tx: Transaction, case_id: str, documents: Sequence[Document]) -> None:
    """The file and each page's text are blobs, which the case's messages then share."""
    for document in documents:
        texts = (page.text.encode() for page in document.pages)
        data, *digests = put_blobs(tx, case_id, document.data, *texts)
        pages = tuple(page.but(text=d) for page, d in zip(document.pages, digests, strict=True))
        body = to_json({"data": data, "document": document.but(pages=pages)}).decode()
        tx.insert(schema.documents, {"case_id": case_id, "body": body})


def load_documents(tx: Transaction, case_id: str, name: str | None = None) -> list[Document]:
    documents = []
    for row in tx.find(schema.documents, case_id=case_id):
        stored = from_json(row["body"])
        if name in (None, stored["document"]["name"]):
            bare = Document.model_validate(stored["document"])
            pages = (p.but(text=get_blob(tx, case_id, p.text).decode()) for p in bare.pages)
            data = get_blob(tx, case_id, stored["data"])
            documents.append(bare.but(pages=tuple(pages), data=data))
    return documents
