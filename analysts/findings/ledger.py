"""A team's findings and records as corrections change them. What is replaced is kept."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from analysts.findings.arrivals import Arrival, admitted, overruled
from analysts.findings.model import Correction, Edit, Finding, Record, Row, as_read, from_text
from personas.fields import FieldSpec
from personas.findings import Declarations
from threads.records import digest

NOT_SOUGHT = "No analyst has looked for it."


def row_digest(row: Row) -> str:
    return digest(sorted((column, cell.value) for column, cell in row.items()))


def printed(record: Record, name: str) -> str | None:
    """A digest of what its pages gave for a field or a table or, with no name, for them all."""
    cells = [each for field, each in record.values.items() if name in ("", field)]
    for table, rows in record.tables.items():
        cells += (cell for row in rows for cell in row.values() if name in ("", table))
    read = [
        each.display for cell in cells for each in as_read(cell) if each.spot and each.is_trusted
    ]
    return digest(sorted(read)) if record.places else None


class Ledger:
    def __init__(
        self, team: Declarations, findings: Iterable[Finding], records: Iterable[Record]
    ) -> None:
        self.team = team
        self.found: dict[str, list[Finding]] = {
            name: [] for name, spec in team.fields.items() if not spec.sources
        }
        for finding in findings:
            self.found.get(finding.field, []).append(finding)
        self.records: list[Record] = []
        self.changed: set[tuple[str, str]] = set()
        """The key of each record that was corrected, with the field or table."""
        self.confirmed: set[tuple[str, str, str | None]] = set()
        """The key, the table and the direction of the amounts that a person gave in full."""
        self.outrun: dict[tuple[str | None, str], list[str]] = {}
        """By record and field, flags on corrections that a later document does not bear out."""
        self._numbers: Counter[str] = Counter()
        for record in records:
            self._append(record)

    def merge(self) -> None:
        """Keeps what any part or analyst found, with each place in the documents counted once."""
        self.found = {name: self._merged(name, found) for name, found in self.found.items()}

    def admit(self, arrival: Arrival) -> None:
        for name, held in list(self.found.items()):
            spec = self.team.fields[name]
            late = [each for each in arrival.findings if each.field == name]
            late = self._merged(name, late) if late else []
            if not spec.many:
                self.outrun.setdefault((None, name), []).extend(overruled(held, late))
            whole = admitted(spec, held, late, arrival.outdated.get(name, ()))
            cited = [each for each in whole if each.status != "not_found"]
            self.found[name] = cited or self._merged(name, whole[::-1])

    def _merged(self, name: str, findings: Sequence[Finding]) -> list[Finding]:
        cited = {
            (each.document, each.page, each.spot or each.quote, each.value, each.status): each
            for each in findings
            if each.status != "not_found"
        }
        type = self.team.fields[name].type
        unsought = Finding(field=name, status="not_found", type=type, why=NOT_SOUGHT)
        missed = max(findings, key=lambda each: bool(each.document), default=unsought)
        return list(cited.values()) or [missed]

    def apply(self, correction: Correction, edits: Sequence[Edit]) -> bool:
        """Makes all the edits, or none if the place of one is gone."""
        before = dict(self.found), list(self.records), set(self.confirmed), self._numbers.copy()
        signed = correction.but(edits=None)
        try:
            for edit in [self._placed(edit) for edit in edits]:
                self._make(edit, signed)
        except LookupError:
            self.found, self.records, self.confirmed, self._numbers = before
            return False
        self.changed |= {(edit.record, edit.name) for edit in edits if edit.record}
        for edit in (edit for edit in edits if not edit.was):
            self.outrun[edit.record, edit.name] = [*self._outrun(edit, correction)]
        return True

    def seen(self, edit: Edit) -> Edit:
        """With what its record's pages give there now. A row has `was` for that."""
        record = next((each for each in self.records if each.key == edit.record), None)
        return edit.but(saw=printed(record, edit.name)) if record and not edit.was else edit

    def _is_outrun(self, edit: Edit) -> bool:
        return bool(edit.saw) and self.seen(edit).saw != edit.saw

    def _outrun(self, edit: Edit, correction: Correction) -> Iterator[str]:
        if not self._is_outrun(edit):
            return
        record = self.records[self._position(edit)]
        address, now = record.name, "something else"
        if found := record.values.get(edit.name):
            address = f"{record.name}.{edit.name}"
            now = " or ".join(each.display for each in as_read(found))
            if now == found.display or not any(each.is_trusted for each in as_read(found)):
                return
        stays = f"{address} stays as {correction.by} corrected it"
        yield f"{stays}, although {record.source} now gives {now}."

    def _placed(self, edit: Edit) -> Edit:
        """With the number that its row has now."""
        if edit.action in ("add", "confirm") and self._is_outrun(edit):
            raise LookupError(edit.saw)  # The table may now hold that row, or lack others.
        if not edit.was:
            return edit
        rows = self.records[self._position(edit)].tables[edit.name]
        if edit.item and edit.item <= len(rows) and row_digest(rows[edit.item - 1]) == edit.was:
            return edit
        moved = [number for number, row in enumerate(rows, 1) if row_digest(row) == edit.was]
        if len(moved) != 1:
            raise LookupError(edit.was)
        return edit.but(item=moved[0])

    def _position(self, edit: Edit) -> int:
        return {record.key: at for at, record in enumerate(self.records)}[edit.record or ""]

    def _append(self, record: Record) -> None:
        self._numbers[record.kind] += 1
        self.records.append(record.but(name=f"{record.kind}[{self._numbers[record.kind]}]"))

    def _make(self, edit: Edit, by: Correction) -> None:
        if edit.record is None:
            self._set_field(edit, by)
        elif edit.action == "add" and not edit.cells:
            fields = self.team.records[edit.name].fields
            values = {n: Finding(field=n, status="not_found", type=fields[n].type) for n in fields}
            self._append(Record(kind=edit.name, key=edit.record, places=(), values=values))
        else:
            at = self._position(edit)
            self.records[at] = self._edited(self.records[at], edit, by)

    def _set_field(self, edit: Edit, by: Correction) -> None:
        findings, spec = list(self.found[edit.name]), self.team.fields[edit.name]
        replaced = slice(edit.item - 1, edit.item) if edit.item else slice(None)
        heirs = zip(edit.values, _shared_out(findings[replaced], edit.values, spec), strict=True)
        findings[replaced] = [_corrected(edit.name, spec, value, by, was) for value, was in heirs]
        self.found[edit.name] = findings

    def _edited(self, record: Record, edit: Edit, by: Correction) -> Record:
        kind = self.team.records[record.kind]
        if edit.action == "remove":
            tables = {
                name: tuple(_filled(row, columns, dict.fromkeys(columns), by) for row in read)
                for name, columns in kind.tables.items()
                if (read := record.tables.get(name))
            }
            values = _filled(record.values, kind.fields, dict.fromkeys(kind.fields), by)
            return record.but(removed=True, values=values, tables=tables, doubts={})
        if edit.values:
            given = {edit.name: edit.values[0]}
            return record.but(values=_filled(record.values, kind.fields, given, by))
        if edit.name not in record.tables and edit.only:
            self.confirmed.add((record.key, edit.name, edit.only))
            why = f"Only the money {edit.only} has been entered."
            record = record.but(doubts=record.doubts | {edit.name: why})
        rows = list(record.tables.get(edit.name, ()))
        columns = kind.tables[edit.name]
        if edit.action == "confirm":
            record = self._confirm(record, edit)
        elif edit.item:
            rows[edit.item - 1] = _filled(rows[edit.item - 1], columns, edit.cells, by)
        else:
            rows.append(_filled({}, columns, dict.fromkeys(columns) | edit.cells, by))
        return record.but(tables=record.tables | {edit.name: tuple(rows)})

    def _confirm(self, record: Record, edit: Edit) -> Record:
        self.confirmed.add((record.key, edit.name, edit.only))
        if edit.only and not {(record.key, edit.name, d) for d in ("in", "out")} <= self.confirmed:
            return record
        return record.but(doubts={n: why for n, why in record.doubts.items() if n != edit.name})


