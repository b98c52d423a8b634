"""Pages to draw on, in points from the top left, with the blocks that forms are made of."""

import io
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from reportlab.lib.utils import simpleSplit  # type: ignore[import-untyped]
from reportlab.pdfbase.pdfmetrics import stringWidth  # type: ignore[import-untyped]
from reportlab.pdfgen.canvas import Canvas  # type: ignore[import-untyped]

from tests.made_up.dice import Dice

LEFT, RIGHT, TOP = 40.0, 572.0, 48.0
FONTS = {"Helvetica": "Helvetica-Bold", "Times-Roman": "Times-Bold", "Courier": "Courier-Bold"}
Pairs = Sequence[tuple[str, str]]


class Column(NamedTuple):
    heading: str
    left: float
    right: float
    align: str


class _Text(NamedTuple):
    x: float
    y: float
    text: str
    font: str
    size: float


def columns(*specs: tuple[str, float, str], x: float = LEFT, right: float = RIGHT) -> list[Column]:
    """Columns from each one's heading, relative width and alignment (`<`, `^` or `>`)."""
    unit, made = (right - x) / sum(width for _, width, _ in specs), []
    for heading, width, align in specs:
        made.append(Column(heading, x + 3, x + width * unit - 3, align))
        x += width * unit
    return made


