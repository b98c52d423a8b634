"""Rows of cells as page text, alike for sheets, CSV files and the tables of DOCX and HTML."""

import re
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
    heads: dict[int, bool] = {}
    for at, columns in merges:
        row, first = rows[at], columns[0]
        if at not in heads:
            heads[at] = _is_heading_row(row)
        if not heads[at] or first >= len(row) or row[first - 1].rstrip().endswith(":"):
            continue
        below = [each[first : columns.stop] for each in rows[at + 1 : at + _ROWS_BELOW]]
        figures = {
            first + offset
            for cells in below
            for offset, cell in enumerate(cells)
            if cell and _is_figure(cell)
        }
        if figures:
            heading = row[first]
            row += [""] * (max(figures) + 1 - len(row))
            values = (cells[0] for cells in below if cells and any(map(_is_figure, cells)))
            if all(map(_CURRENCY.fullmatch, values)) and not _has_own_heading(below[0]):
                row[first] = ""
            for column in figures:
                row[column] = heading


def _is_figure(cell: str) -> bool:
    return len(cell) < 40 and bool(_FIGURE.fullmatch(cell.strip()))


def _is_heading_row(row: Sequence[str]) -> bool:
    filled = [cell for cell in row if cell.strip()]
    is_title = len(filled) == 1 and bool(row[0].strip())
    return not is_title and all(_YEAR.fullmatch(cell) or not _is_figure(cell) for cell in filled)


def _has_own_heading(cells: Sequence[str]) -> bool:
    return bool(cells) and not _CURRENCY.fullmatch(cells[0])
