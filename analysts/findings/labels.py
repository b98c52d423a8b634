"""Whether a value stands beside a field's label or under it, as a person reads a form."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from analysts.findings.notation import Style, mentions, plain
from personas.fields import FieldSpec

CELL = re.compile(r"[^\s|](?:[^\s|]| (?=[^\s|]))*")
BOX_NUMBER = re.compile(r"\d{1,2}[a-z]?\.(?: [A-Z]|\s\s|$)|[a-z]\. [A-Z]")

_TOTAL = re.compile(r"\b(?:sub-?)?totals?(?![a-z])|\b(?:balance|amount) ?due\b", re.I)
_AMOUNT = re.compile(r"[$€£%]|\d[.,]\d|\d{3}")
_LEADING_AMOUNT = re.compile(r"(?:[$€£][\d,.]*\d|\d%) $")
_ASIDE = re.compile(r"\([^()]*(?:\)|$)")
# OCR joins words, so a capital may start a word too.
_EDGE = r"(?:(?<![A-Za-z])|(?![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
_LOOKALIKES = {letter: f"[{group}]" for group in ("aceos", "filt", "uv") for letter in group}

_REACH = 120  # Characters between a label and a value beside it, not counting runs of spaces.
_DRIFT = 8  # Characters by which a value may stand to the side of its heading.
_ROWS = 4  # Rows from a label down to a single value.
_SPARE_WORDS = 3  # Words that a heading may have besides its label. More make it prose.
_NEAREST = 12  # Headings and totals that are tried for one value, which keeps a page linear.


class _Label(NamedTuple):
    row: int
    line: str
    start: int
    end: int

    def covers(self, line: str, start: int, end: int) -> bool:
        """Whether, of all the cells in its line, this is the one above that part of `line`."""
        if " | " in self.line:
            return "|" in line and self.line.count("|", 0, self.start) == line.count("|", 0, start)

        def gap(cell: re.Match[str]) -> int:
            return max(cell.start(), start) - min(cell.end(), end)

        nearest = min(CELL.finditer(self.line), key=gap)
        return nearest.start() <= self.start < nearest.end() and gap(nearest) <= _DRIFT


def _pattern(label: str, scanned: bool) -> re.Pattern[str]:
    """A scan's small print is misread in known ways, which a long label can afford to allow."""
    letters = "".join(plain(label).lower().split())
    alike = _LOOKALIKES if scanned and len(letters) >= 8 else {}
    spaced = r"\s{0,2}".join(alike.get(letter, re.escape(letter)) for letter in letters)
    return re.compile(rf"{_EDGE}(?i:{spaced}){_EDGE}")


