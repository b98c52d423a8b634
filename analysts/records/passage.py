"""A run of pages as one list of lines, with the labels and the values that stand on each."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from analysts.documents.model import Page
from analysts.documents.page.geometry import Cell, Extent, Line, lines_of
from analysts.findings.model import Place
from analysts.findings.notation import CURRENCY, Mention, Style, mentions, plain
from analysts.records import lexicon
from analysts.records.wording import Vocabulary, Word, keys_of, words_in
from personas.fields import ValueType

WRAP = 1.7
"""The most lines from one line of a wrapped label to the next."""
_LONGEST_CELL = 400
_LONGEST_SUM = 40
_RULE = 1.8
"""The widest gap between dollars and cents, in hundredths of the page."""
_SPLIT_CENTS = re.compile(r"[\d,]+  +(\d\d)")
_CENTS = re.compile(r"[.,]\d\d| \d\d$")
_CURRENCY = re.compile(rf"{CURRENCY}\W{{0,3}}$")
_ASIDE = re.compile(r"\([^()]*(?:\)|$)")
_TICK = re.compile(r"\[[ X?]\]")
_LABEL_STARTS = re.compile(r".*(?:[:\d•·]|[a-z)]\. |\d[a-z]\b| [-/] )", re.DOTALL)
_LABEL_ENDS = re.compile(r"[:\d$€£₹?]|\. | [-/] ")
_ELSEWHERE = re.compile(
    r"[€£₹]|\b(?:EUR|GBP|INR|AUD|CHF|VAT|GST|IBAN|BSB)\b|\b\d\d?\.\d\d?\.20\d\d"
)


class Hit(NamedTuple):
    """A label on a line."""

    key: str
    start: int
    end: int
    cell: Cell
    length: int
    """In words."""
    before: tuple[str, ...]
    after: tuple[str, ...]
    """The stems of the other words in its phrase."""
    above: "Row | None" = None
    """The line on which it starts, if it is wrapped."""

    @property
    def spare(self) -> int:
        return len(self.before) + len(self.after)


@dataclass(eq=False)
class Row:
    """A line that has words on it."""

    index: int
    place: Place
    line: Line
    text: str
    passage: "Passage"

    @cached_property
    def cells(self) -> list[Cell]:
        """Without their tick boxes, and without those that are only a mark, such as a bullet."""
        cells = []
        for cell in self.line.cells:
            said = self.said(cell)
            if said != said.strip():
                start, end = cell.end - len(said.lstrip()), cell.start + len(said.rstrip())
                cell = Cell(start, end, self.line.extent(start, end))
            if re.search(r"[^\W_]|#", said):
                cells.append(cell)
        return cells

    @cached_property
    def labels(self) -> list[Hit]:
        """Every label, also one that is part of a longer one."""
        return [hit for cell in self.cells for hit in self._labels_in(cell)]

    @cached_property
    def hits(self) -> list[Hit]:
        """The labels that are not part of a longer one."""
        return [
            hit
            for hit in self.labels
            if not any(
                other.start <= hit.start and hit.end <= other.end and other.length > hit.length
                for other in self.labels
            )
        ]

    @cached_property
    def unsaid_total(self) -> Hit | None:
        """A row of bare sums under a table needs no label to be its total."""
        first = self.amounts[0] if self.amounts else None
        if not first or self.spare(0, first.start) or self.values("date"):
            return None
        parts = self.addends(first)
        if not (parts and any(row.amounts for row in self.within(-2.5))):
            return None
        return Hit("total", 0, 0, Cell(0, 0, parts[-1][0].cells[0].extent), 1, (), ())

    @cached_property
    def amounts(self) -> list[Mention]:
        """The sums of money that cannot be taken for a count or a code."""
        return [each for each in self.values("money") if self.is_amount(each)]

    def said(self, cell: Cell) -> str:
        return self.text[cell.start : cell.end]

    def values(self, type: ValueType) -> list[Mention]:
        found = self.passage.mentioned.get((self.index, type))
        if found is None:
            text = plain(self.line.text) if type == "boolean" else self.text
            found = mentions(text, type, self.passage.style)
            found = [each for each in found if not self._is_run_together(each, type)]
            found = self._with_cents(found) if type == "money" else found
            self.passage.mentioned[self.index, type] = found
        return found

    def is_prose(self, value: Mention) -> bool:
        """Whether a sentence goes on after this value."""
        rest = self.text[value.end : self.cell_at(value.start).end]
        return len(re.findall(r"\b[a-z]{2,}", _ASIDE.sub("", rest))) > 4

    def is_in_sentence(self, hit: Hit) -> bool:
        around = self.text[hit.cell.start : hit.start] + self.text[hit.end : hit.cell.end]
        return len(re.findall(r"\b[a-z]{2,}", _ASIDE.sub("", around))) > 4

    def is_amount(self, value: Mention) -> bool:
        has_currency = _CURRENCY.search(self.text, max(0, value.start - 7), value.start)
        return bool(has_currency or _CENTS.search(self.text, value.start, value.end))

    def addends(self, total: Mention) -> list[tuple["Row", Mention]]:
        """The amounts right above this one that come to it, from the top, if any do."""
        found: list[tuple[Row, Mention]] = []
        left, column = total.readings[0], self.extent(total)
        for row in self.within(-_LONGEST_SUM):
            for each in (each for each in row.amounts if row.extent(each).gap(column) < 1):
                if isinstance(left, Decimal) and isinstance(amount := each.readings[0], Decimal):
                    found.insert(0, (row, each))
                    if not (left := left - amount):
                        return found
        return []

    def cell_at(self, offset: int) -> Cell:
        return next((cell for cell in self.cells if cell.end > offset), self.line.cells[-1])

    def extent(self, stretch: Mention | Hit) -> Extent:
        return self.line.extent(stretch.start, stretch.end)

    def spare(self, start: int, end: int) -> tuple[str, ...]:
        """The stems of the words here that say something."""
        words = words_in(_ASIDE.sub(" ", self.text[start:end]))
        return tuple(
            word.stem
            for word in words
            if len(word.stem) > 1 and word.stem not in lexicon.FILLER and word.letters.isalpha()
        )

    def within(self, lines: float) -> Iterator["Row"]:
        """The rows of its page below it or, given a negative number, above it. Nearest first."""
        rows, step = self.passage.rows, 1 if lines > 0 else -1
        for index in range(self.index + step, len(rows) if lines > 0 else -1, step):
            other = rows[index]
            if other.place is not self.place or abs(self.below(other)) > abs(lines):
                return
            yield other

    def below(self, other: "Row") -> float:
        return self.line.depth - other.line.depth

    def _is_run_together(self, value: Mention, type: ValueType) -> bool:
        """`2 Mar` and a name that starts with a number are two cells, and no date."""
        written = self.text[value.start : value.end]
        return type == "date" and bool(re.search(r"[A-Za-z].*(?:  |\|)\s*\d\d$", written))

    def _with_cents(self, found: list[Mention]) -> list[Mention]:
        """A form's rule may part the dollars from the cents, which then have a cell each."""
        joined: list[Mention] = []
        taken = 0
        for each in (each for each in found if each.start >= taken):
            split, whole = _SPLIT_CENTS.match(self.text, each.start), each.readings[0]
            if split and self.line.page.spans and isinstance(whole, Decimal):
                cents = self.cell_at(split.start(1))
                if cents[:2] == split.span(1) and self.extent(each).gap(cents.extent) < _RULE:
                    amount = whole + Decimal(f"0.{split[1]}").copy_sign(whole)
                    joined.append(Mention(each.start, cents.end, (amount,)))
                    taken = cents.end
                    continue
            joined.append(each)
        return joined

    def _labels_in(self, cell: Cell) -> Iterator[Hit]:
        vocabulary = self.passage.vocabulary
        words = words_in(self.text, cell.start, min(cell.end, cell.start + _LONGEST_CELL))
        found = [self._hit(key, cell, words[a : b + 1]) for a, b, key in vocabulary.find(words)]
        yield from found
        if self.line.page.scanned:
            for part in re.split(r"(?<=\s)\d\d?\s(?=[A-Z])|:", self.said(cell)):
                start = self.text.index(part, cell.start)
                own = words_in(self.text, start, start + len(part))
                own = own[len(own) > 1 and len(own[0].letters) < 3 :]
                qualifiers = keys_of(lexicon.QUALIFIERS) & {word.stem for word in own}
                is_read = any(start <= h.start < start + len(part) and not h.spare for h in found)
                key = vocabulary.misread(own) if own and not is_read else None
                if key and all(word in key for word in qualifiers):
                    yield self._hit(key, cell, own)
        if 0 < len(words) <= 8 and words[0].letters[0] not in "0123456789":
            yield from self._wrapped(cell, words)

    def _wrapped(self, cell: Cell, words: list[Word]) -> Iterator[Hit]:
        """Labels that start in the cell above, unless that has a value of its own beside it."""
        for row in self.within(-WRAP):
            for upper in (c for c in row.cells if c.extent.gap(cell.extent) < 0):
                lead = words_in(row.text, upper.start, upper.end)
                if self.line.in_sheet or not 0 < len(lead) <= 6 or row.said(upper).endswith(":"):
                    return
                for first, last, key in self.passage.vocabulary.find([*lead, *words]):
                    if first == 0 and last >= len(lead) and not self._both_lead(cell, row, upper):
                        hit = self._hit(key, cell, words[: last - len(lead) + 1])
                        yield hit._replace(length=last + 1, above=row)
                return

    def _both_lead(self, cell: Cell, row: "Row", upper: Cell) -> bool:
        return all(
            re.match(r"\W*\d", each.text[at.end :]) for each, at in ((self, cell), (row, upper))
        )

    def _hit(self, key: str, cell: Cell, words: Sequence[Word]) -> Hit:
        start, end = words[0].start, words[-1].end
        lead = self.text[cell.start : start]
        opening = _LABEL_STARTS.match(_ASIDE.sub(lambda m: " " * len(m[0]), lead))
        first = cell.start + (opening.end() if opening else 0)
        tail = _ASIDE.sub(lambda m: " " * len(m[0]), self.text[end : cell.end])
        closing = _LABEL_ENDS.search(tail)
        before = self.spare(first, start)
        if lead.count("(") > lead.count(")") or re.search(r"(?i)\b(?:of|in|for|to|on) $", lead):
            before += ("of",)
        after = self.spare(end, end + closing.start() if closing else cell.end)
        return Hit(key, start, end, cell, len(words), before, after)


