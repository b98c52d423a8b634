"""A page as a citation meets it: where a quote stands, and what stands near a word."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from analysts.documents.model import Page
from analysts.documents.page.geometry import Cell, Extent, Line, lines_of
from analysts.findings.notation import Style, plain

Span = tuple[int, int]

REACH = 120
"""Characters between a label and a value beside it, not counting runs of spaces."""
DRIFT = 8
"""How far a value may stand to the side of its heading, as an `Extent` measures it."""
_PROSE_WORDS = 4


def squeeze(text: str) -> str:
    """Text as quotes are compared: without case or spacing, a character for each one kept."""
    return "".join(c.lower()[0] for c in plain(text) if not c.isspace())


class Words(NamedTuple):
    """A stretch of one line: a label, or a value."""

    row: int
    line: Line
    start: int
    end: int

    @property
    def extent(self) -> Extent:
        return self.line.extent(self.start, self.end)

    @property
    def cell(self) -> Cell:
        cells = self.line.cells
        return cells[max(bisect_right(cells, self.start, key=lambda cell: cell.start) - 1, 0)]

    @property
    def before(self) -> str:
        """What comes before it in its cell."""
        return self.line.text[max(self.cell.start, self.start - REACH) : self.start]

    @property
    def after(self) -> str:
        return self.line.text[self.end : min(self.cell.end, self.end + REACH)]

    def covers(self, value: "Words") -> bool:
        """Whether, of all the cells in its line, this is the one above the value."""
        if self.line.in_sheet != value.line.in_sheet:
            return False
        under = value.extent
        nearest = min(self.line.cells, key=lambda cell: cell.extent.gap(under))
        return nearest == self.cell and nearest.extent.gap(under) <= DRIFT

    def paragraph(self, lines: Sequence[Line]) -> list[str]:
        """If its cell is prose: that cell, between those of prose that are flush with it."""
        if self.line.in_sheet or not is_prose(self.line.text[self.cell.start : self.cell.end]):
            return []
        flush = (
            line.text[cell.start : cell.end]
            for line in lines[max(0, self.row - 1) : self.row + 2]
            for cell in line.cells
            if abs(cell.extent.left - self.cell.extent.left) < 1
        )
        return list(filter(is_prose, flush))


def matches(pattern: re.Pattern[str], lines: Sequence[Line]) -> Iterator[Words]:
    for row, line in enumerate(lines):
        for found in pattern.finditer(line.text):
            yield Words(row, line, *found.span())


def is_prose(text: str) -> bool:
    return len(text.split(maxsplit=_PROSE_WORDS)) >= _PROSE_WORDS


@dataclass
class Sheet:
    """One page, of which the analyst was shown `window`."""

    document: str
    page: Page
    window: Span
    style: Style = field(default_factory=Style)
    earlier: Sequence["Sheet"] = field(default=(), repr=False)
    """The pages before, since a table may run on without its headings."""

    @property
    def number(self) -> int:
        return self.page.number

    @property
    def text(self) -> str:
        return self.page.text

    @property
    def is_picture(self) -> bool:
        return self.page.scanned and not self.text.strip()

    @cached_property
    def lines(self) -> list[Line]:
        """Their text is `plain`."""
        return lines_of(self.page.but(text=plain(self.text)))

    @cached_property
    def _squeezed(self) -> tuple[str, list[int]]:
        shown = plain(self.text[slice(*self.window)])
        return squeeze(shown), [at for at, c in enumerate(shown, self.window[0]) if not c.isspace()]

    def find(self, words: str, within: Span | None = None) -> Iterator[Span]:
        """Each place where these words stand, whatever their spacing and case."""
        text, offsets = self._squeezed
        at, stop = (bisect_left(offsets, edge) for edge in within or self.window)
        wanted = squeeze(words)
        while wanted and (at := text.find(wanted, at, stop)) >= 0:
            yield offsets[at], offsets[at + len(wanted) - 1] + 1
            at += 1

    def locate(self, start: int, end: int) -> Words:
        """A stretch of the page, on the line where it starts."""
        row = bisect_right(self.lines, start, key=lambda line: line.offset) - 1
        line = self.lines[row]
        return Words(row, line, start - line.offset, end - line.offset)
