"""Draws a query's rows. Code does it, so that no model retypes a number on the way."""

import io
import math
import re
import threading
import warnings
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from analysts.tools.context import ToolError
from analysts.tools.queries import Query
from threads.errors import InputError, require_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Kind = Literal["bar", "line"]
MOST_BARS = 40
MOST_SERIES = 8
_MOST_TICKS = 12

_drawing = threading.Lock()
"""Matplotlib's fonts are shared, and not safe between threads."""


def draw(query: Query, kind: Kind, title: str) -> bytes:
    """A PNG. The first column labels the rows, and each other column is a series."""
    try:
        require_extra("sandbox", "Drawing a chart", "matplotlib")
    except InputError as error:
        raise ToolError(str(error)) from None
    from matplotlib.figure import Figure

    series = _series(query, kind)
    labels = [row[0] for row in query.rows]
    height = max(4.5, 0.2 * len(labels) * math.sqrt(len(series))) if kind == "bar" else 4.5
    picture = io.BytesIO()
    with _drawing, warnings.catch_warnings(action="ignore"):
        figure = Figure(figsize=(8, height), dpi=150, layout="constrained")
        axes = figure.subplots()
        (_bars if kind == "bar" else _lines)(axes, labels, series)
        names = [_plain(name) for name in query.columns]
        amount = names[1] if len(series) == 1 else ""
        x, y = (amount, names[0]) if kind == "bar" else (names[0], amount)
        axes.set(title=_plain(title, 80), xlabel=x, ylabel=y)
        axes.spines[["top", "right"]].set_visible(False)
        if len(series) > 1:
            axes.legend(axes.containers or axes.lines, names[1:], frameon=False)
        figure.savefig(picture, format="png")
    return picture.getvalue()


def _series(query: Query, kind: Kind) -> list[list[float]]:
    if query.is_cut or (kind == "bar" and len(query.rows) > MOST_BARS):
        raise ToolError(
            f"A chart shows every row, and takes up to {MOST_BARS} bars or 200 points. "
            "Group the rows in SQL, or keep the largest."
        )
    if not query.rows:
        raise ToolError("The query gave no rows, so there is nothing to draw.")
    if not 2 <= len(query.columns) <= 1 + MOST_SERIES:
        raise ToolError(f"Select a column of labels, then 1 to {MOST_SERIES} columns of numbers.")
    columns = list(zip(query.columns, *query.rows, strict=True))[1:]
    return [[_number(cell, name) for cell in cells] for name, *cells in columns]


def _number(cell: str, column: str) -> float:
    """NULL leaves a gap: it is not zero."""
    if cell == "NULL":
        return math.nan
    with suppress(ValueError):
        if math.isfinite(number := float(cell)):
            return number
    raise ToolError(f"{column} holds {cell[:40]!r}, which is no number. Labels go in column one.")


def _bars(axes: "Axes", labels: list[str], series: list[list[float]]) -> None:
    """Lying down, so that labels of any length can be read."""
    thickness = 0.8 / len(series)
    for index, values in enumerate(series):
        places = [row - 0.4 + thickness * (index + 0.5) for row in range(len(labels))]
        bars = axes.barh(places, values, thickness)
        axes.bar_label(bars, fmt="{:,.10g}", padding=3, fontsize="small")
    axes.set_yticks(range(len(labels)), [_plain(label) for label in labels])
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.margins(x=0.12)
    axes.invert_yaxis()


def _lines(axes: "Axes", labels: list[str], series: list[list[float]]) -> None:
    places = _places(labels)
    order = sorted(range(len(labels)), key=places.__getitem__)
    for values in series:
        axes.plot([places[row] for row in order], [values[row] for row in order], marker=".")
    gap, ticks = (places[order[-1]] - places[order[0]]) / _MOST_TICKS, order[:1]
    for row in order:
        if places[row] > places[ticks[-1]] + gap:
            ticks.append(row)
    shown = [_plain(labels[row]) for row in ticks]
    axes.set_xticks([places[row] for row in ticks], shown, rotation=30, ha="right")
    axes.yaxis.set_major_formatter("{x:,.10g}")
    axes.grid(axis="y", alpha=0.3)


def _places(labels: list[str]) -> list[float]:
    """Numbers and dates stand at their true distances, so that a missing month shows."""
    with suppress(ValueError):
        if all(map(math.isfinite, numbers := [float(label) for label in labels])):
            return numbers
    with suppress(ValueError, TypeError):
        days = [datetime.fromisoformat(re.sub(r"^\d{4}-\d\d$", r"\g<0>-01", it)) for it in labels]
        return [(day - days[0]).total_seconds() for day in days]
    return list(map(float, range(len(labels))))


def _plain(text: str, most: int = 40) -> str:
    """On one line, and with no `$`, between two of which matplotlib would read a formula."""
    line = " ".join(text.split())
    return (line if len(line) <= most else f"{line[: most - 1]}…").replace("$", r"\$")
