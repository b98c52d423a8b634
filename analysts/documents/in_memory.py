"""Documents from bytes and from file objects, which need never touch a disk."""

from collections.abc import Callable, Sequence
from pathlib import PureWindowsPath
from typing import Protocol, runtime_checkable

from analysts.documents import limits
from analysts.documents.formats import read_bytes, reading
from analysts.documents.model import Document, UnreadableError
from analysts.documents.pacing import reporting
from analysts.documents.text import clean

UNNAMED = "document"
_CHUNK = 1 << 20


@runtime_checkable
class Readable(Protocol):
    def read(self, size: int, /) -> bytes | str: ...


Content = bytes | bytearray | memoryview | Readable
InMemory = Content | tuple[str, Content]
"""Content alone, or with its name."""


def is_in_memory(given: object) -> bool:
    match given:
        case tuple((str(), content)):
            return isinstance(content, Content)
    return isinstance(given, Content)


def read_in_memory(
    given: Sequence[InMemory], on_progress: Callable[[str], None] | None = None
) -> list[Document]:
    """A file object is read from where it stands, and is left open."""
    files: list[tuple[str, bytes]] = []
    with reading("this case"):
        limits.check(len(given), limits.MAX_FILES, "files")
        for each in given:
            name, content = each if isinstance(each, tuple) else (_name(each), each)
            with reading(name := clean(name).strip() or UNNAMED):
                files.append((name, _bytes(content)))
            limits.check(sum(len(data) for _, data in files), limits.MAX_CASE_BYTES, "bytes")
    documents = []
    for name, data in files:
        with reporting(name, on_progress):
            documents += read_bytes(name, data)
    return documents


def _name(content: Content) -> str:
    """An upload's `filename`, or the last part of a file's own name."""
    name = getattr(content, "filename", None) or getattr(content, "name", None)
    return PureWindowsPath(name).name if isinstance(name, str) else UNNAMED


def _bytes(content: Content) -> bytes:
    if not isinstance(content, Readable):
        return bytes(content)
    data = bytearray()
    try:
        # A socket or a pipe may give less than it is asked for.
        while (chunk := content.read(_CHUNK)) not in (b"", ""):
            if not isinstance(chunk, bytes | str):
                raise UnreadableError("its read() gives no bytes. Read it first, and pass those.")
            data += chunk.encode(errors="replace") if isinstance(chunk, str) else chunk
            limits.check(len(data), limits.MAX_FILE_BYTES, "bytes")
    except (OSError, ValueError) as error:
        cause = type(error).__name__
        raise UnreadableError(f"its read() raised {cause}. Pass it open, in the mode rb.") from None
    if not data:
        raise UnreadableError("it is empty, or was read to its end before. Call seek(0) on it.")
    return bytes(data)
