"""One budget for a whole case, shared by its router and all its analysts."""

import math
from dataclasses import dataclass, fields

from threads.errors import BudgetError, InputError, ServiceError
from threads.records import Usage
from threads.service import Meter


@dataclass(frozen=True)
class Budget:
    """The most that a case may use. A failed attempt counts as a model call until a resume."""

    model_calls: int = 100
    tokens: int = 2_000_000
    seconds: float = 3600
    depth: int = 8
    """How many delegations may be nested."""

    def __post_init__(self) -> None:
        for limit in fields(self):
            if not 0 < getattr(self, limit.name) < math.inf:
                raise InputError(f"The budget's {limit.name} must be a finite number above 0.")


class Spending:
    """Counts a case's usage, and refuses the attempt that would pass its budget."""

    def __init__(self, budget: Budget, outer: Meter | None = None) -> None:
        self.usage = Usage()
        self._budget = budget
        self._outer = outer
        self._earlier = Usage()
        self._attempts = 0
        self._exempt_tokens = 0

    def carry_over(self, spent: Usage, exempt: Usage) -> None:
        """Start from what was spent before. The `exempt` share went on earlier questions.

        Unanswered attempts are forgiven, or an outage would bar the case for good.
        """
        self.usage = self._earlier = spent
        self._attempts = spent.model_calls - exempt.model_calls
        self._exempt_tokens = exempt.tokens

    @property
    def met_an_outage(self) -> bool:
        """Whether, since the carry-over, models were asked and none answered."""
        now, earlier = self.usage, self._earlier
        return now.retries > earlier.retries and now.model_calls == earlier.model_calls

    async def admit(self, model: str, tokens: int) -> None:
        if self._attempts >= self._budget.model_calls:
            raise BudgetError(
                f"The case has used its budget of {self._budget.model_calls:,} model calls. "
                "Raise --max-calls to let it go on."
            )
        if self.usage.tokens - self._exempt_tokens + tokens > self._budget.tokens:
            raise BudgetError(
                f"The next model call would pass the case's budget of {self._budget.tokens:,} "
                "tokens. Raise --max-tokens to let it go on."
            )
        self._attempts += 1
        if self._outer:
            await self._outer.admit(model, tokens)

    def spend(self, model: str, usage: Usage) -> None:
        self.usage += usage
        if self._outer:
            self._outer.spend(model, usage)

    def falter(self, model: str, error: ServiceError) -> None:
        self.usage += Usage(retries=1)
        if self._outer:
            self._outer.falter(model, error)
