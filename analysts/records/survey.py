"""All that code can see of one kind on a run of pages: every candidate, and every table's rows."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

from analysts.documents.model import Page
from analysts.findings.model import Place
from analysts.findings.names import has_words
from analysts.findings.notation import chosen
from analysts.records import lexicon, parties
from analysts.records.candidates import Candidate, Evidence
from analysts.records.days import days_on, ranges
from analysts.records.headings import Layout
from analysts.records.items import Block, Item
from analysts.records.labelled import Seeker
from analysts.records.passage import Passage, Row
from analysts.records.tables import Follower, Table
from analysts.records.wording import Vocabulary, keys_of
from personas.fields import FieldSpec
from personas.findings import KindSpec


@dataclass(frozen=True, eq=False)
class Kind:
    """A kind of document, made ready for reading."""

    name: str
    spec: KindSpec
    side: int = 0

    @cached_property
    def fields(self) -> dict[str, FieldSpec]:
        """A field that lists no labels goes by its own name."""
        return {
            name: spec if spec.wordings else spec.but(labels=(name.replace("_", " "),))
            for name, spec in self.spec.fields.items()
        }

    def for_side(self, side: int) -> "Kind":
        """The kind as it applies to one of the people whom a document sets side by side."""
        sides = self.spec.sides
        own, others = sides[side], [w for at, each in enumerate(sides) if at != side for w in each]

        def sided(name: str, spec: FieldSpec) -> FieldSpec:
            if name == self.spec.person:
                labels = (*own, *(f"{label} name" for label in own))
                return spec.but(labels=labels, weak_labels=() if side else spec.weak_labels)
            if spec.type != "money":
                return spec
            if not side:
                return spec.but(columns=own, unless=(*spec.unless, *others, *lexicon.TOTALS))
            return spec.but(columns=own, rows=spec.wordings, labels=(), weak_labels=())

        fields = {name: sided(name, spec) for name, spec in self.fields.items()}
        tables = {
            name: {column: sided(column, spec) for column, spec in columns.items()}
            for name, columns in self.spec.tables.items()
            if not side or any(spec.rows for spec in columns.values())
        }
        return Kind(self.name, self.spec.but(fields=fields, tables=tables), side)

    @cached_property
    def required(self) -> list[str]:
        return [name for name, spec in self.fields.items() if not spec.optional]

    @cached_property
    def layouts(self) -> dict[str, Layout]:
        return {name: Layout(columns) for name, columns in self.spec.tables.items()}

    @cached_property
    def titles(self) -> tuple[str, ...]:
        return (self.name.replace("_", " "), *self.spec.titles)

    @cached_property
    def wordings(self) -> list[str]:
        spec = self.spec
        fields = [*self.fields.values(), *(c for t in spec.tables.values() for c in t.values())]
        written = [w for field in fields for w in (*field.wordings, *field.columns, *field.unless)]
        written += [word for layout in self.layouts.values() for word in layout.wordings]
        written += [*self.titles, *spec.words, *spec.unless, *spec.last_line]
        written += [word for side in spec.sides for word in side]
        if spec.tables:
            written += [*lexicon.TOTALS, *lexicon.SUBTOTALS, *lexicon.CARRIED]
            written += [*lexicon.CHECKS, *lexicon.NOT_POSTED]
        return [part for each in written for part in each.split(">")]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.wordings)

    @cached_property
    def summaries(self) -> frozenset[str]:
        """The labels of its own amounts."""
        columns = (column for table in self.spec.tables.values() for column in table.values())
        labels = [w for f in self.fields.values() if f.type == "money" for w in f.labels]
        labels += [w for f in self.fields.values() if f.type == "money" for w in f.weak_labels]
        return keys_of((*labels, *(label for column in columns for label in column.rows)))


class Survey:
    def __init__(self, kind: Kind, pages: Iterable[tuple[Place, Page]]) -> None:
        self.kind = kind
        self.rows = Passage(pages, kind.vocabulary, kind.spec.date_order).rows

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Those that have headings. A table of labelled lines is in `listed`."""
        return {
            name: Follower(layout, self.kind.summaries).follow(self.rows)
            for name, layout in self.kind.layouts.items()
            if not layout.specs[layout.key].rows
        }

    @cached_property
    def taken(self) -> set[int]:
        """The rows that are a table's, so that their words label nothing."""
        items = (item for table in self.tables.values() for item in table.items)
        return {item.row.index for item in items if item.is_likely and item.block.heading}

    @cached_property
    def labelled(self) -> dict[str, list[Candidate]]:
        """By field, in reading order."""
        found = {name: self._by_labels(spec, self.rows) for name, spec in self.kind.fields.items()}
        return {name: self._plausible(name, each) for name, each in found.items()}

    @cached_property
    def ends(self) -> list[list[Candidate]]:
        """A ledger's opening balances and its closing ones, or nothing if the kind is no ledger."""
        names = {spec.unlabelled: name for name, spec in self.kind.fields.items()}
        if not names.keys() >= {"opening", "closing"}:
            return []
        ends = (self.labelled[names["opening"]], self.labelled[names["closing"]])
        return [[each for each in found if not each.crowded] for found in ends]

    def candidates(
        self, name: str, rows: Sequence[Row], strays: Container[Candidate] = ()
    ) -> list[Candidate]:
        """A field's candidates in one record's rows, without `strays` that belong to no record."""
        spec = self.kind.fields[name]
        if spec.type == "date":
            found = self._by_labels(spec, rows, anchors(rows))
        else:
            found = [each for each in within(self.labelled[name], rows) if each not in strays]
        if not any(each.evidence < Evidence.WEAK and not each.crowded for each in found):
            found += self._unlabelled(spec, rows)
        found = self._plausible(name, found)
        if name == self.kind.spec.person:
            found += self._first_names(spec, rows, found)
        return found

    def _first_names(
        self, spec: FieldSpec, rows: Sequence[Row], whole: Sequence[Candidate]
    ) -> list[Candidate]:
        """`Claim for Sam` gives no whole name, but shows that it is not the member's claim."""
        if any(each.evidence == Evidence.LABEL for each in whole):
            return []
        return [
            replace(each, fault="The document gives only a part of this name.")
            for each in self._by_labels(spec, rows)
            if each.evidence == Evidence.LABEL
            and str(each.value).isalpha()
            and not any(has_words(str(other.value), str(each.value)) for other in whole)
        ]

    def _plausible(self, name: str, found: list[Candidate]) -> list[Candidate]:
        """One word, or initials, is no person's name. A weak label's zero often fills a blank."""
        is_person = name == self.kind.spec.person
        return [
            replace(each, evidence=Evidence.GUESS)
            if each.evidence == Evidence.WEAK and each.value == 0 and not self.kind.layouts
            else each
            for each in found
            if not is_person or re.search(r"\w\w\W*[ ,]|[ ,]\W*\w\w", str(each.value))
        ]

    def in_columns(self, spec: FieldSpec, rows: Sequence[Row]) -> list[Candidate]:
        seeker = Seeker(spec, anchors(rows))
        return [
            each for row in rows if row.index not in self.taken for each in seeker.in_columns(row)
        ]

    def items(self, name: str, rows: Sequence[Row]) -> list[Item]:
        """A table's rows in one record."""
        if name in self.tables:
            first, last = rows[0].index, rows[-1].index
            return [item for item in self.tables[name].items if first <= item.row.index <= last]
        return list(self._listed(self.kind.layouts[name], rows))

    def _by_labels(
        self, spec: FieldSpec, rows: Sequence[Row], near: Sequence[date] = ()
    ) -> list[Candidate]:
        headings = {index for table in self.tables.values() for index in table.headings}
        seeker = Seeker(spec, near, headings)
        free = (row for row in rows if row.index not in self.taken)
        return sorted(
            (each for row in free for each in seeker.by_labels(row)), key=lambda c: c.spot
        )

    def _listed(self, layout: Layout, rows: Sequence[Row]) -> Iterator[Item]:
        """A row for each line that has one of the key column's `rows` as its label."""
        spec, block = layout.specs[layout.key], Block(None, is_titled=True)
        spots = set()
        sought = spec if self.kind.side else spec.but(labels=spec.rows, rows=())
        for found in self._by_labels(sought, rows):
            if found.spot in spots or (found.evidence == Evidence.GUESS and found.label is None):
                continue
            spots.add(found.spot)
            is_likely = not found.crowded and found.evidence < Evidence.GUESS
            item = Item(block, found.row, {layout.key: found}, is_likely=is_likely)
            if layout.description and found.label is not None:
                words = re.split(r"\s\s|[|:$]", found.row.text[found.label : found.start])[0]
                end = found.label + len(words)
                item.values[layout.description] = Candidate(
                    words.strip(), found.row, found.label, end
                )
            yield item

    def _unlabelled(self, spec: FieldSpec, rows: Sequence[Row]) -> Iterator[Candidate]:
        free = [row for row in rows if row.index not in self.taken]
        if spec.columns and self.kind.spec.last_line:
            column = self.in_columns(spec, rows)
            column = column[:1] if spec.take else column
            yield from (replace(each, crowded=len(column) > 1) for each in column)
        if spec.starts or spec.ends:
            near = anchors(rows)
            for row in free:
                for pair in ranges(row, days_on(row, near)):
                    is_short = len(row.spare(*row.cell_at(pair[0].start)[:2])) < 6
                    if is_short and pair[0].readings != pair[1].readings:
                        is_on_top = row.index - rows[0].index < _TOP or not any(row.within(-4))
                        evidence = Evidence.NEAR_LABEL if is_on_top else Evidence.WEAK
                        yield Candidate.of(row, pair[bool(spec.ends)], evidence)
        if spec.unlabelled == "anywhere":
            yield from _anywhere(spec, free, keys_of(self.kind.titles))
        elif spec.unlabelled == "title":
            found = _anywhere(spec, free[:_TOP], ())
            yield from (c for c in found if c.row.cell_at(c.start)[:2] == (c.start, c.end))
        elif spec.type == "name" and spec.unlabelled and free:
            yield from _parties(spec, free)


