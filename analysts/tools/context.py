"""What a tool may know of the case that calls it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Protocol, TypeAlias, TypeVar

from pydantic import JsonValue

from analysts.documents.model import Document
from analysts.tools.files import LONGEST_NAME, MAX_BYTES, MAX_FILES, File, is_plain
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
class Files:
    """A case's files, as one call sees them. What it writes is kept only if the call succeeds."""

    kept: Mapping[str, File] = field(default_factory=dict)
    load: Callable[[File], Awaitable[bytes]] | None = None
    written: dict[str, bytes] = field(default_factory=dict)

    def names(self) -> list[str]:
        return list({**self.kept, **self.written})

    async def read(self, name: str) -> bytes:
        if name in self.written:
            return self.written[name]
        if not (self.load and name in self.kept):
            raise ToolError(f"The case has no file {name!r}. It has: {self.names() or 'none'}.")
        return await self.load(self.kept[name])

    def write(self, name: str, content: bytes | str) -> None:
        """Add a file to the case, in place of any that has this name."""
        if not is_plain(name):
            raise ToolError(
                f"A file cannot be called {name[:LONGEST_NAME]!r}. Use up to {LONGEST_NAME} "
                'bytes, with no leading dot and none of \\:*?"<>|.'
            )
        data = content.encode() if isinstance(content, str) else bytes(content)
        sizes = {other: file.size for other, file in self.kept.items()}
        sizes |= {other: len(each) for other, each in {**self.written, name: data}.items()}
        if len(sizes) > MAX_FILES or sum(sizes.values()) > MAX_BYTES:
            raise ToolError(
                f"A case keeps up to {MAX_FILES} files and {MAX_BYTES:,} bytes, and {name} would "
                "pass that. Write fewer or smaller files."
            )
        self.written[name] = data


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
    files: Files = field(default_factory=Files)
    """What the case's tools have made, and a way to add to it."""
    masked: Callable[[str], str] = str
    """Masks a text if the case is masked. A tool's output is masked anyway; its files are not."""
