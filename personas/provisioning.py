"""Makes a service's assistants match a team's personas."""

from collections.abc import Mapping
from typing import Literal

from personas.team import Persona, Team
from threads.records import TEAM_KEY, Assistant, Profile, Value, digest, new_id
from threads.service import Service


class Change(Value):
    """What provisioning did for one persona or, in a dry run, would do."""

    persona: str
    action: Literal["created", "updated", "unchanged"]
    changed: tuple[str, ...] = ()
    """What differed, if it was updated."""
    assistant_id: str | None = None


async def provision(
    service: Service, team: Team, profiles: Mapping[Persona, Profile], *, dry_run: bool = False
) -> dict[Persona, Change]:
    """Assistants are matched by the mark in their metadata, so no others are ever touched."""
    existing = {
        found.metadata.get("persona"): found for found in await service.assistants(team.name)
    }
    changes = {}
    for persona, profile in profiles.items():
        wanted, found = _assistant(team, persona, profile), existing.get(persona.id)
        if found is None:
            made = None if dry_run else (await service.create_assistant(wanted)).id
            changes[persona] = Change(persona=persona.id, action="created", assistant_id=made)
            continue
        changed = _differences(found, wanted)
        if changed and not dry_run:
            await service.update_assistant(wanted.but(id=found.id, created_at=found.created_at))
        changes[persona] = Change(
            persona=persona.id,
            action="updated" if changed else "unchanged",
            changed=changed,
            assistant_id=found.id,
        )
    return changes


def _assistant(team: Team, persona: Persona, profile: Profile) -> Assistant:
    # A server fills in defaults for sampling, so those settings are compared by a digest.
    sampling = digest(profile.temperature, profile.reasoning_effort)
    return Assistant(
        id=new_id("asst", f"{team.name}/{persona.id}"),
        name=persona.name,
        description=persona.description[:512],
        profile=profile,
        metadata={TEAM_KEY: team.name, "persona": persona.id, "sampling": sampling},
    )


def _differences(found: Assistant, wanted: Assistant) -> tuple[str, ...]:
    same = {
        "name": found.name == wanted.name,
        "description": found.description == wanted.description,
        "model": found.profile.model == wanted.profile.model,
        "instructions": found.profile.instructions == wanted.profile.instructions,
        "tools": found.profile.tools == wanted.profile.tools,
        "sampling": found.metadata.get("sampling") == wanted.metadata["sampling"],
    }
    return tuple(name for name, equal in same.items() if not equal)
