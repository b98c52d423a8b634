"""The one reader of CSV, TSV and XLSX tables."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from analysts.documents import limits
from analysts.documents.formats import XLSX, media_type, reading
from analysts.documents.model import Extracted, Page, UnreadableError
from analysts.documents.readers.grid import Row, as_text
from analysts.documents.text import clean, decode
from threads.records import Value

_SEPARATORS = ",;\t|"
_SAMPLE_ROWS = 50
_COMMA_IN_AMOUNT = re.compile(
    r"([;\t|]\W{0,3}\d[\d.]{0,20}),(?=(?:\d{3}\.)?\d\d?\b[^,\n]{0,4}(?:[;\t|]|$))", re.M
)
_QUOTED = re.compile(r'(?<![^,;\t|\r\n ])"(?:[^"]++|"")*+"(?![^,;\t|\r\n])')
_AMOUNT = re.compile(r"\W{0,3}(\d[\d.]*,\d\d|\d{1,3}(,\d{3})+\.\d\d)\W{0,3}")


class _OpenQuoteError(UnreadableError):
    pass


class Table(Value):
    name: str
    """The sheet's name, or the file's."""
    header: tuple[str, ...]
    """Distinct names. A column that was expected is spelt as it was in `expect`."""
    rows: tuple[Row, ...]
    """Each has one cell for each column."""
    warnings: tuple[str, ...] = ()


def read_table(name: str, data: bytes, *, expect: Sequence[str] = ()) -> list[Table]:
    """The table in a CSV or TSV file, or those on a workbook's visible sheets.

    The header is the row that holds most of the `expect`ed names, whatever their case. Any of them
    may be absent, so look in `header` for the ones that you need.
    """
    with reading(name):
        kind = media_type(name, data)
        if kind == XLSX:
            from analysts.documents.readers.office.sheets import read_sheets

            sheets, warnings = read_sheets(data)
        elif kind in ("text/csv", "text/plain"):
            sheets, warnings = {name: list(_csv_rows(clean(decode(data)), expect))}, ()
        elif kind == "text/html":
            sheets, warnings = _html_rows(name, data)
        else:
            raise UnreadableError("it is not a table. Save it as CSV or XLSX.")
        tables = [_table(title, rows, expect, warnings) for title, rows in sheets.items() if rows]
        if not tables:
            raise UnreadableError("it is empty: there are no rows in it.")
        return tables


def read_csv(data: bytes) -> Extracted:
    text = decode(data)
    try:
        text = as_text(row.cells for row in _csv_rows(text, ()))
    except _OpenQuoteError as error:
        return Extracted((Page(number=1, text=text),), (f"Shown as plain text, since {error}",))
    return Extracted((Page(number=1, text=text),))


def _html_rows(name: str, data: bytes) -> tuple[dict[str, list[Row]], tuple[str, ...]]:
    from analysts.documents.readers.web.html import read_html

    found = read_html(data)
    lines = enumerate(found.pages[0].text.split("\n"), 1)
    rows = [Row(at, tuple(line.split("|"))) for at, line in lines if "|" in line]
    return {name: rows}, found.warnings


def _csv_rows(text: str, expect: Sequence[str]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CHARACTERS))
    if not text.strip(_SEPARATORS + " \r\n"):
        return iter(())
    if declared := re.match(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', text, re.I):
        return _parse(text[declared.end() :], declared[1])
    separator = _separator(text, expect)
    if _is_one_column(_sample(text, separator), separator, expect):
        rows = _parse(text, separator)
        return (Row(line, (separator.join(cells).strip(),)) for line, cells in rows)
    return _parse(text, separator)


def _separator(text: str, expect: Sequence[str]) -> str:
    """The one that sets the expected names apart or, failing that, makes the likeliest table."""
    from clevercsv import Detector

    def names(mark: str) -> int:
        rows = _sample(text, mark)
        return max((_matches(cells, expect) for _, cells in rows if len(cells) > 1), default=0)

    if expect and names(mark := max(_SEPARATORS, key=names)):
        return mark
    lines = _outline(text)
    holders = {mark: {at for at, line in enumerate(lines) if mark in line} for mark in _SEPARATORS}
    # A mark that is only in some of the lines that hold another is part of a value.
    marks = [mark for mark, held in holders.items() if not any(held < o for o in holders.values())]
    dialect = Detector().detect("\n".join(lines), delimiters=marks)
    return (dialect and dialect.delimiter) or marks[0]


def _outline(text: str) -> list[str]:
    """A file's first lines, without the marks that are plainly inside a value."""
    start = _QUOTED.sub("quoted", text[:1_000_000])[:20_000]
    if _COMMA_IN_AMOUNT.search(start):  # One in each row would look like a column's edge.
        start = _COMMA_IN_AMOUNT.sub(r"\1.", start).replace(", ", " ")
    return re.split(r"[\r\n]+", start)[:_SAMPLE_ROWS]


