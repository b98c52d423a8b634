"""How large a file may be. Past a limit it is refused before the work starts."""

import io
import zipfile

from analysts.documents.model import UnreadableError

MAX_FILE_BYTES = 200_000_000
MAX_CASE_BYTES = 1_000_000_000
MAX_EXPANDED_BYTES = 250_000_000
MAX_CHARACTERS = 20_000_000
MAX_CELLS = 10_000_000
MAX_PAGES = 5_000
MAX_PIXELS = 80_000_000
MAX_FILES = 2_000
MAX_NESTING = 10


def check(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise too_large(limit, unit)


def too_large(limit: int, unit: str) -> UnreadableError:
    return UnreadableError(
        f"it is too large, with more than {limit:,} {unit}. Split it, or give a smaller one."
    )


def open_archive(data: bytes) -> zipfile.ZipFile:
    """`zipfile` stops at each member's declared size, so their sum bounds what can come out."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    expanded = sum(member.file_size for member in archive.infolist())
    check(expanded, MAX_EXPANDED_BYTES, "bytes once expanded")
    return archive
