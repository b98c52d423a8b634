"""Keeps a meter informed of model calls that are made elsewhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import zip_longest

from threads.errors import ServiceError
from threads.records import Run, Step, Usage
from threads.service import Meter


@dataclass
class Tally:
    meter: Meter | None
    cost: Callable[[str, Usage], Decimal | None]
    _admitted: set[str] = field(default_factory=set)
    counted: dict[str, tuple[str, Usage]] = field(default_factory=dict)
    """By run, its assistant and what it has used."""

    async def admit(self, mark: str, model: str, tokens: int) -> None:
        """Ask once for a request that causes a model call, however often it has to be sent."""
        if self.meter and mark not in self._admitted:
            await self.meter.admit(model, tokens)
            self._admitted.add(mark)

    def carry_over(self, run: Run, steps: Sequence[Step]) -> Usage:
        """What a run has used so far, which from now on is not news to the meter."""
        usage = self._priced(run, _usage(run, steps))
        self.counted[run.id] = run.assistant_id, usage
        return usage

    def count(self, run: Run, steps: Sequence[Step]) -> None:
        _, before = self.counted.get(run.id, ("", Usage()))
        usage = self.carry_over(run, steps)
        counts = {name: value - getattr(before, name) for name, value in usage if name != "cost"}
        news = self._priced(run, Usage(**counts))
        if self.meter and (news.model_calls or news.tokens):
            self.meter.spend(run.profile.model, news.but(retries=0))
        if self.meter and news.retries and run.failure:
            error = ServiceError(run.failure.message, code=run.failure.code)
            self.meter.falter(run.profile.model, error)

    def _priced(self, run: Run, usage: Usage) -> Usage:
        is_used = usage.model_calls or usage.tokens
        return usage.but(cost=self.cost(run.profile.model, usage) if is_used else Decimal(0))


def _usage(run: Run, steps: Sequence[Step]) -> Usage:
    """A step's tokens are told only once it has ended, and a run's likewise."""
    tokens = run.usage if run.usage.tokens else sum((step.usage for step in steps), Usage())
    # A message and the calls that follow it came from one reply.
    replies = sum(
        step.status != "failed" and not (step.message_id and after and after.calls)
        for step, after in zip_longest(steps, steps[1:])
    )
    return tokens.but(model_calls=replies, retries=int(run.status == "failed"))
