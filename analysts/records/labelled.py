"""The values that a field's labels lead to: beside them, under them, or where two of them cross."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property

from analysts.documents.geometry import Cell, Extent
from analysts.findings.notation import Mention, chosen
from analysts.records import lexicon
from analysts.records.candidates import Candidate, Evidence
from analysts.records.days import days_on, packed_days, ranges
from analysts.records.parties import is_organisation, name_in
from analysts.records.passage import WRAP, Hit, Row
from analysts.records.wording import key_of, keys_of, words_in
from personas.fields import FieldSpec

# Distances down the page are in lines, and those across it in hundredths of its width.
_UNDER = 4.5
_HEADING_REACH = 60
_SECTION_REACH = 25
_DRIFT = 6
_MOST_SPARE = 3
_LONG_LABEL = 5
"""With so many words, a label means the same within a sentence."""

_NEXT_LABEL = re.compile(r" (?:[A-Z][\w./']* ){0,1}[\w#./']+ ?:")
_LEADS_TO_VALUE = re.compile(r"[A-Za-z &]*(?::\s*\S|[\s|$]*\d[\d,]*[./]\d| \d{3})")
_AFTER_LABEL = re.compile(r"(?:\s*\([^()]*\))?\.?(?P<mark>(?:[\s|]*[:#]| -(?= ))*)")


class Seeker:
    """Looks for one field. `headings` are the rows that head a table, and so label no one value."""

    def __init__(
        self, spec: FieldSpec, near: Sequence[date], headings: Container[int] = ()
    ) -> None:
        self._spec, self._near, self._headings = spec, near, headings
        self._is_text = spec.type in ("text", "name", "choice")
        columns = [written.rpartition(">") for written in spec.columns]
        self._wanted = frozenset(key_of(label) for title, _, label in columns if not title)
        self._second = {key_of(label): key_of(title) for title, _, label in columns if title}
        """Columns that count only under a title, and where no other does."""
        self._barred = keys_of(spec.unless)
        self._crossings = self._wanted | self._barred | self._second.keys()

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
                if not section or _is_in_section(row, hit, section):
                    yield from self._led_to(row, hit, source)

    def in_columns(self, row: Row) -> Iterator[Candidate]:
        """What stands under one of the field's `columns`, whatever its row is called."""
        packed = packed_days(row) if self._spec.type == "date" else ()
        for found in (*self._values(row), *packed, *self._texts(row)):
            is_listed = len(row.cells) > 2 and (self._spec.type != "money" or row.is_amount(found))
            if is_listed and self._heading_over(row, row.extent(found), least=3) in self._wanted:
                yield Candidate.of(row, found, Evidence.WEAK)

    def is_barred(self, row: Row, found: Mention) -> bool:
        """Whether the heading over a value, or the words before it, rule it out."""
        cells = [cell for cell in row.cells if cell.start < found.start and row.spare(*cell[:2])]
        said = {hit.key for hit in row.labels if cells and hit.cell == cells[-1]}
        over = self._heading_over(row, row.extent(found), unbroken=True)
        return bool(self._barred & {*said, over})

    def _led_to(self, row: Row, hit: Hit, source: str) -> Iterator[Candidate]:
        others = {each.key for each in _in_phrase(row, hit)}
        if others & self._barred or keys_of(lexicon.QUALIFIERS) & {*hit.before, *hit.after}:
            return
        evidence = self._evidence(row, hit, source, crossed=bool(others & self._wanted))
        if evidence is None:
            return
        if self._is_text:
            run = self._text_beside(row, hit) or self._text_under(row, hit)
        else:
            run = self._before(row, hit) or self._beside(row, hit) or self._astride(row, hit)
            run = run or ([] if evidence and row.amounts else self._under(row, hit))
        is_inline = run and run[0][0] is row and run[0][1].start < hit.cell.end
        if is_inline and not _is_marked(row, hit) and hit.length < _LONG_LABEL:
            is_loose = self._spec.type == "name" and hit.length == 1
            if row.is_prose(run[0][1]) or (is_loose and (evidence or row.amounts)):
                return
            evidence = Evidence.WEAK if is_loose else evidence
        if source in ("starts", "ends"):
            run = _end_of_range(run, last=source == "ends")
        elif not others & self._wanted and (source == "rows" or not is_inline):
            run = self._crossing(row, run, needed=source == "rows")
        run = run[:1] if self._spec.take else run
        crowded = len({found.readings for _, found in run}) > 1
        for at, found in run:
            label = hit.cell.start if at is row else None
            candidate = Candidate.of(at, found, evidence)
            yield replace(candidate, label=label, crowded=crowded, wording=hit.key)

    def _evidence(self, row: Row, hit: Hit, source: str, *, crossed: bool) -> Evidence | None:
        best = Evidence.WEAK if source == "weak_labels" else Evidence.LABEL
        if self._is_text:
            is_in_code = re.match(r"_|-\d", row.line.text[hit.end :])
            return None if hit.before or is_in_code else best
        if hit.length >= _LONG_LABEL and not hit.after:
            return best
        if hit.spare > _MOST_SPARE or "of" in hit.before:
            return None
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

    def _before(self, row: Row, hit: Hit) -> list[tuple[Row, Mention]]:
        """A value that leads its label: `$500 deductible`, or the date of a line of a ledger."""
        found = next((each for each in reversed(self._values(row)) if each.end <= hit.start), None)
        if not found or hit.after or row.spare(row.cell_at(found.start).start, hit.start):
            return []
        if self._spec.type == "date":
            is_ledger = row.amounts and hit.cell in row.cells[:2] and not self._beside(row, hit)
            return [(row, found)] * bool(is_ledger)
        is_one = found.start >= hit.cell.start and hit.end == hit.cell.end
        return [(row, found)] * (is_one and row.text[hit.cell.start] in "$€£")

    def _beside(self, row: Row, hit: Hit, *, start: int | None = None) -> list[tuple[Row, Mention]]:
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

    def _astride(self, row: Row, hit: Hit) -> list[tuple[Row, Mention]]:
        """A value beside an earlier line of a wrapped label, or a little off its label's line."""
        reach = row.below(hit.above) + 0.1 if hit.above else 0.7
        edge = hit.cell.extent.right
        if any(c.start > hit.cell.start and c.extent.left < edge + _DRIFT for c in row.cells):
            return []
        for other in (*row.within(-reach), *row.within(0.7)):
            left = [cell for cell in other.cells if cell.extent.left < edge]
            if other is hit.above or not any(c.extent.gap(hit.cell.extent) < 0 for c in left):
                run = self._beside(other, hit, start=left[-1].end if left else 0)
                if run and not _cell_over(row, other.extent(run[0][1])):
                    return run
        return []

    def _under(self, row: Row, hit: Hit) -> list[tuple[Row, Mention]]:
        """The values below a label, down to the next words."""
        if row.index in self._headings or (hit.spare and hit.length < 2):
            return []
        run: list[tuple[Row, Mention]] = []
        for other in row.within(_HEADING_REACH):
            if other.below(run[-1][0] if run else row) > (2.5 if run else _UNDER):
                break
            cells = [cell for cell in other.cells if _owns(row, hit, cell.extent)]
            own = [v for v in self._values(other) if other.cell_at(v.start) in cells]
            if any(other.spare(*cell[:2]) for cell in cells):
                if run or not all(_continues(other, cell) for cell in cells):
                    break
            elif own and _has_own_label(other, own[0], row):
                break
            elif own:
                run += [(other, found) for found in own]
            elif any(re.search(r"\d\d\d|\$", other.said(cell)) for cell in cells):
                break
        return run

    def _crossing(
        self, row: Row, run: list[tuple[Row, Mention]], *, needed: bool
    ) -> list[tuple[Row, Mention]]:
        """Those of a label's values that the words across from it do not rule out."""
        if not self._crossings or (self._is_text and not needed):
            return run
        across = [
            self._heading_over(at, at.extent(found), unbroken=len(run) == 1)
            if at is row or abs(at.below(row)) < 0.7
            else self._row_called(at, found)
            for at, found in run
        ]
        wanted = [each for each, key in zip(run, across, strict=True) if key in self._wanted]
        allowed = [each for each, key in zip(run, across, strict=True) if key not in self._barred]
        second = [
            each
            for each, key in zip(run, across, strict=True)
            if key in self._second and _is_titled(row, self._second[key])
        ]
        return wanted or second or ([] if needed else allowed)

    def _row_called(self, row: Row, found: Mention) -> str | None:
        hits = (hit for hit in row.hits if hit.end <= found.start and hit.spare < _MOST_SPARE)
        return next((hit.key for hit in hits if hit.key in self._crossings), None)

    def _heading_over(
        self, row: Row, extent: Extent, *, unbroken: bool = False, least: int = 1
    ) -> str | None:
        """The nearest of the field's `columns` or `unless` words that heads this place."""
        for above in row.within(-_HEADING_REACH):
            nearest = min(above.cells, key=lambda cell: cell.extent.gap(extent), default=None)
            if not nearest or nearest.extent.gap(extent) > _DRIFT:
                continue
            if nearest.extent.gap(extent) >= 0 and _is_headed_nearby(above, extent):
                continue
            hits = [h for h in above.labels if h.cell == nearest and h.key in self._crossings]
            if hits and hits[0].spare <= _MOST_SPARE and len(above.cells) >= least:
                if _LEADS_TO_VALUE.match(above.text, hits[-1].end) or above.amounts[1:]:
                    continue
                if len(hits) > 1 and nearest.extent.right - nearest.extent.left > 14:
                    return min(hits, key=lambda hit: above.extent(hit).gap(extent)).key
                return min(hits, key=lambda hit: (hit.key not in self._barred, -hit.length)).key
            is_over = nearest.extent.gap(extent) < 0 and above.spare(*nearest[:2])
            heads_others = len(above.cells) > 2 and not re.search(r"\d\d", above.text)
            if is_over and (unbroken or (heads_others and not self._wraps(above, nearest))):
                return None
        return None

    def _wraps(self, row: Row, cell: Cell) -> bool:
        return any(
            hit.key in self._crossings and hit.cell.extent.gap(cell.extent) < 0
            for above in row.within(-2 * WRAP)
            for hit in above.labels
        )

    def _texts(self, row: Row) -> Iterator[Mention]:
        found = (self._text_at(row, cell.start) for cell in row.cells) if self._is_text else ()
        return (each for each in found if each)

    def _text_beside(self, row: Row, hit: Hit) -> list[tuple[Row, Mention]]:
        rest = re.compile(r"(?:[ ,']+[^\W\d]+){1,5}(?= ?:)").match(row.text, hit.end, hit.cell.end)
        end = rest.end() if rest and _is_formal(rest[0]) and hit.length > 1 else hit.end
        gap = _AFTER_LABEL.match(row.text, end)
        start = re.compile(r"[\s|]*").match(row.text, gap.end() if gap else end)
        if not (gap and start) or start.end() >= len(row.text.rstrip()):
            return []
        is_marked, at = bool(gap["mark"]), start.end()
        if at < hit.cell.end:
            if not (is_marked or hit.length > 1 or self._spec.type != "text" or self._spec.pattern):
                return []
        elif row.index in self._headings or _is_label(row, row.cell_at(at)):
            return []
        found = self._text_at(row, at)
        is_far = (
            found and len(row.cells) > 2 and row.extent(found).gap(hit.cell.extent) > 5 * _DRIFT
        )
        if not found or is_far or (not is_marked and self._heads_row(row, hit, at)):
            return []
        return [(row, found)]

    def _heads_row(self, row: Row, hit: Hit, at: int) -> bool:
        """Whether the next cell is rather a second heading, with both values below."""
        below = self._text_under(row, hit) if at >= hit.cell.end else []
        is_alone = below and len(row.cells) > 2 and len(below[0][0].cells) > 2
        return bool(is_alone and self._spec.type == "name")

    def _text_under(self, row: Row, hit: Hit) -> list[tuple[Row, Mention]]:
        is_whole = not hit.after or (hit.length > 1 and _is_formal(" ".join(hit.after)))
        for other in row.within(_UNDER) if is_whole and row.index not in self._headings else ():
            cell = next((c for c in other.cells if _starts_under(row, hit, c.extent)), None)
            if cell and not _continues(other, cell):
                found = None if _is_label(other, cell) else self._text_at(other, cell.start)
                return [(other, found)] if found and not _has_own_label(other, found, row) else []
        return []

    def _text_at(self, row: Row, start: int) -> Mention | None:
        spec, cell = self._spec, row.cell_at(start)
        if spec.pattern:
            match = re.compile(spec.pattern).match(row.line.text.rstrip("_"), start, cell.end)
            if not (match and match[0]) or re.match(r"[/.,:-]?\w", row.text[match.end() :]):
                return None
            span = match.span(match.lastindex or 0)
            if any((day.start, day.end) == span for day in row.values("date")):
                return None
            return Mention(*span, (row.line.text[slice(*span)],))
        ends = [hit.start for hit in row.hits if hit.start > start and _is_marked(row, hit)]
        if not ends and (label := _NEXT_LABEL.search(row.text, start, cell.end)):
            ends = [label.start()]
        text: str | None = row.text[start : min([cell.end, *ends])].strip(" ,;")
        if text and spec.type == "choice":
            picks = [each for each in chosen(row.line.text, spec.choices) if each.start >= start]
            return picks[0] if picks and picks[0].start < start + 60 else None
        if text and spec.type == "name":
            text = name_in(_with_surname(row, cell, start, text))
        if not text or text.endswith(":"):
            return None
        return Mention(start, start + len(text), (" ".join(text.replace("|", " ").split()),))


