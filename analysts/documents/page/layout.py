"""Words with positions become lines of text whose columns line up, and back again."""

import functools
import heapq
import math
import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from analysts.documents.model import Box, Page, Span
from analysts.documents.text import clean

Rect = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels of the page's image."""

# Distances along a line, as shares of the height of its type.
WORD_GAP = 0.15
_CELL_GAP = 0.75
_CENTS = re.compile(r"\d[.,]\d\d$")


class Word(NamedTuple):
    text: str
    """Ends with a space where the file has one after it, however narrow."""
    x: float
    y: float
    """The centre, in pixels of the page's image."""
    length: float
    size: float
    angle: float = 0
    """The direction of writing, in degrees clockwise."""
    sag: float = 0
    """How far the perspective of a photo has moved it down from its row."""
    sure: bool = True

    @classmethod
    def within(cls, rect: Rect, text: str, size: float) -> "Word":
        left, top, right, bottom = rect
        return cls(text, (left + right) / 2, (top + bottom) / 2, right - left, size)

    def scaled(self, by: float) -> "Word":
        x, y, length, size = self.x * by, self.y * by, self.length * by, self.size * by
        return self._replace(x=x, y=y, length=length, size=size, sag=self.sag * by)

    def through(self, last: "Word", text: str) -> "Word":
        """One word on this one's line, from its start to the end of `last`."""
        cos, sin = direction(self.angle)
        added = (last.x - self.x) * cos + (last.y - self.y) * sin + (last.length - self.length) / 2
        x, y = self.x + added * cos / 2, self.y + added * sin / 2
        return self._replace(text=text, x=x, y=y, length=self.length + added)

    @property
    def rect(self) -> Rect:
        cos, sin = direction(self.angle)
        cos, sin = abs(cos) / 2, abs(sin) / 2
        across, down = cos * self.length + sin * self.size, sin * self.length + cos * self.size
        return self.x - across, self.y - down, self.x + across, self.y + down


class Placed(NamedTuple):
    """A word on the page as turned to read it."""

    left: float
    right: float
    middle: float
    word: Word


class _Cell(NamedTuple):
    """Words of one line that stand close together, each with the space that goes before it."""

    left: float
    right: float
    words: list[tuple[str, Word]]


@functools.lru_cache
def direction(angle: float) -> tuple[float, float]:
    return math.cos(math.radians(angle)), math.sin(math.radians(angle))


def holds(rect: Rect, x: float, y: float) -> bool:
    return rect[0] <= x <= rect[2] and rect[1] <= y <= rect[3]


def lay_out(number: int, words: Iterable[Word], size: tuple[int, int]) -> Page:
    """The page that these words make on an image of this size. Sideways text comes last."""
    by_angle: dict[float, list[Word]] = defaultdict(list)
    for word in _cleaned(words):
        by_angle[word.angle].append(word)
    parts: list[str] = []
    spans, unsure, length = [], [], 0
    for group in sorted(by_angle.values(), key=len, reverse=True):
        for space, word in _in_reading_order(group):
            text = word.text.strip()
            parts.append(space + text if parts else space.lstrip("\n") + text)
            length += len(parts[-1])
            spans.append((length - len(text), length, *_fractions(word.rect, size)))
            if not word.sure:
                unsure.append((length - len(text), length))
    return Page(number=number, text="".join(parts), spans=tuple(spans), unsure=tuple(unsure))


def _cleaned(words: Iterable[Word]) -> Iterator[Word]:
    """Cleaning the finished text instead would shift the offsets of its words."""
    for word in words:
        if word.text.isprintable():
            yield word
        elif (text := clean(word.text.replace("\ufeff", ""))).strip():
            yield word._replace(text=text)


def _fractions(rect: Rect, size: tuple[int, int]) -> Rect:
    left, top, right, bottom = [
        0 if at < 0 else 10_000 if at > side else round(10_000 * at / side)
        for at, side in zip(rect, size * 2, strict=True)
    ]
    return left / 10_000, top / 10_000, (right - left) / 10_000, (bottom - top) / 10_000


def _in_reading_order(words: list[Word]) -> Iterator[tuple[str, Word]]:
    lines = _lines(words)
    rows = [_cells(line) for line in lines]
    columns = _columns(rows)
    above = -math.inf
    for number, (line, row) in enumerate(zip(lines, rows, strict=True)):
        first = line[0]
        before = "\n\n" if first.middle - above > 2.3 * first.word.size else "\n"
        above, used = first.middle, 0
        for index, cell in enumerate(row):
            before += " " * (columns[number, index] - used)
            used = columns[number, index] + _width(cell)
            for space, word in cell.words:
                yield before + space, word
                before = ""


def placed(word: Word) -> Placed:
    cos, sin = direction(word.angle)
    along, middle = word.x * cos + word.y * sin, word.y * cos - word.x * sin - word.sag
    return Placed(along - word.length / 2, along + word.length / 2, middle, word)


def whole_words(pieces: list[Word]) -> list[Word]:
    """A file may draw a word in several pieces, or letter by letter."""
    words: list[Word] = []
    for piece in pieces:
        if words and words[-1].text[-1] != " " and _goes_on(placed(words[-1]), placed(piece)):
            words[-1] = words[-1].through(piece, words[-1].text + piece.text)
        else:
            words.append(piece)
    return words


