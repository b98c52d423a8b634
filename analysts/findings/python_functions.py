"""Calls the functions of a team's `tools.py` for formulas. None is ever given a value in doubt.

A case keeps what each call returned. So it reads the same in a process that does not have the
code, and after the code has changed.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from analysts.findings.model import Scalar, from_text, to_text
from analysts.findings.values import AbsentError, Assumed, Outcome, UnknownError
from personas.fields import ValueType
from personas.formulas import DATE, NUMBER, TEXT, TRUTH
from personas.signatures import Returned, Signature, Wanted
from threads.errors import RoutedeskError, whereabouts
from threads.records import digest, encodable

_TYPES: dict[str, ValueType] = {NUMBER: "number", DATE: "date", TEXT: "text", TRUTH: "boolean"}
_LONGEST_TEXT = 2_000


@dataclass(frozen=True)
class Code:
    function: Callable[..., object]
    parameters: Sequence[TypeAdapter[Any]]
    source: str
    """What loads its team again."""


LOADED: dict[str, Code] = {}
"""By version, which is a digest of the code, so that no two teams can mean different things."""


def declare(function: Callable[..., object], version: str, source: str) -> Signature:
    """Raises `FormulaError` if no formula could call it."""
    signature = Signature.of(function, version)
    hints = get_type_hints(function, include_extras=True)
    LOADED[version] = Code(function, [TypeAdapter(hints[n]) for n in signature.parameters], source)
    return signature


def call(name: str, signature: Signature, given: Sequence[Outcome]) -> Assumed:
    notes: dict[str, None] = {}
    arguments = []
    for value, wanted in zip(given, signature.parameters.values(), strict=False):
        try:
            arguments.append(_plain(value, wanted, name, notes))
        except UnknownError as error:
            # Records with a gap are in doubt, not absent: no stand-in may replace what they have.
            return Assumed(value if isinstance(value, UnknownError) else error, ())
    key, kept = digest(arguments), {} if signature.returned is None else signature.returned
    if key not in kept:
        if not (code := LOADED.get(signature.version)):
            why = f"{name} in tools.py has changed or is gone. Run `routedesk recheck` on this case"
            return Assumed(UnknownError(why), ())
        kept[key] = _run(name, code, signature.gives, arguments)
    returned = kept[key]
    if returned.value is None:
        return Assumed(UnknownError(returned.why), ())
    return Assumed(from_text(returned.value, _TYPES[signature.gives]), tuple(notes))


def _plain(value: Any, wanted: Wanted, name: str, notes: dict[str, None]) -> object:
    """Only the values that the function's types name. Raises `UnknownError` if one is lacking."""
    if isinstance(value, Assumed):
        notes.update(dict.fromkeys(value.assumptions))
        value = value.value
    if isinstance(value, AbsentError) and wanted.optional:
        absent = re.sub(r"(\.\w+)\[\d+\]", r"\1", str(value))  # Once for all of a table's rows.
        notes[f"{absent}, so {name} is given None"] = None
        return None
    if isinstance(value, UnknownError):
        raise UnknownError(*value.args)
    if wanted.item:
        return [_plain(item, wanted.item, name, notes) for item in value]
    if wanted.fields:
        return {key: _plain(value[key], each, name, notes) for key, each in wanted.fields.items()}
    return value


def _run(name: str, code: Code, gives: str, arguments: Sequence[object]) -> Returned:
    try:
        pairs = zip(code.parameters, arguments, strict=False)
        typed = [type.validate_python(each, by_name=True, by_alias=False) for type, each in pairs]
    except ValidationError as error:
        return Returned(why=f"{name} cannot take these values: {error.errors()[0]['msg']}")
    try:
        result = code.function(*typed)
        if result is None:
            return Returned(why=f"{name} gives no value for these documents")
        if (value := _scalar(result, gives)) is None:
            return Returned(why=f"{name} returned a {type(result).__name__} that is no {gives}")
    except RoutedeskError as error:  # A `ToolError` is written to be shown.
        return Returned(why=encodable(str(error))[:_LONGEST_TEXT] or f"{name} gives no value")
    except (Exception, SystemExit) as error:
        return Returned(why=f"{name} raised {whereabouts(error)}")
    return Returned(value=encodable(to_text(value)))


def _scalar(result: object, gives: str) -> Scalar | None:
    """Strictly, so that a check cannot pass on something that is merely truthy."""
    match result:
        case bool():
            return result if gives == TRUTH else None
        case Decimal() | int() if gives == NUMBER and Decimal(result).is_finite():
            return +Decimal(result)
        case date() if gives == DATE and type(result) is date:
            return result
        case str() if gives == TEXT and len(result) <= _LONGEST_TEXT:
            return str(result)
    return None