def _is_plausible(row: Row, found: Mention, spec: FieldSpec) -> bool:
    """A bare whole number may be a line's number, a count, a year or part of an address."""
    if spec.type not in ("money", "percent") or row.is_amount(found):
        return True
    before, after = row.text[: found.start].rstrip(), row.text[found.end :]
    if spec.type == "percent":
        return after.lstrip().startswith("%") or "." in row.text[found.start : found.end]
    if re.match(r" ?[A-Za-z]{2}", after) and row.spare(found.end, found.end + 12):
        return False
    if re.search(r"[A-Za-z]$", before) and len(before) + 1 == found.start:
        return not re.fullmatch(r"\d\d?|(?:19|20)\d\d", row.text[found.start : found.end])
    is_long = found.end - found.start > 2 or found.readings[0] == 0
    return is_long or row.line.in_sheet or before.endswith((":", "+")) or after.startswith(".")


def _end_of_range(run: list[tuple[Row, Mention]], *, last: bool) -> list[tuple[Row, Mention]]:
    if len(run) < 2:
        return []
    (row, first), (other, second) = run[:2]
    is_range = row is not other or len(run) == 2 or any(ranges(row, [first, second]))
    is_cut = other.text[second.end :].strip() == ","
    is_in_order = str(first.readings[0]) <= str(second.readings[0])
    return [run[last]] if is_range and is_in_order and not (last and is_cut) else []


