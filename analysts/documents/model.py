"""A document as analysts see it: numbered pages of text, and what could not be read."""

from typing import NamedTuple

from pydantic import Field

from threads.records import Value


class Box(Value):
    """A rectangle on a page's image, in fractions of its width and height from the top left."""

    left: float
    top: float
    width: float
    height: float


Span = tuple[int, int, float, float, float, float]
"""The start and end of a stretch of a page's text, then the four numbers of its `Box`."""


class Page(Value):
    number: int
    text: str
    unread: str | None = None
    """Why this page could not be read, if it could not."""
    scanned: bool = False
    """The page is a picture. Its text, if any, came from OCR."""
    spans: tuple[Span, ...] = Field(default=(), repr=False)
    """Where each word lies, on a page that has an image."""
    unsure: tuple[tuple[int, int], ...] = Field(default=(), repr=False)
    """The start and end of each word that OCR read with low confidence."""
    edition: int = 0
    """Above 0 on a page that was added to its case late, and higher for each later addition."""


class Document(Value):
    name: str
    """Unique within a case: the file's name, or its path inside the case's folder."""
    sha256: str
    media_type: str = "text/plain"
    pages: tuple[Page, ...]
    warnings: tuple[str, ...] = ()
    data: bytes = Field(default=b"", exclude=True, repr=False)
    """The original file."""

    @property
    def text(self) -> str:
        return "\n\n".join(page.text for page in self.pages)


class Extracted(NamedTuple):
    """What the reader of one format found in a file."""

    pages: tuple[Page, ...]
    warnings: tuple[str, ...] = ()
    attachments: tuple[tuple[str, bytes], ...] = ()


class UnreadableError(Exception):
    """Why a file cannot be read, and the cure. Whoever knows the file's name adds it."""
