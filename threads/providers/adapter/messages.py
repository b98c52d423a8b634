"""A plain request in pydantic-ai's terms, and its response in ours."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from pydantic import TypeAdapter, ValidationError
from pydantic_ai import messages as ai
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings, ThinkingLevel
from pydantic_ai.tools import ToolDefinition

from threads.errors import ServiceError
from threads.providers import schemas
from threads.providers.models import Reply, Request, Turn
from threads.records import Image, Native, Part, ToolCall, Usage

_RESPONSE = TypeAdapter(ai.ModelResponse)
_REPLAYED = {"parts", "provider_name", "model_name"}
_EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "max")


def history(request: Request, fetches_images: bool) -> list[ai.ModelMessage]:
    messages = [message for turn in request.turns for message in _messages(turn, fetches_images)]
    last = messages[-1]
    assert isinstance(last, ai.ModelRequest)
    return [*messages[:-1], replace(last, instructions=request.profile.instructions or None)]


def parameters(request: Request) -> ModelRequestParameters:
    tools = [
        ToolDefinition(
            name=tool.name,
            description=tool.description or None,
            parameters_json_schema=tool.parameters,
            strict=tool.strict,
        )
        for tool in request.profile.tools
    ]
    output = request.profile.output
    # Claude takes only closed schemas, and a mapping that was closed could only be empty.
    if not (output and output.json_schema) or schemas.has_free_parts(output.json_schema):
        return ModelRequestParameters(function_tools=tools)
    form = OutputObjectDefinition(output.json_schema, output.name, output.description)
    return ModelRequestParameters(function_tools=tools, output_mode="native", output_object=form)


def settings(request: Request) -> ModelSettings:
    profile, options, chosen = request.profile, request.options, ModelSettings()
    if profile.temperature is not None:
        chosen["temperature"] = profile.temperature
    if profile.top_p is not None:
        chosen["top_p"] = profile.top_p
    if options.max_completion_tokens is not None:
        chosen["max_tokens"] = options.max_completion_tokens
    if (effort := profile.reasoning_effort) in (*_EFFORTS, "none"):
        chosen["thinking"] = effort != "none" and cast(ThinkingLevel, effort)
    if profile.tools:
        is_named = options.tool_choice == "required" and options.forced_tool
        chosen["tool_choice"] = [str(options.forced_tool)] if is_named else options.tool_choice
        if not options.parallel_tool_calls:
            chosen["parallel_tool_calls"] = False
    return chosen


def news_in(event: object) -> str:
    """The text that an event of a stream adds to the answer."""
    match event:
        case ai.PartStartEvent(part=ai.TextPart(content=text)):
            return text
        case ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text)):
            return text
    return ""


def reply_to(response: ai.ModelResponse, model: str) -> Reply:
    """An `EOFError` if the response broke off, and a `ValueError` if the model garbled it."""
    parts, spent, reason = response.parts, response.usage, response.finish_reason
    text = "".join(part.content for part in parts if isinstance(part, ai.TextPart))
    made = [part for part in parts if isinstance(part, ai.ToolCallPart)]
    usage = Usage(
        model_calls=1,
        input_tokens=spent.input_tokens,
        output_tokens=spent.output_tokens,
        cached_tokens=spent.cache_read_tokens,
        cache_write_tokens=spent.cache_write_tokens,
    )
    if reason == "content_filter":
        return Reply(text, finish="refused", usage=usage)
    if reason == "error":
        raise ValueError(reason)
    if not (reason or (response.provider_details or {}).get("finish_reason")):
        raise EOFError
    is_whole = reason == "stop" or (reason == "tool_call" and made)
    if not is_whole or response.state != "complete":
        return Reply(text, finish="cut_off", usage=usage)
    calls = tuple(ToolCall(id="", name=c.tool_name, arguments=_arguments(c)) for c in made)
    native = None
    if any(isinstance(part, ai.ThinkingPart) or part.provider_details for part in parts):
        kept = _RESPONSE.dump_python(response, mode="json", include=_REPLAYED, exclude_none=True)
        native = Native(model=model, items=[kept])
    return Reply(text, calls, usage=usage, native=native)


def _arguments(call: ai.ToolCallPart) -> str:
    return call.args if call.args and isinstance(call.args, str) else call.args_as_json_str()


def _messages(turn: Turn, fetches_images: bool) -> Iterator[ai.ModelMessage]:
    if turn.role == "user":
        content = [_content(part, fetches_images) for part in turn.content]
        yield ai.ModelRequest([ai.UserPromptPart(content)])
        return
    said = [ai.TextPart(turn.text)] if turn.text.strip() else []
    calls = [ai.ToolCallPart(call.name, call.arguments, call.id) for call in turn.calls]
    yield _replayed(turn) or ai.ModelResponse([*said, *calls])
    if calls:
        outputs = [ai.ToolReturnPart(call.name, call.output or "", call.id) for call in turn.calls]
        yield ai.ModelRequest(outputs)


def _replayed(turn: Turn) -> ai.ModelResponse | None:
    """The model's own response, with its signed reasoning, under the engine's call ids."""
    try:
        response = _RESPONSE.validate_python(turn.native.items[0]) if turn.native else None
    except (ValidationError, IndexError):  # Another version of the library stored it.
        return None
    if response is None or len(response.tool_calls) != len(turn.calls):
        return None
    for part, call in zip(response.tool_calls, turn.calls, strict=True):
        part.tool_call_id, part.args = call.id, call.arguments
    return response


def _content(part: Part, fetches_images: bool) -> ai.UserContent:
    if not isinstance(part, Image):
        return part.text
    if part.url.startswith("data:"):
        try:
            return ai.BinaryContent.from_data_uri(part.url)
        except ValueError:
            fault = "A picture's data: URL cannot be read; write it as data:TYPE;base64,DATA."
    elif fetches_images:
        return ai.ImageUrl(part.url)
    else:  # The library would fetch it from here, which is not ours to do for a client.
        fault = "This model takes no picture by its web address; upload the picture itself."
    raise ServiceError(fault, code="invalid_prompt")
