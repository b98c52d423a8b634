"""The words of a PDF page, sorted into those that show on it and those that do not.

A character shows if drawing it changes the rendered page. That one test covers invisible render
modes, matching colours, transparency, clipping, covering shapes and hidden layers.
"""

import ctypes
import functools
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice, pairwise
from typing import NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw
from PIL import Image, ImageChops

from analysts.documents.page.layout import WORD_GAP, Rect, Word, direction

_SMALLEST_POINTS = 2.5
_CHANGED = re.compile(b"[\x14-\xff]")
_MAX_LAYERS = 12
_SYMBOL_FONT = re.compile("dings|dingbat|zadb|pistd", re.I)
_RULE = re.compile(r"_{2,}|\.{4,}")
UNMAPPED = "\ufffd"
SYMBOL = "•"


class Glyph(NamedTuple):
    letter: str
    ink: Rect
    start: float
    end: float
    """Where it starts and ends along the direction of writing."""


_SPACE = Glyph(" ", (0, 0, 0, 0), 0, 0)


@dataclass
class Run:
    """What one text object of the page draws."""

    handle: object
    size: float
    angle: float
    baseline: float
    symbolic: bool
    words: list[list[Glyph]] = field(default_factory=list)
    shown: list[Word] = field(default_factory=list)
    hidden: list[Word] = field(default_factory=list)


class Canvas:
    """A page at one size in pixels, which can be drawn with some of its text left out."""

    def __init__(self, page: pdfium.PdfPage, scale: float) -> None:
        self.page = page
        self.scale = scale
        left, bottom, right, top = page.get_bbox()
        matrix = pdfium.PdfMatrix().translate(-(left + right) / 2, -(bottom + top) / 2)
        matrix = matrix.rotate(page.get_rotation()).scale(self.scale, -self.scale)
        self.matrix = matrix.translate(*(side * self.scale / 2 for side in page.get_size())).get()
        self._whole: Image.Image | None = None
        self.objects = list(page.get_objects(max_depth=64))
        self._text = [each.raw for each in self.objects if each.type == raw.FPDF_PAGEOBJ_TEXT]

    def draw(
        self, *, without: Iterable[Run] | None = (), zoom: float = 1, grey: bool = True
    ) -> Image.Image:
        """The page without these runs or, given None, without any text."""
        handles = self._text if without is None else [run.handle for run in without]
        whole = not handles and zoom == 1 and grey
        if whole and self._whole:
            return self._whole
        for handle in handles:
            raw.FPDFPageObj_SetIsActive(handle, False)
        bitmap = self.page.render(
            self.scale * zoom, grayscale=grey, draw_annots=False, may_draw_forms=False
        )
        for handle in handles:
            raw.FPDFPageObj_SetIsActive(handle, True)
        image: Image.Image = bitmap.to_pil().copy()
        bitmap.close()
        if whole:
            self._whole = image
        return image

    def rect(self, left: float, bottom: float, right: float, top: float) -> Rect:
        a, b, c, d, e, f = self.matrix
        x0, y0 = a * left + c * top + e, b * left + d * top + f
        x1, y1 = a * right + c * bottom + e, b * right + d * bottom + f
        if x0 > x1:
            x0, x1 = x1, x0
        return (x0, y0, x1, y1) if y0 < y1 else (x0, y1, x1, y0)

    def bounds(self, item: pdfium.PdfObject) -> Rect:
        bounds = item.get_bounds()
        while (item := item.container) is not None:
            bounds = item.get_matrix().on_rect(*bounds)
        return self.rect(*bounds)


def read_runs(canvas: Canvas, bare: Image.Image) -> list[Run]:
    """The page's text, each word judged against `bare`, the page drawn without text."""
    runs, size = _runs(canvas), bare.size
    for layer in _layers(runs, size):
        members = set(map(id, layer))
        drawn = canvas.draw(without=[run for run in runs if id(run) not in members])
        changed = ImageChops.difference(drawn, bare).tobytes()
        for run in layer:
            for glyphs in run.words:
                shows = [_any_set(changed, size, glyph.ink) for glyph in glyphs]
                _sort_word(run, glyphs, shows, canvas.scale)
            run.shown = list(_without_leaders(run.shown))
    return runs


def _without_leaders(words: list[Word]) -> Iterator[Word]:
    """The dots that lead the eye from a label to its value only cost tokens."""
    for dots, group in groupby(words, lambda word: word.text.strip() == "."):
        if len(stretch := list(group)) < 4 or not dots:
            yield from stretch


def _runs(canvas: Canvas) -> list[Run]:
    textpage = canvas.page.get_textpage()
    runs: dict[bytes, Run] = {}
    for key, indices in groupby(
        range(textpage.count_chars()),
        key=lambda index: bytes(raw.FPDFText_GetTextObject(textpage.raw, index)),
    ):
        characters = list(indices)
        if any(key):  # The spaces and line ends that pdfium adds between objects belong to none.
            if key not in runs:
                runs[key] = _run(canvas, textpage.raw, characters[0])
            _add_words(runs[key], _glyphs(canvas, textpage.raw, characters, runs[key]))
    textpage.close()
    for run in runs.values():
        _correct_size(run)
        run.words = list(_untracked(run))
    return [run for run in runs.values() if run.words]


