"""Loads CSV and XLSX files into a SQLite database in memory."""

import functools
import re
import sqlite3
from collections.abc import Collection
from contextlib import closing
from pathlib import PurePath
from typing import NamedTuple

from analysts.documents.formats import XLSX, media_type
from analysts.documents.tables import Table, read_table
from analysts.tools.columns import Column
from threads.errors import InputError

_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


class Loaded(NamedTuple):
    image: bytes
    """The database, serialised."""
    notes: tuple[str, ...]
    """What a reader of the results must know about how the cells were read."""


@functools.lru_cache(maxsize=4)
def load(files: tuple[tuple[str, bytes], ...], decimal_mark: str | None) -> Loaded:
    """A table for each CSV file and each sheet. `files` are names with their content."""
    notes: list[str] = []
    names: set[str] = set()
    with closing(sqlite3.connect(":memory:")) as connection:
        for file, data in files:
            tables = read_table(file, data)
            # A workbook's numbers reach us with decimal points, whatever its locale.
            mark = "." if media_type(file, data) == XLSX else decimal_mark
            for table in tables:
                name = _name(table.name if len(tables) > 1 else PurePath(file).stem, names)
                names.add(name)
                try:
                    notes += _add(connection, name, table, mark)
                except sqlite3.Error as error:
                    raise InputError(f"Cannot load {file} as a table: {error}.") from None
        connection.commit()
        return Loaded(connection.serialize(), tuple(dict.fromkeys(notes)))


def _name(title: str, taken: Collection[str]) -> str:
    """A name that needs no quotes, unless it is a keyword."""
    stem = "_".join(re.findall(r"[^\W_]+", title.lower())) or "data"
    if stem[0].isdigit() or stem.startswith("sqlite"):
        stem = f"t_{stem}"
    name, copy = stem, 1
    while name in taken:
        copy += 1
        name = f"{stem}_{copy}"
    return name


def _add(connection: sqlite3.Connection, name: str, table: Table, mark: str | None) -> list[str]:
    columns = [Column([row.cells[at] for row in table.rows]) for at in range(len(table.header))]
    proven = {column.decimal_mark for column in columns} - {None}
    if mark is None and len(proven) == 1:
        mark = proven.pop()
    typed = {title: column.typed(mark) for title, column in zip(table.header, columns, strict=True)}
    declared = ", ".join(f"{_quoted(title)} {column.type}" for title, column in typed.items())
    connection.execute(f"CREATE TABLE {_quoted(name)} ({declared})")
    connection.executemany(
        f"INSERT INTO {_quoted(name)} VALUES ({', '.join('?' * len(typed))})",
        (
            [column.values.get(cell) for column, cell in zip(typed.values(), cells, strict=True)]
            for _, cells in table.rows
        ),
    )
    notes = [f"{name}.{title} {column.note}." for title, column in typed.items() if column.note]
    if table.rows and _TOTAL.fullmatch(next(filter(None, table.rows[-1].cells), "")):
        notes.append(f"The last row of {name} looks like a total. Leave it out of sums.")
    return [*table.warnings, *notes]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
