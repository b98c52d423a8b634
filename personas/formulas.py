"""The formula language: a small, bounded part of Python's expressions."""

import ast
import re
import warnings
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
    "avg": (1, MAX_LENGTH, "avg(numbers or lists of them)"),
    "count": (1, 1, "count(list)"),
    "distinct": (1, 1, "distinct(list)"),
    "any": (1, 1, "any(TEST for NAME in LIST)"),
    "all": (1, 1, "all(TEST for NAME in LIST)"),
    "latest": (1, 1, 'latest(records, by="field", on="date field")'),
    "abs": (1, 1, "abs(number or list of numbers)"),
    "round": (1, 2, "round(number, places)"),
    "payment": (3, 3, "payment(principal, yearly rate in percent, months)"),
    "date": (1, 1, 'date("2026-01-31")'),
    "months": (2, 2, "months(earlier date, later date)"),
    "year": (1, 1, "year(date)"),
    "present": (1, 1, "present(name)"),
    "first": (2, MAX_LENGTH, "first(values of one type)"),
    "same_name": (2, 2, "same_name(text, text)"),
    "same_account": (2, 2, "same_account(text, text)"),
    "mentions": (2, 2, "mentions(text, name)"),
    "unknown": (1, 1, 'unknown("why")'),
}

COMPREHENSION = ast.ListComp | ast.GeneratorExp
MEMBERSHIP = ast.In | ast.NotIn
_SYNTAX = (
    *(ast.Name, ast.Load, ast.Constant, ast.Call, ast.IfExp),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow),
    *(ast.UnaryOp, ast.USub, ast.UAdd, ast.Not, ast.BoolOp, ast.And, ast.Or),
    *(ast.Compare, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn),
    *(ast.Attribute, ast.List, ast.ListComp, ast.GeneratorExp, ast.comprehension, ast.Store),
    ast.keyword,
)
_HINT = (
    "Use names, numbers without $, % or commas, + - * / **, comparisons such as == and <=, "
    f"and, or, not, in, record.field, for NAME in LIST, and the functions {', '.join(FUNCTIONS)}."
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
    match node:
        case _ if not isinstance(node, _SYNTAX):
            raise FormulaError(f"`{source[:80]}` uses something that formulas lack. {_HINT}")
        case ast.Constant() if not isinstance(node.value, str | bool):
            node.kind = ast.get_source_segment(source, node) or ""
            if not re.fullmatch(r"[\d_.]+([eE][+-]?\d{1,2})?", node.kind):
                raise FormulaError(f"`{node.kind}` is not a decimal number. {_HINT}")
        case ast.Call():
            _vet_call(node)
        case ast.comprehension() if node.is_async or not isinstance(node.target, ast.Name):
            raise FormulaError("Write `for NAME in LIST`, with one name.")
        case ast.Compare(ops=[_, _, *_]) if any(isinstance(op, MEMBERSHIP) for op in node.ops):
            raise FormulaError("`in` cannot be chained with a comparison. Join them with `and`.")
    # Each `for` nests inside the one before it.
    depth += len(node.generators) if isinstance(node, COMPREHENSION) else 1
    for child in ast.iter_child_nodes(node):
        _vet(child, source, depth)


def _vet_call(call: ast.Call) -> None:
    name = function_name(call)
    if not name:
        raise no_such_function(name)
    # Any other name must be a function of the team's, which is checked with the types.
    fewest, most, usage = FUNCTIONS.get(name, (0, MAX_LENGTH, f"{name}(values, in order)"))
    keys = [keyword.arg for keyword in call.keywords]
    allowed = {"by", "on"} if name == "latest" else set()
    if not fewest <= len(call.args) <= most or len(allowed.intersection(keys)) < len(keys):
        raise FormulaError(f"Call {name} as {usage}.")


def no_such_function(name: str) -> FormulaError:
    return FormulaError(
        f"There is no such function.{suggest(name, FUNCTIONS)} {_HINT} Outside `records`, a "
        "formula may also call a typed function of the team's tools.py."
    )


def own_functions(formula: str) -> list[str]:
    """The names that it calls, and that are not the language's."""
    calls = (node for node in ast.walk(parse(formula)) if isinstance(node, ast.Call))
    return [name for name in map(function_name, calls) if name not in FUNCTIONS]


def function_name(call: ast.Call) -> str:
    return call.func.id if isinstance(call.func, ast.Name) else ""


def option(call: ast.Call, key: str) -> tuple[str, ...]:
    """The names given as `key="name"` or `key=["name", "other"]`."""
    given = next((keyword.value for keyword in call.keywords if keyword.arg == key), None)
    parts = given.elts if isinstance(given, ast.List) else [given] if given else []
    texts = [p.value for p in parts if isinstance(p, ast.Constant) and isinstance(p.value, str)]
    if len(texts) < len(parts):
        raise FormulaError(f'`{key}` takes the name of a field in quotes, as in {key}="name".')
    return tuple(texts)


def names(formula: str) -> tuple[str, ...]:
    """The fields, tables, kinds and figures that a formula uses."""
    return free_names(parse(formula))


@lru_cache(maxsize=8192)
def free_names(node: ast.AST) -> tuple[str, ...]:
    """The names in an expression, but for functions and those that its own `for` gives."""
    if isinstance(node, ast.Name):
        return (node.id,)
    if isinstance(node, COMPREHENSION):
        used = free_names(node.elt)
        for loop in reversed(node.generators):
            inner = (*used, *(name for test in loop.ifs for name in free_names(test)))
            used = (*free_names(loop.iter), *(name for name in inner if name != variable(loop)))
    else:
        parts = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
        used = tuple(name for part in parts for name in free_names(part))
    return tuple(dict.fromkeys(used))


def variable(loop: ast.comprehension) -> str:
    assert isinstance(loop.target, ast.Name), "`parse` lets nothing else through"
    return loop.target.id
