"""A figure's formula or a check's rule as words and numbers, for the case at hand.

Only the branch that was taken is told, and a loop is told by its items. The engine's own evaluator
decides which those are.
"""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from analysts.findings.evaluator import Evaluator
from analysts.findings.explanation import described, shown
from analysts.findings.values import AbsentError, Known, Subject
from personas import formulas
from router.desk.wording import words

_MOST_TERMS = 8
"""A longer list is told by its length."""

_OR, _AND, _TEST, _SUM, _PRODUCT, _POWER = range(6)
_OPERATORS: dict[type[ast.AST], tuple[str, int]] = {
    ast.Or: (", or ", _OR),
    ast.And: (" and ", _AND),
    ast.Eq: (" equals ", _TEST),
    ast.NotEq: (" differs from ", _TEST),
    ast.Lt: (" is under ", _TEST),
    ast.LtE: (" is at most ", _TEST),
    ast.Gt: (" is over ", _TEST),
    ast.GtE: (" is at least ", _TEST),
    ast.In: (" is in ", _TEST),
    ast.NotIn: (" is not in ", _TEST),
    ast.Add: (" + ", _SUM),
    ast.Sub: (" − ", _SUM),
    ast.Mult: (" × ", _PRODUCT),
    ast.Div: (" ÷ ", _PRODUCT),
    ast.Pow: (" to the power of ", _POWER),
}
_OF_DATES: dict[type[ast.AST], str] = {
    ast.Lt: " is before ",
    ast.LtE: " is on or before ",
    ast.Gt: " is after ",
    ast.GtE: " is on or after ",
}
_PHRASES = {
    "abs": ("", " without its sign"),
    "round": ("", ", rounded to ", " places"),
    "payment": ("the monthly payment on ", " at ", " over ", ""),
    "months": ("the months from ", " to ", ""),
    "year": ("the year of ", ""),
    "present": ("", " is given"),
    "same_name": ("", " is the same name as ", ""),
    "same_account": ("", " is the same account as ", ""),
    "mentions": ("", " mentions ", ""),
}
_CHOICES = {
    "min": ("lowest", "earliest"),
    "max": ("highest", "latest"),
    "avg": ("average", "average"),
}


@dataclass(frozen=True)
class Term:
    """A field or a figure in a formula, with its value."""

    name: str
    owner: str
    """The record, row or person that has it. The case itself has no name."""
    shown: str


@dataclass(frozen=True)
class Total:
    """Many terms, told as one."""

    name: str
    shown: str
    terms: tuple[Term, ...] = ()


Words = list[str | Term | Total]


def terms_in(said: Words) -> tuple[Term, ...]:
    parts = (each for part in said for each in (part.terms if isinstance(part, Total) else [part]))
    return tuple(part for part in dict.fromkeys(parts) if isinstance(part, Term))


def in_words(formula: str, case: Subject, subject: Subject, record: Subject | None) -> Words:
    """`subject` is whom the formula is for, and `record` holds it if it is a row."""
    local: Known = {**subject, "this": subject, **({"record": record} if record else {})}
    return _Teller(case, subject).say(formulas.parse(formula), local)


