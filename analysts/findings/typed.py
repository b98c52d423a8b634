"""Reads the value of a correction, as a person typed it."""

import re
from collections.abc import Callable, Mapping

from analysts.findings.format_1 import stored_value
from analysts.findings.model import to_text
from analysts.findings.notation import typed_value
from personas.errors import choices
from personas.fields import FieldSpec, ValueType
from threads.errors import InputError

Parse = Callable[[str, FieldSpec, str], str | None]
"""From the text, its field and the field's address, to the value as stored, or None for `none`."""

_EXAMPLES: dict[ValueType, str] = {
    "number": "360",
    "money": "1250.00",
    "percent": "6.5",
    "date": "2026-03-04",
    "boolean": "yes or no",
}


def is_none(text: str) -> bool:
    return text.casefold() in ("none", "not found")


def strict(text: str, spec: FieldSpec, address: str) -> str | None:
    if is_none(text):
        return None
    if not text:
        raise InputError(f"The correction of `{address}` is empty. Give a value, or `none`.")
    try:
        return to_text(typed_value(text, spec))
    except ValueError as error:
        example = f" Write it like {_EXAMPLES[spec.type]}." if spec.type in _EXAMPLES else ""
        raise InputError(f"Cannot correct `{address}`: `{text[:80]}` {error}.{example}") from None


def lenient(text: str, spec: FieldSpec, address: str) -> str | None:
    """For a correction that was never pinned, which must keep the value that it first had."""
    value = stored_value(text, spec.type)
    return strict(text, spec, address) if value is None else to_text(value)


def named_values(text: str, specs: Mapping[str, FieldSpec], address: str) -> dict[str, str | None]:
    """Reads `date=2026-03-02; amount=-45.10`. A `;` that no `name=` follows is part of a value."""
    values: dict[str, str | None] = {}
    for part in re.split(r";(?=\s*\w+\s*=)", text.rstrip("; ")):
        name, equals, value = map(str.strip, part.partition("="))
        if not equals:
            example = "; ".join(f"{name}=..." for name in list(specs)[:3])
            raise InputError(f"Cannot correct `{address}`. Write `{example}`, or `none`.")
        if name not in specs:
            raise InputError(f"`{address}` has no `{name[:80]}`. {choices(name, specs)}")
        if name in values:
            raise InputError(f"The correction of `{address}` gives `{name}` twice. Keep one.")
        values[name] = strict(value, specs[name], f"{address}.{name}")
    return values
