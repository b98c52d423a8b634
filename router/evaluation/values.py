"""What a labelled column may name, and how the values that a team extracted are scored by it."""

import re
from collections.abc import Iterator, Sequence
from decimal import ROUND_HALF_UP, Decimal, localcontext
from itertools import zip_longest
from typing import Literal

from analysts.findings import Correction, Figure, Finding, assess
from analysts.findings.model import from_text
from analysts.findings.names import fold, same_name
from analysts.findings.notation import BLANKS, serial_date
from personas.fields import KINDS, FieldSpec
from personas.findings import Declarations, FigureSpec
from personas.formulas import NUMBER
from personas.team import Persona
from router.export.addresses import findings_at
from router.results import Result
from threads.errors import InputError
from threads.records import Value

_ADDRESS = re.compile(r"(?P<kind>\w+)(?:\[\d+\])?\.(?P<name>\w+)(?:\[\d+\]\.(?P<column>\w+))?")
Outcome = Literal["right", "unverified", "not_found", "wrong_but_passed"]


class Targets:
    def __init__(self, router: Persona) -> None:
        personas = list(router.walk())
        self._kinds = {name: kind for each in personas for name, kind in each.records.items()}
        self._figures = {name: spec for each in personas for name, spec in each.figures.items()}
        self._fields = {name: spec for each in personas for name, spec in each.fields.items()}

    @property
    def names(self) -> list[str]:
        return [*self._fields, *(name for name, spec in self._figures.items() if not spec.each)]

    def spec(self, column: str) -> FieldSpec | None:
        """How the column's cells are read, if it names anything."""
        if field := self._fields.get(column):
            return field.but(sources=(), only=None)
        if column in self.names:
            return _as_field(self._figures[column])
        if not (address := _ADDRESS.fullmatch(column)) or address["kind"] not in self._kinds:
            return None
        kind, name = self._kinds[address["kind"]], address["name"]
        if address["column"]:
            return kind.tables.get(name, {}).get(address["column"])
        figures = {n: spec for n, spec in self._figures.items() if spec.each == address["kind"]}
        figure = (figures | kind.figures).get(name)
        return kind.fields.get(name) or (_as_field(figure) if figure else None)


def _as_field(figure: FigureSpec) -> FieldSpec:
    return FieldSpec(type=figure.type)


def given(result: Result, column: str, expected: Sequence[Finding]) -> list[Finding]:
    """What the team gave for a column. A kind with no number stands for all its records."""
    owner, dot, name = column.rpartition(".")
    if not dot:
        found = [each for each in result.findings if each.field == column]
        figures = [each for each in result.figures if each.name == column and not each.whose]
    else:
        head, _, rest = column.partition(".")
        names = [record.name for record in result.records if head in (record.name, record.kind)]
        found = [each for record in names for each in findings_at(result, f"{record}.{rest}")]
        figures = [
            f for f in result.figures if f.name == name and f.whose in names and owner == head
        ]
    found += (_as_finding(figure, expected) for figure in figures if figure.value is not None)
    return [each.but(field=column) for each in found]


def _as_finding(figure: Figure, expected: Sequence[Finding]) -> Finding:
    """Rounded as its label is, since 30.9 is a right label for 30.8712. Money keeps its cents."""
    value = figure.value or ""
    if expected and KINDS[figure.type] == NUMBER:
        places = len((expected[0].value or "").partition(".")[2])
        with localcontext(rounding=ROUND_HALF_UP):
            value = f"{Decimal(value):.{max(places, 2 if figure.type == 'money' else 0)}f}"
    return Finding(field=figure.name, status="verified", type=figure.type, value=value)


class ScoredValue(Value):
    field: str
    expected: str | None
    found: str | None
    outcome: Outcome


def expected_values(name: str, spec: FieldSpec, cell: str) -> tuple[Finding, ...]:
    """A cell is read as a reviewer's correction is, once a spreadsheet's habits are undone."""
    if cell.lower() in BLANKS and (spec.type not in ("text", "name", "choice") or "/" in cell):
        return ()
    if spec.type == "date" and (day := serial_date(cell)):
        cell = str(day)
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
