"""Reads a team's folder, and finds every fault that can be found before a model is called."""

import graphlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from personas import front_matter
from personas.errors import PersonaError, choices
from personas.findings import Declarations
from personas.formulas import FormulaError, own_functions
from personas.front_matter import FrontMatter
from personas.keys import as_name, parse
from personas.naming import template_faults
from personas.references import Fault, reference_faults
from personas.signatures import Signature
from personas.team import BUNDLED, Persona, Team, bundled_teams
from threads.errors import InputError

DEEPEST_TEAMS = 16
_POOLED = ("records", "fields", "figures", "checks")


@dataclass(frozen=True)
class Known:
    """The names that a team's personas may use. The packages above know what they stand for."""

    tools: Collection[str] = ()
    flows: Collection[str] = ("route",)
    outputs: Collection[str] = ()
    code: Mapping[str, object] = field(default_factory=dict)
    signature: Callable[[str], Signature | None] = lambda name: None
    """Of the function of that name in `tools.py`, if there is one."""


def load_team(source: str | Path, known: Callable[[Path], Known]) -> Team:
    """`source` is a bundled team's name or a folder; `known` is asked about each team's folder."""
    return _Loader(known).team(find_team(source))


def find_team(source: str | Path) -> Path:
    """A bare name means the bundled team, so a stray folder's `tools.py` is never run for it."""
    if isinstance(source, str) and source.lower() in bundled_teams():
        return BUNDLED / source.lower()
    folder = Path(source).expanduser()
    if not str(source) or not folder.is_dir():
        raise InputError(
            f"`{source}` is neither a folder nor a bundled team. "
            f"{choices(str(source), bundled_teams())}"
        )
    return folder.resolve()


def persona_files(folder: Path) -> list[Path]:
    files = (path for path in sorted(folder.glob("[!.]*.[mM][dD]")) if path.is_file())
    return [path for path in files if path.stem.lower() != "readme"]


