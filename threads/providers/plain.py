"""The plainest form of a request, and what it becomes without a feature that a server refuses."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from enum import StrEnum
from functools import lru_cache

from pydantic_core import from_json, to_json

from threads.providers import prompts, schemas
from threads.providers.models import Request, Turn, estimate_tokens
from threads.records import JsonObject, OutputFormat, Part, Role, Text, ToolCall, ToolSpec

_MOST_SCHEMA_TOKENS = 2_000


class Feature(StrEnum):
    """What a request can do without. The values are as `routedesk doctor` shows them."""

    TEMPERATURE = "temperature"
    TOP_P = "top_p"
    EFFORT = "reasoning_effort"
    FORCED_CALL = "a forced tool call"
    IDLE_TOOLS = "tools that must not be called"
    SCHEMA_WITH_TOOLS = "a schema together with tools"
    LENGTHS = "lengths in a schema"
    RANGES = "ranges and patterns in a schema"
    STRICT = "strict schemas"
    SCHEMA = "a schema for the answer"
    JSON_MODE = "JSON mode"
    SYSTEM = "a system message"
    ANY_ORDER = "two turns in a row from one side"
    LONG_IDS = "long ids of tool calls"
    REASONING = "its earlier reasoning"
    FOREIGN_CALLS = "tool calls that it did not make"
    PAST_CALLS = "tool calls in the history"


_SCHEMA = r"schema|response_format|text\.format|output_config|grammar|structured output"
_ORDER = r"must alternate|unexpected role|expected last role|successive user"
_JSON = r"json.?mode|json_object|response_format|mime.?type"
COMPLAINTS = {
    Feature.TEMPERATURE: r"temperature",
    Feature.TOP_P: r"top_?p",
    Feature.EFFORT: r"effort|thinking.?(level|budget)|support thinking",
    Feature.FORCED_CALL: r"(?<!auto-)tool.?choice|forced (tool|function)",
    Feature.IDLE_TOOLS: r"tool.?choice|support tools",
    Feature.SCHEMA_WITH_TOOLS: rf"(?s)^(?=.*(tools?\b|function call))(?=.*({_SCHEMA}|{_JSON}))",
    Feature.LENGTHS: rf"(min|max|unique)(items|length)|too many states|{_SCHEMA}",
    Feature.RANGES: r"(?s)(minimum|maximum|multipleof|pattern|'format').*(permitted|support)",
    Feature.STRICT: r"strict|invalid schema",
    Feature.SCHEMA: _SCHEMA,
    Feature.JSON_MODE: _JSON,
    Feature.SYSTEM: r"system (role|message|prompt)s? .{0,12}not|developer instruction is not"
    r"|support system",
    Feature.ANY_ORDER: _ORDER,
    Feature.LONG_IDS: r"tool.?call.?ids? .*length",
    Feature.REASONING: r"invalid_encrypted_content|(invalid|corrupted) .{0,10}signature"
    r"|thinking.{0,30} blocks? .*(modified|bound)",
    Feature.FOREIGN_CALLS: r"thought.?signature|reasoning_content.{0,40}(missing|passed back)"
    r"|missing .?reasoning_content|expected .thinking",
    Feature.PAST_CALLS: rf"{_ORDER}|only user and assistant roles|toolconfig field must",
}
"""How servers word a refusal of each, in lower case. The smallest loss comes first."""


def blamed_by(complaint: str) -> Iterator[Feature]:
    return (feature for feature, words in COMPLAINTS.items() if re.search(words, complaint))


def plain(request: Request, without: Collection[str], model: str, window: int) -> Request:
    """What a provider sends as it stands. It asks for the same, whatever it does `without`."""
    profile, options, notes = request.profile, request.options, []
    tools, output = profile.tools, profile.output
    if options.tool_choice == "none" and (output or Feature.IDLE_TOOLS in without):
        tools = ()
    if tools and options.tool_choice == "required" and Feature.FORCED_CALL in without:
        tools = tuple(tool for tool in tools if options.forced_tool in (None, tool.name))
        options = options.but(tool_choice="auto", forced_tool=None)
        notes.append(prompts.MUST_CALL)
    if output:
        output = _format(output, without, beside_tools=bool(tools))
    if profile.output:
        # What a server enforces needs less room, but it cannot be known to enforce anything.
        is_sent = output and output.json_schema
        room = min(window // 32, _MOST_SCHEMA_TOKENS) if is_sent else window // 8
        notes.append(_described(profile.output.json_schema, room))
    turns = _noted([new for turn in request.turns for new in _turn(turn, without, model)], notes)
    if Feature.SYSTEM in without and profile.instructions:
        turns.insert(0, _said("user", profile.instructions))
    if Feature.ANY_ORDER in without:
        turns = _alternating(turns)
    profile = profile.but(
        instructions="" if Feature.SYSTEM in without else profile.instructions,
        tools=tuple(_tool(tool.model_dump_json(), frozenset(without)) for tool in tools),
        output=output,
        temperature=None if Feature.TEMPERATURE in without else profile.temperature,
        top_p=None if Feature.TOP_P in without else profile.top_p,
        reasoning_effort=None if Feature.EFFORT in without else profile.reasoning_effort,
    )
    return Request(profile, tuple(turns), options, request.stream)


def is_json_object(text: str) -> bool:
    try:
        return isinstance(from_json(text.encode(), allow_inf_nan=False), dict)
    except ValueError:
        return False


def _schema(schema: JsonObject, strict: bool, without: Collection[str]) -> tuple[JsonObject, bool]:
    """The schema to send, and whether it can be called strict."""
    unstated = schemas.LENGTHS if Feature.LENGTHS in without else frozenset()
    if Feature.RANGES in without:
        unstated |= schemas.RANGES
    schema = schemas.portable(schema, unstated=unstated)
    fitted = schemas.for_strict_mode(schema) if strict and Feature.STRICT not in without else None
    return fitted or schema, fitted is not None


@lru_cache(maxsize=512)
def _tool(spec: str, without: frozenset[str]) -> ToolSpec:
    """Cached, since every request repeats its tools, and this was 4% of a case's profile."""
    tool = ToolSpec.model_validate_json(spec)
    parameters, strict = _schema(tool.parameters, tool.strict, without if tool.strict else ())
    return tool.but(parameters=parameters, strict=strict)


