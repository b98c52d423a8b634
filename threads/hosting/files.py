"""Files, vector stores and batches in the store. Each function is one transaction's work."""

from collections.abc import Sequence
from typing import get_args

from sqlalchemy import func, select

from threads.errors import ConflictError, InputError, NotFoundError
from threads.hosting import stored
from threads.hosting.records import Batch, Entry, EntryStatus, File, Supply, Tally, VectorStore
from threads.records import now
from threads.store import schema
from threads.store.rows import Row, Transaction

MAX_STORE_FILES = 10_000
_ENTRIES = schema.vector_store_files


def add(tx: Transaction, file: File, data: bytes) -> None:
    columns = {"id": file.id, "purpose": file.purpose, "expires_at": file.expires_at}
    tx.insert(schema.files, {**columns, "body": file.model_dump_json()})
    tx.insert(schema.file_contents, {"id": file.id, "data": data})


def content(tx: Transaction, file_id: str) -> bytes:
    for row in tx.find(schema.file_contents, id=file_id):
        return bytes(row["data"])
    raise NotFoundError("file", file_id)


def text(tx: Transaction, file_id: str) -> str | None:
    """What was read from a file, once a vector store has needed it."""
    return next((bytes(r["data"]).decode() for r in tx.find(schema.file_texts, id=file_id)), None)


def delete(tx: Transaction, file_id: str) -> None:
    """It leaves every vector store too."""
    stored.files.remove(tx, file_id)
    for entry in stored.entries.find(tx, id=file_id):
        stored.entries.remove(tx, file_id, store_id=entry.store_id)
    tx.delete(schema.file_contents, id=file_id)
    tx.delete(schema.file_texts, id=file_id)


def expired(tx: Transaction) -> list[str]:
    query = select(schema.files.c.id).where(schema.files.c.expires_at <= now())
    return [row["id"] for row in tx.query(query)]


def add_store(tx: Transaction, store: VectorStore, entries: Sequence[Entry] = ()) -> None:
    tx.insert(schema.vector_stores, {"id": store.id, "body": store.model_dump_json()})
    enter(tx, store.id, entries)


def use_store(tx: Transaction, store_id: str) -> None:
    """Lock a store and put off its expiry, unless it is too late."""
    if stored.stores.get(tx, store_id, lock=True).is_expired:
        raise ConflictError(f"Vector store {store_id} is expired.")
    stored.stores.change(tx, store_id, lambda store: store.but(last_active_at=now()))


def searchable(tx: Transaction, store_id: str) -> list[Entry]:
    """The files that have been read, for a search that counts as a use of their store."""
    use_store(tx, store_id)
    return stored.entries.find(tx, store_id=store_id, status="completed")


def delete_store(tx: Transaction, store_id: str) -> None:
    stored.stores.remove(tx, store_id)
    tx.delete(_ENTRIES, store_id=store_id)
    tx.delete(schema.file_batches, store_id=store_id)


def enter(tx: Transaction, store_id: str, entries: Sequence[Entry]) -> None:
    """Put files in a store, to be read. One that is there already takes its new settings."""
    use_store(tx, store_id)
    for entry in entries:
        stored.files.get(tx, entry.id, lock=True)
        if not tx.insert(_ENTRIES, {"id": entry.id, "store_id": store_id, **_columns(entry)}):
            _rewrite(tx, entry)
    if sum(tally(tx, store_id=store_id).counts.values()) > MAX_STORE_FILES:
        raise InputError(f"A vector store holds at most {MAX_STORE_FILES:,} files.")


def supply(tx: Transaction, asked: Supply) -> None:
    """Make the store that was asked for, and check that all else is there."""
    if asked.store:
        add_store(tx, asked.store, asked.entries)
    for file_id in asked.resources.file_ids or ():
        stored.files.get(tx, file_id)
    for store_id in asked.resources.store_ids or ():
        stored.stores.get(tx, store_id)


def add_batch(tx: Transaction, batch: Batch, entries: Sequence[Entry]) -> None:
    enter(tx, batch.store_id, [entry.but(batch_id=batch.id) for entry in entries])
    columns = {"id": batch.id, "store_id": batch.store_id}
    tx.insert(schema.file_batches, {**columns, "body": batch.model_dump_json()})


def cancel_batch(tx: Transaction, store_id: str, batch_id: str) -> Batch:
    """Files that were read already stay, and a batch that had finished stays finished."""
    batch = stored.batches.get(tx, batch_id, store_id=store_id)
    where = {"store_id": store_id, "batch_id": batch_id, "status": "in_progress"}
    if not (waiting := stored.entries.find(tx, lock=True, **where)):
        return batch
    for entry in waiting:
        _rewrite(tx, entry.but(status="cancelled"))
    return stored.batches.change(tx, batch_id, lambda batch: batch.but(cancelled=True))


def unread(tx: Transaction) -> list[str]:
    """The files that some store waits for, oldest first."""
    query = select(_ENTRIES.c.id).filter_by(status="in_progress").order_by(_ENTRIES.c.seq)
    return list(dict.fromkeys(row["id"] for row in tx.query(query)))


def settle(tx: Transaction, file_id: str, text: str, problem: str | None) -> None:
    """Keep what was read from a file, or why nothing was, for each store that waits for it."""
    if not stored.files.find(tx, lock=True, id=file_id):
        return
    data = text.encode()
    status: EntryStatus = "failed" if problem else "completed"
    if not problem:
        tx.insert(schema.file_texts, {"id": file_id, "data": data})
    for entry in stored.entries.find(tx, lock=True, id=file_id, status="in_progress"):
        _rewrite(tx, entry.but(status=status, problem=problem, size=len(data)))


def tally(tx: Transaction, **where: str) -> Tally:
    totals = func.count().label("files"), func.sum(_ENTRIES.c.size).label("size")
    found = tx.query(select(_ENTRIES.c.status, *totals).filter_by(**where).group_by("status"))
    counts = dict.fromkeys(get_args(EntryStatus), 0) | {r["status"]: r["files"] for r in found}
    return Tally(counts=counts, size=sum(int(row["size"]) for row in found))


def _rewrite(tx: Transaction, entry: Entry) -> None:
    tx.update(_ENTRIES, {"id": entry.id, "store_id": entry.store_id}, **_columns(entry))


def _columns(entry: Entry) -> Row:
    body = entry.model_dump_json()
    return {"batch_id": entry.batch_id, "status": entry.status, "size": entry.size, "body": body}
