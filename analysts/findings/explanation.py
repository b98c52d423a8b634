"""The values behind a figure or a check, as a person is shown them."""

import ast
import re
from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal

from analysts.findings.evaluator import Evaluator
from analysts.findings.model import Scalar, few, show, to_text
from analysts.findings.values import AbsentError, Assumed, Known, Subject
from personas import formulas
from personas.fields import ValueType

_TYPES: dict[type, ValueType] = {bool: "boolean", date: "date", str: "text"}
_TOTALS = ("sum", "count", "min", "max", "avg")


def type_of(value: object, number: ValueType = "number") -> ValueType:
    return _TYPES.get(type(value), number)


def inputs(
    formula: str, evaluator: Evaluator, local: Known, scopes: Sequence[Subject]
) -> dict[str, str]:
    """Each name in the formula, and each total or value that it takes from records."""
    values = dict(_exceptions(formulas.parse(formula), evaluator, local))
    for term in () if values else _terms(formulas.parse(formula)):
        name = term if isinstance(term, str) else ast.unparse(term)
        if not isinstance(term, str):
            values[name] = described(evaluator.run(term, local))
        elif scope := next((scope for scope in scopes if name in scope), None):
            is_records = isinstance(found := scope[name], tuple) and any(
                isinstance(each, Subject) and not each.is_row for each in found
            )
            values |= {} if is_records else {name: shown(scope, name)}
    return values


def _exceptions(node: ast.expr, evaluator: Evaluator, local: Known) -> Iterator[tuple[str, str]]:
    """Where a rule says `all(...)`, the values of the records or people for which it is false."""
    for call in ast.walk(node):
        match call:
            case ast.Call(
                func=ast.Name(id="all"), args=[ast.GeneratorExp(elt=test, generators=[loop])]
            ):
                name = formulas.variable(loop)
                listed = evaluator.run(loop.iter, local)
                for each in listed if isinstance(listed, tuple) else ():
                    own = {**local, name: each}
                    applies = all(evaluator.run(limit, own) is True for limit in loop.ifs)
                    if isinstance(each, Subject) and applies and evaluator.run(test, own) is False:
                        for term in (t for t in _terms(test) if not isinstance(t, str)):
                            said = re.sub(rf"\b{name}\.", "", ast.unparse(term))
                            yield f"{said} of {each.name}", described(evaluator.run(term, own))


def discrepancy(rule: str, evaluator: Evaluator, local: Known) -> dict[str, str]:
    """What the sides of an equation come to, and by how much they differ."""
    match formulas.parse(rule):
        case (
            ast.Compare(left=left, ops=[ast.Eq()], comparators=[right])
            | ast.Compare(
                left=ast.Call(
                    func=ast.Name(id="abs"), args=[ast.BinOp(left=left, op=ast.Sub(), right=right)]
                ),
                ops=[ast.Lt() | ast.LtE()],
            )
        ):
            a, b = evaluator.run(left, local), evaluator.run(right, local)
            if isinstance(a, Decimal) and isinstance(b, Decimal):
                sides = [(n, v) for n, v in ((left, a), (right, b)) if isinstance(n, ast.BinOp)]
                values = {ast.unparse(node): described(value) for node, value in sides}
                return values | {"difference": described(abs(a - b))}
    return {}


def shown(subject: Subject, name: str) -> str:
    if name in subject.shown:
        return subject.shown[name]
    value = subject[name]
    if name in subject.fields and isinstance(value, Scalar):
        return show(to_text(value), subject.fields[name].type)
    return described(value.value if isinstance(value, Assumed) else value)


def _terms(node: ast.AST) -> Iterator[str | ast.expr]:
    match node:
        case ast.Attribute():
            yield node
        case ast.Call(func=ast.Name(id=name), args=[ast.Attribute()]) if name in _TOTALS:
            yield node
        case ast.Name() | ast.ListComp() | ast.GeneratorExp():
            yield from formulas.free_names(node)
        case ast.IfExp():
            for side in (node.body, node.test, node.orelse):
                yield from _terms(side)
        case _:
            for part in node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node):
                yield from _terms(part)


def described(value: object) -> str:
    match value:
        case Decimal() | date() | bool() | str():
            return show(to_text(value), type_of(value), computed=True)
        case Subject():
            return value.name
        case (Subject(is_row=True), *rest):
            return f"{len(rest) + 1:,} row{'s' * bool(rest)}"
        case tuple():
            return few([described(item) for item in value], ", ") or "none"
    return "not found" if isinstance(value, AbsentError) else "unknown"
