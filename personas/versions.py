"""Digests that change when a team does."""

import hashlib
from pathlib import Path

from personas.team import Team
from threads.records import digest

CODE = "tools.py"


def teams_in(team: Team) -> list[Team]:
    """The team, and every team that it draws on."""
    found = [team]
    for each in found:
        used = (a.team for persona in each.members.values() for a in persona.analysts.values())
        found += [other for other in dict.fromkeys(used) if other not in found]
    return found


def team_version(team: Team) -> str:
    """Changes with any persona, example, reference file or code, but not with the team's place."""
    members = [
        (
            persona.id,
            persona.version,
            [*persona.example_texts, *persona.counterexample_texts],
            [*map(_sha256, persona.knowledge_files)],
        )
        for persona in team.entry.walk()
    ]
    return digest(members, [*map(code_version, teams_in(team))])


def code_version(team: Team) -> str | None:
    """An MCP server is a command to run, so it counts as code."""
    servers = [persona.mcp for persona in team.members.values() if persona.mcp]
    tools = _sha256(team.folder / CODE) if (team.folder / CODE).is_file() else None
    return digest(tools, servers) if tools or servers else None


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
