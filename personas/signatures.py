"""A function of a team's `tools.py` as formulas see it: what it takes, and what it gives."""

import dataclasses
import inspect
from collections.abc import Callable, Sequence
from datetime import date
from decimal import Decimal
from enum import StrEnum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, Field

from personas.formulas import DATE, NUMBER, TEXT, TRUTH, FormulaError
from threads.records import Value

LIST, RECORD = "list", "record"
_KINDS: dict[object, str] = {Decimal: NUMBER, int: NUMBER, date: DATE, str: TEXT, bool: TRUTH}
_DEEPEST = 8


class Wanted(Value):
    """A parameter's type."""

    kind: str
    optional: bool = False
    """It takes None for what the documents do not give."""
    item: "Wanted | None" = None
    fields: dict[str, "Wanted"] = Field(default_factory=dict)

    @classmethod
    def of(cls, annotation: object, name: str, depth: int = 0) -> "Wanted":
        if depth > _DEEPEST:
            raise FormulaError(f"`{name}` has a type that holds itself.")
        inner, optional = without_none(annotation)
        if kind := _kind(inner):
            return cls(kind=kind, optional=optional)
        if item := item_type(inner):
            return cls(kind=LIST, optional=optional, item=cls.of(item, name, depth + 1))
        if named := attributes(inner):
            fields = {key: cls.of(each, f"{name}.{key}", depth + 1) for key, each in named.items()}
            return cls(kind=RECORD, optional=optional, fields=fields)
        if inner is float:
            raise FormulaError(f"`{name}` is a float, which would round amounts. Use Decimal.")
        raise FormulaError(
            f"`{name}` needs one of the types Decimal, int, date, str or bool, a pydantic model "
            "or a dataclass for a record, or a list of one of these."
        )


class Returned(Value):
    """What one call gave: a value as text, or why it gave none."""

    value: str | None = None
    why: str = ""


class Signature(Value):
    parameters: dict[str, Wanted]
    required: int
    gives: str
    version: str
    """A digest of its code, and of the files whose names it may use."""
    returned: dict[str, Returned] | None = Field(default=None, exclude=True, repr=False)
    """On one case's own copy: what it has given there, by a digest of the arguments."""

    @classmethod
    def of(cls, function: Callable[..., object], version: str) -> Self:
        """Raises `FormulaError` if no formula could call it."""
        try:
            hints = get_type_hints(function)
            given = inspect.signature(function).parameters.values()
            if inspect.iscoroutinefunction(function) or any(
                each.kind not in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
                for each in given
            ):
                raise FormulaError("it must be a plain `def`, with no `*` among its parameters.")
            parameters = {each.name: Wanted.of(hints.get(each.name), each.name) for each in given}
        except NameError as error:
            raise FormulaError(f"one of its types is unknown: {error}.") from None
        if not (gives := _kind(without_none(hints.get("return"))[0])):
            raise FormulaError("it must say that it returns a Decimal, int, date, str or bool.")
        required = sum(each.default is each.empty for each in given)
        return cls(parameters=parameters, required=required, gives=gives, version=version)


def without_none(annotation: Any) -> tuple[Any, bool]:
    """`X` for `X | None`, and whether None was allowed."""
    if get_origin(annotation) is Annotated:
        return without_none(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        others = [each for each in get_args(annotation) if each is not NoneType]
        if len(others) == 1:
            return without_none(others[0])[0], True
    return annotation, False


def item_type(annotation: Any) -> Any:
    """`X` for `list[X]`, `Sequence[X]` or `tuple[X, ...]`, and otherwise None."""
    origin, given = get_origin(annotation), get_args(annotation)
    is_list = origin in (list, Sequence) or (origin is tuple and given[1:] == (...,))
    return given[0] if is_list and given else None


def attributes(annotation: Any) -> dict[str, Any]:
    """The fields of a pydantic model or a dataclass, with their types."""
    if not isinstance(annotation, type):
        return {}
    if issubclass(annotation, BaseModel):
        annotation.model_rebuild(raise_errors=False)
        return {name: field.annotation for name, field in annotation.model_fields.items()}
    if dataclasses.is_dataclass(annotation):
        hints = get_type_hints(annotation)
        return {each.name: hints[each.name] for each in dataclasses.fields(annotation) if each.init}
    return {}


def _kind(annotation: Any) -> str | None:
    if get_origin(annotation) is Literal:
        return TEXT if all(isinstance(each, str) for each in get_args(annotation)) else None
    if isinstance(annotation, type):
        return TEXT if issubclass(annotation, StrEnum) else _KINDS.get(annotation)
    return None
