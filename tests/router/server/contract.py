"""Checks replies and stream events against the published OpenAPI file."""

import functools
import json
import re

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from tests.shared_data import SHARED

SPEC = "contracts/assistants-openapi.json"


def _modern(node):
    """The file mixes OpenAPI 3.0's `nullable`, also inside `allOf`, with JSON Schema's types."""
    if isinstance(node, list):
        return [_modern(item) for item in node]
    if not isinstance(node, dict):
        return node
    nullable = any(part.get("nullable") is True for part in (node, *node.get("allOf", ())))
    plain = {key: _modern(value) for key, value in node.items() if key != "nullable"}
    return {"anyOf": [plain, {"type": "null"}]} if nullable else plain


@functools.cache
def spec():
    path = SHARED / SPEC
    return _modern(json.loads(path.read_text())) if path.exists() else None


def operations():
    return {(method.upper(), path) for path, item in spec()["paths"].items() for method in item}


def operation(method, path):
    fits = [
        (verb, template)
        for verb, template in operations()
        if verb == method and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", f"/v1{template}"), path)
    ]
    return min(fits, key=lambda fit: fit[1].count("{"))


def validate(value, schema):
    validator = Draft202012Validator({**schema, "components": spec()["components"]})
    if error := best_match(validator.iter_errors(value)):
        raise error


def frames(text):
    """The name and data of each event."""
    found = re.findall(r"^event: (.*)\ndata: (.*)\n\n", text, re.MULTILINE)
    return [(name, data if name == "done" else json.loads(data)) for name, data in found]


def check(method, path, status, kind, body):
    if status != 200:
        validate(json.loads(body), {"$ref": "#/components/schemas/ErrorResponse"})
    elif "event-stream" in kind:
        for name, data in frames(body.decode()):
            event = {"event": name, "data": data}
            validate(event, {"$ref": "#/components/schemas/AssistantStreamEvent"})
    elif "json" in kind:
        verb, template = operation(method, path)
        content = spec()["paths"][template][verb.lower()]["responses"]["200"]["content"]
        validate(json.loads(body), content["application/json"]["schema"])
