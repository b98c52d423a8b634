"""Computes a team's figures and checks: for the case, and for each person, record and row."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from analysts.findings.evaluator import Evaluator
from analysts.findings.explanation import discrepancy, inputs, shown, type_of
from analysts.findings.model import Check, Figure, Record, Row, Scalar, is_removed, to_text
from analysts.findings.people import People
from analysts.findings.values import (
    AbsentError,
    Assumed,
    Known,
    OmittedError,
    Outcome,
    Subject,
    UnknownError,
    is_doubt,
    outcome,
)
from personas import formulas
from personas.fields import FieldSpec
from personas.findings import CheckSpec, Declarations, FigureSpec, KindSpec
from personas.references import PERSON, figure_order


@dataclass(frozen=True)
class _Page:
    """One record's part of the worksheet."""

    record: Record
    subject: Subject
    as_read: Subject
    """The same, but with the rows of a doubted table, for the record's own checks."""
    rows: Mapping[str, Sequence[tuple[Subject, Row]]]


class Worksheet:
    def __init__(
        self, team: Declarations, case: Subject, records: Sequence[Record], people: People
    ) -> None:
        """`case` holds the flat fields, and gains the kinds, the people and the figures."""
        self._team, self._case, case.functions = team, case, team.functions
        self._pages: dict[str, list[_Page]] = {kind: [] for kind in team.records}
        for record in records:
            if record.kind in team.records and not record.removed:
                self._pages[record.kind].append(_page(record, team.records[record.kind]))
        for kind, pages in self._pages.items():
            subjects = tuple(page.subject for page in pages)
            case[kind] = subjects or AbsentError(f"no {kind} was found")
        self._people = [self._person(name, people) for name in people.records]
        if any(kind.person for kind in team.records.values()):
            doubts = [UnknownError(why) for why in people.unplaced.values()]
            case[PERSON] = tuple(self._people) or [*doubts, AbsentError("nobody is named")][0]
        self.figures = self._figures()

    def _person(self, name: str, people: People) -> Subject:
        person, keys = Subject(name, {}), {record.key for record in people.records[name]}
        person["name"] = name
        for kind in (kind for kind, spec in self._team.records.items() if spec.person):
            theirs = tuple(page.subject for page in self._pages[kind] if page.record.key in keys)
            person[kind] = theirs or AbsentError(f"no {kind} was found for {name}")
            if kind in people.unplaced:
                person[kind] = UnknownError(people.unplaced[kind])
        return person

    def _subjects(self, each: str | None) -> list[Subject]:
        if not each:
            return [self._case]
        return self._people if each == PERSON else [page.subject for page in self._pages[each]]

    def _figures(self) -> list[Figure]:
        made: dict[tuple[str | None, str], list[Figure | None]] = {}
        for kind, name in figure_order(self._team):
            spec = (self._team.records[kind] if kind else self._team).figures[name]
            evaluator = Evaluator({} if kind else self._case)
            subjects = self._subjects(kind or spec.each)
            made[kind, name] = [self._figure(name, spec, evaluator, each) for each in subjects]
            for page in self._pages[kind] if kind else ():
                if page.as_read is not page.subject:
                    self._figure(name, spec, evaluator, page.as_read)
        declared = [(k, name) for k, kind in self._team.records.items() for name in kind.figures]
        figures = [
            figure
            for key in (*declared, *((None, name) for name in self._team.figures))
            for figure in made[key]
            if figure
        ]
        return sorted(figures, key=lambda figure: figure.whose is None)

    def _figure(
        self, name: str, spec: FigureSpec, evaluator: Evaluator, subject: Subject
    ) -> Figure | None:
        """Computes it and enters it in its subject, unless `when` rules it out."""
        local = _local(subject, spec.each) if subject is not self._case else {}
        result = _run(evaluator, spec.formula, spec.when, local)
        if result is None:
            subject[name] = OmittedError(f"{name} does not apply to {subject.name or 'this case'}")
            return None
        is_known = isinstance(result, Scalar)
        assumptions = tuple(evaluator.assumptions) if is_known else ()
        figure = Figure(
            name=name,
            whose=subject.name or None,
            formula=spec.formula,
            type=type_of(result, spec.type),
            value=to_text(result) if isinstance(result, Scalar) else None,
            why=None if is_known else str(result),
            inputs=inputs(spec.formula, evaluator, local, [subject, self._case]),
            assumptions=assumptions,
        )
        subject[name] = Assumed(result, assumptions) if assumptions else result
        subject.shown[name] = figure.display
        return figure

    def checks(self) -> list[Check]:
        checks = [*self.own_checks()]
        for name, spec in self._team.checks.items():
            checks += self._team_checks(name, spec)
        return sorted(checks, key=lambda check: check.whose is None)

    def own_checks(self) -> Iterator[Check]:
        """The checks that each record's kind declares."""
        for kind, pages in self._pages.items():
            for page in pages:
                for name, spec in self._team.records[kind].checks.items():
                    evaluator, local = Evaluator({}), page.as_read
                    result = _run(evaluator, spec.rule, spec.when, local)
                    if result is not None and not _cannot_apply(spec, result, local):
                        check = self._check(name, spec, result, evaluator, local, local)
                        yield check.but(where=self._where(page.record))

    def _team_checks(self, name: str, spec: CheckSpec) -> Iterator[Check]:
        evaluator = Evaluator(self._case)
        kind, _, table = (spec.each or "").partition(".")
        if table:
            yield from self._row_checks(name, spec, evaluator, kind, table)
            return
        if kind == PERSON and is_doubt(nobody := self._case[PERSON]):
            yield _verdict(name, spec, nobody)
        places = {page.record.name: self._where(page.record) for page in self._pages.get(kind, ())}
        for subject in self._subjects(spec.each):
            local = _local(subject, spec.each) if spec.each else {}
            if (result := _run(evaluator, spec.rule, spec.when, local)) is not None:
                check = self._check(name, spec, result, evaluator, local, subject)
                yield check.but(where=places.get(subject.name))

    def _row_checks(
        self, name: str, spec: CheckSpec, evaluator: Evaluator, kind: str, table: str
    ) -> list[Check]:
        """The rows that fail, and one check for each cause that leaves rows unknown."""
        failed: list[Check] = []
        unknown: dict[str, list[Check]] = {}
        columns = self._team.records[kind].tables[table]
        printed = [column for column in columns if not columns[column].optional]
        for page in self._pages[kind]:
            for row, cells in _rows_and_gap(page, table, columns):
                local = {**row, "this": row, "record": page.subject}
                result = _run(evaluator, spec.rule, spec.when, local)
                if result is None or result is True:
                    continue
                source = next((cell.source for cell in cells.values() if cell.document), None)
                where = self._where(page.record, source)
                values = {column: shown(row, column) for column in printed}
                if result is False:
                    check = self._check(name, spec, result, evaluator, local, row)
                    failed.append(check.but(where=where, inputs=values | check.inputs))
                else:
                    cause = re.sub(r"(\.\w+)\[\d+\]", r"\1", str(result))
                    check = _verdict(name, spec, result).but(whose=row.name, where=where)
                    unknown.setdefault(cause, []).append(check.but(inputs=values))
        checks = [*map(_as_one, unknown.values()), *failed]
        return checks or [_verdict(name, spec, True)] * bool(self._pages[kind])

    def _check(
        self,
        name: str,
        spec: CheckSpec,
        result: Outcome,
        evaluator: Evaluator,
        local: Known,
        subject: Subject,
    ) -> Check:
        values = inputs(spec.rule, evaluator, local, [subject, self._case])
        if result is False and subject is not self._case:
            values |= discrepancy(spec.rule, evaluator, local)
        return _verdict(name, spec, result).but(whose=subject.name or None, inputs=values)

    def _where(self, record: Record, source: str | None = None) -> str:
        person = record.values.get(self._team.records[record.kind].person or "")
        whose = f"{person.display}, " if person and person.is_trusted else ""
        return whose + (source or record.source)


