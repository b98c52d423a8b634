"""Lines of writing in a picture, by the two models that ship inside `rapidocr` (extra `ocr`)."""

import functools
import math
import os
import re
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from statistics import fmean, median
from typing import TYPE_CHECKING, Any, NamedTuple

from PIL import Image, ImageFilter

from analysts.documents.pacing import CORES

if TYPE_CHECKING:
    from rapidocr import RapidOCR

Point = tuple[float, float]

# Finding lines costs by the pixel, so it is done on a small copy unless the print is small.
_FINDING_ZOOM = 0.56
_FINDING_HEIGHT = 15
_READING_HEIGHT = 48
_SMALL_PRINT = 22
_CERTAIN = 0.99
_AMOUNT = re.compile(r"\d[.,]\d\d")
_POINT = re.compile(r"(?<=\d)[.:|](?=\d\d$)")
_LOADING = threading.Lock()
_WORKERS = ThreadPoolExecutor(CORES, "ocr")


class Letter(NamedTuple):
    text: str
    score: float
    along: float
    """How far its centre is from the start of its line, in pixels."""


def spelt(word: tuple[Letter, ...]) -> str:
    return "".join(letter.text for letter in word)


class Line(NamedTuple):
    corners: tuple[Point, ...]
    """Clockwise, from the top left as it is read."""
    words: tuple[tuple[Letter, ...], ...] = ()

    @property
    def text(self) -> str:
        return " ".join(map(spelt, self.words))

    @property
    def score(self) -> float:
        return fmean([letter.score for word in self.words for letter in word] or [0])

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

    def at(self, along: float) -> Point:
        """The point on the middle of the line that is this far from its start."""
        (x0, y0), (x1, y1), _, (x3, y3) = self.corners
        share = along / self.length
        return (x0 + x3) / 2 + share * (x1 - x0), (y0 + y3) / 2 + share * (y1 - y0)

    def cut_from(self, image: Image.Image) -> Image.Image:
        first, second, third, fourth = self.corners
        size = max(round(self.length), 1), max(round(self.height), 1)
        quad, smooth = (*first, *fourth, *third, *second), Image.Resampling.BICUBIC
        return image.transform(size, Image.Transform.QUAD, quad, smooth, fillcolor="white")

    def padded(self, share: float) -> "Line":
        """With this share of its height added above it and below."""
        across = zip(self.corners, self.corners[::-1], strict=True)
        return Line(tuple((x + (x - u) * share, y + (y - v) * share) for (x, y), (u, v) in across))

    def turned(self, quarters: int) -> "Line":
        """The same place, to be read in a direction that is so many quarter turns clockwise."""
        return Line(self.corners[quarters % 4 :] + self.corners[: quarters % 4])


def find_lines(image: Image.Image, zoom: float) -> list[Line]:
    """Where there is writing, on a picture that `zoom` would bring to the size of a page."""
    zoom = min(zoom * _FINDING_ZOOM, 1)
    lines = _WORKERS.submit(_find, image, zoom).result()
    height = median([min(line.height, line.length) * zoom for line in lines] or [math.inf])
    if height < _FINDING_HEIGHT:
        return _WORKERS.submit(_find, image, 1.5 * zoom).result()
    return lines


def read_lines(image: Image.Image, lines: list[Line]) -> list[Line]:
    return list(_WORKERS.map(functools.partial(_read, image), lines))


def _find(image: Image.Image, zoom: float) -> list[Line]:
    small = image.resize((math.ceil(image.width * zoom), math.ceil(image.height * zoom)))
    if not (area := _marked_area(small)):
        return []
    found: Any = _model("Det")(small.crop(area))
    boxes = [] if getattr(found, "boxes", None) is None else found.boxes.tolist()
    across, down = image.width / small.width, image.height / small.height
    return [
        Line(tuple(((x + area[0]) * across, (y + area[1]) * down) for x, y in box)) for box in boxes
    ]


def _marked_area(image: Image.Image, margin: int = 16) -> tuple[int, int, int, int] | None:
    """The part inside the blank margins."""
    width, height = image.size
    if min(width, height) < margin:
        return None
    edges = image.convert("L").filter(ImageFilter.FIND_EDGES).crop((1, 1, width - 1, height - 1))
    if not (box := edges.point(lambda level: level > 12).getbbox()):
        return None
    left, top = max(box[0] - margin, 0), max(box[1] - margin, 0)
    return left, top, min(box[2] + margin, width), min(box[3] + margin, height)


