"""Where a piece of work stands in its case's tree."""

from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Position:
    """The same work has the same position on every resume, and is stored under its `key`."""

    turn: int
    """Which of the case's questions it serves. The first is 0."""
    steps: tuple[str, ...] = ()

    @classmethod
    def of(cls, key: str) -> Self:
        turn, *steps = key.split("/")
        return cls(int(turn), tuple(steps))

    @property
    def key(self) -> str:
        return "/".join((str(self.turn), *self.steps))

    @property
    def parent(self) -> "Position | None":
        return Position(self.turn, self.steps[:-1]) if self.steps else None

    def below(self, step: str) -> "Position":
        return Position(self.turn, (*self.steps, step))

    def holds(self, other: "Position") -> bool:
        """Whether the other is this very position, or anywhere below it."""
        return other.turn == self.turn and other.steps[: len(self.steps)] == self.steps


FIRST = Position(0)
"""The entry persona's answer to the case itself."""
