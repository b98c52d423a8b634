"""Which tools a model may call next, and whether it may answer instead."""

import re
from collections.abc import Sequence
from itertools import takewhile

from threads.providers.models import Request
from threads.records import ToolCall, ToolSpec

DELEGATION = "run_analyst_"

_SMALL_CALLS_A_TOOL = 2
_SPEAKS_OF_TOOLS = re.compile(r"\b(call|tool|function|delegate|route)s?\b", re.IGNORECASE)


def is_routing(name: str) -> bool:
    return name.startswith(DELEGATION) or name == "no_analyst_fits"


def takes_arguments(tool: ToolSpec) -> bool:
    keywords = ("properties", "additionalProperties", "$ref", "anyOf", "oneOf", "allOf")
    return any(map(tool.parameters.get, keywords))


def recent_calls(request: Request) -> list[ToolCall]:
    """The calls made since the user last spoke."""
    turns = takewhile(lambda turn: turn.role == "assistant", reversed(request.turns))
    return [call for turn in turns for call in turn.calls]


def open_tools(request: Request, is_small: bool) -> list[ToolSpec]:
    options, tools = request.options, request.profile.tools
    if options.tool_choice == "none":
        return []
    if options.tool_choice == "required":
        return [tool for tool in tools if options.forced_tool in (None, tool.name)]
    called = [call.name for call in recent_calls(request)]
    return [tool for tool in tools if not (is_small and _is_spent(tool, called))]


def must_call(request: Request, is_small: bool) -> bool:
    """A small model answers from thin air if it can, so one told to use tools starts with one."""
    if request.options.tool_choice == "required":
        return True
    if not is_small or any(turn.calls for turn in request.turns):
        return False
    instructions = request.profile.instructions
    return bool(_SPEAKS_OF_TOOLS.search(instructions)) or any(
        tool.name in instructions for tool in request.profile.tools
    )


def _is_spent(tool: ToolSpec, called: Sequence[str]) -> bool:
    """A small model never tires of a tool, so it gets one delegation and few other calls."""
    if is_routing(tool.name):
        return any(map(is_routing, called))
    return called.count(tool.name) >= (_SMALL_CALLS_A_TOOL if takes_arguments(tool) else 1)
