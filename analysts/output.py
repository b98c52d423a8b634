"""Typed output: the shape that an answer must have, and the check that it does."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Self, cast

from pydantic import BaseModel, JsonValue, ValidationError
from pydantic_core import from_json, to_json

from analysts.tools.declaration import explain, json_schema
from threads.records import JsonObject, OutputFormat

_FENCED = re.compile(r"[^{\[`]*```(?:json)?(.*)```[^{}`]*", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class Shape:
    schema: JsonObject
    model: type[BaseModel] | None = None
    """Absent where a case is resumed by a program that does not have the class."""

    @classmethod
    def of(cls, model: type[BaseModel]) -> Self:
        return cls(json_schema(model), model)

    @property
    def format(self) -> OutputFormat:
        return OutputFormat(json_schema=self.schema, strict=_is_closed(self.schema))

    def parse(self, text: str) -> JsonValue:
        """The answer as JSON data. Raises `ValueError` with what is wrong."""
        # Servers that ignore a response format tend to wrap their JSON in a code fence.
        if fenced := _FENCED.fullmatch(text):
            text = fenced[1]
        given = None
        with suppress(ValueError):
            given = from_json(text)
        # A small model copies the schema that it is shown, which would pass for all defaults.
        if _is_a_schema(given) and not _is_a_schema(self.schema.get("properties")):
            raise ValueError("That is the schema itself, and not an answer that fits it")
        if (wanted := _without_extras(given, self.schema, self.schema)) != given:
            text = to_json(wanted).decode()
        if self.model:
            try:
                parsed = self.model.model_validate_json(text)
            except ValidationError as error:
                raise ValueError(explain(error)) from None
            return parsed.model_dump(mode="json", by_alias=True)
        import jsonschema

        value: JsonValue = from_json(text)
        for fault in jsonschema.Draft202012Validator(self.schema).iter_errors(value):
            raise ValueError(f"{fault.json_path}: {fault.message}")
        return value


def _is_a_schema(value: JsonValue) -> bool:
    return isinstance(value, dict) and {"type", "properties"} <= value.keys()


def _without_extras(value: JsonValue, schema: JsonValue, root: JsonObject) -> JsonValue:
    """A lax server lets a model add keys. Beside a missing key, one may be a misspelling."""
    if not isinstance(schema, dict):
        return value
    if isinstance(reference := schema.get("$ref"), str) and isinstance(root.get("$defs"), dict):
        definitions = cast(JsonObject, root["$defs"])
        return _without_extras(value, definitions.get(reference.rpartition("/")[2]), root)
    if isinstance(value, list):
        return [_without_extras(each, schema.get("items"), root) for each in value]
    if not (isinstance(value, dict) and isinstance(known := schema.get("properties"), dict)):
        return value
    drops = schema.get("additionalProperties") is False and known.keys() <= value.keys()
    kept = [key for key in value if key in known or not drops]
    return {key: _without_extras(value[key], known.get(key), root) for key in kept}


def _is_closed(schema: JsonValue) -> bool:
    """Strict mode takes only objects that require all their properties and allow no others."""
    if isinstance(schema, list):
        return all(map(_is_closed, schema))
    if not isinstance(schema, dict):
        return True
    if schema.get("type") == "object":
        properties, required = schema.get("properties"), schema.get("required")
        if not (isinstance(properties, dict) and isinstance(required, list)):
            return False
        if schema.get("additionalProperties") is not False or len(required) != len(properties):
            return False
    return all(map(_is_closed, schema.values()))
