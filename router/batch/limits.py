"""How fast a batch may go and how much it may spend, and the prices that money is counted in."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from analysts.budget import Costing
from router.work.price_table import read_price_table
from threads.errors import InputError
from threads.prices import Price
from threads.records import Usage, Value


@dataclass(frozen=True)
class Limits:
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None
    cap_tokens: int | None = None
    """The most that the batch's cases may use in all, earlier runs included."""
    cap_cost: float | None = None
    """The same in money, which needs a price for every model."""

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if limit is not None and not 0 < limit < math.inf:
                raise InputError(f"--{name.replace('_', '-')} must be more than 0.")

    @property
    def has_cap(self) -> bool:
        return bool(self.cap_tokens or self.cap_cost)


@dataclass(frozen=True, slots=True)
class Amount:
    tokens: int = 0
    cost: float = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.tokens + other.tokens, self.cost + other.cost)

    def passes(self, limits: Limits) -> bool:
        most_tokens, most_cost = limits.cap_tokens or math.inf, limits.cap_cost or math.inf
        return self.tokens > most_tokens or self.cost > most_cost


class Prices(Value):
    models: dict[str, Price] = {}  # noqa: RUF012

    as_recorded: bool = False
    """They are the router's own, so a call's recorded cost is the more exact."""

    def amount(self, model: str, usage: Usage) -> Amount:
        """What no one model is known to have used is counted at the dearest of the team's."""
        if self.as_recorded and usage.model_calls and usage.cost is not None:
            return Amount(usage.tokens, float(usage.cost))
        prices = [self.models[model]] if model in self.models else self.models.values()
        return Amount(usage.tokens, float(max((price.of(usage) for price in prices), default=0)))


def read_prices(
    path: str | Path | None, models: Iterable[str], limits: Limits, cost: Costing
) -> Prices:
    """The prices of these models. A row names one by its spec, or by the part after the colon."""
    if path is None:
        return _known_prices(models, limits, cost)
    rows, found = read_price_table(path), {}
    for model in models:
        name = model.casefold()
        if not (price := rows.get(name) or rows.get(name.partition(":")[2] or name)):
            raise InputError(f"{path} has no price for the model {model}. Add a row for it.")
        found[model] = price
    return Prices(models=found)


def _known_prices(models: Iterable[str], limits: Limits, cost: Costing) -> Prices:
    """Those that the router knows, if it knows them all. A small call has the ordinary rates."""
    probes = {
        "input": Usage(input_tokens=1000),
        "output": Usage(output_tokens=1000),
        "cached_input": Usage(input_tokens=1000, cached_tokens=1000),
    }
    found = {}
    for model in models:
        costs = {name: cost(model, usage) for name, usage in probes.items()}
        if None not in costs.values():
            found[model] = Price(
                **{name: (each or Decimal(0)) * 1000 for name, each in costs.items()}
            )
        elif limits.cap_cost:
            raise InputError(
                f"The price of {model} is not known, so --cap-cost needs --prices: a CSV file "
                "with the columns model, input and output, for a million tokens."
            )
        else:
            return Prices()
    return Prices(models=found, as_recorded=True)
