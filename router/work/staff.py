"""Makes a loaded team ready to work: its models, its assistants, its files, its classifiers."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from analysts.budget import unpriced
from analysts.casework import NO_MODEL, Analyst, is_no_model
from analysts.documents import embeddings, read_paths
from analysts.reading.reader import flat_fields
from analysts.tools.declaration import Tool
from personas.errors import PersonaError
from personas.provisioning import Change, provision
from personas.team import Persona, Team
from personas.versions import team_version
from router.cases.records import Setup
from router.examples import Candidate, Classifier
from router.work.code import flow_of, load_with_code, output_of, tools_of
from router.work.flows import FLOWS
from router.work.flows.dispatch import NO_FIT, analyst_spec
from router.work.flows.route import MOST_TOOLS
from threads.connection import open_service
from threads.errors import InputError, log
from threads.prices import Prices
from threads.providers.models import Models
from threads.records import Profile, Usage, digest
from threads.secrets import redact, secrets_in
from threads.service import ModelFacts
from threads.store.database import Database

_CODE = ModelFacts(NO_MODEL, context_window=8192, sees_images=False)
"""Its window is small, so that any model can later follow up on the threads."""


@dataclass
class Staff:
    """A team with its models and its database. It makes an `Analyst` of each persona."""

    team: Team
    models: Models
    database: Database
    setup: Setup
    settings: Mapping[str, str]
    _analysts: dict[Persona, Analyst] = field(default_factory=dict, init=False)
    _hiring: dict[asyncio.AbstractEventLoop, asyncio.Lock] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        prices = Prices(own=self.setup.prices)
        self.service = open_service(self.database, self.models, self.setup.assistants_url, prices)

    @cached_property
    def tools(self) -> dict[Persona, tuple[Tool, ...]]:
        """With no model, only a flow of the team's own could call a tool."""
        return {
            persona: tools_of(persona)
            if self._spec(persona) != NO_MODEL or persona.flow not in FLOWS
            else ()
            for persona in self.team.entry.walk()
        }

    @cached_property
    def profiles(self) -> dict[Persona, Profile]:
        return {persona: self._profile(persona) for persona in self.tools}

    @cached_property
    def team_version(self) -> str:
        return team_version(self.team)

    @property
    def model_names(self) -> list[str]:
        own = (profile.model for profile in self.profiles.values())
        return list(dict.fromkeys([*own, *self.fallbacks.values()]))

    @cached_property
    def fallbacks(self) -> dict[Persona, str]:
        """A persona with a model of its own may have been kept from the team's on purpose."""
        found = {}
        for persona, profile in self.profiles.items():
            entries = () if persona.model else (persona.team.entry, self.team.entry)
            giver = next((each for each in (persona, *entries) if each.fallback), None)
            if giver and profile.model != NO_MODEL and not is_no_model(giver.fallback):
                with _blaming(giver, "fallback"):
                    found[persona] = self.service.model_name(giver.fallback)
        return found

    @cached_property
    def version(self) -> str:
        """A digest of all that shapes a result, apart from the case's own input."""
        models = [profile.model for profile in self.profiles.values()]
        settings = redact(repr(sorted(self.settings.items())), secrets_in(self.settings))
        setup = self.setup
        return digest(self.team_version, models, setup.assistants_url, setup.mask, settings)

    def refuse_what_needs_a_model(self) -> None:
        for persona in self.team.entry.walk():
            if self._spec(persona) == NO_MODEL and (need := _need_of_a_model(persona)):
                raise InputError(
                    f"The team {self.team.name} cannot work with no model: {persona.name} {need}. "
                    "Choose a model with --model."
                )

    def refuse_missing(self, objects: Collection[str]) -> None:
        for tool in (tool for tools in self.tools.values() for tool in tools):
            if missing := [name for name in tool.needs if name not in objects]:
                raise InputError(
                    f"The tool {tool.spec.name} needs your object `{missing[0]}`, which is never "
                    f"stored. Pass it from Python, as `router.using({missing[0]}=...)`."
                )

    async def provision(self, *, dry_run: bool = False) -> dict[Persona, Change]:
        return await provision(self.service, self.team, self.profiles, dry_run=dry_run)

    async def ready(self) -> Mapping[Persona, Analyst]:
        """Whatever is missing or wrong is found here, once, before any model call."""
        if not self._analysts:
            async with self._hiring.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
                self._analysts = self._analysts or await self._hire()
            self._hiring.clear()
        return self._analysts

    @asynccontextmanager
    async def at_work(self) -> AsyncIterator[Mapping[Persona, Analyst]]:
        """The analysts with their MCP servers' tools, which last for one case."""
        analysts = dict(await self.ready())
        async with AsyncExitStack() as stack:
            for persona, analyst in analysts.items():
                if persona.mcp and (analyst.has_model or persona.flow not in FLOWS):
                    from analysts.tools.mcp import connect

                    served = await stack.enter_async_context(
                        connect(persona.mcp, persona.team.folder)
                    )
                    analysts[persona] = replace(analyst, tools=(*analyst.tools, *served))
            yield analysts

    async def _hire(self) -> dict[Persona, Analyst]:
        for check in {tool.check for tools in self.tools.values() for tool in tools if tool.check}:
            await asyncio.to_thread(check, self.settings)
        names = self.model_names
        for name in names if self.setup.budget.cost else ():
            if name != NO_MODEL and self.service.cost(name, Usage(model_calls=1)) is None:
                raise InputError(unpriced(name))
        models = {n: _CODE if n == NO_MODEL else await self.service.prepare(n) for n in names}
        changes = await self.provision()
        for persona, fallback in self.fallbacks.items():
            self.service.fall_back(changes[persona].assistant_id or "", fallback)
        classifiers = await asyncio.to_thread(self._classifiers)
        analysts = {}
        for persona, profile in self.profiles.items():
            if persona.vision and not models[profile.model].sees_images:
                raise InputError(
                    f"{persona.name} looks at images, and the model {profile.model} cannot see. "
                    "Choose one that can with --model or its `model` key, without --assistants-url."
                )
            files = persona.knowledge_files if profile.model != NO_MODEL else ()
            analysts[persona] = Analyst(
                persona,
                changes[persona].assistant_id or "",
                models[profile.model],
                profile,
                flow_of(persona, classifiers.get(persona)),
                self.tools[persona],
                tuple(await asyncio.to_thread(read_paths, files)) if files else (),
                output_of(persona),
            )
        return analysts

    def _spec(self, persona: Persona) -> str | None:
        """A user's `none` is a promise that no model is called, so it overrules every persona."""
        entries = (persona.team.entry.model, self.team.entry.model)
        spec = next(filter(None, (persona.model, self.setup.model, *entries)), None)
        return NO_MODEL if is_no_model(self.setup.model) or is_no_model(spec) else spec

    def _profile(self, persona: Persona) -> Profile:
        spec = self._spec(persona)
        own = [tool.spec for tool in self.tools[persona]]
        analysts = [analyst_spec(name, analyst) for name, analyst in persona.analysts.items()]
        if analysts:
            analysts = [*analysts[: MOST_TOOLS - len(own) - 1], NO_FIT.spec]
        with _blaming(persona, "model") if persona.model else nullcontext():
            model = NO_MODEL if spec == NO_MODEL else self.service.model_name(spec)
        return Profile(
            model=model,
            instructions=persona.instructions,
            tools=(*analysts, *own),
            temperature=persona.temperature,
            reasoning_effort=persona.reasoning_effort,
        )

    def _classifiers(self) -> dict[Persona, Classifier]:
        classifiers = {}
        for persona in self.tools:
            if persona.flow != "route" or not persona.analysts or self._spec(persona) == NO_MODEL:
                continue
            too_many = len(persona.analysts) + len(self.tools[persona]) >= MOST_TOOLS
            if too_many and persona.routing == "model":
                raise InputError(
                    f"{persona.name} has more than the {MOST_TOOLS} tools that a model takes. "
                    "Use `routing: auto`, which gives it a shortlist."
                )
            needed = persona.routing == "examples" or (persona.routing == "auto" and too_many)
            wanted = persona.routing == "auto" and persona.has_examples_for_all
            if needed or (wanted and embeddings.available()):
                try:
                    classifiers[persona] = fit_classifier(persona)
                except InputError as error:
                    if needed:
                        raise
                    log.warning("%s will route by its model. %s", persona.name, error)
        return classifiers


@contextmanager
def _blaming(persona: Persona, key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise PersonaError(persona.matter.fault((key,), str(error))) from None


def _need_of_a_model(persona: Persona) -> str | None:
    needs = {
        "has `fields`, which only a model extracts": flat_fields(persona),
        "has no `records` for code to read": not (persona.records or persona.analysts),
        "gives a typed `output`": persona.output,
        "must call its `must_use` tools": persona.must_use,
        "must write a file": persona.must_write,
        "looks at images": persona.vision,
    }
    return next((need for need, holds in needs.items() if holds), None)


def check_team(source: str | Path) -> Team:
    """Load a team and declare its tools, with no database and no model."""
    team = load_with_code(source)
    for persona in team.entry.walk():
        tools_of(persona)
        for key, spec in (("model", persona.model), ("fallback", persona.fallback)):
            if spec and not is_no_model(spec):
                with _blaming(persona, key):
                    Models().get(spec)
    return team


def fit_classifier(router: Persona) -> Classifier:
    analysts = router.analysts.items()
    return Classifier.fit(
        [Candidate(name, each.description, each.pooled_examples) for name, each in analysts],
        router.counterexample_texts,
    )
