"""What a persona declares under `records`, `fields`, `figures` and `checks`."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from personas import formulas
from personas.fields import FieldSpec, Labels, Names, Spec, Words
from personas.signatures import Signature
from threads.records import Value

OTHER = "other"
"""The kind of a page that is of no declared kind."""


def _well_formed(formula: str) -> str:
    formulas.parse(formula)
    return " ".join(formula.split())


def _lowered(given: object) -> object:
    return given.strip().lower() if isinstance(given, str) else given


Formula = Annotated[str, AfterValidator(_well_formed)]
Severity = Literal["warning", "condition", "bar"]
"""Something to know of, something to clear, or a reason not to approve."""


class FigureSpec(Spec):
    """A value that code computes. Short form: the formula alone."""

    formula: Formula
    type: Literal["number", "money", "percent"] = "number"
    """How a numeric result is shown. A percent is in points: 43 is 43%."""
    description: str = ""
    each: str | None = None
    """Makes one for each `person`, or for each record of a kind."""
    when: Formula | None = None
    """Limits whom it is made for."""

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: object) -> object:
        return {"formula": given} if isinstance(given, str | int | float) else given


class CheckSpec(Spec):
    """A rule that must hold. Short form: `rule, because reason`."""

    rule: Formula
    reason: Words
    """The requirement in plain words, to be read beside `passed`, `failed` or `unknown`."""
    each: str | None = None
    """Makes one for each `person`, each record of a kind, or each row of `kind.table`."""
    when: Formula | None = None
    """Limits whom it applies to."""
    severity: Annotated[Severity, BeforeValidator(_lowered)] = "bar"
    ask: Words | None = None
    """What to ask for while it does not pass."""

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: object) -> object:
        if not isinstance(given, str):
            return given
        rule, *reason = re.split(r",? because ", given, maxsplit=1)
        if not reason:
            raise ValueError("A check needs a reason. Write `RULE, because REASON`.")
        return {"rule": rule, "reason": reason[0]}


class KindSpec(Spec):
    """A kind of document, and the record that is read from each one."""

    description: str = ""
    titles: Labels = ()
    """What such a document calls itself. The kind's own name always counts."""
    words: Labels = ()
    """Other words that it tends to hold, and that other kinds do not."""
    unless: Labels = ()
    """Words that mark a document of some other kind that looks like it."""
    last_line: Labels = ()
    """Where a page lists many records, the label on the line that ends each."""
    sides: tuple[Labels, ...] = ()
    """Where a page sets several people's records side by side, what heads each one's column."""
    shared: Names = ()
    """The fields that a document prints once for all the records in it."""
    date_order: Literal["mdy", "dmy"] | None = None
    """How to read 03/04/2026 where the document does not show the order."""
    identity: Names = ()
    """The fields that tell one record from another."""
    person: str | None = None
    """The field that says whose record it is."""
    fields: dict[str, FieldSpec] = Field(default_factory=dict)
    tables: dict[str, dict[str, FieldSpec]] = Field(default_factory=dict)
    figures: dict[str, FigureSpec] = Field(default_factory=dict)
    checks: dict[str, CheckSpec] = Field(default_factory=dict)
    """What holds within one record. Those that equate things also choose among its candidates."""

    @field_validator("checks", mode="before")
    @classmethod
    def _need_no_reason(cls, given: object) -> object:
        def reasoned(check: object) -> object:
            is_bare = isinstance(check, str) and " because " not in check
            return {"rule": check, "reason": "The document must add up."} if is_bare else check

        return {n: reasoned(c) for n, c in given.items()} if isinstance(given, dict) else given


class Declarations(Value):
    """All that one team declares. Any formula may use any persona's fields and figures."""

    records: dict[str, KindSpec] = Field(default_factory=dict)
    fields: dict[str, FieldSpec] = Field(default_factory=dict)
    figures: dict[str, FigureSpec] = Field(default_factory=dict)
    checks: dict[str, CheckSpec] = Field(default_factory=dict)
    functions: dict[str, Signature] = Field(default_factory=dict, exclude_if=lambda own: not own)
    """Those of its `tools.py` that its formulas call."""
