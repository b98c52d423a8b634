"""A document's page as the desk shows it, with the values on it marked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice

from analysts.documents import Box, Document, Page, locate
from analysts.documents.formats import PDF
from analysts.documents.masking import mask
from analysts.findings import Finding, Place
from analysts.findings.evidence import sheets
from personas.fields import KINDS
from personas.formulas import NUMBER
from router.desk.tracing import Addressed
from router.export import CaseFile
from router.export.templating import originals
from threads.errors import NotFoundError

_MOST_MARKS = 300
"""More than a printed page holds. Each takes a search of the text, which may be a long export."""

Position = tuple[int, int]
"""A document's place in its case and a page's number, both from 1."""


@dataclass(frozen=True)
class Mark:
    value: Addressed
    boxes: Sequence[Box]
    span: tuple[int, int] | None = None
    """Its quote in the page's text."""

    @property
    def is_replaced(self) -> bool:
        """What is printed there is no longer the value."""
        return not _same(self.value[1], cited(self.value[1]))


@dataclass(frozen=True)
class MarkedPage:
    position: int
    document: Document
    page: Page
    chosen: Sequence[Mark]
    others: Sequence[Mark]

    @property
    def has_image(self) -> bool:
        return self.document.media_type == PDF or self.document.media_type.startswith("image/")

    def pieces(self) -> Iterator[tuple[str, Mark | None]]:
        """The page's text, cut where a chosen quote starts or ends."""
        done = 0
        for (start, end), each in sorted({m.span: m for m in self.chosen if m.span}.items()):
            if start >= done:
                yield from ((self.page.text[done:start], None), (self.page.text[start:end], each))
                done = end
        yield self.page.text[done:], None


def cited(finding: Finding) -> Finding:
    """The finding that holds the citation: for a corrected one, what it agrees with or replaced."""
    citing = [each for each in (finding, *originals(finding)) if each.document]
    return next((each for each in citing if _same(each, finding)), citing[0] if citing else finding)


def best_evidence(findings: Sequence[Finding]) -> Finding:
    """Of a field's findings, one whose page bears out its value."""
    return next((each for each in findings if _same(each, cited(each))), findings[0])


def _same(one: Finding, other: Finding) -> bool:
    if one.is_trusted and other.is_trusted and KINDS[one.type] == NUMBER:
        return Decimal(one.value or 0) == Decimal(other.value or 0)
    return one.value == other.value


def position_of(file: CaseFile, cited: Finding | Place) -> Position | None:
    """An unverified finding may cite a document or a page that is not there."""
    for position, source in enumerate(file.result.documents, 1):
        name = mask(source.name) if file.masked else source.name
        if name == cited.document and 1 <= (cited.page or 0) <= source.pages:
            return position, cited.page or 0
    return None


def mark(
    file: CaseFile,
    at: Position,
    document: Document,
    chosen: Sequence[Addressed],
    others: Sequence[Addressed],
) -> MarkedPage:
    """Values that are on other pages are passed over."""
    page = next((page for page in document.pages if page.number == at[1]), None)
    if page is None:
        raise NotFoundError("page", str(at[1]))
    # Masking keeps every character in its place, so the offsets hold for the original too.
    as_read = page.but(text=mask(page.text)) if file.masked else page
    sheet = next(sheets([document.but(pages=(as_read,))], ()))

    def here(values: Sequence[Addressed]) -> Iterator[tuple[Addressed, Finding]]:
        citing = ((value, cited(value[1])) for value in values)
        return (each for each in citing if position_of(file, each[1]) == at)

    marks = []
    for value, finding in islice(here(chosen), _MOST_MARKS):
        spans = list(sheet.find(finding.quote)) if finding.quote else []
        value_end = int((finding.spot or "0").rpartition(":")[2])
        span = next((s for s in spans if s[0] < value_end <= s[1]), spans[0] if spans else None)
        boxes = _box_of(finding)
        if span and not boxes:
            boxes = locate(document, page.number, page.text[span[0] : span[1]], after=span[0])
        marks += [Mark(value, boxes, span)] * bool(boxes or span)
    # A value that is worked out has no spot of its own, and must not cover the one that it is from.
    rest = [Mark(value, _box_of(each)) for value, each in here(others) if each.box and each.spot]
    return MarkedPage(at[0], document, page, marks, rest)


def _box_of(finding: Finding) -> Sequence[Box]:
    if not finding.box:
        return ()
    left, top, right, bottom = finding.box
    return [Box(left=left, top=top, width=right - left, height=bottom - top)]
