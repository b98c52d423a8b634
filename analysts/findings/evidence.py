"""A page as evidence: where a quote stands on it, and which values stand by a field's labels."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from analysts.documents.model import Document
from analysts.findings.labels import CELL, Labels
from analysts.findings.names import is_name_word
from analysts.findings.notation import Mention, Style, mentions, plain
from personas.fields import FieldSpec

Span = tuple[int, int]

_AFTER_LABEL = re.compile(r"[:#.]? ?[:#]? ?(?=\w)")
_WORD_BEFORE = re.compile(r"(\w+),? $")
_WORD_AFTER = re.compile(r",? (\w++)(?!(?: \w+)?:)")
_QUOTE_WORDS = 32
_QUOTE_MARGIN = 80
_PAGES_UNDER_A_HEADING = 50


def squeeze(text: str) -> str:
    """Text as quotes are compared: without case or spacing, a character for each one kept."""
    return "".join(c.lower()[0] for c in plain(text) if not c.isspace())


@dataclass
class Sheet:
    """One page, of which the analyst was shown `window`."""

    document: str
    number: int
    text: str
    window: Span
    style: Style
    earlier: Sequence[str]
    """The pages before, since a table may run on without its headings."""
    scanned: bool

    @property
    def is_picture(self) -> bool:
        return self.scanned and not self.text.strip()

    @cached_property
    def lines(self) -> list[str]:
        return plain(self.text).split("\n")

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.lines)]

    @cached_property
    def _squeezed(self) -> tuple[str, list[int]]:
        shown = plain(self.text[slice(*self.window)])
        return squeeze(shown), [at for at, c in enumerate(shown, self.window[0]) if not c.isspace()]

    def find(self, words: str, within: Span | None = None) -> Iterator[Span]:
        """Each place where these words stand, whatever their spacing and case."""
        text, offsets = self._squeezed
        at, stop = (bisect_left(offsets, edge) for edge in within or self.window)
        wanted = squeeze(words)
        while wanted and (at := text.find(wanted, at, stop)) >= 0:
            yield offsets[at], offsets[at + len(wanted) - 1] + 1
            at += 1

    def position(self, offset: int) -> tuple[int, int]:
        """The row and column of an offset."""
        row = bisect_right(self._starts, offset) - 1
        return row, offset - self._starts[row]

    def offset(self, row: int, column: int) -> int:
        return self._starts[row] + column


class Evidence:
    """What one page offers for one field. Offsets are into the page."""

    def __init__(self, sheet: Sheet, spec: FieldSpec, rivals: Sequence[str] = ()) -> None:
        self.sheet, self.spec = sheet, spec
        self.is_text = spec.type in ("text", "name")
        self._style = replace(sheet.style, date_order=sheet.style.date_order or spec.date_order)
        self._labels = Labels(spec, rivals, sheet.lines, sheet.earlier, sheet.scanned)

    @cached_property
    def values(self) -> list[Mention]:
        """Read from whole lines, so that a quote cut short cannot make 600 out of 5,600."""
        sheet = self.sheet
        first, last = (sheet.position(edge)[0] for edge in sheet.window)
        found = [
            replace(value, start=sheet.offset(row, value.start), end=sheet.offset(row, value.end))
            for row in range(first, last + 1)
            for value in self._in_row(row)
        ]
        shown = (v for v in found if v.start < sheet.window[1] and v.end > sheet.window[0])
        return sorted(shown, key=lambda value: value.start)

    def _in_row(self, row: int) -> list[Mention]:
        line = self.sheet.lines[row]
        if not self.is_text:
            return mentions(line, self.spec.type, self._style)
        # Text starts at a cell, or after a label inside one.
        cells = [*CELL.finditer(line)]
        for end in self._labels.ends(row):
            gap = _AFTER_LABEL.match(line, end)
            cells += filter(None, [gap and CELL.match(line, gap.end())])
        return [Mention(*cell.span(), ()) for cell in cells]

    def between(self, start: int, end: int) -> list[Mention]:
        low, high = (bisect_left(self.values, at, key=lambda v: v.start) for at in (start, end))
        return [value for value in self.values[low:high] if value.end <= end]

    def objection(self, value: Mention) -> str | None:
        """Why a value that is on the page is not this field's."""
        row, column = self.sheet.position(value.start)
        end = column + value.end - value.start
        if self.spec.type == "name" and self._is_part_of_name(row, column, end):
            return "The value is only one word of the name. Give the whole name."
        return self._labels.objection(row, column, end)

    def _is_part_of_name(self, row: int, start: int, end: int) -> bool:
        """A lone word with another beside it. Without labels, the one before may be a label."""
        line = self.sheet.lines[row]
        if " " in line[start:end]:
            return False
        after = _WORD_AFTER.match(line, end)
        before = _WORD_BEFORE.search(line, max(0, start - _QUOTE_MARGIN), start)
        if before and self.spec.labels and before.end(1) not in self._labels.ends(row):
            return is_name_word(before[1]) or bool(after and is_name_word(after[1]))
        return bool(after and is_name_word(after[1]))

    @cached_property
    def candidates(self) -> list[Mention]:
        return [value for value in self.values if not self.objection(value)]

    def quote(self, value: Mention) -> str:
        """The words to offer for a value: from its label if that is beside it, or else its line."""
        sheet = self.sheet
        row, column = sheet.position(value.start)
        line, stop = sheet.lines[row], column + value.end - value.start
        start, end = 0, len(line)
        if (label := self._labels.beside(row, column, stop)) is not None:
            start = max(line.rfind("  ", 0, label), line.rfind("|", 0, label)) + 1
            end = rest.start() if (rest := re.compile(r"  |\|").search(line, stop)) else end
        elif self.is_text and self.spec.labels:
            start, end = column, stop
        if len(line[start:end].split(maxsplit=_QUOTE_WORDS)) > _QUOTE_WORDS:
            start = max(start, line.rfind(" ", 0, max(0, column - _QUOTE_MARGIN)) + 1)
            space = line.find(" ", stop + _QUOTE_MARGIN // 2, end)
            end = end if space < 0 else space
        start = max(start, sheet.window[0] - sheet.offset(row, 0))
        end = min(end, sheet.window[1] - sheet.offset(row, 0))
        return "  ".join(
            " ".join(cell.split()) for cell in re.split(r"\s\s+", line[start:end].strip())
        )


def sheets(documents: Sequence[Document], whole: Sequence[Document]) -> Iterator[Sheet]:
    """The pages of `documents`, each in the setting of its full document if that is given."""
    full = {document.name: document for document in whole}
    for document in documents:
        pages = full.get(document.name, document).pages
        texts = [page.text for page in pages]
        index = {page.number: at for at, page in enumerate(pages)}
        style = Style.of("\n".join([*texts[:1], *(page.text for page in document.pages)]))
        for page in document.pages:
            at = index[page.number]
            text = texts[at] if page.text in texts[at] else page.text
            start = text.find(page.text)
            yield Sheet(
                document=document.name,
                number=page.number,
                text=text,
                window=(start, start + len(page.text)),
                style=style,
                earlier=texts[max(0, at - _PAGES_UNDER_A_HEADING) : at],
                scanned=page.scanned,
            )