class Passage:
    def __init__(
        self,
        pages: Iterable[tuple[Place, Page]],
        vocabulary: Vocabulary,
        date_order: str | None = None,
    ) -> None:
        """`date_order` stands in where the pages show no order, nor that they are from abroad."""
        self.vocabulary = vocabulary
        self.mentioned: dict[tuple[int, ValueType], list[Mention]] = {}
        self.rows: list[Row] = []
        self._date_order = date_order
        for place, page in pages:
            for line in lines_of(page):
                text = _TICK.sub("   ", plain(line.text))
                if re.search(r"[^\W_]", text):
                    self.rows.append(Row(len(self.rows), place, line, text, self))

    @cached_property
    def style(self) -> Style:
        text = "\n".join(row.text for row in self.rows)
        style = Style.of(text)
        if style.date_order:
            return style
        pairs = re.findall(r"(?m)^\s*(\d\d?)/(\d\d?)(?=  | \|)", text)
        orders = {"dmy" if int(a) > 12 else "mdy" for a, b in pairs if max(int(a), int(b)) > 12}
        is_foreign = _ELSEWHERE.search(text) or (style.decimal_mark == "," and "$" not in text)
        assumed = None if is_foreign and self._date_order == "mdy" else self._date_order
        return replace(style, date_order=orders.pop() if len(orders) == 1 else assumed)
