"""What a server adds to the engine: its own tools, a way to halt, and text that stays sent."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Protocol
from urllib.parse import quote

from threads.errors import ServiceError
from threads.events import Delta
from threads.providers.models import Reply
from threads.records import (
    Citation,
    IncompleteReason,
    Message,
    Output,
    Profile,
    Run,
    RunStatus,
    Step,
    ToolCall,
    ToolUse,
    now,
)

MAX_USES = 12
"""After this many uses in one run, the model is no longer offered hosted tools."""
_MARKER = re.compile(r"【(\d+:\d+)[^【】]{0,200}】")
# Clients take "something went wrong" to mean that a new run may well succeed.
DIVERGED = (
    "Sorry, something went wrong: the model's reply broke off after part of it was sent, and "
    "began differently when asked again. Start a new run."
)
_REASONS: dict[RunStatus, IncompleteReason] = {
    "cancelled": "run_cancelled",
    "expired": "run_expired",
    "failed": "run_failed",
}


class HostedTools(Protocol):
    async def equip(self, run: Run) -> Profile:
        """The run's profile, with each hosted tool added as a function named for its kind."""

    async def use(self, run: Run, call: ToolCall, number: int, room: int) -> tuple[str, ToolUse]:
        """Answer a call in about `room` tokens at most. `number` counts the thread's uses."""


def annotated(message: Message, uses: Sequence[ToolUse], own: int) -> Message:
    """With its references to files, and the files that the last `own` of these uses made."""
    outputs = tuple(latest_outputs(uses[len(uses) - own :]).values())
    found = [*_citations(message.text, uses), *_paths(message.text, latest_outputs(uses))]
    return message.but(citations=tuple(sorted(found, key=lambda c: c.start)), outputs=outputs)


def latest_outputs(uses: Sequence[ToolUse]) -> dict[str, Output]:
    return {output.name: output for use in uses for output in use.outputs}


def _citations(text: str, uses: Sequence[ToolUse]) -> Iterator[Citation]:
    """Where the text cites a passage that a search really returned."""
    passages = {passage.label: passage for use in uses for passage in use.passages}
    for marker in _MARKER.finditer(text):
        if cited := passages.get(marker[1]):
            start, end = marker.span()
            yield Citation(file_id=cited.file_id, start=start, end=end, quote=cited.text)


def _paths(text: str, outputs: Mapping[str, Output]) -> Iterator[Citation]:
    """Where the text gives the path of a file that code really made."""
    files = {form: each.file_id for name, each in outputs.items() for form in (quote(name), name)}
    names = "|".join(map(re.escape, sorted(files, key=len, reverse=True)))
    for path in re.finditer(rf"(?:sandbox:)?/mnt/data/({names})(?![.-]?[\w/])", text):
        if file_id := files.get(path[1]):
            yield Citation(file_id=file_id, start=path.start(), end=path.end(), kind="file_path")


class Halt:
    def __init__(self) -> None:
        self._asked = False
        self._watching: asyncio.Timeout | None = None

    def ask(self) -> None:
        if self._watching and not self._asked:
            self._watching.reschedule(0)
        self._asked = True

    @asynccontextmanager
    async def watch(self) -> AsyncIterator[None]:
        """Ends the block with a `TimeoutError` once a halt is asked for."""
        if self._asked:
            raise TimeoutError
        try:
            async with asyncio.timeout(None) as self._watching:
                yield
        finally:
            self._watching = None


class SentText:
    """What was sent of one message. A new attempt must repeat it, and only the rest is sent."""

    def __init__(self) -> None:
        self._sent: list[Delta] = []
        self._owed = ""

    @property
    def text(self) -> str:
        return "".join(delta.text for delta in self._sent)

    def add(self, delta: Delta) -> Delta | None:
        """The part of `delta` that is news, if any is."""
        if self._owed:
            if not self._owed.startswith(delta.text[: len(self._owed)]):
                raise ServiceError(DIVERGED)
            news, self._owed = delta.text[len(self._owed) :], self._owed[len(delta.text) :]
            if not news:
                return None
            delta = replace(delta, text=news)
        self._sent.append(delta)
        return delta

    def rewind(self) -> None:
        self._owed = self.text

    def finish(self, reply: Reply) -> Reply:
        """The reply, which makes a message if any text was sent."""
        if self._owed:
            raise ServiceError(DIVERGED)
        return reply if reply.text else replace(reply, text=self.text)

    def remains(self, run: Run) -> list[Message | Step]:
        """The unfinished message and its step, for a run that was cut short."""
        if not self._sent or run.status not in _REASONS:
            return []
        first = self._sent[0]
        message = run.message(first.message_id, self.text)
        return [
            message.but(status="incomplete", incomplete_reason=_REASONS[run.status]),
            run.step(first.step_id, message_id=message.id, status=run.status, ended_at=now()),
        ]

    def clear(self) -> None:
        self._sent, self._owed = [], ""
