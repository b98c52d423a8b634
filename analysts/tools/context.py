"""What a tool may know of the case that calls it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Protocol, TypeAlias, TypeVar

from pydantic import JsonValue

from analysts.documents.model import Document
from threads.errors import RoutedeskError

T = TypeVar("T")

GIVEN = object()
Given: TypeAlias = Annotated[T, GIVEN]
"""A tool's parameter `db: Given[Connection]` is the `db` of `Router.using`. No model sees it."""


class ToolError(RoutedeskError):
    """Raise this from a tool to tell the model, in these words, what went wrong."""


class Pause(Exception):
    """Stops the work where it stands until a person has answered. The tool then runs again."""


class State(Protocol):
    """Values shared by everyone who works on one case, and stored with it."""

    def get(self, name: str) -> JsonValue: ...

    def names(self) -> list[str]: ...

    async def set(self, name: str, value: JsonValue) -> None: ...


class Asker(Protocol):
    async def __call__(self, question: str) -> str: ...


@dataclass(frozen=True)
class ToolContext:
    """Given to any tool that has a parameter of this type. The model never sees it."""

    case_id: str
    persona: str
    documents: Sequence[Document]
    knowledge: Sequence[Document]
    """The calling persona's own reference files."""
    settings: Mapping[str, str]
    """From `--set KEY=VALUE`. They are never stored, so they may hold secrets."""
    state: State
    data_folder: Path
    """Where a tool may keep files that outlive the case."""
    ask_user: Asker
    """Returns a person's answer. Until there is one, the case waits as `needs_review`."""
    run_id: str = ""
    call_id: str = ""
    """The same when a call is made again after a crash, so it can serve as an idempotency key."""
    objects: Mapping[str, object] = field(default_factory=dict, repr=False)
    """What the caller passed to `Router.using`, for this call only."""
