"""Where a case now rests on a person's word instead of its documents, which a signer must see."""

from collections.abc import Iterator
from dataclasses import dataclass

from analysts.findings import Correction, Finding, Record
from analysts.findings.model import Row, as_read, is_removed
from router.cases.correcting import names_pages
from router.export.addresses import rows_of, values_of
from router.export.casefile import CaseFile


@dataclass(frozen=True)
class HandChange:
    address: str
    """Of a value, a row, a record or some pages."""
    what: str
    """Such as `2,000.00 → 1,900.00`, or `removed`."""
    correction: Correction

    @property
    def display(self) -> str:
        return f"{self.address}: {self.what}"


def changed_by_hand(file: CaseFile) -> list[HandChange]:
    """What stands now. A value that was put back as it is printed is not among them."""
    made = (act.correction for act in file.history if act.correction)
    pages = {each.field: each for each in made if names_pages(each)}
    return [
        *(HandChange(field, f"read as {each.value}", each) for field, each in pages.items()),
        *(change for record in file.result.records for change in _of_record(record)),
        *(change for each in file.own_findings for change in _of_value(each.name, each)),
    ]


def _of_record(record: Record) -> Iterator[HandChange]:
    if record.removed or not record.places:
        values = dict(values_of(record))
        yield from _of_whole(record.name, values, bool(record.places), record.removed)
        return
    for name, finding in record.values.items():
        yield from _of_value(f"{record.name}.{name}", finding)
    for table in record.tables:
        for address, row in rows_of(record, table):
            was_read = any(as_read(cell) for cell in row.values())
            if is_removed(row) or not was_read:
                yield from _of_whole(address, row, was_read, is_removed(row))
            else:
                for column, cell in row.items():
                    yield from _of_value(f"{address}.{column}", cell)


def _of_whole(address: str, values: Row, was_read: bool, is_gone: bool) -> Iterator[HandChange]:
    """A row or a record. One that was added and removed again has changed nothing."""
    made = [each.correction for each in values.values() if each.correction]
    if made and was_read == is_gone:
        yield HandChange(address, "removed" if is_gone else "added", made[0])


def _of_value(address: str, finding: Finding) -> Iterator[HandChange]:
    read = " or ".join(dict.fromkeys(each.display for each in as_read(finding) if each.is_trusted))
    now = finding.display if finding.value is not None else "none"
    if finding.correction and now != read:
        what = f"{read} → {now}" if read else f"entered as {now}"
        yield HandChange(address, what, finding.correction)
