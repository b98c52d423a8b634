"""The one reader of CSV, TSV and XLSX tables."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from analysts.documents import limits
from analysts.documents.formats import XLSX, media_type, reading
from analysts.documents.model import Extracted, Page, UnreadableError
from analysts.documents.text import clean, decode
from threads.records import Value

_SEPARATORS = ",;\t|"
_SAMPLE_ROWS = 50


class Row(NamedTuple):
    line: int
    """The line of the file, or the row of the sheet, on which this row starts."""
    cells: tuple[str, ...]


class Table(Value):
    name: str
    """The sheet's name, or the file's."""
    header: tuple[str, ...]
    """Distinct names. A column that was expected is spelt as it was in `expect`."""
    rows: tuple[Row, ...]
    """Each has one cell for each column."""
    warnings: tuple[str, ...] = ()


def read_table(name: str, data: bytes, *, expect: Sequence[str] = ()) -> list[Table]:
    """The table in a CSV or TSV file, or those on a workbook's visible sheets.

    The header is the row that holds most of the `expect`ed names, whatever their case. Any of them
    may be absent, so look in `header` for the ones that you need.
    """
    with reading(name):
        kind = media_type(name, data)
        if kind == XLSX:
            from analysts.documents.sheets import read_sheets

            sheets, warnings = read_sheets(data)
        elif kind in ("text/csv", "text/plain"):
            sheets, warnings = {name: _csv_rows(clean(decode(data)), expect)}, ()
        else:
            raise UnreadableError("it is not a table. Save it as CSV or XLSX.")
        tables = [_table(title, rows, expect, warnings) for title, rows in sheets.items() if rows]
        if not tables:
            raise UnreadableError("it is empty: there are no rows in it.")
        return tables


def read_csv(data: bytes) -> Extracted:
    text = decode(data)
    try:
        text = as_text(row.cells for row in _csv_rows(text, ()))
    except UnreadableError as error:
        return Extracted((Page(number=1, text=text),), (f"Shown as plain text, since {error}",))
    return Extracted((Page(number=1, text=text),))


def as_text(rows: Iterable[Sequence[str]]) -> str:
    """A line for each row, with empty cells kept so that each value stays in its column."""
    lines = (" | ".join(" ".join(c.replace("|", "¦").split()) for c in row) for row in rows)
    return "\n".join(line.rstrip(" |") for line in lines if line.strip(" |"))


def _csv_rows(text: str, expect: Sequence[str]) -> list[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CHARACTERS))
    if not text.strip(_SEPARATORS + " \r\n"):
        return []
    if declared := re.match(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', text, re.I):
        return _parse(text[declared.end() :], declared[1])
    samples = {mark: _parse(text, mark, _SAMPLE_ROWS) for mark in _SEPARATORS}
    separator = max(samples, key=lambda mark: _fit(samples[mark], expect))
    rows = _parse(text, separator)
    if rows and len(rows[_header_index(rows, expect)].cells) == 1:
        # One column: a separator in a value is part of it.
        return [Row(row.line, (separator.join(row.cells).strip(),)) for row in rows]
    return rows


def _parse(text: str, separator: str, sample: int | None = None) -> list[Row]:
    """The rows that are not empty. Quotes must pair up, unless this is only a `sample`."""
    reader = csv.reader(
        io.StringIO(text + "\n\0", newline=""),
        delimiter=separator,
        skipinitialspace=f'{separator} "' in text,
    )
    rows, line = [], 1
    for cells in islice(reader, sample):
        if cells == ["\0"]:
            break
        if cells and cells[-1].endswith("\0") and not sample:
            raise UnreadableError(f"the quote on line {line} is never closed. Close or double it.")
        if any(cell.strip() for cell in cells):
            rows.append(Row(line, tuple(cells)))
        line = reader.line_num + 1
    return rows


def _fit(rows: Sequence[Row], expect: Sequence[str]) -> tuple[int, float, int]:
    """How well a separator explains these rows: names found, then even widths, then columns."""
    if not rows:
        return 0, 0, 0
    header = rows[_header_index(rows, expect)].cells
    even = sum(len(row.cells) == len(header) for row in rows) / len(rows)
    return _matches(header, expect), even if len(header) > 1 else 0, len(header)


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def _matches(cells: Sequence[str], expect: Sequence[str]) -> int:
    return len({*map(_key, cells)} & {*map(_key, expect)})


def _header_index(rows: Sequence[Row], expect: Sequence[str]) -> int:
    """The row with the expected names or, failing that, the first that is not a title."""
    top = rows[:_SAMPLE_ROWS]
    matches = [_matches(row.cells, expect) for row in top]
    if max(matches):
        return matches.index(max(matches))
    widths = [len(_trimmed(row.cells)) for row in top]
    usual = max(Counter(widths).most_common(), key=lambda pair: (pair[1], pair[0]))[0]
    for index, row in enumerate(top):
        filled = sum(bool(cell.strip()) for cell in row.cells)
        if filled * 2 > usual or (usual == widths[index] == 2):
            # Above a header of full width, a narrower row is a line of the title.
            below = top[index + 1 : index + 6]
            if widths[index] >= usual or not any(_is_names(r.cells, usual) for r in below):
                return index
    return 0


def _is_names(cells: Sequence[str], width: int) -> bool:
    names = _trimmed(cells)
    return len(names) == width and all(re.match(r"\s*[^\W\d]", name) for name in names)


def _trimmed(cells: Sequence[str]) -> Sequence[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def _table(name: str, rows: list[Row], expect: Sequence[str], warnings: tuple[str, ...]) -> Table:
    head, *body = rows[_header_index(rows, expect) :]
    width = len(_trimmed(head.cells))
    for row in body:
        used = len(_trimmed(row.cells))
        if used > len(head.cells):
            raise UnreadableError(
                f"line {row.line} has {used} cells, but the header on line {head.line} has "
                f"{len(head.cells)}. Put quotes around a value that holds the separator."
            )
        width = max(width, used)
    limits.check(width * len(body), limits.MAX_CELLS, "cells")
    padding = ("",) * width
    return Table(
        name=name,
        header=_names(head.cells[:width], expect),
        rows=tuple(
            Row(row.line, tuple(cell.strip() for cell in (row.cells + padding)[:width]))
            for row in body
        ),
        warnings=warnings,
    )


def _names(cells: Sequence[str], expect: Sequence[str]) -> tuple[str, ...]:
    spelling = {_key(name): name for name in expect}
    names: dict[str, str] = {}
    for number, cell in enumerate(cells, 1):
        name = spelling.get(_key(cell)) or " ".join(cell.split()) or f"column_{number}"
        while name.casefold() in names:
            name = f"{name}_{number}"
        names[name.casefold()] = name
    return tuple(names.values())
