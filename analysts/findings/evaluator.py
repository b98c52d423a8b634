"""Computes a formula in Decimal. What cannot be known stays unknown, and says why."""

import ast
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import ROUND_HALF_UP, Context, Decimal, DecimalException, localcontext
from typing import Any

from analysts.findings import python_functions
from analysts.findings.functions import FUNCTIONS, OPERATORS, arithmetic, compared, latest
from analysts.findings.names import has_words
from analysts.findings.values import (
    AbsentError,
    Assumed,
    Computed,
    Known,
    Outcome,
    Subject,
    UnknownError,
    gravest,
)
from personas import formulas

MAX_STEPS = 5_000_000

# The exponent's range is what bounds a power: 9 ** 9 ** 9 overflows at once.
_ARITHMETIC = Context(prec=34, rounding=ROUND_HALF_UP, Emax=60, Emin=-60)


def evaluate(formula: str, known: Known) -> Computed:
    """The value of a formula whose types fit together. Raises `UnknownError`."""
    result = Evaluator(known).run(formulas.parse(formula), {})
    if isinstance(result, UnknownError):
        raise type(result)(*result.args)
    return result


class _TooLongError(Exception):
    pass


class Evaluator:
    """Runs one figure or check, for any number of records or rows, within `MAX_STEPS` in all.

    An `UnknownError` travels as a value, because `or`, `any` and `first` can do without one.
    """

    def __init__(self, known: Known) -> None:
        self.assumptions: dict[str, None] = {}
        """The stand-ins that the last run rests on, in order."""
        self._known = known
        self._steps = 0
        self._last: dict[tuple[ast.expr, object], tuple[list[object], Assumed]] = {}

    def run(self, node: ast.expr, local: Known) -> Outcome:
        """Names in `local` hide those that are known."""
        self.assumptions = {}
        try:
            with localcontext(_ARITHMETIC):
                result: Outcome = self._value(node, local)
        except _TooLongError:
            result = UnknownError(f"the formula takes over {MAX_STEPS:,} steps on these documents")
        return result

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise _TooLongError

    def _value(self, node: ast.expr, local: Known) -> Any:
        self._steps += 1  # Only a loop can run long, and each of its turns looks at the count.
        try:
            return self._computed(node, local)
        except ZeroDivisionError:
            return UnknownError(f"{ast.unparse(node)} divides by zero")
        except (DecimalException, OverflowError, ValueError):
            return UnknownError(f"{ast.unparse(node)} is undefined or out of range")

    def _computed(self, node: ast.expr, local: Known) -> Any:
        match node:
            case ast.Name():
                return self._read(local[node.id] if node.id in local else self._known[node.id])
            case ast.Attribute():
                owner = self._value(node.value, local)
                if isinstance(owner, tuple):
                    return _whole(tuple(self._across(owner, node.attr)))
                return owner if isinstance(owner, UnknownError) else self._read(owner[node.attr])
            case ast.Constant():
                is_number = not isinstance(node.value, str | bool)
                return +Decimal(node.kind or "") if is_number else node.value
            case ast.Compare():
                return self._comparison(node, local)
            case ast.BinOp():
                left, right = self._value(node.left, local), self._value(node.right, local)
                return gravest([left, right]) or arithmetic(node.op, left, right)
            case ast.BoolOp():
                sides = (self._value(side, local) for side in node.values)
                return _decide(sides, decisive=isinstance(node.op, ast.Or))
            case ast.UnaryOp():
                value = self._value(node.operand, local)
                return value if isinstance(value, UnknownError) else OPERATORS[type(node.op)](value)
            case ast.IfExp():
                test = self._value(node.test, local)
                if isinstance(test, UnknownError):
                    return test
                return self._value(node.body if test else node.orelse, local)
            case ast.Call():
                return self._once(self._function, node, local)
            case ast.List():
                items = self._listed(node, local)
                return gravest(items) or items
            case ast.ListComp() | ast.GeneratorExp():
                return _whole(self._once(self._listed, node, local))
        raise TypeError(f"A formula has no {type(node).__name__}.")

    def _read(self, found: Outcome | Assumed) -> Outcome:
        if not isinstance(found, Assumed):
            return found
        self.assumptions.update(dict.fromkeys(found.assumptions))
        return found.value

    def _once(self, work: Callable[[Any, Known], Any], node: ast.expr, local: Known) -> Any:
        """Inside a loop, what does not change from one turn to the next is worked out once."""
        if not local:
            return work(node, local)
        given: list[object] = [local.get(name) for name in formulas.free_names(node)]
        last = self._last.get((node, work))
        if not last or not all(map(operator.is_, given, last[0])):
            outer, self.assumptions = self.assumptions, {}
            result = Assumed(work(node, local), tuple(self.assumptions))
            last = self._last[node, work] = given, result
            self.assumptions = outer
        return self._read(last[1])

    def _comparison(self, node: ast.Compare, local: Known) -> Outcome:
        if isinstance(node.ops[0], formulas.MEMBERSHIP):
            found = self._within(node.left, node.comparators[0], local)
            is_negated = isinstance(found, bool) and isinstance(node.ops[0], ast.NotIn)
            return not found if is_negated else found
        left = self._value(node.left, local)
        holds, error = True, left if isinstance(left, UnknownError) else None
        for op, side in zip(node.ops, node.comparators, strict=True):
            right = self._value(side, local)
            if error or isinstance(right, UnknownError):
                error = gravest([error, right])
            elif not OPERATORS[type(op)](compared(left), compared(right)):
                holds = False
            left = right
        return error or holds

    def _within(self, part: ast.expr, whole: ast.expr, local: Known) -> Outcome:
        wanted, among = self._value(part, local), self._value(whole, local)
        if isinstance(among, str):
            return gravest([wanted]) or has_words(among, wanted)
        if error := gravest([wanted]):
            return gravest([error, among]) or error
        keys, gap = self._once(self._index, whole, local)
        return compared(wanted) in keys or gap or False

    def _index(self, node: ast.expr, local: Known) -> tuple[set[object], UnknownError | None]:
        items = self._listed(node, local)
        return set(map(compared, items)), gravest([_whole(items)])

    def _function(self, node: ast.Call, local: Known) -> Any:
        name = formulas.function_name(node)
        if name == "first":
            return self._first(node.args, local)
        if name in ("any", "all"):
            decisive = name == "any"
            return _decide(self._items(node.args[0], local, harmless=not decisive), decisive)
        given = [self._value(argument, local) for argument in node.args]
        if name not in formulas.FUNCTIONS:
            return self._own_function(name, given)
        error = gravest(given)
        if name == "present":
            return False if isinstance(error, AbsentError) else error or True
        if error:
            return error
        self._spend(sum(len(value) for value in given if isinstance(value, tuple)))
        if name == "latest":
            return latest(given[0], formulas.option(node, "by"), formulas.option(node, "on"))
        return FUNCTIONS[name](*given)

    def _own_function(self, name: str, given: Sequence[Outcome]) -> Outcome:
        functions = self._known.functions if isinstance(self._known, Subject) else {}
        if name not in functions:
            return UnknownError(f"there is no function {name} here")
        return self._read(python_functions.call(name, functions[name], given))

    def _first(self, options: list[ast.expr], local: Known) -> Any:
        absent = None
        for option in options:
            value = self._value(option, local)
            if not isinstance(value, AbsentError):
                if absent and not formulas.free_names(option):
                    self.assumptions[f"{absent}, so {_written(option)} is assumed"] = None
                break
            absent = absent or value
        return value

    def _listed(self, node: ast.expr, local: Known) -> tuple[Any, ...]:
        return tuple(self._items(node, local))

    def _items(self, node: ast.expr, local: Known, harmless: bool | None = None) -> Iterator[Any]:
        """A list's items, with an `UnknownError` wherever one or more of them are not known.

        It does not matter whether an item that is `harmless` passes a filter.
        """
        match node:
            case ast.ListComp() | ast.GeneratorExp():
                for inner, doubt in self._turns(node.generators, local, None):
                    value = doubt if inner is None else self._value(node.elt, inner)
                    if not doubt:
                        yield from self._flat(value)
                    elif value is not harmless:
                        yield gravest([doubt, value])
            case ast.List():
                for element in node.elts:
                    yield from self._flat(self._value(element, local))
            case ast.Attribute():
                yield from self._across(self._items(node.value, local), node.attr)
            case _:
                yield from self._flat(self._value(node, local))

    def _turns(
        self, loops: Sequence[ast.comprehension], local: Known, doubt: UnknownError | None
    ) -> Iterator[tuple[Known | None, UnknownError | None]]:
        """Each turn's names, unless its item is unknown, and any doubt on whether it counts."""
        if not loops:
            yield local, doubt
            return
        loop, rest, name = loops[0], loops[1:], formulas.variable(loops[0])
        for item in self._once(self._listed, loop.iter, local):
            self._spend(1)
            if isinstance(item, UnknownError):
                yield None, gravest([doubt, item])
                continue
            inner = {**local, name: item}
            kept = _decide((self._value(test, inner) for test in loop.ifs), decisive=False)
            if kept is not False:
                yield from self._turns(rest, inner, gravest([doubt, kept]))

    def _across(self, owners: Iterable[Any], name: str) -> Iterator[Any]:
        for owner in owners:
            is_unknown = isinstance(owner, UnknownError)
            yield from self._flat(owner if is_unknown else self._read(owner[name]))

    def _flat(self, value: object) -> tuple[Any, ...]:
        items = value if isinstance(value, tuple) else (value,)
        self._spend(len(items))
        return items


def _whole(items: tuple[Any, ...]) -> Outcome:
    """A list with a gap is in doubt, not absent: no stand-in may replace the items that it has."""
    error = gravest(items)
    if isinstance(error, AbsentError) and not all(isinstance(x, AbsentError) for x in items):
        return UnknownError(*error.args)
    return error or items


def _decide(sides: Iterable[object], decisive: bool) -> bool | UnknownError:
    """One true side settles an `or` and one false side an `and`, whatever else is unknown."""
    unknown = None
    for side in sides:
        if side is decisive:
            return decisive
        if isinstance(side, UnknownError):
            unknown = gravest([unknown, side])
    return unknown or not decisive


def _written(node: ast.expr) -> str:
    return node.kind if isinstance(node, ast.Constant) and node.kind else ast.unparse(node)
