"""Follows a table down its pages, also where it runs on without its headings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import takewhile

from analysts.documents.page.geometry import Cell
from analysts.findings.notation import Mention
from analysts.records import lexicon
from analysts.records.candidates import Candidate
from analysts.records.headings import (
    BALANCE,
    IN,
    OUT,
    Column,
    Heading,
    Layout,
    direction_of,
    is_pair,
    sides_of,
)
from analysts.records.items import Block, Item, describe, fill, in_columns, row_dates, sign_word
from analysts.records.passage import Row
from analysts.records.wording import keys_of

_TITLE_REACH = 5
_GAP = 6
"""The most lines between two rows, where the second has no date of its own."""
_WRAPPED_LINES = 3
_UNIT = re.compile(r"\d[\s|/]*[A-Za-z]{1,5}\.?$")
"""As in `20.29 EA`."""


@dataclass
class Table:
    items: list[Item] = field(default_factory=list)
    headings: set[int] = field(default_factory=set)
    unread: list[Row] = field(default_factory=list)
    """Rows that have a date, and no amount that can be read."""
    section_totals: dict[str, list[Row]] = field(default_factory=dict)
    """Totals that are the sum of the rows right above, by their words. Subtotals are all alike."""


class Follower:
    """Reads one table. `summaries` label the record's own amounts, which are no rows."""

    def __init__(self, layout: Layout, summaries: frozenset[str]) -> None:
        self._layout, self._summaries = layout, summaries
        description = layout.specs[layout.description] if layout.description else None
        self._barred = keys_of(description.unless if description else ())
        self._table = Table()
        self._block = Block(None)
        self._is_closed = False
        self._may_go_on = False
        """What closed it may be only a section's total, so later rows are kept, in doubt."""
        self._past_subtotal = False
        self._last: Row | None = None
        self._dated: tuple[Row, Mention] | None = None
        self._waiting: Row | None = None
        """A row whose amount may be on a later line."""

    def follow(self, rows: Sequence[Row]) -> Table:
        for row in rows:
            if row.index in self._table.headings or not row.cells:
                continue
            if heading := self._layout.heading_at(row):
                self._begin(row, heading)
            else:
                self._take(row)
        self._give_up_waiting()
        return self._table

    def _begin(self, row: Row, heading: Heading) -> None:
        self._give_up_waiting()
        self._table.headings.update(heading.rows)
        above = list(takewhile(lambda other: not is_pair(other), row.within(-_TITLE_REACH)))
        since = self._last.index if self._last else -1
        titles = [r for r in above if r.index > since and r.index not in heading.rows]
        titles = [r for r in titles if not self._is_total(r)]
        direction = next(filter(None, map(direction_of, titles)), None)
        old, layout = self._block, self._layout
        runs_on = self._last and self._last.place is not row.place and not self._is_closed
        if not direction and runs_on and old.heading and _roles(old.heading) == _roles(heading):
            direction = old.direction
        if heading.of(IN) and heading.of(OUT) and direction != BALANCE:
            direction = None
        if not heading.of(layout.key, IN, OUT):
            direction = BALANCE
        elif direction == BALANCE and heading.of(BALANCE):
            direction = None
        self._block = Block(heading, direction if layout.signed else None, bool(direction))
        if heading.repeats(layout.date or "", layout.key):
            self._block.sides = next(
                filter(None, map(sides_of, titles)), old.sides if runs_on else ()
            )
        self._is_closed = self._may_go_on = self._past_subtotal = False
        self._last, self._dated = row, None

    def _take(self, row: Row) -> None:
        days = row_dates(row, self._layout, self._block.heading)
        if self._is_summary(row, bool(days)):
            self._give_up_waiting()
            is_unsure = not any(item.is_likely for item in self._table.items)
            if is_unsure and not self._layout.signed:
                self._table.items = self._summed_by(row) or self._table.items
            return
        if not (self._layout.signed or self._block.heading or self._table.items):
            self._table.items += self._summed_by(row)
        items = [] if self._block.direction == BALANCE else list(self._items(row, days))
        if items:
            self._table.items += [item for item in items if not self._is_barred(item)]
            self._waiting, self._last = None, row
        elif days:
            self._give_up_waiting()
            is_open = self._block.heading and not self._is_closed
            self._waiting = row if is_open and self._block.direction != BALANCE else None
            self._last = row if is_open else self._last
        elif self._layout.signed and self._is_title(row):
            self._give_up_waiting()
            self._block = Block(self._block.heading, direction_of(row), is_titled=True)
            self._is_closed, self._dated = False, None
        else:
            self._wrap(row)
        if days:
            self._dated = row, days[-1][0]

    def _give_up_waiting(self) -> None:
        if self._waiting and self._layout.signed and not self._waiting.amounts:
            self._table.unread.append(self._waiting)
        self._waiting = None

    def _is_total(self, row: Row) -> bool:
        totals = keys_of((*lexicon.TOTALS, *lexicon.SUBTOTALS))
        return any(hit.key in totals and len(hit.before) < 3 for hit in row.labels)

    def _is_summary(self, row: Row, is_dated: bool) -> bool:
        """Whether a row gives a total or a balance. A total ends the table."""
        carried = keys_of(lexicon.CARRIED)
        if any(hit.key in carried for hit in row.labels):
            return True
        if self._layout.signed:
            own = [h for h in row.hits if h.key in self._summaries and h.spare <= (not is_dated)]
            is_balance = any(hit.key in keys_of(lexicon.BALANCE) for hit in row.labels)
            totals = keys_of((*lexicon.TOTALS, *lexicon.SUBTOTALS))
            is_total = (
                any(h.key in totals and len(h.before) < 3 for h in row.labels) and not is_dated
            )
            if is_total and re.search(r"(?i)\btotal\b.*\d{3}(?![.,\d])", row.said(row.cells[0])):
                return False  # A shop's name and number.
            self._is_closed |= is_total and bool(row.amounts)
            items = self._table.items
            self._is_closed |= bool(own and is_balance and items and items[-1].block is self._block)
            return is_total or bool(own and is_balance)
        label = _label(row)
        if not (label and self._block.heading):
            return False
        totals = keys_of(lexicon.TOTALS)
        boxes = {h.cell for h in row.hits if h.key in self._summaries and not h.spare}
        if not row.amounts and any(h.key in totals and h.cell in boxes for h in row.labels):
            self._is_closed = True  # A form's total has its label above it.
            return True
        most = 3 if self._is_aside(row) else 1
        said = {hit.key for hit in row.labels if hit.cell == label and hit.spare <= most}
        if said & keys_of(lexicon.SUBTOTALS):
            self._past_subtotal = True
            self._note_section(row, "")
            return True
        if said & totals and (row.amounts or self._filled(row) > 1):
            self._is_closed, self._may_go_on = True, _says_more(row, label)
            self._note_section(row, "" if self._may_go_on else row.said(label))
            return True
        is_own = said & self._summaries and self._numbers(row) < 2 and not is_dated
        return bool(is_own and (most > 1 or not self._before_subtotal(row)))

    def _note_section(self, total: Row, wording: str) -> None:
        summed = {row for row, _ in total.addends(total.amounts[-1])} if total.amounts else set()
        is_barred = any(hit.key in self._barred for hit in total.labels)
        if summed and summed <= {item.row for item in self._table.items} and not is_barred:
            self._table.section_totals.setdefault(wording, []).append(total)

    def _is_aside(self, row: Row) -> bool:
        """Whether a lone amount has its words at the right, where a table's totals have theirs."""
        label, heading = _label(row), self._block.heading
        if not (label and heading and self._layout.description) or self._numbers(row) > 1:
            return False
        is_own = any(hit.cell == label and hit.key in self._summaries for hit in row.hits)
        if _UNIT.search(row.text, 0, label.end) and not is_own:
            return False
        left = min((c.extent.left for c in heading.of(self._layout.description)), default=None)
        return left is not None and label.extent.left > (left + row.cells[-1].extent.left) / 2

    def _numbers(self, row: Row) -> int:
        """How many numbers follow the row's words."""
        cells = takewhile(lambda cell: not row.spare(*cell[:2]), reversed(row.cells))
        return sum("%" not in row.said(cell) for cell in cells)

    def _before_subtotal(self, row: Row) -> bool:
        subtotals = keys_of(lexicon.SUBTOTALS)
        later = (hit for other in row.within(20) for hit in other.labels)
        return not self._past_subtotal and any(hit.key in subtotals for hit in later)

    def _filled(self, row: Row) -> int:
        return sum(not re.fullmatch(r"[A-Z]{3}|.*%", row.said(cell)) for cell in row.cells)

    def _is_title(self, row: Row) -> bool:
        """A title starts at the table's left edge, where a wrapped description does not."""
        heading, first = self._block.heading, row.cells[0]
        if not direction_of(row) or row.text.rstrip().endswith(".") or len(row.cells) > 2:
            return False
        if self._dated and not self._is_closed:
            edge = self._dated[0].extent(self._dated[1]).right
            return first.extent.left < edge or (row.line.in_sheet and not first.extent.left)
        return not heading or self._is_closed or self._last is None or not row.amounts

    def _wrap(self, row: Row) -> None:
        """Words under a row's description go on with it."""
        name, items = self._layout.description, self._table.items
        if not (name and items) or items[-1].block is not self._block or self._is_closed:
            return
        item = items[-1]
        begun = item.values.get(name)
        is_next = row.index == item.row.index + item.wrapped + 1 and row.place is item.row.place
        if begun and is_next and item.wrapped < _WRAPPED_LINES and len(row.cells) == 1:
            left = begun.row.line.extent(begun.start, begun.end).left
            is_at_edge = begun.start <= begun.row.cells[0].start
            is_title = is_at_edge and any(map(self._layout.heading_at, row.within(2.5)))
            if -1 < row.cells[0].extent.left - left < 4 and not (row.line.in_sheet or is_title):
                item.values[name] = replace(begun, value=f"{begun.value} {row.said(row.cells[0])}")
                item.wrapped += 1

    def _items(self, row: Row, days: list[tuple[Mention, Column | None]]) -> Iterator[Item]:
        layout, heading = self._layout, self._block.heading
        if self._is_closed and heading and not layout.signed and self._numbers(row) > 1:
            roles = {column.role for _, column in in_columns(row, layout, heading)}
            self._is_closed = len(roles) < 4  # So full a row is the next section's.
        if not heading or (self._is_closed and not (days or self._may_go_on)):
            if days and layout.signed and (item := self._headless(row, days[0][0])):
                yield item
            return
        placed = list(in_columns(row, layout, heading))
        keys = [(found, c) for found, c in placed if c.role in (layout.key, IN, OUT)]
        if heading.of(IN) and heading.of(OUT):
            sided = [(found, c) for found, c in keys if c.role != layout.key]
            keys = [(found, c) for found, c in sided if found.readings[0]] or sided[:1]
        keys = [(found, column) for found, column in keys if row.is_amount(found)] or keys
        farthest_first = sorted(keys, key=lambda key: -key[1].extent.gap(row.extent(key[0])))
        keys = list({column: (found, column) for found, column in farthest_first}.values())
        is_grouped = heading.repeats(layout.date or "", layout.key) and not heading.of(IN, OUT)
        if not (is_grouped or layout.signed):
            best = max(heading.of(layout.key), key=lambda c: (not c.is_weak, c.extent))
            keys = [(found, column) for found, column in keys if column is best][-1:]
        elif not is_grouped and (plain := [key for key in keys if key[1].role == layout.key])[1:]:
            keys = [max(plain, key=lambda key: key[0].start)]  # The net amount comes last.
        for found, column in sorted(keys, key=lambda key: key[0].start):
            day = days[0][0] if days else None
            if is_grouped:
                own = heading.of(layout.date or "")[heading.of(layout.key).index(column)]
                day = next((each for each, under in days if under is own), None)
                if days and not day:
                    continue  # One side's total, beside a row of the other.
            item = Item(self._block, row, {layout.key: Candidate.of(row, found)})
            item.dated = (row, day) if day else self._dated
            item.direction = column.role if column.role in (IN, OUT) else sign_word(row, found)
            for left, way in self._block.sides:
                item.direction = way if left < row.extent(found).right else item.direction
            item.is_headed = column.role in (IN, OUT) and column.extent.gap(row.extent(found)) < 0
            if not is_grouped:
                fill(item, layout, placed, heading)
            item.is_likely = bool(day or self._waiting) or self._is_likely(item, heading)
            item.is_likely &= len(keys) == 1 or is_grouped
            item.is_likely &= layout.signed or not self._is_closed
            item.is_likely &= not (column.is_weak and any(a.start > found.end for a in row.amounts))
            item.is_likely &= not self._lacks_cents(item, found, is_dated=bool(day))
            if day or self._may_be_row(item, heading):
                describe(item, layout, self._waiting)
                yield item

    def _lacks_cents(self, item: Item, amount: Mention, *, is_dated: bool) -> bool:
        """Among sums with cents, a bare number may be a page's, from the top of the next page."""
        row, earlier = item.row, self._table.items[-1:]
        numbers = sum(isinstance(each.value, Decimal) for each in item.values.values())
        is_borne_out = (is_dated and self._layout.signed) or numbers > 1
        is_money = self._layout.specs[self._layout.key].type == "money"
        if not is_money or row.is_amount(amount) or row.line.in_sheet or is_borne_out:
            return False
        return any(each.row.amounts for each in earlier)

    def _is_barred(self, item: Item) -> bool:
        """By `unless`: a `Deposit` only where it is taken off, and a `Prior balance` always."""
        layout = self._layout
        amount = item.values[layout.key].value
        is_credit = item.is_marked_credit(layout.key) or (
            isinstance(amount, Decimal) and amount < 0
        )
        hits = (hit for hit in item.row.labels if hit.key in self._barred)
        return any(is_credit or (hit.length > 1 and not hit.spare) for hit in hits)

    def _is_likely(self, item: Item, heading: Heading) -> bool:
        """For a row with no date of its own."""
        has_words = bool(item.row.spare(0, len(item.row.text)))
        if self._layout.signed:
            dates = heading.of(self._layout.date or "")
            row, start = item.row, item.values[self._layout.key].start
            is_in_words = row.spare(row.cell_at(start).start, start)  # As in `cash back $20.00`.
            is_under_date = any(d.extent.gap(c.extent) < 0 for d in dates for c in row.cells)
            return has_words and not (is_in_words or is_under_date)
        return self._filled(item.row) > 2 or not self._past_subtotal

    def _may_be_row(self, item: Item, heading: Heading) -> bool:
        row, last = item.row, self._last
        if self._layout.signed:
            is_close = last and (last.place is not row.place or row.below(last) < _GAP)
            return bool(self._dated and is_close)
        amount = item.values[self._layout.key]
        is_labelled = (
            row.text[: amount.start].rstrip(" |$€£").endswith(":") and self._filled(row) < 3
        )
        is_typed = self._layout.specs[self._layout.key].type != "money"
        if len(item.values) < 2 and not (is_typed or row.amounts or row.spare(0, amount.start)):
            return False  # A bare number, with nothing to say what it is for.
        if not row.spare(0, len(row.text)) and self._has_own_headings(row):
            return False
        is_far = last and last.place is row.place and row.below(last) > (2.5 if is_typed else 20)
        return not (is_labelled or is_far or self._is_aside(row))

    def _has_own_headings(self, row: Row) -> bool:
        """As a strip of balances has, under the table."""
        above = next(row.within(-2.5), None)
        if not above or above.amounts or above is self._waiting:
            return False
        return above.index not in self._table.headings and len(above.cells) >= len(row.cells) > 2

    def _summed_by(self, total: Row) -> list[Item]:
        """With no sure heading, a list is the lines over a total that come to just that much."""
        layout = self._layout
        if layout.specs[layout.key].type != "money" or not self._is_total(total):
            return []
        items = []
        for row, found in total.addends(total.amounts[-1]) if total.amounts else ():
            if any(hit.key in self._summaries and not hit.spare for hit in row.hits):
                return []
            items.append(item := Item(self._block, row, {layout.key: Candidate.of(row, found)}))
            describe(item, layout, None)
        return items

    def _headless(self, row: Row, day: Mention) -> Item | None:
        """With no headings, a row is a date, some words, an amount and perhaps a balance."""
        amounts = [each for each in row.amounts if not row.spare(each.end, len(row.text))]
        amounts = amounts or [each for each in row.amounts if not row.spare(day.end, each.start)]
        if not 0 < len(amounts) < 3 or not row.spare(day.end, len(row.text)):
            return None
        item = Item(self._block, row, {self._layout.key: Candidate.of(row, amounts[0])})
        item.dated, item.direction = (row, day), sign_word(row, amounts[0])
        item.balance = Candidate.of(row, amounts[1]) if len(amounts) > 1 else None
        describe(item, self._layout, None)
        return item


def _label(row: Row) -> Cell | None:
    """The words that stand last before a row's amount."""
    stop = row.amounts[-1].start if row.amounts else len(row.text)
    return next((c for c in reversed(row.cells) if c.start < stop and row.spare(*c[:2])), None)


def _says_more(row: Row, label: Cell) -> bool:
    """Whether no known label fills the cell. `Total parts` may end only a section."""
    hits = (hit for hit in row.labels if hit.cell == label)
    return all(row.spare(label.start, hit.start) or row.spare(hit.end, label.end) for hit in hits)


def _roles(heading: Heading) -> set[str]:
    return {column.role for column in heading.columns}
