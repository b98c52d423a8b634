"""A page as lines of cells that have a place, whether it came from a PDF, a scan or a sheet.

Places across the page are in hundredths of its width, or in characters where it has no image, so
that they compare between the pages of one document. Places down the page are in lines.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import NamedTuple

from analysts.documents.model import Page, Span

Corners = tuple[float, float, float, float]
"""Left, top, right and bottom, in fractions of the page's image."""

_CELL = re.compile(r"[^\s|](?:[^\s|]|[ \u00a0\u202f](?=[^\s|]))*")
_SHEET_CELL = re.compile(r"[^\s|](?:[^|]*[^\s|])?")
_COLUMN, _FILLED = 40, 20
"""A sheet's columns are this far apart and this wide, so that no cell is near its neighbour."""
_SQUARED_ASPECT = 1.7


class Extent(NamedTuple):
    left: float
    right: float

    def gap(self, other: "Extent") -> float:
        """How far apart the two are. It is negative where one stands over the other."""
        return max(self.left, other.left) - min(self.right, other.right)

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2


class Cell(NamedTuple):
    """Words of one line that stand together. `start` and `end` are offsets in the line."""

    start: int
    end: int
    extent: Extent


@dataclass(frozen=True)
class _Turn:
    """The direction in which a page's words run on its image."""

    sideways: bool = False
    sign: int = 1
    slope: float = 0

    def across(self, span: Span) -> Extent:
        left, top, width, height = span[2:]
        if self.sideways:
            left, top, width = top, left, height
        left += self.slope * _SQUARED_ASPECT * top
        start = left if self.sign > 0 else 1 - left - width
        return Extent(100 * start, 100 * (start + width))

    def down(self, span: Span) -> float:
        x, y = _centre(span)
        return self.sign * (-x if self.sideways else y - self.slope * x)

    def height(self, span: Span) -> float:
        return span[4] if self.sideways else span[5]


@dataclass(eq=False)
class Line:
    page: Page
    text: str
    offset: int
    """Where it starts in the page's text."""
    depth: float
    """How far down the page it is."""
    in_sheet: bool
    _spans: Sequence[Span]
    _turn: _Turn

    @cached_property
    def cells(self) -> list[Cell]:
        found = (_SHEET_CELL if self.in_sheet else _CELL).finditer(self.text)
        return [Cell(*cell.span(), self.extent(*cell.span())) for cell in found]

    def extent(self, start: int, end: int) -> Extent:
        """Where this stretch of the line stands across the page."""
        if self.in_sheet:
            left = _COLUMN * self.text.count("|", 0, start)
            return Extent(left, left + _FILLED)
        spans = self._within(start, end)
        if not spans:
            left = len(self.text[:start].expandtabs()) if "\t" in self.text else start
            return Extent(left, left + end - start)
        edges = self._edge(spans[0], start), self._edge(spans[-1], end)
        return Extent(min(edges), max(edges))

    def box(self, start: int, end: int) -> Corners | None:
        """Where this stretch of the line lies on the page's image, if it has one."""
        if not (spans := self._within(start, end)):
            return None
        right, bottom = max(s[2] + s[4] for s in spans), max(s[3] + s[5] for s in spans)
        return min(s[2] for s in spans), min(s[3] for s in spans), round(right, 4), round(bottom, 4)

    def is_unsure(self, start: int, end: int) -> bool:
        """Whether OCR had little confidence in any of this stretch."""
        return any(a < self.offset + end and self.offset + start < b for a, b in self.page.unsure)

    def _within(self, start: int, end: int) -> Sequence[Span]:
        first = bisect_right(self._spans, self.offset + start, key=lambda span: span[1])
        return self._spans[first : bisect_left(self._spans, (self.offset + end,), first)]

    def _edge(self, span: Span, at: int) -> float:
        share = min(max((self.offset + at - span[0]) / max(span[1] - span[0], 1), 0), 1)
        left, right = self._turn.across(span)
        return left + share * (right - left)


def lines_of(page: Page) -> list[Line]:
    """Every line of the page's text, the blank ones too."""
    rows = list(_rows(page))
    turn = _turn([spans for _, _, spans in rows])
    height = median(map(turn.height, page.spans)) * 1.2 if page.spans else 0
    lines: list[Line] = []
    for text, offset, spans in rows:
        depth = lines[-1].depth + (not height) if lines else 0
        if spans and height:
            depth = turn.down(spans[len(spans) // 2]) / height
        # A row of a sheet that fills only its first cell has no mark of its own.
        follows_row = bool(lines) and lines[-1].in_sheet and "  " not in text
        in_sheet = not page.spans and (" | " in text or (follows_row and bool(text)))
        lines.append(Line(page, text, offset, depth, in_sheet, spans, turn))
    return lines


def _rows(page: Page) -> Iterator[tuple[str, int, Sequence[Span]]]:
    offset, first = 0, 0
    for text in page.text.split("\n"):
        last = bisect_left(page.spans, (offset + len(text),), first)
        yield text, offset, page.spans[first:last]
        offset, first = offset + len(text) + 1, last


def _turn(rows: Sequence[Sequence[Span]]) -> _Turn:
    ends = [(_centre(row[0]), _centre(row[-1])) for row in rows if len(row) > 1]
    steps = [(x1 - x0, y1 - y0) for (x0, y0), (x1, y1) in ends]
    across, down = sum(x for x, _ in steps), sum(y for _, y in steps)
    if abs(down) > abs(across):
        return _Turn(sideways=True, sign=1 if down > 0 else -1)
    slopes = [y / x for x, y in steps if abs(x) > 0.2]
    return _Turn(sign=-1 if across < 0 else 1, slope=median(slopes) if slopes else 0)


def _centre(span: Span) -> tuple[float, float]:
    return span[2] + span[4] / 2, span[3] + span[5] / 2
