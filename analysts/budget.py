"""One budget for a whole case, shared by its router and all its analysts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from decimal import Decimal

from threads.errors import BudgetError, InputError, ServiceError
from threads.prices import dollars
from threads.records import Usage
from threads.service import Meter

Costing = Callable[[str, Usage], Decimal | None]


@dataclass(frozen=True)
class Budget:
    """The most that a case may use. A failed attempt counts as a model call until a resume."""

    model_calls: int = 100
    tokens: int = 2_000_000
    seconds: float = 3600
    depth: int = 8
    """How many delegations may be nested."""
    cost: float | None = None
    """In US dollars. It needs a price for every model of the team."""

    def __post_init__(self) -> None:
        for limit in fields(self):
            most = getattr(self, limit.name)
            if not (most is limit.default or 0 < most < math.inf):
                raise InputError(f"The budget's {limit.name} must be a finite number above 0.")


class Spending:
    """Counts a case's usage, and refuses the attempt that would pass its budget."""

    def __init__(self, budget: Budget, outer: Meter | None, cost: Costing) -> None:
        self.usage = Usage()
        self._budget = budget
        self._outer = outer
        self._earlier = Usage()
        self._attempts = 0
        self._exempt_tokens = 0
        self._cost = cost
        self._paid: Decimal | None = Decimal(0)
        self._in_flight: list[Decimal] = []
        """What the input of each call that is under way will cost."""

    def carry_over(self, spent: Usage, exempt: Usage) -> None:
        """Start from what was spent before. The `exempt` share went on earlier questions.

        Unanswered attempts are forgiven, or an outage would bar the case for good.
        """
        self.usage = self._earlier = spent
        self._attempts = spent.model_calls - exempt.model_calls
        self._exempt_tokens = exempt.tokens
        if self._attempts and (spent.cost is None or exempt.cost is None):
            self._paid = None
        elif self._attempts:
            self._paid = (spent.cost or Decimal(0)) - (exempt.cost or 0)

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
        if self._budget.cost is not None:
            self._reserve(model, tokens, Decimal(str(self._budget.cost)))
        self._attempts += 1
        if self._outer:
            await self._outer.admit(model, tokens)

    def spend(self, model: str, usage: Usage) -> None:
        self.usage += usage
        self._paid = None if self._paid is None or usage.cost is None else self._paid + usage.cost
        self._release()
        if self._outer:
            self._outer.spend(model, usage)

    def falter(self, model: str, error: ServiceError) -> None:
        self.usage += Usage(retries=1)
        self._release()
        if self._outer:
            self._outer.falter(model, error)

    def _reserve(self, model: str, tokens: int, most: Decimal) -> None:
        least = self._cost(model, Usage(model_calls=1, input_tokens=tokens))
        if least is None:
            raise BudgetError(unpriced(model))
        if self._paid is None:
            raise BudgetError(
                "The case has calls of no known price, so it cannot be held to a budget in money. "
                "Go on without one, or start a new case."
            )
        if self._paid + sum(self._in_flight) + least > most:
            raise BudgetError(
                f"The next model call would pass the case's budget of {dollars(most)}. "
                "Raise --max-cost to let it go on."
            )
        self._in_flight.append(least)

    def _release(self) -> None:
        """A meter is not told which call ended, so the dearest stay reserved the longest."""
        if self._in_flight:
            self._in_flight.remove(min(self._in_flight))


def unpriced(model: str) -> str:
    return (
        f"The price of the model {model} is not known, so a budget in money cannot be kept. "
        "Give it with --prices, or use --max-tokens."
    )
