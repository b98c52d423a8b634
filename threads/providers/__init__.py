"""Models behind one small interface, `Provider`. docs/providers.md shows how to add one."""

from threads.providers.models import Provider, Reply, Request, Turn
from threads.records import Image, Native, Text, ToolCall, Usage

__all__ = ["Image", "Native", "Provider", "Reply", "Request", "Text", "ToolCall", "Turn", "Usage"]
