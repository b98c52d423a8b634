"""Tell a file's format, and turn what its reader finds into documents."""

import hashlib
import pkgutil
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import PurePath

from analysts.documents import limits
from analysts.documents.model import Document, Extracted, Page, UnreadableError
from analysts.documents.text import clean, invisible_characters
from threads.errors import InputError

TYPED, PIPED = "text", "stdin"
"""The names of documents that came from no file."""

PDF = "application/pdf"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_ZIP = "application/zip"
_OLE = "application/x-ole-storage"
_XML_2003 = "application/vnd.ms-excel"

_SIGNATURES = {
    PDF: rb"\s*(\xef\xbb\xbf)?%PDF-\d",
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/tiff": rb"II[*+]\0|MM\0[*+]",
    "image/webp": rb"RIFF....WEBP",
    "image/avif": rb"....ftypavif",
    "image/heic": rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)",
    "image/bmp": rb"BM....\0\0\0\0",
    _ZIP: rb"PK\x03\x04",
    _OLE: rb"\xd0\xcf\x11\xe0",
    "text/rtf": rb"\{\\rtf",
}
# Many programs export a web page, or part of one, under the name of a spreadsheet.
_PROLOGUE = r"\s*+(?:(?:<\?.*?\?>|<!--.*?-->)\s*)*+"
_WEB_PAGE = re.compile(rf"{_PROLOGUE}<(?:!doctype html|html[\s>])", re.I | re.S)
_WEB_PART = re.compile(r"<(?:table|body|div|style|meta|p|h[1-6]|br)[\s>/]", re.I)
_XML_BOOK = re.compile(rf"{_PROLOGUE}<(?:ss:)?Workbook\s", re.S)
_OFFICE_SUFFIXES = (".xls", ".xlsx", ".doc", ".docx")
_SUFFIXES = {
    ".pdf": PDF,
    ".docx": DOCX,
    ".xlsx": XLSX,
    ".csv": "text/csv",
    ".tsv": "text/csv",
    ".xls": "text/csv",
    ".json": "application/json",
    ".html": "text/html",
    ".htm": "text/html",
    ".xhtml": "text/html",
    ".eml": "message/rfc822",
    ".md": "text/markdown",
}
# By name, so that each format's library loads only when it is used.
_READERS = {
    PDF: "readers.pdf.pages:read_pdf",
    DOCX: "readers.office.word:read_docx",
    XLSX: "readers.office.sheets:read_xlsx",
    "text/csv": "tables:read_csv",
    "application/json": "text:read_json",
    "text/html": "readers.web.html:read_html",
    "message/rfc822": "readers.web.mail:read_mail",
    "image": "readers.pictures:read_picture",
    "text": "text:read_plain",
}
_REFUSALS = {
    _ZIP: "it is an archive, but not a DOCX or XLSX file. Unpack it, or save it as PDF.",
    _OLE: "it is an encrypted or old-style Office file. "
    "Save it as DOCX, XLSX, EML or PDF, without a password.",
    _XML_2003: "it is an Excel 2003 XML file. Save it as XLSX or CSV.",
    "text/rtf": "it is an RTF file. Save it as DOCX or PDF.",
}


def read_text(text: str, name: str = TYPED) -> Document:
    """Text that is already in hand, as a document of one page."""
    with reading(name):
        limits.check(len(text), limits.MAX_CHARACTERS, "characters")
        data = text.encode(errors="replace")
        return _document(name, data, "text/plain", Extracted((Page(number=1, text=text),)))


def read_bytes(name: str, data: bytes) -> list[Document]:
    """The documents in one file: itself and, for an e-mail, its attachments."""
    return with_unique_names(_read(name, data, depth=0))


def _read(name: str, data: bytes, depth: int) -> list[Document]:
    with reading(name):
        limits.check(depth, limits.MAX_NESTING, "levels of attachments")
        kind = media_type(name, data)
        reader = _READERS.get(kind) or _READERS[kind.partition("/")[0]]
        read: Callable[[bytes], Extracted] = pkgutil.resolve_name(f"{__package__}.{reader}")
        found = read(data)
        documents = [_document(name, data, kind, found)]
    for attached, content in found.attachments:
        try:
            documents += _read(f"{name}/{attached}", content, depth + 1)
        except InputError as error:
            documents.append(unread_document(f"{name}/{attached}", content, error))
    return documents


