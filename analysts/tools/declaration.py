"""Turns a plain function into a tool, from its signature and docstring."""

import asyncio
import inspect
import re
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args, get_type_hints, overload

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json

from analysts.tools.context import GIVEN, ToolContext, ToolError
from threads.errors import InputError
from threads.records import JsonObject, ToolSpec

Function = Callable[..., Any]
Check = Callable[[Mapping[str, str]], None]


class ArgumentError(ToolError):
    """The model's arguments do not fit the tool."""


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    run: Callable[[ToolContext, str], Awaitable[str]]
    """Takes the model's raw arguments, and gives the text that goes back to it."""
    needs_approval: bool = False
    check: Check | None = None
    """Given the settings before any model call; raises `InputError` if one is missing."""
    repeatable: bool = False
    """It is part of routedesk and keeps its own record, so its output need not be stored."""
    needs: tuple[str, ...] = ()
    """The caller's objects that it cannot do without."""


@overload
def tool(function: Function, /) -> Tool: ...
@overload
def tool(
    *, name: str | None = None, needs_approval: bool = False, check: Check | None = None
) -> Callable[[Function], Tool]: ...
def tool(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    needs_approval: bool = False,
    check: Check | None = None,
) -> Tool | Callable[[Function], Tool]:
    """Make a tool of a sync or async function. A plain function needs this only for options."""
    if function is None:
        return partial(tool, name=name, needs_approval=needs_approval, check=check)
    name = name or function.__name__
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise InputError(f"The tool name {name!r} must be 1 to 64 letters, digits, _ or -.")
    doc = docstring_parser.parse(inspect.getdoc(function) or "")
    try:
        model, context_names, given = _arguments_model(function, doc)
        parameters = json_schema(model)
    except (PydanticUserError, NameError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"The tool {name} has a parameter that JSON cannot carry: {cause}"
        ) from None

    async def run(context: ToolContext, raw: str) -> str:
        parsed = parse_arguments(model, raw)
        arguments = {str(model.model_fields[key].alias): value for key, value in parsed}
        arguments |= dict.fromkeys(context_names, context)
        arguments |= {key: context.objects[key] for key in given if key in context.objects}
        if inspect.iscoroutinefunction(function):
            result = function(**arguments)
        else:
            result = await _in_own_thread(partial(function, **arguments))
        if inspect.isawaitable(result):
            result = await result
        return result if isinstance(result, str) else to_json(result, fallback=str).decode()

    description = (doc.description or "").strip()
    spec = ToolSpec(name=name, description=description, parameters=parameters)
    needs = tuple(key for key, is_needed in given.items() if is_needed)
    return Tool(spec, run, needs_approval, check, needs=needs)


class _Untitled(GenerateJsonSchema):
    """Titles only repeat the names, and every token of a schema is paid for on every call."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema(model: type[BaseModel]) -> JsonObject:
    schema = model.model_json_schema(schema_generator=_Untitled)
    return {key: value for key, value in schema.items() if key != "title"}


def explain(error: ValidationError) -> str:
    """A validation error on one line, for a model to act on."""
    return "; ".join(
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" if fault["loc"] else fault["msg"]
        for fault in error.errors()[:8]
    )


def parse_arguments(model: type[BaseModel], raw: str) -> BaseModel:
    try:
        return model.model_validate_json(raw.strip() or "{}")
    except ValidationError as error:
        valid = ", ".join(field.alias or name for name, field in model.model_fields.items())
        cure = f"Send one JSON object with: {valid}." if valid else "Call it again with {}."
        raise ArgumentError(f"Invalid arguments ({explain(error)}). {cure}") from None


async def _in_own_thread(work: Callable[[], object]) -> Any:
    """A daemon thread, so that no number of calls queue, and a stuck one does not hold up exit."""
    future: Future[object] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except StopIteration as error:  # A future cannot carry this one.
            future.set_exception(LookupError("StopIteration").with_traceback(error.__traceback__))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return await asyncio.wrap_future(future)


def _arguments_model(
    function: Function, doc: docstring_parser.Docstring
) -> tuple[type[BaseModel], list[str], dict[str, bool]]:
    """What the model fills, what takes the context, and whether each `Given` one is needed."""
    hints = get_type_hints(function, include_extras=True)
    described = {param.arg_name: param.description for param in doc.params}
    fields: dict[str, Any] = {}
    context_names, given = [], {}
    for name, parameter in inspect.signature(function).parameters.items():
        if hints.get(name) is ToolContext:
            context_names.append(name)
        elif _is_given(hints.get(name)):
            given[name] = parameter.default is parameter.empty
        elif parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            default = ... if parameter.default is parameter.empty else parameter.default
            about: dict[str, Any] = {"description": described[name]} if name in described else {}
            # Aliased, so that a parameter may be called `schema`, `json` or `_x`.
            fields[f"p_{name}"] = (hints.get(name, Any), Field(default, alias=name, **about))
    model = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)
    return model, context_names, given


def _is_given(hint: object) -> bool:
    """Also inside a union, so that `Given[str] | None` is never left for a model to fill."""
    return hint is GIVEN or any(map(_is_given, get_args(hint)))
