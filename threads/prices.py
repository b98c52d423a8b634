"""What a model call costs, in US dollars. A price that is not known is None, and never 0.

The list prices are those that the installed `genai-prices` ships with. Nothing is fetched.
"""

from decimal import Decimal
from typing import Annotated

from pydantic import Field

from threads.records import Usage, Value

_VENDORS = {
    "openai": "openai",
    "anthropic": "anthropic",
    "google": "google",
    "bedrock": "aws",
    "azure": "azure",
}
"""For each prefix of a model spec that names its vendor, the price list's name for that vendor."""
_Rate = Annotated[Decimal, Field(ge=0, allow_inf_nan=False)]


class Price(Value):
    """For a million tokens."""

    input: _Rate
    output: _Rate
    cached_input: _Rate | None = None
    """The same as `input` unless it is given."""

    def of(self, usage: Usage) -> Decimal:
        cached = min(usage.cached_tokens, usage.input_tokens)
        rate = self.input if self.cached_input is None else self.cached_input
        read = (usage.input_tokens - cached) * self.input + cached * rate
        return (read + usage.output_tokens * self.output) / 1_000_000


class Prices(Value):
    """A user's own prices, and behind them the vendors' list prices."""

    own: dict[str, Price] = Field(default_factory=dict)
    """By a model's spec, or by the part after its colon, in lower case."""

    def own_price(self, model: str) -> Price | None:
        name = model.casefold()
        return self.own.get(name) or self.own.get(name.partition(":")[2] or name)

    def cost(self, model: str, usage: Usage, server: str = "") -> Decimal | None:
        """Of one call. `server` is the address of a model whose spec names no vendor."""
        if price := self.own_price(model):
            return price.of(usage)
        kind, _, name = model.partition(":")
        if kind == "local":
            return Decimal(0)
        if kind in _VENDORS or (name and server.startswith("https://")):
            return _listed(name, usage, _VENDORS.get(kind), server)
        return None


def dollars(amount: Decimal) -> str:
    """To the cent or, below a dollar, to three figures."""
    places = 2 if amount >= 1 or not amount else max(2, 2 - amount.adjusted())
    whole, _, fraction = f"{amount:,.{places}f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"


def _listed(name: str, usage: Usage, vendor: str | None, server: str) -> Decimal | None:
    import genai_prices  # It takes 0.2 s.

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=min(usage.cached_tokens, usage.input_tokens),
        cache_write_tokens=usage.cache_write_tokens,
        output_tokens=usage.output_tokens,
    )
    try:
        if vendor:
            found = genai_prices.calc_price(tokens, name, provider_id=vendor)
        else:
            found = genai_prices.calc_price(tokens, name, provider_api_url=server)
    except (LookupError, ValueError):
        return None
    # The list has models with no price for tokens, and works their cost out as 0.
    rates = found.model_price.input_mtok, found.model_price.output_mtok
    return None if None in rates else found.total_price
