"""A language model that runs on this machine, through llama.cpp, with no key."""

from threads.providers.embedded.provider import EmbeddedProvider

__all__ = ["EmbeddedProvider"]
