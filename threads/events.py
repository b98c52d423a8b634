"""What the engine tells a listener while a run goes on."""

from collections.abc import Callable
from dataclasses import dataclass

from threads.records import Message, Run, Step


@dataclass(frozen=True, slots=True)
class Delta:
    """More text of a message that is not stored yet, under the ids that it will have."""

    text: str
    message_id: str
    step_id: str


@dataclass(frozen=True, slots=True)
class Retry:
    """An attempt failed. Any text that it streamed is void; the next attempt has new ids.

    An engine that is given a `SentText` tells of none: there, the text that was sent stands.
    """

    cause: str
    wait: float


RunEvent = Delta | Retry | Run | Step | Message
"""A record is announced as soon as it is stored."""
Listener = Callable[[RunEvent], None]
