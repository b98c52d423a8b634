"""A value that may be a field's, and the finding that it becomes."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import IntEnum

from analysts.findings.model import Finding, Scalar, to_text
from analysts.findings.names import fold, same_name, same_reference
from analysts.findings.notation import Mention
from analysts.records.passage import Row
from personas.fields import FieldSpec

UNSURE = "OCR could not make this out for sure, and no arithmetic confirms it."
_LONGEST_QUOTE = 240


class Evidence(IntEnum):
    """How much says that a value is the field's, from the most to the least."""

    LABEL = 0
    NEAR_LABEL = 1
    WEAK = 2
    GUESS = 3
    """It counts only if arithmetic confirms it."""


@dataclass(frozen=True, eq=False)
class Candidate:
    value: Scalar
    row: Row
    start: int
    end: int
    evidence: Evidence = Evidence.LABEL
    label: int | None = None
    """Where its label starts, if that is on its line."""
    crowded: bool = False
    """Its label has other values too, and nothing shows which is meant."""
    fault: str | None = None
    """Why it cannot be trusted, whatever confirms it."""
    by_model: bool = False
    wording: str = ""
    """The key of its label."""

    @classmethod
    def of(cls, row: Row, found: Mention, evidence: Evidence = Evidence.LABEL) -> "Candidate":
        fault = None
        if found.ambiguous:
            readings = " or ".join(map(to_text, found.readings))
            written = row.text[found.start : found.end]
            fault = f"{written} could be {readings}, and the document does not show which."
        return cls(found.readings[0], row, found.start, found.end, evidence, fault=fault)

    @property
    def spot(self) -> tuple[int, int]:
        return self.row.index, self.start

    @property
    def is_unsure(self) -> bool:
        return self.row.line.is_unsure(self.start, self.end)

    def agrees(self, other: "Candidate", spec: FieldSpec) -> bool:
        a, b = self.value, other.value
        if not (isinstance(a, str) and isinstance(b, str)):
            return a == b
        if spec.type != "name":
            return same_reference(a, b)
        if self.row.line.page.scanned and SequenceMatcher(None, fold(a), fold(b)).ratio() > 0.88:
            return True
        return same_name(a, b) or fold(a).startswith(fold(b)) or fold(b).startswith(fold(a))

    def cited(self) -> str:
        return f"{to_text(self.value)} ({self.row.place.document}, page {self.row.place.page})"

    def finding(
        self, name: str, spec: FieldSpec, doubt: str | None = None, confirmed: tuple[str, ...] = ()
    ) -> Finding:
        row, place = self.row, self.row.place
        range_fault = spec.out_of_range(self.value)
        doubt = self.fault or doubt or (range_fault and f"It {range_fault}.")
        doubt = doubt or (UNSURE if self.is_unsure and not confirmed else None)
        return Finding(
            field=name,
            status="unverified" if doubt else "verified",
            type=spec.type,
            value=to_text(self.value),
            document=place.document,
            page=place.page,
            quote=self._quote(),
            why=doubt,
            spot=f"{place.document}:{place.page}:{row.line.offset + self.end}",
            box=row.line.box(self.start, self.end),
            read_by="model" if self.by_model else "code",
            confirmed_by=() if doubt else confirmed,
        )

    def _quote(self) -> str:
        cell = self.row.cell_at(self.start)
        start = min(self.start, cell.start if self.label is None else self.label)
        end = min(max(cell.end, self.end), self.end + 40)
        return re.sub(r"\s\s+", "  ", self.row.line.text[max(start, end - _LONGEST_QUOTE) : end])