def _is_one_column(rows: Sequence[Row], separator: str, expect: Sequence[str]) -> bool:
    """Whether a separator in a line is part of its one value."""
    cut = [separator.join(row.cells) for row in rows if len(row.cells) > 1]
    return all(map(_AMOUNT.fullmatch, cut)) or len(rows[_header_index(rows, expect)].cells) == 1


def _sample(text: str, separator: str) -> list[Row]:
    return list(islice(_parse(text[:1_000_000], separator, whole=False), _SAMPLE_ROWS))


def _parse(text: str, separator: str, whole: bool = True) -> Iterator[Row]:
    """The rows that are not empty. In a `whole` file, quotes must pair up."""
    limits.check(text.count(separator), limits.MAX_CELLS, "cells")
    limits.check(max(text.count("\n"), text.count("\r")), limits.MAX_ROWS, "rows")
    reader = csv.reader(
        io.StringIO(text + "\n\0", newline=""),
        delimiter=separator,
        skipinitialspace=f'{separator} "' in text,
    )
    line = 1
    for cells in reader:
        if cells == ["\0"]:
            break
        if whole and cells and cells[-1].endswith("\0"):
            raise _OpenQuoteError(f"the quote on line {line} is never closed. Close or double it.")
        if "".join(cells).strip():
            yield Row(line, tuple(cells))
        line = reader.line_num + 1


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def _matches(cells: Sequence[str], expect: Sequence[str]) -> int:
    return len({*map(_key, cells)} & {*map(_key, expect)})


def _header_index(rows: Sequence[Row], expect: Sequence[str]) -> int:
    """The row with the expected names or, failing that, the first that is not a title."""
    top = rows[:_SAMPLE_ROWS]
    matches = [_matches(row.cells, expect) for row in top]
    if max(matches):
        return matches.index(max(matches))
    widths = [len(_trimmed(row.cells)) for row in top]
    usual = max(Counter(widths).most_common(), key=lambda pair: (pair[1], pair[0]))[0]
    for index, row in enumerate(top):
        filled = sum(bool(cell.strip()) for cell in row.cells)
        if filled * 2 > usual or (usual == widths[index] == 2):
            # Above a header of full width, a narrower row is a line of the title.
            below = top[index + 1 : index + 6]
            if widths[index] >= usual or not any(_is_names(r.cells, usual) for r in below):
                return index
    return 0


def _is_names(cells: Sequence[str], width: int) -> bool:
    names = _trimmed(cells)
    return len(names) == width and all(re.match(r"\s*[^\W\d]", name) for name in names)


def _trimmed(cells: Sequence[str]) -> Sequence[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def _table(name: str, rows: list[Row], expect: Sequence[str], warnings: tuple[str, ...]) -> Table:
    head, *body = rows[_header_index(rows, expect) :]
    width = len(_trimmed(head.cells))
    for row in body:
        used = len(_trimmed(row.cells))
        if used > len(head.cells):
            raise UnreadableError(
                f"line {row.line} has {used} cells, but the header on line {head.line} has "
                f"{len(head.cells)}. Put quotes around a value that holds the separator."
            )
        width = max(width, used)
    limits.check(width * len(body), limits.MAX_CELLS, "cells")
    padding = ("",) * width
    return Table(
        name=name,
        header=_names(head.cells[:width], expect),
        rows=tuple(
            Row(row.line, tuple(cell.strip() for cell in (row.cells + padding)[:width]))
            for row in body
        ),
        warnings=warnings,
    )


def _names(cells: Sequence[str], expect: Sequence[str]) -> tuple[str, ...]:
    spelling = {_key(name): name for name in expect}
    names: dict[str, str] = {}
    for number, cell in enumerate(cells, 1):
        name = spelling.get(_key(cell)) or " ".join(cell.split()) or f"column_{number}"
        while name.casefold() in names:
            name = f"{name}_{number}"
        names[name.casefold()] = name
    return tuple(names.values())
