"""What is chosen on a case's page, and so shown beside it: a value, a figure, a record, a page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from analysts.findings import Check, Figure, Finding, Record
from router.desk.citation import Position, best_evidence, cited, position_of
from router.desk.tracing import Addressed, Trace
from router.export import CaseFile
from router.export.addresses import values_of
from threads.errors import NotFoundError

_ACTIONS = ("assign", "recheck", "rename")


@dataclass(frozen=True)
class Focus:
    panel: str = ""
    """The template under `panels/` that tells of it. With none, nothing is chosen."""
    item: Finding | Figure | Check | Record | None = None
    address: str = ""
    values: Sequence[Addressed] = ()
    """Those to mark on their pages."""
    position: Position | None = None
    """The page to open at."""
    record: Record | None = None
    """The one that holds a chosen value."""


def focus_of(file: CaseFile, trace: Trace, path: Mapping[str, str | int], whose: str) -> Focus:
    """`path` has the parameters of the page's address."""
    match path:
        case {"finding": str(address), "nth": int(nth)}:
            return _value(file, trace, address, nth)
        case {"figure": str(name)}:
            return _computed(file, trace, "figure", name, trace.figure(name, whose))
        case {"check": str(name)}:
            checks = (c for c in file.result.checks if (c.name, c.whose or "") == (name, whose))
            return _computed(file, trace, "check", name, next(checks, None))
        case {"record": str(name)}:
            return _record(file, name)
        case {"action": str(action)}:
            if action not in _ACTIONS:
                raise NotFoundError("action", action)
            return Focus(action, position=focus_of(file, trace, {}, "").position)
        case {"document": int(document), "page": int(page)}:
            return Focus("document", position=(document, page))
    read = (record for record in file.result.records if record.kind in file.kinds)
    return Focus(position=_start(file, next(read, None)))


def _value(file: CaseFile, trace: Trace, address: str, nth: int) -> Focus:
    if not (named := trace.values.get(address)):
        raise NotFoundError("value", address)
    finding = named[min(nth, len(named)) - 1]
    if finding.correction:
        finding = best_evidence([finding, *named])
    record = next((r for r in file.result.records if address.startswith(f"{r.name}.")), None)
    position = position_of(file, cited(finding)) or _start(file, record)
    return Focus("value", finding, address, [(address, finding)], position, record)


def _computed(
    file: CaseFile, trace: Trace, panel: str, name: str, item: Figure | Check | None
) -> Focus:
    if not item:
        raise NotFoundError(panel, name)
    values = trace.behind(item)
    positions = (position_of(file, cited(finding)) for _, finding in values)
    return Focus(panel, item, name, values, next(filter(None, positions), _start(file, None)))


def _record(file: CaseFile, name: str) -> Focus:
    """A kind's name asks for a new record."""
    record = next((each for each in file.result.records if each.name == name), None)
    if not (record or name in file.kinds):
        raise NotFoundError("record", name)
    values = list(values_of(record)) if record else []
    return Focus("record" if record else "new_record", record, name, values, _start(file, record))


def _start(file: CaseFile, record: Record | None) -> Position | None:
    """The record's first page, or else the case's."""
    if record and record.places:
        return position_of(file, record.places[0])
    return (1, 1) if file.result.documents else None
