"""Findings, records, figures, checks and corrections, as they are stored and shown.

A value is kept as plain text (`27791.00`, `2026-03-04`, `true`), so JSON never rounds it.
"""

from collections.abc import Sequence
from datetime import date
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Literal

from pydantic import Field, computed_field

from personas.fields import KINDS, ValueType
from personas.findings import Declarations, Severity
from personas.formulas import NUMBER
from threads.records import Value, now

Scalar = Decimal | date | bool | str

MOST_SHOWN = 12


def to_text(value: Scalar) -> str:
    if isinstance(value, Decimal):
        return f"{value or abs(value):f}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def from_text(text: str, type: ValueType) -> Scalar:
    if KINDS[type] == NUMBER:
        return Decimal(text)
    if type == "date":
        return date.fromisoformat(text)
    return text == "true" if type == "boolean" else text


def show(text: str, type: ValueType, *, computed: bool = False) -> str:
    """Only computed numbers are rounded: a cited one keeps every digit that was printed."""
    value = from_text(text, type)
    if isinstance(value, bool):
        return "yes" if value else "no"
    is_year = type == "number" and len(text) == 4 and text.isdigit() and text[:2] in ("19", "20")
    if not isinstance(value, Decimal) or (is_year and not computed):
        return text
    places = len(text.partition(".")[2])
    if computed:
        is_rate = type == "percent" and places == 3 and text.endswith("5")  # Such as 6.625%.
        places = min(places, 4) if type == "number" or is_rate else 2
    elif type == "money":
        places = max(places, 2)
    with localcontext(rounding=ROUND_HALF_UP):
        return f"{value:z,.{places}f}{'%' if type == 'percent' else ''}"


def few(items: Sequence[str], separator: str = "; ") -> str:
    more = len(items) - MOST_SHOWN
    return separator.join([*items[:MOST_SHOWN], *[f"and {more:,} more"] * (more > 0)])


class Edit(Value):
    """One change that a correction comes to, with its place found and its values parsed."""

    action: Literal["set", "add", "remove", "confirm"] = "set"
    record: str | None = None
    """The `key` of the record that is changed, unless a flat field is."""
    name: str = ""
    """The field or table, or the kind of a record that is added."""
    item: int | None = None
    was: str | None = None
    """A digest of the row, by which it is found if its record is read again."""
    saw: str | None = None
    """A digest of what the record's pages gave there, to tell if a later version differs."""
    values: tuple[str | None, ...] = ()
    cells: dict[str, str | None] = Field(default_factory=dict)
    only: Literal["in", "out"] | None = None
    """The one direction of a table's amounts that the person spoke of."""


class Correction(Value):
    """A person's value for `field`: `total`, `charges[2]`, `pay_stub[2].gross_pay` and so on."""

    field: str
    value: str
    """As typed. `none` says that there is no such value; `;` parts the items of a whole list."""
    by: str
    at: int = Field(default_factory=now)
    reason: str = ""
    record: str | None = None
    """The `key` of the record that it was made on, whose number may change afterwards."""
    edits: tuple[Edit, ...] | None = None
    """What it meant when it was made. `pinned` sets this and `record`."""
    edition: int = 0
    """That of the case's latest pages, when it was made."""


class Finding(Value):
    """One value of a field, and where it stands."""

    field: str
    status: Literal["verified", "unverified", "not_found", "corrected"]
    type: ValueType = "text"
    value: str | None = None
    """If unverified, what the model claimed, which need not be of the field's type."""
    document: str | None = None
    page: int | None = None
    quote: str | None = None
    why: str | None = None
    item: int | None = None
    """Its position in a list field, from 1. `assess` sets it."""
    spot: str | None = None
    """Tells equal values on one page apart, so that none is counted twice."""
    box: tuple[float, float, float, float] | None = None
    """Its left, top, right and bottom, in fractions of the page's image."""
    read_by: Literal["code", "model"] | None = None
    confirmed_by: tuple[str, ...] = ()
    """The checks of its record that it takes part in, and that hold."""
    correction: Correction | None = None
    originals: tuple["Finding", ...] = ()
    """What the correction replaced."""

    @property
    def name(self) -> str:
        """What a correction calls it."""
        return f"{self.field}[{self.item}]" if self.item else self.field

    @property
    def is_trusted(self) -> bool:
        """Whether it has a value that a formula may use."""
        return self.status != "unverified" and self.value is not None

    @property
    def source(self) -> str:
        """Its document and page, or who corrected it."""
        if self.correction:
            return f"corrected by {self.correction.by}"
        return f"{self.document}, page {self.page}" if self.document else ""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def display(self) -> str:
        if self.status == "unverified":
            return self.value or "no value"
        return "not found" if self.value is None else show(self.value, self.type)


