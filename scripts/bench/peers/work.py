"""The team and the cases that every stack is given, and what a stack gives back."""

import random
import string
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

MODEL = "bench"
KEY = "no-key-needed"
ROUTER = "lead"
ANALYSTS = {"ann": "Checks the figures.", "bob": "Checks the terms.", "cyd": "Checks the dates."}
PREFIX = "run_analyst_"
INSTRUCTIONS = "You are {name}. Do your part of the team's work on the document, and be brief."
TOOL_ERROR = "The register is closed."
TIMEOUT = 600.0
"""For connecting too: a crowded event loop would pass the SDK's 5 s, and calls would be retried."""
RETRIES = 5
"""As many as routedesk makes."""
TURNS = 10

_letters = random.Random(0)
_VOCABULARY = [
    "".join(_letters.choices(string.ascii_lowercase, k=_letters.randint(2, 8))) for _ in range(5000)
]


@dataclass(frozen=True)
class Setup:
    url: str
    folder: Path
    guarded: bool = False
    """Turn on the stack's own options against faults. They cost time, so speed is taken without."""
    stream: bool = False
    broken_tool: bool = False
    """Give each analyst `look_up`."""

    @property
    def database(self) -> Path:
        return self.folder / "store.db"

    @property
    def tools(self) -> list[Callable[[], Awaitable[str]]]:
        return [look_up] if self.broken_tool else []


@dataclass(frozen=True)
class Case:
    key: str
    document: str
    history: list[dict[str, str]]

    @property
    def messages(self) -> list[dict[str, str]]:
        return [*self.history, {"role": "user", "content": self.document}]


@dataclass(frozen=True)
class Size:
    characters: int = 4096
    earlier_messages: int = 0

    def case(self, number: int) -> Case:
        """No two cases share any text, so that no store can keep one in place of another."""
        chance = random.Random(number)
        history = [
            {"role": ("user", "assistant")[turn % 2], "content": _prose(chance, 200)}
            for turn in range(self.earlier_messages)
        ]
        return Case(f"case-{number}", _prose(chance, self.characters), history)


@dataclass(frozen=True)
class Outcome:
    answer: str = ""
    status: str | None = None
    """The stack's own verdict on the case, if it gives one."""
    raised: str | None = None


Run = Callable[[Case], Awaitable[Outcome]]


@dataclass(frozen=True)
class Team:
    """What a stack's `open_team` gives."""

    run: Run
    resume: Run | None = None


async def look_up() -> str:
    """Look the document up in the register."""
    raise RuntimeError(TOOL_ERROR)


def instructions(name: str) -> str:
    return INSTRUCTIONS.format(name=name)


def _prose(chance: random.Random, length: int) -> str:
    words = chance.choices(_VOCABULARY, k=length // 4)
    lines = (" ".join(words[at : at + 12]) + "." for at in range(0, len(words), 12))
    return "\n".join(lines)[: length - 1] + "."
