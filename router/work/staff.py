"""Makes a loaded team ready to work: its models, its assistants, its files, its classifiers."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from analysts.analyst import NO_MODEL, Role
from analysts.documents import embeddings, read_paths
from analysts.reading.reader import flat_fields
from analysts.tools.declaration import Tool
from personas.errors import PersonaError
from personas.loader import load_team
from personas.provisioning import Change, provision
from personas.team import Member, Team
from personas.versions import team_version
from router.cases.records import Setup
from router.examples import Candidate, Classifier
from router.work.code import Kit
from router.work.delegation import NO_FIT, analyst_spec
from router.work.flows import FLOWS
from router.work.flows.route import MOST_TOOLS
from router.work.job import Flow, Staff
from threads.errors import InputError
from threads.providers.models import Models
from threads.records import Profile, digest
from threads.secrets import redact, secrets_in
from threads.service import ModelFacts, Service
from threads.store.database import Database

log = logging.getLogger("routedesk")

_CODE = ModelFacts(NO_MODEL, context_window=8192, sees_images=False)
"""Its window is small, so that any model can later follow up on the threads."""


@dataclass
class Staffing:
    team: Team
    kit: Kit
    service: Service
    database: Database
    setup: Setup
    settings: Mapping[str, str]
    stand_ins: Mapping[Member, Flow] = field(default_factory=dict)
    """Flows that take the place of these members' own."""
    _staff: Staff | None = field(default=None, init=False)
    _hiring: dict[asyncio.AbstractEventLoop, asyncio.Lock] = field(default_factory=dict, init=False)

    @cached_property
    def tools(self) -> dict[Member, tuple[Tool, ...]]:
        """With no model, only a flow of the team's own could call a tool."""
        return {
            member: self.kit.tools(member)
            if self._spec(member) != NO_MODEL or member.persona.flow not in FLOWS
            else ()
            for member in self.team.entry.walk()
        }

    @cached_property
    def profiles(self) -> dict[Member, Profile]:
        return {member: self._profile(member) for member in self.tools}

    @cached_property
    def version(self) -> str:
        """A digest of all that shapes a result, apart from the case's own input."""
        models = [profile.model for profile in self.profiles.values()]
        settings = redact(repr(sorted(self.settings.items())), secrets_in(self.settings))
        setup = self.setup
        return digest(team_version(self.team), models, setup.assistants_url, setup.mask, settings)

    def refuse_what_needs_a_model(self) -> None:
        for member in self.team.entry.walk():
            if self._spec(member) == NO_MODEL and (need := _need_of_a_model(member)):
                raise InputError(
                    f"The team {self.team.name} cannot work with no model: {member.name} {need}. "
                    "Choose a model with --model."
                )

    async def provision(self, *, dry_run: bool = False) -> dict[Member, Change]:
        return await provision(self.service, self.team, self.profiles, dry_run=dry_run)

    async def ready(self) -> Staff:
        """Whatever is missing or wrong is found here, once, before any model call."""
        if self._staff is None:
            async with self._hiring.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
                self._staff = self._staff or await self._hire()
            self._hiring.clear()
        return self._staff

    async def _hire(self) -> Staff:
        for check in {tool.check for tools in self.tools.values() for tool in tools if tool.check}:
            await asyncio.to_thread(check, self.settings)
        names = dict.fromkeys(profile.model for profile in self.profiles.values())
        models = {n: _CODE if n == NO_MODEL else await self.service.prepare(n) for n in names}
        changes = await self.provision()
        roles = {}
        for member, profile in self.profiles.items():
            if member.persona.vision and not models[profile.model].sees_images:
                raise InputError(
                    f"{member.name} looks at images, and the model {profile.model} cannot see. "
                    "Choose one that can with --model or its `model` key, without --assistants-url."
                )
            files = member.knowledge if profile.model != NO_MODEL else ()
            roles[member] = Role(
                member,
                changes[member].assistant_id or "",
                models[profile.model],
                profile,
                self.tools[member],
                tuple(await asyncio.to_thread(read_paths, files)) if files else (),
                self.kit.output(member),
            )
        flows = {member: self.stand_ins.get(member) or self.kit.flow(member) for member in roles}
        return Staff(
            roles, flows, await asyncio.to_thread(self._classifiers), self.setup.budget.depth
        )

    def _spec(self, member: Member) -> str | None:
        """A user's `none` is a promise that no model is called, so it overrules every persona."""
        entries = (member.team.entry.persona.model, self.team.entry.persona.model)
        spec = next(filter(None, (member.persona.model, self.setup.model, *entries)), None)
        return NO_MODEL if _is_none(self.setup.model) or _is_none(spec) else spec

    def _profile(self, member: Member) -> Profile:
        persona, spec = member.persona, self._spec(member)
        own = [tool.spec for tool in self.tools[member]]
        analysts = [analyst_spec(name, analyst) for name, analyst in member.analysts.items()]
        if analysts:
            analysts = [*analysts[: MOST_TOOLS - len(own) - 1], NO_FIT.spec]
        try:
            model = NO_MODEL if spec == NO_MODEL else self.service.model_name(spec)
        except InputError as error:
            if not persona.model:
                raise
            raise PersonaError(member.matter.fault(("model",), str(error))) from None
        return Profile(
            model=model,
            instructions=persona.instructions,
            tools=(*analysts, *own),
            temperature=persona.temperature,
            reasoning_effort=persona.reasoning_effort,
        )

    def _classifiers(self) -> dict[Member, Classifier]:
        classifiers = {}
        for member in self.tools:
            persona = member.persona
            if persona.flow != "route" or not member.analysts or self._spec(member) == NO_MODEL:
                continue
            too_many = len(member.analysts) + len(self.tools[member]) >= MOST_TOOLS
            if too_many and persona.routing == "model":
                raise InputError(
                    f"{member.name} has more than the {MOST_TOOLS} tools that a model takes. "
                    "Use `routing: auto`, which gives it a shortlist."
                )
            needed = persona.routing == "examples" or (persona.routing == "auto" and too_many)
            wanted = persona.routing == "auto" and member.has_examples_for_all
            if needed or (wanted and embeddings.available()):
                try:
                    classifiers[member] = fit_classifier(member)
                except InputError as error:
                    if needed:
                        raise
                    log.warning("%s will route by its model. %s", member.name, error)
        return classifiers


