"""What a person should look at among the values that were read."""

from collections.abc import Iterator, Sequence
from itertools import combinations, groupby

from analysts.findings.model import Finding, Place, Record, few, from_text, is_removed
from analysts.findings.names import fold, same_name
from analysts.findings.people import same_record
from personas.fields import FieldSpec
from personas.findings import OTHER, Declarations, KindSpec


def disagree(spec: FieldSpec, findings: Sequence[Finding]) -> bool:
    if spec.many:
        return False
    values = {each.value or "" for each in findings if each.is_trusted}
    if spec.type == "name":
        return not all(same_name(*pair) for pair in combinations(values, 2))
    return len({fold(v) if spec.type == "text" else from_text(v, spec.type) for v in values}) > 1


def field_flags(name: str, spec: FieldSpec, findings: Sequence[Finding]) -> Iterator[str]:
    if disagree(spec, findings):
        sides = few([f"{each.display} ({each.source})" for each in findings if each.is_trusted])
        yield f"The documents disagree on {name}: {sides}."
    # What is wrong with a view's values is said once, of the records that hold them.
    for each in () if spec.sources else findings:
        if each.status == "unverified":
            yield _unverified(each.name, each)
        elif each.status == "not_found" and each.document:
            yield f"{name} may have been missed ({each.source}). {each.why}"
    if spec.many and (repeated := _repeated(findings)):
        yield f"{repeated} both give the same items of {name}, which may be counted twice."


def record_flags(team: Declarations, records: Sequence[Record]) -> Iterator[str]:
    for record in records:
        if record.kind in team.records and not record.removed:
            yield from _value_flags(record, team.records[record.kind])
            yield from _table_flags(record, team.records[record.kind])
            if not record.places:
                yield from _entered_twice(record, records, team.records[record.kind])
            if record.copies:
                copies = _pages(record.copies)
                yield f"{record.name} ({record.source}) is repeated in {copies}, and counts once."
    if unread := [place for record in records if record.kind == OTHER for place in record.places]:
        yield f"No values were read from what is of no known kind: {_pages(unread)}."


def _entered_twice(entered: Record, records: Sequence[Record], kind: KindSpec) -> Iterator[str]:
    for read in (r for r in records if r.kind == entered.kind and r.places and not r.removed):
        if same_record(entered, read, kind):
            yield (
                f"{entered.name}, which a person entered, may be {read.name} ({read.source}) "
                "over again. Both count until one is removed."
            )


def _value_flags(record: Record, kind: KindSpec) -> Iterator[str]:
    for name, finding in record.values.items():
        if finding.status == "unverified":
            yield _unverified(f"{record.name}.{name}", finding)
        elif finding.status == "verified" and finding.why:
            yield f"{record.name}.{name} is {finding.display} ({finding.source}). {finding.why}"
    if missing := [n for n, s in kind.fields.items() if _is_missing(record.values.get(n), s)]:
        yield f"Not found in {record.name} ({record.source}): {', '.join(missing)}."


def _table_flags(record: Record, kind: KindSpec) -> Iterator[str]:
    for table, columns in kind.tables.items():
        address = f"{record.name}.{table}"
        if table in record.doubts:
            yield f"{address} ({record.source}) may not have all its rows. {record.doubts[table]}"
        faults = []
        for number, row in enumerate(record.tables.get(table, ()), 1):
            for column, spec in () if is_removed(row) else columns.items():
                cell, at = row.get(column), f"{address}[{number}].{column}"
                if cell and cell.status == "unverified":
                    faults.append(_unverified(at, cell))
                elif _is_missing(cell, spec):
                    faults.append(f"{at} was not found.")
        if faults:
            more = f" {len(faults) - 1:,} more of its values are unverified or missing."
            yield faults[0] + more * (len(faults) > 1)


def _is_missing(finding: Finding | None, spec: FieldSpec) -> bool:
    return not spec.optional and (not finding or finding.status == "not_found")


def _unverified(address: str, finding: Finding) -> str:
    return f"{address} is unverified ({finding.display}). {finding.why or ''}".rstrip()


def _pages(places: Sequence[Place]) -> str:
    """Such as `a.pdf, pages 1-3, 7; b.pdf, page 2`."""
    documents = []
    for document, group in groupby(places, lambda place: place.document):
        pages = sorted({place.page for place in group})
        runs = [[n for _, n in run] for _, run in groupby(enumerate(pages), lambda p: p[1] - p[0])]
        spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
        documents.append(f"{document}, page{'s' * (len(pages) > 1)} {few(spans, ', ')}")
    return few(documents)


def _repeated(findings: Sequence[Finding]) -> str | None:
    """Two documents that hold the same list, as a claim form and its invoice do."""
    lists: dict[str, list[str]] = {}
    for each in findings:
        if each.is_trusted and each.document and each.type == "money":
            lists.setdefault(each.document, []).append(each.display)
    seen: dict[tuple[str, ...], str] = {}
    for document, items in lists.items():
        if (first := seen.setdefault(tuple(sorted(items)), document)) != document:
            return f"{first} and {document}"
    return None
