"""The formula language: a small, bounded part of Python's expressions, parsed and typed here."""

import ast
import re
import warnings
from collections.abc import Callable
from functools import lru_cache

from personas.errors import suggest

MAX_LENGTH = 2_000
MAX_DEPTH = 100


NUMBER, DATE, TEXT, TRUTH = "number", "date", "text", "true or false"

# Each function's fewest and most arguments, and how it is called.
FUNCTIONS: dict[str, tuple[int, int, str]] = {
    "sum": (1, MAX_LENGTH, "sum(numbers or lists of them)"),
    "min": (1, MAX_LENGTH, "min(numbers or dates, or lists of them)"),
    "max": (1, MAX_LENGTH, "max(numbers or dates, or lists of them)"),
    "count": (1, 1, "count(list)"),
    "abs": (1, 1, "abs(number or list of numbers)"),
    "round": (1, 2, "round(number, places)"),
    "payment": (3, 3, "payment(principal, yearly rate in percent, months)"),
    "date": (1, 1, 'date("2026-01-31")'),
    "present": (1, 1, "present(name)"),
    "first": (2, MAX_LENGTH, "first(values of one type)"),
    "same_name": (2, 2, "same_name(text, text)"),
}

_SYNTAX = (
    *(ast.Name, ast.Load, ast.Constant, ast.Call, ast.IfExp),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow),
    *(ast.UnaryOp, ast.USub, ast.UAdd, ast.Not, ast.BoolOp, ast.And, ast.Or),
    *(ast.Compare, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)
_HINT = (
    "Use names, numbers without $, % or commas, + - * / **, comparisons such as == and <=, "
    f"and, or, not, and the functions {', '.join(FUNCTIONS)}."
)


class FormulaError(ValueError):
    """A formula is not well formed, or mixes types."""


@lru_cache(maxsize=1024)
def parse(formula: str) -> ast.expr:
    """The formula's tree. Each number in it is left as written, in `kind`, to stay exact."""
    source = " ".join(formula.split())
    if len(source) > MAX_LENGTH:
        raise FormulaError(f"A formula may have at most {MAX_LENGTH:,} characters. Split it up.")
    if re.search(r"\d,\d{3}(?!\d)", source):
        raise FormulaError("Write numbers without commas (1200), and a space between arguments.")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise FormulaError(f"Cannot read the formula `{source[:80]}`. {_HINT}") from None
    _vet(tree, source, 1)
    return tree


def _vet(node: ast.AST, source: str, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise FormulaError(f"A formula may nest {MAX_DEPTH} operations deep. Split it up.")
    if not isinstance(node, _SYNTAX):
        raise FormulaError(f"`{source[:80]}` uses something that formulas lack. {_HINT}")
    if isinstance(node, ast.Constant) and not isinstance(node.value, str | bool):
        node.kind = ast.get_source_segment(source, node) or ""
        if not re.fullmatch(r"[\d_.]+([eE][+-]?\d{1,2})?", node.kind):
            raise FormulaError(f"`{node.kind}` is not a decimal number. {_HINT}")
    if isinstance(node, ast.Call):
        name = function_name(node)
        if name not in FUNCTIONS:
            raise FormulaError(f"There is no such function.{suggest(name, FUNCTIONS)} {_HINT}")
        fewest, most, usage = FUNCTIONS[name]
        if not fewest <= len(node.args) <= most:
            raise FormulaError(f"Call {name} as {usage}.")
    for child in ast.iter_child_nodes(node):
        _vet(child, source, depth + 1)


def function_name(call: ast.Call) -> str:
    return call.func.id if isinstance(call.func, ast.Name) else ""


def names(formula: str) -> tuple[str, ...]:
    """The fields and figures that a formula uses, in the order written."""
    nodes = list(ast.walk(parse(formula)))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    used = [node for node in nodes if isinstance(node, ast.Name) and node not in called]
    return tuple(dict.fromkeys(node.id for node in sorted(used, key=lambda n: n.col_offset)))


def list_of(kind: str) -> str:
    return f"list of {kind}"


def result_type(node: ast.expr, type_of: Callable[[str], str]) -> str:
    """What an expression gives, or a `FormulaError` if its parts do not fit together."""
    if isinstance(node, ast.Name):
        return type_of(node.id)
    if isinstance(node, ast.Constant):
        return {str: TEXT, bool: TRUTH}.get(type(node.value), NUMBER)
    parts = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    given = [result_type(part, type_of) for part in parts if isinstance(part, ast.expr)]
    if result := _combined(node, given):
        return result
    usage = (
        f" Call it as {FUNCTIONS[function_name(node)][2]}." if isinstance(node, ast.Call) else ""
    )
    raise FormulaError(f"`{ast.unparse(node)}` cannot work on: {', '.join(given)}.{usage}")


def _combined(node: ast.expr, given: list[str]) -> str | None:
    shared = given[0] if len(set(given)) == 1 else None
    match node:
        case ast.Call():
            return _returned(function_name(node), given, shared)
        case ast.IfExp():
            return given[1] if given[0] == TRUTH and given[1] == given[2] else None
        case ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
            return TRUTH if shared == TRUTH else None
        case ast.Compare(ops=ops):
            ordered = any(not isinstance(op, ast.Eq | ast.NotEq) for op in ops)
            fits = (NUMBER, DATE) if ordered else (NUMBER, DATE, TEXT, TRUTH)
            return TRUTH if shared in fits else None
        case ast.BinOp(op=ast.Sub()) if shared == DATE:
            return NUMBER
        case ast.BinOp(op=ast.Add() | ast.Sub()) if given == [DATE, NUMBER]:
            return DATE
    return NUMBER if shared == NUMBER else None


def _returned(function: str, given: list[str], shared: str | None) -> str | None:
    items = {kind.removeprefix(list_of("")) for kind in given}
    match function:
        case "present":
            return TRUTH
        case "first":
            return shared
        case "count":
            return None if given[0] in items else NUMBER
        case "sum":
            return NUMBER if items == {NUMBER} else None
        case "abs":
            return shared if items == {NUMBER} else None
        case "min" | "max":
            return items.pop() if items in ({NUMBER}, {DATE}) else None
        case "date":
            return DATE if shared == TEXT else None
        case "same_name":
            return TRUTH if shared == TEXT else None
    return NUMBER if shared == NUMBER else None
