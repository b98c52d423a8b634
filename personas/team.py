"""A team: a folder of personas that have been checked and linked to one another."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field

from personas.errors import choices
from personas.findings import Declarations
from personas.front_matter import FrontMatter
from personas.keys import Keys, Review
from threads.errors import InputError
from threads.records import digest

BUNDLED = Path(__file__).parent / "teams"


def bundled_teams() -> list[str]:
    """The names of the teams that come with routedesk."""
    return sorted(path.name for path in BUNDLED.iterdir() if any(path.glob("*.md")))


class Persona(Keys):
    """One markdown file of a team: its keys, its instructions, and what they link it to."""

    model_config = ConfigDict(arbitrary_types_allowed=True)
    __eq__, __hash__ = object.__eq__, object.__hash__

    instructions: str
    version: str = ""
    """Changes whenever anything in its file does."""
    team: "Team" = Field(repr=False)
    matter: FrontMatter = Field(repr=False)
    """Its file, for saying where a fault is."""
    analysts: dict[str, "Persona"] = Field(default_factory=dict)  # type: ignore[assignment]
    """By the name that it calls each. A team used as an analyst goes by the team's name."""
    example_texts: list[str] = Field(default_factory=list)
    """Its `examples`, and the text of its `example_files`."""
    counterexample_texts: list[str] = Field(default_factory=list)
    knowledge_files: list[Path] = Field(default_factory=list)

    @classmethod
    def of(cls, keys: Keys, matter: FrontMatter, team: "Team") -> "Persona":
        """With no links yet: the loader adds those."""
        said: dict[str, Any] = vars(keys) | {"instructions": matter.body}
        # Without defaults, so that a key that a later routedesk adds changes no persona.
        version = digest(keys.model_dump(mode="json", exclude_defaults=True), matter.body)[:12]
        said |= {"version": version, "team": team, "matter": matter, "analysts": {}}
        return cls.model_construct(**said)

    @property
    def id(self) -> str:
        return f"{self.team.name}/{self.name}"

    @property
    def persona(self) -> Self:
        """For programs that say `team.entry.persona`."""
        return self

    @cached_property
    def pooled_examples(self) -> tuple[str, ...]:
        """Its own examples and, for a router, those of everyone under it."""
        return tuple(dict.fromkeys(text for each in self.walk() for text in each.example_texts))

    @property
    def has_examples_for_all(self) -> bool:
        return all(analyst.pooled_examples for analyst in self.analysts.values())

    def walk(self) -> Iterator["Persona"]:
        """This persona and everyone under it, each once, routers first."""
        found: list[Persona] = [self]
        seen = set(found)
        for persona in found:
            yield persona
            fresh = [p for p in dict.fromkeys(persona.analysts.values()) if p not in seen]
            found += fresh
            seen.update(fresh)


@dataclass(eq=False)
class Team:
    name: str
    folder: Path
    entry: Persona = field(init=False)
    """The one persona that no other lists."""
    members: dict[str, Persona] = field(default_factory=dict)
    declarations: Declarations = field(default_factory=Declarations)
    code: Mapping[str, object] = field(default_factory=dict)
    """The Python that its personas' `tools`, `flow` and `output` name."""

    @property
    def source(self) -> str:
        """What loads this team again, from any folder."""
        return self.name if self.folder.parent == BUNDLED else str(self.folder)

    @property
    def review(self) -> Review:
        """The strictest that any of its personas asks for."""
        asked = {member.review for member in self.members.values()}
        return "always" if "always" in asked else self.entry.review

    def samples(self) -> dict[str, Path]:
        """The files and folders under `samples/`, its own first and then its analysts' teams'."""
        folders = dict.fromkeys(member.team.folder / "samples" for member in self.entry.walk())
        found: dict[str, Path] = {}
        for path in (path for folder in folders for path in sorted(folder.glob("[!.]*"))):
            found.setdefault(path.stem, path)
        return found

    def sample(self, name: str | None = None) -> Path:
        """One sample by its name, or the first."""
        samples = self.samples()
        if not samples:
            raise InputError(f"The team {self.name} has no samples. Put one in its samples folder.")
        name = Path(name).stem if name else next(iter(samples))
        if name not in samples:
            raise InputError(f"{self.name} has no sample `{name}`. {choices(name, samples)}")
        return samples[name]
