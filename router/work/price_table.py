"""A user's own prices, from a CSV file or from Python."""

from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path

from analysts.documents.tables import read_table
from analysts.tools.columns import Column
from threads.errors import InputError
from threads.prices import Price

PriceTable = str | Path | Mapping[str, Price]

_COLUMNS = ("model", "input", "output", "cached_input")


def read_price_table(given: PriceTable) -> dict[str, Price]:
    """By model, in lower case."""
    if isinstance(given, Mapping):
        return {model.casefold(): Price.model_validate(price) for model, price in given.items()}
    path = Path(given).expanduser()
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


def _number(cell: str, decimal_mark: str | None, where: str) -> Decimal:
    value = Column([cell]).typed(decimal_mark).values.get(cell)
    if not isinstance(value, int | float) or value < 0 or ("," in cell and not decimal_mark):
        raise InputError(f"{where}: `{cell}` is not clearly a price. Write it as in 1.25.")
    return Decimal(str(value))
