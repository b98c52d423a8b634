"""The service on any Assistants v2 server, through the `openai` SDK's `beta` client."""

from threads.remote.service import RemoteService

__all__ = ["RemoteService"]
