"""Each kind of record by id and by the page, as clients of the Assistants API ask for them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from sqlalchemy import Table

from threads.errors import NotFoundError
from threads.hosting.records import Batch, Entry, File, VectorStore
from threads.records import Assistant, Record, Step, Thread, Value
from threads.store import rows, schema
from threads.store.rows import Row, Transaction

R = TypeVar("R", bound=Record)


class Paging(Value):
    limit: int = 20
    order: Literal["asc", "desc"] = "desc"
    after: str | None = None
    before: str | None = None


@dataclass(frozen=True)
class Page(Generic[R]):
    records: list[R]
    has_more: bool


@dataclass(frozen=True)
class Collection(Generic[R]):
    """`scope` names the parent that a record must belong to, such as its `thread_id`."""

    kind: str
    table: Table
    load: Callable[[Transaction, Row], R]
    dump: Callable[[R], str] = Record.model_dump_json

    def find(self, tx: Transaction, *, lock: bool = False, **where: str) -> list[R]:
        return [self.load(tx, row) for row in tx.find(self.table, lock=lock, **where)]

    def get(self, tx: Transaction, id: str, *, lock: bool = False, **scope: str) -> R:
        for record in self.find(tx, lock=lock, id=id, **scope):
            return record
        _check_parents(tx, scope)
        raise NotFoundError(self.kind, id)

    def change(self, tx: Transaction, id: str, change: Callable[[R], R], **scope: str) -> R:
        """Rewrite a record's body. What has a column of its own must stay as it is."""
        changed = change(self.get(tx, id, lock=True, **scope))
        tx.update(self.table, {"id": id, **scope}, body=self.dump(changed))
        return changed

    def remove(self, tx: Transaction, id: str, **scope: str) -> None:
        """Its place in the order is kept, for clients that delete as they page."""
        for row in tx.find(self.table, lock=True, id=id, **scope):
            place = _place(id, scope)
            tx.delete(schema.places, name=place)
            tx.insert(schema.places, {"name": place, "seq": row["seq"]})
            tx.delete(self.table, seq=row["seq"])

    def page(
        self, tx: Transaction, paging: Paging, only: Row | None = None, **scope: str
    ) -> Page[R]:
        """`only` filters by columns, and its empty values are left out."""
        _check_parents(tx, scope)
        seq, rising = self.table.c.seq, paging.order == "asc"
        wanted = {name: value for name, value in {**(only or {}), **scope}.items() if value}
        query = self.table.select().filter_by(**wanted).limit(paging.limit + 1)
        for cursor, above in ((paging.after, rising), (paging.before, not rising)):
            if cursor:
                edge = self._seq(tx, cursor, scope)
                query = query.where(seq > edge if above else seq < edge)
        backward = bool(paging.before and not paging.after)
        found = tx.query(query.order_by(seq if rising != backward else seq.desc()))
        records = [self.load(tx, row) for row in found[: paging.limit]]
        return Page(records[::-1] if backward else records, len(found) > paging.limit)

    def _seq(self, tx: Transaction, id: str, scope: Row) -> int:
        found = tx.find(self.table, id=id, **scope)
        for row in found or tx.find(schema.places, name=_place(id, scope)):
            return int(row["seq"])
        raise NotFoundError(self.kind, id)


def _check_parents(tx: Transaction, scope: Row) -> None:
    if "thread_id" in scope:
        threads.get(tx, scope["thread_id"])
    if "run_id" in scope:
        runs.get(tx, scope["run_id"], thread_id=scope["thread_id"])
    if "store_id" in scope:
        stores.get(tx, scope["store_id"])


def _place(id: str, scope: Row) -> str:
    return "/".join([*scope.values(), id])


def _plain(kind: str, table: Table, model: type[R]) -> Collection[R]:
    return Collection(kind, table, lambda tx, row: model.model_validate_json(row["body"]))


assistants = _plain("assistant", schema.assistants, Assistant)
threads = _plain("thread", schema.threads, Thread)
messages = Collection("message", schema.messages, rows.to_message)
runs = Collection("run", schema.runs, lambda tx, row: rows.to_run(row), rows.run_setup)
steps = _plain("run step", schema.steps, Step)
files = _plain("file", schema.files, File)
stores = _plain("vector store", schema.vector_stores, VectorStore)
entries = _plain("file", schema.vector_store_files, Entry)
batches = _plain("file batch", schema.file_batches, Batch)
