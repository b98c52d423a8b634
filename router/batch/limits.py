"""How fast a batch may go and how much it may spend, and the prices that money is counted in."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from analysts.documents.tables import read_table
from analysts.tools.columns import Column
from threads.errors import InputError
from threads.records import Usage, Value

_COLUMNS = ("model", "input", "output", "cached_input")


@dataclass(frozen=True)
class Limits:
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None
    cap_tokens: int | None = None
    """The most that the batch's cases may use in all, earlier runs included."""
    cap_cost: float | None = None
    """The same in money, which needs a table of prices."""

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


class Price(Value):
    """For a million tokens."""

    input: float
    output: float
    cached_input: float

    def of(self, usage: Usage) -> float:
        fresh = usage.input_tokens - usage.cached_tokens
        read = fresh * self.input + usage.cached_tokens * self.cached_input
        return (read + usage.output_tokens * self.output) / 1e6


class Prices(Value):
    models: dict[str, Price] = {}  # noqa: RUF012

    def amount(self, model: str, usage: Usage) -> Amount:
        """What no one model is known to have used is counted at the dearest of the team's."""
        prices = [self.models[model]] if model in self.models else self.models.values()
        return Amount(usage.tokens, max((price.of(usage) for price in prices), default=0))


def read_prices(path: str | Path | None, models: Iterable[str], limits: Limits) -> Prices:
    """The prices of these models. A row names one by its spec, or by the part after the colon."""
    if path is None:
        if limits.cap_cost:
            raise InputError(
                "--cap-cost needs --prices: a CSV file with the columns model, input and output, "
                "which gives each model's price for a million tokens."
            )
        return Prices()
    rows, found = _rows(Path(path).expanduser()), {}
    for model in models:
        name = model.casefold()
        if not (price := rows.get(name) or rows.get(name.partition(":")[2] or name)):
            raise InputError(f"{path} has no price for the model {model}. Add a row for it.")
        found[model] = price
    return Prices(models=found)


def _rows(path: Path) -> dict[str, Price]:
    try:
        table = read_table(path.name, path.read_bytes(), expect=_COLUMNS)[0]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check --prices.") from None
    if missing := [name for name in _COLUMNS[:3] if name not in table.header]:
        raise InputError(f"{path} has no column `{missing[0]}`. It needs model, input and output.")
    rows = {line: dict(zip(table.header, cells, strict=True)) for line, cells in table.rows}
    numbers = Column([row.get(name, "") for row in rows.values() for name in _COLUMNS[1:]])
    prices: dict[str, Price] = {}
    for line, row in rows.items():
        row["cached_input"] = row.get("cached_input") or row["input"]
        where = f"{path}, line {line}"
        price = Price(**{n: _number(row[n], numbers.decimal_mark, where) for n in _COLUMNS[1:]})
        if prices.setdefault(row["model"].casefold(), price) != price:
            raise InputError(f"{where}: {row['model']} has two prices. Remove one.")
    return prices


def _number(cell: str, decimal_mark: str | None, where: str) -> float:
    value = Column([cell]).typed(decimal_mark).values.get(cell)
    if not isinstance(value, int | float) or value < 0 or ("," in cell and not decimal_mark):
        raise InputError(f"{where}: `{cell}` is not clearly a price. Write it as in 1.25.")
    return value
