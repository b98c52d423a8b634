"""Corrects what was read, then computes a team's figures and checks from what can be trusted."""

from collections.abc import Iterable, Iterator, Sequence

from analysts.findings import views
from analysts.findings.arrivals import Arrival
from analysts.findings.corrections import correct
from analysts.findings.flags import disagree, field_flags, record_flags
from analysts.findings.ledger import NOT_SOUGHT, Ledger
from analysts.findings.model import Assessment, Correction, Finding, Record, Row, few, from_text
from analysts.findings.people import People, people_of
from analysts.findings.values import AbsentError, Outcome, Subject, UnknownError
from analysts.findings.worksheet import Worksheet
from personas import formulas
from personas.fields import FieldSpec
from personas.findings import CheckSpec, Declarations, FigureSpec, KindSpec


def assess(
    declarations: Declarations,
    findings: Iterable[Finding],
    corrections: Iterable[Correction | Arrival] = (),
    records: Iterable[Record] = (),
) -> Assessment:
    """Takes findings and records as they were read, and all corrections so far, oldest first."""
    ledger = Ledger(declarations, findings, (_worked_out(r, declarations) for r in records))
    ledger.merge()
    flags = []
    for each in corrections:
        if isinstance(each, Arrival):
            ledger.admit(each)
        elif not correct(ledger, each):
            flags.append(_skipped(each))
    flags += (flag for outrun in ledger.outrun.values() for flag in outrun)
    ledger.records = [
        _worked_out(_rechecked(record, ledger), declarations) for record in ledger.records
    ]
    flags += record_flags(declarations, ledger.records)

    case, listed, used = Subject("", {}), [], _used(declarations)
    for name, spec in declarations.fields.items():
        found = views.findings(name, spec, ledger.records) if spec.sources else ledger.found[name]
        if spec.many and found[0].status != "not_found":
            found = [each.but(item=item) for item, each in enumerate(found, 1)]
        listed += found
        value = _view(name, spec, found, ledger) if spec.sources else _field(name, spec, found)
        case[name] = value
        if not isinstance(value, UnknownError):
            shown = [each.display for each in found if each.is_trusted]
            case.shown[name] = few(shown if spec.many else shown[:1]) or "none"
        if not spec.sources or name in used:
            flags += field_flags(name, spec, found)

    people = people_of(declarations.records, ledger.records)
    sheet = Worksheet(declarations, case, ledger.records, people)
    checks = sheet.checks()
    return Assessment(
        declarations=declarations,
        records=tuple(ledger.records),
        people=tuple(people.records),
        findings=tuple(listed),
        figures=tuple(sheet.figures),
        checks=tuple(checks),
        flags=(*flags, *(check.display for check in checks if check.status != "passed")),
    )


def _skipped(correction: Correction) -> str:
    return (
        f"The correction of {correction.field} to `{correction.value}` by {correction.by} is not "
        "applied, because what it changed is no longer in the file as it was read."
    )


def _field(name: str, spec: FieldSpec, findings: Sequence[Finding]) -> Outcome:
    values = tuple(from_text(each.value or "", spec.type) for each in findings if each.is_trusted)
    for each in findings:
        # With no value at all, it stands for a part that went unread and could say otherwise.
        if each.status == "unverified" and (spec.many or not values or each.value is None):
            return UnknownError(f"{each.name} is unverified")
    if disagree(spec, findings):
        return UnknownError(f"the documents disagree on {name}")
    if values:
        return values if spec.many else values[0]
    if findings[0].why == NOT_SOUGHT:
        return UnknownError(f"no analyst has looked for {name}")
    return AbsentError(f"{name} was not found")


def _view(name: str, spec: FieldSpec, findings: Sequence[Finding], ledger: Ledger) -> Outcome:
    sources = views.sources(spec, ledger.records)
    for source in sources:
        is_confirmed = (source.record.key, source.name, spec.only) in ledger.confirmed
        if source.name in source.record.doubts and not is_confirmed:
            return UnknownError(f"{source.address} may not have all its rows")
    for slot in views.items(spec, ledger.records):
        if slot.finding and slot.finding.status == "unverified":
            return UnknownError(f"{slot.address} is unverified")
    value = _field(name, spec, findings)
    has_table = any(source.name in source.record.tables for source in sources)
    if not spec.many or (isinstance(value, AbsentError) and not has_table):
        return value
    if gap := next(views.gaps(spec, ledger.team, ledger.records), None):
        return UnknownError(f"{gap.address} was not found")
    return () if isinstance(value, AbsentError) else value


