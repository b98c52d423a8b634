"""The name, code or choice that a label leads to. Unlike a number, it has no notation to end it."""

import re
from collections.abc import Container, Iterator

from analysts.documents.page.geometry import Cell, Extent
from analysts.findings.notation import Mention, chosen
from analysts.records import lexicon
from analysts.records.parties import is_organisation, name_in
from analysts.records.passage import WRAP, Hit, Row
from analysts.records.placing import (
    DRIFT,
    UNDER,
    Run,
    continues_label,
    has_own_label,
    is_marked,
    owns,
)
from analysts.records.wording import keys_of, words_in
from personas.fields import FieldSpec

_NEXT_LABEL = re.compile(r" (?:[A-Z][\w./']* ){0,1}[\w#./']+ ?:")
_NUMBERING = re.compile(r"\w[.)]")
_AFTER_LABEL = re.compile(r"(?:\s*\([^()]*\))?\.?(?P<mark>(?:[\s|]*[:#]| -(?= ))*)")
_NO_NAME = re.compile(
    r"(?i)[:,.]|\b(?:to|from|for|of|by|in|on|with|linked|related|transfer|overdraft|loan)\b"
)
"""Before a label, these make it that of something that the document only mentions."""
_TITLE_REACH = 10


class Texts:
    def __init__(self, spec: FieldSpec, headings: Container[int]) -> None:
        self._spec, self._headings = spec, headings

    def led_to(self, row: Row, hit: Hit) -> Run:
        if self._spec.pattern and _ends_a_sentence(row, hit):
            return []
        return self._beside(row, hit) or self._under(row, hit)

    def is_title(self, row: Row, hit: Hit) -> bool:
        """Whether a label ends a product's name over a ledger, as in `Gold Savings - 12345`."""
        if not self._spec.pattern or hit.cell != row.cells[0] or row.amounts:
            return False
        is_name = len(hit.before) < 4 and not _NO_NAME.search(row.text, hit.cell.start, hit.start)
        if not is_name or hit.key.endswith("number") or not (run := self._beside(row, hit)):
            return False
        under, balance = list(row.within(_TITLE_REACH)), keys_of(lexicon.BALANCE)
        heading = next((other for other in under if other.index in self._headings), None)
        if not heading or not any(h.key in balance for other in under for h in other.labels):
            return False
        # A description that wraps in the table above starts further in.
        is_at_margin = hit.cell.extent.left < heading.cells[0].extent.left + 2
        return is_at_margin and {*row.spare(run[0][1].end, hit.cell.end)} <= {"continued"}

    def on(self, row: Row) -> Iterator[Mention]:
        found = (self._at(row, cell.start) for cell in row.cells)
        return (each for each in found if each)

    def _beside(self, row: Row, hit: Hit) -> Run:
        rest = re.compile(r"(?:[ ,']+[^\W\d]+){1,5}(?= ?:)").match(row.text, hit.end, hit.cell.end)
        end = rest.end() if rest and _is_formal(rest[0]) and hit.length > 1 else hit.end
        gap = _AFTER_LABEL.match(row.text, end)
        start = re.compile(r"[\s|]*").match(row.text, gap.end() if gap else end)
        if not (gap and start) or start.end() >= len(row.text.rstrip()):
            return []
        has_mark, at = bool(gap["mark"]), start.end()
        if at < hit.cell.end:
            if not (has_mark or hit.length > 1 or self._spec.type != "text" or self._spec.pattern):
                return []
        elif row.index in self._headings or _is_label(row, row.cell_at(at)):
            return []
        found = self._at(row, at)
        is_far = found and len(row.cells) > 2 and row.extent(found).gap(hit.cell.extent) > 5 * DRIFT
        if not found or is_far or (not has_mark and self._heads_row(row, hit, at)):
            return []
        return [(row, found)]

    def _heads_row(self, row: Row, hit: Hit, at: int) -> bool:
        """Whether the next cell is rather a second heading, with both values below."""
        below = self._under(row, hit) if at >= hit.cell.end else []
        is_alone = below and len(row.cells) > 2 and len(below[0][0].cells) > 2
        return bool(is_alone and self._spec.type == "name")

    def _under(self, row: Row, hit: Hit) -> Run:
        is_whole = not hit.after or (hit.length > 1 and _is_formal(" ".join(hit.after)))
        for other in row.within(UNDER) if is_whole and row.index not in self._headings else ():
            cells = [c for c in other.cells if _starts_under(row, hit, c.extent)]
            cell = next((c for c in cells if not _NUMBERING.fullmatch(other.said(c))), None)
            if cell and not continues_label(other, cell):
                found = None if _is_label(other, cell) else self._at(other, cell.start)
                return [(other, found)] if found and not has_own_label(other, found, row) else []
        return []

    def _at(self, row: Row, start: int) -> Mention | None:
        spec, cell = self._spec, row.cell_at(start)
        if spec.pattern:
            match = re.compile(spec.pattern).match(row.line.text.rstrip("_"), start, cell.end)
            if not (match and match[0]) or re.match(r"[/.,:-]?\w", row.text[match.end() :]):
                return None
            span = match.span(match.lastindex or 0)
            if any((day.start, day.end) == span for day in row.values("date")):
                return None
            return Mention(*span, (row.line.text[slice(*span)],))
        ends = [hit.start for hit in row.hits if hit.start > start and is_marked(row, hit)]
        if not ends and (label := _NEXT_LABEL.search(row.text, start, cell.end)):
            ends = [label.start()]
        text: str | None = row.text[start : min([cell.end, *ends])].strip(" ,;")
        if text and spec.type == "choice":
            picks = [each for each in chosen(row.line.text, spec.choices) if each.start >= start]
            return picks[0] if picks and picks[0].start < start + 60 else None
        if text and spec.type == "name":
            text = name_in(_with_surname(row, cell, start, text))
        if not text or text.endswith(":"):
            return None
        return Mention(start, start + len(text), (" ".join(text.replace("|", " ").split()),))


