"""One record while it is being read: its candidates, and what arithmetic makes of them."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from functools import cached_property

from analysts.findings.model import Finding, Place, Record
from analysts.findings.model import Row as Findings
from analysts.findings.notation import Mention
from analysts.findings.values import AbsentError, Known, Outcome
from analysts.records.candidates import Candidate, Evidence
from analysts.records.confirming import Option, Verdict, confirm
from analysts.records.days import days_on, packed_days
from analysts.records.passage import Row
from analysts.records.signs import MAY_BE_NO_ROW, RUNNING, Entry, Reading, readings
from analysts.records.survey import Survey, anchors
from personas.fields import FieldSpec

_MOST_RIVALS = 6
_ABSENT = AbsentError("it was not found")
Group = list[Candidate]
"""Candidates that agree, the best first."""


@dataclass(eq=False)
class Draft:
    survey: Survey
    rows: Sequence[Row]
    places: tuple[Place, ...]
    candidates: dict[str, list[Candidate]] = field(default_factory=dict)
    readings: dict[str, list[Reading]] = field(default_factory=dict)
    copies: tuple[Place, ...] = ()

    @classmethod
    def of(cls, survey: Survey, rows: Sequence[Row], strays: Container[Candidate] = ()) -> "Draft":
        kind = survey.kind
        draft = cls(survey, rows, tuple(dict.fromkeys(row.place for row in rows)))
        draft.candidates = {name: survey.candidates(name, rows, strays) for name in kind.fields}
        draft._keep_parties_apart()
        ends = {spec.unlabelled: name for name, spec in kind.fields.items()}
        openings = _groups(draft.candidates.get(ends.get("opening", ""), []), FieldSpec())
        opening = next((g[0].value for g in openings if isinstance(g[0].value, Decimal)), None)
        for name, layout in kind.layouts.items():
            draft.readings[name] = readings(survey.items(name, rows), layout, opening)
            for end, found in _ends(draft.readings[name][0]):
                if end in ends and not draft.candidates[ends[end]]:
                    draft.candidates[ends[end]] = [found]
        return draft

    @cached_property
    def groups(self) -> dict[str, list[Group]]:
        fields = self.survey.kind.fields
        return {name: _groups(found, fields[name]) for name, found in self.candidates.items()}

    @cached_property
    def verdict(self) -> Verdict:
        options = {name: _options(groups) for name, groups in self.groups.items()}
        for name, found in self.readings.items():
            columns = self.survey.kind.spec.tables[name]
            options[name] = [
                Option(tuple(self._known(name, e, columns) for e in each.entries), bool(at))
                for at, each in enumerate(found)
            ]
            if not found[0].entries and columns[self.survey.kind.layouts[name].key].rows:
                options[name][0] = Option(_ABSENT, 0)
        return confirm(self.survey.kind.spec, options)

    @cached_property
    def record(self) -> Record:
        kind, first = self.survey.kind, self.places[0]
        values = {name: self._value(name, spec) for name, spec in kind.fields.items()}
        days = [date.fromisoformat(f.value) for f in values.values() if _is_day(f) and f.value]
        near = [min(days), max(days)] if days else anchors(self.rows)
        tables = {name: tuple(self._rows(name, near)) for name in self.readings}
        return Record(
            kind=kind.name,
            key=f"{kind.name}:{first.document}:{first.page}:{self.rows[0].line.offset + kind.side}",
            places=self.places,
            copies=self.copies,
            values=values,
            tables={n: rows for n, rows in tables.items() if rows or self._may_be_empty(n)},
            doubts=dict(self._doubts()),
        )

    def chosen(self, name: str) -> list[Group]:
        """The values that remain for a field: none, the one, or its rivals."""
        groups = self.groups[name]
        lacks_any = not groups or groups[0][0].evidence == Evidence.GUESS
        return [groups[at - lacks_any] for at in self.verdict.chosen[name] if at >= lacks_any]

    def reading(self, name: str) -> Reading:
        fitting = self.verdict.chosen[name]
        return self.readings[name][fitting[0] if len(fitting) == 1 else 0]

    def _keep_parties_apart(self) -> None:
        """The name over an address is not the employer's if it is known to be the employee's."""
        fields = self.survey.kind.fields
        names = [name for name, spec in fields.items() if spec.type == "name"]
        for name in sorted(names, key=lambda name: fields[name].unlabelled != "person"):
            others = [_groups(self.candidates[n], fields[n]) for n in names if n != name]
            taken = [g[0][0] for g in others if g and (g[0][0].evidence == 0 or len(g) == 1)]
            self.candidates[name] = [
                each
                for each in self.candidates[name]
                if each.evidence < Evidence.WEAK
                or not any(each.agrees(other, fields[name]) for other in taken)
            ]

    def _value(self, name: str, spec: FieldSpec) -> Finding:
        chosen, confirmed = self.chosen(name), self.verdict.holding[name]
        if not chosen:
            why = "No label of it leads to a value."
            return Finding(field=name, status="not_found", type=spec.type, why=why)
        best = min(chosen[0], key=lambda each: each.is_unsure or each.evidence == Evidence.GUESS)
        if best.crowded and best.evidence >= Evidence.WEAK and not confirmed:
            chosen = self.groups[name]
        if len(chosen) > 1 and not _outvotes(chosen):
            rivals = " or ".join(group[0].cited() for group in chosen)
            return best.finding(name, spec, f"It could be {rivals}.")
        if (
            self._fails_with(name)
            and not confirmed
            and (best.by_model or best.evidence >= Evidence.WEAK)
        ):
            return best.finding(name, spec, "With this value, the document does not add up.")
        finding = best.finding(name, spec, confirmed=confirmed)
        passed_over = [
            group[0]
            for group in self.groups[name]
            if group is not chosen[0] and group[0].evidence == Evidence.LABEL
        ]
        rival = next((each for each in passed_over if not each.crowded), None)
        if rival and best.evidence >= Evidence.WEAK and not rival.is_unsure:
            return best.finding(name, spec, f"It could be {best.cited()} or {rival.cited()}.")
        if rival and len(chosen) == 1 and finding.status == "verified":
            return finding.but(why=f"The document also gives {rival.cited()}, which does not fit.")
        return finding

    def _known(self, name: str, entry: Entry, columns: dict[str, FieldSpec]) -> Known:
        item, layout = entry.item, self.survey.kind.layouts[name]
        known: dict[str, Outcome] = dict.fromkeys(columns, _ABSENT)
        known |= {column: found.value for column, found in item.values.items()}
        return known if entry.amount is None else known | {layout.key: entry.amount}

    def _rows(self, name: str, near: Sequence[date]) -> Iterator[Findings]:
        layout, fitting = self.survey.kind.layouts[name], self.verdict.chosen[name]
        holding = self.verdict.holding[name] if len(fitting) == 1 else ()
        entries = self.reading(name).entries
        # Where the rows do not add up, one that equals a total may be that total.
        is_suspect = len(entries) > 2 and self._fails_with(name)
        summaries = {group[0].value for n in self.groups for group in self.chosen(n) if is_suspect}
        for entry in entries:
            cells, dated = dict(entry.item.values), entry.item.dated
            key = cells[layout.key]
            if entry.amount is not None:
                key = cells[layout.key] = replace(key, value=entry.amount, label=0)
            if layout.date and dated and (day := _dated(*dated, near)):
                cells[layout.date] = day
            confirmed = (*holding, *[RUNNING] * entry.is_chained)
            is_own_day = dated and dated[0] is entry.item.row
            is_summary = entry.amount and abs(entry.amount) in summaries and not is_own_day
            doubt = None if holding else entry.doubt or (MAY_BE_NO_ROW if is_summary else None)
            yield {
                column: Finding(field=column, status="not_found", type=spec.type)
                if column not in cells
                else key.finding(column, spec, doubt, confirmed)
                if column == layout.key
                else cells[column].finding(column, spec)
                for column, spec in layout.specs.items()
            }

    def _may_be_empty(self, name: str) -> bool:
        """A ledger with no rows is kept if its balances can say whether that is right."""
        is_judged = self.verdict.holding[name] or self._fails_with(name)
        return bool(is_judged) and self.survey.kind.layouts[name].signed

    def _fails_with(self, name: str) -> bool:
        return any(name in used for used in self.verdict.failing.values())

    def _doubts(self) -> Iterator[tuple[str, str]]:
        first, last = self.rows[0].index, self.rows[-1].index
        for name, table in self.survey.tables.items():
            unread = [row for row in table.unread if first <= row.index <= last]
            if (
                self._may_be_empty(name)
                and self._fails_with(name)
                and not self.reading(name).entries
            ):
                yield name, "No rows could be read, though the balances show that there are some."
            elif unread and not self.verdict.holding[name]:
                pages = ", ".join(map(str, dict.fromkeys(row.place.page for row in unread)))
                yield name, f"A row on page {pages} has a date, and no amount that could be read."


def _groups(candidates: Sequence[Candidate], spec: FieldSpec) -> list[Group]:
    """The surest first and, of those, the one that is printed most often."""
    groups: list[Group] = []
    ranked = sorted(candidates, key=lambda c: (_cost(c), bool(c.fault), c.is_unsure, c.spot))
    for each in ranked:
        group = next((group for group in groups if group[0].agrees(each, spec)), None)
        if group is None and len(groups) < 4 * _MOST_RIVALS:
            groups.append([each])
        elif group is not None and all(other.spot != each.spot for other in group):
            group.append(each)
    for group in groups:
        spellings = Counter(each.value for each in group)
        group.sort(key=lambda each: (_cost(each), each.is_unsure, -spellings[each.value]))
    return sorted(groups, key=lambda group: (_cost(group[0]), -len(group)))[:_MOST_RIVALS]


def _outvotes(rivals: Sequence[Group]) -> bool:
    """Whether most of a scan's several copies of a value read alike."""
    first, others = rivals[0], sum(map(len, rivals[1:]))
    return first[0].row.line.page.scanned and not first[0].crowded and len(first) > others + 1


