"""Holds the values that a team extracted against those that it should have."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import zip_longest
from typing import Literal

from analysts.findings import Correction, Finding, assess
from analysts.findings.model import from_text
from analysts.findings.names import fold, same_name
from analysts.findings.notation import BLANKS
from personas.fields import FieldSpec
from personas.findings import Declarations
from threads.errors import InputError
from threads.records import Value

Outcome = Literal["right", "unverified", "not_found", "wrong_but_passed"]

_SPREADSHEET_EPOCH = date(1899, 12, 30)


class ScoredValue(Value):
    field: str
    expected: str | None
    found: str | None
    outcome: Outcome


def expected_values(name: str, spec: FieldSpec, cell: str) -> tuple[Finding, ...]:
    """A cell is read as a reviewer's correction is, once a spreadsheet's habits are undone."""
    if cell.lower() in BLANKS and (spec.type not in ("text", "name", "choice") or "/" in cell):
        return ()
    if spec.type == "date" and (serial := re.fullmatch(r"(\d{5})(?:[.,]\d+)?", cell)):
        cell = str(_SPREADSHEET_EPOCH + timedelta(days=int(serial[1])))
    typed = Correction(field=name, value=cell, by="label")
    try:
        findings = assess(Declarations(fields={name: spec}), [], [typed]).findings
    except InputError as error:
        raise InputError(str(error).replace("Cannot correct", "in the column", 1)) from None
    return tuple(finding for finding in findings if finding.value is not None)


def score_field(
    name: str, spec: FieldSpec, expected: Sequence[Finding], findings: Sequence[Finding]
) -> Iterator[ScoredValue]:
    """One score for each expected value, and one for each that was given beyond those."""
    verified = [each for each in findings if each.field == name and each.status == "verified"]
    doubted = [each for each in findings if each.field == name and each.status == "unverified"]
    if not spec.many:
        # Documents that disagree are flagged, so neither value passes.
        agree = all(_same(verified[0], each) for each in verified)
        verified, doubted = (verified[:1], doubted[:1]) if agree else ([], verified[:1])
        doubted = [] if verified else doubted
    if not (expected or verified or doubted):
        yield ScoredValue(field=name, expected=None, found=None, outcome="right")
    missed = []
    for wanted in expected:
        if match := next((each for each in verified if _same(wanted, each)), None):
            verified.remove(match)
            yield _scored(name, wanted, match, "right")
        else:
            missed.append(wanted)
    for lacking, given in zip_longest(missed, verified + doubted):
        if given is None:
            yield _scored(name, lacking, None, "not_found")
        else:
            outcome: Outcome = "wrong_but_passed" if given in verified else "unverified"
            yield _scored(name, lacking, given, outcome)


def _scored(
    name: str, expected: Finding | None, found: Finding | None, outcome: Outcome
) -> ScoredValue:
    return ScoredValue(
        field=name,
        expected=expected.display if expected else None,
        found=found.display if found else None,
        outcome=outcome,
    )


def _same(one: Finding, other: Finding) -> bool:
    a, b = one.value or "", other.value or ""
    if one.type == "name":
        return same_name(a, b)
    if one.type == "text":
        return fold(a) == fold(b)
    return from_text(a, one.type) == from_text(b, other.type)
