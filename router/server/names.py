"""Decides which model really runs, whatever name a client sends."""

import os
import re
from collections.abc import Mapping

from analysts.casework import is_no_model
from threads.errors import InputError
from threads.providers.endpoint import Endpoint
from threads.providers.models import BUILT_IN, Models, Provider

_RETIRED = re.compile(r"(ft:)?(gpt-3\.5|gpt-35|gpt-4|chatgpt-4|gpt-5(-|:|$)|o[134](-|:|$))")
_SMALL = re.compile(r"mini|nano|gpt-3")
_SMALL_SUCCESSOR = "openai:gpt-6-luna"
_OTHER_PROVIDER = re.compile(rf"({'|'.join(BUILT_IN)}|default)\s*([:@]|$)", re.IGNORECASE)


class ModelNames:
    """A client's name is only ever looked up or passed to OpenAI, never read as a model spec."""

    def __init__(self, models: Models, aliases: Mapping[str, str]) -> None:
        self._models = models
        self._aliases = dict(aliases)
        self._passes_names = not models.chosen and bool(os.environ.get("OPENAI_API_KEY"))
        # On Azure a name is a deployment's, which may serve any model under it.
        endpoint = Endpoint.openai()
        self._has_deployments = endpoint.is_at_azure or endpoint.address.endswith("/openai/v1")

    def spec(self, name: str) -> str:
        if name in self._aliases:
            return self._aliases[name]
        name = name.strip().removeprefix("openai:")
        if not (self._passes_names and name) or _OTHER_PROVIDER.match(name):
            return self._models.default
        if _RETIRED.match(name) and not self._has_deployments:
            return _SMALL_SUCCESSOR if _SMALL.search(name) else self._models.default
        return f"openai:{name}"

    def configured(self) -> list[Provider]:
        """The default model, and those that aliases name."""
        specs = (self._models.default, *self._aliases.values())
        return [self._models.get(spec) for spec in specs if not is_no_model(spec)]

    async def prepare(self) -> None:
        for provider in self.configured():
            await self._models.ready(provider.name)

    async def ready(self, name: str, /) -> Provider:
        if is_no_model(spec := self.spec(name)):
            raise InputError(
                "This server runs with no model, and a run needs one. Start it again with "
                "another --model, or with an --alias for this model's name."
            )
        return await self._models.ready(spec)
