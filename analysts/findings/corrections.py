"""Works out what a person's correction means: which values it changes, and to what."""

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import combinations, starmap, zip_longest

from analysts.findings import views
from analysts.findings.ledger import Ledger, row_digest
from analysts.findings.model import Assessment, Correction, Edit, Record, few, to_text
from analysts.findings.names import same_name, same_reference
from analysts.findings.people import people_of
from analysts.findings.typed import Parse, is_none, lenient, named_values, strict
from analysts.findings.views import Slot
from personas.errors import choices, suggest
from personas.fields import FieldSpec
from personas.findings import Declarations
from threads.errors import InputError

_ADDRESS = re.compile(
    r"(?P<head>\w+)(?:\[(?P<number>\d{1,6})\])?"
    r"(?:\.(?P<name>\w+)(?:\[(?P<row>\d{1,6})\](?:\.(?P<column>\w+))?)?)?"
)


def addresses(declarations: Declarations, correction: Correction) -> bool:
    """Whether a correction is of one of this team's fields or kinds."""
    head = re.split(r"[.\[]", correction.field, maxsplit=1)[0].strip()
    return head in declarations.fields or head in declarations.records


def pinned(correction: Correction, assessment: Assessment) -> Correction:
    """A new correction as it should be stored, so that it means the same whatever is read later.

    Raises `InputError` if it cannot be made, or if its value is not wholly of the right type.
    """
    ledger = Ledger(assessment.declarations, assessment.findings, assessment.records)
    edits = tuple(map(ledger.seen, _edits(correction.but(record=None), ledger, strict)))
    return correction.but(edits=edits, record=edits[0].record if edits else None)


def correct(ledger: Ledger, correction: Correction) -> bool:
    """Makes a correction, unless it is pinned to something that is gone."""
    if correction.edits is not None:
        return ledger.apply(correction, correction.edits)
    if correction.record and all(record.key != correction.record for record in ledger.records):
        return False
    return ledger.apply(correction, _edits(correction, ledger, lenient))


def _edits(correction: Correction, ledger: Ledger, parse: Parse) -> tuple[Edit, ...]:
    team = ledger.team
    target = _ADDRESS.fullmatch(correction.field.strip())
    if target and target["head"] in team.records:
        return tuple(_record_edits(correction, target, ledger))
    if not target or target["name"] or target["head"] not in team.fields:
        known = [*team.fields, *team.records]
        raise InputError(
            f"There is no field called `{correction.field}`.{suggest(correction.field, known)} "
            f"These can be corrected: {', '.join(known) or 'none'}."
        )
    name, spec = target["head"], team.fields[target["head"]]
    item = int(target["number"]) if target["number"] else None
    if item is not None and not spec.many:
        raise InputError(f"`{name}` is one value, not a list. Leave out [{item}].")
    if item is not None and spec.sources:
        _check_number(name, item, len(views.items(spec, ledger.records)), "items")
    elif item is not None:
        _check_number(name, item, sum(f.status != "not_found" for f in ledger.found[name]), "items")
    typed = correction.value.split(";") if spec.many and not item else [correction.value]
    values = tuple(parse(text.strip(), spec, correction.field) for text in typed)
    if spec.sources:
        return tuple(_View(name, ledger).edits(item, values))
    return (Edit(name=name, item=item, values=values),)


def _check_number(name: str, number: int, count: int, things: str) -> None:
    if not 1 <= number <= count + 1:
        raise InputError(
            f"There is no `{name}[{number}]`: the list has {count} {things}, numbered from 1. "
            f"To add one, correct `{name}[{count + 1}]`."
        )


def _new_record(kind: str, ledger: Ledger) -> tuple[Record, Edit]:
    key = f"{kind}:added:{sum(not record.places for record in ledger.records) + 1}"
    name = f"{kind}[{sum(record.kind == kind for record in ledger.records) + 1}]"
    record = Record(kind=kind, key=key, name=name, places=())
    return record, Edit(action="add", record=key, name=kind)