def _ends_a_sentence(row: Row, hit: Hit) -> bool:
    """A number in a sentence that began on the line above may be of anything."""
    text = row.said(hit.cell)
    if is_marked(row, hit) or not (text[0].islower() or text.endswith(".")):
        return False
    above = (
        other.said(cell)
        for other in row.within(-WRAP)
        for cell in other.cells
        if cell.extent.gap(hit.cell.extent) < 0
    )
    return any(len(re.findall(r"\b[a-z]{2,}", s)) > 3 and s[-1] not in ".:!?" for s in above)


def _starts_under(row: Row, hit: Hit, extent: Extent) -> bool:
    own = row.extent(hit)
    return abs(extent.left - own.left) < 3 or (owns(row, hit, extent) and own.gap(extent) < 0)


def _is_label(row: Row, cell: Cell) -> bool:
    text = row.said(cell)
    is_known = any(hit.cell == cell and hit.end == cell.end and not hit.spare for hit in row.hits)
    return bool(re.match(r"[^\d:]+(?::(?: |$)|#$)", text)) or (is_known and _is_formal(text))


def _is_formal(text: str) -> bool:
    stems = [word.stem for word in words_in(text) if word.stem not in ("", "and", "or")]
    return 2 * sum(stem in lexicon.FORM_WORDS for stem in stems) >= len(stems)


def _with_surname(row: Row, cell: Cell, start: int, text: str) -> str:
    """A form may give the first name, the initial and the last name a box each."""
    if start + len(text) < cell.end - 1 or is_organisation(text):
        return text
    for other in (each for each in row.cells if each.start > cell.start):
        is_partial = re.fullmatch(r"[^\s|]+(?:[\s|]+[A-Z]\.?)?", text)
        is_word = re.fullmatch(r"[A-Z][^\W\d]*(?:[-'. ][^\W\d]*)?", row.said(other))
        if not (is_partial and is_word) or _is_formal(row.said(other)):
            break
        text = row.text[start : other.end]
    return text
