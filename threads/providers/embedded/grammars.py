"""Grammars, in llguidance's Lark dialect, that limit what a model can write next."""

import json
import re
from collections.abc import Iterable

from pydantic import JsonValue

from threads.records import JsonObject

MAX_CHARACTERS = 300
MAX_ITEMS = 6
MARK = "~"

_START = "%llguidance {}\nstart: "
# With free whitespace a small model can pad for ever. `lenient` skips unknown keywords.
_LAYOUT: JsonObject = {
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    "coerce_one_of": True,
    "lenient": True,
}
_SCHEMA_MAPS = ("properties", "$defs", "definitions")
_SCHEMA_LISTS = ("anyOf", "oneOf", "prefixItems")
_SHAPES = {"type", "$ref", "enum", "const", "anyOf", "oneOf", "allOf", "properties", "items"}
_NARROWING = {"enum", "const", "pattern", "format"}
_SCALAR: JsonObject = {"type": ["string", "number", "boolean", "null"]}
_LARGEST, _FINEST = 10**14, 0.0001
# Tokens such as `");` open a string as well as `"` does, and lead a small model into nonsense.
_SOUND_OPENING = r"^([^\])},;:>][\s\S]*)?$"
_BLANK = re.compile(r"(\[[^\[\]]+\])")
_PHRASE = r"[^\s\[.!?]([^\n\[.!?]|[0-9]\.[0-9]){0,300}"
_QUOTED = r'([^\n\["]{0,120}[^\s\[",.])'
_SHORT_SENTENCE = r"^[A-Za-z][A-Za-z0-9,'-]{0,19}( [A-Za-z0-9,'-]{1,20}){1,19}\.$"


def one_of(names: Iterable[str]) -> str:
    return _START + " | ".join(map(json.dumps, names))


def json_of(schema: JsonObject) -> str:
    return f"{_START}%json {json.dumps(schema | {'x-guidance': _LAYOUT})}"


def marked(grammar: str) -> str:
    """The same grammar behind `MARK`, which no model would write of its own accord."""
    return grammar.replace(_START, f'{_START}"{MARK}" ', 1)


def prose(characters: int) -> str:
    """Any text, which must end with the sentence that is under way after so many characters.

    A full stop after a digit ends no sentence, as it may be part of a figure or number a list.
    It opens with no tag or code fence, which a small model would copy from the prompt.
    """
    return _START + rf"/[^\s<`](?s:.{{0,{characters}}})([^.!?]|[0-9]\.)*[.!?]?/"


def filled_in(form: str) -> str:
    """The form's own words, with a phrase in place of each `[blank]`."""
    pattern = ""
    for position, part in enumerate(_BLANK.split(form)):
        if position % 2:
            pattern += _QUOTED if pattern.endswith('"') else _PHRASE
        else:
            pattern += re.sub(r"[\\/.+*?()|\[\]{}^$]", r"\\\g<0>", part)
    return f"{_START}/{pattern}/"


def with_short_texts(schema: JsonObject) -> JsonObject:
    """Hold each free text property to one sentence of at most twenty words."""
    properties = schema.get("properties")
    if not isinstance(properties, dict):
        return schema
    short: JsonObject = {
        name: field | {"pattern": _SHORT_SENTENCE} if _is_free_text(field) else field
        for name, field in properties.items()
        if isinstance(field, dict)
    }
    return schema | {"properties": properties | short}


def bounded(schema: JsonObject) -> JsonObject:
    """Narrow a schema so that its values end. The limits that it sets itself are kept."""
    node = dict(schema) if schema.keys() & _SHAPES else schema | _SCALAR
    declared = node.get("type")
    types = declared if isinstance(declared, list) else [declared]
    if "string" in types and not node.keys() & {"enum", "const"}:
        _cap(node, "Length", MAX_CHARACTERS)
        if "format" not in node:
            node.setdefault("pattern", _SOUND_OPENING)
    if "number" in types or "integer" in types:
        node.setdefault("minimum", -_LARGEST)
        node.setdefault("maximum", _LARGEST)
    if "number" in types and not node.keys() & {"enum", "const"}:
        node.setdefault("multipleOf", _FINEST)
    if "array" in types:
        _cap(node, "Items", MAX_ITEMS)
        node.setdefault("items", True)
    if "properties" in node:
        node.setdefault("additionalProperties", False)
    elif "object" in types and "required" not in node:
        _cap(node, "Properties", MAX_ITEMS)
        node.setdefault("additionalProperties", True)
    for key, value in node.items():
        if key in _SCHEMA_MAPS and isinstance(value, dict):
            node[key] = {name: _bounded_child(child) for name, child in value.items()}
        elif key in _SCHEMA_LISTS and isinstance(value, list):
            node[key] = [_bounded_child(child) for child in value]
        elif key in ("items", "additionalProperties"):
            node[key] = _bounded_child(value)
    return node


def _bounded_child(schema: JsonValue) -> JsonValue:
    if schema is True:
        return bounded({})
    return bounded(schema) if isinstance(schema, dict) else schema


def _cap(node: JsonObject, measure: str, room: int) -> None:
    least = node.get(f"min{measure}")
    node.setdefault(f"max{measure}", max(room, least) if isinstance(least, int) else room)


def _is_free_text(field: JsonObject) -> bool:
    return field.get("type") == "string" and not field.keys() & _NARROWING