def _record_meant(correction: Correction, target: re.Match[str], ledger: Ledger) -> Record | None:
    """None where the number is one past the last, which adds a record."""
    kind = target["head"]
    records = [record for record in ledger.records if record.kind == kind]
    live = [record for record in records if not record.removed]
    if correction.record:
        return next(record for record in ledger.records if record.key == correction.record)
    if not target["number"]:
        if len(live) > 1:
            listed = [f"`{record.name}` ({record.source})" for record in live]
            raise InputError(f"Say which `{kind}` to correct: {few(listed)}.")
        return live[0] if live else None
    _check_number(kind, number := int(target["number"]), len(records), "records")
    if number <= len(records) and records[number - 1].removed:
        cure = f"To put it back, enter it as `{kind}[{len(records) + 1}]`."
        raise InputError(f"`{kind}[{number}]` has been removed. {cure}")
    return records[number - 1] if number <= len(records) else None


def _record_edits(correction: Correction, target: re.Match[str], ledger: Ledger) -> Iterator[Edit]:
    kind, name, text = ledger.team.records[target["head"]], target["name"], correction.value.strip()
    if not (record := _record_meant(correction, target, ledger)):
        if is_none(text):
            raise InputError(f"There is no `{correction.field}` to remove.")
        record, added = _new_record(target["head"], ledger)
        yield added
    if not name and is_none(text):
        yield Edit(action="remove", record=record.key)
    elif not name:
        for field, value in named_values(text, kind.fields, record.name).items():
            yield Edit(record=record.key, name=field, values=(value,))
    elif name in kind.tables:
        yield _table_edit(record, kind.tables[name], target, text)
    elif name not in kind.fields:
        hint = choices(name, [*kind.fields, *kind.tables])
        raise InputError(f"A `{record.kind}` has no field or table called `{name}`. {hint}")
    elif target["row"]:
        raise InputError(f"`{name}` is one value, not a table. Leave out [{target['row']}].")
    else:
        value = strict(text, kind.fields[name], correction.field)
        yield Edit(record=record.key, name=name, values=(value,))


def _table_edit(
    record: Record, columns: Mapping[str, FieldSpec], target: re.Match[str], text: str
) -> Edit:
    name, column = target["name"], target["column"]
    table, count = f"{record.name}.{name}", len(record.tables.get(name, ()))
    if not target["row"]:
        if text.casefold() != "confirmed":
            raise InputError(
                f"`{table}` is a table. Correct a row, such as `{table}[1]`, or give the value "
                "`confirmed` to say that it has all its rows."
            )
        return Edit(action="confirm", record=record.key, name=name)
    _check_number(table, row := int(target["row"]), count, "rows")
    if column and column not in columns:
        raise InputError(f"`{table}` has no column `{column}`. {choices(column, columns)}")
    if row > count and is_none(text):
        raise InputError(f"There is no `{table}[{row}]` to remove.")
    if column:
        cells = {column: strict(text, columns[column], target[0])}
    else:
        cells = dict.fromkeys(columns) if is_none(text) else named_values(text, columns, target[0])
    return _row_edit(record, name, row if row <= count else None, cells)


def _row_edit(record: Record, table: str, row: int | None, cells: dict[str, str | None]) -> Edit:
    if not row:
        return Edit(action="add", record=record.key, name=table, cells=cells)
    was = row_digest(record.tables[table][row - 1])
    return Edit(record=record.key, name=table, item=row, was=was, cells=cells)


