"""Whether a value stands beside a field's label or under it, as a person reads a form."""

import functools
import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise

from analysts.documents.page.geometry import Line
from analysts.findings.notation import CURRENCY, Style, chosen, mentions, plain
from analysts.findings.sheet import DRIFT, REACH, Sheet, Words, is_prose, matches
from personas.fields import FieldSpec

_BOX_NUMBER = re.compile(r"\d{1,2}[a-z]?\.(?: [A-Z]|\s\s|$)|[a-z]\. [A-Z]")
_TOTAL = re.compile(r"\b(?:sub-?)?totals?(?![a-z])|\b(?:balance|amount) ?due\b", re.I)
_NAMES_A_TOTAL = re.compile(r"total|(?:^|_)(?:sum|due|payable|owed|owing)(?:_|$)")
_AMOUNT = re.compile(r"[$€£%]|\d[.,]\d|\d{3}")
_FIGURE = re.compile(r"\d[\d.,]*(?=\s\s|\s*$|\s\|)")
_LEADING_AMOUNT = re.compile(r"(?:[$€£][\d,.]*\d|\d%) $")
_ASIDE = re.compile(r"\([^()]*(?:\)|$)")
_YEAR_TO_DATE = re.compile(r"\by\.?-?t\.?-?d\b|\bto[ -]date\b|\bcumulative\b", re.I)
_OPENS = re.compile(r"(?i)(?:^[\W\d]*(?:\b[a-z]\.? )?|[.:;,] |\b(?:the|an?|your|my|our|their) )$")
_LINKS = re.compile(rf"[\W\d]*(?:(?i:is|are|was|of)\b\W*)?(?:{CURRENCY}\W*)?")
# OCR joins words, so a capital may start a word too.
_EDGE = r"(?:(?<![A-Za-z])|(?![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
_LOOKALIKES = {letter: f"[{group}]" for group in ("aceos", "filt", "uv") for letter in group}

_ROWS = 4  # Rows from a label down to a single value.
_SPARE_WORDS = 3  # Words that a heading may have besides its label. More make it prose.
_NEAREST = 12  # Headings and totals that are tried for one value, which keeps a page linear.


@functools.lru_cache(maxsize=4096)
def _pattern(label: str, scanned: bool) -> re.Pattern[str]:
    """A scan's small print is misread in known ways, which a long label can afford to allow."""
    letters = "".join(plain(label).lower().split())
    alike = _LOOKALIKES if scanned and len(letters) >= 8 else {}
    spaced = r"\s{0,2}".join(alike.get(letter, re.escape(letter)) for letter in letters)
    return re.compile(rf"{_EDGE}(?i:{spaced}){_EDGE}")


