"""Tool calls that a model writes as text, on a server that has no parser for them."""

import re
from dataclasses import dataclass, replace

from pydantic import JsonValue
from pydantic_core import from_json, to_json

from threads.providers import prompts, schemas
from threads.providers.models import Reply, Request, Turn
from threads.records import OutputFormat, Text, ToolCall, ToolSpec, Usage

_OPEN, _CLOSE = "<tool_call>", "</tool_call>"
_LOOSE_CALL = re.compile(r"""name["']\s*:\s*["']([\w-]{1,64})["']\s*,\s*["']arguments["']""")
_NAME = re.compile(r'"name"\s*:\s*"([\w-]{1,64})"')


@dataclass
class WrittenCalls:
    """Keeps them out of one reply's stream, and makes calls of them."""

    request: Request
    _held: str = ""
    _has_begun: bool = False

    def show(self, piece: str) -> str:
        """The part that cannot be the start of a call. Templates also leave a newline in front."""
        if self._held.startswith(_OPEN):
            return ""
        text = self._held + piece if self._has_begun else (self._held + piece).lstrip("\n")
        end = len(text)
        if self.request.profile.tools:
            starts = (at for at in range(end) if _OPEN.startswith(text[at : at + len(_OPEN)]))
            end = next(starts, end)
        self._held, self._has_begun = text[end:], self._has_begun or bool(text)
        return text[:end]

    def take(self, reply: Reply) -> Reply:
        """Only blocks that end an answer count, and none that it could have copied from input."""
        reply = replace(reply, text=reply.text.lstrip("\n"))
        start = reply.text.find(_OPEN, reply.text.rfind("</think>") + 1)
        if start < 0 or reply.calls or reply.finish != "stop" or not self.request.profile.tools:
            return reply
        blocks = [each.partition(_CLOSE) for each in reply.text[start:].split(_OPEN)[1:]]
        if any(after.strip() or self._was_given(block) for block, _, after in blocks):
            return reply
        calls = [_call(block) for block, _, _ in blocks]
        if not all(calls):
            return replace(reply, finish="cut_off")
        return replace(reply, text=reply.text[:start], calls=tuple(filter(None, calls)))

    def is_miswritten(self, reply: Reply) -> bool:
        """Whether an answer is an attempt at a call, in no form that can be taken for one."""
        profile, options = self.request.profile, self.request.options
        if reply.calls or profile.output or options.tool_choice == "required":
            return False
        names, answer = {tool.name for tool in profile.tools}, reply.text.rpartition("</think>")[2]
        tries = (found for found in _LOOSE_CALL.finditer(answer) if found[1] in names)
        # One that is properly tagged, and was not taken, is a quotation.
        return _OPEN not in answer and any(not self._was_given(found[0]) for found in tries)

    def _was_given(self, block: str) -> bool:
        turns = self.request.turns
        given = [turn.text for turn in turns if turn.role == "user"]
        given += [call.output or "" for turn in turns for call in turn.calls]
        return any("".join(block.split()) in "".join(text.split()) for text in given)


def required_tools(request: Request) -> list[ToolSpec]:
    """The tools of which the model must call one, if it must."""
    options = request.options
    tools = request.profile.tools if options.tool_choice == "required" else ()
    return [tool for tool in tools if options.forced_tool in (None, tool.name)]


def asking_for_json(request: Request, spent: Usage) -> Request:
    """A required call as typed output, which such a server enforces though it ignores the first."""
    tools = required_tools(request)
    calls: list[JsonValue] = [
        {
            "type": "object",
            "properties": {
                "name": {"enum": [tool.name]},
                # llama.cpp silently drops a grammar that has a long `maxLength`.
                "arguments": schemas.portable(tool.parameters, unstated=schemas.LENGTHS),
            },
            "required": ["name", "arguments"],
            "additionalProperties": False,
        }
        for tool in tools
    ]
    menu = "\n".join(f"- {tool.name}: {tool.description}" for tool in tools)
    ask = Turn("user", (Text(text=prompts.CALL_AS_JSON.format(menu=menu)),))
    output = OutputFormat(json_schema={"anyOf": calls}, strict=False)
    room = request.options.max_completion_tokens
    left = room and max(1, room - spent.output_tokens)
    return Request(
        request.profile.but(tools=(), output=output),
        (*request.turns, ask),
        request.options.but(tool_choice="auto", forced_tool=None, max_completion_tokens=left),
    )


def from_json_answer(reply: Reply) -> Reply:
    call = _call(reply.text) if reply.finish == "stop" else None
    return replace(reply, text="", calls=(call,)) if call else reply


def _call(block: str) -> ToolCall | None:
    """One with a name and bad JSON is still a call, so that the model is told what is wrong."""
    try:
        fields = from_json(block, allow_inf_nan=False)
    except ValueError:
        named = _NAME.search(block)
        return named and ToolCall(id="", name=named[1], arguments=block.strip())
    if not (isinstance(fields, dict) and isinstance(name := fields.get("name"), str)):
        return None
    given = fields.get("arguments") or fields.get("parameters") or {}
    arguments = given if isinstance(given, str) else to_json(given).decode()
    return ToolCall(id="", name=name, arguments=arguments)
