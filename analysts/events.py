"""What a case tells whoever is watching it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

EventType = Literal["case", "started", "text", "retry", "tool", "note", "finished", "result"]


@dataclass(frozen=True, slots=True)
class Event:
    """`text` by type:

    case      the case's id, once it is stored
    started   why this persona was chosen
    text      more of its answer
    retry     why its text since the last event of another type is void
    tool      the name of a tool that it calls
    note      a line of progress
    finished  its status
    result    the case's status; `result` holds the whole result
    """

    type: EventType
    text: str = ""
    path: tuple[str, ...] = ()
    """Names, from the entry persona down to the one that this is about."""
    job: str = ""
    """Tells two delegations to one analyst apart. It starts with its parent's `job`."""
    result: Any = None

    @property
    def persona(self) -> str:
        return self.path[-1] if self.path else ""


Watcher = Callable[[Event], None]
