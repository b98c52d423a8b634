"""Tells a label's several values apart by what stands across: a column's heading, a row's name."""

import re

from analysts.documents.page.geometry import Cell, Extent
from analysts.findings.notation import Mention
from analysts.records.passage import WRAP, Row
from analysts.records.placing import DRIFT, HEADING_REACH, MOST_SPARE, Run
from analysts.records.wording import key_of, keys_of
from personas.fields import FieldSpec

_LEADS_TO_VALUE = re.compile(r"[A-Za-z &]*(?::\s*\S|[\s|$]*\d[\d,]*[./]\d| \d{3})")
_LEADS_TO_NAME = re.compile(r" [A-Z][\w'-]+, [A-Z]")


class Crossings:
    """One field's `columns`, and the words that rule a value out."""

    def __init__(self, spec: FieldSpec) -> None:
        columns = [written.rpartition(">") for written in spec.columns]
        self.wanted = frozenset(key_of(label) for title, _, label in columns if not title)
        self.barred = keys_of(spec.unless)
        self._second = {key_of(label): key_of(title) for title, _, label in columns if title}
        """Columns that count only under a title, and where no other does."""
        self._known = self.wanted | self.barred | self._second.keys()

    def narrowed(self, row: Row, run: Run, *, needed: bool) -> Run:
        """Those of a label's values that the words across from it do not rule out."""
        if not self._known:
            return run
        across = [
            self.heading_over(at, at.extent(found), unbroken=len(run) == 1)
            if at is row or abs(at.below(row)) < 0.7
            else self._row_called(at, found)
            for at, found in run
        ]
        wanted = [each for each, key in zip(run, across, strict=True) if key in self.wanted]
        allowed = [each for each, key in zip(run, across, strict=True) if key not in self.barred]
        second = [
            each
            for each, key in zip(run, across, strict=True)
            if key in self._second and _is_titled(row, self._second[key])
        ]
        return wanted or second or ([] if needed else allowed)

    def names(self, row: Row) -> bool:
        """Whether the row is called by one of these words alone, as in a table turned sideways."""
        return any(
            h.key in self._known and not h.spare for h in row.hits if h.cell in row.cells[:1]
        )

    def _row_called(self, row: Row, found: Mention) -> str | None:
        hits = (hit for hit in row.hits if hit.end <= found.start and hit.spare < MOST_SPARE)
        return next((hit.key for hit in hits if hit.key in self._known), None)

    def heading_over(
        self, row: Row, extent: Extent, *, unbroken: bool = False, least: int = 1
    ) -> str | None:
        """The nearest of the field's `columns` or `unless` words that heads this place."""
        for above in row.within(-HEADING_REACH):
            nearest = min(above.cells, key=lambda cell: cell.extent.gap(extent), default=None)
            if not nearest or nearest.extent.gap(extent) > DRIFT:
                continue
            if nearest.extent.gap(extent) >= 0 and _is_headed_nearby(above, extent):
                continue
            hits = [h for h in above.labels if h.cell == nearest and h.key in self._known]
            if hits and hits[0].spare <= MOST_SPARE and len(above.cells) >= least:
                is_answered = _LEADS_TO_NAME.match(above.text, hits[-1].end, nearest.end)
                if (
                    is_answered
                    or _LEADS_TO_VALUE.match(above.text, hits[-1].end)
                    or above.amounts[1:]
                ):
                    continue
                if len(hits) > 1 and nearest.extent.right - nearest.extent.left > 14:
                    return min(hits, key=lambda hit: above.extent(hit).gap(extent)).key
                return min(hits, key=lambda hit: (hit.key not in self.barred, -hit.length)).key
            is_over = nearest.extent.gap(extent) < 0 and above.spare(*nearest[:2])
            heads_others = len(above.cells) > 2 and not re.search(r"\d\d", above.text)
            if is_over and (unbroken or (heads_others and not self._wraps(above, nearest))):
                return None
        return None

    def _wraps(self, row: Row, cell: Cell) -> bool:
        return any(
            hit.key in self._known and hit.cell.extent.gap(cell.extent) < 0
            for above in row.within(-2 * WRAP)
            for hit in above.labels
        )


def _is_headed_nearby(row: Row, extent: Extent) -> bool:
    """Whether the line above, of headings that wrap, has words right over this place."""
    return any(
        cell.extent.gap(extent) < 0 and other.spare(*cell[:2])
        for other in row.within(-WRAP)
        if len(other.cells) > len(row.cells) and not other.amounts
        for cell in other.cells
    )


def _is_titled(row: Row, title: str) -> bool:
    earlier = row.passage.rows[max(0, row.index - 2 * HEADING_REACH) : row.index]
    return any(hit.key == title for above in earlier for hit in above.hits)
