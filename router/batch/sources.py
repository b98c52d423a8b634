"""Finds the inputs of a batch in a folder, a glob or a list, without reading any document."""

import glob
import hashlib
import json
import os
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from pydantic import ConfigDict

from analysts.documents import Document, limits, read_paths, read_text
from analysts.documents.files import JUNK, listed_files, natural_order
from analysts.documents.formats import with_unique_names
from analysts.documents.tables import read_table
from analysts.documents.text import clean
from router.cases.index import LONGEST_NAME
from router.cases.inputs import clean_message
from threads.errors import InputError
from threads.records import Value, digest, encodable

COLUMNS = ("id", "text", "path", "goal")
_JSON_LINES = (".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", ".xlsx", *_JSON_LINES)
Source = str | Path | Sequence[str | Path]
MAX_CASES = 200_000


class Listed(NamedTuple):
    line: int
    id: str = ""
    text: str = ""
    path: str = ""
    goal: str = ""
    problem: str | None = None


class Spool:
    """Keeps texts in a temporary file until they are needed."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._lock = threading.Lock()

    def keep(self, text: str) -> Callable[[], str]:
        start, size = self._file.seek(0, os.SEEK_END), self._file.write(text.encode())
        return lambda: self._read(start, size)

    def _read(self, start: int, size: int) -> str:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size).decode()


def read_list(path: Path) -> Iterator[Listed]:
    for row in _json_rows(path) if path.suffix.lower() in _JSON_LINES else _table_rows(path):
        is_empty = not (row.text or row.path or row.problem)
        yield row._replace(problem="It has neither `text` nor `path`.") if is_empty else row


def _table_rows(path: Path) -> Iterator[Listed]:
    tables = read_table(path.name, path.read_bytes(), expect=COLUMNS)
    usable = [table for table in tables if {"text", "path"} & set(table.header)]
    if not usable:
        raise InputError(
            f"{path} has no column `text` or `path`, only {', '.join(tables[0].header[:20])}. "
            "Give that name to the column that holds each case."
        )
    if len(usable) > 1:
        raise InputError(f"{path} lists cases on {len(usable)} sheets. Put them on one.")
    for line, cells in usable[0].rows:
        yield _listed(line, dict(zip(usable[0].header, cells, strict=True)))


def _json_rows(path: Path) -> Iterator[Listed]:
    try:
        with path.open(encoding="utf-8-sig") as lines:
            yield from (_json_row(at, line) for at, line in enumerate(lines, 1) if line.strip())
    except UnicodeDecodeError:
        raise InputError(f"{path} is not in the UTF-8 encoding. Save it as UTF-8.") from None


def _json_row(line: int, text: str) -> Listed:
    try:
        given = json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        return Listed(line, problem='It is not a JSON object, such as {"text": "..."}.')
    values = {name.strip().lower(): value for name, value in given.items() if value is not None}
    for name in COLUMNS:
        if not isinstance(values.get(name, ""), str):
            return Listed(line, problem=f"Its `{name}` is not a string.")
    return _listed(line, values)


def _listed(line: int, values: dict[str, str]) -> Listed:
    return Listed(line, **{name: clean(values.get(name, "")).strip() for name in COLUMNS})


class ReadInput(Value):
    """An input that has been read, and has yet to become a case."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    goal: str | None
    name: str | None = None
    readings: tuple[Document, ...]
    files: tuple[bytes, ...]
    """Each document's original, which a document leaves out of its own JSON."""

    @property
    def documents(self) -> list[Document]:
        return [each.but(data=data) for each, data in zip(self.readings, self.files, strict=True)]


@dataclass(frozen=True, slots=True)
class Item:
    """The input of one case. A file's name need not be valid Unicode, so it is made `encodable`."""

    id: str
    source: str
    """Where a person would find it: a path, or a list's name and line."""
    path: str | None = None
    text: Callable[[], str] | None = None
    goal: str | None = None
    problem: str | None = None
    name: str | None = None
    """For its case: a folder's name, or a row's id."""

    def fingerprint(self, own: Collection[Path]) -> str:
        """Changes with its content, and not with its place or its dates."""
        if self.problem:
            raise InputError(self.problem)
        goal = self.goal and clean_message(self.goal, "goal")
        files = listed_files(self.path) if self.path else []
        if self.path and _holds_any(Path(self.path), [file.path for file in files], own):
            raise InputError(
                f"{self.path} is or holds this batch's output or database. Keep those elsewhere."
            )
        hashes = [(encodable(file.name), _sha256(file.path)) for file in files]
        return digest(goal, hashes, self.text and self.text())

    def read(self) -> ReadInput:
        documents = read_paths([self.path]) if self.path else []
        documents = with_unique_names(
            [*documents, *([read_text(self.text())] if self.text else [])]
        )
        files = tuple(document.data for document in documents)
        name = self.name and self.name[:LONGEST_NAME]
        return ReadInput(goal=self.goal, name=name, readings=tuple(documents), files=files)