class _View:
    """Writes a view's correction through to the records behind it."""

    def __init__(self, name: str, ledger: Ledger) -> None:
        self._name, self._ledger = name, ledger
        self._spec = ledger.team.fields[name]
        self._sources = views.sources(self._spec, ledger.records)
        self._items = views.items(self._spec, ledger.records)

    def edits(self, item: int | None, values: Sequence[str | None]) -> Iterator[Edit]:
        values = [self._signed(value) for value in values]
        if item and item <= len(self._items):
            yield self._write(self._items[item - 1], values[0])
            return
        self._refuse_several_subjects()
        given = [value for value in values if value is not None]
        if not self._sources and given:
            yield from self._make_record()
        if not self._spec.many:
            yield from (self._write(slot, values[0]) for slot in self._items or self._sources[:1])
        elif item:
            yield from self._add(given)
        else:
            yield from self._replace(given)

    def _signed(self, value: str | None) -> str | None:
        return to_text(-abs(Decimal(value))) if value and self._spec.only == "out" else value

    def _write(self, slot: Slot, value: str | None) -> Edit:
        if not slot.column:
            return Edit(record=slot.record.key, name=slot.name, values=(value,))
        columns = self._ledger.team.records[slot.record.kind].tables[slot.name]
        cells: dict[str, str | None] = dict.fromkeys([slot.column] if value else columns, value)
        return _row_edit(slot.record, slot.name, slot.row, cells).but(only=self._spec.only)

    def _add(self, values: Sequence[str]) -> Iterator[Edit]:
        """A value goes at the end of the last table, or else in a field that is empty."""
        taken = {slot.address for slot in self._items}
        tables = [source for source in self._sources if source.column]
        free = iter(slot for slot in self._sources if slot.address not in taken)
        for value in values:
            if not (slot := tables[-1] if tables else next(free, None)):
                cure = f"Add a record to hold it: `{self._name}` shows {few(self._spec.sources)}."
                raise InputError(f"`{self._name}` has no room for another item. {cure}")
            yield self._write(slot, value)

    def _replace(self, values: Sequence[str]) -> Iterator[Edit]:
        """A value that is already there keeps its row, and so its date and description."""
        waiting: dict[object, list[str]] = {}
        for value in values:
            waiting.setdefault(self._compared(value), []).append(value)
        spare = []
        for slot in self._items:
            found = slot.finding
            if found and found.is_trusted and (same := waiting.get(self._compared(found.value))):
                yield self._write(slot, same.pop())
            else:
                spare.append(slot)
        rest = [value for same in waiting.values() for value in same]
        yield from starmap(self._write, zip_longest(spare, rest[: len(spare)]))
        yield from self._add(rest[len(spare) :])
        for slot in (source for source in self._sources if source.column):
            yield Edit(
                action="confirm", record=slot.record.key, name=slot.name, only=self._spec.only
            )

    def _compared(self, value: str | None) -> object:
        return Decimal(value) if value and self._spec.type in ("money", "number") else value

    def _make_record(self) -> Iterator[Edit]:
        """In a file about one person, the new record is theirs."""
        team, kind = self._ledger.team, self._spec.sources[0].partition(".")[0]
        record, added = _new_record(kind, self._ledger)
        self._sources = views.sources(self._spec, [record])
        key = team.records[kind].person
        people = list(people_of(team.records, self._ledger.records).records)
        yield added
        if not key or not people or self._sources[0].name == key:
            return
        if len(people) > 1:
            raise InputError(
                f"`{self._name}` could be for {' or '.join(people)}. Correct "
                f"`{self._sources[0].address}` and `{record.name}.{key}` instead."
            )
        yield Edit(record=record.key, name=key, values=(people[0],))

    def _refuse_several_subjects(self) -> None:
        records = {source.record.key: source.record for source in self._sources}
        if any(self._differ(*pair) for pair in combinations(records.values(), 2)):
            places = [f"`{slot.address}` ({slot.record.source})" for slot in self._sources]
            raise InputError(
                f"`{self._name}` stands for values of different people or accounts. "
                f"Correct one of them: {few(places)}."
            )

    def _differ(self, one: Record, other: Record) -> bool:
        """Whether they are about different things. Two periods of one thing are not."""
        kind, other_kind = (self._ledger.team.records[record.kind] for record in (one, other))
        compared = [(kind.person or "", other_kind.person or "")]
        if one.kind == other.kind and self._spec.type != "name":
            compared += [(n, n) for n in kind.identity if kind.fields[n].type != "date"]
        for ours, theirs in compared:
            a, b = one.values.get(ours), other.values.get(theirs)
            if a and b and a.is_trusted and b.is_trusted:
                same = same_name if ours == kind.person or a.type == "name" else same_reference
                if not same(a.value or "", b.value or ""):
                    return True
        return False
