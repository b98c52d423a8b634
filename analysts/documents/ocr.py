"""Words from a picture: which way is up, how its rows run, and what is in doubt."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from statistics import median

from PIL import Image, ImageChops, ImageDraw, ImageFilter

from analysts.documents.layout import Rect, Word, direction, holds
from analysts.documents.marks import Ground, with_boxes_joined
from analysts.documents.recognition import Letter, Line, Point, find_lines, read_lines, spelt
from analysts.documents.ticks import MARK, Ink, with_ticks
from threads.errors import InputError, require_extra

_SIDE = 2000
_STRIP_WIDTH, _STRIP_LENGTH = 900, 10_000
_LEGIBLE_LINE, _CLEAR_LINE = 0.5, 0.85
_SURE_DIGIT, _SURE_LETTER = 0.9, 0.6
_MOST_MISSED = 0.45
_TYPE_SHARE = 0.75
_NUMBER = re.compile(r"\d.*\d")
_SMUDGE = re.compile(b"\xff{10,}")
_BLURRED = "OCR could not make out much of the writing. Give a sharper scan."


def best_zoom(size: tuple[int, int]) -> float:
    """A long strip, such as a till receipt, needs more length than a page to stay legible."""
    return max(_SIDE / max(size), min(_STRIP_WIDTH / min(size), _STRIP_LENGTH / max(size), 1))


def read_words(image: Image.Image, size: tuple[int, int]) -> tuple[list[Word], str | None]:
    """The words, placed as on a copy of this size, and why the picture is unread, if it is."""
    try:
        require_extra("ocr", "Reading a scan or a picture", "rapidocr", "onnxruntime")
        zoom = min(best_zoom(image.size), 2)
        image = image.resize((math.ceil(image.width * zoom), math.ceil(image.height * zoom)))
        lines = _lines(image)
    except InputError as error:
        return [], str(error)
    except Exception as error:  # Its native libraries fail in many ways, from the import on.
        cause = str(error).strip().rpartition("\n")[2] or type(error).__name__
        return [], f"OCR failed ({cause}). Reinstall the `ocr` extra, or give the page as text."
    legible = [line for line in lines if line.score >= _LEGIBLE_LINE]
    clear = [line for line in lines if line.score >= _CLEAR_LINE]
    if blurred := _missed_share(image, clear) > _MOST_MISSED:
        # On such a page, a doubtful word is mostly wrong, and any blot passes for a tick.
        words = [word._replace(sure=False) for word in _words(clear, []) if word.sure]
    else:
        words = _words(legible, [Ink(image, level) for level in (130, 170, 210)])
    return [w.scaled(max(size) / max(image.size)) for w in words], _BLURRED if blurred else None


def _lines(image: Image.Image) -> list[Line]:
    found = find_lines(image, best_zoom(image.size))
    sideways = sum(line.height - line.length for line in found) > 0
    found = _right_way_up(image, [line.turned(sideways) for line in found])
    across = [line.turned(1) for line in found if line.height > 2.5 * line.length]
    across = read_lines(image, _right_way_up(image, across))
    return [
        *read_lines(image, [line for line in found if line.height <= 2.5 * line.length]),
        *(line for line in across if line.score > _CLEAR_LINE and len(line.text) > 2),
    ]


def _right_way_up(image: Image.Image, lines: list[Line]) -> list[Line]:
    """A few short lines, read both ways, tell for all."""
    sample = sorted(lines, key=lambda line: abs(line.length / line.height - 4))[:4]
    upright = sum(line.score for line in read_lines(image, sample))
    if upright >= 0.98 * len(sample):
        return lines
    inverted = sum(line.score for line in read_lines(image, [line.turned(2) for line in sample]))
    return [line.turned(2) for line in lines] if inverted > upright + 0.05 * len(sample) else lines


def _missed_share(image: Image.Image, clear: list[Line]) -> float:
    """How much of what looks like writing on paper lies outside the lines that were read well.

    Seen from afar, a line of writing is a smudge, whether it is sharp or not. A rule is thinner.
    """
    zoom = best_zoom(image.size) / 4
    small = image.convert("L").resize([math.ceil(side * zoom) for side in image.size])
    paper = small.filter(ImageFilter.MaxFilter(3)).filter(ImageFilter.MaxFilter(5))
    ink = ImageChops.subtract(paper, small)
    light = paper.point(lambda level: 255 * (level > 140))
    if sum(ink.histogram(light)[:10]) < small.width * small.height / 2:
        return 0  # A photo of something else than paper.
    ink = ink.filter(ImageFilter.BoxBlur((2, 0))).point(lambda level: 255 * (level > 18))
    ink = ImageChops.darker(ink, ImageChops.offset(ink, 0, 2))
    whole = sum(map(len, _SMUDGE.findall(ink.tobytes())))
    pen = ImageDraw.Draw(ink)
    for line in clear:
        pen.polygon([(x * zoom, y * zoom) for x, y in line.corners], fill=0, outline=0, width=2)
    missed = sum(map(len, _SMUDGE.findall(ink.tobytes())))
    return missed / (whole + 500)


def _words(lines: list[Line], inks: list[Ink]) -> list[Word]:
    if not lines:
        return []
    longest = max(lines, key=lambda line: line.length).slant
    turns = [(line.slant - longest + 180) % 360 - 180 for line in lines]
    level = [line for line, turn in zip(lines, turns, strict=True) if abs(turn) < 45]
    slant = longest + median(turn for turn in turns if abs(turn) < 45)
    size = _TYPE_SHARE * median(line.height for line in level)
    boxes = [box for ink in inks for box in ink.squares(0.6 * size, 2.2 * size)]
    words = [
        word
        for line, turn in zip(lines, turns, strict=True)
        for word in _line_words(line, (slant + 90 * round(turn / 90)) % 360, boxes)
    ]
    if inks:
        ground = Ground(inks[0].grey)
        words = [
            word._replace(sure=False)
            if _NUMBER.search(word.text) and ground.is_barred(word)
            else word
            for word in with_boxes_joined(with_ticks(words, inks[0], boxes), ground)
        ]
    sag = _sag(level, slant)
    return [word._replace(sag=sag((word.x, word.y))) for word in words]


def _sag(lines: list[Line], slant: float) -> Callable[[Point], float]:
    """How far a point lies below where its row would be, if the rows were parallel at `slant`.

    In perspective, rows fan out from a point, so their slope changes evenly down the page. The
    lines' own slopes give that roughly. Pairs of lines that then seem to share a row refine it.
    """
    import numpy as np

    cos, sin = direction(slant)
    lines = sorted(lines, key=lambda line: line.length)[-400:]
    axes = np.array([[cos, -sin], [sin, cos]])
    starts, ends = (np.array([ln.at(ln.length * end) for ln in lines]) @ axes for end in (0, 1))
    origin = (starts + ends).mean(axis=0) / 2
    starts, ends = starts - origin, ends - origin
    centres, height = (starts + ends) / 2, median(line.height for line in lines)
    one, other = np.triu_indices(len(lines), 1)
    pairs = np.vstack([starts, centres[one]]), np.vstack([ends, centres[other]])
    fan = np.zeros(2)  # The slope at the origin, and its change over `_SIDE` pixels down.
    for (first, second), slack in [((starts, ends), 1.0)] * 3 + [(pairs, 0.3), (pairs, 0.15)] * 4:
        run, rise = (second - first).T
        rows = [(v - fan[0] * u) / (1 + fan[1] * u / _SIDE) for u, v in (first.T, second.T)]
        terms = np.stack([run, run * (rows[0] + rows[1]) / 2 / _SIDE])
        weighted = terms * np.exp(-(((rows[1] - rows[0]) / (slack * height)) ** 2))
        fan = np.linalg.solve(weighted @ terms.T + height**2 * np.eye(2), weighted @ rise)

    def sag(point: Point) -> float:
        u, v = np.array(point) @ axes - origin
        return float(v - (v - fan[0] * u) / (1 + fan[1] * u / _SIDE))

    return sag


def _line_words(line: Line, slant: float, boxes: list[Rect]) -> Iterator[Word]:
    steps = [b.along - a.along for word in line.words for a, b in pairwise(word)]
    width = median(steps or [line.height / 2])
    for word in line.words:
        if len(word) > 2 and _is_wall(word[0], line, boxes):
            word = word[1:]
        cuts = {0, len(word), *_cuts(word, line, boxes)}
        for letters in (word[start:end] for start, end in pairwise(sorted(cuts))):
            text, first, last = spelt(letters), letters[0].along, letters[-1].along
            least = _SURE_DIGIT if any(map(str.isdigit, text)) else _SURE_LETTER
            yield Word(
                f" {text} ",
                *line.at((first + last) / 2),
                last - first + width,
                _TYPE_SHARE * line.height,
                slant,
                sure=min(letter.score for letter in letters) >= least,
            )


def _is_wall(letter: Letter, line: Line, boxes: list[Rect]) -> bool:
    """The side of a tick box may be read as the first letter of its label."""
    before = line.at(letter.along - 0.15 * line.height)
    return letter.text in "]|I" and any(holds(box, *before) for box in boxes)


def _cuts(word: tuple[Letter, ...], line: Line, boxes: list[Rect]) -> Iterator[int]:
    """Where OCR ran things together: a tick and its label, or dollars and cents across a rule."""
    for index, letter in enumerate(word):
        if MARK.match(letter.text) and any(holds(box, *line.at(letter.along)) for box in boxes):
            yield from (index, index + 1)
    steps = [(second.along - first.along) / line.height for first, second in pairwise(word)]
    yield from (index for index, step in enumerate(steps, 1) if step > 1.4)
    if re.search(r"(?<![.,\d])\d{4,}$", spelt(word)):
        # OCR places a letter only to a sixth of the line's height, so less would be noise.
        cents = steps.pop(-2)
        if cents > max(median(steps), steps[-1], 0.48) + 0.2:
            yield len(word) - 2
