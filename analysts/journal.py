"""A case's own record of what happened beside its threads. Entries are only ever appended."""

from collections.abc import Iterable
from typing import ClassVar, Self, TypeVar

from pydantic import ValidationError

from analysts.position import Position
from threads.errors import DamagedError
from threads.records import Value
from threads.store import schema
from threads.store.database import Lease
from threads.store.rows import Row, Transaction


class Entry(Value):
    """A later entry of the same kind and key stands in place of an earlier one."""

    kind: ClassVar[str]
    key: str


class Work(Entry):
    """An entry about one piece of work, and keyed by its position."""

    @property
    def position(self) -> Position:
        return Position.of(self.key)


E = TypeVar("E", bound=Entry)


class Journal:
    """Held in memory whole. The case's lease means that nobody else is writing to it."""

    def __init__(self, case_id: str, lease: Lease, rows: Iterable[Row] = ()) -> None:
        self._case_id = case_id
        self._lease = lease
        self._latest: dict[str, dict[str, Entry | str]] = {}
        self._last_at: dict[str, int] = {}
        self.length = 0
        for row in sorted(rows, key=lambda row: row["position"]):
            self._latest.setdefault(row["kind"], {})[row["key"]] = row["body"]
            self._last_at[row["kind"]] = row["position"]
            self.length = row["position"] + 1

    @classmethod
    def load(cls, tx: Transaction, case_id: str, lease: Lease) -> Self:
        return cls(case_id, lease, tx.find(schema.journal, case_id=case_id))

    def get(self, kind: type[E], key: str) -> E | None:
        entries = self._latest.get(kind.kind, {})
        found = entries.get(key)
        if isinstance(found, str):
            try:
                found = entries[key] = kind.model_validate_json(found)
            except ValidationError:
                raise DamagedError(f"The journal of {self._case_id}") from None
        return found if isinstance(found, kind) else None

    def all(self, kind: type[E]) -> list[E]:
        """The latest entry under each key, in the order that the keys first appeared."""
        return [entry for key in self._latest.get(kind.kind, {}) if (entry := self.get(kind, key))]

    def last_at(self, *kinds: type[Entry]) -> int:
        """The position of the newest entry of any of these kinds, or -1."""
        return max(self._last_at.get(kind.kind, -1) for kind in kinds)

    async def put(self, *entries: Entry) -> None:
        """Returns once the entries are durable."""
        rows = []
        for entry in entries:
            self._latest.setdefault(entry.kind, {})[entry.key] = entry
            place = {"case_id": self._case_id, "position": self.length}
            rows.append(
                place | {"kind": entry.kind, "key": entry.key, "body": entry.model_dump_json()}
            )
            self._last_at[entry.kind] = self.length
            self.length += 1
        await self._lease.write(lambda tx: tx.insert(schema.journal, *rows))
