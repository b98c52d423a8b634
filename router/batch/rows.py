"""One row for each case: what goes into a batch's output file."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from pydantic import JsonValue

from analysts.findings import Check, Figure, Finding, Record
from personas.fields import KINDS
from personas.formulas import NUMBER
from personas.team import Team
from personas.versions import teams_in
from router.batch.limits import Prices
from router.batch.plan import Slot, spent_on, usages
from router.batch.work import Outcome, RowStatus
from router.cases.records import Case
from router.results import Delegation, Recommendation, Result
from threads.records import Usage, Value
from threads.store import schema
from threads.store.rows import Transaction

Cell = str | int | float | Decimal | None
UNFINISHED = "The batch stopped before this case was finished. Run it again to go on."


class Row(Value):
    id: str
    source: str
    status: RowStatus
    case_id: str | None = None
    route: tuple[str, ...] = ()
    """The analysts that worked on it. One that another delegated to is `router/analyst`."""
    answer: str = ""
    output: JsonValue = None
    recommendation: Recommendation | None = None
    fields: dict[str, str | list[str] | None] = {}  # noqa: RUF012
    """Verified or corrected values only. What a model merely claimed is in `findings`."""
    figures: dict[str, str | None] = {}  # noqa: RUF012
    """Those of the whole case."""
    flags: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    usage: Usage = Usage()
    cost: float | None = None
    findings: tuple[Finding, ...] = ()
    checks: tuple[Check, ...] = ()
    delegations: tuple[Delegation, ...] = ()
    people: tuple[str, ...] = ()
    records: tuple[Record, ...] = ()
    figures_for_each: tuple[Figure, ...] = ()
    """Those of one person or one record."""


def read_rows(slots: Sequence[Slot], prices: Prices, tx: Transaction) -> list[Row]:
    return [_row(tx, slot, prices) for slot in slots]


def _row(tx: Transaction, slot: Slot, prices: Prices) -> Row:
    row = Row(
        id=slot.item.id,
        source=slot.item.source,
        status="failed" if slot.problem else "unfinished",
        problems=(slot.problem or UNFINISHED,),
    )
    if not (stored := tx.find(schema.cases, key=slot.key)):
        return row
    case = Case.model_validate_json(stored[0]["body"])
    spent = spent_on(tx, case, prices)
    row = row.but(case_id=case.id, cost=round(spent.cost, 8) if prices.models else None)
    if not stored[0]["result"]:
        return row.but(usage=sum((usage for _, usage in usages(tx, case)), Usage()))
    result = Result.model_validate_json(stored[0]["result"])
    return row.but(
        status=Outcome.of(result).status,
        route=tuple(dict.fromkeys(_route(result.delegations))),
        answer=result.answer,
        output=result.output,
        recommendation=result.recommendation,
        fields=_fields(result.findings),
        figures={figure.name: figure.value for figure in result.figures if not figure.whose},
        flags=(*result.flags, *(question.text for question in result.questions)),
        problems=(*result.problems, *filter(None, [slot.problem])),
        usage=result.usage,
        findings=tuple(result.findings),
        checks=tuple(result.checks),
        delegations=tuple(result.delegations),
        people=tuple(result.people),
        records=tuple(result.records),
        figures_for_each=tuple(figure for figure in result.figures if figure.whose),
    )


def _route(delegations: Sequence[Delegation], above: str = "") -> Iterator[str]:
    for each in delegations:
        yield above + each.analyst
        yield from _route(each.delegations, f"{above}{each.analyst}/")


def _fields(findings: Sequence[Finding]) -> dict[str, str | list[str] | None]:
    """A list field is a list, and so is a single one on which the documents disagree."""
    values: dict[str, list[str]] = {finding.field: [] for finding in findings}
    lists = {finding.field for finding in findings if finding.item}
    for finding in findings:
        known = values[finding.field]
        is_sound = finding.status in ("verified", "corrected")
        if is_sound and finding.value is not None and (finding.item or finding.value not in known):
            known.append(finding.value)
    return {
        name: found if name in lists or len(found) > 1 else next(iter(found), None)
        for name, found in values.items()
    }


class Layout:
    """A row as the cells of a table, with a column for each field, figure and check."""

    def __init__(self, team: Team) -> None:
        declared = [each.declarations for each in teams_in(team)]
        self._fields = {n: KINDS[spec.type] for d in declared for n, spec in d.fields.items()}
        self.kinds = {name: kind for d in declared for name, kind in d.records.items()}
        figures = (figure for each in declared for figure in each.figures.items())
        self._figures = dict.fromkeys(name for name, spec in figures if not spec.each)
        checks = [*(d.checks for d in declared), *(kind.checks for kind in self.kinds.values())]
        self._checks = dict.fromkeys(name for each in checks for name in each)

    @property
    def header(self) -> list[str]:
        return list(self.cells(Row(id="", source="", status="unfinished")))

    def cells(self, row: Row) -> dict[str, Cell]:
        return {
            "id": row.id,
            "source": row.source,
            "status": row.status,
            "route": ", ".join(row.route),
            "recommendation": row.recommendation,
            **{
                f"fields.{name}": as_cell(row.fields.get(name), is_number=kind == NUMBER)
                for name, kind in self._fields.items()
            },
            **{
                f"figures.{name}": as_cell(row.figures.get(name), is_number=True)
                for name in self._figures
            },
            "flags": "\n".join(row.flags),
            "problems": "\n".join(row.problems),
            "answer": row.answer,
            **row.usage.model_dump(include={"model_calls", "input_tokens", "output_tokens"}),
            "cost": row.cost,
            "case_id": row.case_id,
            **({"people": "; ".join(row.people)} if self.kinds else {}),
            **{f"checks.{name}": _worst(row.checks, name) for name in self._checks},
        }


def _worst(checks: Sequence[Check], name: str) -> str | None:
    """A check for each person, record or row has passed only if it did for them all."""
    statuses = {check.status for check in checks if check.name == name}
    return next((each for each in ("failed", "unknown", "passed") if each in statuses), None)


def as_cell(value: str | list[str] | None, *, is_number: bool) -> Cell:
    if isinstance(value, list):
        return "; ".join(value)
    if is_number and value and value.removeprefix("-").replace(".", "", 1).isdecimal():
        return Decimal(value)
    return value
