"""Who works on one case, and what they all share."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import ClassVar, Literal, cast

from pydantic import JsonValue

from analysts.documents import Document
from analysts.events import Watcher
from analysts.journal import Journal, Turned
from analysts.output import Shape
from analysts.tools.context import Pause
from analysts.tools.declaration import Tool
from personas.team import Persona
from threads.records import Profile
from threads.service import CaseThreads, ModelFacts

NO_MODEL = "none"
"""The model spec under which code does all the work."""


def is_no_model(spec: str | None) -> bool:
    return (spec or "").strip().lower() == NO_MODEL


@dataclass(frozen=True)
class Analyst:
    """A persona with all that its front matter names. One with analysts of its own is a router."""

    persona: Persona
    assistant_id: str
    model: ModelFacts
    profile: Profile
    flow: Callable[..., Awaitable[str]]
    """Does one of its jobs, and returns the answer."""
    tools: tuple[Tool, ...] = ()
    knowledge: tuple[Document, ...] = ()
    output: Shape | None = None

    @property
    def has_model(self) -> bool:
        return self.profile.model != NO_MODEL


class Shortfall(Exception):
    """A piece of work did not finish whole. The message says why."""

    def __init__(self, problem: str, partial: str = "") -> None:
        super().__init__(problem)
        self.partial = partial


class Question(Turned):
    """Something that the case waits for a person to answer or to approve."""

    kind: ClassVar[str] = "question"
    type: Literal["question", "approval"]
    persona: str
    text: str
    answer: str | None = None
    approved: bool | None = None
    by: str | None = None
    at: int | None = None


class Stated(Turned):
    """A question's has a key of its own, so that it never stands in place of the case's."""

    kind: ClassVar[str] = "state"
    value: JsonValue

    @property
    def name(self) -> str:
        return self.key.removeprefix(_prefix(self.turn))


_STEP = "routedesk:step:"


def _prefix(turn: int) -> str:
    return f"routedesk:turn:{turn}:" if turn else ""


@dataclass(frozen=True)
class SharedState:
    journal: Journal
    turn: int = 0

    def get(self, name: str) -> JsonValue:
        named = (each for each in self.journal.seen_from(self.turn, Stated) if each.name == name)
        entry = max(named, key=self.journal.at, default=None)
        return entry.value if entry else None

    def names(self) -> list[str]:
        names = (each.name for each in self.journal.seen_from(self.turn, Stated))
        return [name for name in dict.fromkeys(names) if not name.startswith(_STEP)]

    async def set(self, name: str, value: JsonValue) -> None:
        await self.journal.put(Stated(key=_prefix(self.turn) + name, value=value, turn=self.turn))


@dataclass(frozen=True)
class FlowState:
    """The shared state for a flow, which on resuming reads what it read and sets nothing again."""

    shared: SharedState
    next_step: Callable[..., str]

    def get(self, name: str) -> JsonValue:
        return self._once(self._step("get", name), self.shared.get(name))

    def names(self) -> list[str]:
        return cast("list[str]", self._once(self._step("names"), [*self.shared.names()]))

    async def set(self, name: str, value: JsonValue) -> None:
        if not self.shared.journal.get(Stated, key := self._step("set", name, value)):
            self._once(key, None)
            await self.shared.set(name, value)

    def _step(self, *act: object) -> str:
        return _prefix(self.shared.turn) + _STEP + self.next_step(*act)

    def _once(self, key: str, value: JsonValue) -> JsonValue:
        if not (stored := self.shared.journal.get(Stated, key)):
            stored = Stated(key=key, value=value, turn=self.shared.turn)
            self.shared.journal.stage(stored)
        return stored.value


@dataclass(frozen=True)
class Casework:
    id: str
    attempt: int
    """Goes up when a person asks for what fell short to be tried again."""
    threads: CaseThreads
    journal: Journal
    analysts: Mapping[Persona, Analyst]
    documents: Sequence[Document]
    settings: Mapping[str, str]
    data_folder: Path
    deadline: float
    deepest: int
    """How many delegations may be nested."""
    mask: Callable[[str], str] | None = None
    watcher: Watcher | None = None
    objects: Mapping[str, object] = field(default_factory=dict, repr=False)
    locks: Mapping[str, asyncio.Lock] = field(default_factory=partial(defaultdict, asyncio.Lock))
    """By name, for work that several may come to at once and only one should do."""
    question_turn: int = 0
    """That of the follow-up question in hand, or 0 for work on the case itself."""

    @property
    def state(self) -> SharedState:
        return SharedState(self.journal, self.question_turn)

    def masked(self, text: str) -> str:
        return self.mask(text) if self.mask else text

    async def ask_person(self, question: Question) -> Question:
        """The question with its answer. Until it has one, this pauses the work."""
        asked = self.journal.get(Question, question.key)
        if asked and asked.answer is not None:
            return asked
        if asked != (question := question.but(turn=self.question_turn)):
            await self.journal.put(question)
        raise Pause
