"""Gives a spreadsheet's column a type, from the way that all its cells are written."""

import math
import re
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import NamedTuple

Cell = str | int | float

_BLANKS = frozenset({"", "-", "–", "—", "n/a", "#n/a", "na", "nan", "null", "none"})
_UNIT = re.compile(r"(?:[A-Z]{1,2})?\$|[€£¥₹%]|\b(?:USD|EUR|GBP|CHF|CAD|AUD|JPY|INR)\b")
# Leading zeros, a country code or more digits than a spreadsheet keeps mark an identifier.
_IDENTIFIER = re.compile(r"0\d.*|\+[\d ]{8,}|\d{16,}")
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d\d)*(?:[{groups}]\d{{3}})+)"
        rf"(?:[{mark}]\d+)?|[{mark}]\d+)(?:[eE][+-]\d+)?",
        re.ASCII,
    )
    for mark, groups in ((".", ",'’ "), (",", ".'’ "))
}
_DATES = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


class Typed(NamedTuple):
    type: str
    values: Mapping[str, Cell]
    """By the cell's text. A cell that is not here is NULL."""
    note: str | None = None


class Column:
    def __init__(self, cells: Collection[str]) -> None:
        self._cells = [cell for cell in dict.fromkeys(cells) if cell]
        self._filled = [cell for cell in self._cells if cell.lower() not in _BLANKS]
        self._units = {unit for cell in self._filled for unit in _UNIT.findall(cell)}
        self._numbers = {
            mark: numbers for mark in _NUMBERS if (numbers := _numbers(self._filled, mark))
        }

    @property
    def decimal_mark(self) -> str | None:
        """The mark that this column proves its table to use, if it proves one."""
        return next(iter(self._numbers)) if len(self._numbers) == 1 else None

    def typed(self, decimal_mark: str | None) -> Typed:
        if self._numbers and len(self._units) <= 1:
            return self._as_numbers(self.decimal_mark or decimal_mark)
        dates = [found for order in _DATES if (found := _dates(self._filled, order))]
        if dates and all(found == dates[0] for found in dates):
            return Typed("TEXT", dates[0])
        return Typed("TEXT", {cell: cell for cell in self._cells}, self._why_text(bool(dates)))

    def _as_numbers(self, mark: str | None) -> Typed:
        numbers = self._numbers[mark or "."]
        notes = [f"is in {unit}" for unit in self._units]
        if mark is None and (
            unsure := next((c for c in numbers if numbers[c] != self._numbers[","][c]), None)
        ):
            notes.append(
                f"holds {unsure}, which was read as {numbers[unsure]} "
                "(if the file has decimal commas, use --set decimal=comma)"
            )
        whole = all(isinstance(number, int) for number in numbers.values())
        return Typed("INTEGER" if whole else "REAL", numbers, " and ".join(notes) or None)

    def _why_text(self, dates: bool) -> str | None:
        if dates:
            return f"is left as written, since {self._filled[0]} may be day or month first"
        if self._numbers:
            return f"is text, since it mixes {' and '.join(sorted(self._units))}"
        if any(map(_IDENTIFIER.fullmatch, self._filled)):
            return None
        for mark in _NUMBERS:
            odd = [cell for cell in self._filled if _number(cell, mark) is None]
            if odd and len(odd) * 2 <= len(self._filled):
                return f"is text, since it holds {odd[0][:40]!r} among numbers: filter and CAST"
        return None


def _numbers(cells: list[str], mark: str) -> dict[str, int | float] | None:
    numbers = {}
    for cell in cells:
        if (number := _number(cell, mark)) is None:
            return None
        numbers[cell] = number
    return numbers


def _number(cell: str, mark: str) -> int | float | None:
    if len(cell) > 40:
        return None
    text = " ".join(_UNIT.sub("", cell).replace("−", "-").split())
    if negative := re.fullmatch(r"\((.+)\)|-(.+)|(.+)-", text):
        text = next(filter(None, negative.groups())).strip()
    if _IDENTIFIER.fullmatch(text) or not _NUMBERS[mark].fullmatch(text):
        return None
    plain = re.sub(rf"[^\d{mark}eE+-]", "", text).replace(mark, ".")
    number = int(plain) if plain.lstrip("+-").isdigit() else float(plain)
    if abs(number) >= (2**63 if isinstance(number, int) else math.inf):
        return None
    return -number if negative else number


def _dates(cells: list[str], order: str) -> dict[str, str] | None:
    """Each cell as SQLite's date functions need it, if all are dates in this order."""
    dates = {}
    for cell in cells:
        if (date := _date(cell, order)) is None:
            return None
        dates[cell] = date
    return dates


def _date(cell: str, order: str) -> str | None:
    # Two digits after dots or dashes, as in 1.2.10, are more often a version or a code.
    if order.endswith("%y") and "%m" in order and not re.match(r"\d+/|\d\d\.\d\d\.", cell):
        return None
    words = re.sub(r"[\s,./-]+|(?<=\d)T(?=\d)", " ", cell)
    for time in _TIMES:
        try:
            moment = datetime.strptime(words, order + time)
        except ValueError:
            continue
        return moment.isoformat(" ") if time else moment.date().isoformat()
    return None