def _shared_out(
    old: Sequence[Finding], values: Sequence[str | None], spec: FieldSpec
) -> list[list[Finding]]:
    """What each new value replaces. One that was there already has its own citation first."""
    shares: list[list[Finding]] = [[] for _ in values]
    waiting: dict[object, list[list[Finding]]] = {}
    for value, share in zip(values, shares, strict=True):
        waiting.setdefault(value and from_text(value, spec.type), []).append(share)
    spare: list[Finding] = []
    for each in old:
        same = each.is_trusted and waiting.get(from_text(each.value or "", spec.type))
        (same.pop(0) if same else spare).append(each)
    changed = [share for share in shares if not share] or shares[:1]
    for index, each in enumerate(spare):
        changed[min(index, len(changed) - 1)].append(each)
    return shares


def _filled(
    row: Row, specs: Mapping[str, FieldSpec], given: Mapping[str, str | None], by: Correction
) -> Row:
    return row | {
        name: _corrected(name, specs[name], value, by, [row[name]] if name in row else [])
        for name, value in given.items()
    }


def _corrected(
    name: str, spec: FieldSpec, value: str | None, by: Correction, originals: Sequence[Finding]
) -> Finding:
    return Finding(
        field=name,
        status="corrected",
        type=spec.type,
        value=value,
        why=by.reason or None,
        correction=by,
        originals=tuple(originals),
    )
