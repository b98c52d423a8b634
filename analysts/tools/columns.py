"""Gives a spreadsheet's column a type, from the way that all its cells are written."""

import re
from collections.abc import Collection, Mapping
from decimal import Decimal
from typing import NamedTuple

from analysts.findings.notation import BLANKS, Whole, plain, whole_date, whole_number

Cell = str | int | float

_MARKS = ".,"
# Leading zeros, a country code or more digits than a spreadsheet keeps mark an identifier.
_IDENTIFIER = re.compile(r"-?0\d.*|\+[\d ]{8,}|-?\d{16,}")
# Two digits after dots or dashes, as in 1.2.10, are more often a version or a code than a year.
_VERSION = re.compile(r"(?!\d\d\.\d\d\.)\d\d?[ .-]+\d\d?[ .-]+\d\d(?!\d)")


class Typed(NamedTuple):
    type: str
    values: Mapping[str, Cell]
    """By the cell's text. A cell that is not here is NULL."""
    note: str | None = None


class Column:
    def __init__(self, cells: Collection[str]) -> None:
        self._cells = [cell for cell in dict.fromkeys(cells) if cell]
        self._filled = [cell for cell in self._cells if cell.lower() not in BLANKS]
        self._read = {cell: number for cell in self._filled if (number := _number(cell))}
        self._units = {number.unit for number in self._read.values() if number.unit}
        self._numbers = {
            mark: {cell: _stored(number.by_mark[mark]) for cell, number in self._read.items()}
            for mark in _MARKS
            if self._filled and not self._unread(mark)
        }

    def _unread(self, mark: str) -> list[str]:
        read = self._read
        return [cell for cell in self._filled if cell not in read or mark not in read[cell].by_mark]

    @property
    def decimal_mark(self) -> str | None:
        """The mark that this column proves its table to use, if it proves one."""
        return next(iter(self._numbers)) if len(self._numbers) == 1 else None

    def typed(self, decimal_mark: str | None) -> Typed:
        if self._numbers and len(self._units) <= 1:
            return self._as_numbers(self.decimal_mark or decimal_mark)
        dates = _dates(self._filled)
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
        for mark in _MARKS:
            odd = self._unread(mark)
            if odd and len(odd) * 2 <= len(self._filled):
                return f"is text, since it holds {odd[0][:40]!r} among numbers: filter and CAST"
        return None


def _number(cell: str) -> Whole | None:
    text = " ".join(plain(cell).split())
    return None if "_" in cell or _IDENTIFIER.fullmatch(text) else whole_number(text, "number")


def _stored(number: Decimal) -> int | float:
    is_whole = number.as_tuple().exponent == 0 and abs(number) < 2**63
    return int(number) if is_whole else float(number)


def _dates(cells: list[str]) -> list[dict[str, str]]:
    """The cells as SQLite's date functions need them, for each order in which all are dates."""
    by_order: dict[str, dict[str, str]] = {"dmy": {}, "mdy": {}}
    for cell in cells:
        if _VERSION.match(cell) or not (found := whole_date(plain(cell))):
            return []
        written, time = found
        for order, day in written.by_order.items():
            by_order[order][cell] = f"{day} {time}" if time else str(day)
    return [dates for dates in by_order.values() if cells and len(dates) == len(cells)]
