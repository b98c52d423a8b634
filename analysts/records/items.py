"""One row of a table: which of a line's values stands in which column."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from analysts.documents.page.geometry import Extent
from analysts.findings.notation import Mention
from analysts.records.candidates import Candidate
from analysts.records.days import days_on, packed_days
from analysts.records.headings import BALANCE, IN, OUT, UNKNOWN, Column, Heading, Layout
from analysts.records.passage import Row

_DRIFT = 8
_SOME_YEAR = (date(2000, 7, 1),)
"""Enough to tell that a row has a date. Its record gives it the right year."""
_SIZE = re.compile(r"\d\d?[/-]\d\d?[ \"']\S")
"""As in `1/2 drywall` or `2-3 days`. Only a column of dates would make it a date."""
_PAGE = re.compile(r"(?i)\d+ of \d+$")
_SIGN_WORDS = {
    **dict.fromkeys(("credit", "cr", "deposit"), IN),
    **dict.fromkeys(("debit", "dr", "db", "withdrawal"), OUT),
}


@dataclass(eq=False)
class Block:
    """Rows that share their headings and their title."""

    heading: Heading | None
    direction: str | None = None
    is_titled: bool = False
    sides: Sequence[tuple[float, str]] = ()
    """Where two tables stand side by side, the left edge and the direction of each."""


@dataclass(eq=False)
class Item:
    """One row of a table, as printed."""

    block: Block
    row: Row
    values: dict[str, Candidate]
    direction: str | None = None
    """What its column, or a word beside it, says of its sign."""
    is_headed: bool = False
    """Its amount stands right under the heading that gives its sign."""
    balance: Candidate | None = None
    is_likely: bool = True
    """Otherwise it may be a total or a note, and counts only if arithmetic says so."""
    dated: tuple[Row, Mention] | None = None
    wrapped: int = 0

    def is_marked_credit(self, column: str) -> bool:
        """`CR` is money in on a statement, and money taken off on a bill."""
        return bool(re.match(r"(?i) ?cr\b", self.row.text[self.values[column].end :]))


def row_dates(
    row: Row, layout: Layout, heading: Heading | None
) -> list[tuple[Mention, Column | None]]:
    """The dates that stand in a column of dates or, with no heading, at the row's start."""
    if not layout.date or not re.search(r"\d", row.text):
        return []
    found = days_on(row, _SOME_YEAR)
    columns = heading.of(layout.date) if heading else []
    if row.line.in_sheet and not found:
        packed = packed_days(row)
        found = [d for d in packed if any(c.extent.gap(row.extent(d)) < 0 for c in columns)]
    days: list[tuple[Mention, Column | None]] = []
    for day in found:
        lead = row.text[row.cell_at(day.start).start : day.start]
        if re.search(r"[A-Za-z]{2}|\d/", lead):
            continue
        column = _owner(row.extent(day), heading.columns) if heading else None
        if column in columns and not any(column is taken for _, taken in days):
            days.append((day, column))
        elif not days and not re.search(r"[A-Za-z]", row.text[: day.start]):
            is_size = not layout.signed and _SIZE.match(row.text, day.start)
            days += [] if is_size else [(day, None)]
    return days


def fill(
    item: Item, layout: Layout, placed: list[tuple[Mention, Column]], heading: Heading
) -> None:
    row = item.row
    is_sided = heading.of(IN) and heading.of(OUT) and not heading.of(BALANCE)
    for found, column in placed:
        if column.role == BALANCE or (is_sided and column.role == layout.key):
            item.balance = Candidate.of(row, found)
        elif column.role in layout.specs and column.role != layout.key:
            item.values.setdefault(column.role, Candidate.of(row, found))