def _run(canvas: Canvas, textpage: object, index: int) -> Run:
    matrix, name = raw.FS_MATRIX(), ctypes.create_string_buffer(128)
    raw.FPDFText_GetMatrix(textpage, index, matrix)
    raw.FPDFText_GetFontInfo(textpage, index, name, len(name), None)
    points = raw.FPDFText_GetFontSize(textpage, index)
    angle = canvas.page.get_rotation() - math.degrees(math.atan2(matrix.b, matrix.a))
    angle = (round(angle / 15) * 15 + (180 if points < 0 else 0)) % 360
    x, y = ctypes.c_double(), ctypes.c_double()
    raw.FPDFText_GetCharOrigin(textpage, index, x, y)
    origin, (cos, sin) = canvas.rect(x.value, y.value, x.value, y.value), direction(angle)
    return Run(
        handle=raw.FPDFText_GetTextObject(textpage, index),
        size=max(abs(points) * math.hypot(matrix.c, matrix.d) * canvas.scale, 0.01),
        angle=angle,
        baseline=origin[1] * cos - origin[0] * sin,
        symbolic=bool(_SYMBOL_FONT.search(name.value.decode("latin-1"))),
    )


def _glyphs(canvas: Canvas, textpage: object, indices: list[int], run: Run) -> Iterator[Glyph]:
    """Runs for every character of a file, so it calls as little as it can."""
    left, right, bottom, top = (ctypes.c_double() for _ in range(4))
    loose = raw.FS_RECTF()
    (a, b, c, d, e, f), (cos, sin) = canvas.matrix, direction(run.angle)
    # How far along the direction of writing a step across, or up, the page's own space goes.
    by_x, by_y, offset = a * cos + b * sin, c * cos + d * sin, e * cos + f * sin
    for index in indices:
        letter = _letter(code := raw.FPDFText_GetUnicode(textpage, index), run.symbolic)
        if letter == " " and (code == 32 or not raw.FPDFText_HasUnicodeMapError(textpage, index)):
            if not raw.FPDFText_IsGenerated(textpage, index):
                yield _SPACE
            continue
        if letter != SYMBOL and raw.FPDFText_HasUnicodeMapError(textpage, index):
            letter = letter if "\u2500" <= letter < "\u2800" else UNMAPPED
        raw.FPDFText_GetCharBox(textpage, index, left, right, bottom, top)
        raw.FPDFText_GetLooseCharBox(textpage, index, loose)
        ink = canvas.rect(left.value, bottom.value, right.value, top.value)
        x0, x1, y0, y1 = loose.left, loose.right, loose.bottom, loose.top
        centre = (by_x * (x0 + x1) + by_y * (y0 + y1)) / 2 + offset
        reach = (abs(by_x * (x1 - x0)) + abs(by_y * (y1 - y0))) / 2
        if y0 == bottom.value and y1 == top.value:
            # The font gave only the ink, which would leave a gap on both sides of a narrow letter.
            raw.FPDFText_GetCharOrigin(textpage, index, left, bottom)
            bearing = centre - reach - (by_x * left.value + by_y * bottom.value + offset)
            reach += min(max(bearing, 0), 0.2 * run.size)
        yield Glyph(letter, ink, centre - reach, centre + reach)


@functools.lru_cache(4096)
def _letter(code: int, symbolic: bool) -> str:
    letter = chr(min(code, 0x10FFFF))
    if letter == " " or 0x2500 <= code < 0x2800:
        return letter
    if symbolic or "\uf0a0" <= letter <= "\uf0ff":
        return SYMBOL
    if letter.isspace():
        return " "
    if letter in "\x02\xad\ufffe":  # How pdfium gives a hyphen at the end of a line.
        return "-"
    if "\ufb00" <= letter <= "\ufb06":
        return unicodedata.normalize("NFKC", letter)
    return UNMAPPED if unicodedata.category(letter) in ("Cc", "Co") else letter


def _add_words(run: Run, glyphs: Iterable[Glyph]) -> None:
    word: list[Glyph] = []
    for glyph in glyphs:
        if glyph is _SPACE:
            if word:
                word[-1] = word[-1]._replace(letter=word[-1].letter + " ")
            word = []
        elif word and not run.symbolic and _adjoins(word[-1], glyph, run.size):
            word.append(glyph)
        else:
            word = [glyph]
            run.words.append(word)


def _adjoins(last: Glyph, glyph: Glyph, size: float) -> bool:
    _, _, start, end = glyph
    reach = WORD_GAP * (size if size > end - start else end - start)
    return start - last.end < reach and last.start - end < reach


