"""How the rows of a photographed page run. Needs numpy, which comes with the `ocr` extra.

In perspective, rows fan out from a point, so their slope changes evenly down the page. The ink of
the longer lines gives that roughly. Pairs of lines that then seem to share a row refine it.
"""

import math
from collections.abc import Callable
from statistics import median

import numpy as np
from PIL import Image

from analysts.documents.page.layout import direction
from analysts.documents.page.recognition import Line, Point

_MEASURED, _PAIRED = 30, 400
_PARTS = 8
_TILTS = sorted(np.linspace(-0.06, 0.06, 49), key=abs)
_DEPTH = 2000
"""Brings the change of slope to the same scale as the slope."""


def sag_of(grey: Image.Image, lines: list[Line], slant: float) -> Callable[[Point], float]:
    """How far a point lies below where its row would be, if the rows were parallel at `slant`."""
    cos, sin = direction(slant)
    axes = np.array([[cos, -sin], [sin, cos]])
    lines = sorted(lines, key=lambda line: line.length, reverse=True)[:_PAIRED]
    height = median(line.height for line in lines)
    centres = np.array([line.at(line.length / 2) for line in lines]) @ axes
    origin = centres.mean(axis=0)
    centres -= origin
    halves = np.array([_half(grey, line, slant) for line in lines[:_MEASURED]])
    own = centres[:_MEASURED] - halves, centres[:_MEASURED] + halves
    one, other = np.triu_indices(len(lines), 1)
    paired = np.vstack([own[0], centres[one]]), np.vstack([own[1], centres[other]])
    slope = change = 0.0

    def row(along: float, down: float) -> float:
        return (down - slope * along) / (1 + change * along / _DEPTH)

    for (first, second), slack in [(own, 1), (own, 0.3), (own, 0.1), *[(paired, 0.2)] * 6]:
        run, rise = (second - first).T
        start, end = row(*first.T), row(*second.T)
        terms = np.stack([run, run * (start + end) / 2 / _DEPTH])
        weighted = terms * np.exp(-(((end - start) / (slack * height)) ** 2))
        steady = np.diag([1, 0.02]) * height**2
        slope, change = np.linalg.solve(weighted @ terms.T + steady, weighted @ rise)

    def sag(point: Point) -> float:
        along, down = np.array(point) @ axes - origin
        return float(down - row(along, down))

    return sag


def _half(grey: Image.Image, line: Line, slant: float) -> Point:
    """The step from a line's centre to its end.

    Its box may be a degree off, which across a page is a whole row. So take the tilt at which the
    edges of its ink line up best.
    """
    strip = line.cut_from(grey)
    profiles = np.asarray(strip.convert("F").resize((_PARTS, strip.height), Image.Resampling.BOX))
    edges = np.diff(profiles, axis=0, prepend=profiles[:1]).T
    levels = np.arange(strip.height)
    places = (np.arange(_PARTS) + 0.5 - _PARTS / 2) * line.length / _PARTS

    def sharpness(tilt: float) -> float:
        moved = [
            np.interp(levels + tilt * place, levels, edge, 0, 0)
            for place, edge in zip(places, edges, strict=True)
        ]
        return float((np.sum(moved, axis=0) ** 2).sum() / (np.square(moved).sum() + 1))

    angle = math.radians(line.slant - slant) + max(_TILTS, key=sharpness)
    return line.length / 2 * math.cos(angle), line.length / 2 * math.sin(angle)
