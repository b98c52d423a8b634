"""The records of uploaded files, and of the vector stores that make them searchable."""

from typing import Literal

from pydantic import Field

from threads.records import Record, Resources, Value, now

Attributes = dict[str, str | bool | int | float]
EntryStatus = Literal["in_progress", "completed", "failed", "cancelled"]
DAY = 86_400


class File(Record):
    name: str
    size: int
    purpose: str
    media_type: str
    expires_at: int | None = None


class VectorStore(Record):
    name: str = ""
    idle_days: int | None = None
    """It expires after this many days without use."""
    last_active_at: int = Field(default_factory=now)

    @property
    def expires_at(self) -> int | None:
        return self.last_active_at + self.idle_days * DAY if self.idle_days else None

    @property
    def is_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= now()


class Chunking(Value):
    """How a file is cut into passages, in tokens."""

    size: int = 800
    overlap: int = 400


class Entry(Record):
    """A file's place in a vector store, under the file's own id."""

    store_id: str
    batch_id: str | None = None
    status: EntryStatus = "in_progress"
    problem: str | None = None
    """Why the file could not be read."""
    size: int = 0
    """The bytes of text that it adds to the store."""
    chunking: Chunking = Chunking()
    attributes: Attributes = Field(default_factory=dict)


class Batch(Record):
    store_id: str
    cancelled: bool = False


class Tally(Value):
    """How far the files of a store or a batch have come."""

    counts: dict[EntryStatus, int]
    size: int


class Supply(Value):
    """Resources as a client asks for them, with any store that must first be made."""

    resources: Resources = Resources()
    store: VectorStore | None = None
    entries: tuple[Entry, ...] = ()
