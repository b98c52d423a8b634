"""A batch as an XLSX workbook: a line for each case, and sheets for its records and their rows."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import BinaryIO

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

from analysts.findings import Figure, Finding, Record
from analysts.findings.model import is_removed
from personas.fields import KINDS
from personas.formulas import NUMBER
from router.batch.rows import Cell, Layout, Row, as_cell
from router.export.addresses import pages_of

LONGEST_CELL = 32_767
MOST_LINES = 1_048_576
"""Excel's limits."""
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_VALUES = ("id", "record", "kind", "pages", "field", "value", "status", "source", "quote", "note")
_ROWS = ("id", "record", "table", "row", "status", "source", "note")
_FIGURES = ("id", "whose", "figure", "value", "note")

Line = Mapping[str, Cell]


def write_workbook(file: BinaryIO, rows: Iterable[Row], layout: Layout) -> None:
    book = Workbook(write_only=True)
    results = _Sheet(book, "Results", layout.header)
    details = []
    if layout.kinds:
        tables = (table for kind in layout.kinds.values() for table in kind.tables.values())
        columns = dict.fromkeys(f"cells.{name}" for table in tables for name in table)
        details = [
            (_Sheet(book, "Records", _VALUES), _values),
            (_Sheet(book, "Rows", (*_ROWS[:4], *columns, *_ROWS[4:])), _rows),
            (_Sheet(book, "Figures", _FIGURES), _figures),
        ]
    for row in rows:
        results.append(layout.cells(row))
        for sheet, lines in details:
            for line in lines(row):
                sheet.append({"id": row.id, **line})
    book.save(file)


class _Sheet:
    """Goes on in `Title 2` once it is full."""

    def __init__(self, book: Workbook, title: str, header: Sequence[str]) -> None:
        self._book, self._title, self._header, self._count = book, title, header, 0
        self._begin(title)

    def append(self, line: Line) -> None:
        full, used = divmod(self._count, MOST_LINES - 1)
        if full and not used:
            self._begin(f"{self._title} {full + 1}")
        self._sheet.append([self._typed(line.get(name)) for name in self._header])
        self._count += 1

    def _begin(self, title: str) -> None:
        self._sheet = self._book.create_sheet(title)
        self._sheet.freeze_panes = "A2"
        self._sheet.append(list(self._header))

    def _typed(self, cell: Cell) -> object:
        if not isinstance(cell, str):
            return cell
        text = _NOT_XML.sub("\ufffd", cell)
        if len(text) > LONGEST_CELL:
            text = text[: LONGEST_CELL - 1] + "…"
        written = WriteOnlyCell(self._sheet, text or None)
        written.data_type = "s"
        return written


def _standing(row: Row) -> Iterator[Record]:
    return (record for record in row.records if not record.removed)


def _values(row: Row) -> Iterator[Line]:
    for record in _standing(row):
        about = {"record": record.name, "kind": record.kind, "pages": pages_of(record.places)}
        if not record.values:
            yield about
        for name, each in record.values.items():
            told = {"status": each.status, "source": each.source, "quote": each.quote}
            yield {**about, "field": name, "value": _sound(each), **told, "note": each.why}


def _rows(row: Row) -> Iterator[Line]:
    for record in _standing(row):
        for table, doubt in record.doubts.items():
            yield {"record": record.name, "table": table, "status": "incomplete", "note": doubt}
        for table, lines in record.tables.items():
            for number, cells in enumerate(lines, 1):
                if not is_removed(cells):
                    yield {"record": record.name, "table": table, "row": number, **_cells(cells)}


def _cells(cells: Mapping[str, Finding]) -> Line:
    """A row has the status of its least sure cell."""
    order = ("unverified", "corrected", "verified", "not_found")
    worst = min(cells.values(), key=lambda cell: order.index(cell.status))
    values = {f"cells.{name}": _sound(cell) for name, cell in cells.items()}
    return {**values, "status": worst.status, "source": worst.source, "note": worst.why}


def _figures(row: Row) -> Iterator[Line]:
    for each in row.figures_for_each:
        note = each.why or "; ".join(each.assumptions)
        yield {"whose": each.whose, "figure": each.name, "value": _sound(each), "note": note}


def _sound(each: Finding | Figure) -> Cell:
    """What could not be verified is left empty."""
    if isinstance(each, Finding) and not each.is_trusted:
        return None
    return as_cell(each.value, is_number=KINDS[each.type] == NUMBER)
