"""Connections on which the database itself refuses to write, with limits on time and size."""

import importlib.util
import itertools
import re
import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from analysts.tools.output import clip
from threads.errors import InputError, require_extra
from threads.secrets import redact

MAX_ROWS = 200
MAX_VALUE = 1_000
_CONNECT_SECONDS = 10

Source = URL | Path | bytes
"""A server, a SQLite file, or a serialised SQLite database, which is opened in memory."""


class Rows(NamedTuple):
    columns: list[str]
    rows: list[list[str]]
    """One more than `MAX_ROWS` where there are more."""


class ReadOnlyDatabase(ABC):
    """An open connection. Each dialect has a subclass, since each is made read-only its own way."""

    def __init__(self, connection: Connection, seconds: float) -> None:
        self.connection = connection
        self._driver: Any = connection.connection.driver_connection
        self._restrict(seconds)

    @abstractmethod
    def select(self, query: str) -> Rows: ...

    @abstractmethod
    def plan(self, query: str) -> list[str]:
        """The planner's steps. The query is not run."""

    @abstractmethod
    def _restrict(self, seconds: float) -> None: ...


class _SQLite(ReadOnlyDatabase):
    _READS = frozenset(
        {
            sqlite3.SQLITE_SELECT,
            sqlite3.SQLITE_READ,
            sqlite3.SQLITE_FUNCTION,
            sqlite3.SQLITE_RECURSIVE,
        }
    )
    _PRAGMAS = re.compile(r"(table|index)_(x?info|list)|foreign_key_list|data_version", re.I)

    def _restrict(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self._driver.execute("PRAGMA query_only = ON")
        self._driver.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        self._driver.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 1_000_000)
        self._driver.set_progress_handler(lambda: time.monotonic() > deadline, 1_000)
        self._driver.set_authorizer(self._authorize)
        self._driver.text_factory = lambda text: text.decode(errors="replace")

    def _authorize(self, action: int, subject: str | None, *_: str | None) -> int:
        allowed = (
            action in self._READS
            or (action == sqlite3.SQLITE_PRAGMA and self._PRAGMAS.fullmatch(subject or ""))
            # SQLite asks this when it first opens a virtual table such as json_each.
            or (action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master")
        )
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY

    def select(self, query: str) -> Rows:
        with closing(self._driver.execute(query)) as cursor:
            return _rows(_names(cursor), cursor)

    def plan(self, query: str) -> list[str]:
        return [step[-1] for step in self._driver.execute(f"EXPLAIN QUERY PLAN {query}")]


class _PostgreSQL(ReadOnlyDatabase):
    def _restrict(self, seconds: float) -> None:
        run = self._driver.execute
        run("SET TRANSACTION READ ONLY")
        # After this first query, the server lets nothing make the transaction writable.
        run("SELECT set_config('statement_timeout', %s, true)", [str(int(seconds * 1000) or 1)])
        # A superuser's functions reach the server's files even in a read-only transaction.
        run(
            "SELECT set_config('row_security', 'off', true), set_config('role', rolname, true) "
            "FROM pg_roles WHERE rolname = 'pg_read_all_data' "
            "AND current_setting('is_superuser') = 'on'"
        )

    def _columns(self, query: str) -> list[str]:
        """A cursor can be declared only for one statement, and only for a query."""
        with self._driver.cursor("described") as cursor:
            return _names(cursor.execute(query))

    def select(self, query: str) -> Rows:
        columns = self._columns(query)
        if not columns:
            return Rows([], [])
        # The server shortens the values, and one fetch keeps all the work under one time limit.
        aliases = [f"c{number}" for number in range(len(columns))]
        values = ", ".join(f"left({alias}::text, {MAX_VALUE + 1})" for alias in aliases)
        with self._driver.cursor("shortened") as cursor:
            cursor.execute(f"SELECT {values} FROM ({query}\n) AS q({', '.join(aliases)})")
            return _rows(columns, cursor.fetchmany(MAX_ROWS + 1))

    def plan(self, query: str) -> list[str]:
        self._columns(query)
        return [step for (step,) in self._driver.execute(f"EXPLAIN (ANALYZE false) {query}")]


class _MySQL(ReadOnlyDatabase):
    # A read-only transaction still allows SET GLOBAL, KILL and writing a result to a file.
    _QUERY = re.compile(r"(?:[\s(]|--\s[^\n]*\n)*+(?:SELECT|WITH)\b", re.I)
    _TO_FILE = re.compile(r"(?:OUT|DUMP)FILE\b", re.I)

    def _restrict(self, seconds: float) -> None:
        with self._driver.cursor() as cursor:
            if "mariadb" in self._driver.get_server_info().lower():
                cursor.execute("SET max_statement_time = %s", [seconds])
            else:
                cursor.execute("SET max_execution_time = %s", [int(seconds * 1000) or 1])
            cursor.execute("SET sql_select_limit = %s", [MAX_ROWS + 1])
            cursor.execute("SET SESSION TRANSACTION READ ONLY")
            cursor.execute("START TRANSACTION READ ONLY")

    def select(self, query: str) -> Rows:
        return self._run("", query)

    def plan(self, query: str) -> list[str]:
        columns, steps = self._run("EXPLAIN ", query)
        return [" | ".join(step) for step in (columns, *steps)]

    def _run(self, prefix: str, query: str) -> Rows:
        if not self._QUERY.match(query) or self._TO_FILE.search(query):
            raise InputError("The database is read-only. Send one SELECT, with no INTO.")
        with self._driver.cursor(importlib.import_module("pymysql.cursors").SSCursor) as cursor:
            cursor.execute(prefix + query)
            return _rows(_names(cursor), cursor)


@contextmanager
def read_only(source: Source, seconds: float) -> Iterator[ReadOnlyDatabase]:
    """Nothing is ever committed. Whatever the database objects to comes out as `InputError`."""
    engine, dialect = _server(source, seconds) if isinstance(source, URL) else _sqlite(source)
    started = None
    try:
        with engine.connect() as connection:
            started = time.monotonic()
            yield dialect(connection, seconds)
    except (SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        cause = str(error.orig if isinstance(error, DBAPIError) else error).strip()
        if started is None:
            cause = " ".join(redact(cause, [engine.url.password or ""]).split())
            message = f"The database cannot be opened ({cause}). Check the setting `database`."
        elif time.monotonic() - started >= seconds:
            message = f"The query was stopped at the time limit of {seconds:g} seconds."
        else:
            message = f"The database, which takes one read-only query, refused: {cause}"
        raise InputError(clip(message, 2_000)) from None


def _sqlite(source: Path | bytes) -> tuple[Engine, type[ReadOnlyDatabase]]:
    def connect() -> sqlite3.Connection:
        if isinstance(source, Path):
            return sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)
        connection = sqlite3.connect(":memory:")
        connection.deserialize(source)
        return connection

    return create_engine("sqlite://", creator=connect, poolclass=NullPool), _SQLite


def _server(url: URL, seconds: float) -> tuple[Engine, type[ReadOnlyDatabase]]:
    """The driver is our choice, because the limit to one statement depends on it."""
    options: dict[str, float] = {"connect_timeout": _CONNECT_SECONDS}
    dialect: type[ReadOnlyDatabase]
    match url.get_backend_name():
        case "postgresql" | "postgres":
            require_extra("postgres", "Querying PostgreSQL", "psycopg")
            dialect, driver = _PostgreSQL, "postgresql+psycopg"
        case "mysql" | "mariadb":
            if not importlib.util.find_spec("pymysql"):
                raise InputError("Querying MySQL needs its driver. Run `pip install pymysql`.")
            dialect, driver = _MySQL, "mysql+pymysql"
            options["read_timeout"] = seconds + 5
        case other:
            raise InputError(
                f"A {other} database cannot be held read-only here. "
                "Use SQLite, PostgreSQL, MySQL or MariaDB, or export the tables as CSV."
            )
    engine = create_engine(url.set(drivername=driver), poolclass=NullPool, connect_args=options)
    return engine, dialect


def _names(cursor: Any) -> list[str]:
    return [column[0] for column in cursor.description or ()]


def _rows(columns: list[str], rows: Iterable[Sequence[object]]) -> Rows:
    return Rows(columns, [list(map(_shown, row)) for row in itertools.islice(rows, MAX_ROWS + 1)])


def _shown(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bytes():
            return f"[{len(value):,} bytes]"
        case float():
            # Fifteen digits, as SQLite and spreadsheets show, hide the noise of binary sums.
            return f"{value:.15g}"
        case _:
            return clip(str(value), MAX_VALUE)
