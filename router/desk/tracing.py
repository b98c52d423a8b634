"""Leads from a figure or a check to the values on the pages that it rests on."""

import re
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
from personas.findings import CheckSpec, Declarations, FigureSpec, KindSpec
from router.desk.formulas import Term, Words, in_words, terms_in
from router.export import CaseFile
from router.export.addresses import values_of

Addressed = tuple[str, Finding]
_Subjects = dict[str, Subject]
"""Each person, record and row as formulas see it, by name. The case's own name is empty."""


class Trace:
    def __init__(self, file: CaseFile) -> None:
        self._teams, self._result = [rules.declarations for rules in file.rules], file.result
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

    def worked_out(self, address: str) -> Figure | None:
        """The figure that gives a record's value where its document does not print one."""
        owner, _, name = address.partition(".")
        kinds = (team.records.get(owner.partition("[")[0], KindSpec()) for team in self._teams)
        spec = next((kind.fields[name] for kind in kinds if name in kind.fields), None)
        finding = self.values[address][0] if address in self.values else None
        if not (spec and spec.otherwise and finding) or finding.spot or finding.correction:
            return None
        return self.figure(spec.otherwise, owner)

    def words(self, item: Figure | Check, *, when: bool = False) -> Words:
        """Its formula or rule or, with `when`, what makes it apply. Empty for many rows as one."""
        whose = item.whose or ""
        for spec, subjects in self._declared(item):
            own = item.formula if isinstance(item, Figure) else item.rule
            if whose in subjects and (formula := spec.when if when else own):
                record = subjects[whose.partition(".")[0]] if subjects[whose].is_row else None
                return in_words(formula, subjects[""], subjects[whose], record)
        return []

    def inputs(self, item: Figure | Check) -> list[Term]:
        """The terms that it names outright, and that lead somewhere."""
        named = (part for part in dict.fromkeys(self._said(item)) if isinstance(part, Term))
        return [term for term in named if self.path(term)]

    def behind(self, item: Figure | Check) -> list[Addressed]:
        """The values that it rests on, itself or through other figures."""
        found: dict[int, Addressed] = {}
        seen: set[Term] = set()
        waiting = list(terms_in(self._said(item)))
        for term in waiting:
            if term in seen:
                continue
            seen.add(term)
            address = f"{term.owner}.{term.name}"
            if figure := self.figure(term.name, term.owner) or self.worked_out(address):
                waiting += terms_in(self.words(figure))
            else:
                found |= {id(each): (at, each) for at, each in self._values_at(term)}
        return list(found.values())

    def wanted(self, item: Figure | Check) -> list[Addressed]:
        """The values that a person could give, for lack of which it is unknown."""
        named = set(re.findall(r"\w+(?:\[\d+\])?(?:\.[\w\[\]]+)*", item.why or ""))
        return [
            (address, finding)
            for address, finding in (self.behind(item) if named else ())
            if not finding.is_trusted and {address, finding.field} & named
        ]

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
        nth = next((n for n, each in enumerate(self.values[address], 1) if each is finding), 1)
        return f"/findings/{quote(address)}/{nth}"

    def mentioned(self, message: str) -> str:
        """The path of the first value, record or page that a message names, if any."""
        records = {record.name for record in self._result.records}
        for word in re.findall(r"[\w\[\]]+(?:\.[\w\[\]]+)*", message):
            if (record := word.partition(".")[0]) in records and word not in self.values:
                return f"/records/{quote(record)}"
            # A field's bare name may be an ordinary word too.
            is_meant = "[" in word or message.startswith(f"{word} ") or f" {word}:" in message
            if is_meant and word in self.values:
                return self.path((word, self.values[word][0]))
        for position, source in enumerate(self._result.documents, 1):
            page = re.search(rf"{re.escape(source.name)}[,:] [Pp]ages? (\d+)", message)
            if page and 1 <= int(page[1]) <= source.pages:
                return f"/documents/{position}/pages/{page[1]}"
        return ""

    def _said(self, item: Figure | Check) -> Words:
        """A check of one row begins with that row, whichever of its cells the rule uses."""
        whose = item.whose or ""
        cells = (name for name in item.inputs if "]." in whose and f"{whose}.{name}" in self.values)
        return [*(Term(name, whose, item.inputs[name]) for name in cells), *self.words(item)]

    def _values_at(self, term: Term) -> Iterator[Addressed]:
        """A field that only shows what records hold leads to those records."""
        spec = next((t.fields[term.name] for t in self._teams if term.name in t.fields), None)
        if term.owner or not spec:
            addresses = [f"{term.owner}.{term.name}"]
        else:
            addresses = [slot.address for slot in views.items(spec, self._result.records)]
            addresses = addresses or [f.name for f in self._result.findings if f.field == term.name]
        for address in dict.fromkeys(addresses):
            yield from ((address, each) for each in self.values.get(address, ()))

    def _declared(self, item: Figure | Check) -> Iterator[tuple[FigureSpec | CheckSpec, _Subjects]]:
        """Each declaration that it may come from, with that team's view of the case."""
        record = next((each for each in self._result.records if each.name == item.whose), None)
        for team, subjects in zip(self._teams, self._sheets, strict=True):
            kind = team.records.get(record.kind if record else "", KindSpec())
            if record and isinstance(item, Check) and item.name in kind.checks:
                # A record's own checks are made on its rows as read, even if some may be missing.
                alone = Declarations(records={record.kind: kind})
                yield kind.checks[item.name], _sheet(alone, (), [record.but(doubts={})])
            elif isinstance(item, Figure) and item.name in kind.figures:
                yield kind.figures[item.name], subjects
            else:
                spec = (team.figures if isinstance(item, Figure) else team.checks).get(item.name)
                if spec and bool(spec.each) == bool(item.whose):
                    yield spec, subjects

    @cached_property
    def _sheets(self) -> list[_Subjects]:
        """With the result's own figures: this process may lack a team's functions."""
        sheets = [_sheet(team, self._result.findings, self._result.records) for team in self._teams]
        for (name, whose), figure in self._figures.items():
            for subject in (each[whose] for each in sheets if name in each.get(whose, ())):
                subject.shown[name] = figure.display
                if figure.value is not None:
                    subject[name] = from_text(figure.value, figure.type)
        return sheets


def _sheet(team: Declarations, findings: Sequence[Finding], records: Sequence[Record]) -> _Subjects:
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
    return {subject.name: subject for subject in subjects}


def _outcome(name: str, spec: FieldSpec, found: Sequence[Finding]) -> Outcome:
    values = tuple(from_text(each.value or "", spec.type) for each in found if each.is_trusted)
    is_doubted = any(each.status == "unverified" for each in found) and (spec.many or not values)
    if is_doubted or disagree(spec, found):
        return UnknownError(f"{name} is in doubt")
    return (values if spec.many else values[0]) if values else AbsentError(f"{name} was not found")
