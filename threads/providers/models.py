"""From a model spec, such as `ollama:qwen3`, to a provider that is ready."""

import os

from threads.errors import InputError
from threads.providers.base import Provider

DEFAULT_HOSTED = "openai:gpt-6.2-sol"
SMALLEST_WINDOW = 1024


class Models:
    """One provider for each spec in use, and the one to use when nothing names another."""

    def __init__(
        self, chosen: str | Provider | None = None, context_window: int | None = None
    ) -> None:
        self.window = _window(context_window)
        self._providers: dict[str, Provider] = {}
        self._ready: set[str] = set()
        if chosen is not None and not isinstance(chosen, str):
            self._providers[chosen.name] = chosen
            chosen = chosen.name
        self.chosen = chosen or os.environ.get("ROUTEDESK_MODEL") or None
        """What the user asked for, if anything."""
        self.default = self.chosen or (
            DEFAULT_HOSTED if os.environ.get("OPENAI_API_KEY") else "local"
        )

    def get(self, spec: str | None = None) -> Provider:
        spec = spec or self.default
        if spec not in self._providers:
            provider = _provider(spec, self.window)
            self._providers[spec] = self._providers.setdefault(provider.name, provider)
        return self._providers[spec]

    async def ready(self, spec: str | None = None) -> Provider:
        provider = self.get(spec)
        if provider.name not in self._ready:
            await provider.prepare()
            self._ready.add(provider.name)
        return provider


def _provider(spec: str, window: int | None) -> Provider:
    prefix, colon, name = (part.strip() for part in spec.partition(":"))
    kind = prefix.lower()
    if kind == "local":
        from threads.providers.embedded import EmbeddedProvider

        return EmbeddedProvider(name or None, context_window=window)
    if kind == "ft" or not (colon or kind in ("openai", "chat", "ollama")):
        kind, name = "openai", spec.strip()  # A fine-tuned model's own name starts with `ft:`.
    if kind == "openai" and name:
        from threads.providers.responses import ResponsesProvider

        return ResponsesProvider(name, context_window=window)
    if kind in ("chat", "ollama") and name:
        from threads.providers.chat import ChatProvider

        make = ChatProvider if kind == "chat" else ChatProvider.ollama
        return make(name, context_window=window)
    raise InputError(
        f"{spec!r} is not a model spec. Write openai:NAME, chat:NAME, ollama:NAME, local, "
        "or local:HUB_REPO_OR_GGUF_PATH."
    )


def _window(given: int | None) -> int | None:
    setting = str(given) if given is not None else os.environ.get("ROUTEDESK_CONTEXT_WINDOW")
    if setting and not (setting.isdecimal() and int(setting) >= SMALLEST_WINDOW):
        raise InputError(
            f"The context window must be a whole number of tokens, {SMALLEST_WINDOW} or more, "
            f"not {setting!r}."
        )
    return int(setting) if setting else None