def _goes_on(first: Placed, second: Placed) -> bool:
    size = min(first.word.size, second.word.size)
    return (
        -0.1 * size < second.left - first.right < WORD_GAP * size
        and abs(first.middle - second.middle) < 0.05 * size
        and first.word.angle == second.word.angle
        and _may_join(first.word, second.word)
    )


def _lines(words: list[Word]) -> list[list[Placed]]:
    down_the_page = sorted(map(placed, words), key=lambda item: item.middle)
    return [sorted(line) for line in _split(down_the_page)]


def _split(items: list[Placed]) -> Iterator[list[Placed]]:
    """Cut words, sorted down the page, at the widest gaps until each piece is one line.

    Cutting at gaps, rather than filling lines from the top, keeps a value with its label when a
    neighbouring column has its lines at other heights.
    """
    pending = [items]
    while pending:
        piece = pending.pop()
        size = sorted(item.word.size for item in piece)[len(piece) // 2]
        spread = piece[-1].middle - piece[0].middle
        if spread <= 0.1 * size or (spread <= 0.62 * size and not _collide(piece)):
            yield piece
            continue
        gaps = [below.middle - above.middle for above, below in pairwise(piece)]
        wide = min(max(gaps) * 0.95, size)
        cuts = [0, *(index for index, gap in enumerate(gaps, 1) if gap >= wide), len(piece)]
        pending += reversed([piece[start:end] for start, end in pairwise(cuts)])


def _collide(piece: list[Placed]) -> bool:
    return any(min(a.right, b.right) - b.left > b.word.size for a, b in pairwise(sorted(piece)))


def _cells(line: list[Placed]) -> list[_Cell]:
    cells = [_Cell(line[0].left, line[0].right, [("", line[0].word)])]
    for last, item in pairwise(line):
        cell, size = cells[-1], min(last.word.size, item.word.size)
        if item.word.text == last.word.text and item.left - last.left < 0.15 * item.word.length:
            continue  # Printed twice over, to look bold.
        gap = (item.left - cell.right) / size
        if gap > _CELL_GAP:
            cells.append(_Cell(item.left, item.right, [("", item.word)]))
        else:
            joined = -0.3 < gap < WORD_GAP and _may_join(last.word, item.word)
            cell.words.append(("" if joined else " ", item.word))
            cells[-1] = cell._replace(right=max(cell.right, item.right))
    return [_right_to_left(cell) if _is_right_to_left(cell) else cell for cell in cells]


def _may_join(first: Word, second: Word) -> bool:
    """Type of another size is another word, such as a footnote's mark, unless it is small caps."""
    meeting = first.text[-1] + second.text[0]
    if meeting[1].isupper() and _CENTS.search(first.text):
        return False
    alike = abs(first.size - second.size) < 0.15 * first.size
    return " " not in meeting and (alike or meeting.isalpha() or not meeting.isalnum())


def _is_right_to_left(cell: _Cell) -> bool:
    starts = [unicodedata.bidirectional(word.text[0]) for _, word in cell.words]
    return starts.count("R") + starts.count("AL") > starts.count("L")


def _right_to_left(cell: _Cell) -> _Cell:
    spaces, words = zip(*cell.words, strict=True)
    return cell._replace(words=list(zip(("", *spaces[:0:-1]), words[::-1], strict=True)))


def _width(cell: _Cell) -> int:
    return sum(len(space) + len(word.text.strip()) for space, word in cell.words)


def _columns(rows: list[list[_Cell]]) -> dict[tuple[int, int], int]:
    """The leftmost column for each cell that is still past every cell to its left on the page.

    This is the fewest spaces at which no value can slip under the wrong heading.
    """
    order = [(cell.left, n, i) for n, row in enumerate(rows) for i, cell in enumerate(row)]
    columns, column = {}, 0
    open_cells: list[tuple[float, int]] = []
    for left, number, index in sorted(order):
        while open_cells and open_cells[0][0] < left:
            column = max(column, heapq.heappop(open_cells)[1] + 2)
        cell = rows[number][index]
        columns[number, index] = column
        heapq.heappush(open_cells, (cell.right, column + _width(cell)))
    return columns


def boxes_of(quote: str, text: str, spans: Sequence[Span], after: int = 0) -> list[Box]:
    """A box for each line of the quote. Lines that are apart on the page are found one by one."""
    offsets = [offset for offset, letter in enumerate(text) if not letter.isspace()]
    packed = "".join(text.split())
    whole = "".join(quote.split())
    pieces = [whole] if whole in packed else ["".join(line.split()) for line in quote.splitlines()]
    skipped = bisect_left(offsets, after)
    lines: dict[int, list[Span]] = defaultdict(list)
    for piece in filter(None, pieces):
        if (at := packed.find(piece, skipped)) < 0:
            return []
        start, end = offsets[at], offsets[at + len(piece) - 1] + 1
        for span in spans:
            if span[0] < end and start < span[1]:
                lines[text.rfind("\n", 0, span[0])].append(span)
    return [_around(line) for line in lines.values()]


def _around(spans: list[Span]) -> Box:
    left, top = min(span[2] for span in spans), min(span[3] for span in spans)
    right, bottom = max(span[2] + span[4] for span in spans), max(s[3] + s[5] for s in spans)
    return Box(left=left, top=top, width=right - left, height=bottom - top)
