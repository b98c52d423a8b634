"""Words from a picture: which way is up, how its rows run, and what is in doubt."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from statistics import fmean, median

from PIL import Image, ImageChops, ImageDraw, ImageFilter

from analysts.documents.page.layout import Rect, Word, holds
from analysts.documents.page.marks import Ground, with_boxes_joined
from analysts.documents.page.recognition import Letter, Line, find_lines, read_lines, spelt
from analysts.documents.page.ticks import MARK, Ink, with_ticks
from threads.errors import InputError, require_extra

_SIDE = 2000
_STRIP_WIDTH, _STRIP_LENGTH = 900, 10_000
_LEGIBLE_LINE, _CLEAR_LINE = 0.5, 0.85
_SURE_DIGIT, _SURE_WORD = 0.9, 0.85
_MOST_MISSED = 0.45
_TYPE_SHARE = 0.75
_SLACK = 0.35
_NUMBER = re.compile(r"\d.*\d")
_MISGROUPED = re.compile(r"\d,(\d{0,2}|\d{4,})\.\d\d\b")
_POINTED = re.compile(r"\d\.\d\d$")
_POINT_FOR_COMMA = re.compile(r"(?<=\d)\.(?=\d{3}\.\d\d\W*$)")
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
    grey = image.convert("L")
    if blurred := _missed_share(grey, clear) > _MOST_MISSED:
        # On such a page, a doubtful word is mostly wrong, and any blot passes for a tick.
        words = [
            word._replace(sure=False) for word in _words(clear, grey, ticks=False) if word.sure
        ]
    else:
        words = _words(legible, grey, ticks=True)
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
    small = image.resize([math.ceil(side * zoom) for side in image.size])
    paper = small.filter(ImageFilter.MaxFilter(3)).filter(ImageFilter.MaxFilter(5))
    ink = ImageChops.subtract(paper, small)
    light = paper.point(lambda level: 255 * (level > 140))
    area = small.width * small.height
    blank, white = sum(ink.histogram(light)[:10]) / area, sum(paper.histogram()[190:]) / area
    if blank < 0.5 and white < 0.8:
        return 0  # A photo of something else than paper.
    ink = ink.filter(ImageFilter.BoxBlur((2, 0))).point(lambda level: 255 * (level > 18))
    ink = ImageChops.darker(ink, ImageChops.offset(ink, 0, 2))
    whole = sum(map(len, _SMUDGE.findall(ink.tobytes())))
    pen = ImageDraw.Draw(ink)
    for line in clear:
        pen.polygon([(x * zoom, y * zoom) for x, y in line.corners], fill=0, outline=0, width=2)
    missed = sum(map(len, _SMUDGE.findall(ink.tobytes())))
    return missed / (whole + 500)


def _words(lines: list[Line], grey: Image.Image, *, ticks: bool) -> list[Word]:
    from analysts.documents.page.perspective import sag_of
    from analysts.documents.page.spacing import respaced

    if not lines:
        return []
    longest = max(lines, key=lambda line: line.length).slant
    turns = [(line.slant - longest + 180) % 360 - 180 for line in lines]
    level = [line for line, turn in zip(lines, turns, strict=True) if abs(turn) < 45]
    slant = longest + median(turn for turn in turns if abs(turn) < 45)
    size = _TYPE_SHARE * median(line.height for line in level)
    inks = [Ink(grey, darkness) for darkness in (130, 170, 210) if ticks]
    boxes = [box for ink in inks for box in ink.squares(0.6 * size, 2.2 * size)]
    words = [
        word
        for line, turn in zip(lines, turns, strict=True)
        for word in _line_words(respaced(line, grey), (slant + 90 * round(turn / 90)) % 360, boxes)
    ]
    ground, sag = Ground(grey), sag_of(grey, level, slant)
    words = with_boxes_joined(with_ticks(words, inks[0], boxes) if ticks else words, ground)
    struck = {word for word in words if _NUMBER.search(word.text) and ground.is_barred(word)}
    return [w._replace(sag=sag((w.x, w.y)), sure=w.sure and w not in struck) for w in words]


def _line_words(line: Line, slant: float, boxes: list[Rect]) -> Iterator[Word]:
    steps = [b.along - a.along for word in line.words for a, b in pairwise(word)]
    width = median(steps or [line.height / 2])
    for word in line.words:
        if len(word) > 2 and _is_wall(word[0], line, boxes):
            word = word[1:]
        cuts = {0, len(word), *_cuts(word, line, boxes)}
        for letters in (word[start:end] for start, end in pairwise(sorted(cuts))):
            text, first, last = spelt(letters), letters[0].along, letters[-1].along
            # OCR places letters loosely, so that a space between words could pass for a column's.
            first -= _SLACK * width * text[0].isalpha()
            last += _SLACK * width * (text[-1].isalpha() or text[-1] == ",")
            grouped = _POINT_FOR_COMMA.sub(",", text)
            yield Word(
                f" {grouped} ",
                *line.at((first + last) / 2),
                last - first + width,
                _TYPE_SHARE * line.height,
                slant,
                sure=grouped == text and _is_sure(letters, line.height),
            )


def _is_sure(word: tuple[Letter, ...], height: float) -> bool:
    scores = [letter.score for letter in word]
    if not any(letter.text.isdigit() for letter in word):
        return fmean(scores) >= _SURE_WORD
    if _POINTED.search(spelt(word)) and _has_room_for_a_point((*word[:-3], *word[-2:]), height):
        del scores[-3]  # A point on a form's rule is faint, but the room that it takes is plain.
    # OCR passes over a smudged digit without losing confidence, but leaves room for it.
    steps = [b.along - a.along for a, b in pairwise(word) if (a.text + b.text).isdigit()]
    usual = median([b.along - a.along for a, b in pairwise(word)] or [0])
    gap = max(steps, default=0) > max(0.62 * height, 1.55 * usual)
    return min(scores) >= _SURE_DIGIT and not gap and not _MISGROUPED.search(spelt(word))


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
    if re.search(r"(?<![.,\d])\d{4,}$", spelt(word)) and _has_room_for_a_point(word, line.height):
        yield len(word) - 2


def _has_room_for_a_point(digits: tuple[Letter, ...], height: float) -> bool:
    """Whether the last two stand apart from the others."""
    steps = [(second.along - first.along) / height for first, second in pairwise(digits)]
    cents = steps.pop(-2)
    # OCR places a letter only to a sixth of the line's height, so less would be noise.
    return cents > max(median(steps), steps[-1], 0.48) + 0.2