class Labels:
    """One field's labels on one page. Where a `rivals` label contains one, the longer wins."""

    def __init__(
        self,
        spec: FieldSpec,
        rivals: Sequence[str],
        lines: Sequence[str],
        earlier: Sequence[str],
        scanned: bool,
    ) -> None:
        self._spec, self._lines, self._earlier, self._scanned = spec, lines, earlier, scanned
        self._rivals = [_pattern(label, scanned) for label in rivals if ">" not in label]
        self._is_text = spec.type in ("text", "name")
        self._takes_totals = not spec.many or any(map(_TOTAL.search, spec.labels))

    def objection(self, row: int, start: int, end: int) -> str | None:
        if self._is_total(row, start):
            return "The value is a total, not an item of the list."
        if not self._spec.labels or self.beside(row, start, end) is not None:
            return None
        if self._under(row, start, end):
            return None
        return f"The value is not beside or under a label such as '{self._spec.labels[0]}'."

    def ends(self, row: int) -> list[int]:
        return [label.end for label in self._by_row.get(row, ())]

    def beside(self, row: int, start: int, end: int) -> int | None:
        """The column of a label that leads to this value, or of a value that leads its label."""
        line, labels = self._lines[row], self._by_row.get(row, [])
        at = bisect_left(labels, start + 1, key=lambda label: label.end)
        if at and start - labels[at - 1].end <= 4 * _REACH:
            before = labels[at - 1]
            between = line[before.end : start]
            # In `a $500 deductible and a $9,000 limit`, the label already has its value.
            spoken_for = _LEADING_AMOUNT.search(line, max(0, before.start - 24), before.start)
            in_prose = not self._is_text and spoken_for and re.match(r",? [a-z]+ [a-z]", between)
            if not in_prose and self._leads(between, line[start:end]):
                return before.start
        if at < len(labels) and not self._is_text:
            adjacent = re.compile(r"%?[ -]?").fullmatch(line, end, max(end, labels[at].start))
            if adjacent and not re.compile(r":|\W{0,3}\d").match(line, labels[at].end):
                return start
        return None

    def _leads(self, between: str, value: str) -> bool:
        """No other value, and no blank left for one, stands between a label and its value."""
        if self._is_text:
            rest = re.sub(r"^[^:|]{0,12}:", "", _ASIDE.sub("", between))
            in_aside = between.count("(") > between.count(")")
            return not (in_aside or BOX_NUMBER.match(value) or re.search(r"\w.*(?:  |[|:])", rest))
        if len(" ".join(between.split())) > _REACH or re.search(r"[$€£].*  [A-Z]", between):
            return False
        return not self._holds_value(between)

    def _holds_value(self, text: str) -> bool:
        """Small whole numbers do not count: they number boxes, sections and years."""
        found = mentions(text, self._spec.type, Style())
        if self._spec.type in ("date", "boolean"):
            return bool(found)
        return any(_AMOUNT.search(text[max(0, v.start - 1) : v.end + 1]) for v in found)

    def _is_total(self, row: int, start: int) -> bool:
        if self._takes_totals or self._spec.type not in ("money", "number"):
            return False
        line = self._lines[row]
        if "|" in line and any(_TOTAL.fullmatch(cell.strip(" :")) for cell in line.split("|")):
            return True
        before = line[max(0, start - 4 * _REACH) : start]
        worded = [cell for cell in CELL.findall(before) if re.search(r"[A-Za-z]{3}", cell)]
        if worded and (total := _TOTAL.search(worded[-1])):
            rest = worded[-1][total.end() :]
            return len(rest.split()) <= _SPARE_WORDS + 1 and not self._holds_value(rest)
        return False

    def _under(self, row: int, start: int, end: int) -> bool:
        line = self._lines[row]
        own_cell = re.split(r"\s\s|\|", line[max(0, start - _REACH) : start])[-1]
        if self._is_text and (":" in own_cell + line[end - 1] or BOX_NUMBER.match(line, start)):
            return False
        if not self._is_text and re.search(r"[A-Za-z]{4}", own_cell):
            return False
        above = bisect_left(self._headings, row, key=lambda heading: heading.row)
        return any(
            heading.covers(line, start, end) and self._reaches(heading, row, start, end)
            for heading in self._headings[max(0, above - _NEAREST) : above] or self._carried
        )

    def _reaches(self, heading: _Label, row: int, start: int, end: int) -> bool:
        """A list runs down its column to a total. A single value is the first thing under it."""
        if " | " in heading.line:
            return True
        if self._spec.many:
            first = bisect_left(self._totals, heading.row + 1, key=lambda total: total.row)
            totals = self._totals[first : first + _NEAREST]
            return not any(t.row < row and t.covers(self._lines[row], start, end) for t in totals)
        if row - heading.row > 2 * _ROWS:
            return False
        rows = [line for line in self._lines[heading.row + 1 : row] if line.strip()]
        column = [line[max(0, start - 1) : end + 1] for line in rows]
        taken = any(text.strip() if self._is_text else re.search(r"\d", text) for text in column)
        return len(rows) < _ROWS and not taken

    @cached_property
    def _totals(self) -> list[_Label]:
        return [] if self._takes_totals else list(_matches(_TOTAL, self._lines))

    @cached_property
    def _by_row(self) -> dict[int, list[_Label]]:
        rows: dict[int, list[_Label]] = {}
        for label in self._find(self._lines):
            rows.setdefault(label.row, []).append(label)
        return rows

    @cached_property
    def _headings(self) -> list[_Label]:
        return [label for row in self._by_row.values() for label in row if self._heads(label)]

    @cached_property
    def _carried(self) -> list[_Label]:
        """The heading of a table that began on an earlier page and has not reached its total."""
        for text in reversed(self._earlier if self._spec.many else ()):
            lines = plain(text).split("\n")
            last = list(filter(self._heads, self._find(lines)))[-1:]
            if any(map(_TOTAL.search, lines[last[0].row + 1 if last else 0 :])):
                break
            if last:
                return [last[0]._replace(row=-1)]
        return []

    def _find(self, lines: Sequence[str]) -> list[_Label]:
        """In reading order. `Section > Label` counts only below that section's heading."""
        found: list[_Label] = []
        for written in self._spec.labels:
            section, _, label = written.rpartition(">")
            labels = _matches(_pattern(label, self._scanned), lines)
            if section:
                heads = list(_matches(_pattern(section, self._scanned), lines))[:_NEAREST]
                labels = (each for each in labels if any(_is_in(each, head) for head in heads))
            found += [each for each in labels if not self._is_outranked(each)]
        return sorted(found, key=lambda label: (label.row, label.end, -label.start))

    def _is_outranked(self, label: _Label) -> bool:
        near = max(0, label.start - _REACH), label.end + _REACH
        spans = (m.span() for rival in self._rivals for m in rival.finditer(label.line, *near))
        own = label.start, label.end
        return any(span != own and span[0] <= own[0] and own[1] <= span[1] for span in spans)

    def _heads(self, label: _Label) -> bool:
        """A heading is not part of a sentence or a total, and has no value of its own beside it."""
        before = re.split(r"\s\s|\|", label.line[max(0, label.start - _REACH) : label.start])[-1]
        after = label.line[label.end : label.end + _REACH]
        words = _ASIDE.sub("", before + " " + re.split(r"\s\s|\|", after)[0])
        if len(re.findall(r"[A-Za-z]{2,}", words)) > _SPARE_WORDS:
            return False
        if not self._takes_totals and _TOTAL.search(before):
            return False
        if self._is_text:
            is_pair = label.line.count("|") == 1 and "|" in after
            return not (is_pair or re.match(r".?\s*:\s*\w", label.line[label.end - 1] + after))
        rest = after.lstrip(" :|$€£(-")
        return not rest[:1].isdigit() or bool(BOX_NUMBER.match(rest))


def _matches(pattern: re.Pattern[str], lines: Sequence[str]) -> Iterator[_Label]:
    for row, line in enumerate(lines):
        for found in pattern.finditer(line):
            yield _Label(row, line, *found.span())


def _is_in(label: _Label, section: _Label) -> bool:
    return section.row < label.row and section.start - _DRIFT <= label.start <= section.end
