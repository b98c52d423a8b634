"""What a labelled column may name: a field, a figure, or a value of a record by its address."""

import re
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal, localcontext

from analysts.findings import Figure, Finding
from personas.fields import KINDS, FieldSpec
from personas.findings import FigureSpec
from personas.formulas import NUMBER
from personas.team import Persona
from router.export.addresses import findings_at
from router.results import Result

_ADDRESS = re.compile(r"(?P<kind>\w+)(?:\[\d+\])?\.(?P<name>\w+)(?:\[\d+\]\.(?P<column>\w+))?")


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
