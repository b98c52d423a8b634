"""What running code gives back, in either sandbox."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from analysts.tools.output import MAX_OUTPUT, clip

FOLDER = PurePosixPath("/mnt/data")


@dataclass(frozen=True)
class Execution:
    logs: str
    """What the code printed, then the value of its last expression or its traceback."""
    failed: bool = False
    files: Mapping[str, bytes] = field(default_factory=dict)
    """What it made or changed in its folder. A run that failed has none: they may be half made."""


class Printed:
    """Keeps the start of what is printed, however much follows."""

    def __init__(self) -> None:
        self._text = ""

    def add(self, text: str) -> None:
        self._text += text[: MAX_OUTPUT + 1 - len(self._text)]

    def ended(self, value: str, files: Mapping[str, bytes]) -> Execution:
        return Execution(self._then(clip(value)), files=files)

    def failed(self, traceback: str) -> Execution:
        """With the innermost frames and the error itself."""
        last = "\n".join(clip(line, 500) for line in traceback.splitlines()[-16:])
        return Execution(self._then(last), failed=True)

    def _then(self, ending: str) -> str:
        return f"{clip(self._text).rstrip()}\n{ending}".strip("\n")
