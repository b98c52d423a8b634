"""A page as a picture, and the place of a quote on it."""

from analysts.documents.formats import PDF, reading
from analysts.documents.model import Box, Document, Page
from threads.errors import InputError


def page_image(document: Document, number: int) -> bytes | None:
    """A PNG or JPEG of a PDF's page or of a picture; None for other formats."""
    _page(document, number)
    if not (document.media_type == PDF or document.media_type.startswith("image/")):
        return None
    from analysts.documents.readers import pictures

    with reading(document.name):
        if document.media_type == PDF:
            from analysts.documents.readers.pdf import pages as pdf

            return pictures.encode(pdf.render_page(document.data, number))
        return pictures.encode(pictures.open_frame(document.data, number))


def locate(document: Document, number: int, quote: str, *, after: int = 0) -> list[Box]:
    """Where the quote stands on the page's image, spacing aside. Empty if it is not there.

    It is looked for from the offset `after` in the page's text.
    """
    page = _page(document, number)
    if document.media_type == PDF and not page.spans and page.text:
        from analysts.documents.readers.pdf import pages as pdf

        with reading(document.name):
            page = pdf.text_layer(document.data, number)
    from analysts.documents.page.layout import boxes_of

    return boxes_of(quote, page.text, page.spans, after)


def _page(document: Document, number: int) -> Page:
    for page in document.pages:
        if page.number == number:
            return page
    raise InputError(f"{document.name} has no page {number}: it has {len(document.pages)}.")