class Labels:
    """One field's labels on one page. Where a label of the `others` holds one, the longer wins."""

    def __init__(self, spec: FieldSpec, others: Mapping[str, FieldSpec], sheet: Sheet) -> None:
        self._spec, self._others, self._sheet, self._lines = spec, others, sheet, sheet.lines
        self._is_text = spec.type in ("text", "name")
        is_amounts = spec.many and spec.type in ("money", "number")
        self._takes_totals = not spec.many or any(map(_TOTAL.search, spec.labels))
        self._refuses_totals = is_amounts and not self._takes_totals

    def objection(self, value: Words) -> str | None:
        if self._refuses_totals and self._is_total(value):
            return "The value is a total, not an item of the list."
        if self._spec.labels and not self._label_of(value):
            return f"The value is not beside or under a label such as '{self._spec.labels[0]}'."
        return None

    def ends(self, row: int) -> list[int]:
        return [label.end for label in self._by_row.get(row, ())]

    def states(self, value: Words) -> bool:
        """Whether a label gives this value outright: not `Total tax`, nor for the year to date."""
        label = self._label_of(value)
        if not (label and _OPENS.search(label.before)):
            return False
        if label.before.count("(") > label.before.count(")"):
            return False
        if self._is_text:
            between = label.line.text[label.end - 1 : value.start]
            return label.row == value.row and bool(re.fullmatch(r".?\s*:\s*", between))
        written = value.line.text[max(0, value.start - 1) : value.end]
        if self._spec.type == "money" and not _AMOUNT.search(written):
            return False
        rest = label.after
        if label.row == value.row and label.cell == value.cell:
            rest = label.line.text[label.end : value.start]
        return bool(_LINKS.fullmatch(_ASIDE.sub("", rest))) and not self._is_to_date(label, value)

    def is_in_a_column(self, value: Words) -> bool:
        """Whether it is one of several figures under a heading, as a line's `Total` is."""
        if self.beside(value) or not (heading := self._over(value)):
            return False
        rows = self._lines[max(heading.row + 1, value.row - _ROWS) : value.row + _ROWS]
        others = (
            line for line in rows if line is not value.line and not _YEAR_TO_DATE.search(line.text)
        )
        return any(map(heading.covers, matches(_FIGURE, list(others))))

    def _is_to_date(self, label: Words, value: Words) -> bool:
        if any(map(_YEAR_TO_DATE.search, self._spec.labels)):
            return False
        own = value.line.text[: value.cell.end][-REACH:]
        above = (each for each in self._to_date if 0 < value.row - each.row <= _NEAREST)
        return bool(_YEAR_TO_DATE.search(own + label.after)) or any(
            heading.covers(value) or heading.covers(label) for heading in above
        )

    @cached_property
    def _to_date(self) -> list[Words]:
        """Only headings. A line with an amount speaks for itself alone."""
        found = matches(_YEAR_TO_DATE, self._lines)
        return [each for each in found if not re.search(r"\d[.,]\d", each.line.text)]

    def _label_of(self, value: Words) -> Words | None:
        return self.beside(value) or self._over(value) or self._wrapped_to(value)

    def beside(self, value: Words) -> Words | None:
        """The label on its line that leads to this value, or that the value leads."""
        line, labels = value.line.text, self._by_row.get(value.row, [])
        at = bisect_left(labels, value.start + 1, key=lambda label: label.end)
        if at and value.start - labels[at - 1].end <= 4 * REACH:
            before = labels[at - 1]
            between = line[before.end : value.start]
            # In `a $500 deductible and a $9,000 limit`, the label already has its value.
            spoken_for = _LEADING_AMOUNT.search(line, max(0, before.start - 24), before.start)
            in_prose = not self._is_text and spoken_for and re.match(r",? [a-z]+ [a-z]", between)
            leads = not in_prose and self._leads(between, line[value.start : value.end])
            if leads and not self._is_across_a_gutter(before, value):
                return before
        if at < len(labels) and not self._is_text:
            after = labels[at]
            adjacent = re.fullmatch(r"%?[ -]?", line[value.end : after.start])
            if adjacent and not re.compile(r":|\W{0,3}\d").match(line, after.end):
                return after
        return None

    def _leads(self, between: str, value: str) -> bool:
        """No other value, and no blank left for one, stands between a label and its value."""
        if self._is_text:
            rest = re.sub(r"^[^:|]{0,12}:", "", _ASIDE.sub("", between))
            in_aside = between.count("(") > between.count(")")
            return not (in_aside or _BOX_NUMBER.match(value) or re.search(r"\w.*(?:  |[|:])", rest))
        if len(" ".join(between.split())) > REACH or re.search(r"[$€£].*  [A-Z]", between):
            return False
        return not self._holds_value(between)

    def _holds_value(self, text: str) -> bool:
        """Small whole numbers do not count: they number boxes, sections and years."""
        if self._spec.choices:
            return bool(chosen(text, self._spec.choices))
        found = mentions(text, self._spec.type, Style())
        if self._spec.type in ("date", "boolean"):
            return bool(found)
        return any(_AMOUNT.search(text[max(0, v.start - 1) : v.end + 1]) for v in found)

    def _is_across_a_gutter(self, label: Words, value: Words) -> bool:
        """In two columns of prose, what is beside a line has nothing to do with it."""
        if label.cell == value.cell or label.line.text[label.cell.end - 1] in ":?":
            return False
        own, other = (words.paragraph(self._lines) for words in (label, value))
        return len(other) > 1 and any(not line[0].isupper() for line in own[1:])

    def _wrapped_to(self, value: Words) -> Words | None:
        """The label near the end of the line above, in a sentence that goes on to this value."""
        for label in () if self._is_text else self._by_row.get(value.row - 1, ()):
            between = f"{label.after} {value.before}"
            goes_on = re.fullmatch(r"(?: *[a-z]+\b){0,3} *[$€£]? ?", between)
            is_aligned = abs(label.cell.extent.left - value.cell.extent.left) < 1
            has_value = _LEADING_AMOUNT.search(label.before)
            if goes_on and is_aligned and is_prose(label.before) and not has_value:
                return label
        return None

    def _is_total(self, value: Words) -> bool:
        line = value.line.text
        cells = (line[cell.start : cell.end] for cell in value.line.cells)
        if value.line.in_sheet and any(_TOTAL.fullmatch(cell.strip(" :")) for cell in cells):
            return True
        before = re.split(r"\s\s|\|", line[max(0, value.start - 4 * REACH) : value.start])
        worded = [cell for cell in before if re.search(r"[A-Za-z]{3}", cell)]
        if worded and (total := _TOTAL.search(worded[-1])):
            rest = worded[-1][total.end() :]
            return len(rest.split()) <= _SPARE_WORDS + 1 and not self._holds_value(rest)
        lead = line[: value.start].strip(" :|$€£") if value.start < 4 * REACH else ""
        return any(label.fullmatch(lead) for label in self._declared_totals)

    @cached_property
    def _declared_totals(self) -> list[re.Pattern[str]]:
        """The labels of a field such as `total`, however the document words them."""
        return [
            _pattern(label.rpartition(">")[2], self._sheet.page.scanned)
            for name, spec in self._others.items()
            if not spec.many and _NAMES_A_TOTAL.search(name)
            for label in spec.labels
            if label not in self._spec.labels
        ]

    def _over(self, value: Words) -> Words | None:
        """The heading under which the value stands."""
        if self._is_text:
            is_a_label = ":" in value.before + value.line.text[value.end - 1 : value.end]
            if is_a_label or _BOX_NUMBER.match(value.line.text, value.start):
                return None
        elif re.search(":" if self._spec.choices else "[A-Za-z]{4}", value.before):
            return None
        above = bisect_left(self._headings, value.row, key=lambda heading: heading.row)
        near = self._headings[max(0, above - _NEAREST) : above]
        if not near and self._carried and value.row < self._first_headings:
            near = self._carried
        return next((h for h in near if h.covers(value) and self._reaches(h, value)), None)

    def _reaches(self, heading: Words, value: Words) -> bool:
        """A list runs down its column to a total. A single value is the first thing under it."""
        if heading.line.in_sheet:
            return True
        if self._spec.many:
            first = bisect_left(self._totals, heading.row + 1, key=lambda total: total.row)
            totals = self._totals[first : first + _NEAREST]
            return not any(total.row < value.row and total.covers(value) for total in totals)
        if value.row - heading.row > 2 * _ROWS:
            return False
        rows = [line for line in self._lines[heading.row + 1 : value.row] if line.cells]
        others = matches(re.compile(r"\S+" if self._is_text else r"\d+"), rows)
        return len(rows) < _ROWS and all(other.extent.gap(value.extent) > 0.5 for other in others)

    @cached_property
    def _totals(self) -> list[Words]:
        return [] if self._takes_totals else list(matches(_TOTAL, self._lines))

    @cached_property
    def _by_row(self) -> dict[int, list[Words]]:
        rows: dict[int, list[Words]] = {}
        for label in self._find(self._lines):
            rows.setdefault(label.row, []).append(label)
        return rows

    @cached_property
    def _headings(self) -> list[Words]:
        return [label for row in self._by_row.values() for label in row if self._heads(label)]

    @cached_property
    def _carried(self) -> list[Words]:
        """The heading of a table that began on an earlier page and has not reached its total."""
        for sheet in reversed(self._sheet.earlier if self._spec.many else ()):
            last = list(filter(self._heads, self._find(sheet.lines)))[-1:]
            if any(matches(_TOTAL, sheet.lines[last[0].row + 1 if last else 0 :])):
                break
            if last:
                return [last[0]._replace(row=-1)]
        return []

    @cached_property
    def _first_headings(self) -> int:
        """The row where a table of this page's own begins: three cells of words, over figures."""
        for row, (line, below) in enumerate(pairwise(self._lines)):
            is_words = len(line.cells) >= 3 and not re.search(r"\d", line.text)
            if is_words and len(below.cells) >= 3 and _FIGURE.search(below.text):
                return row
        return len(self._lines)

    def _find(self, lines: Sequence[Line]) -> list[Words]:
        """In reading order. `Section > Label` counts only below that section's heading."""
        found: list[Words] = []
        scanned = self._sheet.page.scanned
        for written in self._spec.labels:
            section, _, label = written.rpartition(">")
            labels = matches(_pattern(label, scanned), lines)
            if section:
                heads = list(matches(_pattern(section, scanned), lines))[:_NEAREST]
                labels = (each for each in labels if any(_is_in(each, head) for head in heads))
            found += [each for each in labels if not self._is_outranked(each)]
        return sorted(found, key=lambda label: (label.row, label.end, -label.start))

    def _is_outranked(self, label: Words) -> bool:
        near = max(0, label.start - REACH), label.end + REACH
        spans = (
            found.span()
            for spec in self._others.values()
            for rival in spec.labels
            if ">" not in rival and rival not in self._spec.labels
            for found in _pattern(rival, self._sheet.page.scanned).finditer(label.line.text, *near)
        )
        own = label.start, label.end
        return any(span != own and span[0] <= own[0] and own[1] <= span[1] for span in spans)

    def _heads(self, label: Words) -> bool:
        """A heading is not part of a sentence or a total, and has no value of its own beside it."""
        line = label.line.text
        words = _ASIDE.sub("", f"{label.before} {label.after}")
        if len(re.findall(r"[A-Za-z]{2,}", words)) > _SPARE_WORDS:
            return False
        if not self._takes_totals and _TOTAL.search(label.before):
            return False
        after = line[label.end : label.end + REACH]
        if self._is_text:
            is_pair = line.count("|") == 1 and "|" in after
            return not (is_pair or re.match(r".?\s*:\s*\w", line[label.end - 1] + after))
        rest = after.lstrip(" :|$€£(-")
        return not rest[:1].isdigit() or bool(_BOX_NUMBER.match(rest))


def _is_in(label: Words, section: Words) -> bool:
    left, right = section.extent
    return section.row < label.row and left - DRIFT <= label.extent.left <= right