def _is_none(spec: str | None) -> bool:
    return (spec or "").strip().lower() == NO_MODEL


def _need_of_a_model(member: Member) -> str | None:
    persona = member.persona
    needs = {
        "has `fields`, which only a model extracts": flat_fields(persona),
        "has no `records` for code to read": not (persona.records or member.analysts),
        "gives a typed `output`": persona.output,
        "must call its `must_use` tools": persona.must_use,
        "looks at images": persona.vision,
    }
    return next((need for need, holds in needs.items() if holds), None)


def check_team(source: str | Path) -> Team:
    """Load a team and declare its tools, with no database and no model."""
    kit = Kit()
    team = load_team(source, kit.known)
    for member in team.entry.walk():
        kit.tools(member)
        if member.persona.model and not _is_none(member.persona.model):
            try:
                Models().get(member.persona.model)
            except InputError as error:
                raise PersonaError(member.matter.fault(("model",), str(error))) from None
    return team


def fit_classifier(router: Member) -> Classifier:
    analysts = router.analysts.items()
    return Classifier.fit(
        [Candidate(name, each.persona.description, each.pooled_examples) for name, each in analysts]
    )


@asynccontextmanager
async def with_mcp_tools(staff: Staff) -> AsyncIterator[Staff]:
    """The staff with its MCP servers' tools, which last for one case."""
    async with AsyncExitStack() as stack:
        roles = {}
        for member, role in staff.roles.items():
            if member.persona.mcp and (role.has_model or member.persona.flow not in FLOWS):
                from analysts.tools.mcp import connect

                served = connect(member.persona.mcp, member.team.folder)
                tools = (*role.tools, *await stack.enter_async_context(served))
                roles[member] = replace(role, tools=tools)
        yield replace(staff, roles={**staff.roles, **roles}) if roles else staff
