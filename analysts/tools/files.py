"""The files that tools make. They belong to the case."""

import hashlib
import itertools
import mimetypes
import re
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path, PurePosixPath

from analysts.documents.formats import DOCX, XLSX
from threads.errors import InputError
from threads.records import Value

MAX_FILES = 200
MAX_BYTES = 200_000_000
"""Of all of a case's files together. Each run of code is given a copy of them."""
PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
LONGEST_NAME = 240
_KNOWN = {".docx": DOCX, ".md": "text/markdown", ".webp": "image/webp", ".xlsx": XLSX}


class File(Value):
    """A file that a tool made."""

    name: str
    """Its path inside `/mnt/data`."""
    media_type: str
    """Going by its name alone."""
    size: int
    sha256: str
    persona: str
    tool: str

    @property
    def is_picture(self) -> bool:
        return self.media_type in PICTURES

    @classmethod
    def of(cls, name: str, data: bytes, persona: str, tool: str) -> "File":
        suffix = PurePosixPath(name).suffix.lower()
        return cls(
            name=name,
            media_type=_media_types().get(suffix, "application/octet-stream"),
            size=len(data),
            sha256=hashlib.sha256(data).hexdigest(),
            persona=persona,
            tool=tool,
        )


def is_plain(name: str) -> bool:
    """Whether a file of this name stays in sight, and inside the folder that it is saved in."""
    return (
        name.isprintable()
        and len(name.encode()) <= LONGEST_NAME
        and not set(name) & set('\\:*?"<>|')
        and all(part.strip() and not part.strip().startswith(".") for part in name.split("/"))
    )


def named(kind: str, title: str, suffix: str) -> str:
    """Such as `report-heat-pumps.md`."""
    return "-".join([kind, *re.findall(r"\w+", title.lower())])[:60].rstrip("-") + suffix


def numbered(name: str) -> Iterator[str]:
    """`a.png`, `a-2.png`, `a-3.png` and so on."""
    path = PurePosixPath(name)
    yield name
    yield from (str(path.with_stem(f"{path.stem}-{number}")) for number in itertools.count(2))


def free_name(name: str, taken: Collection[object]) -> str:
    return next(each for each in numbered(name) if each not in taken)


def save(folder: Path, name: str, data: bytes) -> Path:
    """Write a file under `folder`. Nothing there is replaced: a name in use gets a number."""
    try:
        return _save(folder.expanduser(), name, data)
    except OSError as error:
        raise InputError(
            f"{name} cannot be saved in {folder}: {error.strerror}. Choose another folder."
        ) from None


def _save(folder: Path, name: str, data: bytes) -> Path:
    *parents, last = name.split("/")
    for parent in parents:
        places = (folder / each for each in numbered(parent))
        folder = next(p for p in places if not p.is_symlink() and (p.is_dir() or not p.exists()))
    folder.mkdir(parents=True, exist_ok=True)
    paths = (folder / each for each in numbered(last))
    return next(p for p in paths if create(p, data) or (p.is_file() and p.read_bytes() == data))


def create(path: Path, content: bytes) -> bool:
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        return False
    return True


@cache
def _media_types() -> dict[str, str]:
    """Python's own table, which unlike the system's is the same on every machine."""
    return mimetypes.MimeTypes().types_map[True] | _KNOWN