def media_type(name: str, data: bytes) -> str:
    """The content decides where it can, since files are often misnamed."""
    limits.check(len(data), limits.MAX_FILE_BYTES, "bytes")
    if not data:
        raise UnreadableError("it is empty.")
    head = data[:1024]
    kind = next((kind for kind, sign in _SIGNATURES.items() if re.match(sign, head, re.S)), None)
    if kind == _ZIP:
        from analysts.documents.readers.office.package import Package

        members = Package(data).parts
        if any(member.startswith("word/document") for member in members):
            kind = DOCX
        elif "xl/workbook.xml" in members:
            kind = XLSX
    kind = kind or _text_type(PurePath(name).suffix.lower(), data[:8192])
    if kind in _REFUSALS:
        raise UnreadableError(_REFUSALS[kind])
    return kind


def _text_type(suffix: str, start: bytes) -> str:
    # Tags are ASCII, so this shows them in UTF-16 too.
    head = start.replace(b"\0", b"").decode("ascii", "ignore").lstrip()
    if _XML_BOOK.match(head):
        return _XML_2003
    if suffix in _OFFICE_SUFFIXES and head.startswith("MIME-Version:"):
        return "message/rfc822"
    if (
        _WEB_PAGE.match(head)
        or (suffix in _OFFICE_SUFFIXES and _WEB_PART.search(head))
        or (suffix != ".md" and re.match(r"<table[\s>]", head, re.I))
    ):
        return "text/html"
    return _SUFFIXES.get(suffix, "text/plain")


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn whatever goes wrong with a file into an InputError that names it."""
    try:
        yield
    except InputError:
        raise
    except UnreadableError as error:
        raise InputError(clean(f"Cannot read {name}: {error}")) from error
    except RecursionError as error:
        raise InputError(f"Cannot read {name}: it is nested too deeply. Save it as PDF.") from error
    except MemoryError as error:
        raise InputError(f"Cannot read {name}: there is too little memory. Split it.") from error
    except (ImportError, NameError) as error:
        raise InputError(clean(f"Cannot read {name}: its reader is broken ({error}).")) from error
    except Exception as error:  # Parsers raise errors of every type on a damaged file.
        raise InputError(
            clean(f"Cannot read {name}: it is corrupt or cut short. Save or export it again.")
        ) from error


def _document(name: str, data: bytes, kind: str, found: Extracted) -> Document:
    limits.check(len(found.pages), limits.MAX_PAGES, "pages")
    limits.check(sum(len(page.text) for page in found.pages), limits.MAX_CHARACTERS, "characters")
    pages = tuple(page.but(text=clean(page.text)) for page in found.pages)
    warnings = [*found.warnings, *(w for page in found.pages for w in invisible_characters(page))]
    has_content = any(page.text.strip() or page.scanned or page.unread for page in pages)
    if not (has_content or found.attachments or warnings):
        raise UnreadableError("it is empty: there is no text in it.")
    return Document(
        name=clean(name),
        sha256=hashlib.sha256(data).hexdigest(),
        media_type=kind,
        pages=pages or (Page(number=1, text=""),),
        warnings=tuple(map(clean, warnings)),
        data=data,
    )


def unread_document(name: str, data: bytes, error: InputError) -> Document:
    """Stands for a file that cannot be read, so that its case is incomplete rather than short."""
    page = Page(number=1, text="", unread=str(error))
    return _document(name, data, "application/octet-stream", Extracted((page,)))


def with_unique_names(documents: Iterable[Document]) -> list[Document]:
    named: dict[str, Document] = {}
    for document in documents:
        name, copy = document.name, 1
        while name in named:
            copy += 1
            name = f"{document.name} ({copy})"
        named[name] = document.but(name=name)
    return list(named.values())
