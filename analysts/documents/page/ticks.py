"""Tick boxes and radio buttons, found in a page's picture and written as `[X]` or `[ ]`."""

import math
import re
from collections.abc import Iterable, Iterator
from statistics import fmean, median, mode

from PIL import Image

from analysts.documents.page.layout import Rect, Word, holds

TICKED, UNTICKED, UNCLEAR = "[X]", "[ ]", "[?]"
TYPED_BOXES = str.maketrans({"☒": TICKED, "☑": TICKED, "☐": UNTICKED})
BOXES = "☐☑☒□■▢❏❐❑❒○◯●◉⊠"
MARK = re.compile(f"[xX×✓✔✕✖✗✘√•\ufffd{BOXES}\u4e00-\u9fff]")
"""What a text layer or OCR makes of a box, or of the mark in it. Many Han letters are square."""
_MARKED_BOX = re.compile(rf"[\[|(]?{MARK.pattern}?[\]|)]?")
_STROKE = re.compile(b"\1\1\1\1\1+")
_MAX_BOXES = 1_000
_NEAR = 8


class Ink:
    """Which pixels of a grey picture are dark. Given areas, only the rows near those are seen."""

    def __init__(
        self, grey: Image.Image, level: int = 170, areas: list[Rect] | None = None
    ) -> None:
        self.grey, (self.width, self.height) = grey, grey.size
        self.pixels = bytearray(self.width * self.height)
        self._bands: list[tuple[int, int]] = []
        wanted = bytearray(self.height)
        for _, top, _, bottom in [(0, 0, *grey.size)] if areas is None else areas:
            first, last = (min(max(int(y), 0), self.height) for y in (top - _NEAR, bottom + _NEAR))
            wanted[first:last] = b"\1" * (last - first)
        for band in re.finditer(b"\1+", wanted):
            start, end = band.start() * self.width, band.end() * self.width
            rows = grey.crop((0, band.start(), self.width, band.end())).tobytes()
            self.pixels[start:end] = rows.translate(b"\1" * level + bytes(256 - level))
            self._bands.append((start, end))

    def row(self, y: int, left: int, right: int) -> bytearray:
        start = y * self.width if y >= 0 else len(self.pixels)
        return self.pixels[start + max(left, 0) : start + min(right, self.width)]

    def _shade(self, rect: Rect, inset: float, rank: float) -> int:
        """The grey level that this share of the pixels in part of a rectangle lie below."""
        across, down = (rect[2] - rect[0]) * inset, (rect[3] - rect[1]) * inset
        part = self.grey.crop((rect[0] + across, rect[1] + down, rect[2] - across, rect[3] - down))
        levels = sorted(part.tobytes()) or [0]
        return levels[int(rank * len(levels))]

    def state(self, box: Rect) -> str | None:
        """None for a solid shape, such as a bullet, and for a patch of a dark ground."""
        paper = self._shade(box, -0.7, 0.6)
        if paper < 140 or self._shade(box, 0.1, 0.9) < 100:
            return None
        contrast = paper - self._shade(box, 0.3, 0.06)
        return TICKED if contrast > 85 else UNTICKED if contrast < 55 else UNCLEAR

    def squares(
        self, smallest: float, largest: float, within: list[Rect] | None = None
    ) -> Iterator[Rect]:
        """Upright outlines, found from their top edges, with their centres in these areas."""
        for match in (m for band in self._bands for m in _STROKE.finditer(self.pixels, *band)):
            if not smallest <= len(match[0]) <= largest:
                continue
            top, left = divmod(match.start(), self.width)
            right = left + len(match[0])
            centre = (left + right) / 2, top + (right - left) / 2
            if within and not any(holds(area, *centre) for area in within):
                continue
            if self.row(top - 1, left, right).count(1) >= 0.7 * (right - left):
                continue
            bottom = self._bottom(left, top, right)
            if bottom and self._stands_out(box := (left, top, right, bottom)):
                yield box

    def _stands_out(self, box: tuple[int, int, int, int]) -> bool:
        """Grain and blots can look square, but have no unbroken walls with clear paper beyond."""
        side, paper = box[2] - box[0], self._shade(box, -0.7, 0.7)
        level = paper - max(30, 0.25 * (paper - self._shade(box, 0, 0.1)))
        gap, wall = 2 + side // 8, max(2, side // 6)
        around = self.grey.crop((box[0] - gap, box[1] - gap, box[2] + gap, box[3] + gap))
        dark, width = bytes(grey < level for grey in around.tobytes()), around.width
        rows = [dark[start : start + width] for start in range(0, len(dark), width)]
        columns = [dark[start::width] for start in range(width)]
        sides = [cuts[gap:-gap] for cuts in (rows, columns)]
        sides += [[cut[::-1] for cut in cuts] for cuts in sides]
        walls = [fmean(1 in cut[gap : gap + wall] for cut in cuts) for cuts in sides]
        beyond = [fmean(cut[0] for cut in cuts) for cuts in sides]
        stacked = max(beyond[::2]) < 0.5  # Between its neighbours above and below.
        return min(walls) > 0.8 and (stacked or sorted(beyond)[-2] < 0.5)

    def _bottom(self, left: int, top: int, right: int) -> int | None:
        side = right - left
        wall = max(2, side // 8)
        bottom = None
        for y in range(top + 1, top + int(1.35 * side) + 1):
            row = self.row(y, left, right)
            if 1 not in row[:wall] or 1 not in row[-wall:]:
                break
            if y - top >= 0.7 * side and row.count(1) >= 0.9 * side:
                bottom = y + 1
        return bottom

    def is_ring(self, rect: Rect) -> bool:
        """Whether this is a closed outline on a light ground, as a radio button is."""
        x, y, radius = (rect[0] + rect[2]) / 2, (rect[1] + rect[3]) / 2, (rect[2] - rect[0]) / 2

        def dark(turn: int, reach: float) -> bool:
            at = int(x + math.cos(turn * math.pi / 8) * radius * reach)
            return 1 in self.row(int(y + math.sin(turn * math.pi / 8) * radius * reach), at, at + 1)

        rays = [[dark(turn, reach / 10) for reach in range(5, 12)] for turn in range(16)]
        return all(map(any, rays)) and sum(not all(ray[:4]) for ray in rays) > 8


def tick(rect: Rect, state: str, size: float) -> Word:
    return Word.within(rect, f" {state} ", size)


def _in_a_comb(box: Rect, boxes: list[Rect]) -> bool:
    """Boxes that stand wall to wall take a character each."""
    near = 0.2 * (box[2] - box[0])
    return any(
        abs(top - box[1]) < near and min(abs(left - box[2]), abs(right - box[0])) < near
        for left, top, right, _ in boxes
    )


def with_ticks(words: list[Word], ink: Ink, boxes: Iterable[Rect]) -> list[Word]:
    """The words, with a tick in place of each box and its mark. A box around text is no tick."""
    if not words:
        return words
    boxes = sorted(boxes, key=lambda box: box[0] - box[2])[:_MAX_BOXES]
    size, angle = median(word.size for word in words), mode(word.angle for word in words)
    found: list[Rect] = []
    ticks, marks = [], set()
    rects = [(word, word.rect) for word in words]
    for box in boxes:
        x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
        if any(holds(outer, x, y) for outer in found):
            continue
        found.append(box)
        if _in_a_comb(box, boxes):
            continue
        inside = {w for w, rect in rects if holds(box, w.x, w.y) or holds(rect, x, y)}
        if all(_MARKED_BOX.fullmatch(word.text.strip()) for word in inside) and (
            state := ink.state(box)
        ):
            marks |= inside
            ticks.append(tick(box, state, size)._replace(angle=angle))
    return [word for word in words if word not in marks] + ticks
