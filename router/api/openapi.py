"""The OpenAPI document, made from the operations and their types, so that it cannot drift."""

import inspect
from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic.json_schema import models_json_schema

from router.api.bodies import Submission, Waiting, WithFiles
from router.api.operations import Download, Operation
from router.api.routes import api
from router.cases.outbox import Notice
from router.export.made import OPAQUE
from threads.records import Value

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_TEXT = {"type": "string"}
_UPLOADS = {"type": "array", "items": _TEXT | {"format": "binary"}}
_FILE = {OPAQUE: {"schema": _TEXT | {"format": "binary"}}}
_REFUSALS = {
    "400": "The request is bad. Nothing was changed.",
    "401": "The token is missing, wrong or revoked.",
    "403": "The user's role does not allow this.",
    "404": "There is no such case that the user may see.",
    "409": "The case is busy (`case_busy`), or is not as the request supposes (`conflict`).",
    "default": "A limit was passed, or the server or a model met a fault.",
}


class Fault(Value):
    message: str
    type: str
    param: str | None
    code: str | None


class Refusal(Value):
    error: Fault


@cache
def document() -> Json:
    sent = [(each.body, "validation") for each in api.declared if each.body]
    replies = (each.reply for each in api.declared if each.reply is not Download)
    given = [(each, "serialization") for each in (Refusal, Notice, *replies)]
    models: list[Any] = list(dict.fromkeys([*sent, *given]))
    refs, found = models_json_schema(models, ref_template=_SCHEMAS + "{model}")
    paths: Json = {}
    for operation in api.declared:
        described = _operation(operation, refs, found["$defs"])
        paths.setdefault(operation.path, {})[operation.method.lower()] = described
    return {
        "openapi": "3.1.0",
        "info": {"title": "routedesk cases", "version": version("routedesk")},
        "security": [{"bearer": []}],
        "paths": paths,
        "webhooks": {"case.status_changed": {"post": _webhook(refs[Notice, "serialization"])}},
        "components": {
            "schemas": found["$defs"],
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(operation: Operation, refs: dict[Any, Json], schemas: Json) -> Json:
    summary, _, more = (inspect.getdoc(operation.handler) or "").partition("\n\n")
    reply = _FILE if operation.reply is Download else _json(refs[operation.reply, "serialization"])
    responses = {"200": {"description": "Done.", "content": reply}}
    if operation.method == "POST" and operation.query is Waiting:
        responses["202"] = {"description": "Stored, and still running.", "content": reply}
    for status, meaning in _REFUSALS.items():
        responses[status] = {
            "description": meaning,
            "content": _json(refs[Refusal, "serialization"]),
        }
    described: Json = {
        "operationId": operation.handler.__name__,
        "summary": summary,
        "description": f"{more} It needs the role {operation.role}.".strip(),
        "parameters": _parameters(operation),
        "responses": responses,
    }
    if operation.body:
        ref = refs[operation.body, "validation"]
        content, schema = _json(ref), schemas[ref["$ref"].removeprefix(_SCHEMAS)]
        if issubclass(operation.body, WithFiles):
            form = schema | {"properties": schema["properties"] | {"files": _UPLOADS}}
            content["multipart/form-data"] = {"schema": form | {"title": f"{schema['title']}Form"}}
        described["requestBody"] = {"required": "required" in schema, "content": content}
    return described


def _parameters(operation: Operation) -> list[Json]:
    query = operation.query.model_json_schema()
    parameters = [
        _parameter(name, "query", schema) | {"required": name in query.get("required", ())}
        for name, schema in query["properties"].items()
    ]
    if "{case}" in operation.path:
        about = {"description": "The case's id, or its key if that has no slash."}
        parameters.insert(0, _parameter("case", "path", _TEXT | about) | {"required": True})
    if operation.body is Submission:
        about = {"description": "The same as `key` in the body."}
        parameters.append(_parameter("Idempotency-Key", "header", _TEXT | about))
    return parameters


def _parameter(name: str, where: str, schema: Json) -> Json:
    return {
        "name": name,
        "in": where,
        "description": schema.get("description", ""),
        "schema": schema,
    }


def _webhook(notice: Json) -> Json:
    names = ("webhook-id", "webhook-timestamp", "webhook-signature")
    return {
        "operationId": "status_changed",
        "summary": "A case's status, sign-off or recommendation has changed.",
        "description": "Signed by the Standard Webhooks scheme. It may arrive more than once.",
        "security": [],
        "parameters": [_parameter(name, "header", _TEXT) | {"required": True} for name in names],
        "requestBody": {"required": True, "content": _json(notice)},
        "responses": {"2XX": {"description": "Received. After anything else it is sent again."}},
    }


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}
