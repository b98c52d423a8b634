"""Refuse a PDF for what its structure shows, before any page is drawn.

pdfium loads a page whole before it says how much is on it, so sizes are taken with pypdf.
"""

import io
import logging
import re
from typing import Any

import pypdf
from pypdf.errors import LimitReachedError
from pypdf.generic import ArrayObject

from analysts.documents import limits
from analysts.documents.model import UnreadableError

MAX_PAGE_BYTES = 50_000_000
"""Of drawing instructions, once expanded. A detailed site plan has some 20 million."""
_STRING = re.compile(rb"(?:\(([^()]*+)\)|<([0-9a-fA-F]++)>)(?=\s*+(?:Tj|['\"(<\]\d.-]))")
_UNPRINTED = re.compile(rb"\\[0-7]{3}|[\0\\]")

logging.getLogger("pypdf").addHandler(logging.NullHandler())


def check(data: bytes) -> None:
    try:
        _check(pypdf.PdfReader(io.BytesIO(data)))
    except UnreadableError:
        raise
    except Exception:  # pdfium opens many a damaged file that pypdf does not.
        return


def _check(reader: pypdf.PdfReader) -> None:
    if "/Collection" in reader.root_object:  # Its pages are only a cover for the files inside.
        raise UnreadableError("it is a PDF portfolio. Extract its files, and give those.")
    counted: dict[int, tuple[int, int]] = {}
    characters = 0
    for page in reader.pages:
        size = 0
        for stream in _streams(page):
            if id(stream) not in counted:
                counted[id(stream)] = _measure(stream)
            size += counted[id(stream)][0]
            characters += counted[id(stream)][1]
            limits.check(size, MAX_PAGE_BYTES, "bytes of drawing on one page")
            limits.check(characters, limits.MAX_CHARACTERS, "characters")


def _streams(page: pypdf.PageObject) -> list[Any]:
    contents = page.get("/Contents", ArrayObject()).get_object()
    return [each.get_object() for each in contents] if isinstance(contents, list) else [contents]


def _measure(stream: Any) -> tuple[int, int]:
    """Its bytes once expanded, and the fewest characters that its strings can stand for."""
    try:
        content = stream.get_data()
    except LimitReachedError:
        return MAX_PAGE_BYTES + 1, 0
    stream.decoded_self = None
    if len(content) > MAX_PAGE_BYTES:
        return len(content), 0
    strings = _STRING.findall(content)
    literal = _UNPRINTED.sub(b"", b"".join(text for text, _ in strings))
    return len(content), len(literal) + sum(len(digits) for _, digits in strings) // 4
