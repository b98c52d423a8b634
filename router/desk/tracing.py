"""Leads from a figure or a check to the values on the pages that it rests on."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from urllib.parse import quote, urlencode

from analysts.findings import Check, Figure, Finding, Record, views
from analysts.findings.flags import disagree
from analysts.findings.model import few, from_text
from analysts.findings.people import people_of
from analysts.findings.values import AbsentError, Outcome, Subject, UnknownError
from analysts.findings.worksheet import Worksheet
from personas.fields import FieldSpec
from personas.findings import Declarations
from router.desk.formulas import Term, Words, in_words, terms_in
from router.export import CaseFile
from router.export.addresses import values_of

Addressed = tuple[str, Finding]


class Trace:
    def __init__(self, file: CaseFile) -> None:
        self._file, self._result = file, file.result
        self._figures = {(each.name, each.whose or ""): each for each in file.result.figures}

    @cached_property
    def values(self) -> dict[str, list[Finding]]:
        """All that can be chosen, by address. Where documents disagree, one address has several."""
        values = {at: [each] for record in self._result.records for at, each in values_of(record)}
        for finding in self._result.findings:
            values.setdefault(finding.name, []).append(finding)
        return values

    def figure(self, name: str, whose: str) -> Figure | None:
        return self._figures.get((name, whose))

    def words(self, item: Figure | Check) -> Words:
        """The figure's formula, or the check's rule. Empty where it is for rows, and names none."""
        formula, whose = item.formula if isinstance(item, Figure) else item.rule, item.whose or ""
        for case, subjects in self._sheets(item):
            if whose in subjects:
                record = subjects.get(whose.partition(".")[0]) if subjects[whose].is_row else None
                return in_words(formula, case, subjects[whose], record)
        return []

    def inputs(self, item: Figure | Check) -> list[Term]:
        """The terms that it names outright, and that lead somewhere."""
        named = (part for part in dict.fromkeys(self.words(item)) if isinstance(part, Term))
        return [term for term in named if self.path(term)]

    def behind(self, item: Figure | Check) -> list[Addressed]:
        """The values that it rests on, itself or through other figures."""
        found: dict[int, Addressed] = {}
        seen: set[Term] = set()
        waiting = list(terms_in(self.words(item)))
        for term in waiting:
            if term in seen:
                continue
            seen.add(term)
            if figure := self.figure(term.name, term.owner):
                waiting += terms_in(self.words(figure))
            found |= {id(each): (at, each) for at, each in self._values_at(term)}
        return list(found.values())

    def path(self, chosen: Term | Figure | Check | Addressed) -> str:
        """Where, under the case's own address, it is shown. Empty if nowhere."""
        match chosen:
            case Figure() | Check():
                whose = f"?{urlencode({'of': chosen.whose})}" if chosen.whose else ""
                return f"/{type(chosen).__name__.lower()}s/{quote(chosen.name)}{whose}"
            case Term():
                target = self.figure(chosen.name, chosen.owner)
                first = target or next(self._values_at(chosen), None)
                return self.path(first) if first else ""
        address, finding = chosen
        nth = next(n for n, each in enumerate(self.values[address], 1) if each is finding)
        return f"/findings/{quote(address)}/{nth}"

    def _values_at(self, term: Term) -> Iterator[Addressed]:
        """A field that only shows what records hold leads to those records."""
        fields = (each.declarations.fields for each in self._file.rules)
        spec = next((each[term.name] for each in fields if term.name in each), None)
        if term.owner or not spec:
            addresses = [f"{term.owner}.{term.name}"]
        else:
            addresses = [slot.address for slot in views.items(spec, self._result.records)]
            addresses = addresses or [f.name for f in self._result.findings if f.field == term.name]
        for address in dict.fromkeys(addresses):
            yield from ((address, each) for each in self.values.get(address, ()))

    def _sheets(self, item: Figure | Check) -> Iterator[tuple[Subject, dict[str, Subject]]]:
        """The worksheet of each team that declares it."""
        part = "figures" if isinstance(item, Figure) else "checks"
        record = next((r for r in self._result.records if r.name == item.whose), None)
        for rules, sheet in zip(self._file.rules, self._whole_sheets, strict=True):
            team = rules.declarations
            kind = team.records.get(record.kind) if record else None
            if record and kind and item.name in getattr(kind, part):
                # A record's own checks are made on its rows as read, even if some may be missing.
                as_read = record.but(doubts={}) if isinstance(item, Check) else record
                yield _sheet(Declarations(records={record.kind: kind}), (), [as_read])
            elif spec := getattr(team, part).get(item.name):
                yield from [sheet] * (bool(spec.each) == bool(item.whose))

    @cached_property
    def _whole_sheets(self) -> list[tuple[Subject, dict[str, Subject]]]:
        result = self._result
        return [_sheet(r.declarations, result.findings, result.records) for r in self._file.rules]


def _sheet(
    team: Declarations, findings: Sequence[Finding], records: Sequence[Record]
) -> tuple[Subject, dict[str, Subject]]:
    """The case as its formulas see it, and each person, record and row in it by name."""
    case = Subject("", {})
    for name, spec in team.fields.items():
        found = [each for each in findings if each.field == name]
        case[name] = _outcome(name, spec, found)
        if not isinstance(case[name], UnknownError):
            shown = [each.display for each in found if each.is_trusted]
            case.shown[name] = few(shown if spec.many else shown[:1])
    Worksheet(team, case, records, people_of(team.records, records))
    subjects = [case]
    for subject in subjects:
        lists = (value for value in subject.values() if isinstance(value, tuple))
        subjects += (each for listed in lists for each in listed if isinstance(each, Subject))
    return case, {subject.name: subject for subject in subjects}


def _outcome(name: str, spec: FieldSpec, found: Sequence[Finding]) -> Outcome:
    values = tuple(from_text(each.value or "", spec.type) for each in found if each.is_trusted)
    is_doubted = any(each.status == "unverified" for each in found) and (spec.many or not values)
    if is_doubted or disagree(spec, found):
        return UnknownError(f"{name} is in doubt")
    return (values if spec.many else values[0]) if values else AbsentError(f"{name} was not found")
