"""Reads a list with a case on each row: CSV, TSV, XLSX or JSONL."""

import json
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from analysts.documents.tables import read_table
from analysts.documents.text import clean
from threads.errors import InputError

COLUMNS = ("id", "text", "path", "goal")
_JSON_LINES = (".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", ".xlsx", *_JSON_LINES)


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
