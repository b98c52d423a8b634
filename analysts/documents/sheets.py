"""Workbooks: each visible sheet is a page, or a table."""

import datetime
import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import IO, Any
from xml.etree.ElementTree import iterparse

import openpyxl
from openpyxl.utils import get_column_letter

from analysts.documents import limits
from analysts.documents.model import Extracted, Page
from analysts.documents.tables import Row, as_text
from analysts.documents.text import clean, left_out

UNCALCULATED = "#UNCALCULATED"


@dataclass
class _Marks:
    """What openpyxl's streaming reader does not tell about a sheet."""

    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    uncalculated: dict[str, None] = field(default_factory=dict)
    has_drawing: bool = False


def read_xlsx(data: bytes) -> Extracted:
    sheets, notes = read_sheets(data)
    filled = [(name, rows) for name, rows in sheets.items() if rows]
    pages = tuple(
        Page(number=number, text=f"Sheet: {name}\n{as_text(row.cells for row in rows)}")
        for number, (name, rows) in enumerate(filled, 1)
    )
    return Extracted(pages, notes)


def read_sheets(data: bytes) -> tuple[dict[str, list[Row]], tuple[str, ...]]:
    """The visible rows of each visible sheet, and warnings about the rest."""
    warnings.filterwarnings("ignore", module="openpyxl")  # About features that it could not save.
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    sheets: dict[str, list[Row]] = {}
    notes: list[str] = []
    sheet: Any
    for sheet in book.worksheets:
        where = f"Sheet {sheet.title}"
        with sheet._get_source() as source:
            marks = _marks(source)
        hidden: list[str] = []
        rows = list(_rows(sheet, marks, hidden))
        if sheet.sheet_state == "visible":
            sheets[sheet.title] = _without_empty_columns(rows)
            notes += _notes(where, marks)
        else:
            hidden += (cell for row in rows for cell in row.cells)
        notes += left_out(where, hidden)
    return sheets, tuple(notes)


def _notes(where: str, marks: _Marks) -> Iterator[str]:
    if cells := list(marks.uncalculated):
        yield (
            f"{where}: formulas have no stored value in {', '.join(cells[:10])}"
            f"{'…' * (len(cells) > 10)}. Open the file in a spreadsheet program and save it."
        )
    if marks.has_drawing:
        yield f"{where}: its pictures, charts and text boxes were not read. Save it as PDF."


def _marks(source: IO[bytes]) -> _Marks:
    marks, row = _Marks(), 0
    for _, element in iterparse(source):
        tag = element.tag.rpartition("}")[2]
        if tag == "c" and len(element) and element[0].tag.endswith("}f"):
            if not element.findtext("{*}v") and element.get("t") != "str":
                marks.uncalculated[element.get("r", "")] = None
        elif tag in ("row", "col"):
            extent = float(element.get("ht") or element.get("width") or 1)
            hidden = element.get("hidden") in ("1", "true") or extent < 0.2
            if tag == "row":
                row = int(element.get("r", row + 1))
                marks.hidden_rows.update([row] * hidden)
            elif hidden:
                first, last = int(element.attrib["min"]), int(element.attrib["max"])
                marks.hidden_columns.update(range(first, min(last, 16_384) + 1))
            element.clear()
        elif tag == "drawing":
            marks.has_drawing = True
    return marks


def _rows(sheet: Any, marks: _Marks, hidden: list[str]) -> Iterator[Row]:
    sheet.reset_dimensions()  # Many programs state them wrongly.
    count = 0
    for line, cells in enumerate(sheet.iter_rows(), 1):
        count += len(cells) or 1
        limits.check(count, limits.MAX_CELLS, "cells")
        texts = []
        for column, cell in enumerate(cells, 1):
            text = "" if cell.value is None else _text(cell.value, cell.number_format or "")
            if marks.uncalculated and f"{get_column_letter(column)}{line}" in marks.uncalculated:
                text = UNCALCULATED
            if text and (
                line in marks.hidden_rows or column in marks.hidden_columns or _is_unseen(cell)
            ):
                hidden.append(text)
                text = ""
            texts.append(text)
        if any(text.strip() for text in texts):
            yield Row(line, tuple(texts))


def _without_empty_columns(rows: list[Row]) -> list[Row]:
    used = sorted({index for row in rows for index, cell in enumerate(row.cells) if cell})
    limits.check(len(used) * len(rows), limits.MAX_CELLS, "cells")
    return [
        Row(line, tuple(cells[index] if index < len(cells) else "" for index in used))
        for line, cells in rows
    ]


def _is_unseen(cell: Any) -> bool:
    if cell.number_format == ";;;" or (cell.font.sz or 11) < 3:
        return True
    if cell.font.color is None or not hasattr(cell.fill, "patternType"):
        return False
    return _colour(cell.font.color) == (
        _colour(cell.fill.fgColor) if cell.fill.patternType else "FFFFFF"
    )


def _colour(colour: Any) -> object:
    if colour.type == "rgb":
        return colour.rgb[-6:].upper()
    key = colour.type, colour.value, colour.tint
    return "FFFFFF" if key in (("theme", 0, 0), ("indexed", 1, 0), ("indexed", 9, 0)) else key


def _text(value: object, pattern: str) -> str:
    """A value in full, with the parts of its format that carry meaning: zeros and percent."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    if not isinstance(value, int | float):
        return clean(str(value))
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    if "%" in re.sub(r'"[^"]*"|[\\_].', "", pattern):
        return f"{(number * 100).normalize():f}%"
    code = pattern.replace("\\", "")
    if isinstance(value, int) and value >= 0 and re.fullmatch(r"0[0 -]*0", code):
        digits = str(value).zfill(code.count("0"))
        return code.replace("0", "{}").format(*digits) if len(digits) == code.count("0") else digits
    return f"{number:f}"
