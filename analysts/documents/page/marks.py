"""What a page's drawing says of its words: a line through them, boxes round their digits.

`ground` is the page in grey, drawn without its text.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import median

from PIL import Image

from analysts.documents.page.layout import Placed, Word, placed

_CONTRAST = 50
_WIDEST_BOX = 2.6
_PUNCTUATION = (".", ",", "/", "-")
_WHOLE_AMOUNT = re.compile(r"(?P<sign>\D*)(\d+|\d{1,3}((?P<group>[,.'’])\d{3})+)(?P<point>[.,]?)")


class Ground:
    """A page's pixels, looked at along and across a word's direction of writing."""

    def __init__(self, grey: Image.Image) -> None:
        self._width, self._height = grey.size
        self._pixels = grey.tobytes()

    def strip(self, x: float, y: float, reach: float, *, upright: bool) -> bytes:
        """The pixels this far to either side of a point. Empty if any is off the page."""
        x, y, reach = int(x), int(y), round(reach)
        across, down = (0, reach) if upright else (reach, 0)
        if not (across <= x < self._width - across and down <= y < self._height - down):
            return b""
        centre, step = y * self._width + x, self._width if upright else 1
        return self._pixels[centre - reach * step : centre + reach * step + 1 : step]

    def line_through(self, word: Word) -> tuple[int, int, int] | None:
        """Where a thin line crosses the middle of the word: its level, its start and its end."""
        level = word.angle % 180 == 0
        cut = self.strip(word.x, word.y, 0.35 * word.size, upright=level)
        if word.angle % 90 or not cut or max(cut) - min(cut) < _CONTRAST:
            return None
        paper, middle = cut[0], len(cut) // 2
        darkest = max(range(len(cut)), key=lambda index: abs(cut[index] - paper))
        if abs(cut[-1] - paper) > _CONTRAST / 2 or abs(darkest - middle) > 0.2 * word.size:
            return None
        along, across = (int(word.x), int(word.y)) if level else (int(word.y), int(word.x))
        (start, height), (end, _) = (
            self._end_of_line(along, across + darkest - middle, way, level, paper)
            for way in (-1, 1)
        )
        return (height, start, end) if end - start > max(0.6 * word.length, word.size / 2) else None

    def _end_of_line(
        self, along: int, across: int, way: int, level: bool, paper: int
    ) -> tuple[int, int]:
        """Follows a line, which may slant or waver, for as far as it goes."""
        while True:
            x, y = (along + way, across) if level else (across, along + way)
            ink = [abs(grey - paper) for grey in self.strip(x, y, 1, upright=level)]
            if max(ink, default=0) < _CONTRAST / 2:
                return along, across
            along, across = along + way, across + max((0, -1, 1), key=lambda step: ink[step + 1])

    def is_barred(self, word: Word) -> bool:
        """For a scan, whose words are in its pixels: whether one stroke joins all the letters."""
        level, reach = word.angle % 180 < 45 or word.angle % 180 > 135, round(0.25 * word.size)
        lightest = [
            max(self.strip(x, y, 0.45 * word.length, upright=not level), default=255)
            for shift in range(-reach, reach + 1)
            for x, y in [(word.x, word.y + shift) if level else (word.x + shift, word.y)]
        ]
        return min(lightest[0], lightest[-1]) - min(lightest) > 2 * _CONTRAST

    def divides(self, first: Word, second: Word) -> bool:
        """Whether a wall stands between two words, or the stub of one as in a comb."""
        x, y, level = (first.x + second.x) / 2, (first.y + second.y) / 2, first.angle % 180 == 0
        reach = (placed(second).left - placed(first).right) / 2 - 1
        for shift in (0, 0.4 * first.size):
            at = (x, y + shift) if level else (x + shift, y)
            cut = self.strip(*at, max(reach, 1), upright=not level)
            if cut and max(cut) - min(cut) > _CONTRAST / 2:
                return True
        return False


def without_struck(words: list[Word], ground: Ground) -> tuple[list[Word], list[Word]]:
    """The words that stand, and those that are struck out.

    A strike starts and ends with its words. A line that runs on may be the rule of a form that
    was filled in out of line, so its words stand, in doubt.
    """
    crossed: dict[tuple[int, int, int], list[Word]] = defaultdict(list)
    for word in words:
        if line := ground.line_through(word):
            crossed[line].append(word)
    struck: dict[Word, None] = {}
    doubted: set[Word] = set()
    for (_, start, end), group in crossed.items():
        centres = [word.x if word.angle % 180 == 0 else word.y for word in group]
        first = min(at - word.length / 2 for at, word in zip(centres, group, strict=True))
        last = max(at + word.length / 2 for at, word in zip(centres, group, strict=True))
        if not any(letter.isalnum() for word in group for letter in word.text):
            continue
        if max(first - start, end - last) < 1.2 * group[0].size:
            struck |= dict.fromkeys(group)
        else:
            doubted.update(group)
    if not crossed:
        return words, []
    return [w._replace(sure=False) if w in doubted else w for w in words if w not in struck], [
        *struck
    ]


def with_boxes_joined(words: list[Word], ground: Ground) -> list[Word]:
    """Characters that are written one to a box become one word."""
    single = [placed(word) for word in words if len(word.text.strip()) == 1]
    joined: list[Word] = []
    parts: set[Word] = set()
    for row in _rows(single):
        for comb in _combs(row, words, ground):
            joined.append(comb[0].word.through(comb[-1].word, f" {_spelling(comb)} "))
            parts.update(item.word for item in comb)
            if not all(item.word.sure for item in comb):
                joined[-1] = joined[-1]._replace(sure=False)
    return [word for word in words if word not in parts] + joined if joined else words


def _rows(items: list[Placed]) -> Iterator[list[Placed]]:
    items = sorted(items, key=lambda item: (item.word.angle, item.middle))
    for _, group in groupby(items, lambda item: item.word.angle):
        row: list[Placed] = []
        for item in group:
            if row and item.middle - row[-1].middle > 0.25 * item.word.size:
                yield sorted(row)
                row = []
            row.append(item)
        yield sorted(row)


def _combs(row: list[Placed], words: list[Word], ground: Ground) -> Iterator[list[Placed]]:
    """Stretches of a row in boxes so narrow that they cannot be the columns of a table."""
    combs = [[row[0]]]
    for last, item in pairwise(row):
        letters = last.word.text.strip(), item.word.text.strip()
        marks = sum(letter in _PUNCTUATION for letter in letters)
        if (
            marks < 2
            and sum(map(str.isalnum, letters)) == 2 - marks
            and 0 < _pitch(last, item) < _WIDEST_BOX * item.word.size
            and ground.divides(last.word, item.word)
            and not any(_stands_between(word, last, item) for word in words)
        ):
            combs[-1].append(item)
        else:
            combs.append([item])
    for comb in combs:
        digits = sum(item.word.text.strip().isdigit() for item in comb)
        if len(comb) > 2 or (digits == 2 and _pitch(*comb) < 2 * comb[0].word.size):
            yield comb


def _stands_between(word: Word, first: Placed, second: Placed) -> bool:
    """On a scan, the ink of a word would pass for a wall: `1 of 4` is not 14."""
    size = first.word.size
    if abs(word.x - first.word.x) + abs(word.y - first.word.y) > 2 * _WIDEST_BOX * size:
        return False
    item = placed(word)
    is_level = word.angle == first.word.angle and abs(item.middle - first.middle) < size / 2
    is_word = len(word.text.strip()) > 1
    return is_word and is_level and first.right < (item.left + item.right) / 2 < second.left


def _pitch(first: Placed, second: Placed) -> float:
    return (second.left + second.right - first.left - first.right) / 2


def _spelling(comb: list[Placed]) -> str:
    """A wider step, as between the dollars and the cents, is kept as a space."""
    usual = median(_pitch(*pair) for pair in pairwise(comb))
    text = comb[0].word.text.strip()
    for last, item in pairwise(comb):
        letter = item.word.text.strip()
        apart = _pitch(last, item) > 1.2 * usual and (text[-1] + letter).isalnum()
        text += " " * apart + letter
    return text


def with_cents_lowered(words: list[Word]) -> list[Word]:
    """Two small raised digits after a whole amount are its cents."""
    raised = [placed(w) for w in words if len(text := w.text.strip()) == 2 and text.isdecimal()]
    if not raised:
        return words
    by_end: dict[int, list[Placed]] = defaultdict(list)
    for word in words:
        if _WHOLE_AMOUNT.fullmatch(word.text.strip()):
            by_end[int((item := placed(word)).right // 20)].append(item)
    changed: dict[Word, Word | None] = {}
    for cents in raised:
        near = (item for step in (-1, 0, 1) for item in by_end[int(cents.left // 20) + step])
        if whole := next((item.word for item in near if _is_raised(cents, item)), None):
            changed |= {whole: _amount(whole, cents.word), cents.word: None}
    return [kept for word in words if (kept := changed.get(word, word))] if changed else words


def _is_raised(small: Placed, large: Placed) -> bool:
    size = large.word.size
    return (
        small.word.angle == large.word.angle
        and small.word.size < 0.86 * size
        and -0.15 * size < small.left - large.right < 0.4 * size
        and 0 < large.middle - small.middle < 0.6 * size
    )


def _amount(whole: Word, cents: Word) -> Word:
    """With no currency or point, a low number could also be the mark of a footnote."""
    text, digits = whole.text.strip(), cents.text.strip()
    parts = _WHOLE_AMOUNT.fullmatch(text)
    assert parts
    point = "" if parts["point"] else "," if parts["group"] == "." else "."
    sure = bool(parts["point"] or parts["sign"]) or not 10 <= int(digits) <= 30
    return whole.through(cents, f"{text}{point}{digits} ")._replace(sure=sure)
