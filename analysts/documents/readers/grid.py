"""Rows of cells as page text, alike for sheets, CSV files and the tables of DOCX and HTML."""

import functools
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from analysts.documents import limits

_FIGURE = re.compile(r"\W*(?:[A-Z]{1,3}\W+)?\d[\d\W]*(?:[A-Za-z]{1,3}\W*)?")
_YEAR = re.compile(r"\s*(?:19|20)\d\d\s*")
_CURRENCY = re.compile(r"\s*(?:[A-Z]{3}|[A-Z]{0,2}\W*)\s*")
_ROWS_BELOW = 30


class Row(NamedTuple):
    line: int
    """The line of the file, or the row of the sheet, on which this row starts."""
    cells: tuple[str, ...]


class Merge(NamedTuple):
    """A cell that spans several columns."""

    row: int
    columns: range


def as_text(rows: Iterable[Sequence[str]]) -> str:
    """A line for each row, with empty cells kept so that each value stays in its column."""
    lines, length = [], 0
    for row in rows:
        cells = [cell and " ".join(cell.replace("|", "¦").split()) for cell in row]
        if line := " | ".join(cells).rstrip(" |"):
            limits.check(length := length + len(line), limits.MAX_CHARACTERS, "characters")
            lines.append(line)
    return "\n".join(lines)


def spread_headings(rows: Sequence[list[str]], merges: Iterable[Merge]) -> None:
    """Writes each merged heading over those of its columns that hold figures.

    A file stores it in the first, which may hold only a currency sign. Titles, values and the
    labels of totals are merged too, and stay where they are.
    """

    @functools.cache
    def figures(at: int) -> list[int]:
        return [column for column, cell in enumerate(rows[at]) if cell and _is_figure(cell)]

    heads = functools.cache(lambda at: _is_heading_row(rows[at]))
    for at, columns in merges:
        row, first = rows[at], columns.start
        if not heads(at) or first >= len(row) or row[first - 1].rstrip().endswith(":"):
            continue
        below = {
            lower: held
            for lower in range(at + 1, min(at + _ROWS_BELOW, len(rows)))
            if (held := _within(figures(lower), columns))
        }
        if below:
            heading, targets = row[first], set().union(*below.values())
            under = (cell for lower in (at + 1, *below) for cell in rows[lower][first : first + 1])
            if all(map(_CURRENCY.fullmatch, under)):
                row[first] = ""
            row += [""] * (max(targets) + 1 - len(row))
            for column in targets:
                row[column] = heading


def _within(ordered: list[int], columns: range) -> list[int]:
    return ordered[bisect_left(ordered, columns.start) : bisect_left(ordered, columns.stop)]


def _is_figure(cell: str) -> bool:
    return len(cell) < 40 and bool(_FIGURE.fullmatch(cell.strip()))


def _is_heading_row(row: Sequence[str]) -> bool:
    filled = [cell for cell in row if cell.strip()]
    is_title = len(filled) == 1 and bool(row[0].strip())
    return not is_title and all(_YEAR.fullmatch(cell) or not _is_figure(cell) for cell in filled)
