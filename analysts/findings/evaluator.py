"""Computes a formula in Decimal. What cannot be known stays unknown, and says why."""

import ast
import operator
from collections.abc import Callable, Mapping
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal, DecimalException, localcontext
from typing import Any

from analysts.findings.model import Scalar
from analysts.findings.names import same_name
from personas import formulas

Computed = Scalar | tuple[Scalar, ...]

# The exponent's range is what bounds a power: 9 ** 9 ** 9 overflows at once.
_ARITHMETIC = Context(prec=34, rounding=ROUND_HALF_UP, Emax=60, Emin=-60)


class UnknownError(Exception):
    """There is no value to be trusted. The message is the reason."""


class AbsentError(UnknownError):
    """The documents were searched and do not give the value. `present` and `first` see this."""


Known = Mapping[str, Computed | UnknownError]


def evaluate(formula: str, known: Known) -> Computed:
    """The value of a formula whose types fit together. Raises `UnknownError`."""
    with localcontext(_ARITHMETIC):
        return _value(formulas.parse(formula), known)


def _value(node: ast.expr, known: Known) -> Computed:
    try:
        return _compute(node, known)
    except ZeroDivisionError:
        raise UnknownError(f"{ast.unparse(node)} divides by zero") from None
    except (DecimalException, OverflowError, ValueError):
        raise UnknownError(f"{ast.unparse(node)} is undefined or out of range") from None


def _compute(node: ast.expr, known: Known) -> Computed:
    match node:
        case ast.Constant(value=str() | bool() as value):
            return value
        case ast.Constant(kind=str() as written):
            return +Decimal(written)
        case ast.Name(id=name):
            found = known[name]
            if isinstance(found, UnknownError):
                raise type(found)(*found.args)
            return found
        case ast.IfExp():
            return _value(node.body if _value(node.test, known) else node.orelse, known)
        case ast.BoolOp():
            return _decide(node.values, isinstance(node.op, ast.Or), known)
        case ast.UnaryOp():
            return _OPERATORS[type(node.op)](_value(node.operand, known))
        case ast.BinOp():
            return _arithmetic(node.op, *_values([node.left, node.right], known))
        case ast.Compare():
            sides = _values([node.left, *node.comparators], known)
            sides = [fold(side) if isinstance(side, str) else side for side in sides]
            pairs = zip(node.ops, sides, sides[1:], strict=False)
            return all(_OPERATORS[type(op)](left, right) for op, left, right in pairs)
        case ast.Call(func=ast.Name(id="present")):
            return not isinstance(_attempt(node.args[0], known), AbsentError)
        case ast.Call(func=ast.Name(id="first")):
            tried = (_attempt(option, known) for option in node.args[:-1])
            there = next((value for value in tried if not isinstance(value, AbsentError)), None)
            return _value(node.args[-1], known) if there is None else there
        case ast.Call(func=ast.Name(id=name)):
            return _FUNCTIONS[name](*_values(node.args, known))
    raise AssertionError(f"The parser let through {ast.dump(node)}")


def fold(text: str) -> str:
    """Text as it is compared: its letters and digits, whatever their case."""
    return "".join(filter(str.isalnum, text.casefold()))


def _attempt(node: ast.expr, known: Known) -> Computed | AbsentError:
    try:
        return _value(node, known)
    except AbsentError as absent:
        return absent


def _values(nodes: list[ast.expr], known: Known) -> list[Computed]:
    """Doubt outranks absence, so that `first` never passes over an unverified value."""
    values = []
    for value in [_attempt(node, known) for node in nodes]:
        if isinstance(value, AbsentError):
            raise value
        values.append(value)
    return values


def _decide(nodes: list[ast.expr], decisive: bool, known: Known) -> bool:
    """One true side settles an `or` and one false side an `and`, whatever else is unknown."""
    unknown = []
    for node in nodes:
        try:
            if _value(node, known) is decisive:
                return decisive
        except UnknownError as error:
            unknown.append(error)
    if unknown:
        raise min(unknown, key=lambda error: isinstance(error, AbsentError))
    return not decisive


def _arithmetic(op: ast.operator, *sides: Any) -> Computed:
    left, right = sides
    if isinstance(right, date):
        return Decimal((left - right).days)
    result = _OPERATORS[type(op)](left, timedelta(int(right)) if isinstance(left, date) else right)
    if isinstance(result, Decimal) and not result.is_finite():
        raise ZeroDivisionError
    return result


def _over_items(reduce: Callable[[list[Any]], Any]) -> Callable[..., Computed]:
    """Lets a function take lists and single values alike. A list is never empty."""
    return lambda *given: reduce([x for v in given for x in (v if isinstance(v, tuple) else [v])])


def _round(number: Decimal, places: Decimal = Decimal(0)) -> Decimal:
    return number.quantize(Decimal(1).scaleb(-places))


def _payment(principal: Decimal, yearly_percent: Decimal, months: Decimal) -> Decimal:
    """The level monthly payment that repays a loan, to the cent."""
    if months <= 0:
        raise ValueError
    rate = yearly_percent / 1200
    exact = principal * rate / (1 - (1 + rate) ** -months) if rate else principal / months
    return _round(exact, Decimal(2))


_OPERATORS: dict[type[ast.AST], Callable[..., Computed]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[str, Callable[..., Computed]] = {
    "sum": _over_items(sum),
    "min": _over_items(min),
    "max": _over_items(max),
    "count": lambda items: Decimal(len(items)),
    "abs": lambda value: tuple(map(abs, value)) if isinstance(value, tuple) else abs(value),
    "round": _round,
    "payment": _payment,
    "date": date.fromisoformat,
    "same_name": same_name,
}
