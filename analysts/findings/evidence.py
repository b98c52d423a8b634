"""A page as evidence for one field: the values on it, and which stand by the field's labels."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from analysts.documents.model import Document
from analysts.documents.parts import start_of
from analysts.findings.labels import Labels
from analysts.findings.names import is_name_word
from analysts.findings.notation import Mention, Style, chosen, mentions
from analysts.findings.sheet import Sheet, Words
from personas.fields import FieldSpec

_AFTER_LABEL = re.compile(r"[:#.]? ?[:#]? ?(?=\w)")
_WORD_BEFORE = re.compile(r"(\w+),? $")
_WORD_AFTER = re.compile(r",? (\w++)(?!(?: \w+)?:)")
_QUOTE_WORDS = 32
_QUOTE_MARGIN = 80
_PAGES_UNDER_A_HEADING = 50


class Evidence:
    """What one page offers for one field. Offsets are into the page."""

    def __init__(self, sheet: Sheet, spec: FieldSpec, others: Mapping[str, FieldSpec]) -> None:
        self.sheet, self.spec = sheet, spec
        self.is_text = spec.type in ("text", "name")
        self._style = replace(sheet.style, date_order=sheet.style.date_order or spec.date_order)
        self._labels = Labels(spec, others, sheet)

    @cached_property
    def values(self) -> list[Mention]:
        """Read from whole lines, so that a quote cut short cannot make 600 out of 5,600."""
        sheet = self.sheet
        first, last = (sheet.locate(edge, edge).row for edge in sheet.window)
        found = [
            replace(value, start=line.offset + value.start, end=line.offset + value.end)
            for row, line in enumerate(sheet.lines[first : last + 1], first)
            for value in self._in_row(row)
        ]
        shown = (v for v in found if v.start < sheet.window[1] and v.end > sheet.window[0])
        return sorted(shown, key=lambda value: value.start)

    def _in_row(self, row: int) -> list[Mention]:
        line = self.sheet.lines[row]
        if self.spec.choices:
            return chosen(line.text, self.spec.choices)
        if not self.is_text:
            return mentions(line.text, self.spec.type, self._style)
        # Text starts at a cell, or after a label inside one.
        found = [Mention(cell.start, cell.end, ()) for cell in line.cells]
        for end in self._labels.ends(row):
            if gap := _AFTER_LABEL.match(line.text, end):
                found.append(Mention(gap.end(), Words(row, line, gap.end(), end).cell.end, ()))
        return found

    def between(self, start: int, end: int) -> list[Mention]:
        low, high = (bisect_left(self.values, at, key=lambda v: v.start) for at in (start, end))
        return [value for value in self.values[low:high] if value.end <= end]

    def objection(self, value: Mention) -> str | None:
        """Why a value that is on the page is not this field's."""
        words = self.sheet.locate(value.start, value.end)
        if self.spec.type == "name" and self._is_part_of_name(words):
            return "The value is only one word of the name. Give the whole name."
        return self._labels.objection(words)

    def _is_part_of_name(self, words: Words) -> bool:
        """A lone word with another beside it. Without labels, the one before may be a label."""
        row, line, start, end = words.row, words.line.text, words.start, words.end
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

    @cached_property
    def stated(self) -> list[Mention]:
        """The candidates that a label gives outright, so that no reader could pass them over."""
        states, locate = self._labels.states, self.sheet.locate
        return [value for value in self.candidates if states(locate(value.start, value.end))]

    def is_in_a_column(self, value: Mention) -> bool:
        return self._labels.is_in_a_column(self.sheet.locate(value.start, value.end))

    def quote(self, value: Mention) -> str:
        """The words to offer for a value: from its label if that is beside it, or else its line."""
        sheet, words = self.sheet, self.sheet.locate(value.start, value.end)
        line, column, stop = words.line.text, words.start, words.end
        start, end = 0, len(line)
        if label := self._labels.beside(words):
            start, end = min(label.cell.start, words.cell.start), max(words.cell.end, stop)
        elif self.is_text and self.spec.labels:
            start, end = column, stop
        if len(line[start:end].split(maxsplit=_QUOTE_WORDS)) > _QUOTE_WORDS:
            start = max(start, line.rfind(" ", 0, max(0, column - _QUOTE_MARGIN)) + 1)
            space = line.find(" ", stop + _QUOTE_MARGIN // 2, end)
            end = end if space < 0 else space
        start = max(start, sheet.window[0] - words.line.offset)
        end = min(end, sheet.window[1] - words.line.offset)
        return "  ".join(
            " ".join(cell.split()) for cell in re.split(r"\s\s+", line[start:end].strip())
        )


def sheets(documents: Sequence[Document], whole: Sequence[Document] = ()) -> Iterator[Sheet]:
    """The pages of `documents`, each in the setting of its full document if that is given."""
    full = {document.name: document for document in whole}
    for document in documents:
        pages = full.get(document.name, document).pages
        every = [Sheet(document.name, page, (0, len(page.text))) for page in pages]
        index = {page.number: at for at, page in enumerate(pages)}
        style = Style.of("\n".join(page.text for page in (*pages[:1], *document.pages)))
        for shown in document.pages:
            at = index[shown.number]
            start = pages[at].text.find(shown.text, start_of(shown))
            page, start = (shown, 0) if start < 0 else (pages[at], start)
            earlier = every[max(0, at - _PAGES_UNDER_A_HEADING) : at]
            yield Sheet(document.name, page, (start, start + len(shown.text)), style, earlier)
