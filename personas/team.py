"""A team: a folder of personas that have been checked and linked to one another."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from personas.errors import choices
from personas.findings import Declarations
from personas.front_matter import FrontMatter
from personas.keys import Persona, Review
from threads.errors import InputError
from threads.records import digest

BUNDLED = Path(__file__).parent / "teams"


def bundled_teams() -> list[str]:
    return sorted(path.name for path in BUNDLED.iterdir() if any(path.glob("*.md")))


@dataclass(eq=False)
class Member:
    """A persona in its team."""

    persona: Persona
    team: "Team" = field(repr=False)
    matter: FrontMatter = field(repr=False)
    """Its file, for saying where a fault is."""
    examples: tuple[str, ...] = ()
    """Its `examples`, and the text of its `example_files`."""
    knowledge: tuple[Path, ...] = ()
    analysts: Mapping[str, "Member"] = field(default_factory=dict)
    """By the name that it calls each. A team used as an analyst goes by the team's name."""

    @property
    def name(self) -> str:
        return self.persona.name

    @property
    def id(self) -> str:
        return f"{self.team.name}/{self.name}"

    @cached_property
    def version(self) -> str:
        """Changes whenever anything in its file does."""
        return digest(self.persona)[:12]

    @cached_property
    def pooled_examples(self) -> tuple[str, ...]:
        """Its own examples and, for a router, those of everyone under it."""
        return tuple(dict.fromkeys(text for member in self.walk() for text in member.examples))

    @property
    def has_examples_for_all(self) -> bool:
        return all(analyst.pooled_examples for analyst in self.analysts.values())

    def walk(self) -> Iterator["Member"]:
        """This member and everyone under it, each once, routers first."""
        found = [self]
        seen = {self}
        for member in found:
            yield member
            fresh = [m for m in dict.fromkeys(member.analysts.values()) if m not in seen]
            found += fresh
            seen.update(fresh)


@dataclass(eq=False)
class Team:
    name: str
    folder: Path
    entry: Member = field(init=False)
    """The one persona that no other lists."""
    members: dict[str, Member] = field(default_factory=dict)
    declarations: Declarations = field(default_factory=Declarations)

    @property
    def source(self) -> str:
        """What loads this team again, from any folder."""
        return self.name if self.folder.parent == BUNDLED else str(self.folder)

    @property
    def review(self) -> Review:
        """The strictest that any of its personas asks for."""
        asked = {member.persona.review for member in self.members.values()}
        return "always" if "always" in asked else self.entry.persona.review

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
