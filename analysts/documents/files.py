"""Gather a case's documents from files and folders."""

import re
import stat
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from analysts.documents import limits
from analysts.documents.formats import read_bytes, reading, unread_document, with_unique_names
from analysts.documents.model import Document, UnreadableError
from analysts.documents.pacing import reporting, side_by_side
from analysts.documents.text import clean
from threads.errors import InputError

JUNK = re.compile(r"\..*|~\$.*|(eh)?thumbs\.db|desktop\.ini|__macosx|icon\r|.*:zone\.identifier")
_PICTURES = re.compile(r"\.(avif|bmp|gif|hei[cf]|jpe?g|png|tiff?|webp)", re.I)


class ListedFile(NamedTuple):
    path: Path
    name: str
    named_directly: bool


def read_paths(
    paths: Sequence[str | Path], *, on_progress: Callable[[str], None] | None = None
) -> list[Document]:
    """Every document in these files and folders, in a stable order and with unique names.

    `on_progress` is told of slow pages, as in "Reading scan.pdf, page 2 of 9", from any thread.
    """
    files: dict[Path, ListedFile] = {}
    for given in paths:
        for file in listed_files(given):
            files.setdefault(file.path, file)
    with reading("this case"):
        limits.check(len(files), limits.MAX_FILES, "files")
        limits.check(sum(map(_size, files)), limits.MAX_CASE_BYTES, "bytes")
    uses = Counter(file.name for file in files.values())

    def read(file: ListedFile) -> list[Document]:
        name = _longer_name(file) if uses[file.name] > 1 else file.name
        with reporting(clean(name), on_progress):
            return _documents(file, name)

    read_files = side_by_side(read, files.values(), slow=_is_picture)
    return with_unique_names(chain.from_iterable(read_files))


def _is_picture(file: ListedFile) -> bool:
    return bool(_PICTURES.fullmatch(file.path.suffix))


def listed_files(given: str | Path) -> list[ListedFile]:
    with reading(str(given) or "''"):
        try:
            path = Path(given).expanduser().absolute()
            if not (given and stat.S_ISDIR(path.stat().st_mode)):
                _check_file(path)
                return [ListedFile(path, path.name, True)]
        except (OSError, ValueError) as error:
            raise _unopened(error) from error
        found = list(islice(_walk(path, set()), limits.MAX_FILES + 1))
        limits.check(len(found), limits.MAX_FILES, "files")
        if not found:
            raise UnreadableError("the folder is empty. Put the case's files in it.")
        if found == [path]:
            raise UnreadableError("the folder cannot be listed. Check its permissions.")
        return [ListedFile(file, file.relative_to(path).as_posix(), False) for file in found]


def _walk(path: Path, seen: set[Path]) -> Iterator[Path]:
    """The files under `path`. What cannot be listed is given as a file, to be reported unread."""
    try:
        entries = sorted(path.iterdir(), key=natural_order)
    except OSError:
        yield path
        return
    if (real := path.resolve()) not in seen:
        seen.add(real)
        for entry in entries:
            if not JUNK.fullmatch(entry.name.lower()):
                yield from _walk(entry, seen)


def natural_order(path: Path) -> tuple[str, str]:
    """Puts page2 before page10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.casefold()), path.name


def _longer_name(file: ListedFile) -> str:
    return "/".join(file.path.parts[1:][-file.name.count("/") - 2 :])


def _size(path: Path) -> int:
    """The bytes that reading this file will load."""
    try:
        return _check_file(path)
    except (OSError, UnreadableError):
        return 0


def _check_file(path: Path) -> int:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise UnreadableError("it is not a regular file. Save its content to a file first.")
    limits.check(status.st_size, limits.MAX_FILE_BYTES, "bytes")
    return status.st_size


def _unopened(error: Exception) -> UnreadableError:
    if isinstance(error, FileNotFoundError):
        return UnreadableError("no such file or folder. Check the path.")
    cause = error.strerror if isinstance(error, OSError) else error
    return UnreadableError(f"{str(cause).lower()}. Check the path and its permissions.")


def _documents(file: ListedFile, name: str) -> list[Document]:
    data = b""
    try:
        with reading(name):
            try:
                _check_file(file.path)
                data = file.path.read_bytes()
            except OSError as error:
                raise _unopened(error) from error
        return read_bytes(name, data)
    except InputError as error:
        if file.named_directly:
            raise
        return [unread_document(name, data, error)]
