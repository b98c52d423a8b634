"""Outputs, records, findings and figures as instances of a user's own classes.

What is in doubt never becomes a plain value, a default or a shorter list.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import JsonValue, TypeAdapter, ValidationError
from pydantic_core import to_json

from analysts.findings.cited import Cited, citation_of
from analysts.findings.flags import disagree
from analysts.findings.model import Figure, Finding, Record, is_removed
from personas.errors import choices
from personas.fields import FieldSpec
from personas.signatures import attributes, item_type, without_none
from threads.errors import InputError

T = TypeVar("T")


class UnknownValueError(InputError):
    """A class demands a value that the documents do not give, or that is in doubt."""


def kind_of(model: type) -> str:
    """`pay_stub` for `PayStub`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", model.__name__).lower()


def output_as(model: type[T], output: JsonValue, whose: str, problems: Sequence[str]) -> T:
    if output is None:
        why = problems[0] if problems else "Ask for one with `output=`, or a persona's `output`."
        raise UnknownValueError(f"{whose} has no typed output. {why}")
    try:
        return TypeAdapter(model).validate_json(to_json(output), by_name=True)
    except ValidationError as error:
        raise _misfit(model, error, f"The output of {whose}") from None


def record_as(model: type[T], record: Record) -> T:
    data: dict[str, object] = {}
    for name, annotation in _fields(model).items():
        inner, optional = without_none(annotation)
        address = f"{record.name}.{name}"
        if not (row := item_type(inner)):
            data[name] = _value(_named(record.values, name, record.name), annotation, address)
        elif name in record.doubts:
            raise UnknownValueError(f"{address} may not have all its rows. Have them confirmed.")
        elif name in record.tables:
            rows = enumerate(record.tables[name], 1)
            data[name] = [_row(c, row, f"{address}[{n}]") for n, c in rows if not is_removed(c)]
        elif optional:
            data[name] = None
        else:
            raise UnknownValueError(f"{record.name} has no table `{name}`. Allow None for it.")
    return _validated(model, data, record.name)


def values_as(
    model: type[T], findings: Sequence[Finding], figures: Sequence[Figure], doubt: str | None
) -> T:
    """From the fields and figures of the whole case. `doubt` is why a list may be short."""
    found: dict[str, list[Finding]] = {}
    for finding in findings:
        found.setdefault(finding.field, []).append(finding)
    computed = {figure.name: figure for figure in figures if figure.whose is None}
    data: dict[str, object] = {}
    for name, annotation in _fields(model).items():
        if name in computed:
            data[name] = _figure(computed[name], annotation)
        elif name in found and doubt and item_type(without_none(annotation)[0]):
            raise UnknownValueError(f"{name} may not have all its items: {doubt}")
        elif name in found:
            data[name] = _field(name, found[name], annotation)
        else:
            hint = choices(name, [*found, *computed])
            raise InputError(f"This case has no field or figure `{name}`. {hint}")
    return _validated(model, data, "This case")


def _validated(model: type[T], data: object, what: str) -> T:
    try:
        return TypeAdapter(model).validate_python(data, strict=False, by_name=True, by_alias=False)
    except ValidationError as error:
        raise _misfit(model, error, what) from None


def _misfit(model: type, error: ValidationError, what: str) -> InputError:
    fault = error.errors()[0]
    where = ".".join(map(str, (model.__name__, *fault["loc"])))
    return InputError(f"{what} does not fit {where}: {fault['msg']}.")


def _fields(model: Any) -> dict[str, Any]:
    if not (fields := attributes(model)):
        raise InputError(f"{model!r} must be a pydantic model or a dataclass, with fields.")
    return fields


def _named(values: Mapping[str, Finding], name: str, owner: str) -> Finding:
    if name not in values:
        raise InputError(f"{owner} has no `{name}`. {choices(name, values)}")
    return values[name]


def _row(cells: Mapping[str, Finding], model: Any, address: str) -> dict[str, object]:
    return {
        name: _value(_named(cells, name, address), annotation, f"{address}.{name}")
        for name, annotation in _fields(model).items()
    }


def _field(name: str, found: Sequence[Finding], annotation: Any) -> object:
    item = item_type(without_none(annotation)[0])
    if item and found[0].status != "not_found":
        stated = (each for each in found if each.value is not None or each.status == "unverified")
        return [_value(each, item, each.name) for each in stated]
    if found[0].item:
        raise InputError(f"`{name}` is a list. Give it a type such as list[Decimal].")
    trusted = [each for each in found if each.is_trusted]
    if disagree(FieldSpec.model_construct(type=found[0].type), found):
        why = "The documents disagree."
        return _value(found[0].but(status="unverified", why=why), annotation, name)
    # With no value at all, it stands for a part that went unread and could say otherwise.
    gaps = [each for each in found if each.status == "unverified" and each.value is None]
    return _value([*gaps, *trusted, *found][0], annotation, name)


def _figure(figure: Figure, annotation: Any) -> object:
    if figure.value is None and not without_none(annotation)[1]:
        raise UnknownValueError(f"{figure.name} is unknown: {figure.why}. Allow None for it.")
    return figure.value


def _value(finding: Finding, annotation: Any, address: str) -> object:
    inner, optional = without_none(annotation)
    is_cited = isinstance(inner, type) and issubclass(inner, Cited)
    if finding.is_trusted:
        return {"value": finding.value, **citation_of(finding)} if is_cited else finding.value
    if is_cited and without_none(attributes(inner)["value"])[1]:
        return {"value": None, **citation_of(finding)}
    if finding.status == "unverified":
        raise UnknownValueError(
            f"{address} is unverified. {finding.why or ''} Have it corrected, or take it as "
            "Cited[... | None] and look at its status."
        )
    if not optional:
        raise UnknownValueError(f"{address} was not found. Allow None for it.")
    return None
