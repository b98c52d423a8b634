"""The few statements that the store needs, compiled once and run on the driver's cursor.

A case makes about a hundred of them, and SQLAlchemy's own execution would be most of their cost.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from importlib import import_module
from typing import Any

from sqlalchemy import ClauseElement, ColumnElement, Connection, Executable, Table, bindparam

Row = Mapping[str, Any]

_compiled: dict[Hashable, str] = {}


class Transaction:
    """Work inside one open transaction. Keyword filters test columns for equality."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.cursor = connection.connection.cursor()
        self.dialect = connection.dialect.name

    def find(self, table: Table, *, lock: bool = False, **where: object) -> list[Row]:
        """Matching rows, oldest first. `lock` holds them against other writers until the end."""

        def build() -> ClauseElement:
            query = table.select().where(*_equal(table, where)).order_by(*table.primary_key)
            return query.with_for_update() if lock else query

        self.cursor.execute(self._sql(("find", table, lock, *where), build), _filters(where))
        names = table.columns.keys()
        return [dict(zip(names, row, strict=True)) for row in self.cursor.fetchall()]

    def insert(self, table: Table, *rows: Row) -> bool:
        """Add the rows that are not there yet, and say whether any was new."""
        if not rows:
            return False

        def build() -> ClauseElement:
            insert = import_module(f"sqlalchemy.dialects.{self.dialect}").insert
            statement: ClauseElement = insert(table).inline().on_conflict_do_nothing()
            return statement

        self.cursor.executemany(self._sql(("insert", table, *rows[0]), build, rows[0]), rows)
        return self.cursor.rowcount > 0

    def update(self, table: Table, where: Row, /, **values: object) -> bool:
        def build() -> ClauseElement:
            return table.update().where(*_equal(table, where))

        sql = self._sql(("update", table, tuple(where), *values), build, values)
        self.cursor.execute(sql, values | _filters(where))
        return self.cursor.rowcount > 0

    def delete(self, table: Table, **where: object) -> bool:
        def build() -> ClauseElement:
            return table.delete().where(*_equal(table, where))

        self.cursor.execute(self._sql(("delete", table, *where), build), _filters(where))
        return self.cursor.rowcount > 0

    def query(self, statement: Executable) -> list[Row]:
        """Run anything richer through SQLAlchemy."""
        result = self.connection.execute(statement)
        return [dict(row) for row in result.mappings()] if result.returns_rows else []

    def _sql(
        self, shape: Hashable, build: Callable[[], ClauseElement], columns: Iterable[str] = ()
    ) -> str:
        key = (self.dialect, shape)
        if key not in _compiled:
            _compiled[key] = str(build().compile(self.connection, column_keys=list(columns)))
        return _compiled[key]


def _equal(table: Table, names: Iterable[str]) -> list[ColumnElement[bool]]:
    return [table.c[name] == bindparam(f"is_{name}") for name in names]


def _filters(where: Row) -> dict[str, object]:
    return {f"is_{name}": value for name, value in where.items()}