def _untracked(run: Run) -> Iterator[list[Glyph]]:
    """Letters set at an even distance, with no space typed between them, are one word."""
    gaps = [b[0].start - a[0].end for a, b in pairwise(run.words) if a[0].letter[-1] != " "]
    tracked = len(gaps) > 1 and all(len(word) == 1 for word in run.words) and not run.symbolic
    if not (tracked and 0 < min(gaps) < 0.7 * run.size):
        yield from run.words
        return
    word, widest = [*run.words[0]], min(gaps) + 0.1 * run.size
    for (glyph,) in run.words[1:]:
        if word[-1].letter[-1] == " " or glyph.start - word[-1].end > widest:
            yield word
            word = []
        word.append(glyph)
    yield word


def _correct_size(run: Run) -> None:
    """A font may draw at any multiple of its stated size, so the ink has the last word."""
    inks = islice((g.ink for word in run.words for g in word if g.letter[0].isalnum()), 8)
    extent = max((max(ink[2] - ink[0], ink[3] - ink[1]) for ink in inks), default=0)
    if extent and not 0.3 < extent / run.size < 1.6:
        run.size = extent * 1.3


def _layers(runs: list[Run], size: tuple[int, int]) -> list[list[Run]]:
    """Groups of runs that do not overlap, so that no run can pass on the ink of another."""
    layers: list[list[Run]] = [[] for _ in range(_MAX_LAYERS)]
    taken = [[0] * size[1] for _ in layers]  # For each row of pixels, a bit for each column.
    for run in runs:
        blocks: dict[tuple[int, int], int] = defaultdict(int)
        for glyphs in run.words:
            lefts, tops, rights, bottoms = zip(*[glyph.ink for glyph in glyphs], strict=True)
            left, right = max(int(min(lefts)) + 1, 0), min(int(max(rights)), size[0])
            top, bottom = max(int(min(tops)) + 1, 0), min(int(max(bottoms)), size[1])
            if left < right and top < bottom:
                blocks[top, bottom] |= (1 << right) - (1 << left)
        for layer, rows in zip(layers, taken, strict=True):
            used = (any(map(bits.__and__, rows[a:b])) for (a, b), bits in blocks.items())
            if layer is layers[-1] or not any(used):
                layer.append(run)
                for (top, bottom), bits in blocks.items():
                    rows[top:bottom] = map(bits.__or__, rows[top:bottom])
                break
    return [layer for layer in layers if layer]


def _any_set(pixels: bytes, size: tuple[int, int], rect: Rect) -> bool:
    width = size[0]
    left, right = int(rect[0]), math.ceil(rect[2])
    if 0 <= left < right <= width and rect[1] >= 0:  # Nearly always settled by the middle row.
        middle = int((rect[1] + rect[3]) / 2) * width
        if _CHANGED.search(pixels, middle + left, middle + right):
            return True
    # Glyphs are drawn at whole pixels, which can move a thin one right out of its box.
    across, down = rect[2] - rect[0] < 2, rect[3] - rect[1] < 2
    left, right = max(left - across, 0), min(right + across, width)
    top, bottom = max(int(rect[1]) - down, 0), min(math.ceil(rect[3]) + down, size[1])
    rows = range(top, bottom) if left < right else ()
    return any(_CHANGED.search(pixels, row * width + left, row * width + right) for row in rows)


def _sort_word(run: Run, glyphs: list[Glyph], shows: list[bool], scale: float) -> None:
    letters = "".join([glyph.letter[0] for glyph in glyphs])
    squeezed = all(g.end - g.start < 0.6 * scale for g in glyphs) and any(map(str.isalnum, letters))
    if run.size < _SMALLEST_POINTS * scale or squeezed:
        shows = [False] * len(glyphs)
    elif not all(shows):
        # A faint point or accent may change no pixel enough, yet it belongs to its neighbours.
        shows = [
            show or (not glyph.letter[0].isalnum() and any(shows[max(i - 1, 0) : i + 2]))
            for i, (glyph, show) in enumerate(zip(glyphs, shows, strict=True))
        ]
    ruled = {index for rule in _RULE.finditer(letters) for index in range(*rule.span())}
    if all(shows) and not ruled:
        run.shown.append(_word(run, glyphs))
        return
    for show, part in groupby(range(len(glyphs)), lambda i: None if i in ruled else shows[i]):
        if show is not None:
            (run.shown if show else run.hidden).append(_word(run, [glyphs[i] for i in part]))


def _word(run: Run, glyphs: list[Glyph]) -> Word:
    letters, _, starts, ends = zip(*glyphs, strict=True)
    start, end = min(starts), max(ends)
    along, middle = (start + end) / 2, run.baseline - 0.33 * run.size
    cos, sin = direction(run.angle)
    text = "".join(letters)
    if not text.isascii():  # pdfium may give a letter beyond U+FFFF in two halves.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    x, y = along * cos - middle * sin, along * sin + middle * cos
    return Word(text, x, y, end - start, run.size, run.angle)
