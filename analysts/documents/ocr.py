"""Words from a picture, by the models that ship inside `rapidocr` (extra `ocr`)."""

import functools
import math
import os
import re
import threading
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any, NamedTuple

from PIL import Image

from analysts.documents.layout import Rect, Word, direction, holds
from analysts.documents.ticks import MARKS, Ink, with_ticks
from threads.errors import InputError, require_extra

if TYPE_CHECKING:
    from rapidocr import RapidOCR

_SIDE = 2000
_STRIP_WIDTH, _STRIP_LENGTH = 900, 10_000
_ENGINE = threading.Lock()
_LEGIBLE = 0.5
_SURE = 0.85
_TYPE_SHARE = 0.8
_Corners = Sequence[Sequence[float]]


class _Line(NamedTuple):
    text: str
    score: float
    corners: _Corners
    letters: Sequence[tuple[str, float, _Corners]]

    @property
    def length(self) -> float:
        return math.dist(self.corners[0], self.corners[1])

    @property
    def height(self) -> float:
        return math.dist(self.corners[0], self.corners[3])

    @property
    def slant(self) -> float:
        (x0, y0), (x1, y1) = self.corners[:2]
        return math.degrees(math.atan2(y1 - y0, x1 - x0))


def best_zoom(size: tuple[int, int]) -> float:
    """A long strip, such as a till receipt, needs more length than a page to stay legible."""
    return max(_SIDE / max(size), min(_STRIP_WIDTH / min(size), _STRIP_LENGTH / max(size), 1))


def read_words(image: Image.Image, size: tuple[int, int]) -> tuple[list[Word], str | None]:
    """The words, placed as on a copy of this size, and why the picture is unread, if it is."""
    zoom = min(best_zoom(image.size), 2)
    image = image.resize((math.ceil(image.width * zoom), math.ceil(image.height * zoom)))
    try:
        require_extra("ocr", "Reading a scan or a picture", "rapidocr", "onnxruntime")
        turn, lines = _upright(image)
    except InputError as error:
        return [], str(error)
    except Exception as error:  # Its native libraries fail in many ways, from the import on.
        cause = str(error).strip().rpartition("\n")[2] or type(error).__name__
        return [], f"OCR failed ({cause}). Reinstall the `ocr` extra, or give the page as text."
    legible = [line for line in lines if line.score >= _LEGIBLE]
    upright = image.rotate(turn, expand=True)
    words = [_moved(word, turn, upright.size, size) for word in _words(legible, upright)]
    if len(lines) > 3 and sum(line.score for line in lines) < 0.7 * len(lines):
        return words, "OCR could not make out much of the writing. Give a sharper scan."
    return words, None


@functools.cache
def _engine() -> "RapidOCR":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    import rapidocr

    onnxruntime.disable_telemetry_events()
    # Given no path, rapidocr would download a model that it finds missing or changed.
    models = Path(rapidocr.__file__).with_name("models")
    paths = {
        f"{step}.model_path": str(max(models.glob(f"*_{step.lower()}_*.onnx")))
        for step in ("Det", "Rec")
    }
    return rapidocr.RapidOCR(
        params={
            "Global.log_level": "critical",
            "Global.max_side_len": _STRIP_LENGTH,
            "Det.limit_side_len": 320,
            **paths,
        }
    )


def _recognise(image: Image.Image) -> list[_Line]:
    if min(image.size) * 100 < max(image.size) or min(image.size) < 16:
        return []
    with _ENGINE:
        found: Any = _engine()(
            image, use_cls=False, return_word_box=True, return_single_char_box=True, text_score=0.0
        )
    if not getattr(found, "txts", None):
        return []
    rows = zip(found.txts, found.scores, found.boxes.tolist(), found.word_results, strict=True)
    return [_Line(*row) for row in rows]


