"""A value's place in a line, and the one spelling of marks that every reader here expects."""

from dataclasses import dataclass

from analysts.findings.model import Scalar


@dataclass(frozen=True, slots=True)
class Mention:
    """A value as written between two offsets, and what it may mean."""

    start: int
    end: int
    readings: tuple[Scalar, ...]
    ambiguous: bool = False
    """Nothing says which reading is meant, and a model may not choose."""


_PLAIN = str.maketrans(
    dict.fromkeys("‐‑‒–—−", "-")
    | dict.fromkeys('‘’“”"`´', "'")
    | dict.fromkeys("\t\r_", " ")
    | dict.fromkeys("\\⁄", "/")
)


def plain(text: str) -> str:
    """One kind of dash and of quotation mark, and no fill-in rules. Offsets stay as they were."""
    return text.translate(_PLAIN)
