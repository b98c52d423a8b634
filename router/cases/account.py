"""A team's result in a few plain sentences, written by code where no model writes them."""

from collections.abc import Iterable, Iterator, Sequence

from analysts.findings import Assessment, Check, Record
from analysts.reading.gathered import Gathered, named, places_of
from personas.findings import OTHER, KindSpec

MOST_FIGURES = 6
MOST_LISTED = 5
GOAL_SKIPPED = "The goal was not addressed, which takes a model."


def account(gathered: Gathered, assessment: Assessment, main_figures: Sequence[str]) -> str:
    sentences = (
        *_contents(gathered, assessment),
        *_figures(assessment, main_figures),
        *_checks(assessment.checks),
        *_left_undone(gathered, assessment),
    )
    return " ".join(sentences)


def _contents(gathered: Gathered, assessment: Assessment) -> Iterator[str]:
    kinds = gathered.declarations.records
    records = [
        record for record in assessment.records if record.kind in kinds and not record.removed
    ]
    count = f"{len(records)} record{'s' * (len(records) != 1)}" if records else "no record"
    about = f" about {_listed(assessment.people)}" if assessment.people else ""
    if kinds:
        yield f"Code read {count}{about}."
    held = {record.kind for record in records}
    if lacking := [kind for kind in kinds if kind not in {*held, *gathered.unread_kinds}]:
        yield f"It found no {_listed(map(_words, lacking), 'or', most=len(lacking))}."


def _figures(assessment: Assessment, main: Sequence[str]) -> Iterator[str]:
    figures = [each for each in assessment.figures if not each.whose]
    figures = ([each for each in figures if each.name in main] or figures)[:MOST_FIGURES]
    if said := "; ".join(f"{_words(each.name)} is {each.display}" for each in figures):
        yield f"{said[0].upper()}{said[1:]}."
    if assumed := dict.fromkeys(a.rstrip(".") for each in figures for a in each.assumptions):
        yield f"Assumed: {_listed(assumed)}."


def _checks(checks: Sequence[Check]) -> Iterator[str]:
    if checks and all(check.status == "passed" for check in checks):
        yield "Every check passed."
    for status, heading in (("failed", "Failed"), ("unknown", "Could not be checked")):
        if names := [_called(check) for check in checks if check.status == status]:
            yield f"{heading}: {_listed(dict.fromkeys(names))}."


def _left_undone(gathered: Gathered, assessment: Assessment) -> Iterator[str]:
    kinds, packet = gathered.declarations.records, gathered.packet
    records = (record for record in assessment.records if record.kind in kinds)
    if unread := [name for record in records for name in _unread(record, kinds[record.kind])]:
        yield f"Left for a model or a person to read: {_listed(unread)}."
    if packet:
        accounted = {*packet.unread, *dict(packet.given)}
        if unsorted := [place for place in places_of(packet.of(OTHER)) if place not in accounted]:
            yield f"Not sorted into any kind, and so not read: {named(unsorted)}."
        if packet.unread:
            yield f"Could not be read at all: {named(packet.unread)}."


def _unread(record: Record, kind: KindSpec) -> Iterator[str]:
    for name, finding in record.values.items():
        is_missing = finding.status == "not_found" and not kind.fields[name].optional
        if is_missing or finding.status == "unverified":
            yield f"{record.name}.{name}"
    for name, rows in record.tables.items():
        cells = (cell for row in rows for cell in row.values())
        if name in record.doubts or any(cell.status == "unverified" for cell in cells):
            yield f"{record.name}.{name}"


def _called(check: Check) -> str:
    weight = "waived" if check.waiver else "a warning" * (check.severity == "warning")
    notes = ", ".join(filter(None, (check.whose, weight)))
    return _words(check.name) + (f" ({notes})" if notes else "")


def _words(name: str) -> str:
    return name.replace("_", " ")


def _listed(items: Iterable[str], joint: str = "and", most: int = MOST_LISTED) -> str:
    shown = list(items)
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most} more"]
    return f"{', '.join(shown[:-1])} {joint} {shown[-1]}" if shown[1:] else shown[0]
