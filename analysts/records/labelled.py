"""The values that a field's labels lead to: beside them, under them, or where two of them cross."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property

from analysts.findings.notation import Mention
from analysts.records import lexicon
from analysts.records.candidates import Candidate, Evidence
from analysts.records.crossings import Crossings
from analysts.records.days import days_on, packed_days, ranges
from analysts.records.passage import Hit, Row
from analysts.records.placing import (
    DRIFT,
    HEADING_REACH,
    MOST_SPARE,
    UNDER,
    Run,
    continues_label,
    has_cell_over,
    has_own_label,
    is_in_section,
    is_marked,
    owns,
)
from analysts.records.texts import Texts
from analysts.records.wording import key_of, keys_of
from personas.fields import FieldSpec

_LONG_LABEL = 5
"""With so many words, a label means the same within a sentence."""


class Seeker:
    """Looks for one field. `headings` are the rows that head a table, and so label no one value."""

    def __init__(
        self, spec: FieldSpec, near: Sequence[date], headings: Container[int] = ()
    ) -> None:
        self._spec, self._near, self._headings = spec, near, headings
        self._is_text = spec.type in ("text", "name", "choice")
        self._across = Crossings(spec)
        self._texts = Texts(spec, headings)

    @cached_property
    def _labels(self) -> dict[str, list[tuple[str, str]]]:
        """By key: which of the field's lists has the label, and the section that it needs."""
        labels: dict[str, list[tuple[str, str]]] = {}
        for source in ("labels", "weak_labels", "rows", "starts", "ends"):
            for written in getattr(self._spec, source):
                section, _, label = written.rpartition(">")
                labels.setdefault(key_of(label), []).append((source, key_of(section)))
        return labels

    def by_labels(self, row: Row) -> Iterator[Candidate]:
        for hit in row.hits:
            for source, section in self._labels.get(hit.key, ()):
                if not section or is_in_section(row, hit, section):
                    found = self._led_to(row, hit, source)
                    # The section may have ended, so a row that names itself is surer.
                    yield from map(_weakened, found) if section and source == "rows" else found
        for source, section in self._labels.get("total", ()):
            if section and (sums := row.unsaid_total) and is_in_section(row, sums, section):
                yield from self._led_to(row, sums, source)

    def in_columns(self, row: Row) -> Iterator[Candidate]:
        """What stands under one of the field's `columns`, whatever its row is called."""
        packed = packed_days(row) if self._spec.type == "date" else ()
        for found in self._texts.on(row) if self._is_text else (*self._values(row), *packed):
            is_listed = len(row.cells) > 2 and (self._spec.type != "money" or row.is_amount(found))
            if (
                is_listed
                and self._across.heading_over(row, row.extent(found), least=3)
                in self._across.wanted
            ):
                yield Candidate.of(row, found, Evidence.WEAK)

    def is_barred(self, row: Row, found: Mention) -> bool:
        """Whether the heading over a value, or the words before it, rule it out."""
        cells = [cell for cell in row.cells if cell.start < found.start and row.spare(*cell[:2])]
        said = {hit.key for hit in row.labels if cells and hit.cell == cells[-1]}
        over = self._across.heading_over(row, row.extent(found), unbroken=True)
        return bool(self._across.barred & {*said, over})

    def _led_to(self, row: Row, hit: Hit, source: str) -> Iterator[Candidate]:
        others = {each.key for each in _in_phrase(row, hit)}
        if others & self._across.barred or keys_of(lexicon.QUALIFIERS) & {*hit.before, *hit.after}:
            return
        evidence = self._evidence(row, hit, source, crossed=bool(others & self._across.wanted))
        if evidence is None:
            return
        if self._is_text:
            run = self._texts.led_to(row, hit)
        else:
            run = self._before(row, hit) or self._beside(row, hit) or self._astride(row, hit)
            run = run or ([] if evidence and row.amounts else self._under(row, hit))
            if not run and row.text.startswith(" - ", hit.end):  # As in `Sales tax - Ohio`.
                run, evidence = self._beside(row, hit, start=hit.cell.end), Evidence.GUESS
        is_inline = run and run[0][0] is row and run[0][1].start < hit.cell.end
        if is_inline and not is_marked(row, hit) and hit.length < _LONG_LABEL:
            is_loose = self._spec.type == "name" and hit.length == 1
            if row.is_prose(run[0][1]) or (is_loose and (evidence or row.amounts)):
                return
            evidence = Evidence.WEAK if is_loose else evidence
        if source in ("starts", "ends"):
            run = _end_of_range(run, last=source == "ends")
        elif not others & self._across.wanted and (
            source == "rows" or not (is_inline or self._is_text)
        ):
            run = self._across.narrowed(row, run, needed=source == "rows")
        run = run[:1] if self._spec.take else run
        crowded = len({found.readings for _, found in run}) > 1
        for at, found in run:
            label = hit.cell.start if at is row else None
            candidate = Candidate.of(at, found, evidence)
            yield replace(candidate, label=label, crowded=crowded, wording=hit.key)

    def _evidence(self, row: Row, hit: Hit, source: str, *, crossed: bool) -> Evidence | None:
        best = Evidence.WEAK if source == "weak_labels" else Evidence.LABEL
        if self._is_text:
            if self._texts.is_title(row, hit):
                return min(best, Evidence.NEAR_LABEL)
            is_in_code = re.match(r"_|-\d", row.line.text[hit.end :])
            is_qualified = re.search(r"[A-Za-z]\.? $", row.text[hit.cell.start : hit.start])
            is_anothers = hit.key == "number" and is_qualified
            is_titled = hit.length > 1 and hit.key.startswith("".join(hit.before))
            is_led = hit.before and not is_titled  # Unlike `Invoice Invoice #12`.
            return None if is_led or is_in_code or is_anothers else best
        if hit.length >= _LONG_LABEL and not hit.after:
            return best
        if hit.spare > MOST_SPARE or "of" in hit.before:
            return None
        if hit.length < 2 and row.is_in_sentence(hit) and not is_marked(row, hit):
            return Evidence.GUESS
        if not hit.spare or crossed:
            return best
        is_near = hit.length > 1 and best == Evidence.LABEL
        return Evidence.NEAR_LABEL if is_near else Evidence.GUESS

    def _values(self, row: Row) -> list[Mention]:
        spec = self._spec
        if spec.type == "date":
            return days_on(row, self._near)
        found = [each for each in row.values(spec.type) if _is_plausible(row, each, spec)]
        if spec.type == "number":
            return [each for each in found if not spec.out_of_range(each.readings[0])]
        return found

    def _before(self, row: Row, hit: Hit) -> Run:
        """A value that leads its label: `$500 deductible`, or the date of a line of a ledger."""
        found = next((each for each in reversed(self._values(row)) if each.end <= hit.start), None)
        if not found or hit.after or row.spare(row.cell_at(found.start).start, hit.start):
            return []
        if self._spec.type == "date":
            is_ledger = row.amounts and hit.cell in row.cells[:2] and not self._beside(row, hit)
            return [(row, found)] * bool(is_ledger)
        is_one = found.start >= hit.cell.start and hit.end == hit.cell.end
        return [(row, found)] * (is_one and row.text[hit.cell.start] in "$€£")

    def _beside(self, row: Row, hit: Hit, *, start: int | None = None) -> Run:
        """The values that follow a label on a row, up to the next words."""
        at = hit.end if start is None else start
        allowed = len(hit.after) if start is None else 0
        run: list[Mention] = []
        for found in (each for each in self._values(row) if each.start >= at):
            between = row.text[at : found.start]
            allowed += self._spec.type == "date" and between.endswith(", ")  # After a town.
            if len(row.spare(at, found.start)) > allowed or re.search(r"\$.*\$", between):
                break
            is_aside = between.count("(") > between.count(")") and between.strip()[-1:] not in "($"
            if not is_aside:
                run.append(found)
                at, allowed = found.end, 0
        if self._spec.type == "money":
            run = [found for found in run if row.is_amount(found)] or run
        return [(row, found) for found in run]

    def _astride(self, row: Row, hit: Hit) -> Run:
        """A value beside an earlier line of a wrapped label, or a little off its label's line."""
        reach = row.below(hit.above) + 0.1 if hit.above else 0.7
        edge = hit.cell.extent.right
        if any(c.start > hit.cell.start and c.extent.left < edge + DRIFT for c in row.cells):
            return []
        for other in (*row.within(-reach), *row.within(0.7)):
            left = [cell for cell in other.cells if cell.extent.left < edge]
            if other is hit.above or not any(c.extent.gap(hit.cell.extent) < 0 for c in left):
                run = self._beside(other, hit, start=left[-1].end if left else 0)
                if run and not has_cell_over(row, other.extent(run[0][1])):
                    return run
        return []

    def _under(self, row: Row, hit: Hit) -> Run:
        """The values below a label, down to the next words."""
        if row.index in self._headings or (hit.spare and hit.length < 2):
            return []
        run: Run = []
        is_sideways = any(map(self._across.names, row.within(UNDER)))
        for other in row.within(HEADING_REACH):
            if other.below(run[-1][0] if run else row) > (2.5 if run else UNDER):
                break
            cells = [cell for cell in other.cells if owns(row, hit, cell.extent)]
            if is_sideways and other.amounts:
                cells = [c for c in cells if c is not other.cells[0] or not other.spare(*c[:2])]
            own = [v for v in self._values(other) if other.cell_at(v.start) in cells]
            if own and self._spec.type == "boolean":
                return [(other, own[0])]
            if any(other.spare(*cell[:2]) for cell in cells):
                if run or not all(continues_label(other, cell) for cell in cells):
                    break
            elif own and other.text.startswith(".", own[0].end) and other.is_amount(own[0]):
                break  # The end of a sentence.
            elif own and has_own_label(other, own[0], row) and not is_sideways:
                break
            elif own:
                run += [(other, found) for found in own]
            elif not run and other.values("date") and row.said(hit.cell).endswith((" on", " of")):
                continue  # The label's own date, as in `Balance as of`.
            elif any(re.search(r"\d\d\d|\$", other.said(cell)) for cell in cells):
                break
        return run


