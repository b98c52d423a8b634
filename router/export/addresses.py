"""The addresses by which a result's records, rows and values are shown, corrected and scored."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from analysts.findings import Finding, Place, Record
from analysts.findings.model import Row
from personas.errors import choices
from personas.fields import KINDS
from personas.formulas import NUMBER
from router.results import Result
from threads.errors import InputError


def rows_of(record: Record, table: str) -> Iterator[tuple[str, Row]]:
    for number, row in enumerate(record.tables.get(table, ()), 1):
        yield f"{record.name}.{table}[{number}]", row


def columns_of(record: Record, table: str) -> dict[str, bool]:
    """The columns that hold anything, and whether each is of numbers."""
    cells = [cell for row in record.tables.get(table, ()) for cell in row.items()]
    used = {
        name
        for name, cell in cells
        if cell.status != "not_found" and (cell.value or cell.originals)
    }
    return {name: KINDS[cell.type] == NUMBER for name, cell in cells if name in used}


def sources_of(row: Row, record: Record) -> list[str]:
    """Where a row's cells come from. The record's own file goes without saying."""
    sources = (
        f"page {cell.page}" if cell.document and cell.document == record.document else cell.source
        for cell in row.values()
    )
    return [source for source in dict.fromkeys(sources) if source]


def values_of(record: Record) -> Iterator[tuple[str, Finding]]:
    """Its fields, then the cells of its tables."""
    yield from ((f"{record.name}.{name}", finding) for name, finding in record.values.items())
    for table in record.tables:
        for address, row in rows_of(record, table):
            yield from ((f"{address}.{column}", cell) for column, cell in row.items())


def findings_at(result: Result, address: str) -> list[Finding]:
    """Several where documents disagree on a flat field."""
    records = (record for record in result.records if address.startswith(f"{record.name}."))
    held = [finding for record in records for at, finding in values_of(record) if at == address]
    return held or [finding for finding in result.findings if finding.name == address]


def records_called(result: Result, name: str) -> list[Record]:
    """One record, or all of a kind."""
    if not (found := [record for record in result.records if name in (record.name, record.kind)]):
        hint = choices(name, [record.name for record in result.records])
        raise InputError(f"This case has no record `{name}`. {hint}")
    return found


def free_address(result: Result, name: str, taken: Iterable[str] = ()) -> str:
    """Where a correction adds to a kind, a list field or a table such as `invoice[1].lines`."""
    owner, _, table = name.partition(".")
    if table:
        records = records_called(result, owner)
        record, *others = [each for each in records if not each.removed] or records[:1]
        if others:
            raise InputError(f"Say which `{owner}` you mean, as in `{record.name}.{table}`.")
        name, count = f"{record.name}.{table}", len(record.tables.get(table, ()))
    else:
        count = sum(record.kind == name for record in result.records)
        count += sum(each.field == name and bool(each.item) for each in result.findings)
    count += sum(
        address.startswith(f"{name}[") and "." not in address[len(name) :] for address in taken
    )
    return f"{name}[{count + 1}]"


def pages_of(places: Sequence[Place], *, named: bool = True) -> str:
    """Such as `a.pdf, pages 1-3, 7; b.pdf, page 2`, or the numbers alone."""
    documents = []
    for document, group in groupby(places, lambda place: place.document):
        pages = enumerate(place.page for place in group)
        runs = [[page for _, page in run] for _, run in groupby(pages, lambda p: p[1] - p[0])]
        spans = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
        word = "page" if spans.isdecimal() else "pages"
        documents.append(f"{document}, {word} {spans}" if named else spans)
    return "; ".join(documents)