def _in_phrase(row: Row, hit: Hit) -> Iterator[Hit]:
    """The other labels that qualify this one, as `YTD` does in `Gross pay (YTD)`."""
    for other in row.labels:
        between = row.text[min(hit.end, other.end) : max(hit.start, other.start)]
        is_apart = other.end <= hit.start or hit.end <= other.start
        if other.cell == hit.cell and is_apart and not re.search(r"[\d:]", between):
            yield other


def _is_in_section(row: Row, hit: Hit, section: str) -> bool:
    """Whether this is the first such label below the section's heading."""
    own = hit.cell.extent
    for above in row.within(-_SECTION_REACH):
        for other in above.hits:
            at = other.cell.extent
            if other.key == hit.key and at.gap(own) < 0 and not other.spare:
                return False
            if other.key == section and not other.before and at.gap(own) < 2 * _DRIFT:
                return True
    return False


def _owns(row: Row, hit: Hit, extent: Extent) -> bool:
    """Whether, of all on the label's row, the label is what stands over this place."""
    nearest = min(row.cells, key=lambda cell: cell.extent.gap(extent))
    before = [cell for cell in row.cells if cell.extent.right <= extent.left]
    if nearest.extent.gap(extent) >= 0 and before:  # A form's box has its label at the left.
        is_near = before[-1] == hit.cell and hit.cell.extent.gap(extent) <= 2.5 * _DRIFT
        return is_near and not (hit.above and _cell_over(hit.above, extent))
    is_shared = sum(other.cell == hit.cell and not other.spare for other in row.hits) > 1
    own = row.extent(hit) if is_shared or hit.start - hit.cell.start > 12 else hit.cell.extent
    return nearest == hit.cell and own.gap(extent) <= (0 if is_shared else _DRIFT)


