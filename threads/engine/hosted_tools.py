"""Tools that run where the engine does, so that a run need not stop for their outputs."""

import re
from collections.abc import Sequence
from typing import Protocol

from threads.records import Citation, Profile, Run, ToolCall, ToolUse

MAX_USES = 12
"""After this many uses in one run, the model is no longer offered hosted tools."""
_MARKER = re.compile(r"【(\d+:\d+)[^【】]{0,200}】")


class HostedTools(Protocol):
    async def equip(self, run: Run) -> Profile:
        """The run's profile, with each hosted tool added as a function named for its kind."""

    async def use(self, run: Run, call: ToolCall, number: int, room: int) -> tuple[str, ToolUse]:
        """Answer a call in about `room` tokens at most. `number` counts the thread's uses."""


def citations(text: str, uses: Sequence[ToolUse]) -> tuple[Citation, ...]:
    """Where the text cites a passage that a search really returned."""
    files = {passage.label: passage.file_id for use in uses for passage in use.passages}
    return tuple(
        Citation(file_id=files[marker[1]], start=marker.start(), end=marker.end())
        for marker in _MARKER.finditer(text)
        if marker[1] in files
    )
