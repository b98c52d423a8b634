"""What a formula works on: values, lists, records, and the reasons why a value is not known."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from analysts.findings.model import Finding, Scalar, from_text
from personas.fields import FieldSpec
from personas.signatures import Signature


class UnknownError(Exception):
    """There is no value to be trusted. The message is the reason."""


class AbsentError(UnknownError):
    """The documents were searched and do not give the value. `present` and `first` see this."""


class OmittedError(AbsentError):
    """Absent, as it may well be: an `optional` field, or a table."""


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
    """A record, a row, a person or the whole case, with what messages call it."""

    def __init__(self, name: str, fields: Mapping[str, FieldSpec], is_row: bool = False) -> None:
        super().__init__()
        self.name, self.fields, self.is_row = name, fields, is_row
        self.shown: dict[str, str] = {}
        self.functions: Mapping[str, Signature] = {}
        """The team's own, which only the whole case has."""


def outcome(finding: Finding | None, spec: FieldSpec, address: str) -> Outcome:
    """One value of a record, as a formula sees it."""
    if finding and finding.status == "unverified":
        return UnknownError(f"{address} is unverified")
    if finding and finding.value is not None:
        return from_text(finding.value, spec.type)
    return (OmittedError if spec.optional else AbsentError)(f"{address} was not found")


def is_doubt(value: object) -> bool:
    return isinstance(value, UnknownError) and not isinstance(value, AbsentError)


def gravest(values: Iterable[object]) -> UnknownError | None:
    """Doubt outranks absence, so that `first` never passes over an unverified value."""
    absent = None
    for value in values:
        if isinstance(value, UnknownError):
            if not isinstance(value, AbsentError):
                return value
            if not absent or (type(absent), type(value)) == (AbsentError, OmittedError):
                absent = value
    return absent