def _cost(candidate: Candidate) -> int:
    return -1 if candidate.by_model else 2 * candidate.evidence + 3 * candidate.crowded


def _options(groups: Sequence[Group]) -> list[Option]:
    """A field that has only guesses is absent, unless an equation says otherwise."""
    if not groups or groups[0][0].evidence == Evidence.GUESS:
        return [Option(_ABSENT, 0), *(Option(group[0].value, 1) for group in groups)]
    least = _cost(groups[0][0])
    return [Option(group[0].value, _cost(group[0]) - least) for group in groups]


def _ends(reading: Reading) -> Iterator[tuple[str, Candidate]]:
    """The balances before and after a table whose running balance is unbroken."""
    entries = reading.entries[::-1] if reading.newest_first else reading.entries
    if len(entries) < 2 or not all(entry.is_chained for entry in entries[1:]):
        return
    first, last = entries[0], entries[-1].item.balance
    if last:
        yield "closing", replace(last, evidence=Evidence.WEAK, label=0)
    after = first.item.balance
    if after and isinstance(after.value, Decimal) and first.amount is not None and not first.doubt:
        yield "opening", replace(after, value=after.value - first.amount, label=0)


def _is_day(finding: Finding) -> bool:
    return finding.type == "date" and finding.status == "verified"


def _dated(row: Row, seen: Mention, near: Sequence[date]) -> Candidate | None:
    """A row's date, now that its record gives it a year."""
    if seen in packed_days(row):
        return Candidate.of(row, seen)
    day = next((day for day in days_on(row, near) if day.start == seen.start), None)
    return Candidate.of(row, day) if day else None
