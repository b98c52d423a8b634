"""A document as analysts see it: numbered pages of text, and what could not be read."""

from pydantic import Field

from threads.records import Value


class Page(Value):
    number: int
    text: str
    unread: str | None = None
    """Why this page could not be read, if it could not."""
    scanned: bool = False
    """The page is a picture. Its text, if any, came from OCR."""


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
