"""The journal's entries for what people do to a case, besides corrections and sign-offs."""

from typing import ClassVar

from pydantic import Field

from analysts.findings import Waiver
from analysts.journal import Entry
from router.results import Change, Source
from threads.records import now


class Deed(Entry):
    """Keyed by the revision that it was done on."""

    by: str | None = None
    at: int = Field(default_factory=now)
    reason: str = ""


class Amended(Deed):
    """Documents were added or replaced."""

    kind: ClassVar[str] = "amended"
    edition: int
    """That of their pages, and the turn in which they are read."""
    before: tuple[Source, ...]
    """The case's documents until then."""
    documents: tuple[Change, ...]


class Rechecked(Deed):
    """The team's present policy took the place of the case's."""

    kind: ClassVar[str] = "rechecked"
    policy: str
    matters: bool
    """Whether any figure or check came out differently, or an approval now falls short."""


class Reopened(Deed):
    kind: ClassVar[str] = "reopened"


class Cancelled(Deed):
    kind: ClassVar[str] = "cancelled"


class Resumed(Deed):
    """Work went on with a case that was cancelled, or signed although it had fallen short."""

    kind: ClassVar[str] = "resumed"


class Waived(Entry):
    kind: ClassVar[str] = "waived"
    waiver: Waiver


class Changed(Entry):
    """What came of an amendment or a recheck, under its key."""

    kind: ClassVar[str] = "changed"
    changes: tuple[Change, ...]


DEEDS = (Amended, Rechecked, Reopened, Cancelled, Resumed)