def _read(image: Image.Image, line: Line) -> Line:
    """A line with a number in doubt is read again, from closer up and from farther off."""
    small = line.height < _SMALL_PRINT
    usual, *others = (0.06, 0, 0.12, 0.2) if small else (0, -0.08, 0.1, 0.2)
    first = line._replace(words=_reading(image, line.padded(usual)).words)
    if first.text in ("S", "s") and first.score < 0.9:  # The bar of a small dollar sign is faint.
        return first._replace(words=((first.words[0][0]._replace(text="$"),),))
    certain = _least_score(first) >= _CERTAIN and not (small and _AMOUNT.search(first.text))
    if first.score < 0.5 or certain:
        return first
    readings = [first]
    for padding in others:
        readings.append(_reading(image, line.padded(padding)))
        if all(r.text == first.text and _least_score(r) > 0.9 for r in readings):
            return first
    texts = [reading.text for reading in readings]
    # At a tie, a reading with a currency sign beats one with a 5, and the wider view wins.
    best = max(readings[::-1], key=lambda r: (texts.count(r.text), -len(_digits(r.words))))
    # A point that touches a rule is often missed, or read as a bar.
    pointed = [r for r in readings if _POINT.sub("", r.text) == best.text != r.text]
    if pointed:
        *start, (*dollars, point, tens, units) = pointed[0].words
        best = Line(line.corners, (*start, (*dollars, point._replace(text="."), tens, units)))
    return line._replace(words=tuple(_judged(word, readings) for word in best.words))


def _judged(word: tuple[Letter, ...], readings: list[Line]) -> tuple[Letter, ...]:
    """One reading can be confident and wrong, so all count, and the earlier ones most."""
    digits = _digits([word])
    if not digits:
        return word
    scores: list[float] = []
    for reading in readings:
        theirs = _digits(reading.words)
        at = spelt(theirs).find(spelt(digits))
        scores.append(min(c.score for c in theirs[at : at + len(digits)]) if at >= 0 else 0)
    # Below the floor, the whole line would count as unread.
    score = max(min(fmean(scores[:2]), (fmean(scores) + scores[0]) / 2), 0.7)
    return tuple(c._replace(score=score) if c.text.isdigit() else c for c in word)


def _digits(words: Iterable[tuple[Letter, ...]]) -> tuple[Letter, ...]:
    return tuple(letter for word in words for letter in word if letter.text.isdigit())


def _least_score(line: Line) -> float:
    numbers = [word for word in line.words if _digits([word])]
    return min((letter.score for word in numbers for letter in word), default=_CERTAIN)


def _reading(image: Image.Image, line: Line) -> Line:
    strip = line.cut_from(image)
    size = math.ceil(_READING_HEIGHT * strip.width / strip.height), _READING_HEIGHT
    found: Any = _model("Rec")(strip.resize(size))
    text, places = found.txts[0], found.word_results[0]
    if not text.strip():
        return Line(line.corners)
    # The scores count the spaces, and the columns do not.
    scores = (score for letter, score in zip(text, places.confs, strict=True) if letter.strip())
    columns = chain.from_iterable(places.word_cols)
    step = line.length / places.line_txt_len
    words = [
        tuple(Letter(letter, next(scores), (next(columns) + 0.5) * step) for letter in word)
        for word in text.split()
    ]
    return Line(line.corners, tuple(words))


def _model(step: str) -> "RapidOCR":
    with _LOADING:
        return _loaded(step)


@functools.cache
def _loaded(step: str) -> "RapidOCR":
    """An engine for one step. It is never given options in a call, so threads can share it."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    import rapidocr

    onnxruntime.disable_telemetry_events()
    # Given no path, rapidocr would download a model that it finds missing or changed.
    path = max(Path(rapidocr.__file__).with_name("models").glob(f"*_{step.lower()}_*.onnx"))
    return rapidocr.RapidOCR(
        params={
            f"{step}.model_path": str(path),
            **{f"Global.use_{each.lower()}": each == step for each in ("Det", "Cls", "Rec")},
            "Global.log_level": "critical",
            "Global.use_preprocess_img": False,
            "Global.return_word_box": True,
            "Det.limit_side_len": 32,
            "Det.use_dilation": False,  # It would join the close rows of a small copy.
            "Det.max_candidates": 3000,
            "Rec.rec_img_shape": [3, _READING_HEIGHT, _READING_HEIGHT],
            # Threads within one model mostly wait on each other. Ours take a line each.
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
            "EngineConfig.onnxruntime.enable_cpu_mem_arena": step == "Rec",
        }
    )
