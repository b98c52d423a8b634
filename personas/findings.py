"""What a persona declares under `fields`, `figures` and `checks`."""

import graphlib
import keyword
import re
from collections.abc import Iterator
from typing import Annotated, Literal, get_args

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from personas import formulas
from personas.errors import suggest
from personas.formulas import DATE, NUMBER, TEXT, TRUTH, FormulaError
from threads.records import Value

ValueType = Literal["text", "name", "number", "money", "percent", "date", "boolean"]
Fault = tuple[str, str, str]
"""The front-matter key, the name under it, and what is wrong."""

KINDS: dict[ValueType, str] = {
    "text": TEXT,
    "name": TEXT,
    "number": NUMBER,
    "money": NUMBER,
    "percent": NUMBER,
    "date": DATE,
    "boolean": TRUTH,
}
"""What each type is to a formula."""


def _well_formed(formula: str) -> str:
    formulas.parse(formula)
    return " ".join(formula.split())


Formula = Annotated[str, AfterValidator(_well_formed)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _Spec(Value):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class FieldSpec(_Spec):
    """A value to extract. Short forms: `money`, `list of money`, `money, what it is`."""

    type: ValueType = "text"
    many: bool = False
    description: str = ""
    labels: tuple[Words, ...] = ()
    """If any are given, the value must stand beside one of them, or under it."""
    date_order: Literal["mdy", "dmy"] | None = None
    """How to read 03/04/2026 where its document does not show the order."""

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: object) -> object:
        if isinstance(given, str):
            kind, _, description = given.partition(",")
            given = {"type": kind, "description": description.strip()}
        if not isinstance(given, dict):
            return {} if given is None else given
        spec = dict(given)
        if isinstance(spec.get("labels"), str):
            spec["labels"] = [spec["labels"]]
        if isinstance(spec.get("type"), str):
            written = " ".join(spec["type"].lower().split())
            spec["type"] = kind = written.removeprefix("list of ")
            if kind != written:
                spec["many"] = True
            if kind not in KINDS:
                raise ValueError(
                    f"`{kind}` is not a type.{suggest(kind, KINDS)} "
                    f"Use {', '.join(get_args(ValueType))}, or `list of` one of them."
                )
        return spec

    @field_validator("labels")
    @classmethod
    def _have_words(cls, labels: tuple[str, ...]) -> tuple[str, ...]:
        for label in labels:
            if not all(re.search(r"[^\s_|]", part) for part in label.split(">")):
                raise ValueError(
                    f"The label `{label}` is blank. Write `Label` or `Section > Label`."
                )
        return labels

    @property
    def kind(self) -> str:
        return formulas.list_of(KINDS[self.type]) if self.many else KINDS[self.type]


class FigureSpec(_Spec):
    """A value that code computes. Short form: the formula alone."""

    formula: Formula
    type: Literal["number", "money", "percent"] = "number"
    """How a numeric result is shown. A percent is in points: 43 is 43%."""
    description: str = ""

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: object) -> object:
        return {"formula": given} if isinstance(given, str | int | float) else given


class CheckSpec(_Spec):
    """A rule that must hold. Short form: `rule, because reason`."""

    rule: Formula
    reason: Words
    """The requirement in plain words, to be read beside `passed`, `failed` or `unknown`."""

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: object) -> object:
        if not isinstance(given, str):
            return given
        rule, *reason = re.split(r",? because ", given, maxsplit=1)
        if not reason:
            raise ValueError("A check needs a reason. Write `RULE, because REASON`.")
        return {"rule": rule, "reason": reason[0]}


class Declarations(Value):
    """All that one team declares. Any formula may use any persona's fields and figures."""

    fields: dict[str, FieldSpec] = Field(default_factory=dict)
    figures: dict[str, FigureSpec] = Field(default_factory=dict)
    checks: dict[str, CheckSpec] = Field(default_factory=dict)

    def figure_order(self) -> list[str]:
        """Each figure after those that it uses. Raises `graphlib.CycleError`."""
        uses = {name: formulas.names(spec.formula) for name, spec in self.figures.items()}
        return [name for name in graphlib.TopologicalSorter(uses).static_order() if name in uses]


def reference_faults(declarations: Declarations) -> Iterator[Fault]:
    """Names that are malformed, taken or unknown, figures that need themselves, and wrong types."""
    yield from _name_faults(declarations)
    try:
        order = declarations.figure_order()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        yield "figures", cycle[0], f"This figure depends on itself: {' -> '.join(cycle)}."
        order = []
    known = [*declarations.fields, *declarations.figures]
    kinds = {name: spec.kind for name, spec in declarations.fields.items()}
    written = [("figures", name, declarations.figures[name].formula) for name in order]
    written += [("checks", name, spec.rule) for name, spec in declarations.checks.items()]
    for key, name, formula in written:
        untyped = [used for used in formulas.names(formula) if used not in kinds]
        for used in untyped:
            if used not in known:
                hint = suggest(used, known)
                yield key, name, f"No field or figure is called `{used}`.{hint}"
        if untyped:
            continue
        try:
            kind = formulas.result_type(formulas.parse(formula), kinds.__getitem__)
        except FormulaError as error:
            yield key, name, str(error)
            continue
        if key == "checks" and kind != TRUTH:
            yield key, name, f"A rule must be true or false, but this gives a {kind}. Compare it."
        elif kind not in KINDS.values():
            yield key, name, f"A figure is one value, but this gives a {kind}. Use sum, min or max."
        elif key == "figures":
            kinds[name] = kind


def _name_faults(declarations: Declarations) -> Iterator[Fault]:
    for key, names in (("fields", declarations.fields), ("figures", declarations.figures)):
        for name in names:
            if keyword.iskeyword(name):
                yield key, name, f"Formulas reserve the word `{name}`. Choose another name."
            elif not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name):
                yield key, name, "A name has up to 64 letters, digits or _, and no leading digit."
    for name in declarations.figures:
        if name in declarations.fields:
            yield "figures", name, f"A field is already called `{name}`. Choose another name."
