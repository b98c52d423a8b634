"""Tools that answer questions from a database or a spreadsheet, and can change neither."""

import asyncio
import csv
import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Inspector, inspect, make_url
from sqlalchemy.exc import ArgumentError
from sqlalchemy.types import NullType

from analysts.documents import limits
from analysts.documents.formats import XLSX, reading
from analysts.documents.model import Document
from analysts.tools import charts, spreadsheets
from analysts.tools.context import ToolContext, ToolError
from analysts.tools.databases import MAX_ROWS, ReadOnlyDatabase, Rows, Source, read_only
from analysts.tools.declaration import tool
from analysts.tools.files import free_name, named
from analysts.tools.output import MAX_OUTPUT, clip
from analysts.tools.queries import Query
from threads.errors import InputError

_Noted = tuple[Source, Sequence[str]]
"""A database to open, and notes on how it was loaded."""
_DECIMAL_MARKS = {None: None, "point": ".", "comma": ","}
_SYSTEM_SCHEMAS = ("information_schema", "pg_catalog")


def _check(settings: Mapping[str, str]) -> None:
    """Without the setting, the tables are the case's own files, which are not known yet."""
    seconds = _seconds(settings)
    _decimal_mark(settings)
    if settings.get("database"):
        source, _ = _source(settings, ())
        with read_only(source, seconds) as database:
            _tables(inspect(database.connection))


@tool(check=_check)
def list_tables(context: ToolContext) -> str:
    """List the database's tables and views, and say which SQL dialect it speaks."""
    with _opened(context) as (database, notes):
        names = ", ".join(_tables(inspect(database.connection))) or "none"
        return clip(f"Dialect: {database.connection.dialect.name}\nTables: {names}") + notes


@tool(check=_check)
def table_schema(context: ToolContext, table: str) -> str:
    """Show a table's columns, keys and first rows.

    Args:
        table: Its name, as list_tables shows it.
    """
    with _opened(context) as (database, notes):
        inspector = inspect(database.connection)
        tables = _tables(inspector)
        loosely = {_loose(name): name for name in tables}
        name = table if table in tables else loosely.get(_loose(table))
        if name is None:
            raise ToolError(clip(f"There is no table {table}. There are: {', '.join(tables)}."))
        text = f"{name} (\n  " + ",\n  ".join(_definition(inspector, *tables[name])) + "\n)"
        try:
            text += f"\nFirst rows:\n{_table(database.select(f'SELECT * FROM {name} LIMIT 3'))}"
        except database.connection.dialect.loaded_dbapi.Error:
            text += "\nIts rows cannot all be read. Query only the columns that you need."
        return clip(text) + notes


@tool(check=_check)
def check_query(context: ToolContext, query: str) -> str:
    """Have the database check and plan a query without running it.

    Args:
        query: One SELECT statement.
    """
    with _opened(context) as (database, _):
        return clip("\n".join(["The query is valid. Its plan:", *database.plan(_bare(query))]))


@tool(check=_check)
async def run_query(context: ToolContext, query: str) -> str:
    """Run a read-only query and get up to 200 rows. Count and sum in SQL.

    Args:
        query: One SELECT statement.
    """
    ran, told = await asyncio.to_thread(_run, context, query)
    await ran.keep(context)
    return told


@tool(check=_check)
async def chart_query(context: ToolContext, query: str, kind: charts.Kind, title: str) -> str:
    """Draw a query's rows as a chart, if the user asks for one.

    Args:
        query: One SELECT statement: a column of labels, then one or more columns of numbers.
        title: What the chart shows.
    """
    ran, told = await asyncio.to_thread(_run, context, query)
    picture = await asyncio.to_thread(charts.draw, ran, kind, title)
    name = free_name(named("chart", title, ".png"), context.files.names())
    context.files.write(name, picture)
    await ran.keep(context)
    return f"Saved the chart as {name}. Its rows:\n{told}"


def _run(context: ToolContext, query: str) -> tuple[Query, str]:
    """The query with its rows, and what the model is told of them."""
    with _opened(context) as (database, notes):
        found = database.select(sql := _bare(query))
    # As one table, since a column's heading may be all that marks an account number.
    table = io.StringIO()
    csv.writer(table).writerows([found.columns, *found.rows[:MAX_ROWS]])
    columns, *rows = csv.reader(io.StringIO(context.masked(table.getvalue())))
    is_cut = len(found.rows) > MAX_ROWS
    ran = Query(sql=context.masked(sql), columns=columns, rows=rows, is_cut=is_cut)
    return ran, _table(found) + notes


@contextmanager
def _opened(context: ToolContext) -> Iterator[tuple[ReadOnlyDatabase, str]]:
    try:
        source, notes = _source(context.settings, context.documents)
        with read_only(source, _seconds(context.settings)) as database:
            yield database, clip("".join(f"\nNote: {note}" for note in notes), 2_000)
    except InputError as error:
        raise ToolError(str(error)) from None