def _starts_under(row: Row, hit: Hit, extent: Extent) -> bool:
    own = row.extent(hit)
    return abs(extent.left - own.left) < 3 or (_owns(row, hit, extent) and own.gap(extent) < 0)


def _is_headed_nearby(row: Row, extent: Extent) -> bool:
    """Whether the line above, of headings that wrap, has words right over this place."""
    return any(
        cell.extent.gap(extent) < 0 and other.spare(*cell[:2])
        for other in row.within(-WRAP)
        if len(other.cells) > len(row.cells) and not other.amounts
        for cell in other.cells
    )


def _cell_over(row: Row, extent: Extent) -> bool:
    return any(cell.extent.gap(extent) < 0 for cell in row.cells)


def _continues(row: Row, cell: Cell) -> bool:
    """Whether a cell only goes on with the label above it."""
    text = row.said(cell)
    is_hint = re.fullmatch(r"\(.*|(?:MM|DD|YY(?:YY)?|\W)+", text)
    return bool(is_hint or (text[0].islower() and not re.search(r"\d|[xX]{3}", text)))


def _has_own_label(row: Row, found: Mention, heading: Row) -> bool:
    """Whether words lead to this value that do not stand in a column of the heading's table."""
    cell = next((cell for cell in reversed(row.cells) if cell.end <= found.start), None)
    if not cell or not row.spare(*cell[:2]):
        return False
    is_known = any(hit.cell == cell and not hit.spare for hit in row.hits)
    return (is_known or row.said(cell).endswith(":")) and not _cell_over(heading, cell.extent)