def find_items(
    source: Source, goal: str | None, own: Collection[Path], spool: IO[bytes]
) -> list[Item]:
    """`own` are the batch's own files. A list's texts wait in `spool`, and not in memory."""
    given = [source] if isinstance(source, str | Path) else list(source)
    shown = " ".join(map(str, given[:3]))
    path = Path(shown).expanduser()
    try:
        if len(given) == 1 and path.suffix.lower() in SUFFIXES and path.is_file():
            if path.resolve() in own:
                raise InputError(f"{path} is both the list and an output. Choose another --out.")
            found = _from_list(path, goal, Spool(spool))
        else:
            found = _named(given, goal, own)
        items = list(islice(found, MAX_CASES + 1))
    except OSError as error:
        raise InputError(f"Cannot read {shown}: {error.strerror}. Check the path.") from None
    if not items:
        raise InputError(f"There is no case in {shown}. Give a folder, a glob or a list of cases.")
    if len(items) > MAX_CASES:
        raise InputError(f"{shown} has more than {MAX_CASES:,} cases. Split it.")
    return items


def _from_list(path: Path, goal: str | None, spool: Spool) -> Iterator[Item]:
    for row in read_list(path):
        yield Item(
            id=row.id or row.path,
            source=encodable(f"{path}:{row.line}"),
            path=str(path.parent / os.path.expanduser(row.path)) if row.path else None,  # noqa: PTH111
            text=spool.keep(row.text) if row.text else None,
            goal=row.goal or goal,
            problem=row.problem and f"{path.name}, line {row.line}: {row.problem}",
            name=row.id or (_folder_name(path.parent / row.path) if row.path else None),
        )


def _named(given: list[str | Path], goal: str | None, own: Collection[Path]) -> Iterator[Item]:
    paths = [path for each in given for path in _expand(str(each), alone=len(given) == 1)]
    paths = [path for path in dict.fromkeys(paths) if not JUNK.fullmatch(path.name.lower())]
    # `**` matches a folder and also what is in it.
    parents = {parent for folder in {path.parent for path in paths} for parent in _up(folder)}
    for path in paths:
        if path not in parents and not _is_own(path, own):
            name = _folder_name(path)
            yield Item(encodable(path.name), encodable(str(path)), str(path), goal=goal, name=name)


def _folder_name(path: Path) -> str | None:
    """A file's name says less than the people in it do."""
    return encodable(path.name) if os.path.isdir(path) else None  # noqa: PTH112


def _expand(given: str, *, alone: bool) -> list[Path]:
    path = Path(given).expanduser()
    if given and path.exists():
        return sorted(path.iterdir(), key=natural_order) if alone and path.is_dir() else [path]
    if not (matches := given and glob.glob(str(path), recursive=True)):  # noqa: PTH207
        raise InputError(f"No file or folder matches `{given}`. Check the path.")
    return sorted(map(Path, matches), key=lambda m: [*map(natural_order, _up(m)[::-1])])


def _up(path: Path) -> list[Path]:
    return [path, *path.parents]


def _is_own(path: Path, own: Collection[Path]) -> bool:
    """One of the batch's own files, or a folder that is there only to hold them."""
    real = Path(os.path.realpath(path))
    if real in own or real.parent in own:
        return True
    return any(file.parent.is_relative_to(real) for file in own if real.is_dir()) and all(
        JUNK.fullmatch(entry.name.lower()) or (not entry.is_symlink() and _is_own(entry, own))
        for entry in real.iterdir()
    )


def _holds_any(path: Path, files: list[Path], own: Collection[Path]) -> bool:
    """Whether they exist yet or not, so that a second run finds what the first did."""
    if path.is_dir() and any(file.is_relative_to(path.resolve()) for file in own):
        return True
    return any(Path(os.path.realpath(file)) in own for file in files)


def _sha256(path: Path) -> str | None:
    """None for what cannot be read. The reader will say why."""
    try:
        if not path.is_file() or path.stat().st_size > limits.MAX_FILE_BYTES:
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
