"""A waiver covers a check as the person saw it, and lapses when its rule or its values change."""

import re
from collections.abc import Iterable, Iterator

from analysts.findings.model import Assessment, Check, Record, Waiver
from personas import formulas
from personas.references import PERSON
from threads.records import digest

_RECORD = re.compile(r"(?<![\w.])\w+\[\d+\]")


def basis_of(check: Check, assessment: Assessment) -> str:
    """A digest of what the check rests on. Records go by their keys, since numbers can change."""
    keys = {record.name: record.key for record in assessment.records}
    said = (check.whose or "", *(text for pair in check.inputs.items() for text in pair))
    pinned = [_RECORD.sub(lambda found: keys.get(found[0], found[0]), text) for text in said]
    # A rule over the whole case may range over records that its inputs do not show.
    named = () if check.whose else formulas.names(check.rule)
    behind = [(r.key, *_values(r)) for r in assessment.records if r.kind in named]
    people = assessment.people if PERSON in named else ()
    return digest(check.name, check.rule, check.severity, check.status, pinned, behind, people)


def waived(assessment: Assessment, waivers: Iterable[Waiver]) -> Assessment:
    """Takes all waivers so far, oldest first."""
    given = {(waiver.name, waiver.basis): waiver for waiver in waivers}
    if not (names := {name for name, _ in given}):
        return assessment

    def covered(check: Check) -> Check:
        if check.name not in names or check.status == "passed":
            return check
        waiver = given.get((check.name, basis_of(check, assessment)))
        return check.but(waiver=waiver) if waiver and not waiver.withdrawn else check

    checks = tuple(map(covered, assessment.checks))
    settled = {check.display for check in checks if check.waiver}
    flags = tuple(flag for flag in assessment.flags if flag not in settled)
    return assessment.but(checks=checks, flags=flags)


def _values(record: Record) -> Iterator[str | None]:
    for row in (record.values, *(row for rows in record.tables.values() for row in rows)):
        yield from (finding.value for finding in row.values())
