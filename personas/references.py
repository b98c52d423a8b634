"""Checks, when a team is loaded, that what it declares names things that exist and fit together."""

import keyword
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping

from personas import formulas
from personas.errors import choices
from personas.fields import KINDS, FieldSpec
from personas.findings import OTHER, CheckSpec, Declarations, FigureSpec, KindSpec
from personas.formula_types import (
    ListOf,
    NotYetTypedError,
    Scope,
    Shape,
    Type,
    Untyped,
    field_type,
    fits,
    is_single,
    result_type,
)
from personas.formulas import TEXT, TRUTH, FormulaError

PERSON = "person"
"""The list of the people whom the records name, and what `each` calls one of them."""

Address = tuple[str, ...]
"""The front-matter keys that lead to a declaration."""
Fault = tuple[Address, str]


def reference_faults(declarations: Declarations) -> list[Fault]:
    """Names that are malformed, taken or unknown, figures that need themselves, and wrong types."""
    faults = [*_team_faults(declarations), *_view_faults(declarations)]
    for name, kind in declarations.records.items():
        faults += [(("records", name, *where), fault) for where, fault in _kind_faults(kind)]
    return faults or _Typing(declarations).faults


def figure_order(declarations: Declarations) -> list[tuple[str | None, str]]:
    """Each figure after those that it uses, as the kind that declares it, if any, and its name."""
    return [(figure.owner, figure.name) for figure in _Typing(declarations).order]


def _name_faults(named: Mapping[str, Iterable[str]], where: Address = ()) -> Iterator[Fault]:
    """Faults among names that formulas see side by side, given by the key that declares them."""
    taken: dict[str, str] = {}
    for key, names in named.items():
        for name in names:
            at = (*where, key, name)
            if keyword.iskeyword(name):
                yield at, f"Formulas reserve the word `{name}`. Choose another name."
            elif not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name):
                yield at, "A name has up to 64 letters, digits or _, and no leading digit."
            elif (first := taken.setdefault(name, key)) != key:
                yield at, f"A {first[:-1]} is already called `{name}`. Choose another name."


def _team_faults(team: Declarations) -> Iterator[Fault]:
    whole = [name for name, spec in team.figures.items() if not spec.each]
    named: dict[str, Iterable[str]] = {"records": team.records, "fields": team.fields}
    named["figures"] = whole
    yield from _name_faults(named)
    yield from _name_faults({"figures": [name for name in team.figures if name not in whole]})
    has_people = any(kind.person for kind in team.records.values())
    for key, names in named.items():
        reserved = (OTHER, PERSON) if key == "records" else (PERSON,) if has_people else ()
        for name in (name for name in names if name in reserved):
            meaning = "pages of no known kind" if name == OTHER else "the list of people"
            yield (key, name), f"`{name}` stands for {meaning}. Choose another name."

    taken = {name: {*k.fields, *k.tables, *k.figures} for name, k in team.records.items()}
    taken |= {PERSON: {"name", *team.records}} if has_people else {}
    tables = [f"{name}.{table}" for name, kind in team.records.items() for table in kind.tables]
    for name, figure in team.figures.items():
        if figure.each and figure.each not in taken:
            yield ("figures", name, "each"), _no_such_each(figure.each, taken)
        elif figure.each and name in taken[figure.each]:
            yield ("figures", name), f"`{figure.each}` already has a `{name}`. Choose another name."
    for name, check in team.checks.items():
        if check.each and check.each not in (*taken, *tables):
            yield ("checks", name, "each"), _no_such_each(check.each, [*taken, *tables])


def _no_such_each(each: str, known: Iterable[str]) -> str:
    if each == PERSON:
        return "`each: person` needs a kind whose `person` key names one of its fields."
    return f"This cannot be made for each `{each}`. {choices(each, known)}"


def _kind_faults(kind: KindSpec) -> Iterator[Fault]:
    yield from _name_faults({"fields": kind.fields, "tables": kind.tables, "figures": kind.figures})
    values: dict[Address, FieldSpec] = {("fields", name): s for name, s in kind.fields.items()}
    for table, columns in kind.tables.items():
        yield from _name_faults({table: columns}, ("tables",))
        values |= {("tables", table, name): spec for name, spec in columns.items()}
        if not columns:
            yield ("tables", table), "A table needs at least one column."
    for where, spec in values.items():
        if spec.many:
            yield where, "A record holds lists as `tables`. Declare this as a column of one."
        if spec.otherwise and spec.otherwise not in kind.figures:
            hint = choices(spec.otherwise, kind.figures)
            yield where, f"This kind has no figure `{spec.otherwise}`. {hint}"
        if spec.sources or spec.only:
            yield where, "`from` and `only` are for a persona's own `fields`, outside `records`."
    person = [kind.person] if kind.person else []
    for key, names in (("identity", kind.identity), ("shared", kind.shared), (PERSON, person)):
        for name in names:
            if name not in kind.fields:
                yield (key,), f"This kind has no field `{name}`. {choices(name, kind.fields)}"
            elif key == PERSON and KINDS[kind.fields[name].type] != TEXT:
                yield (key,), f"`{name}` cannot say whose a record is. Give it the type `name`."
    for key, specs in (("figures", kind.figures), ("checks", kind.checks)):
        for name in (name for name, made in specs.items() if made.each):
            cure = f"For `each`, move it to the persona's own `{key}`."
            yield (key, name, "each"), f"This is already made for each record. {cure}"


