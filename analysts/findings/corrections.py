"""Puts a person's value in place of what was found, and keeps what was found."""

import re
from collections.abc import Mapping

from analysts.findings.model import Correction, Finding, to_text
from analysts.findings.notation import read_value
from personas.errors import suggest
from personas.fields import FieldSpec, ValueType
from threads.errors import InputError

_EXAMPLES: dict[ValueType, str] = {
    "number": "360",
    "money": "1250.00",
    "percent": "6.5",
    "date": "2026-03-04",
    "boolean": "yes or no",
}


def correct(
    found: dict[str, list[Finding]], fields: Mapping[str, FieldSpec], correction: Correction
) -> None:
    target = re.fullmatch(r"(\w+)(?:\[(\d{1,6})\])?", correction.field.strip())
    if not target or target[1] not in fields:
        raise InputError(
            f"There is no field called `{correction.field}`.{suggest(correction.field, fields)} "
            f"These can be corrected: {', '.join(fields) or 'none'}."
        )
    name, spec = target[1], fields[target[1]]
    start, end = 0, len(found[name])
    if target[2]:
        count = sum(finding.status != "not_found" for finding in found[name])
        start, end = int(target[2]) - 1, int(target[2])
        if not spec.many:
            raise InputError(f"`{name}` is one value, not a list. Leave out [{end}].")
        if not 0 <= start <= count:
            raise InputError(
                f"There is no `{correction.field}`: the list has {count} items, numbered from 1. "
                f"To add one, correct `{name}[{count + 1}]`."
            )
    typed = correction.value.split(";") if spec.many and not target[2] else [correction.value]
    found[name][start:end] = [
        Finding(
            field=name,
            status="corrected",
            type=spec.type,
            value=_parse(text.strip(), spec.type, correction.field),
            why=correction.reason or None,
            correction=correction,
            originals=() if index else tuple(found[name][start:end]),
        )
        for index, text in enumerate(typed)
    ]


def _parse(text: str, type: ValueType, name: str) -> str | None:
    if text.casefold() in ("none", "not found"):
        return None
    if not text:
        raise InputError(f"The correction of `{name}` is empty. Give a value, or `none`.")
    if type not in _EXAMPLES:
        return text
    value = read_value(text, type)
    if value and value.ambiguous:
        problem = f"could be {' or '.join(map(to_text, value.readings))}"
    elif value and not re.search(r"\d|[^\W\d]{9}", text[: value.start] + text[value.end :]):
        return to_text(value.readings[0])
    else:
        problem = f"is not of the type {type}"
    raise InputError(
        f"Cannot correct `{name}`: `{text[:80]}` {problem}. Write it like {_EXAMPLES[type]}."
    )
