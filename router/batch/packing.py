"""Packs a team for workers. Its personas and their files travel; its code never does."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from pydantic import ConfigDict

from personas.loader import matching_files, persona_files
from personas.team import BUNDLED, Team
from personas.versions import CODE, code_version, team_version, teams_in
from threads.errors import InputError
from threads.records import Value


class PackedTeam(Value):
    """Paths are relative to a folder that holds the team and every team that it uses."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    entry: str
    """The team's folder, or a bundled team's name."""
    version: str
    files: dict[str, bytes]
    code: dict[str, str]
    """For each folder that has code, its version."""

    def unpack(self, root: Path, installed: Mapping[str, Path]) -> str | Path:
        """Write the team under `root`, and return what loads it. `installed` is by code version."""
        for name, data in self.files.items():
            path = _inside(root, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        for name, version in self.code.items():
            if version not in installed:
                raise InputError(
                    f"The team {PurePosixPath(name).name} has a {CODE} or an MCP server, and this "
                    "worker has no identical copy. Install the team's folder there, and start the "
                    "worker with --team FOLDER."
                )
            _link_rest(installed[version], _inside(root, name))
        return _inside(root, self.entry) if self.files else self.entry


def pack(team: Team) -> PackedTeam:
    version = team_version(team)
    own = [each for each in teams_in(team) if not each.folder.is_relative_to(BUNDLED)]
    if not own:
        return PackedTeam(entry=team.source, version=version, files={}, code={})
    root = Path(os.path.commonpath([each.folder.parent for each in own]))

    def name(path: Path) -> str:
        return path.relative_to(root).as_posix()

    return PackedTeam(
        entry=name(team.folder),
        version=version,
        files={name(path): path.read_bytes() for each in own for path in _files(each)},
        code={name(each.folder): code for each in own if (code := code_version(each))},
    )


def _files(team: Team) -> Iterator[Path]:
    yield from persona_files(team.folder)
    for member in team.members.values():
        for pattern in (*member.example_files, *member.knowledge):
            yield from (path for path in matching_files(team.folder, pattern) if path.name != CODE)


def _link_rest(installed: Path, folder: Path) -> None:
    """The code, and whatever it may keep beside itself."""
    for path in set(installed.iterdir()) - set(persona_files(installed)):
        if not (folder / path.name).exists():
            (folder / path.name).symlink_to(path)


def _inside(root: Path, name: str) -> Path:
    path = (root / name).resolve()
    if not path.is_relative_to(root.resolve()) or path.name.lower() == CODE:
        raise InputError(f"A packed team may not hold `{name}`.")
    return path