def as_read(finding: Finding) -> list[Finding]:
    """What the documents gave, before any correction."""
    if not finding.correction:
        return [finding]
    return [each for original in finding.originals for each in as_read(original)]


class Place(Value):
    """One page of one file."""

    document: str
    page: int


Row = dict[str, Finding]
"""One row of a table, with a finding for each column."""


def is_removed(row: Row) -> bool:
    """A row that a person removed keeps its place, so that no other row's number changes."""
    return all(cell.status == "corrected" and cell.value is None for cell in row.values())


class Record(Value):
    """What was read from one document of a known kind, or from one account or claim in it."""

    kind: str
    key: str
    """Its kind and where it first started, which never changes."""
    read_as: str | None = None
    """The key that its pages would now give it, if a later version has moved it."""
    name: str = ""
    """What a correction calls it, such as `pay_stub[2]`. `assess` sets it."""
    places: tuple[Place, ...]
    """All its pages, which may be in several files."""
    copies: tuple[Place, ...] = ()
    """Pages that say the same again, and so count once."""
    values: dict[str, Finding] = Field(default_factory=dict)
    tables: dict[str, tuple[Row, ...]] = Field(default_factory=dict)
    doubts: dict[str, str] = Field(default_factory=dict)
    """By table, why its rows may not be all that there are."""
    removed: bool = False
    """A person removed it. It keeps its number, and its values are among their `originals`."""

    @property
    def start(self) -> str:
        return self.read_as or self.key

    @property
    def source(self) -> str:
        """Where it starts."""
        return f"{self.document}, page {self.pages[0]}" if self.places else "added by a person"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def document(self) -> str | None:
        """The file in which it starts. One that a person added has none."""
        return self.places[0].document if self.places else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def pages(self) -> list[int]:
        return [place.page for place in self.places if place.document == self.document]


class Figure(Value):
    name: str
    whose: str | None = None
    """The person or record that it is for, unless it is for the whole case."""
    formula: str
    type: ValueType = "number"
    value: str | None = None
    why: str | None = None
    """Why there is no value."""
    inputs: dict[str, str] = Field(default_factory=dict)
    """Each field and figure in the formula, as displayed."""
    assumptions: tuple[str, ...] = ()
    """Each absent value behind it for which the persona gave a stand-in."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def display(self) -> str:
        return "unknown" if self.value is None else show(self.value, self.type, computed=True)


class Waiver(Value):
    """A person's word that a check need not pass."""

    check: str
    """The check's `id` at the time."""
    name: str
    basis: str
    """A digest of the rule and the values that they saw."""
    by: str
    at: int = Field(default_factory=now)
    reason: str
    withdrawn: bool = False
    """It takes an earlier waiver back."""


class Check(Value):
    name: str
    whose: str | None = None
    """The person, record or row that it is for, unless it is for the whole case."""
    where: str | None = None
    """How to find that record or row in the documents."""
    rule: str
    reason: str
    status: Literal["passed", "failed", "unknown"]
    why: str | None = None
    """Why it is unknown."""
    inputs: dict[str, str] = Field(default_factory=dict)
    severity: Severity = "bar"
    ask: str | None = None
    """What to ask for while it does not pass."""
    waiver: Waiver | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def id(self) -> str:
        """What a waiver calls it, such as `pay_is_recent:Ada Sample`."""
        return f"{self.name}:{self.whose}" if self.whose else self.name

    @property
    def is_open(self) -> bool:
        """Whether it stands in the way of an approval."""
        return self.status != "passed" and self.severity != "warning" and not self.waiver

    @property
    def is_condition(self) -> bool:
        """Whether more from the applicant could clear it. A bar that is unknown counts."""
        return self.is_open and (self.severity == "condition" or self.status == "unknown")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def display(self) -> str:
        whose = f" for {self.whose}" if self.whose else ""
        whose += f" ({self.where})" if self.where else ""
        detail = self.why or "; ".join(f"{name} = {shown}" for name, shown in self.inputs.items())
        verdict = f"{self.name} {self.status}{whose}: {self.reason}"
        return f"{verdict} ({detail})" if detail else verdict


class Assessment(Value):
    declarations: Declarations = Field(default_factory=Declarations, repr=False)
    records: tuple[Record, ...] = ()
    people: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    figures: tuple[Figure, ...] = ()
    checks: tuple[Check, ...] = ()
    flags: tuple[str, ...] = ()
    """What a person should look at: disagreements, unverified values, failed or unknown checks."""

    def without_records(self) -> "Assessment":
        """And without each record's own figures."""
        names = {record.name for record in self.records}
        return self.but(records=(), figures=tuple(f for f in self.figures if f.whose not in names))
