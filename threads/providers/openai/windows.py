"""Asks a server how large a model's context window is. Each kind keeps that in its own place."""

from contextlib import suppress

from threads.providers.endpoint import Endpoint
from threads.providers.faults import service_errors

_KEYS = ("max_model_len", "context_length", "max_context_length", "context_window", "n_ctx")
"""Those of vLLM, of Ollama and OpenRouter, of Mistral, of Groq, and of llama.cpp."""
_SECONDS = 10


async def served_window(endpoint: Endpoint, model: str, at_ollama: bool) -> int | None:
    root = endpoint.address.removesuffix("/v1")
    places = [f"{endpoint.address}/models"]
    if endpoint.vendor == "openai" and "//api.openai.com/" not in endpoint.address:
        places = [f"{root}/api/ps"] if at_ollama else [*places, f"{root}/props"]
    for url in places:
        with suppress(*service_errors()):
            async with endpoint.client() as client:
                headers = await endpoint.signed()
                body = await client.get(
                    url, cast_to=object, options={"headers": headers, "timeout": _SECONDS}
                )
            if window := _window_in(body, model):
                return window
    return None


def _window_in(body: object, model: str) -> int | None:
    if not isinstance(body, dict):
        return None
    listed = body.get("data") or body.get("models")
    entries = [
        entry
        for entry in (listed if isinstance(listed, list) else ())
        if isinstance(entry, dict)
        and (entry.get("id") or entry.get("model")) in (model, f"{model}:latest")
    ]
    for entry in (*entries, body.get("default_generation_settings")):
        for key in _KEYS:
            if isinstance(entry, dict) and type(window := entry.get(key)) is int and window > 0:
                return window
    return None
