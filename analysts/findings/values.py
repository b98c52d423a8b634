"""What a formula works on: values, lists, records, and the reasons why a value is not known."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from analysts.findings.model import Scalar
from personas.fields import FieldSpec


class UnknownError(Exception):
    """There is no value to be trusted. The message is the reason."""


class AbsentError(UnknownError):
    """The documents were searched and do not give the value. `present` and `first` see this."""


@dataclass(frozen=True, slots=True)
class Assumed:
    """A figure's value that rests on stand-ins, which every formula that reads it inherits."""

    value: "Outcome"
    assumptions: tuple[str, ...]


Known: TypeAlias = Mapping[str, "Outcome | Assumed"]
"""Values by name: all that a formula may use, or those of one record, row or person."""
Computed: TypeAlias = Scalar | Known | tuple["Computed", ...]
Outcome: TypeAlias = Computed | UnknownError


class Subject(dict[str, Outcome | Assumed]):
    """A record or a person, with what messages call it and the fields that it was read for."""

    def __init__(self, name: str, fields: Mapping[str, FieldSpec]) -> None:
        super().__init__()
        self.name, self.fields = name, fields


def is_doubt(value: object) -> bool:
    return isinstance(value, UnknownError) and not isinstance(value, AbsentError)


def gravest(values: Iterable[object]) -> UnknownError | None:
    """Doubt outranks absence, so that `first` never passes over an unverified value."""
    absent = None
    for value in values:
        if isinstance(value, AbsentError):
            absent = absent or value
        elif isinstance(value, UnknownError):
            return value
    return absent
