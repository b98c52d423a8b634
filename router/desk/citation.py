"""A document's page as the desk shows it, with a finding's quote marked."""

from collections.abc import Sequence
from dataclasses import dataclass

from analysts.documents import Box, Document, Page, locate
from analysts.documents.formats import PDF
from analysts.documents.masking import mask
from analysts.findings import Finding, Place
from analysts.findings.evidence import sheets
from router.export import CaseFile
from router.export.templating import originals
from threads.errors import NotFoundError


@dataclass(frozen=True)
class MarkedPage:
    position: int
    """The document's place in its case, from 1."""
    document: Document
    page: Page
    start: int = 0
    end: int = 0
    boxes: Sequence[Box] = ()

    @property
    def has_image(self) -> bool:
        return self.document.media_type == PDF or self.document.media_type.startswith("image/")


def cited(finding: Finding) -> Finding:
    """The finding that holds the citation: for a corrected one, what it replaced."""
    return next((each for each in (finding, *originals(finding)) if each.document), finding)


def place_of(file: CaseFile, cited: Finding | Place) -> tuple[int, int] | None:
    """A document's position and a page number. An unverified finding may cite neither rightly."""
    for position, source in enumerate(file.result.documents, 1):
        name = mask(source.name) if file.masked else source.name
        if name == cited.document and 1 <= (cited.page or 0) <= source.pages:
            return position, cited.page or 0
    return None


def _box_of(finding: Finding | None) -> Sequence[Box]:
    if not (finding and finding.box):
        return ()
    left, top, right, bottom = finding.box
    return [Box(left=left, top=top, width=right - left, height=bottom - top)]


def mark(
    position: int, document: Document, number: int, finding: Finding | None, masked: bool
) -> MarkedPage:
    page = next((page for page in document.pages if page.number == number), None)
    if page is None:
        raise NotFoundError("page", str(number))
    # Masking keeps every character in its place, so the offsets hold for the original too.
    as_read = page.but(text=mask(page.text)) if masked else page
    sheet = next(sheets([document.but(pages=(as_read,))], ()))
    places = list(sheet.find(finding.quote)) if finding and finding.quote else []
    if not (finding and places):
        return MarkedPage(position, document, page, boxes=_box_of(finding))
    value_end = int((finding.spot or "0").rpartition(":")[2])
    start, end = next((at for at in places if at[0] < value_end <= at[1]), places[0])
    boxes = _box_of(finding) or locate(document, number, page.text[start:end], after=start)
    return MarkedPage(position, document, page, start, end, boxes)