def _upright(image: Image.Image) -> tuple[int, list[_Line]]:
    """The anticlockwise turn at which the picture reads best, and its lines at that turn."""
    lines = _recognise(image)
    letters = sum(len(line.text) for line in lines)
    sideways = sum(line.height > 1.5 * line.length for line in lines) > len(lines) / 2
    tried = {0: lines}
    for turn in (90, 270) if sideways else (180,):
        if max(map(_sure_letters, tried.values())) >= 0.7 * letters:
            break
        tried[turn] = _recognise(image.rotate(turn, expand=True))
        letters = sum(len(line.text) for line in tried[turn])
    return max(tried.items(), key=lambda item: _sure_letters(item[1]))


def _sure_letters(lines: list[_Line]) -> int:
    return sum(len(line.text) for line in lines if line.score > _SURE and line.length > line.height)


def _words(lines: list[_Line], image: Image.Image) -> list[Word]:
    if not lines:
        return []
    longest = sorted(lines, key=lambda line: line.length)[-max(len(lines) // 4, 1) :]
    slant = median(line.slant for line in longest)
    size = _TYPE_SHARE * median(line.height for line in lines)
    inks = [Ink(image, level) for level in (130, 170, 210)]
    boxes = [box for ink in inks for box in ink.squares(0.6 * size, 2.2 * size)]
    words = [word for line in lines for word in _line_words(line, slant, boxes)]
    return with_ticks(words, inks[0], boxes)


def _line_words(line: _Line, slant: float, boxes: list[Rect]) -> Iterator[Word]:
    if line.height > 1.5 * line.length and len(line.text) > 2:
        if line.score > _SURE:
            centre = _centre(line.corners)
            yield Word(f" {line.text} ", *centre, line.height, line.length, slant + 90)
        return
    places = [corners for _, _, corners in line.letters]
    if len(places) != len("".join(line.text.split())):
        yield Word(f" {line.text} ", *_centre(line.corners), line.length, line.height, slant)
        return
    for text in line.text.split():
        own, places = places[: len(text)], places[len(text) :]
        cuts = {0, len(text), *_cuts(text, [_centre(place) for place in own], line.height, boxes)}
        for start, end in pairwise(sorted(cuts)):
            first, last = own[start], own[end - 1]
            centre, length = _centre([first[0], *last[1:3], first[3]]), math.dist(first[0], last[1])
            yield Word(f" {text[start:end]} ", *centre, length, _TYPE_SHARE * line.height, slant)


def _cuts(
    text: str, centres: list[tuple[float, float]], height: float, boxes: list[Rect]
) -> Iterator[int]:
    """Where OCR ran things together: a tick and its label, or dollars and cents across a rule."""
    for index, (letter, centre) in enumerate(zip(text, centres, strict=True)):
        if letter in MARKS and any(holds(box, *centre) for box in boxes):
            yield from (index, index + 1)
    steps = [math.dist(*pair) / height for pair in pairwise(centres)]
    yield from (index for index, step in enumerate(steps, 1) if step > 1.4)
    if re.search(r"\d{4}$", text):
        # OCR places a letter only to a sixth of the line's height, so less would be noise.
        cents = steps.pop(-2)
        if cents > max(median(steps), steps[-1], 0.48) + 0.2:
            yield len(text) - 2


def _centre(corners: _Corners) -> tuple[float, float]:
    return sum(x for x, _ in corners) / 4, sum(y for _, y in corners) / 4


def _moved(word: Word, turn: int, upright: tuple[int, int], size: tuple[int, int]) -> Word:
    """A word of the turned picture, put back where it lies on the original."""
    scale = max(size) / max(upright)
    x, y = (word.x - upright[0] / 2) * scale, (word.y - upright[1] / 2) * scale
    cos, sin = direction(turn)
    x, y = size[0] / 2 + x * cos - y * sin, size[1] / 2 + x * sin + y * cos
    return Word(word.text, x, y, word.length * scale, word.size * scale, word.angle + turn)
