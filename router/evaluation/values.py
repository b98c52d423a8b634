"""Holds the values that a team extracted against those that it should have."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Literal

from analysts.findings import Finding
from analysts.findings.model import from_text
from analysts.findings.names import fold, same_name
from personas.fields import FieldSpec
from threads.records import Value

Outcome = Literal["right", "unverified", "not_found", "wrong_but_passed"]


class ScoredValue(Value):
    field: str
    expected: str | None
    found: str | None
    outcome: Outcome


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
