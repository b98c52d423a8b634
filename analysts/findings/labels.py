"""Whether a value stands beside a field's label or under it, as a person reads a form."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from analysts.findings.notation import Style, mentions, plain
from personas.findings import FieldSpec

_CELL = re.compile(r"\S(?:\S| (?=\S))*")
_TOTAL = re.compile(r"\b(?:sub-?)?totals?(?![a-z])|\b(?:balance|amount) ?due\b", re.I)
_AMOUNT = re.compile(r"[$€£%]|\d[.,]\d|\d{3}")
_REACH = 120
"""The most characters between a label and a value beside it, not counting runs of spaces."""
_DRIFT = 8
"""How far, in characters, a value may stand to the side of its heading."""
_ROWS = 4
"""How many rows above a single value its label may be."""
_HEADINGS_TRIED = 12


class _Heading(NamedTuple):
    row: int
    line: str
    start: int
    end: int

    def covers(self, line: str, start: int, end: int) -> bool:
        """Whether, of all the cells in its line, this is the one above that part of `line`."""
        if " | " in self.line:
            same = self.line.count("|", 0, self.start) == line.count("|", 0, start)
            return same and "|" in line

        def gap(cell: re.Match[str]) -> int:
            return max(cell.start(), start) - min(cell.end(), end)

        nearest = min(_CELL.finditer(self.line), key=gap)
        return nearest.start() <= self.start < nearest.end() and gap(nearest) <= _DRIFT


class Labels:
    """One field's labels on one page."""

    def __init__(self, spec: FieldSpec, lines: Sequence[str], earlier: Sequence[str]) -> None:
        self._spec, self._lines, self._earlier = spec, lines, earlier
        self._is_text = spec.type in ("text", "name")
        spellings = (
            r"\s{0,2}".join(map(re.escape, "".join(plain(label).split())))
            for label in sorted(spec.labels, key=len, reverse=True)
        )
        # OCR joins words, so a capital may start a word too.
        edge = r"(?:(?<![A-Za-z])|(?![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
        self._pattern = re.compile(rf"{edge}(?i:{'|'.join(spellings) or '(?!)'}){edge}")
        self._takes_totals = not spec.many or any(map(_TOTAL.search, spec.labels))

    def objection(self, row: int, start: int, end: int) -> str | None:
        if self._is_total(row, start, end):
            return "The value is a total, not an item of the list."
        if not self._spec.labels or self.beside(row, start, end) is not None:
            return None
        if self._under(row, start, end):
            return None
        return f"The value is not beside or under a label such as '{self._spec.labels[0]}'."

    def ends(self, line: str, start: int, end: int) -> Iterator[int]:
        """Where the words after each label in this part of a line begin."""
        for label in self._pattern.finditer(line, start, end):
            if word := re.compile(r"\w").search(line, label.end(), end):
                yield word.start()

    def beside(self, row: int, start: int, end: int) -> int | None:
        """The column of a label that leads to this value, or of a value that leads its label."""
        line = self._lines[row]
        labels = list(self._pattern.finditer(line, max(0, start - 4 * _REACH), start))
        if labels and self._leads(line[labels[-1].end() : start]):
            return labels[-1].start()
        after = self._pattern.search(line, end, end + _REACH)
        if after and not self._is_text and re.fullmatch(r"%?[ -]?", line[end : after.start()]):
            return None if re.match(r":|\W{0,3}\d", line[after.end() :][:4]) else start
        return None

    def _leads(self, between: str) -> bool:
        """No other value, and no blank left for one, stands between a label and its value."""
        if self._is_text:
            return not re.search(
                r"\w.*(?:  |\||:.*\w.*:)", re.sub(r"\(.*?\)|^[^:|]{0,12}:", "", between)
            )
        if len(" ".join(between.split())) > _REACH or re.search(r"[$€£].*  [A-Z]", between):
            return False
        return not self._holds_value(between)

    def _holds_value(self, text: str) -> bool:
        """Small whole numbers do not count: they number boxes, sections and years."""
        found = mentions(text, self._spec.type, Style())
        if self._spec.type in ("date", "boolean"):
            return bool(found)
        return any(_AMOUNT.search(text[max(0, v.start - 1) : v.end + 1]) for v in found)

    def _is_total(self, row: int, start: int, end: int) -> bool:
        if self._takes_totals or self._spec.type not in ("money", "number"):
            return False
        line = self._lines[row]
        before = line[max(0, start - 4 * _REACH) : start]
        # The last cell with words in it, less any that only qualify an amount.
        cells = [cell for cell in re.split(r"\s\s+|\|", before) if re.search(r"[A-Za-z]{3}", cell)]
        if cells and (total := _TOTAL.search(cells[-1])):
            rest = cells[-1][total.end() :]
            return len(rest.split()) <= 4 and not self._holds_value(rest)
        return False

    def _under(self, row: int, start: int, end: int) -> bool:
        line = self._lines[row]
        own_cell = re.split(r"\s\s|\|", line[max(0, start - _REACH) : start])[-1]
        if re.search(r":" if self._is_text else r"[A-Za-z]{4}", own_cell):
            return False
        above = bisect_left(self._headings, row, key=lambda heading: heading.row)
        headings = self._headings[max(0, above - _HEADINGS_TRIED) : above] or self._carried
        return any(
            heading.covers(line, start, end) and self._reaches(heading, row, start, end)
            for heading in headings
        )

    def _reaches(self, heading: _Heading, row: int, start: int, end: int) -> bool:
        """A list runs down its column to a total. A single value is the first thing under it."""
        if " | " in heading.line:
            return True
        if self._spec.many:
            totals = self._totals[bisect_left(self._totals, (heading.row + 1,)) :][:_HEADINGS_TRIED]
            return not any(t.row < row and t.covers(self._lines[row], start, end) for t in totals)
        if row - heading.row > 2 * _ROWS:
            return False
        rows = [line for line in self._lines[heading.row + 1 : row] if line.strip()]
        column = [line[max(0, start - 1) : end + 1] for line in rows]
        taken = any(text.strip() if self._is_text else re.search(r"\d", text) for text in column)
        return len(rows) < _ROWS and not taken

    @cached_property
    def _totals(self) -> list[_Heading]:
        return [
            _Heading(row, line, *total.span())
            for row, line in enumerate(self._lines)
            for total in _TOTAL.finditer(line)
            if not self._takes_totals
        ]

    @cached_property
    def _headings(self) -> list[_Heading]:
        return self._headings_in(self._lines)

    @cached_property
    def _carried(self) -> list[_Heading]:
        """The headings of a table that began on an earlier page and has not reached its total."""
        for text in reversed(self._earlier if self._spec.many else ()):
            lines = plain(text).split("\n")
            headings = self._headings_in(lines)[-1:]
            if any(map(_TOTAL.search, lines[headings[0].row + 1 if headings else 0 :])):
                break
            if headings:
                return [headings[0]._replace(row=-1)]
        return []

    def _headings_in(self, lines: Sequence[str]) -> list[_Heading]:
        """Labels with no value of their own beside them."""
        answered = re.compile(r"\s*:\s*\w" if self._is_text else r"[\s:|$€£(-]*\d(?!\d?[a-z]?\. )")
        return [
            _Heading(row, line, *label.span())
            for row, line in enumerate(lines)
            for label in self._pattern.finditer(line)
            if not answered.match(line, label.end())
            and (self._takes_totals or not _TOTAL.search(line[: label.start()][-7:]))
        ]
