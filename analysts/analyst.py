"""A persona that is ready to work."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from analysts.documents import Document
from analysts.output import Shape
from analysts.tools.declaration import Tool
from personas.team import Persona
from threads.records import Profile
from threads.service import ModelFacts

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