def _weakened(candidate: Candidate) -> Candidate:
    return replace(candidate, evidence=max(candidate.evidence, Evidence.NEAR_LABEL))


def _is_plausible(row: Row, found: Mention, spec: FieldSpec) -> bool:
    """A bare whole number may be a line's number, a count, a year or part of an address."""
    if spec.type not in ("money", "percent") or row.is_amount(found):
        return True
    before, after = row.text[: found.start].rstrip(), row.text[found.end :]
    if spec.type == "percent":
        return after.lstrip().startswith("%") or "." in row.text[found.start : found.end]
    if re.match(r" ?[A-Za-z][\w-]", after) and row.spare(found.end, found.end + 20):
        return False
    if re.search(r"[A-Za-z]$", before) and len(before) + 1 == found.start:
        return not re.fullmatch(r"\d\d?|(?:19|20)\d\d", row.text[found.start : found.end])
    is_long = found.end - found.start > 2 or found.readings[0] == 0
    return is_long or row.line.in_sheet or before.endswith((":", "+")) or after.startswith(".")


def _end_of_range(run: Run, *, last: bool) -> Run:
    if len(run) < 2:
        return []
    (row, first), (other, second) = run[:2]
    is_range = row is not other or len(run) == 2 or any(ranges(row, [first, second]))
    is_in_order = str(first.readings[0]) <= str(second.readings[0])
    return [run[last]] if is_range and is_in_order else []


def _in_phrase(row: Row, hit: Hit) -> Iterator[Hit]:
    """The other labels that qualify this one, as `YTD` does in `Gross pay (YTD)`."""
    for other in row.labels:
        between = row.text[min(hit.end, other.end) : max(hit.start, other.start)]
        is_apart = other.end <= hit.start or hit.end <= other.start
        if other.cell == hit.cell and is_apart and not re.search(r"[\d:]", between):
            yield other
