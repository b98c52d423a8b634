"""One assistant at work: the `requires_action` loop, budgets, tools, documents and findings."""

from analysts.budget import Budget
from analysts.events import Event
from analysts.tools.context import Given, State, ToolContext, ToolError
from analysts.tools.declaration import tool

__all__ = ["Budget", "Event", "Given", "State", "ToolContext", "ToolError", "tool"]
