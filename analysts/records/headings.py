"""A table's headings: which column is which, and what the title above says of its rows."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile
from typing import NamedTuple

from analysts.documents.page.geometry import Cell, Extent
from analysts.records import lexicon
from analysts.records.passage import WRAP, Row
from analysts.records.wording import Vocabulary, keys_of, words_in
from personas.fields import FieldSpec

IN, OUT, BALANCE, UNKNOWN = "+", "-", "=", "?"
"""What a column or a title can be, besides one of the table's own columns."""
_LONGEST_HEADING = 9
_MARGIN = 10


class Column(NamedTuple):
    role: str
    extent: Extent
    is_weak: bool = False


@dataclass(frozen=True)
class Heading:
    columns: tuple[Column, ...]
    rows: tuple[int, ...]

    def of(self, *roles: str) -> list[Column]:
        return [column for column in self.columns if column.role in roles]

    def repeats(self, *roles: str) -> bool:
        """Whether these columns come again and again, for rows that stand side by side."""
        order = [column.role for column in self.of(*roles)]
        group, times = order[: len(roles)], len(order) // len(roles)
        return times > 1 and {*group} == {*roles} and order == group * times


@dataclass(frozen=True, eq=False)
class Layout:
    """What a table's declaration says about finding it."""

    specs: Mapping[str, FieldSpec]

    @cached_property
    def key(self) -> str:
        """The column that every row has."""
        ranked = sorted(
            self.specs.items(),
            key=lambda item: (not item[1].signed, item[1].optional, item[1].type != "money"),
        )
        return ranked[0][0]

    @cached_property
    def signed(self) -> bool:
        return self.specs[self.key].signed

    @cached_property
    def date(self) -> str | None:
        return next((name for name, spec in self.specs.items() if spec.type == "date"), None)

    @cached_property
    def description(self) -> str | None:
        texts = (name for name, spec in self.specs.items() if spec.type in ("text", "name"))
        return next((name for name in texts if name != self.key), None)

    @cached_property
    def labels(self) -> dict[str, tuple[str, ...]]:
        labels = {
            name: spec.labels or (name.replace("_", " "), *lexicon.HEADINGS.get(name, ()))
            for name, spec in self.specs.items()
        }
        if self.signed:
            labels |= {IN: lexicon.MONEY_IN, OUT: lexicon.MONEY_OUT, BALANCE: lexicon.BALANCE}
        return labels

    @cached_property
    def wordings(self) -> list[str]:
        more = (word for spec in self.specs.values() for word in (*spec.weak_labels, *spec.unless))
        return [*(label for labels in self.labels.values() for label in labels), *more]

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.wordings)

    def heading_at(self, row: Row) -> Heading | None:
        """The headings on this row, with those of their words that are on the rows around it."""
        known = keys_of(tuple(self.wordings))
        if not _could_head(row) or not any(hit.key in known for hit in row.labels):
            return None
        stacks = [[(row, cell)] for cell in _divided(row, self)]
        above = takewhile(lambda other: len(other.amounts) < 2, row.within(-1.5 * WRAP))
        around = [*above, *row.within(WRAP)]
        joined = [other for other in around if _joins(other, row)] if len(stacks) > 1 else []
        if len(stacks) < 3 and any(
            other.index > row.index
            and len(other.cells) > len(stacks)
            and any(hit.key in known for hit in other.labels)
            for other in joined
        ):
            return None  # The headings are on that row, and this may be their title.
        for other in joined:
            for cell in other.cells:
                over = [stack for stack in stacks if stack[0][1].extent.gap(cell.extent) < 0]
                if not over:
                    stacks.append([(other, cell)])
                elif len(over) == 1:
                    over[0].append((other, cell))
        columns = sorted(map(self._column, stacks), key=lambda column: column.extent)
        roles = {column.role for column in columns} - {UNKNOWN}
        has_key = roles & {self.key, IN, OUT, BALANCE}
        is_enough = len(roles) > 1 or (len(self.specs) < 3 and len(columns) > 1)
        if not (has_key and is_enough) or (self.signed and self.date and self.date not in roles):
            return None
        return Heading(tuple(columns), (row.index, *(other.index for other in joined)))

    def role(self, text: str) -> tuple[str, bool]:
        """What a column with this heading holds, and whether only a weak label says so."""
        words = words_in(text)
        found = list(self._vocabulary.find(words)) if len(words) <= _LONGEST_HEADING else []
        keys = {key for _, _, key in found}
        longest = {
            k for a, b, k in found if not any(c <= a and b <= d > c + b - a for c, d, _ in found)
        }
        roles = [
            role
            for role, labels in self.labels.items()
            if longest & keys_of(labels)
            and not (role in self.specs and keys & keys_of(self.specs[role].unless))
        ]
        if self.date and self.date in roles:
            return self.date, False
        if self.description in roles and words[0].stem in ("description", "detail"):
            return str(self.description), False
        if BALANCE in roles:
            return BALANCE, False
        if directions := [role for role in roles if role in (IN, OUT)]:
            if words[-1].stem in ("type", "description", "number", "method", "indicator"):
                return self.description if self.description in roles else UNKNOWN, False
            return (directions[0] if len(directions) == 1 else self.key), False
        if roles:
            return min(
                roles, key=lambda role: (self.specs[role].type == "text", role == self.key)
            ), False
        for name, spec in self.specs.items():
            if keys & keys_of(spec.weak_labels) and not keys & keys_of(spec.unless):
                return name, True
        return UNKNOWN, False

    def _column(self, stack: list[tuple[Row, Cell]]) -> Column:
        parts = sorted(stack, key=lambda part: part[0].index)
        role, is_weak = self.role(" ".join(row.said(cell) for row, cell in parts))
        extents = [cell.extent for _, cell in parts]
        return Column(role, Extent(min(extents)[0], max(e.right for e in extents)), is_weak)


