"""Workbooks: each visible sheet is a page, or a table."""

import datetime
from bisect import bisect_left
from collections.abc import Iterator
from decimal import Decimal

from openpyxl.utils import column_index_from_string, get_column_letter
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel, from_ISO8601
from openpyxl.utils.escape import unescape

from analysts.documents import limits
from analysts.documents.model import Extracted, Page
from analysts.documents.readers.asides import Asides, small
from analysts.documents.readers.grid import Merge, Row, as_text, spread_headings
from analysts.documents.readers.office.cell_styles import (
    Area,
    CellStyle,
    Font,
    area,
    cell_styles,
    font,
    table_fills,
)
from analysts.documents.readers.office.number_formats import shown
from analysts.documents.readers.office.package import Element, Package
from analysts.documents.text import clean

UNCALCULATED = "#UNCALCULATED"

_ON = ("1", "true")
_PLAIN = CellStyle()
_Runs = tuple[tuple[str, Font | None], ...]
"""A cell's text, in stretches. One with no font of its own has the cell's."""


def read_xlsx(data: bytes) -> Extracted:
    sheets, notes = read_sheets(data, as_pages=True)
    filled = [(name, rows) for name, rows in sheets.items() if rows]
    pages = tuple(
        Page(number=number, text=f"Sheet: {name}\n{as_text(row.cells for row in rows)}")
        for number, (name, rows) in enumerate(filled, 1)
    )
    return Extracted(pages, notes)


def read_sheets(
    data: bytes, as_pages: bool = False
) -> tuple[dict[str, list[Row]], tuple[str, ...]]:
    """The visible rows of each visible sheet, and warnings about the rest."""
    book = _Book(Package(data), as_pages)
    sheets: dict[str, list[Row]] = {}
    notes: list[str] = []
    for name, state, part in book.sheets:
        sheet = _Sheet(book, part)
        rows = sheet.rows()
        if state == "visible":
            sheets[name] = rows
            notes += sheet.notes(f"Sheet {name}")
        else:
            sheet.asides.hidden += (cell for row in rows for cell in row.cells)
        notes += sheet.asides.warnings(f"Sheet {name}")
    return sheets, tuple(notes)


class _Book:
    def __init__(self, package: Package, as_pages: bool) -> None:
        self.package, self.as_pages = package, as_pages
        root, links = package.tree(package.main), package.links(package.main)
        self.sheets = [
            (clean(sheet.get("name")), sheet.get("state", "visible"), links[value].part)
            for sheet in root.iterfind("{*}sheets/*")
            for key, value in sheet.items()
            if key.endswith("}id") and value in links
        ]
        parts = [part for _, _, part in self.sheets]
        strings = package.related(package.main, "sharedStrings")
        limits.check(len(parts), limits.MAX_PAGES, "sheets")
        package.check_count(parts, ("<c ", "<c>", "<c/", "<x:c "), limits.MAX_CELLS, "cells")
        package.check_count(parts, ("<row ", "<row>", "<row/", "<x:row "), limits.MAX_ROWS, "rows")
        package.check_count(strings, ("<si", "<x:si"), limits.MAX_ROWS, "different texts")
        package.check_characters([*strings, *parts], between=len(" | ") * as_pages)
        self.strings = [_runs(each) for part in strings for each in package.each(part, "si")]
        self.styles = cell_styles(package)
        from_1904 = any(each.get("date1904") in _ON for each in root.iterfind("{*}workbookPr"))
        self.epoch = MAC_EPOCH if from_1904 else WINDOWS_EPOCH
        self.cells = self.characters = 0

    def count(self, cells: int, characters: int = 0) -> None:
        """The gaps between cells, and texts that many cells share, show only while reading."""
        self.cells += cells
        self.characters += characters
        limits.check(self.cells, limits.MAX_CELLS, "cells")
        limits.check(self.characters, limits.MAX_CHARACTERS, "characters")


