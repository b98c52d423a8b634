"""What differs between two results of one case."""

from collections.abc import Iterator, Mapping

from analysts.findings import Check, Record
from analysts.findings.model import few, is_removed
from analysts.journal import Journal
from router.cases.records import Rules
from router.results import Change, ChangeKind, Result

_Shown = dict[object, tuple[str, str]]
"""By what makes a thing the same one in both results: its name, and how it stands."""


def changes_between(before: Result, after: Result, journal: Journal) -> list[Change]:
    """In what was read, and in the figures and checks."""
    kept = {record.key for record in before.records} & {record.key for record in after.records}
    fields = (field for each in journal.all(Rules) for field in each.declarations.fields.items())
    views = {name for name, spec in fields if spec.sources}
    return [
        *differences("record", _records(before), _records(after)),
        *differences("value", _values(before, kept, views), _values(after, kept, views)),
        *differences("figure", _figures(before, kept), _figures(after, kept)),
        *differences("check", _checks(before, kept), _checks(after, kept)),
    ]


def change_of_outcome(before: Result, after: Result) -> list[Change]:
    def outcome(result: Result) -> dict[ChangeKind, str | None]:
        last = result.sign_off or result.first_approval
        signed = f"{'first ' * last.is_first}{last.decision} by {last.by}" if last else None
        return {
            "recommendation": result.recommendation,
            "sign-off": signed,
            "status": result.status,
        }

    then, now = outcome(before), outcome(after)
    return [Change(kind=k, before=then[k], after=now[k]) for k in now if then[k] != now[k]]


def differences(
    kind: ChangeKind,
    before: Mapping[object, tuple[str, str]],
    after: Mapping[object, tuple[str, str]],
) -> Iterator[Change]:
    for key, (name, _) in {**before, **after}.items():
        then, now = (side[key][1] if key in side else None for side in (before, after))
        if then != now:
            yield Change(kind=kind, name=name, before=then, after=now)


def _records(result: Result) -> _Shown:
    return {r.key: (r.name, r.source) for r in result.records if not r.removed}


def _values(result: Result, kept: set[str], views: set[str]) -> _Shown:
    """Those of a record that came or went are not listed, nor fields that only repeat records."""
    shown: _Shown = {}
    for record in (record for record in result.records if record.key in kept):
        for name, value in _held(record):
            shown[record.key, name] = (f"{record.name}.{name}", value)
    fields: dict[str, list[str]] = {}
    for finding in (each for each in result.findings if each.field not in views):
        values = fields.setdefault(finding.field, [])
        value = "unverified" if finding.status == "unverified" else finding.display
        values += [value] * bool(finding.item or value not in values)
    return shown | {name: (name, "; ".join(values)) for name, values in fields.items()}


def _held(record: Record) -> Iterator[tuple[str, str]]:
    yield from ((name, finding.display) for name, finding in record.values.items())
    for table, rows in record.tables.items():
        for number, row in enumerate(rows, 1):
            if not is_removed(row):
                yield f"{table}[{number}]", few([c.display for c in row.values() if c.value], ", ")


def _figures(result: Result, kept: set[str]) -> _Shown:
    keys = {record.name: record.key for record in result.records}
    return {
        (f.name, keys.get(f.whose or "", f.whose)): (_called(f.name, f.whose), f.display)
        for f in result.figures
        if f.whose not in keys or keys[f.whose] in kept
    }


def _checks(result: Result, kept: set[str]) -> _Shown:
    """A check that passes for a record that came or went is no news."""
    keys = {record.name: record.key for record in result.records}
    shown: _Shown = {}
    for check in result.checks:
        record, _, row = (check.whose or "").partition(".")
        if check.status != "passed" or record not in keys or keys[record] in kept:
            name = _called(check.name, check.whose)
            shown[check.name, keys.get(record, record), row] = (name, _standing(check))
    return shown


def _standing(check: Check) -> str:
    if check.status == "passed":
        return check.status
    return f"{check.status} ({'waived' if check.waiver else check.severity})"


def _called(name: str, whose: str | None) -> str:
    return f"{name} for {whose}" if whose else name
