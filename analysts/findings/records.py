"""Findings, figures, checks and corrections, as they are stored and shown.

A value is kept as plain text (`27791.00`, `2026-03-04`, `true`), so JSON never rounds it.
"""

from datetime import date
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Literal

from pydantic import Field, computed_field

from personas.findings import KINDS, ValueType
from personas.formulas import NUMBER
from threads.records import Value, now

Scalar = Decimal | date | bool | str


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


def _show(text: str, type: ValueType, *, computed: bool = False) -> str:
    """Only computed numbers are rounded: a cited one keeps every digit that was printed."""
    value = from_text(text, type)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, Decimal):
        return text
    places = len(text.partition(".")[2])
    if computed:
        places = min(places, 4) if type == "number" else 2
    elif type == "money":
        places = max(places, 2)
    with localcontext(rounding=ROUND_HALF_UP):
        return f"{value:z,.{places}f}{'%' if type == 'percent' else ''}"


class Correction(Value):
    """A person's value for `field`, or for one item of a list, as in `charges[2]`."""

    field: str
    value: str
    """As typed. `none` says that there is no such value; `;` parts the items of a whole list."""
    by: str
    at: int = Field(default_factory=now)
    reason: str = ""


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
    correction: Correction | None = None
    originals: tuple["Finding", ...] = ()
    """What the correction replaced."""

    @property
    def name(self) -> str:
        """What a correction calls it."""
        return f"{self.field}[{self.item}]" if self.item else self.field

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
        return "not found" if self.value is None else _show(self.value, self.type)


class Figure(Value):
    name: str
    formula: str
    type: ValueType = "number"
    value: str | None = None
    why: str | None = None
    """Why there is no value."""
    inputs: dict[str, str] = Field(default_factory=dict)
    """Each field and figure in the formula, as displayed."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def display(self) -> str:
        return "unknown" if self.value is None else _show(self.value, self.type, computed=True)


class Check(Value):
    name: str
    rule: str
    reason: str
    status: Literal["passed", "failed", "unknown"]
    why: str | None = None
    """Why it is unknown."""
    inputs: dict[str, str] = Field(default_factory=dict)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def display(self) -> str:
        detail = self.why or "; ".join(f"{name} = {shown}" for name, shown in self.inputs.items())
        return f"{self.name} {self.status}: {self.reason}" + (f" ({detail})" if detail else "")


class Assessment(Value):
    findings: tuple[Finding, ...] = ()
    figures: tuple[Figure, ...] = ()
    checks: tuple[Check, ...] = ()
    flags: tuple[str, ...] = ()
    """What a person should look at: disagreements, unverified values, failed or unknown checks."""
