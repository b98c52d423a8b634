"""How people write values. Fields, records, SQL, `eval` and corrections all read through here."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

from analysts.findings.model import Scalar, to_text
from analysts.findings.notation.answers import answers, choice_named, chosen
from analysts.findings.notation.dates import (
    dates,
    month_number,
    orders_shown,
    serial_date,
    undated,
    whole_date,
)
from analysts.findings.notation.mention import Mention, plain
from analysts.findings.notation.numbers import (
    CURRENCY,
    PERCENT,
    Whole,
    numbers,
    settle,
    whole_number,
)
from personas.fields import FieldSpec, ValueType

__all__ = [
    "BLANKS",
    "CURRENCY",
    "PERCENT",
    "Mention",
    "Style",
    "Whole",
    "chosen",
    "mentions",
    "month_number",
    "plain",
    "read_value",
    "serial_date",
    "typed_value",
    "whole_date",
    "whole_number",
]

BLANKS = frozenset({"", "-", "–", "—", "n/a", "#n/a", "na", "nan", "null", "none"})
"""What a spreadsheet's cell says, in lower case, when it has no value."""

_DIGIT = re.compile(r"[\d¼-¾⅐-⅞]")
# Most cells of a statement are no more than this, and need none of the rules for what is around.
_BARE_AMOUNT = re.compile(r"(-?)\$?((?:0|[1-9]\d{0,2}(?:,\d{3}){0,4})\.\d\d)", re.ASCII)
_TRUTHS = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}


@dataclass(frozen=True, slots=True)
class Style:
    """A document's conventions, where it shows them."""

    decimal_mark: str | None = None
    date_order: str | None = None

    @classmethod
    def of(cls, text: str) -> Self:
        """`date_order` is `mixed` if the text has dates of both orders."""
        found = dates(text)
        orders = orders_shown(text, found)
        marks = set(re.findall(r"\d([.,])\d\d(?![.,]?\d)", undated(text, found)))
        return cls(
            marks.pop() if len(marks) == 1 else None,
            "mixed" if len(orders) > 1 else next(iter(orders), None),
        )


def mentions(line: str, type: ValueType, style: Style) -> list[Mention]:
    """Every value of this type in a `plain` line. Text has no notation; for a choice, `chosen`."""
    if type == "boolean":
        return list(answers(line))
    if type in ("text", "name", "choice") or not _DIGIT.search(line):
        return []
    if type in ("money", "number") and (amount := _BARE_AMOUNT.fullmatch(line)):
        return [Mention(*amount.span(2), (Decimal(amount[1] + amount[2].replace(",", "")),))]
    if type != "date":
        return list(numbers(undated(line, dates(line)), type, style.decimal_mark))
    found = ((each, each.readings(style.date_order)) for each in dates(line, in_boxes=True))
    return [Mention(each.start, each.end, days, ambiguous=len(days) > 1) for each, days in found]


def read_value(text: str, type: ValueType) -> Mention | None:
    """The one value in what a model has copied, whatever words stand around it."""
    found = mentions(plain(text).strip(), type, Style())
    return found[0] if found and all(other.end == found[0].end for other in found) else None


def typed_value(text: str, spec: FieldSpec) -> Scalar:
    """What a person has typed, which must be one value of the field and nothing else.

    The message of the `ValueError` goes on from the text: "`745O` is not wholly a value of ...".
    """
    if not text.strip():
        raise ValueError("is empty")
    if spec.type in ("text", "name"):
        return text.strip()
    readings = _typed_readings(plain(text).strip(), spec)
    if not readings and spec.choices:
        raise ValueError(f"is not one of {', '.join(spec.choices)}")
    if not readings:
        raise ValueError(f"is not wholly a value of the type {spec.type}")
    if len(readings) > 1:
        raise ValueError(f"could be {' or '.join(map(to_text, readings))}")
    if fault := spec.out_of_range(readings[0]):
        raise ValueError(fault)
    return readings[0]


def _typed_readings(text: str, spec: FieldSpec) -> tuple[Scalar, ...]:
    if spec.type == "choice":
        return (name,) if (name := choice_named(text, spec.choices)) else ()
    if spec.type == "boolean":
        return (_TRUTHS[text.lower()],) if text.lower() in _TRUTHS else ()
    if spec.type == "date":
        return day[0].readings(spec.date_order) if (day := whole_date(text)) else ()
    number = whole_number(text, spec.type)
    # `550 400` may be two amounts. Only a decimal comma shows that the space parts thousands.
    if not number or (re.search(r"\d \d{3}", text) and not re.search(r"\d,\d", text)):
        return ()
    if number.unit and bool(re.fullmatch(PERCENT, number.unit)) != (spec.type == "percent"):
        return ()
    return tuple(settle(number.by_mark, spec.type, None))
