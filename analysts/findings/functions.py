"""The operators and functions of formulas, on values that are known."""

import ast
import calendar
import operator
from collections.abc import Callable, Hashable, Sequence
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from analysts.findings.model import Scalar
from analysts.findings.names import fold, mentions, same_name, same_reference
from analysts.findings.values import (
    AbsentError,
    Assumed,
    Computed,
    Known,
    Outcome,
    Subject,
    UnknownError,
    gravest,
    is_doubt,
)


def compared(value: Any) -> Any:
    """What stands for a value in a comparison. A record equals only itself."""
    if isinstance(value, str):
        return fold(value)
    return id(value) if isinstance(value, dict) else value


def arithmetic(op: ast.operator, left: Any, right: Any) -> Outcome:
    if isinstance(right, date):
        return Decimal((left - right).days)
    result = OPERATORS[type(op)](left, timedelta(int(right)) if isinstance(left, date) else right)
    if isinstance(result, Decimal) and not result.is_finite():
        raise ZeroDivisionError
    return result


def latest(records: Sequence[Known], by: Sequence[str], on: Sequence[str]) -> Outcome:
    """The last record of each group that shares its values of `by`."""
    groups: dict[tuple[Hashable, ...], list[Known]] = {}
    for record in records:
        values = [_read(record, name) for name in by]
        if doubts := [value for value in values if is_doubt(value)]:
            return doubts[0]
        key = tuple(None if isinstance(v, AbsentError) else compared(v) for v in values)
        if isinstance(record, Subject) and not record.is_row and key not in groups:
            alike = (
                k for k, group in groups.items() if all(_alike(record, group[0], n) for n in by)
            )
            key = next(alike, key)
        groups.setdefault(key, []).append(record)
    chosen: list[Any] = [_last(group, on) for group in groups.values()]
    if by:
        return gravest(chosen) or tuple(chosen)
    return chosen[0] if chosen else AbsentError("there is nothing to take the latest of")


def _read(record: Known, name: str) -> Outcome:
    found = record[name]
    return found.value if isinstance(found, Assumed) else found


def _alike(record: Subject, other: Known, name: str) -> bool:
    """One account or employee is spelt in several ways, and must not count twice for that."""
    a, b = _read(record, name), _read(other, name)
    if isinstance(a, str) and isinstance(b, str):
        is_name = name in record.fields and record.fields[name].type == "name"
        return same_name(a, b) if is_name else same_reference(a, b)
    return a == b or (isinstance(a, AbsentError) and isinstance(b, AbsentError))


def _last(group: list[Known], on: Sequence[str]) -> Known | UnknownError:
    dates: list[Any] = [_dated(record, on) for record in group]
    error = gravest(dates)
    if error and is_doubt(error):
        return error
    if len(group) == 1:
        return group[0]
    if error:
        return UnknownError(f"{error}, so the latest cannot be told")
    last = max(dates)
    first, *tied = (record for record, day in zip(group, dates, strict=True) if day == last)
    if rival := next((record for record in tied if _printed(record) != _printed(first)), None):
        both = f"{_called(first)} and {_called(rival)}"
        return UnknownError(f"{both} differ and are both dated {last}, so neither is the latest")
    return first


def _dated(record: Known, on: Sequence[str]) -> date | UnknownError:
    if not on and isinstance(record, Subject):
        on = [name for name, spec in record.fields.items() if spec.type == "date"]
    values = [_read(record, name) for name in on or record]
    error = gravest(values)
    if error and is_doubt(error):
        return error
    days = [value for value in values if isinstance(value, date)]
    return max(days) if days else AbsentError(f"{_called(record)} has no date")


def _printed(record: Known) -> dict[str, object]:
    names = record.fields if isinstance(record, Subject) else record
    return {name: compared(record[name]) for name in names if isinstance(record[name], Scalar)}


def _called(record: Known) -> str:
    return record.name if isinstance(record, Subject) else "a row"


def _over_items(name: str, reduce: Callable[[list[Any]], Any]) -> Callable[..., Outcome]:
    """Lets a function take lists and single values alike."""

    def function(*given: Computed) -> Any:
        items = [x for v in given for x in (v if isinstance(v, tuple) else [v])]
        if items or name == "sum":
            return reduce(items)
        return AbsentError(f"there is nothing to take the {name} of")

    return function


def _distinct(items: tuple[Computed, ...]) -> Computed:
    firsts: dict[Hashable, Computed] = {}
    for item in items:
        firsts.setdefault(compared(item), item)
    return tuple(firsts.values())


def _round(number: Decimal, places: Decimal = Decimal(0)) -> Decimal:
    return number.quantize(Decimal(1).scaleb(-places))


def _payment(principal: Decimal, yearly_percent: Decimal, months: Decimal) -> Decimal:
    """The level monthly payment that repays a loan, to the cent."""
    if months <= 0:
        raise ValueError
    rate = yearly_percent / 1200
    exact = principal * rate / (1 - (1 + rate) ** -months) if rate else principal / months
    return _round(exact, Decimal(2))


def _months(start: date, end: date) -> Decimal:
    """Whole months, negative if `end` is earlier. From 31 January to 28 February is one."""
    if end < start:
        return -_months(end, start)
    is_short = end.day < min(start.day, calendar.monthrange(end.year, end.month)[1])
    return Decimal(12 * (end.year - start.year) + end.month - start.month - is_short)


OPERATORS: dict[type[ast.AST], Callable[..., Computed]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
FUNCTIONS: dict[str, Callable[..., Outcome]] = {
    "sum": _over_items("sum", lambda items: sum(items, Decimal(0))),
    "min": _over_items("min", min),
    "max": _over_items("max", max),
    "avg": _over_items("avg", lambda items: sum(items) / len(items)),
    "count": lambda items: Decimal(len(items)),
    "distinct": _distinct,
    "abs": lambda value: tuple(map(abs, value)) if isinstance(value, tuple) else abs(value),
    "round": _round,
    "payment": _payment,
    "date": date.fromisoformat,
    "months": _months,
    "year": lambda day: Decimal(day.year),
    "same_name": same_name,
    "same_account": same_reference,
    "mentions": mentions,
    "unknown": lambda why: UnknownError(why.strip() or "the formula says so"),
}
