"""For your own tests: a scripted model, which needs no key, no download and no network."""

import inspect
import re
from collections.abc import AsyncGenerator, Awaitable, Callable

from pydantic import BaseModel
from pydantic_core import to_json

from threads.errors import ServiceError
from threads.providers.models import Reply, Request
from threads.records import ToolCall

__all__ = ["Reply", "Request", "ScriptedModel", "call"]

Line = str | BaseModel | list[ToolCall] | Reply | Exception
"""Text, typed output, one or several calls, a whole reply, or an error to raise."""
Cue = Callable[[Request], Line | Awaitable[Line]]


def call(name: str, /, **arguments: object) -> ToolCall:
    """A line in which the model calls a tool."""
    return ToolCall(id="", name=name, arguments=to_json(arguments).decode())


class ScriptedModel:
    """Speaks its lines in order. A function is given the request, and returns the line.

    A function in last place answers all the remaining requests. `requests` keeps what was asked.
    """

    def __init__(
        self,
        *lines: Line | Cue,
        name: str = "scripted",
        context_window: int = 128_000,
        sees_images: bool = True,
    ) -> None:
        self.name = name
        self.context_window = context_window
        self.sees_images = sees_images
        self.requests: list[Request] = []
        self._lines = list(lines)

    async def prepare(self) -> None:
        """There is nothing to load."""

    async def generate(self, request: Request) -> AsyncGenerator[str | Reply, None]:
        self.requests.append(request)
        reply = _reply(await self._next_line(request))
        if request.stream:
            for word in re.findall(r"\s*\S+|\s+", reply.text):
                yield word
        yield reply

    async def _next_line(self, request: Request) -> Line:
        if not self._lines:
            raise ServiceError(f"The script has no line for request {len(self.requests)}.")
        repeats = len(self._lines) == 1 and callable(self._lines[0])
        line = self._lines[0] if repeats else self._lines.pop(0)
        cued = line(request) if callable(line) else line
        return await cued if inspect.isawaitable(cued) else cued


def _reply(line: Line) -> Reply:
    match line:
        case Exception():
            raise line
        case Reply():
            return line
        case ToolCall():
            return Reply(calls=(line,))
        case list():
            return Reply(calls=tuple(line))
        case BaseModel():
            return Reply(line.model_dump_json())
        case _:
            return Reply(line)
