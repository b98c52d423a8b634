"""The say that a budget or a rate limit has in each attempt at a model call."""

from typing import Protocol

from threads.errors import ServiceError
from threads.records import Usage


class Meter(Protocol):
    async def admit(self, model: str, tokens: int) -> None:
        """Wait until an attempt of about this size may start. A `BudgetError` fails the run."""

    def spend(self, model: str, usage: Usage) -> None:
        """An attempt was answered."""

    def falter(self, model: str, error: ServiceError) -> None:
        """An attempt failed."""
