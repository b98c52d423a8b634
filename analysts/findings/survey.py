"""What code can see of some fields in a whole file, before any model is asked."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, islice

from analysts.documents.model import Document
from analysts.findings.evidence import Evidence, sheets
from analysts.findings.model import Finding, from_text
from analysts.findings.names import same_name
from analysts.findings.notation import Mention
from analysts.findings.sheet import squeeze
from analysts.findings.verification import read_by_code
from personas.fields import FieldSpec
from threads.providers.models import estimate_tokens

_BARE_ENTRY = '{"quote": "", "value": "", "document": "", "page": 1}, '
_MOST_RIVALS = 3
_ITEM_WORDS = 8


class Survey:
    def __init__(self, fields: Mapping[str, FieldSpec], documents: Sequence[Document]) -> None:
        self._fields, self._documents = fields, documents

    def evidence_in(self, part: Sequence[Document]) -> dict[str, list[Evidence]]:
        """By field, for each page of a part of the file."""
        return self._evidence if part is self._documents else self._gather(part)

    @cached_property
    def _evidence(self) -> dict[str, list[Evidence]]:
        return self._gather(self._documents)

    def _gather(self, part: Sequence[Document]) -> dict[str, list[Evidence]]:
        pages, fields = list(sheets(part, self._documents)), self._fields
        return {name: [Evidence(page, fields[name], fields) for page in pages] for name in fields}

    def rivals(self, name: str, cited: Sequence[Finding]) -> list[Finding]:
        """Other values that a single field's labels give, so that a model cannot pick a side."""
        verified = [each for each in cited if each.status == "verified"]
        known = [each.value or "" for each in verified]
        if not (known and self._fields[name].labels):
            return []
        stated = ((page, value) for page in self._evidence[name] for value in page.stated)

        def others() -> Iterator[Finding]:
            for page, value in stated:
                if any(_agrees(page, value, each) for each in known):
                    continue
                # An invoice's column of totals does not contradict the total at its foot.
                was_read = any(each.document == page.sheet.document for each in verified)
                if not (was_read and page.is_in_a_column(value)):
                    yield (rival := read_by_code(name, page, value))
                    known.append(rival.value or "")

        return list(islice(others(), _MOST_RIVALS))

    def answer_tokens(self, document: str, page: int, start: int, end: int) -> int:
        """The size of an answer that lists every item in this stretch of a page."""
        offsets, sums = self._items.get((document, page), ([], [0]))
        return sums[bisect_left(offsets, end)] - sums[bisect_left(offsets, start)]

    @cached_property
    def _items(self) -> dict[tuple[str, int], tuple[list[int], list[int]]]:
        """For each page, where its items start, and the running total of their entries' tokens."""
        sizes: dict[tuple[str, int], list[tuple[int, int]]] = {}
        lists = (name for name, spec in self._fields.items() if spec.many)
        for page in (page for name in lists for page in self._evidence[name]):
            sheet = page.sheet
            for value in _likely_items(page):
                written = sheet.text[value.start : value.end]
                size = estimate_tokens(_BARE_ENTRY + page.quote(value) + written + sheet.document)
                sizes.setdefault((sheet.document, sheet.number), []).append((value.start, size))
        return {
            place: (sorted(at for at, _ in items), [0, *accumulate(n for _, n in sorted(items))])
            for place, items in sizes.items()
        }


def _likely_items(page: Evidence) -> list[Mention]:
    """Any cell could be in a list of text with no labels. Count the short ones that lead a line."""
    if page.spec.labels or not page.is_text:
        return page.candidates
    firsts = ((line, line.cells[0]) for line in page.sheet.lines if line.cells)
    return [
        Mention(line.offset + cell.start, line.offset + cell.end, ())
        for line, cell in firsts
        if line.text.count(" ", cell.start, cell.end) < _ITEM_WORDS
    ]


def _agrees(page: Evidence, value: Mention, known: str) -> bool:
    if not page.is_text:
        return from_text(known, page.spec.type) in value.readings
    written = page.sheet.text[value.start : value.end]
    overlap = squeeze(known) in squeeze(written) or squeeze(written) in squeeze(known)
    return overlap or (page.spec.type == "name" and same_name(known, written))