def direction_of(row: Row) -> str | None:
    """What a title says of the rows under it: `IN`, `OUT`, `BALANCE` for none, or `UNKNOWN`."""
    cell = next((cell for cell in row.cells if row.spare(*cell[:2])), None)
    if not cell or len(row.spare(*cell[:2])) > _LONGEST_HEADING or is_pair(row):
        return None
    return _direction(row, cell)


def sides_of(row: Row) -> list[tuple[float, str]]:
    """Where each of several titles on one line starts, and what it says of the rows under it."""
    sides = [(cell.extent.left, way) for cell in row.cells if (way := _direction(row, cell))]
    return sides if {way for _, way in sides} == {IN, OUT} else []


def _direction(row: Row, cell: Cell) -> str | None:
    keys = {hit.key for hit in row.labels if hit.cell == cell}
    if keys & keys_of(lexicon.NOT_POSTED):
        return BALANCE
    goes_in = keys & keys_of(lexicon.MONEY_IN)
    goes_out = keys & keys_of((*lexicon.MONEY_OUT, *lexicon.CHECKS))
    if goes_in or goes_out:
        return UNKNOWN if goes_in and goes_out else IN if goes_in else OUT
    is_daily = keys & keys_of(lexicon.BALANCE) and "activity" not in row.spare(*cell[:2])
    return BALANCE if is_daily else None


def is_pair(row: Row) -> bool:
    """Whether it gives a balance, or a number in a cell of its own: a summary, and no title."""
    return any(
        not row.spare(*row.cell_at(each.start)[:2])
        or (row.is_amount(each) and re.search(r"(?i)balance\W*$", row.text[: each.start]))
        for each in row.values("money")
    )


def _could_head(row: Row) -> bool:
    cells = _without_note(row)
    text = row.text[: cells[-1].end] if cells else ""
    return not re.search(r": *\w|\d[.,/]\d\d|\$ ?\d|\d{4}", text)


def _without_note(row: Row) -> list[Cell]:
    """Its cells, but for a sentence in the margin beside them."""
    if len(row.cells) < 3 or row.line.in_sheet:
        return row.cells
    *others, last = row.cells
    said, gap = row.said(last), last.extent.gap(others[-1].extent)
    words = len(re.findall(r"\b[a-z]{3,}", said))
    is_note = words > 0 if re.search(r"\d", said) else words > 1 and gap > _MARGIN
    return others if is_note else row.cells


def _joins(other: Row, row: Row) -> bool:
    """A title stands alone at the left, and a line of text runs across several columns."""
    if row.line.in_sheet or not other.cells or not _could_head(other):
        return False
    first, edge = other.cells[0].extent, _without_note(row)[-1].extent.right + _MARGIN
    is_alone = sum(cell.extent.left < edge for cell in other.cells) < 2
    is_title = is_alone and first.left < row.cells[0].extent.right
    is_first_item = other.index > row.index and is_alone and first.right < 50
    spans = max(sum(c.extent.gap(own.extent) < 0 for c in row.cells) for own in other.cells)
    return not (is_title or is_first_item) and (spans < 2 or len(other.cells) > 2)


def _divided(row: Row, layout: Layout) -> Iterator[Cell]:
    """Headings that stand close together share a cell, as in `Date Description`."""
    heads = (layout.key, layout.date, BALANCE)
    for cell in _without_note(row):
        hits = [hit for hit in row.hits if hit.cell == cell]
        roles = [layout.role(row.text[hit.start : hit.end])[0] for hit in hits]
        starts = [cell.start]
        for (first, second), hit in zip(pairwise(roles), hits[1:], strict=True):
            qualifies = second in heads and first in (layout.description, IN, OUT, UNKNOWN)
            qualifies |= {first, second} in (
                {layout.key, IN},
                {layout.key, OUT},
                {layout.key, BALANCE},
            )
            starts += [hit.start] * (first != second != UNKNOWN and not qualifies)
        is_phrase = re.search(r"(?i)[/&(]| (?:or|and|of|per) ", row.said(cell))
        if is_phrase or row.line.in_sheet or len(row.spare(*cell[:2])) > len(hits) + 2:
            starts = starts[:1]
        for start, end in pairwise([*starts, cell.end + 1]):
            yield Cell(start, end - 1, row.line.extent(start, end - 1))
