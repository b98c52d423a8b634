"""JSON schemas in the form that most servers take, and whether strict mode would."""

from collections.abc import Callable, Collection, Iterator

from pydantic import JsonValue
from pydantic_core import to_json

from threads.records import JsonObject

LENGTHS = frozenset({"minItems", "maxItems", "uniqueItems", "minLength", "maxLength"})
"""Local servers enforce these, and most hosted ones refuse them in strict mode."""
RANGES = frozenset(
    {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
    | {"pattern", "format"}
)
"""OpenAI's strict mode enforces these, but not for fine-tuned models."""
_STRICT = RANGES | {"type", "enum", "anyOf", "items", "description", "title", "$ref", "$defs"}
_STRICT |= {"properties", "required", "additionalProperties"}
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_NOTES = ("default", "examples", "deprecated", "discriminator", "$schema", "$comment")
_TYPING = {"type", "anyOf", "$ref"}
_BY_NAME = ("properties", "$defs", "definitions")
_INNER = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_DEEPEST_REFERENCE = 16
_MOST_INLINED_BYTES = 200_000


class _EndlessError(Exception):
    """A schema refers to itself or to what is not there, or would grow beyond reason."""


def portable(schema: JsonObject, *, unstated: Collection[str] = ()) -> JsonObject:
    """With references written out, unions as `anyOf`, and `unstated` keywords put into words."""

    def simplify(node: JsonObject) -> JsonObject:
        node = _mapped(node, simplify)
        if isinstance(parts := node.get("allOf"), list) and len(parts) == 1:
            node = _object(parts[0]) | _less(node, "allOf")
        if "oneOf" in node and "anyOf" not in node:
            node = _less(node, "oneOf", "discriminator") | {"anyOf": node["oneOf"]}
        if "const" in node:
            node = _less(node, "const") | {"enum": [node["const"]]}
        if words := [f"{key}: {_json(value)}" for key, value in node.items() if key in unstated]:
            described = f"{node.get('description', '')} ({', '.join(words)})".lstrip()
            node = _less(node, *unstated) | {"description": described}
        return node

    return simplify(_inlined(schema))


def for_strict_mode(schema: JsonObject) -> JsonObject | None:
    """A portable schema without the notes that strict mode refuses, or None if it cannot fit."""

    def bare(node: JsonObject) -> JsonObject:
        if "$ref" in node:
            return {"$ref": node["$ref"]}
        return _united(_mapped(_less(node, *_NOTES), bare))

    schema = bare(schema)
    fits = schema.get("type") == "object" and all(map(_is_strict, _nodes(schema)))
    return schema if fits else None


def has_free_parts(schema: JsonObject) -> bool:
    """Whether it has a value of any type, or an object with keys that it does not name."""

    def is_free(node: JsonObject) -> bool:
        is_open = node.get("additionalProperties", "properties" not in node) is not False
        return is_open if node.get("type") == "object" else not node.keys() & _TYPING

    return any(map(is_free, _nodes(schema)))


def outline(schema: JsonObject) -> str:
    """Only keys and types. Keys of one type share a line, so that many cost little."""
    keys: dict[str, list[str]] = {}
    for name, inner in _object(schema.get("properties")).items():
        keys.setdefault(_sketch(_object(inner)), []).append(_json(name))
    return "\n".join(f"{', '.join(names)}: {sketch}" for sketch, names in keys.items())


def _sketch(node: JsonObject) -> str:
    if options := _options(node):
        return " or ".join(dict.fromkeys(map(_sketch, options)))
    if properties := _object(node.get("properties")):
        pairs = (f"{_json(name)}: {_sketch(_object(inner))}" for name, inner in properties.items())
        return f"{{{', '.join(pairs)}}}"
    if "items" in node:
        return f"[{_sketch(_object(node['items']))}, ...]"
    kind = node.get("type", "any")
    return " or ".join(map(str, kind)) if isinstance(kind, list) else str(kind)


def _inlined(schema: JsonObject) -> JsonObject:
    """Ollama drops a `$ref` in a tool's arguments, and strict mode refuses one with siblings."""
    size = 0

    def inline(node: JsonObject, within: tuple[str, ...]) -> JsonObject:
        nonlocal size
        if not isinstance(reference := node.get("$ref"), str):
            return _mapped(node, lambda inner: inline(inner, within))
        group, _, name = reference.removeprefix("#/").partition("/")
        target = _object(schema.get(group)).get(name)
        size += len(to_json(target))
        is_endless = len(within) > _DEEPEST_REFERENCE or size > _MOST_INLINED_BYTES
        if is_endless or reference in within or not isinstance(target, dict):
            raise _EndlessError
        return inline(target | _less(node, "$ref"), (*within, reference))

    try:
        return inline(_less(schema, "$defs", "definitions"), ())
    except _EndlessError:
        return schema


def _united(node: JsonObject) -> JsonObject:
    """Strict mode refuses options that start alike. Those that differ only in enums become one."""
    options = _options(node)
    shapes = [_mapped(each, lambda inner: inner | {"enum": "enum" in inner}) for each in options]
    if not options or "properties" not in options[0] or any(s != shapes[0] for s in shapes):
        return node
    properties: JsonObject = {}
    for name in _object(options[0]["properties"]):
        alike = [_object(_object(option["properties"])[name]) for option in options]
        lists = (each.get("enum") for each in alike)
        values = {_json(value): value for each in lists if isinstance(each, list) for value in each}
        properties[name] = alike[0] | ({"enum": [*values.values()]} if values else {})
    return _less(node, "anyOf") | options[0] | {"properties": properties}


def _is_strict(node: JsonObject) -> bool:
    if node.keys() - _STRICT or not node.keys() & _TYPING:
        return False
    if "format" in node and node["format"] not in _FORMATS:
        return False
    kind = node.get("type")
    if kind == "object" or (isinstance(kind, list) and "object" in kind):
        required = node.get("required", [])
        listed = required if isinstance(required, list) else []
        is_closed = node.get("additionalProperties") is False
        return is_closed and all(name in listed for name in _object(node.get("properties")))
    firsts = [name for each in _options(node) for name in [*_object(each.get("properties"))][:1]]
    return len(firsts) == len(set(firsts))


def _mapped(node: JsonObject, change: Callable[[JsonObject], JsonObject]) -> JsonObject:
    """With `change` applied to each schema directly inside. A property may be named `format`."""

    def changed(value: JsonValue) -> JsonValue:
        if isinstance(value, list):
            return [changed(each) for each in value]
        return change(value) if isinstance(value, dict) else value

    result = dict(node)
    for key, value in node.items():
        if key in _INNER:
            result[key] = changed(value)
        elif key in _BY_NAME and isinstance(value, dict):
            result[key] = {name: changed(inner) for name, inner in value.items()}
    return result


def _nodes(node: JsonObject) -> Iterator[JsonObject]:
    inside: list[JsonObject] = []

    def note(inner: JsonObject) -> JsonObject:
        inside.append(inner)
        return inner

    yield _mapped(node, note)
    for inner in inside:
        yield from _nodes(inner)


def _options(node: JsonObject) -> list[JsonObject]:
    options = node.get("anyOf")
    return [_object(each) for each in options] if isinstance(options, list) else []


def _object(value: JsonValue) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _less(node: JsonObject, *keys: str) -> JsonObject:
    return {key: value for key, value in node.items() if key not in keys}


def _json(value: JsonValue) -> str:
    return to_json(value).decode()
