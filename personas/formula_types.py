"""What a formula gives, worked out before it is run, or why its parts do not fit together."""

import ast
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from personas import formulas
from personas.errors import choices, suggest
from personas.fields import KINDS, FieldSpec
from personas.formulas import DATE, NUMBER, TEXT, TRUTH, FormulaError
from personas.signatures import Signature, Wanted

ANYTHING = "anything"
"""What `unknown(...)` gives, and what `[]` holds."""


@dataclass(frozen=True)
class Choice:
    """Text that is one of a few: those that a field declares, or those written in the formula."""

    options: tuple[str, ...]
    is_declared: bool = False

    def __str__(self) -> str:
        return TEXT


@dataclass(frozen=True)
class ListOf:
    item: "Type"

    def __str__(self) -> str:
        return f"list of {self.item}"


@dataclass(frozen=True, eq=False)
class Shape:
    """A record, a row or a person."""

    name: str
    attributes: dict[str, "Type | Untyped"] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Untyped:
    """Stands for a figure until its own formula has been typed."""

    owner: str | None
    name: str


class NotYetTypedError(Exception):
    def __init__(self, figure: Untyped) -> None:
        self.figure = figure


Type = str | Choice | ListOf | Shape
Scope = Mapping[str, Type | Untyped | Signature]
"""A team's own function is there under `name()`, which no value can be called."""


def field_type(spec: FieldSpec) -> Type:
    one = Choice(tuple(spec.choices), is_declared=True) if spec.choices else KINDS[spec.type]
    return ListOf(one) if spec.many else one


def is_single(type: Type) -> bool:
    return not isinstance(type, ListOf | Shape)


def fits(type: Type, *wanted: str) -> bool:
    return is_single(type) and str(type) in (*wanted, ANYTHING)


def result_type(node: ast.expr, scope: Scope) -> Type:
    """Raises `FormulaError`, or `NotYetTypedError` on meeting an `Untyped`."""
    match node:
        case ast.Name(id=name):
            if name not in scope:
                raise FormulaError(f"No field or figure is called `{name}`.{suggest(name, scope)}")
            return _typed(scope[name])
        case ast.Constant(value=str() as text):
            return Choice((text,))
        case ast.Constant():
            return TRUTH if isinstance(node.value, bool) else NUMBER
        case ast.Attribute():
            return _attribute(result_type(node.value, scope), node.attr)
        case ast.ListComp() | ast.GeneratorExp():
            return ListOf(_item(result_type(node.elt, _inside(node.generators, scope))))
        case ast.Call() if (name := formulas.function_name(node)) not in formulas.FUNCTIONS:
            if not isinstance(signature := scope.get(f"{name}()"), Signature):
                raise formulas.no_such_function(name)
            return _own_call(name, signature, [result_type(part, scope) for part in node.args])
    parts = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    given = [result_type(part, scope) for part in parts if isinstance(part, ast.expr)]
    if result := _returned(node, given) if isinstance(node, ast.Call) else _combined(node, given):
        return result
    problem = f"`{ast.unparse(node)}` cannot work on: {', '.join(map(str, given))}."
    if isinstance(node, ast.Call):
        problem += f" Call it as {formulas.FUNCTIONS[formulas.function_name(node)][2]}."
    raise FormulaError(problem)


def _own_call(name: str, signature: Signature, given: Sequence[Type]) -> Type:
    parameters = signature.parameters
    if not signature.required <= len(given) <= len(parameters):
        raise FormulaError(f"Call {name} as {name}({', '.join(parameters)}).")
    for type, (parameter, wanted) in zip(given, parameters.items(), strict=False):
        _hand_over(type, wanted, f"`{parameter}` of {name}")
    return signature.gives


def _hand_over(type: Type, wanted: Wanted, what: str) -> None:
    if wanted.item and isinstance(type, ListOf):
        _hand_over(type.item, wanted.item, f"An item of {what}")
    elif wanted.fields and isinstance(type, Shape):
        for name, each in wanted.fields.items():
            _hand_over(_attribute(type, name), each, f"`{type}.{name}`")
    elif not fits(type, wanted.kind):
        raise FormulaError(f"{what} is a {wanted.kind} in tools.py, but a {type} here.")


def _typed(type: Type | Untyped | Signature) -> Type:
    assert not isinstance(type, Signature), "no name in a formula has brackets"
    if isinstance(type, Untyped):
        raise NotYetTypedError(type)
    return type


def _item(type: Type) -> Type:
    """Lists never nest: a list of lists is flattened."""
    return type.item if isinstance(type, ListOf) else type


def _attribute(owner: Type, name: str) -> Type:
    shape = _item(owner)
    if not isinstance(shape, Shape):
        raise FormulaError(f"A {owner} has no `.{name}`: only a record, a row or a person has.")
    if name not in shape.attributes:
        raise FormulaError(f"`{shape}` has no `{name}`. {choices(name, shape.attributes)}")
    found = _typed(shape.attributes[name])
    return ListOf(_item(found)) if isinstance(owner, ListOf) else found


