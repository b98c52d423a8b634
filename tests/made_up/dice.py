"""The seeded choices behind a document: its layout's traits, its spellings and its people."""

import random
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Key = dict[str, Any]

FIRST = "Ansel Bryony Caspian Delphine Emeric Fenna Ignatius Junia Leopold Mirela Osric Tamsin"
LAST = "Ashgrove Birtwhistle Calloway D'Arcangelo Eastlake Fairweather Lindqvist Okafor-Reyes Quill"
PLACES = "Alderbrook Bluefen Cinderford Dunmarrow Elmhollow Foxmere Larkspur Northwick Quarrydale"
STREETS = ["Juniper Lane", "W Harbor Blvd", "Old Mill Rd Apt 4B", "Court St", "May Avenue"]
DATES = ["%m/%d/%Y", "%m/%d/%Y", "%m/%d/%y", "%b %d, %Y", "%B %-d, %Y", "%Y-%m-%d", "%-m/%-d/%Y"]
ZERO = Decimal("0.00")


@dataclass(frozen=True)
class Document:
    name: str
    data: bytes
    records: list[Key]
    """What is right, in the form of `answers.jsonl`."""
    traits: dict[str, Any]
    """The choices that made its layout."""

    @property
    def answer(self) -> Key:
        note = ", ".join(f"{name}={value}" for name, value in self.traits.items())
        return {"name": self.name, "records": self.records, "note": note}

    def save(self, folder: Path) -> Path:
        (folder / self.name).write_bytes(self.data)
        return folder / self.name


@dataclass(frozen=True)
class Person:
    first: str
    initial: str
    last: str

    def __str__(self) -> str:
        return " ".join(filter(None, [self.first, self.initial, self.last]))

    @property
    def filed(self) -> str:
        return f"{self.last}, {self.first} {self.initial}".strip()

    @property
    def spellings(self) -> list[str]:
        return list(dict.fromkeys([str(self), self.filed, f"{self.first} {self.last}"]))


def cents(amount: Decimal | int) -> Decimal:
    return Decimal(amount).quantize(ZERO, ROUND_HALF_UP)


def share(amount: Decimal, percent: Decimal | str | int) -> Decimal:
    return cents(amount * Decimal(percent) / 100)


def plain(amount: Decimal) -> str:
    return f"{amount:,.2f}"


def dollars(amount: Decimal) -> str:
    return f"{'-' if amount < 0 else ''}${abs(amount):,.2f}"


def record(kind: str, pages: range, **values: Any) -> Key:
    """A value of `None` is not printed, and so not scored. A tuple lists what is accepted."""
    return {"kind": kind, "pages": list(pages), "values": _keyed(values)}


def _keyed(value: Any) -> Any:
    match value:
        case dict():
            return {name: _keyed(item) for name, item in value.items() if item is not None}
        case list():
            return [_keyed(row) for row in value]
        case tuple():
            return {"accept": [str(option) for option in value]}
        case Person():
            return {"accept": value.spellings}
    return str(value)


class Dice:
    """The same kind and seed give the same document. `fixed` overrides traits by name."""

    def __init__(self, kind: str, seed: int, fixed: dict[str, Any]) -> None:
        self.random = random.Random(f"{kind} {seed}")
        self.traits: dict[str, Any] = {}
        self._stem, self._fixed = f"{kind}_{seed}", fixed
        self._dates = self.trait("dates", *DATES)
        self._dollar_signs = self.flag("dollar_signs")

    def trait(self, name: str, *options: T) -> T:
        """A choice that is made once, and noted."""
        if name not in self.traits:
            self.traits[name] = self._fixed.get(name, self.pick(*options))
        chosen: T = self.traits[name]
        return chosen

    def flag(self, name: str, one_in: int = 2) -> bool:
        return self.trait(name, True, *[False] * (one_in - 1))

    def pick(self, *options: T) -> T:
        return self.random.choice(options)

    def some(self, options: list[T], low: int, high: int) -> list[T]:
        """A few of the options, in their order."""
        chosen = self.random.sample(range(len(options)), self.between(low, high))
        return [options[n] for n in sorted(chosen)]

    def between(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def amount(self, low: int, high: int) -> Decimal:
        return cents(Decimal(self.between(low * 100, high * 100)) / 100)

    def digits(self, count: int) -> str:
        return str(self.between(10 ** (count - 1), 10**count - 1))

    def day(self) -> date:
        return date(2024, 1, 1) + timedelta(self.between(0, 900))

    def person(self, last: str = "") -> Person:
        first, initial = self.pick(*FIRST.split()), self.pick("", "", "J", "R")
        return Person(first, initial, last or self.pick(*LAST.split()))

    def people(self, count: int) -> list[Person]:
        """A household, whose first names differ."""
        last = self.pick(*LAST.split())
        return [Person(first, "", last) for first in self.random.sample(FIRST.split(), count)]

    def firm(self, *trades: str) -> str:
        return f"{self.pick(*PLACES.split())} {self.pick(*trades)}"

    def address(self) -> list[str]:
        town = f"{self.pick(*PLACES.split())}, {self.pick('OH', 'TX', 'CO', 'PA', 'WA')}"
        return [f"{self.between(10, 9999)} {self.pick(*STREETS)}", f"{town} {self.digits(5)}"]

    def phone(self) -> str:
        return f"(800) 555-01{self.digits(2)}"

    def spell(self, day: date) -> str:
        return spell(day, self._dates)

    def money(self, amount: Decimal) -> str:
        return dollars(amount) if self._dollar_signs else plain(amount)

    def document(self, data: bytes, records: list[Key], suffix: str = "pdf") -> Document:
        return Document(f"{self._stem}.{suffix}", data, records, self.traits)


def spell(day: date, pattern: str) -> str:
    """`strftime`, with the unpadded `%-d` and `%-m` that not every platform has."""
    return day.strftime(pattern.replace("%-d", str(day.day)).replace("%-m", str(day.month)))