class _Sheet:
    def __init__(self, book: _Book, part: str) -> None:
        self.book, self.part = book, part
        self.asides = Asides()
        self.table_fills = list(table_fills(book.package, part))
        self.hidden_columns: set[int] = set()
        self.uncalculated: list[str] = []
        self.errors: list[str] = []
        self.has_drawing = False

    def rows(self) -> list[Row]:
        lines: list[int] = []
        rows: list[list[str]] = []
        merges: list[Merge] = []
        line = 0
        for element in self.book.package.each(self.part, "col", "row", "mergeCell", "drawing"):
            match element.tag.rpartition("}")[2]:
                case "col" if _is_hidden(element):
                    last = min(int(element.get("max")), 16_384)
                    self.hidden_columns.update(range(int(element.get("min")) - 1, last))
                case "row":
                    line = int(float(element.get("r", line + 1)))
                    if cells := self._cells(element, line):
                        lines.append(line)
                        rows.append(cells)
                case "mergeCell":
                    merges += self._merge(area(element.get("ref")), lines, rows)
                case "drawing":
                    self.has_drawing = True
        spread_headings(rows, merges)
        used = sorted({column for row in rows for column, cell in enumerate(row) if cell})
        limits.check(len(used) * len(rows), limits.MAX_CELLS, "cells")
        return [
            Row(line, tuple([row[column] if column < len(row) else "" for column in used]))
            for line, row in zip(lines, rows, strict=True)
        ]

    def notes(self, where: str) -> Iterator[str]:
        if self.uncalculated:
            yield (
                f"{where}: formulas have no stored value in {_some(self.uncalculated)}. "
                "Open the file in a spreadsheet program and save it."
            )
        if self.errors:
            yield f"{where}: an error stands in place of a value in {_some(self.errors)}."
        if self.has_drawing:
            yield f"{where}: its pictures, charts and text boxes were not read. Save it as PDF."

    def _cells(self, row: Element, line: int) -> list[str]:
        cells: list[str] = []
        column, hidden = -1, _is_hidden(row)
        for cell in row:
            letters = cell.get("r", "").rstrip("0123456789")
            column = column_index_from_string(letters) - 1 if letters else column + 1
            if not len(cell) or not (text := self._text(cell, line, column)).strip():
                continue
            if hidden or column in self.hidden_columns:
                self.asides.hidden.append(text)
            else:
                cells += [""] * (column + 1 - len(cells))
                cells[column] = text
        self.book.count(len(cells), sum(map(len, cells)))
        return cells

    def _text(self, cell: Element, line: int, column: int) -> str:
        style, seen = self.book.styles.get(cell.get("s", "0"), _PLAIN), ""
        on_fill = any(line in rows and column in columns for rows, columns in self.table_fills)
        for text, own in self._runs(cell, style, line, column):
            look = own or style.font
            if style.hides(look, on_fill):
                self.asides.hidden.append(text)
            elif look.struck:
                self.asides.struck.append(text)
            else:
                seen += small(text) if own and own.raised else text
        return self.asides.with_cents(seen)

    def _runs(self, cell: Element, style: CellStyle, line: int, column: int) -> _Runs:
        parts = {each.tag.rpartition("}")[2]: each for each in cell}
        kind, text = cell.get("t", "n"), parts["v"].text if "v" in parts else None
        if "is" in parts:
            return _runs(parts["is"])
        if not text:
            if "f" not in parts or kind == "str":
                return ()
            self.uncalculated.append(f"{get_column_letter(column + 1)}{line}")
            return ((UNCALCULATED, None),)
        match kind:
            case "s":
                return self.book.strings[int(text)]
            case "n":
                text = self._number(text, style)
            case "b":
                text = str(text in _ON).upper()
            case "d":
                text = _moment(from_ISO8601(text))
            case "e":
                self.errors.append(f"{get_column_letter(column + 1)}{line}")
            case _:
                text = clean(text)
        return ((text, None),)

    def _number(self, stored: str, style: CellStyle) -> str:
        if style.is_date:
            try:
                return _moment(from_excel(float(stored), self.book.epoch, style.is_duration))
            except (OverflowError, ValueError):
                return "#VALUE!"
        number = Decimal(stored if stored.isdecimal() else f"{float(stored):.15g}")
        if style.code == "General" or not number.is_finite():
            return f"{number:f}"
        if (text := shown(number, style.code, units=self.book.as_pages)) is None:
            self.asides.hidden.append(f"{number:f}")
        return text or ""

    def _merge(self, merged: Area, lines: list[int], rows: list[list[str]]) -> Iterator[Merge]:
        """Only the first cell of a merged area shows, though others may still hold values."""
        top, columns = merged.rows.start, merged.columns
        for at in range(bisect_left(lines, top), bisect_left(lines, merged.rows.stop)):
            self.book.count(1)
            row, is_top = rows[at], lines[at] == top
            covered = slice(columns.start + is_top, columns.stop)
            self.asides.hidden += filter(None, row[covered])
            row[covered] = [""] * len(row[covered])
            if is_top and len(columns) > 1:
                yield Merge(at, columns)


def _runs(string: Element) -> _Runs:
    runs = []
    for each in (string, *string.iterfind("{*}r")):
        if text := each.findtext("{*}t"):
            own = each.find("{*}rPr")
            runs.append((clean(unescape(text)), None if own is None else font(own)))
    return tuple(runs)


def _is_hidden(row_or_column: Element) -> bool:
    extent = float(row_or_column.get("ht") or row_or_column.get("width") or 1)
    return row_or_column.get("hidden") in _ON or extent < 0.2


def _moment(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    return str(value)


def _some(cells: list[str]) -> str:
    return ", ".join(cells[:10]) + "…" * (len(cells) > 10)
