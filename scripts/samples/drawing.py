"""Draws a sample PDF into a bundled team's folder."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

from reportlab.lib.pagesizes import LETTER  # type: ignore[import-untyped]
from reportlab.pdfgen.canvas import Canvas  # type: ignore[import-untyped]

TEAMS = Path(__file__).parents[2] / "personas/teams"
LEFT, RIGHT, TOP, STEP = 54, 558, 735, 15


class Pdf:
    """Draws each block below the last."""

    def __init__(self, canvas: Canvas) -> None:
        self._canvas, self._y = canvas, TOP

    @contextmanager
    def page(self, issuer: str, title: str, number: str = "1 of 1") -> Iterator[None]:
        self._y = TOP
        self.row([issuer, title], [LEFT, -RIGHT], bold=True, size=13)
        self._y -= STEP
        yield
        self._y = 40
        self.row(["A fictional sample", f"Page {number}"], [LEFT, -RIGHT], size=8)
        self._canvas.showPage()

    def row(
        self, cells: Sequence[str], stops: Sequence[int], bold: bool = False, size: float = 9.5
    ) -> None:
        """A cell starts at its stop, or ends there if the stop is negative."""
        self._canvas.setFont("Helvetica-Bold" if bold else "Helvetica", size)
        for cell, stop in zip(cells, stops, strict=True):
            draw = self._canvas.drawRightString if stop < 0 else self._canvas.drawString
            draw(abs(stop), self._y, cell)
        if bold:
            self._canvas.setLineWidth(0.4)
            self._canvas.line(LEFT, self._y - 4, RIGHT, self._y - 4)
        self._y -= STEP

    def text(self, *lines: str) -> None:
        for line in [*lines, ""]:
            self.row([line], [LEFT])

    def facts(self, heading: str, facts: Mapping[str, str]) -> None:
        self.table([LEFT, 260], [heading, ""], *facts.items())

    def table(self, stops: Sequence[int], *rows: Sequence[str]) -> None:
        for number, cells in enumerate(rows):
            self.row(cells, stops, bold=number == 0)
        self._y -= STEP


@contextmanager
def writing(path: str, title: str) -> Iterator[Canvas]:
    (TEAMS / path).parent.mkdir(exist_ok=True)
    canvas = Canvas(str(TEAMS / path), pagesize=LETTER, invariant=True)
    canvas.setTitle(title)
    yield canvas
    canvas.save()


def usd(amount: Decimal | int) -> str:
    return f"${amount:,.2f}"