def _is_titled(row: Row, title: str) -> bool:
    earlier = row.passage.rows[max(0, row.index - 2 * _HEADING_REACH) : row.index]
    return any(hit.key == title for above in earlier for hit in above.hits)


def _is_marked(row: Row, hit: Hit) -> bool:
    return row.text[hit.end :].lstrip().startswith((":", "#"))


def _is_label(row: Row, cell: Cell) -> bool:
    text = row.said(cell)
    is_known = any(hit.cell == cell and hit.end == cell.end and not hit.spare for hit in row.hits)
    return bool(re.match(r"[^\d:]+:(?: |$)", text)) or (is_known and _is_formal(text))


def _is_formal(text: str) -> bool:
    stems = [word.stem for word in words_in(text) if word.stem not in ("", "and", "or")]
    return 2 * sum(stem in lexicon.FORM_WORDS for stem in stems) >= len(stems)


def _with_surname(row: Row, cell: Cell, start: int, text: str) -> str:
    """A form may give the first name, the initial and the last name a box each."""
    if start + len(text) < cell.end - 1 or is_organisation(text):
        return text
    for other in (each for each in row.cells if each.start > cell.start):
        is_partial = re.fullmatch(r"[^\s|]+(?:[\s|]+[A-Z]\.?)?", text)
        is_word = re.fullmatch(r"[A-Z][^\W\d]*(?:[-'. ][^\W\d]*)?", row.said(other))
        if not (is_partial and is_word) or _is_formal(row.said(other)):
            break
        text = row.text[start : other.end]
    return text