class Paper:
    """Each block is drawn at `y`, and moves it down."""

    def __init__(self, dice: Dice, *, landscape: bool = False, font: str = "") -> None:
        self.font = font or dice.trait("font", "Helvetica", *FONTS)
        self.size = 7.0 if self.font == "Courier" else dice.pick(7.5, 8.0, 8.5)
        self.step = self.size * dice.pick(1.3, 1.5, 1.8)
        self.width, self.height = (792, 612) if landscape else (612, 792)
        self.running_head: Callable[[], None] = lambda: None
        self._ruled = dice.flag("ruled")
        self._numbering = dice.pick("Page {} of {}", "Page {} of {}", "Page {}", "{} / {}", "")
        self._by_column = dice.flag("drawn_by_column", 4)
        self._texts: list[list[_Text]] = [[]]
        self._frames: list[list[tuple[float, float, float, float]]] = [[]]
        self.y = TOP

    @property
    def page(self) -> int:
        return len(self._texts)

    def since(self, page: int = 1) -> range:
        return range(page, self.page + 1)

    def new_page(self) -> None:
        self._texts.append([])
        self._frames.append([])
        self.y = TOP
        self.running_head()

    def fits(self, lines: float) -> bool:
        return self.y + lines * self.step < self.height - 50

    def need(self, lines: float) -> None:
        if not self.fits(lines):
            self.new_page()

    def skip(self, lines: float = 1) -> None:
        self.y += lines * self.step

    def measure(self, text: str, size: float = 0, bold: bool = False) -> float:
        return float(stringWidth(text, FONTS[self.font] if bold else self.font, size or self.size))

    def wrap(self, text: str, width: float, size: float = 0, bold: bool = False) -> list[str]:
        font = FONTS[self.font] if bold else self.font
        return list(simpleSplit(text, font, size or self.size, width))

    def put(
        self, x: float, y: float, text: str, align: str = "<", size: float = 0, bold: bool = False
    ) -> None:
        x -= self.measure(text, size, bold) * "<^>".index(align) / 2
        font = FONTS[self.font] if bold else self.font
        self._texts[-1].append(_Text(x, y, text, font, size or self.size))

    def frame(self, x: float, y: float, width: float, height: float = 0) -> None:
        self._frames[-1].append((x, y, width, height))

    def lines(self, *texts: str, x: float = LEFT, align: str = "<", bold: bool = False) -> None:
        for text in texts:
            self.put(x, self.y, text, align, bold=bold)
            self.skip()

    def title(self, text: str, x: float = LEFT, align: str = "<", size: float = 14) -> None:
        self.put(x, self.y + size - self.size, text, align, size, bold=True)
        self.y += size - self.size + self.step + 2

    def heading(self, text: str, x: float = LEFT) -> None:
        self.need(6)
        self.skip(0.7)
        self.title(text, x, size=self.size + 2)

    def prose(self, *paragraphs: str, x: float = LEFT, right: float = RIGHT) -> None:
        for paragraph in paragraphs:
            for line in self.wrap(paragraph, right - x):
                self.need(1)
                self.lines(line, x=x)
            self.skip(0.5)

    def beside(self, *blocks: Callable[[], object]) -> None:
        """Draw blocks from the same height, and go on below the longest."""
        top, bottom = self.y, self.y
        for block in blocks:
            self.y = top
            block()
            bottom = max(bottom, self.y)
        self.y = bottom + self.step

    def pairs(self, rows: Pairs, style: str = "right", x: float = LEFT, width: float = 250) -> None:
        """Labels with their values: `right`, `dots`, `tab`, `colon`, or `above` in one row."""
        if style == "above":
            specs = [(label, 1.0, "<") for label, _ in rows]
            self.table(columns(*specs, x=x, right=x + width), [[value for _, value in rows]])
            return
        tab = max(self.measure(label) for label, _ in rows) + 14
        for label, value in rows:
            if style == "dots":
                room = width - self.measure(f"{label}  {value}") - 6
                label += " " + "." * int(room / self.measure("."))
            if style == "colon":
                label = f"{label}: {value}"
            elif style == "tab":
                self.put(x + tab, self.y, value)
            else:
                self.put(x + width, self.y, value, ">")
            self.lines(label, x=x)

    def row(self, layout: Sequence[Column], cells: Sequence[str], bold: bool = False) -> None:
        """Cells wrap within their columns."""
        height = 1
        for column, cell in zip(layout, cells, strict=True):
            width = column.right - column.left
            x = column.left + width * "<^>".index(column.align) / 2
            lines = self.wrap(cell, width, bold=bold)
            for down, line in enumerate(lines):
                self.put(x, self.y + down * self.size * 1.2, line, column.align, bold=bold)
            height = max(height, len(lines))
        self.y += (height - 1) * self.size * 1.2
        if self._ruled or bold:
            self.frame(layout[0].left, self.y + 2.2, layout[-1].right - layout[0].left)
        self.skip()

    def headings(self, layout: Sequence[Column]) -> None:
        if any(column.heading for column in layout):
            self.row(layout, [column.heading for column in layout], bold=True)

    def table(
        self,
        layout: Sequence[Column],
        rows: Iterable[Sequence[str]],
        total: Sequence[str] = (),
        repeat: bool = True,
    ) -> None:
        self.need(4)
        self.headings(layout)
        for cells in rows:
            if not self.fits(3):
                self.new_page()
                if repeat:
                    self.headings(layout)
            self.row(layout, cells)
        if total:
            self.row(layout, total, bold=True)

    def box(
        self, x: float, y: float, width: float, height: float, label: str, *values: str
    ) -> None:
        """A form's box: a small label at the top, and what was typed below it."""
        self.frame(x, y, width, height)
        labels = self.wrap(label, width - 4, 5.5)
        for n, line in enumerate(labels):
            self.put(x + 2, y + 7 + 6 * n, line, size=5.5)
        for n, value in enumerate(values):
            baseline = y + 12 + 6 * len(labels) + 10 * n
            if value.replace(",", "").replace(".", "").isdigit() and self._ruled:
                self.put(x + width - 5, baseline, value, ">")
            else:
                self.put(x + 6, baseline, value)

    def boxes(self, *rows: Pairs, height: float = 26) -> None:
        """Rows of boxes that fill the page's width."""
        for row in rows:
            width = (RIGHT - LEFT) / len(row)
            for n, (label, value) in enumerate(row):
                self.box(LEFT + n * width, self.y, width, height, label, value)
            self.y += height
        self.skip(1.5)

    def pdf(self) -> bytes:
        canvas = Canvas(output := io.BytesIO(), (self.width, self.height), invariant=True)
        for number, (texts, frames) in enumerate(zip(self._texts, self._frames, strict=True), 1):
            canvas.setLineWidth(0.4)
            for x, y, width, height in frames:
                canvas.rect(x, self.height - y - height, width, height)
            for text in sorted(texts) if self._by_column else texts:
                canvas.setFont(text.font, text.size)
                canvas.drawString(text.x, self.height - text.y, text.text)
            canvas.setFont(self.font, 7)
            canvas.drawRightString(self.width - 40, 26, self._numbering.format(number, self.page))
            canvas.showPage()
        canvas.save()
        return output.getvalue()