def _worked_out(record: Record, team: Declarations) -> Record:
    """The record with each value that is not printed, and that its kind says how to work out."""
    kind = team.records.get(record.kind, KindSpec())
    wanted = {
        name: spec
        for name, spec in kind.fields.items()
        if spec.otherwise
        and (found := record.values.get(name))
        and not found.correction
        and not found.spot
    }
    if not wanted or record.removed:
        return record
    printed = record.but(values={n: f for n, f in record.values.items() if n not in wanted})
    alone = Declarations(records={record.kind: kind})
    figures = {f.name: f for f in Worksheet(alone, Subject("", {}), [printed], People()).figures}
    values = dict(record.values)
    for name, spec in wanted.items():
        figure = figures.get(spec.otherwise or "")
        values[name] = Finding(
            field=name, status="not_found", type=spec.type, why=figure and figure.why
        )
        if figure and figure.value:
            basis = next(
                (printed.values[n] for n in figure.inputs if n in printed.values), values[name]
            )
            values[name] = Finding(
                **basis.model_dump(include={"document", "page", "quote", "box", "read_by"}),
                field=name,
                status="verified",
                type=spec.type,
                value=figure.value,
                confirmed_by=(figure.name,),
            )
    return record.but(values=values)


def _rechecked(record: Record, ledger: Ledger) -> Record:
    """A corrected record, without the doubts that its checks settle or the support that is lost."""
    changed = {name for key, name in ledger.changed if key == record.key}
    if not changed or record.removed:
        return record
    kind = ledger.team.records[record.kind]
    alone = Declarations(records={record.kind: kind})
    sheet = Worksheet(alone, Subject("", {}), [record], People())
    holds = {check.name: check.status == "passed" for check in sheet.own_checks()}
    uses = {name: _reached(kind.checks[name], kind) for name in holds}

    def is_settled(table: str) -> bool:
        checks = [name for name in holds if table in uses[name]]
        cells = (cell for row in record.tables.get(table, ()) for cell in row.values())
        return (
            any(changed & uses[name] for name in checks)
            and all(holds[name] for name in checks)
            and all(cell.status != "unverified" for cell in cells)
        )

    def supported(row: Row) -> Row:
        return {
            name: cell.but(confirmed_by=tuple(filter(holds.get, cell.confirmed_by)))
            for name, cell in row.items()
        }

    record = record.but(doubts={t: why for t, why in record.doubts.items() if not is_settled(t)})
    if all(holds.values()):
        return record
    tables = {name: tuple(map(supported, rows)) for name, rows in record.tables.items()}
    return record.but(values=supported(record.values), tables=tables)


def _names(spec: FigureSpec | CheckSpec) -> Iterator[str]:
    yield from formulas.names(spec.formula if isinstance(spec, FigureSpec) else spec.rule)
    yield from formulas.names(spec.when) if spec.when else ()


def _reached(spec: FigureSpec | CheckSpec, kind: KindSpec) -> set[str]:
    """The names that a formula uses, itself or through its kind's figures."""
    reached, waiting = set(), list(_names(spec))
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += _names(kind.figures[name]) if name in kind.figures else ()
    return reached


def _used(team: Declarations) -> set[str]:
    """The team's names that its formulas use. A record's own names hide them."""
    used: set[str] = set()
    specs: list[FigureSpec | CheckSpec] = [*team.figures.values(), *team.checks.values()]
    for spec in specs:
        name, _, table = (spec.each or "").partition(".")
        kind = team.records.get(name, KindSpec())
        hidden = kind.tables[table] if table else (*kind.fields, *kind.tables, *kind.figures)
        used |= set(_names(spec)).difference(hidden)
    return used