_LETTERHEAD = 3
_TOP = 12
"""The rows in which a title, or a range of dates with no label, is taken for the record's own."""


def within(candidates: Sequence[Candidate], rows: Sequence[Row]) -> list[Candidate]:
    """Those of some candidates, which are in reading order, that stand on these rows."""
    edges = rows[0].index, rows[-1].index + 1
    first, last = (bisect_left(candidates, at, key=lambda each: each.row.index) for at in edges)
    return list(candidates[first:last])


def anchors(rows: Sequence[Row]) -> list[date]:
    """The full date that a record prints most, which gives a year to those that lack one."""
    found = (day.readings[0] for row in rows for day in row.values("date"))
    days = Counter(day for day in found if isinstance(day, date))
    return [day for day, _ in days.most_common(1)]


def _anywhere(spec: FieldSpec, rows: Sequence[Row], titles: Container[str]) -> Iterator[Candidate]:
    """A choice's wording anywhere, or a value in range that stands alone or in the title."""
    for row in rows:
        if spec.choices:
            yield from (
                Candidate.of(row, e, Evidence.WEAK) for e in chosen(row.line.text, spec.choices)
            )
        for found in row.values(spec.type):
            cell = row.cell_at(found.start)
            is_alone = cell[:2] == (found.start, found.end) or any(
                hit.key in titles and hit.cell == cell and hit.spare < 2 for hit in row.hits
            )
            is_plain = row.text[found.start : found.end].isdigit() or spec.type != "number"
            if is_alone and is_plain and not spec.out_of_range(found.readings[0]):
                yield Candidate.of(row, found, Evidence.WEAK)


def _parties(spec: FieldSpec, rows: Sequence[Row]) -> list[Candidate]:
    barred = keys_of(spec.unless)
    named = [
        (name, is_sender)
        for name, is_sender in parties.addressed(rows)
        if not any(
            hit.key in barred and name.start <= hit.start < name.end for hit in name.row.labels
        )
    ]
    firms = [name for name, _ in named if parties.is_organisation(str(name.value))]
    others = [name for name, is_sender in named if not is_sender]
    people = [name for name in others if name not in firms and " " in str(name.value)]
    if spec.unlabelled == "person":
        return people
    if spec.unlabelled == "addressee":
        return people or [name for name in others if name in firms]
    # Lower down, a plain name over an address is as likely to be the addressee's.
    senders = [name for name, is_sender in named if is_sender or name.row in rows[:_LETTERHEAD]]
    return firms or list(parties.letterhead(rows)) or senders