def _format(
    output: OutputFormat, without: Collection[str], beside_tools: bool
) -> OutputFormat | None:
    if beside_tools and Feature.SCHEMA_WITH_TOOLS in without:
        return None
    if output.json_schema is None or Feature.SCHEMA in without:
        return None if Feature.JSON_MODE in without else OutputFormat()
    schema, strict = _schema(output.json_schema, output.strict, without)
    return output.but(json_schema=schema, strict=strict)


def _described(schema: JsonObject | None, room: int) -> str:
    if schema is None:
        return prompts.ANY_OBJECT
    schema = schemas.portable(schema)
    if estimate_tokens(text := to_json(schema).decode()) > room and "properties" in schema:
        return prompts.OUTLINE.format(outline=schemas.outline(schema))
    return prompts.SCHEMA.format(schema=text)


def _turn(turn: Turn, without: Collection[str], model: str) -> Iterator[Turn]:
    if turn.native and (turn.native.model != model or Feature.REASONING in without):
        turn = replace(turn, native=None)
    if not turn.calls:
        yield turn
    elif Feature.PAST_CALLS in without or (Feature.FOREIGN_CALLS in without and not turn.native):
        called = (prompts.CALLED.format(name=c.name, arguments=c.arguments) for c in turn.calls)
        returned = (prompts.RETURNED.format(output=c.output or "") for c in turn.calls)
        yield _said("assistant", "\n".join([turn.text, *called]).strip())
        yield _said("user", "\n\n".join(returned))
    else:
        yield replace(turn, calls=tuple(_call(call, without) for call in turn.calls))


def _call(call: ToolCall, without: Collection[str]) -> ToolCall:
    if Feature.LONG_IDS in without:
        call = call.but(id=hashlib.sha256(call.id.encode()).hexdigest()[:9])
    # Servers parse past arguments, and would refuse the request that corrects bad ones.
    return call if is_json_object(call.arguments) else call.but(arguments="{}")


def _noted(turns: list[Turn], notes: list[str]) -> list[Turn]:
    """Notes end the last user turn: in the instructions, they would spoil the prompt cache."""
    if not notes:
        return turns
    note = _said("user", "\n\n".join(notes))
    last = max((index for index, turn in enumerate(turns) if turn.role == "user"), default=None)
    if last is None:
        return [note, *turns]
    return [*turns[:last], _joined(turns[last], note), *turns[last + 1 :]]


def _alternating(turns: Iterable[Turn]) -> list[Turn]:
    """Starts with the user, ends with the user or with tool outputs, and has no empty turn."""
    result: list[Turn] = []
    for turn in turns:
        if not (turn.calls or any(not isinstance(p, Text) or p.text.strip() for p in turn.content)):
            continue
        last = result[-1] if result else None
        if turn.role == "assistant":
            if not last or (last.role == "assistant" and not last.calls):
                result.append(_said("user", prompts.GO_ON))
        elif last and last.calls:
            result.append(_said("assistant", prompts.NOTED))
        elif last and last.role == "user":
            turn = _joined(result.pop(), turn)
        result.append(turn)
    if not result or (result[-1].role == "assistant" and not result[-1].calls):
        result.append(_said("user", prompts.GO_ON))
    return result


def _joined(first: Turn, second: Turn) -> Turn:
    parts: tuple[Part, ...] = (*first.content, *second.content)
    if all(isinstance(part, Text) for part in parts):
        return _said("user", f"{first.text}\n\n{second.text}")
    return Turn("user", parts)


def _said(role: Role, text: str) -> Turn:
    return Turn(role, (Text(text=text),))