def _inside(loops: list[ast.comprehension], scope: Scope) -> Scope:
    variables: dict[str, Type | Untyped | Signature] = {}
    inner = ChainMap(variables, dict(scope))
    for loop in loops:
        if is_single(over := result_type(loop.iter, inner)):
            raise FormulaError(f"`for` needs a list, but `{ast.unparse(loop.iter)}` is a {over}.")
        variables[formulas.variable(loop)] = _item(over)
        for test in loop.ifs:
            if not fits(given := result_type(test, inner), TRUTH):
                raise FormulaError(
                    f"`if {ast.unparse(test)}` must be true or false, but gives a {given}."
                )
    return inner


def _shared(given: Sequence[Type]) -> Type | None:
    """The one type that all of these are."""
    types = [type for type in given if type != ANYTHING]
    if not types:
        return ANYTHING
    if all(isinstance(type, ListOf) for type in types):
        item = _shared([_item(type) for type in types])
        return item and ListOf(item)
    texts = [type for type in types if isinstance(type, Choice)]
    if len(texts) == len(types):
        options = dict.fromkeys(option for text in texts for option in text.options)
        return Choice(tuple(options), any(text.is_declared for text in texts))
    plain = {TEXT if isinstance(type, Choice) else type for type in types}
    return plain.pop() if len(plain) == 1 else None


def _all(given: Sequence[Type], wanted: str, result: Type) -> Type | None:
    return result if all(fits(type, wanted) for type in given) else None


def _combined(node: ast.expr, given: list[Type]) -> Type | None:
    match node:
        case ast.List():
            item = _shared([_item(type) for type in given])
            return item and ListOf(item)
        case ast.IfExp():
            return _shared(given[1:]) if fits(given[0], TRUTH) else None
        case ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
            return _all(given, TRUTH, TRUTH)
        case ast.Compare(ops=[ast.In() | ast.NotIn()]):
            if isinstance(given[1], ListOf):
                return _equated([given[0], given[1].item])
            return _all(given, TEXT, TRUTH)
        case ast.Compare() if all(isinstance(op, ast.Eq | ast.NotEq) for op in node.ops):
            return _equated(given)
        case ast.Compare():
            return _all(given, NUMBER, TRUTH) or _all(given, DATE, TRUTH)
        case ast.BinOp(op=ast.Sub()) if given == [DATE, DATE]:
            return NUMBER
        case ast.BinOp(op=ast.Add() | ast.Sub()) if given[0] == DATE:
            return _all(given[1:], NUMBER, DATE)
    return _all(given, NUMBER, NUMBER)


def _equated(sides: list[Type]) -> Type | None:
    texts = [side for side in sides if isinstance(side, Choice)]
    written = [option for text in texts if not text.is_declared for option in text.options]
    for declared in (text.options for text in texts if text.is_declared):
        for option in written:
            if option.casefold() not in map(str.casefold, declared):
                raise FormulaError(f"`{option}` is not a choice here. {choices(option, declared)}")
    shared = _shared(sides)
    return TRUTH if shared and not isinstance(shared, ListOf) else None


def _returned(call: ast.Call, given: list[Type]) -> Type | None:
    items, is_list = [_item(type) for type in given], isinstance(given[0], ListOf)
    match formulas.function_name(call):
        case "present":
            return TRUTH
        case "first":
            return _shared(given)
        case "count":
            return NUMBER if is_list else None
        case "distinct":
            return given[0] if is_list else None
        case "any" | "all":
            return _all(items, TRUTH, TRUTH) if is_list else None
        case "latest":
            return _latest(call, items[0]) if is_list else None
        case "sum" | "avg":
            return _all(items, NUMBER, NUMBER)
        case "abs":
            return _all(items, NUMBER, given[0])
        case "min" | "max":
            return _all(items, NUMBER, NUMBER) or _all(items, DATE, DATE)
        case "date":
            return _all(given, TEXT, DATE)
        case "months" | "year":
            return _all(given, DATE, NUMBER)
        case "same_name" | "same_account" | "mentions":
            return _all(given, TEXT, TRUTH)
        case "unknown":
            return _all(given, TEXT, ANYTHING)
    return _all(given, NUMBER, NUMBER)


def _latest(call: ast.Call, shape: Type) -> Type | None:
    if not isinstance(shape, Shape):
        return None
    by, on = formulas.option(call, "by"), formulas.option(call, "on")
    for name in by:
        if not is_single(_attribute(shape, name)):
            raise FormulaError(f"`by` takes single values, but `{name}` is a list.")
    for name in on:
        if _attribute(shape, name) != DATE:
            raise FormulaError(f"`on` takes a date, and `{name}` is not one.")
    if DATE not in shape.attributes.values():
        raise FormulaError(f"`latest` needs a date, and `{shape}` has none.")
    return ListOf(shape) if by else shape