def _page(record: Record, kind: KindSpec) -> _Page:
    subject = _filled(Subject(record.name, kind.fields), record.values)
    rows: dict[str, list[tuple[Subject, Row]]] = {}
    for table, columns in kind.tables.items():
        rows[table] = [
            (_filled(Subject(f"{record.name}.{table}[{number}]", columns, is_row=True), row), row)
            for number, row in enumerate(record.tables.get(table, ()), 1)
            if not is_removed(row)
        ]
        missing = OmittedError(f"{record.name}.{table} was not found")
        subject[table] = tuple(row for row, _ in rows[table]) if table in record.tables else missing
    as_read = subject
    if record.doubts:
        subject = Subject(record.name, kind.fields)
        subject.update(as_read)
        for table in record.doubts:
            subject[table] = UnknownError(f"{record.name}.{table} may not have all its rows")
    return _Page(record, subject, as_read, rows)


def _filled(subject: Subject, findings: Row) -> Subject:
    for name, spec in subject.fields.items():
        subject[name] = outcome(findings.get(name), spec, f"{subject.name}.{name}")
    return subject


def _rows_and_gap(
    page: _Page, table: str, columns: Mapping[str, FieldSpec]
) -> Iterator[tuple[Subject, Row]]:
    """The rows that were read, and a row of unknowns for any that were not."""
    yield from page.rows[table]
    if isinstance(error := page.subject[table], UnknownError):
        unread = Subject(f"{page.record.name}.{table}", columns, is_row=True)
        unread.update(dict.fromkeys(columns, UnknownError(*error.args)))
        yield unread, {}


def _local(subject: Subject, each: str | None) -> Known:
    return {**subject, "this": subject} if each else subject


def _run(evaluator: Evaluator, formula: str, when: str | None, local: Known) -> Outcome | None:
    """None where `when` says that the formula does not apply."""
    applies = evaluator.run(formulas.parse(when), local) if when else True
    if applies is True:
        return evaluator.run(formulas.parse(formula), local)
    return None if applies is False else applies


def _cannot_apply(spec: CheckSpec, result: Outcome, record: Known) -> bool:
    """Whether a check needs what a record may leave out, even once its doubts are settled."""
    if is_doubt(result):
        rest = {name: AbsentError(name) if is_doubt(v) else v for name, v in record.items()}
        result = Evaluator(rest).run(formulas.parse(spec.rule), {})
    return isinstance(result, OmittedError)


def _verdict(name: str, spec: CheckSpec, result: object) -> Check:
    why = str(result) if isinstance(result, UnknownError) else None
    status = "unknown" if why else "passed" if result else "failed"
    declared = spec.model_dump(include={"rule", "reason", "severity", "ask"})
    return Check(name=name, status=status, why=why, **declared)


def _as_one(unknown: list[Check]) -> Check:
    if len(unknown) == 1:
        return unknown[0]
    why = f"{unknown[0].why}; {len(unknown):,} rows could not be checked"
    return unknown[0].but(whose=None, where=None, inputs={}, why=why)