def _view_faults(team: Declarations) -> Iterator[Fault]:
    sources: dict[str, FieldSpec] = {}
    for name, kind in team.records.items():
        sources |= {f"{name}.{field}": spec for field, spec in kind.fields.items()}
        for table, columns in kind.tables.items():
            sources |= {f"{name}.{table}.{column}": spec for column, spec in columns.items()}
    for name, view in team.fields.items():
        at = ("fields", name, "from")
        for source in view.sources:
            if source not in sources:
                yield at, f"No record has a value `{source}`. {choices(source, sources)}"
            elif KINDS[type := sources[source].type] != KINDS[view.type]:
                yield at, f"`{source}` is of the type {type}, but `{name}` is {view.type}."
            elif source.count(".") == 2 and not view.many:
                yield at, f"`{source}` is a column, so `{name}` must be a `list of {view.type}`."
        if view.only and not (view.sources and KINDS[view.type] == formulas.NUMBER):
            yield ("fields", name, "only"), "`only` narrows amounts that come `from` records."


class _Typing:
    """Types every formula. A figure waits for those that it uses, which gives their order."""

    def __init__(self, team: Declarations) -> None:
        self.faults: list[Fault] = []
        self.order: list[Untyped] = []
        self._case = Shape("case", _attributes(team.fields))
        self._shapes: dict[str | None, Shape] = {None: self._case}
        self._functions = {f"{name}()": each for name, each in team.functions.items()}
        self._own: dict[str, list[str]] = {}
        for name, kind in team.records.items():
            self._add_kind(name, kind)
        if theirs := [name for name, kind in team.records.items() if kind.person]:
            kinds = {name: self._case.attributes[name] for name in theirs}
            self._shapes[PERSON] = Shape(PERSON, {"name": TEXT, **kinds})
            self._case.attributes[PERSON] = ListOf(self._shapes[PERSON])

        owners: list[tuple[str | None, KindSpec | Declarations]] = [*team.records.items()]
        owners.append((None, team))
        self._waiting = {
            Untyped(owner, name): spec
            for owner, declared in owners
            for name, spec in declared.figures.items()
        }
        for figure, spec in self._waiting.items():
            self._shapes[figure.owner or spec.each].attributes[figure.name] = figure
        while self._waiting:
            self._type_figure(next(iter(self._waiting)))
        for owner, declared in owners:
            for name, check in declared.checks.items():
                try:
                    self._type(owner, name, check)
                except NotYetTypedError:
                    continue  # The figure that it needs has a fault of its own.

    def _add_kind(self, name: str, kind: KindSpec) -> None:
        record = self._shapes[name] = Shape(name, _attributes(kind.fields))
        for table, columns in kind.tables.items():
            row = Shape(f"{name}.{table}", _attributes(columns))
            self._shapes[row.name], record.attributes[table] = row, ListOf(row)
        self._case.attributes[name] = ListOf(record)
        self._own[name] = [*record.attributes, *kind.figures]

    def _type_figure(self, wanted: Untyped) -> None:
        path = [wanted]
        while path:
            figure, type = path[-1], None
            spec = self._waiting[figure]
            try:
                type = self._type(figure.owner, figure.name, spec)
            except NotYetTypedError as error:
                if error.figure in path:
                    cycle = [
                        each.name for each in (*path[path.index(error.figure) :], error.figure)
                    ]
                    at = _address(error.figure.owner, "figures", error.figure.name)
                    self.faults.append(
                        (at, f"This figure depends on itself: {' -> '.join(cycle)}.")
                    )
                elif error.figure in self._waiting:
                    path.append(error.figure)
                    continue
            del self._waiting[path.pop()]
            if type:
                self._shapes[figure.owner or spec.each].attributes[figure.name] = type
                self.order.append(figure)

    def _type(self, owner: str | None, name: str, spec: FigureSpec | CheckSpec) -> Type | None:
        """What the formula gives, or nothing if a fault has been noted."""
        scope = self._scope(owner, spec.each)
        if self._functions and not owner:
            scope = {**scope, **self._functions}
        at = _address(owner, "figures" if isinstance(spec, FigureSpec) else "checks", name)
        where = (*at, "when")
        try:
            if spec.when:
                _test(spec.when, scope)
            where = at
            if isinstance(spec, FigureSpec):
                return _one(spec.formula, scope)
            return _test(spec.rule, scope)
        except FormulaError as error:
            self.faults.append((where, str(error)))
            return None

    def _scope(self, owner: str | None, each: str | None) -> Scope:
        if owner:
            return {name: self._shapes[owner].attributes[name] for name in self._own[owner]}
        if not each:
            return self._case.attributes
        kind, _, table = each.partition(".")
        subjects: dict[str, Type | Untyped] = {"this": self._shapes[each]}
        subjects |= {"record": self._shapes[kind]} if table else {}
        return ChainMap(subjects, self._shapes[each].attributes, self._case.attributes)


def _attributes(fields: Mapping[str, FieldSpec]) -> dict[str, Type | Untyped]:
    return {name: field_type(spec) for name, spec in fields.items()}


def _address(owner: str | None, key: str, name: str) -> Address:
    return ("records", owner, key, name) if owner else (key, name)


def _test(formula: str, scope: Scope) -> Type:
    if not fits(type := result_type(formulas.parse(formula), scope), TRUTH):
        raise FormulaError(f"A rule must be true or false, but this gives a {type}. Compare it.")
    return type


def _one(formula: str, scope: Scope) -> Type:
    if not is_single(type := result_type(formulas.parse(formula), scope)):
        raise FormulaError(f"A figure is one value, but this gives a {type}. Use sum, min or max.")
    return type
