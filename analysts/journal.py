"""A case's own record of what happened beside its threads, and where in its tree each piece of
work stands. Entries are only ever appended.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self, TypeVar

from pydantic import ValidationError

from threads.errors import DamagedError
from threads.records import Value
from threads.store import schema
from threads.store.database import Lease
from threads.store.rows import Row, Transaction, get_blob, put_blobs


@dataclass(frozen=True)
class Position:
    """The same work has the same position on every resume, and is stored under its `key`."""

    turn: int
    """Which of the case's questions it serves. The first is 0."""
    steps: tuple[str, ...] = ()

    @classmethod
    def of(cls, key: str) -> Self:
        turn, *steps = key.split("/")
        return cls(int(turn), tuple(steps))

    @cached_property
    def key(self) -> str:
        return "/".join((str(self.turn), *self.steps))

    @property
    def parent(self) -> "Position | None":
        return Position(self.turn, self.steps[:-1]) if self.steps else None

    def below(self, step: str) -> "Position":
        return Position(self.turn, (*self.steps, step))

    def holds(self, other: "Position") -> bool:
        """Whether the other is this very position, or anywhere below it."""
        return other.turn == self.turn and other.steps[: len(self.steps)] == self.steps


FIRST = Position(0)
"""The entry persona's answer to the case itself."""


class Entry(Value):
    """A later entry of the same kind and key stands in place of an earlier one."""

    kind: ClassVar[str]
    key: str


class Work(Entry):
    """An entry about one piece of work, and keyed by its position."""

    @property
    def position(self) -> Position:
        return Position.of(self.key)


class Turned(Entry):
    """What a tool leaves behind. That of a follow-up question is no part of the case."""

    turn: int = 0
    """That of the question which it came of, or 0 if it came of work on the case."""


E = TypeVar("E", bound=Entry)
T = TypeVar("T", bound=Turned)


class Journal:
    """Held in memory whole. The case's lease means that nobody else is writing to it."""

    def __init__(self, case_id: str, lease: Lease, rows: Iterable[Row] = ()) -> None:
        self._case_id = case_id
        self._lease = lease
        self._latest: dict[str, dict[str, Entry | str]] = defaultdict(dict)
        self._at: dict[str, dict[str, int]] = defaultdict(dict)
        self._staged: list[Row] = []
        self.length = 0
        for row in sorted(rows, key=lambda row: row["position"]):
            self._latest[row["kind"]][row["key"]] = row["body"]
            self._at[row["kind"]][row["key"]] = row["position"]
            self.length = row["position"] + 1

    @classmethod
    def load(cls, tx: Transaction, case_id: str, lease: Lease, length: int | None = None) -> Self:
        """With `length`, as it was when it had that many entries."""
        rows = tx.find(schema.journal, case_id=case_id)
        return cls(case_id, lease, (r for r in rows if length is None or r["position"] < length))

    async def as_of(self, length: int) -> "Journal":
        read = self._lease.database.read
        return await read(lambda tx: Journal.load(tx, self._case_id, self._lease, length))

    def get(self, kind: type[E], key: str) -> E | None:
        entries = self._latest[kind.kind]
        found = entries.get(key)
        if isinstance(found, str):
            try:
                found = entries[key] = kind.model_validate_json(found)
            except ValidationError:
                raise DamagedError(f"The journal of {self._case_id}") from None
        return found if isinstance(found, kind) else None

    def all(self, kind: type[E]) -> list[E]:
        """The latest entry under each key, in the order that the keys first appeared."""
        return [entry for key in self._latest[kind.kind] if (entry := self.get(kind, key))]

    def of_turn(self, turn: int, kind: type[T]) -> list[T]:
        return [entry for entry in self.all(kind) if entry.turn == turn]

    def seen_from(self, turn: int, kind: type[T]) -> list[T]:
        """Work on the case sees only the case's own. A question also sees those of questions."""
        return self.all(kind) if turn else self.of_turn(0, kind)

    def at(self, entry: Entry) -> int:
        """How many entries came before the latest one under this one's key."""
        return self._at[entry.kind][entry.key]

    def last_at(self, *kinds: type[Entry]) -> int:
        """Where the newest entry of any of these kinds is, or -1."""
        return max((at for kind in kinds for at in self._at[kind.kind].values()), default=-1)

    async def put_blobs(self, *contents: bytes) -> None:
        """Keep bytes that an entry will refer to by their SHA-256."""
        if contents:
            await self._lease.write(lambda tx: put_blobs(tx, self._case_id, *contents))

    async def blob(self, sha256: str) -> bytes:
        return await self._lease.database.read(lambda tx: get_blob(tx, self._case_id, sha256))

    async def put(self, *entries: Entry) -> None:
        """Returns once the entries are durable."""
        self.stage(*entries)
        await self._lease.write(self.saving())

    async def flush(self) -> None:
        if self._staged:
            await self.put()

    def saving(self) -> Callable[[Transaction], object]:
        """Work that stores what has been staged, for a transaction that may hold more."""
        rows, self._staged = self._staged, []
        return lambda tx: tx.insert(schema.journal, *rows)

    def stage(self, *entries: Entry) -> None:
        """The entries count at once, and are stored with whatever is stored next."""
        for entry in entries:
            self._latest[entry.kind][entry.key] = entry
            place = {"case_id": self._case_id, "position": self.length}
            self._staged.append(
                place | {"kind": entry.kind, "key": entry.key, "body": entry.model_dump_json()}
            )
            self._at[entry.kind][entry.key] = self.length
            self.length += 1