class _Loader:
    def __init__(self, known: Callable[[Path], Known]) -> None:
        self._known = known
        self._teams: dict[Path, Team] = {}
        self._signatures: dict[Team, Callable[[str], Signature | None]] = {}
        self._loading: list[Path] = []
        self._listed: dict[Persona, tuple[str, ...]] = {}

    def team(self, folder: Path) -> Team:
        if folder not in self._teams:
            self._loading.append(folder)
            team = Team(self._unused_name(folder), folder)
            self._teams[folder] = team
            for check in (self._read, self._link, self._find_entry, self._declare):
                if faults := list(check(team)):
                    raise PersonaError(*faults)
            self._loading.pop()
        return self._teams[folder]

    def _unused_name(self, folder: Path) -> str:
        name = as_name(folder.name)
        taken = {team.name for team in self._teams.values()}
        return f"{name}-{len(taken)}" if name in taken else name

    def _read(self, team: Team) -> Iterator[str]:
        files = persona_files(team.folder)
        if not files:
            yield f"{team.folder}: There is no persona (.md file) here. Try `routedesk new`."
        for path in files:
            try:
                keys, matter = parse(path)
            except PersonaError as error:
                yield from error.faults
                continue
            persona = Persona.of(keys, matter, team)
            self._listed[persona] = keys.analysts
            if (first := team.members.setdefault(persona.name, persona)) is not persona:
                other = first.matter.path.name
                yield matter.fault(("name",), f"The name `{persona.name}` is taken by {other}.")

    def _link(self, team: Team) -> Iterator[str]:
        known = self._known(team.folder)
        team.code, self._signatures[team] = known.code, known.signature
        for persona in team.members.values():
            yield from self._unknown_names(persona, known)
            yield from self._gather_files(persona)
            for index, written in enumerate(self._listed[persona]):
                try:
                    name, analyst = self._analyst(team, written)
                except LookupError as error:
                    yield persona.matter.fault(("analysts", index), str(error))
                    continue
                if name in persona.analysts:
                    message = f"The analyst `{name}` is listed twice."
                    yield persona.matter.fault(("analysts", index), message)
                persona.analysts[name] = analyst

    def _unknown_names(self, persona: Persona, known: Known) -> Iterator[str]:
        matter = persona.matter
        for index, name in enumerate(persona.tools):
            if name not in known.tools:
                hint = choices(name, known.tools)
                yield matter.fault(("tools", index), f"Unknown tool `{name}`. {hint}")
        for index, any_of in enumerate(persona.must_use):
            for name in any_of.split(" or "):
                if name not in persona.tools and not persona.mcp:
                    message = f"`{name}` is not among its `tools`. {choices(name, persona.tools)}"
                    yield matter.fault(("must_use", index), message)
        if persona.must_write and not persona.tools:
            yield matter.fault(("must_write",), "It has no `tools` with which to write a file.")
        if persona.flow not in known.flows:
            hint = choices(persona.flow.lower(), known.flows)
            yield matter.fault(("flow",), f"Unknown flow `{persona.flow}`. {hint}")
        if persona.output and persona.output not in known.outputs:
            message = f"tools.py has no pydantic model `{persona.output}`."
            yield matter.fault(("output",), f"{message} {choices(persona.output, known.outputs)}")

    def _gather_files(self, persona: Persona) -> Iterator[str]:
        found: dict[str, list[Path]] = {
            key: [] for key in ("example_files", "counterexample_files", "knowledge")
        }
        for key, files in found.items():
            for index, pattern in enumerate(getattr(persona, key)):
                if not (matches := matching_files(persona.team.folder, pattern)):
                    message = f"No file inside the team's folder matches `{pattern}`."
                    yield persona.matter.fault((key, index), message)
                files += matches
        texts = (*persona.examples, *map(front_matter.read_text, found["example_files"]))
        persona.example_texts.extend(text for text in texts if text.strip())
        unfit = map(front_matter.read_text, found["counterexample_files"])
        persona.counterexample_texts.extend((*persona.counterexamples, *unfit))
        if persona.counterexample_texts and not self._listed[persona]:
            key = "counterexamples" if persona.counterexamples else "counterexample_files"
            message = f"`{key}` is for a router: it shows what fits none of its `analysts`."
            yield persona.matter.fault((key,), message)
        persona.knowledge_files.extend(dict.fromkeys(found["knowledge"]))

    def _analyst(self, team: Team, written: str) -> tuple[str, Persona]:
        """A persona of this team, another team, or `team/persona`."""
        if persona := team.members.get(as_name(written).removesuffix(".md")):
            return persona.name, persona
        if other := self._other_team(team, written):
            return as_name(other.folder.name), other.entry
        place, _, name = written.rpartition("/")
        if place and (other := self._other_team(team, place)):
            if persona := other.members.get(as_name(name)):
                return persona.name, persona
            raise LookupError(f"{place} has no persona `{name}`. {choices(name, other.members)}")
        hint = choices(as_name(written), [*team.members, *bundled_teams()])
        raise LookupError(f"Unknown analyst `{written}`. {hint}")

    def _other_team(self, team: Team, written: str) -> Team | None:
        """A subfolder or relative path, then a folder beside this team, then a bundled team."""
        for base in (team.folder, team.folder.parent, BUNDLED):
            folder = (base / written).resolve()
            if folder == team.folder or not persona_files(folder):
                continue
            if folder in self._loading:
                names = " -> ".join(path.name for path in (*self._loading, folder))
                raise LookupError(f"These teams form a cycle: {names}.")
            if len(self._loading) >= DEEPEST_TEAMS:
                raise LookupError(f"Teams nest at most {DEEPEST_TEAMS} deep.")
            return self.team(folder)
        return None

    def _find_entry(self, team: Team) -> Iterator[str]:
        members = team.members.values()
        try:
            graphlib.TopologicalSorter({m: m.analysts.values() for m in members}).prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            message = f"These analysts form a cycle: {' -> '.join(m.name for m in cycle)}."
            yield cycle[0].matter.fault(("analysts",), message)
            return
        listed = {analyst for persona in members for analyst in persona.analysts.values()}
        unlisted = sorted((m for m in members if m not in listed), key=lambda m: -len(m.analysts))
        team.entry = unlisted[0]
        for stray in unlisted[1:]:
            yield stray.matter.fault(
                ("name",),
                f"No router lists `{stray.name}`, and a team has one entry. Add it to `analysts` "
                f"in {team.entry.matter.path.name}, or move the file to a subfolder.",
            )

    def _declare(self, team: Team) -> Iterator[str]:
        """Pool what the team's personas declare. They may share an identical declaration."""
        pooled: dict[str, dict[str, object]] = {key: {} for key in _POOLED}
        origin: dict[tuple[str, str], FrontMatter] = {}
        for persona in team.members.values():
            matter = persona.matter
            for key in ("records", "fields") if persona.analysts else ():
                if getattr(persona, key):
                    cure = f"Declare `{key}` on one of its analysts."
                    yield matter.fault((key,), f"A router sees only a digest. {cure}")
            for key, specs in pooled.items():
                for name, spec in getattr(persona, key).items():
                    first = origin.setdefault((key, name), matter)
                    if specs.setdefault(name, spec) != spec:
                        message = f"{first.path.name} declares `{name}` differently."
                        yield matter.fault((key, name), message)
        team.declarations = Declarations.model_validate(pooled)
        for address, message in self._find_functions(team) or reference_faults(team.declarations):
            yield origin[address[0], address[1]].fault(address, message)
        for message in template_faults(team.entry.case_name, team.declarations.fields):
            yield team.entry.matter.fault(("case_name",), message)

    def _find_functions(self, team: Team) -> list[Fault]:
        """Add those that its formulas call. A name that `tools.py` lacks is a fault of typing."""
        declared, functions, faults = team.declarations, {}, list[Fault]()
        uses = [("figures", name, s.formula, s.when) for name, s in declared.figures.items()]
        uses += [("checks", name, s.rule, s.when) for name, s in declared.checks.items()]
        for key, name, *written in uses:
            for called in (n for formula in written if formula for n in own_functions(formula)):
                try:
                    if signature := self._signatures[team](called):
                        functions[called] = signature
                except FormulaError as error:
                    faults.append(((key, name), f"A formula cannot call {called}: {error}"))
        team.declarations = declared.but(functions=functions)
        return faults


def matching_files(folder: Path, pattern: str) -> list[Path]:
    """A pattern that names a folder means all the files in it."""
    relative = Path(pattern.replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts or not relative.parts:
        return []
    try:
        paths = folder.glob(str(relative / "**/*" if (folder / relative).is_dir() else relative))
        return sorted(path for path in paths if path.is_file() and not path.name.startswith("."))
    except ValueError:
        return []
