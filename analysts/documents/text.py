"""Plain text: decoding it, making it safe to store, and wording what was left out."""

import codecs
import json
import re
from collections.abc import Iterable
from itertools import islice

from analysts.documents import limits
from analysts.documents.model import Extracted, Page, UnreadableError

_CONTROLS = "\x00-\x08\x0e-\x1f\x7f"
_BINARY = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")
_UNSTORABLE = re.compile(f"[{_CONTROLS}\ud800-\udfff]")
# Tag characters mirror ASCII and draw nothing, except in the flags that start with U+1F3F4.
_TAGS = re.compile("(\U0001f3f4[\U000e0061-\U000e007a]{4,6}\U000e007f)|[\U000e0000-\U000e007f]+")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_EXCERPT = 200
_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
# A guess among all encodings takes a short Western text for Greek, Hebrew or Chinese.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# Programs declare these by habit, whatever they write.
_HABITUAL = ("utf-8", "windows-1252", "utf-16le", "replacement")


def decode(data: bytes, declared: str | None = None) -> str:
    import chardet
    import webencodings

    if len(data) > 4 * limits.MAX_CHARACTERS:
        raise limits.too_large(limits.MAX_CHARACTERS, "characters")
    stated = webencodings.lookup(declared or "utf-8")
    if stated and stated.name not in _HABITUAL:
        text: str = webencodings.decode(data, stated)[0]
    else:
        found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)
        text = data.decode(found["encoding"] or "utf-8", "replace")
    # Any bytes pass for UTF-16. Writing has a mark, or at least a space, a digit or a line end.
    is_noise = b"\0" in data and not data.startswith(_MARKS) and not re.search(r"[\n -~]", text)
    if (
        is_noise
        or "\0" in text
        or len(_BINARY.findall(text, 0, 10_000)) > min(len(text), 10_000) / 50
    ):
        raise UnreadableError(
            "it is a binary file (it holds NUL or control bytes) of no supported kind. "
            "Save it as PDF, DOCX, XLSX, a picture or UTF-8 text."
        )
    limits.check(len(text), limits.MAX_CHARACTERS, "characters")
    return text


def clean(text: str) -> str:
    """Text with one kind of line end, and nothing that JSON, SQL or a terminal would trip on."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return _TAGS.sub(r"\1", _UNSTORABLE.sub("\ufffd", _COLOUR_CODE.sub("", text)))


def left_out(where: str, texts: Iterable[str], kind: str = "hidden") -> tuple[str, ...]:
    """The warning about hidden or struck-out text, or none if there was no such text."""
    words = (word[0] for text in texts for word in re.finditer(r"\S+", text))
    text = " ".join(islice(words, _EXCERPT))
    excerpt = text if len(text) <= _EXCERPT else text[:_EXCERPT] + "…"
    return (f'{where}: {kind} text was left out: "{excerpt}"',) if text else ()


def invisible_characters(page: Page) -> tuple[str, ...]:
    runs = (match[0] for match in _TAGS.finditer(page.text) if not match[1])
    spelt = ("".join(chr(ord(tag) & 0x7F) for tag in run) for run in runs)
    return left_out(f"Page {page.number}", spelt)


def read_plain(data: bytes) -> Extracted:
    return Extracted((Page(number=1, text=decode(data)),))


def read_json(data: bytes) -> Extracted:
    """JSON as written, so that numbers keep their digits, with `\\u` escapes spelt out."""

    def spelt(escape: re.Match[str]) -> str:
        letters: str = json.loads(f'"{escape[0]}"')
        return letters if letters.isprintable() and not letters.isascii() else escape[0]

    text = re.sub(r"\\\\|(\\u(?!00[0-7])[0-9a-fA-F]{4})+", spelt, decode(data))
    return Extracted((Page(number=1, text=text),))