def _source(settings: Mapping[str, str], documents: Sequence[Document]) -> _Noted:
    address = settings.get("database", "").strip()
    if not address:
        files = [(d.name, d.data) for d in documents if d.media_type in ("text/csv", XLSX)]
        if not files:
            raise InputError(
                "There is no database. The user must give a CSV or XLSX file, "
                "or name one with --set database=PATH_OR_URL."
            )
        return spreadsheets.load(tuple(files), _decimal_mark(settings))
    # A mistyped URL must not be taken for a file, since a file's name is repeated in errors.
    if os.path.isfile(address) or not re.search(r"://|[@=]", address):  # noqa: PTH113
        return _file(address, settings)
    try:
        url = make_url(address)
        # An unescaped @ leaves the rest of the password in the host, which errors repeat.
        if "@" in f"{url.host}{url.database}" and url.get_backend_name() != "sqlite":
            raise ValueError
    except (ArgumentError, ValueError):
        raise InputError(
            "The setting `database` is neither a file nor a URL such as "
            "postgresql://user:password@host/name. In a password, write @ as %40."
        ) from None
    if url.get_backend_name() == "sqlite":
        return _file((url.database or "").removeprefix("file:"), settings)
    return url, ()


def _file(name: str, settings: Mapping[str, str]) -> _Noted:
    path = Path(name).expanduser().absolute()
    try:
        with path.open("rb") as file:
            is_sqlite = file.read(16) == b"SQLite format 3\0"
    except OSError as error:
        raise InputError(
            f"Cannot open the database {name}: {error.strerror}. Check the setting `database`."
        ) from None
    if is_sqlite:
        return path, ()
    with reading(name):
        limits.check(path.stat().st_size, limits.MAX_FILE_BYTES, "bytes")
        return spreadsheets.load(((path.name, path.read_bytes()),), _decimal_mark(settings))


def _seconds(settings: Mapping[str, str]) -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(settings.get("query_seconds", 15))) <= 3600:
            return seconds
    raise InputError("The setting `query_seconds` must be a number above 0, up to 3600.")


def _decimal_mark(settings: Mapping[str, str]) -> str | None:
    if settings.get("decimal") not in _DECIMAL_MARKS:
        raise InputError("The setting `decimal` must be `point` or `comma`.")
    return _DECIMAL_MARKS[settings.get("decimal")]


def _tables(inspector: Inspector) -> dict[str, tuple[str, str | None]]:
    """Each table and its schema, by the name that a query must use."""
    quote = inspector.dialect.identifier_preparer.quote
    schemas: list[str | None] = [None]
    postgres = inspector.dialect.name == "postgresql"
    if postgres:
        unlisted = (*_SYSTEM_SCHEMAS, inspector.default_schema_name)
        schemas += [schema for schema in inspector.get_schema_names() if schema not in unlisted]
    return {
        ".".join(map(quote, filter(None, (schema, table)))).replace("%%", "%"): (table, schema)
        for schema in schemas
        for table in sorted(
            inspector.get_table_names(schema)
            + inspector.get_view_names(schema)
            + (inspector.get_materialized_view_names(schema) if postgres else [])
        )
    }


def _definition(inspector: Inspector, table: str, schema: str | None) -> Iterator[str]:
    quote = inspector.dialect.identifier_preparer.quote
    for column in inspector.get_columns(table, schema):
        kind = column["type"]
        shown = "" if isinstance(kind, NullType) else f" {kind.compile(inspector.dialect)}"
        yield f"{quote(column['name']).replace('%%', '%')}{shown}"
    if key := inspector.get_pk_constraint(table, schema)["constrained_columns"]:
        yield f"PRIMARY KEY ({', '.join(key)})"
    for link in inspector.get_foreign_keys(table, schema):
        yield (
            f"FOREIGN KEY ({', '.join(link['constrained_columns'])}) "
            f"REFERENCES {link['referred_table']} ({', '.join(link['referred_columns'])})"
        )


def _loose(name: str) -> str:
    return re.sub(r"[\"`\[\]]", "", name).strip().casefold()


def _bare(query: str) -> str:
    """Without the code fence and the closing semicolon that models add."""
    if not 0 < len(query.strip()) <= 20_000 or "\0" in query:
        raise ToolError("Send one SELECT statement of at most 20,000 characters.")
    query = re.sub(r"\A```(?:sql)?|```\Z", "", query.strip(), flags=re.IGNORECASE)
    return re.sub(r";\s*(?:--[^\n'\"]*)?\Z", "", query.strip())


def _table(result: Rows) -> str:
    """Whole rows, as CSV, for as long as they fit."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(result.columns)
    shown = 0
    for row in result.rows[:MAX_ROWS]:
        if text.tell() > MAX_OUTPUT:
            break
        writer.writerow(row)
        shown += 1
    body = clip(text.getvalue().rstrip("\n"), 2 * MAX_OUTPUT)
    if shown < len(result.rows):
        return f"{body}\n[cut after {shown} rows: there are more. Filter or aggregate in SQL.]"
    return f"{body}\n({shown} {'row' if shown == 1 else 'rows'})"
