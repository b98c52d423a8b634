"""For your own tests: a scripted model, which needs no key, no download and no network."""

from threads.providers.base import Reply, Request
from threads.providers.scripted import ScriptedModel, call

__all__ = ["Reply", "Request", "ScriptedModel", "call"]
