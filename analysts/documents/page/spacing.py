"""Puts back the spaces that OCR drops between words in capitals, from the gaps in the ink.

Needs numpy, which comes with the `ocr` extra.
"""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median

import numpy as np
from PIL import Image

from analysts.documents.page.recognition import Letter, Line

_CONTRAST = 60
_ZOOM = 2
_RULE = 0.9
"""A row of pixels with more ink than this share is a printed rule."""
_WIDER = 0.27
"""By how much a space exceeds the line's usual gap between letters, in heights of a capital."""
_LIKE_OTHERS = 0.65
"""The least share of the line's other spaces. In fixed-width type, a narrow letter leaves gaps."""


def respaced(line: Line, grey: Image.Image) -> Line:
    """Only two capitals are ever parted, so that no number is."""
    pairs = [pair for word in line.words for pair in pairwise(word)]
    capitals = [pair for word in line.words for pair in _capitals(word)]
    if len(pairs) < 3 or not capitals:
        return line
    blanks, height = _blanks(line.cut_from(grey))

    def gap(first: Letter, second: Letter) -> float:
        """OCR places letters loosely. One that it puts well inside a blank is on either side."""
        between = (
            end - start
            for start, end in blanks
            if first.along <= start + (end - start) / 4 and end - (end - start) / 4 <= second.along
        )
        return max(between, default=0)

    usual = median(gap(*pair) for pair in pairs)
    spaces = [gap(first[-1], second[0]) for first, second in pairwise(line.words)]
    narrowest = min(filter(None, spaces), default=0)
    least = max(usual + _WIDER * height, 2 * usual, _LIKE_OTHERS * narrowest)
    starts = {b for a, b in capitals if gap(a, b) > least}
    words: list[tuple[Letter, ...]] = []
    for word in line.words:
        cuts = [0, *(at for at, letter in enumerate(word) if letter in starts), len(word)]
        words += (word[start:end] for start, end in pairwise(cuts))
    return line._replace(words=tuple(words))


def _capitals(word: tuple[Letter, ...]) -> list[tuple[Letter, Letter]]:
    """Among more small letters, they are an abbreviation."""
    if sum(c.text.islower() for c in word) > sum(c.text.isupper() for c in word):
        return []
    return [(a, b) for a, b in pairwise(word) if a.text.isupper() and b.text.isupper()]


def _blanks(strip: Image.Image) -> tuple[Sequence[tuple[float, float]], float]:
    """Where each stretch with no ink starts and ends, and the height of the letters."""
    strip = strip.resize((strip.width * _ZOOM, strip.height * _ZOOM), Image.Resampling.BILINEAR)
    levels = np.asarray(strip, dtype=np.int16)
    depth = np.abs(levels - int(np.median(levels)))
    darkest = np.percentile(depth, 98)
    if darkest < _CONTRAST:
        return [], 0
    # The thin strokes of a letter are faint, and must not pass for a gap.
    ink = depth > 0.35 * darkest
    ink = ink[ink.mean(axis=1) < _RULE]
    rows = ink.sum(axis=1)
    height = np.count_nonzero(rows > 0.2 * rows.max(initial=0))
    inked = np.flatnonzero(ink.any(axis=0))
    at = np.flatnonzero(np.diff(inked) > 1)
    edges = zip((inked[at] + 1).tolist(), inked[at + 1].tolist(), strict=True)
    return [(start / _ZOOM, end / _ZOOM) for start, end in edges], int(height) / _ZOOM
