"""A field: one value that a persona wants from the documents, and how it is recognised."""

import re
from decimal import Decimal
from typing import Annotated, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from personas.errors import suggest
from personas.formulas import DATE, NUMBER, TEXT, TRUTH
from threads.records import Value

ValueType = Literal["text", "name", "choice", "number", "money", "percent", "date", "boolean"]
Unlabelled = Literal[
    "person", "organisation", "addressee", "anywhere", "title", "opening", "closing"
]

KINDS: dict[ValueType, str] = {
    "text": TEXT,
    "name": TEXT,
    "choice": TEXT,
    "number": NUMBER,
    "money": NUMBER,
    "percent": NUMBER,
    "date": DATE,
    "boolean": TRUTH,
}
"""What each type is to a formula."""


def _has_words(label: str) -> str:
    if not all(re.search(r"[^\s_|]", part) for part in label.split(">")):
        raise ValueError(f"The label `{label}` is blank. Write `Label` or `Section > Label`.")
    return label


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"`{pattern}` is not a regular expression: {error}.") from None
    return pattern


def _listed(given: object) -> object:
    return [given] if isinstance(given, str) else given


Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Names = Annotated[tuple[Words, ...], BeforeValidator(_listed)]
Labels = Annotated[
    tuple[Annotated[Words, AfterValidator(_has_words)], ...], BeforeValidator(_listed)
]


class Spec(Value):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class FieldSpec(Spec):
    """Short forms: `money`, `list of money`, `signed money`, `money, what it is`."""

    type: ValueType = "text"
    many: bool = False
    signed: bool = False
    """A table's amounts, of which those that go out are negative however they are printed."""
    description: str = ""
    labels: Labels = ()
    """What is printed beside the value or above it."""
    weak_labels: Labels = ()
    """In a record, labels that count where no surer one stands, or where arithmetic says so."""
    rows: Labels = ()
    columns: Labels = ()
    """In a record, the value stands where one of `rows` or `labels` crosses one of `columns`."""
    unless: Labels = ()
    """In a record, words that rule a value out, in its label or over its column."""
    starts: Labels = ()
    ends: Labels = ()
    """In a record, labels of a range of dates, of which this is the first or the last."""
    take: Literal["first"] | None = None
    """In a record, which of several values in one row or column is meant."""
    pattern: Annotated[str, AfterValidator(_compiles)] | None = None
    """In a record, a regular expression that a text starts with. The value is what it matches."""
    otherwise: str | None = None
    """In a record, the figure of its kind that gives the value where none is printed."""
    unlabelled: Unlabelled | None = None
    """In a record, how the value is found where it has no label."""
    date_order: Literal["mdy", "dmy"] | None = None
    """How to read 03/04/2026 where its document does not show the order."""
    choices: dict[Words, Labels] = Field(default_factory=dict)
    """Each value of a `choice`, and its other wordings."""
    min: Decimal | None = None
    max: Decimal | None = None
    optional: bool = False
    """Many records lack it, so nobody is asked for it, and checks that need it are skipped."""
    sources: Names = Field(default=(), validation_alias=AliasChoices("from", "sources"))
    """Makes this a view of these values of records, each `kind.field` or `kind.table.column`."""
    only: Literal["in", "out"] | None = None
    """Narrows a view of signed amounts to one direction, shown without its sign."""

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: object) -> object:
        if isinstance(given, str):
            kind, _, description = given.partition(",")
            given = {"type": kind, "description": description.strip()}
        if not isinstance(given, dict):
            return {} if given is None else given
        spec = dict(given)
        if isinstance(spec.get("choices"), list):
            spec["choices"] = {str(choice): () for choice in spec["choices"]}
        if isinstance(spec.get("type"), str):
            kind = " ".join(spec["type"].lower().split())
            for prefix, key in (("list of ", "many"), ("signed ", "signed")):
                if kind.startswith(prefix):
                    kind, spec[key] = kind.removeprefix(prefix), True
            if kind not in KINDS:
                raise ValueError(
                    f"`{kind}` is not a type.{suggest(kind, KINDS)} "
                    f"Use {', '.join(get_args(ValueType))}, or `list of` one of them."
                )
            spec["type"] = kind
        return spec

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if (self.type == "choice") != bool(self.choices):
            raise ValueError("`type: choice` and `choices` go together.")
        is_bounded = self.min is not None or self.max is not None
        if (is_bounded or self.signed) and KINDS[self.type] != NUMBER:
            raise ValueError("`min`, `max` and `signed` are for a number, money or a percent.")
        return self

    @property
    def wordings(self) -> tuple[str, ...]:
        """Every label that leads to the value."""
        return (*self.labels, *self.weak_labels, *self.rows, *self.starts, *self.ends)

    def out_of_range(self, value: object) -> str | None:
        """What is wrong with a value, if the field's range rules it out."""
        if isinstance(value, Decimal) and self.min is not None and value < self.min:
            return f"is below the least allowed, {self.min}"
        if isinstance(value, Decimal) and self.max is not None and value > self.max:
            return f"is above the most allowed, {self.max}"
        return None
