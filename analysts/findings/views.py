"""A flat field with `from`: a view of values that records hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from analysts.findings.model import Finding, Record, is_removed, to_text
from personas.fields import FieldSpec
from personas.findings import Declarations


@dataclass(frozen=True)
class Slot:
    """Where a record keeps a value: in a field, or in a column of a table's row."""

    record: Record
    name: str
    column: str | None = None
    row: int | None = None

    @property
    def address(self) -> str:
        cell = f"[{self.row}].{self.column}" if self.row else ""
        return f"{self.record.name}.{self.name}{cell}"

    @property
    def finding(self) -> Finding | None:
        if self.row and self.column:
            return self.record.tables[self.name][self.row - 1].get(self.column)
        return self.record.values.get(self.name)


def sources(view: FieldSpec, records: Sequence[Record]) -> list[Slot]:
    """Each field and each whole column behind a view, whether or not it holds anything."""
    paths = [source.split(".") for source in view.sources]
    return [
        Slot(record, path[1], path[2] if len(path) > 2 else None)
        for record in records
        for path in paths
        if record.kind == path[0] and not record.removed
    ]


def items(view: FieldSpec, records: Sequence[Record]) -> list[Slot]:
    """The values that a view shows, in order."""
    return [
        slot
        for source in sources(view, records)
        for slot in _cells(source)
        if (found := slot.finding) and found.status != "not_found" and _is_shown(found, view)
    ]


def findings(name: str, view: FieldSpec, records: Sequence[Record]) -> list[Finding]:
    shown = [_as(name, view, found) for slot in items(view, records) if (found := slot.finding)]
    return shown or [Finding(field=name, status="not_found", type=view.type)]


def gaps(view: FieldSpec, team: Declarations, records: Sequence[Record]) -> Iterator[Slot]:
    """What a list would leave out: a table that is missing, or a value that should be there."""
    for source in sources(view, records):
        kind, rows = team.records[source.record.kind], source.record.tables.get(source.name)
        spec = (
            kind.tables[source.name][source.column] if source.column else kind.fields[source.name]
        )
        if source.column and rows is None:
            yield source
        for slot in () if spec.optional else _cells(source):
            is_gone = rows and slot.row and is_removed(rows[slot.row - 1])
            if not is_gone and (not slot.finding or slot.finding.status == "not_found"):
                yield slot


def _cells(source: Slot) -> list[Slot]:
    if not source.column:
        return [source]
    rows = range(1, len(source.record.tables.get(source.name, ())) + 1)
    return [Slot(source.record, source.name, source.column, row) for row in rows]


def _is_shown(finding: Finding, view: FieldSpec) -> bool:
    """An amount whose direction is in doubt is shown in both, and a removed one where it was."""
    if view.only and finding.is_trusted:
        return (Decimal(finding.value or 0) < 0) == (view.only == "out")
    return not finding.originals or _is_shown(finding.originals[0], view)


def _as(name: str, view: FieldSpec, finding: Finding) -> Finding:
    is_signed = view.only and finding.is_trusted
    return finding.but(
        field=name,
        item=None,
        value=to_text(abs(Decimal(finding.value or 0))) if is_signed else finding.value,
        originals=tuple(_as(name, view, original) for original in finding.originals),
    )