def in_columns(row: Row, layout: Layout, heading: Heading) -> Iterator[tuple[Mention, Column]]:
    """Each value that stands in a column of its own type, and not within some words."""
    specs = layout.specs
    types = {specs[c.role].type if c.role in specs else "money" for c in heading.columns}
    for type in types - {"date"}:
        found = row.values(type)
        if type in ("text", "name"):
            found = [Mention(*cell[:2], (row.said(cell),)) for cell in row.cells]
        ends = set()
        for value in reversed(found):
            cell, column = row.cell_at(value.start), _owner(row.extent(value), heading.columns)
            if not column or column.role == UNKNOWN or value.end in ends:
                continue
            if (specs[column.role].type if column.role in specs else "money") != type:
                continue
            pattern = specs[column.role].pattern if column.role in specs else None
            if (pattern and not re.match(pattern, row.said(cell))) or _PAGE.match(row.said(cell)):
                continue
            is_alone = not row.spare(cell.start, value.start)
            ends_sentence = not is_alone and row.text.startswith(".", value.end)
            is_last = not (row.spare(value.end, cell.end) or ends_sentence)
            leads = is_alone and row.is_amount(value) and column.extent.gap(row.extent(value)) < 0
            if (
                type in ("text", "name")
                or leads
                or (is_last and (is_alone or row.is_amount(value)))
            ):
                ends.add(value.end)
                yield _whole(row, value, column), column


def describe(item: Item, layout: Layout, begun: Row | None) -> None:
    """Gives a row its words, which may be on the line where it was `begun`."""
    heading = item.block.heading
    name = layout.description
    if not name:
        return
    for row in (item.row,) if begun is None else (begun, item.row):
        stop = item.values[layout.key].start if row is item.row else len(row.text)
        start = item.dated[1].end if item.dated and item.dated[0] is row else 0
        cells = [c for c in row.cells if c.end > start and row.spare(max(c.start, start), c.end)]
        cells = [cell for cell in cells if cell.start < stop] or cells
        if cells and not (heading and len(heading.of(layout.key)) > 2):
            first, last = max(cells[0].start, start), cells[-1].end
            last = min(last, stop) if first < stop else last
            text = " ".join(row.line.text[first:last].replace("|", " ").split()).strip("$- ")
            item.values[name] = Candidate(text, row, first, last)
            return


def _whole(row: Row, value: Mention, column: Column) -> Mention:
    """`2 150.00` is a quantity and an amount, unless all of it stands in the column."""
    longer = next(each for each in (*row.values("money"), value) if each.end == value.end)
    is_spaced = row.passage.style.decimal_mark == "," or row.line.in_sheet
    return longer if is_spaced and isinstance(value.readings[0], Decimal) else value


def _owner(extent: Extent, columns: Sequence[Column]) -> Column | None:
    """Numbers are set to the right, so one that is under no heading belongs to that before it."""
    nearest = min(columns, key=lambda column: column.extent.gap(extent))
    if nearest.extent.gap(extent) < 0:
        return nearest
    before = [column for column in columns if column.extent.right <= extent.left][-1:]
    if before and before[0].role in (IN, OUT) and before[0].extent.gap(extent) < _DRIFT:
        return before[0]
    is_last = nearest is columns[-1] and nearest.extent.right <= extent.left
    return nearest if nearest.extent.gap(extent) < _DRIFT * (1 + is_last) else None


def sign_word(row: Row, amount: Mention) -> str | None:
    """A mark after the amount, or a cell that says only which way the money went."""
    if mark := re.match(r"(?i) ?(cr|dr)\b", row.text[amount.end :]):
        return _SIGN_WORDS[mark[1].lower()]
    if re.search(r"\+ ?[$€£]? ?$", row.text[: amount.start]):
        return IN
    said = (row.said(cell).casefold() for cell in row.cells[:-1] or row.cells)
    last = row.said(row.cells[-1]).casefold() if row.cells[-1].start > amount.end else ""
    words = {_SIGN_WORDS[word] for word in (*said, last) if word in _SIGN_WORDS}
    return words.pop() if len(words) == 1 else None