class _Teller:
    def __init__(self, case: Subject, subject: Subject) -> None:
        self._case, self._subject = case, subject
        self._run = Evaluator(case).run

    def say(self, node: ast.expr, local: Known, within: int = _OR) -> Words:
        """In brackets, if it binds less tightly than what it stands `within`."""
        match node:
            case ast.Constant(value=str(text)):
                return [f"“{text}”"]
            case ast.IfExp():
                if not isinstance(test := self._run(node.test, local), bool):
                    return ["it depends on whether ", *self.say(node.test, local)]
                if test and isinstance(node.body, ast.Constant):
                    said = [*self.say(node.body, local), ", as ", *self.say(node.test, local)]
                    return _bracketed(said, within > _OR)
                return self.say(node.body if test else node.orelse, local, within)
            case ast.BoolOp():
                sides = [side for side in node.values if not self._goes_unsaid(side, node, local)]
                return self._chain(node.op, [(side, local) for side in sides], within)
            case ast.BinOp():
                sign, level = _OPERATORS[type(node.op)]
                left, right = self.say(node.left, local, level), node.right
                return _bracketed([*left, sign, *self.say(right, local, level + 1)], level < within)
            case ast.Compare():
                said = self.say(node.left, local, _SUM)
                for number, (op, side) in enumerate(zip(node.ops, node.comparators, strict=True)):
                    is_date = isinstance(self._run(side, local), date)
                    sign = (is_date and _OF_DATES.get(type(op))) or _OPERATORS[type(op)][0]
                    said += [", which" * bool(number) + sign, *self.say(side, local, _SUM)]
                return _bracketed(said, within > _TEST)
            case ast.UnaryOp(op=ast.Not()):
                return ["it is not so that ", *self.say(node.operand, local, _TEST)]
            case ast.UnaryOp():
                return ["−" * isinstance(node.op, ast.USub), *self.say(node.operand, local, _POWER)]
            case ast.Call():
                return self._call(formulas.function_name(node), node, local, within)
            case ast.Constant():
                return [described(self._run(node, local))]
        items = list(self._items(node, local))
        return self._shortened("list", node, local, items) or _listed(items)

    def _goes_unsaid(self, side: ast.expr, whole: ast.BoolOp, local: Known) -> bool:
        """Of `present(x) and x > 1`, the first half says nothing new once it holds."""
        is_guard = isinstance(side, ast.Call) and formulas.function_name(side) == "present"
        is_leading = isinstance(whole.op, ast.And) and side is not whole.values[-1]
        return is_guard and is_leading and self._run(side, local) is True

    def _chain(self, op: ast.AST, sides: Sequence[tuple[ast.expr, Known]], within: int) -> Words:
        if len(sides) == 1:
            return self.say(*sides[0], within)
        sign, level = _OPERATORS[type(op)]
        return _bracketed(_joined((self.say(*side, level) for side in sides), sign), level < within)

    def _call(self, name: str, node: ast.Call, local: Known, within: int) -> Words:
        match name, node.args:
            case "first", options:
                return self._first(options, local, within)
            case "any", [
                ast.GeneratorExp(
                    elt=ast.Compare(left=ast.Name(), ops=[ast.In()], comparators=[text]),
                    generators=[ast.comprehension(iter=ast.List() as wanted, ifs=[])],
                )
            ]:
                either = _joined(self._items(wanted, local), " or ")
                return [*self.say(text, local, _SUM), " holds ", *either]
            case "any" | "all", [ast.GeneratorExp() | ast.ListComp() as loop]:
                return self._quantified(name == "any", loop, local, within)
            case "abs", [ast.BinOp(op=ast.Sub()) as gap]:
                left, right = self.say(gap.left, local, _SUM), self.say(gap.right, local, _SUM)
                return _bracketed(["the gap between ", *left, " and ", *right], within > _SUM)
            case "round", [number]:
                return _bracketed([*self.say(number, local), ", rounded"], within > _SUM)
            case "unknown", _:
                return [f"unknown, as {self._run(node, local)}"]
            case "date" | "latest", _:
                return [words(described(self._run(node, local)))]
            case "count", [listed]:
                counted = terms_in(_joined(self._items(listed, local), ""))
                return [
                    Total(f"number of {_noun(listed)}", described(self._run(node, local)), counted)
                ]
            case "sum" | "min" | "max" | "avg", _:
                return self._total(name, node, local, within)
        given = [self.say(each, local, _SUM) for each in node.args]
        if not (phrase := _PHRASES.get(name)):
            return [f"{words(name)} of ", *_listed(given)]
        said: Words = [phrase[0]]
        for argument, after in zip(given, phrase[1:], strict=True):
            said += [*argument, after]
        return _bracketed(said, within > _SUM)

    def _first(self, options: Sequence[ast.expr], local: Known, within: int) -> Words:
        """A stand-in is told with what it stands in for."""
        absent: list[Words] = []
        for option in options:
            if isinstance(self._run(option, local), AbsentError):
                absent.append(self.say(option, local))
            elif absent and not formulas.free_names(option):
                return _bracketed(
                    [*_listed(absent), ", so ", *self.say(option, local)], within > _OR
                )
            else:
                return self.say(option, local, within)
        return _bracketed(_joined(absent, ", or else "), within > _OR)

    def _quantified(
        self, is_any: bool, loop: ast.GeneratorExp | ast.ListComp, local: Known, within: int
    ) -> Words:
        """The items that settle it or leave it open. If there are none, all of them."""
        turns = [(loop.elt, turn) for turn in self._turns(loop.generators, local)]
        outcomes = [(turn, self._run(*turn)) for turn in turns]
        settling = [turn for turn, outcome in outcomes if outcome is is_any]
        open = [turn for turn, outcome in outcomes if not isinstance(outcome, bool)]
        told = (settling[:1] if is_any else settling) or open or turns
        said = self._chain(ast.Or() if is_any else ast.And(), told[:_MOST_TERMS], within)
        if told is not turns or 0 < len(terms_in(said)) <= _MOST_TERMS >= len(told):
            return said + [f", and {len(told) - _MOST_TERMS:,} more"] * (len(told) > _MOST_TERMS)
        among = f"{_noun(loop.generators[-1].iter)} ({len(turns):,} looked at)"
        return [f"there is a match among {among}" if is_any else f"it holds for all {among}"]

    def _total(self, name: str, node: ast.Call, local: Known, within: int) -> Words:
        items = [item for each in node.args for item in self._items(each, local)]
        if short := self._shortened(name, node, local, items):
            return short
        if len(items) < 2:
            return _bracketed(_listed(items), within > _SUM and len(_listed(items)) > 1)
        if name == "sum":
            return _bracketed(_joined(items, " + "), within > _SUM)
        which = _CHOICES[name][isinstance(self._run(node, local), date)]
        return _bracketed([f"the {which} of ", *_listed(items)], within > _SUM)

    def _shortened(self, name: str, node: ast.expr, local: Known, items: Sequence[Words]) -> Words:
        if len(items) <= _MOST_TERMS:
            return []
        value = self._run(node, local)
        what = _CHOICES[name][isinstance(value, date)] if name in _CHOICES else name
        total = "" if isinstance(value, tuple) else described(value)
        return [Total(f"{what} of {len(items):,} values", total, terms_in(_joined(items, "")))]

    def _items(self, node: ast.expr, local: Known) -> Iterator[Words]:
        match node:
            case ast.Name(id=name) if name in local and local[name] is not self._subject.get(name):
                item = local[name]  # A loop's own name.
                yield [f"“{item}”" if isinstance(item, str) else words(described(item))]
            case ast.Name(id=name):
                yield [_term(self._subject if name in self._subject else self._case, name)]
            case ast.Attribute():
                owners = self._run(node.value, local)
                for each in owners if isinstance(owners, tuple) else [owners]:
                    if isinstance(each, Subject):
                        yield [_term(each, node.attr)]
                    else:
                        yield [Total(words(node.attr), described(each))]
            case ast.List():
                yield from (item for each in node.elts for item in self._items(each, local))
            case ast.GeneratorExp() | ast.ListComp():
                for turn in self._turns(node.generators, local):
                    yield from self._items(node.elt, turn)
            case _:
                yield self.say(node, local, _SUM)

    def _turns(self, loops: Sequence[ast.comprehension], local: Known) -> Iterator[Known]:
        """Each turn that is not known to be left out."""
        if not loops:
            yield local
            return
        listed = self._run(loops[0].iter, local)
        for item in listed if isinstance(listed, tuple) else [listed]:
            turn = {**local, formulas.variable(loops[0]): item}
            if all(self._run(test, turn) is not False for test in loops[0].ifs):
                yield from self._turns(loops[1:], turn)


def _term(owner: Subject, name: str) -> Term:
    value = owner[name]
    if isinstance(value, tuple) and any(isinstance(each, Subject) for each in value):
        return Term(name, owner.name, f"({len(value):,} found)")
    return Term(name, owner.name, shown(owner, name))


def _noun(listed: ast.expr) -> str:
    name = listed.attr if isinstance(listed, ast.Attribute) else getattr(listed, "id", "item")
    return {"person": "people"}.get(name, words(name) + "s" * (not name.endswith("s")))


def _bracketed(said: Words, needed: bool) -> Words:
    return ["(", *said, ")"] if needed else said


def _joined(items: Iterable[Words], sign: str) -> Words:
    return [part for item in items for part in (sign, *item)][1:]


def _listed(items: Sequence[Words]) -> Words:
    if len(items) < 2:
        return items[0] if items else ["nothing"]
    return [*_joined(items[:-1], ", "), " and ", *items[-1]]
