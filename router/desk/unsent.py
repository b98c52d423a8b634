"""Rescues the text of a form that came after its session had ended. Its files are never kept."""

from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import parse_qsl

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import Request

from router.accounts.sessions import UnsentForm
from threads.records import encodable

MOST_BYTES = 1_000_000
"""Anyone can send a form, so little of one is held in memory."""
_NEVER_KEPT = ("csrf", "key", "password")


async def read(request: Request) -> UnsentForm | None:
    kind, options = parse_options_header(request.headers.get("content-type"))
    parts = _Parts()
    with suppress(FormParserError, ValueError):
        if kind == b"multipart/form-data":
            parser = parts.parser(options.get(b"boundary", b""))
            async for chunk in request.stream():
                parser.write(chunk)
        else:
            body = bytearray()
            async for chunk in request.stream():
                body += parts.counted(chunk)
            parts.typed.update(parse_qsl(body.decode(errors="replace")))
        return of(parts.typed, had_files=parts.had_files)
    return UnsentForm(typed={}, is_too_long=True) if parts.size > MOST_BYTES else None


def of(typed: Mapping[str, str], *, had_files: bool) -> UnsentForm | None:
    """None for what no page of the desk sent."""
    if "csrf" not in typed:
        return None
    kept = {
        encodable(name): encodable(text).replace("\r\n", "\n")
        for name, text in typed.items()
        if not name.endswith(_NEVER_KEPT)
    }
    if sum(len(name) + len(text) for name, text in kept.items()) > MOST_BYTES:
        return UnsentForm(typed={}, is_too_long=True)
    return UnsentForm(typed=kept, had_files=had_files)


def explain(form: UnsentForm) -> str:
    if form.is_too_long:
        advice = "Its text was too long to keep. Your browser’s Back button may still have it."
    elif form.had_files:
        advice = "What you typed is kept here. Choose the files again, and send it once more."
    else:
        advice = "What you typed is kept here. Look it over, and send it once more."
    return f"Your session had ended, so nothing was saved. {advice}"


class _Parts:
    """Starlette's reader would write a stranger's files to disk."""

    def __init__(self) -> None:
        self.typed: dict[str, str] = {}
        self.had_files = False
        self.size = 0
        self._begin()

    def counted(self, data: bytes) -> bytes:
        self.size += len(data)
        if self.size > MOST_BYTES:
            raise ValueError("The form is too long.")
        return data

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_part_begin": self._begin,
                "on_header_value": self._on_header,
                "on_header_end": self._after_header,
                "on_part_data": self._on_data,
                "on_part_end": self._end,
            },
        )

    def _begin(self) -> None:
        self._header, self._text = bytearray(), bytearray()
        self._names: dict[bytes, bytes] = {}

    def _on_header(self, data: bytes, start: int, end: int) -> None:
        self._header += self.counted(data[start:end])

    def _after_header(self) -> None:
        self._names |= parse_options_header(bytes(self._header))[1]
        self._header.clear()

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        if b"filename" not in self._names:
            self._text += self.counted(data[start:end])

    def _end(self) -> None:
        if b"filename" in self._names:
            self.had_files |= bool(self._names[b"filename"])
        else:
            name = self._names.get(b"name", b"").decode(errors="replace")
            self.typed[name] = self._text.decode(errors="replace")
