"""Sorts a packet's pages by kind. Only what is on a page counts, not which file it is in."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from analysts.documents.model import Document, Page
from analysts.findings.model import Place
from analysts.findings.names import fold
from analysts.records.candidates import Evidence
from analysts.records.items import Item
from analysts.records.passage import Passage, Row
from analysts.records.survey import Kind, Survey
from analysts.records.wording import Vocabulary, keys_of
from personas.findings import OTHER, KindSpec
from threads.records import Value

_NUMBERED = re.compile(
    r"(?i)\b(?:page|pg|p)[.:]? *(\d{1,3})(?: *(?:of|/) *(\d{1,3}))?(?=\s\s|\s*$|\s\W)", re.M
)
_EDGE_LINES = 8
_TITLE = 3
_ENOUGH = 5
_WORTH_ASKING = 3
_LONGEST_SAMPLE = 20_000


class Section(Value):
    """Pages in a row that are of one kind. They may hold several records."""

    kind: str
    places: tuple[Place, ...]
    maybe: tuple[str, ...] = ()
    """The kinds of which pages of no known kind show some signs."""
    editions: tuple[int, ...] = ()
    """Each page's, if any came late. A page that was replaced makes it another section."""


def split(
    documents: Sequence[Document],
    kinds: Mapping[str, KindSpec],
    given: Mapping[Place, str] | None = None,
) -> list[Section]:
    """`given` are the pages whose kind a person or a model has chosen."""
    ready = [Kind(name, spec) for name, spec in kinds.items()]
    vocabulary = Vocabulary(wording for kind in ready for wording in kind.wordings)
    sections: list[tuple[str, list[_Sorted]]] = []
    for document in documents:
        for page in document.pages:
            sheet = _Sorted(
                Place(document=document.name, page=page.number), page, ready, vocabulary
            )
            name, run = sections[-1] if sections else (OTHER, [])
            is_new_file = page is document.pages[0]
            # A text file or a sheet is whole by itself, where a scan may be one page of several.
            is_apart = not run or (is_new_file and not (page.spans and run[-1].page.spans))
            kind = (given or {}).get(sheet.place) or sheet.kind(None if is_apart else (name, run))
            if not is_apart and name == OTHER != kind and (cover := sheet.covers(run, given or {})):
                del run[-len(cover) :]
                sections.append((kind, cover))
            elif is_apart or kind != name or sheet.number == 1 or (kind == OTHER and sheet.maybe):
                sections.append((kind, []))
            sections[-1][1].append(sheet)
            sheet.forget()
    return [
        Section(
            kind=kind,
            places=tuple(sheet.place for sheet in run),
            maybe=run[0].maybe if kind == OTHER and run[0].place not in (given or {}) else (),
            editions=editions if any(editions := tuple(s.page.edition for s in run)) else (),
        )
        for kind, run in sections
        if run
    ]


def pages_by_place(documents: Sequence[Document]) -> dict[Place, Page]:
    return {Place(document=d.name, page=page.number): page for d in documents for page in d.pages}


def pages_of(documents: Sequence[Document], sections: Sequence[Section]) -> list[Document]:
    """Just these sections' pages, as a model is shown them."""
    wanted = {(place.document, place.page) for section in sections for place in section.places}
    kept = (
        each.but(pages=tuple(_compact(p) for p in each.pages if (each.name, p.number) in wanted))
        for each in documents
    )
    return [document for document in kept if document.pages]


def compact(text: str) -> str:
    """With a mark between cells in place of the spaces that line them up."""
    return re.sub(r"(?<=\S) {2,}(?=[^\s|])", " | ", re.sub(r"(?m)^ +(?!\|)", "", text))


def _compact(page: Page) -> Page:
    return page.but(text=compact(page.text), spans=(), unsure=()) if page.spans else page


def numbering(page: Page) -> tuple[int, int | None] | None:
    """The number that a page gives itself, and of how many."""
    lines = [line for line in page.text.split("\n") if line.strip()]
    for line in (*lines[:_EDGE_LINES], *lines[-_EDGE_LINES:]):
        for found in _NUMBERED.finditer(line):
            if not re.search(r"(?i)\b(?:on|see|from|to) $", line[: found.start()]):
                return int(found[1]), int(found[2]) if found[2] else None
    return None


@dataclass(eq=False)
class _Sorted:
    """One page, and what speaks for each kind."""

    place: Place
    page: Page
    kinds: Sequence[Kind]
    vocabulary: Vocabulary
    maybe: tuple[str, ...] = ()

    @cached_property
    def numbering(self) -> tuple[int, int | None] | None:
        return numbering(self.page)

    @property
    def number(self) -> int | None:
        return self.numbering[0] if self.numbering else None

    @cached_property
    def margins(self) -> set[str]:
        """The cells at its top and bottom, which the pages of one document tend to repeat."""
        lines = [line for line in self.page.text.split("\n") if line.strip()]
        cells = (cell for line in (*lines[:4], *lines[-3:]) for cell in re.split(r"\s\s+", line))
        return {text for cell in cells if len(text := fold(_NUMBERED.sub("", cell))) >= 10}

    @cached_property
    def _sample(self) -> list[tuple[Place, Page]]:
        text = self.page.text
        is_long = len(text) > _LONGEST_SAMPLE and not self.page.spans
        ends = f"{text[: _LONGEST_SAMPLE // 2]}\n{text[-_LONGEST_SAMPLE // 2 :]}"
        return [(self.place, self.page.but(text=ends) if is_long else self.page)]

    @cached_property
    def _rows(self) -> list[Row]:
        return Passage(self._sample, self.vocabulary).rows

    def forget(self) -> None:
        vars(self).pop("_rows", None)

    def kind(self, before: "tuple[str, list[_Sorted]] | None") -> str:
        name, run = before or (OTHER, [])
        is_open = name != OTHER
        if is_open and self._is_numbered_after(run[-1]):
            return name
        hinted = sorted(self.kinds, key=self._hint, reverse=True)
        if hinted and hinted[0].name == name and self._hint(hinted[0]) >= _ENOUGH + _TITLE:
            return name
        scores = {kind.name: self._score(kind) for kind in hinted[:3] if self._hint(kind) >= 2}
        best = max(scores, key=lambda each: (scores[each], each == name), default=OTHER)
        if scores.get(best, 0) >= _ENOUGH:
            return best
        if is_open and self.number != 1 and self._goes_on(name, run, scores.get(name, 0)):
            return name
        self.maybe = tuple(each for each, score in scores.items() if score >= _WORTH_ASKING)
        return OTHER

    def covers(self, run: Sequence["_Sorted"], given: Container[Place]) -> list["_Sorted"]:
        """The pages of no known kind just before it that its numbering claims."""
        claimed: list[_Sorted] = []
        last = self
        for sheet in reversed(run):
            if sheet.place in given or not last._is_numbered_after(sheet):
                break
            claimed.insert(0, last := sheet)
        return claimed

    def _is_numbered_after(self, last: "_Sorted") -> bool:
        if not (self.numbering and last.numbering):
            return False
        (number, count), (previous, total) = self.numbering, last.numbering
        return count == total and (number == previous + 1 or (number > previous and bool(count)))

    def _goes_on(self, name: str, run: Sequence["_Sorted"], score: float) -> bool:
        last = run[-1]
        if self.page.unread or not self.page.text.strip():
            return not self.page.unread and not self.page.scanned
        if self.numbering:
            return not last.numbering or self.numbering[0] > last.numbering[0]
        if last.numbering and last.numbering[1]:
            has_more = last.numbering[0] < last.numbering[1]
            return has_more and bool(score or self._has_rows(name) or self._is_headed_by(run[0]))
        is_alike = self.margins & (last.margins | run[0].margins) or self._is_headed_by(run[0])
        return bool(is_alike) or self._has_rows(name)

    def _is_headed_by(self, first: "_Sorted") -> bool:
        """Whether a running head repeats the first page's long number or dates, and more of it."""
        whole = fold(first.page.text)
        for row in self._rows[:2]:
            # The label before a number may be shortened there.
            cells = {re.sub(r"^\D+(?=\d{8})", "", fold(row.said(cell))) for cell in row.cells}
            repeated = [text for text in cells if len(text) >= 8 and text in whole]
            if len(repeated) > 1 and any(sum(map(str.isdigit, text)) >= 8 for text in repeated):
                return True
        return False

    def _has_rows(self, name: str) -> bool:
        """Whether it looks like more of a table of the kind before."""
        rows = [row for row in self._rows if row.amounts and len(row.cells) > 1]
        has_table = any(kind.name == name and kind.spec.tables for kind in self.kinds)
        return has_table and 3 * len(rows) >= len(self._rows) and rows[0].index < _EDGE_LINES

    def _said(self, labels: Sequence[str], *, spare: int = 3) -> Iterator[str]:
        keys = keys_of(tuple(label.rpartition(">")[2] for label in labels))
        return (
            h.key for row in self._rows for h in row.labels if h.key in keys and h.spare <= spare
        )

    def _signs(self, kind: Kind) -> float:
        """What its title and its typical words say."""
        titles = keys_of(kind.titles)
        is_titled = any(
            hit.key in titles
            and hit.spare <= (4 if row.index < 3 else 1)
            and "of" not in hit.before
            and not (row.is_in_sentence(hit) or (hit.before and row.amounts))
            for row in self._rows
            for hit in row.hits
        )
        barred = len(set(self._said(kind.spec.unless, spare=1)))
        return _TITLE * is_titled + min(len(set(self._said(kind.spec.words))), 4) / 2 - 5 * barred

    def _hint(self, kind: Kind) -> float:
        """A quick count of labels, which says whether the page is worth a survey."""
        fields = sum(any(self._said(spec.wordings)) for spec in kind.fields.values())
        tables = sum(len(set(self._said(t.wordings, spare=0))) > 1 for t in kind.layouts.values())
        return self._signs(kind) + fields + 2 * tables

    def _score(self, kind: Kind) -> float:
        """Labels count only where they lead to a value, as they do not in a letter about them."""
        survey = Survey(kind, self._sample)
        found = {
            name
            for name, candidates in survey.labelled.items()
            if any(each.evidence < Evidence.GUESS for each in candidates)
        }
        weights = (
            (2 if spec.type == "money" else 1) / (1 + spec.optional)
            for name, spec in kind.fields.items()
            if name in found
        )
        score = sum(weights)
        for name, layout in kind.layouts.items():
            items = survey.items(name, survey.rows) if survey.rows else []
            headed = [item for item in items if item.block.heading or item.block.is_titled]
            is_ledger = layout.signed and any(
                i.balance or i.direction or _is_out(i) for i in headed
            )
            score += _ENOUGH if is_ledger and len(headed) > 1 else min(len(headed), 2)
        if kind.required and found >= set(kind.required) and len(kind.required) > 1:
            score = max(score, _ENOUGH)
        return score + self._signs(kind) if score else min(self._signs(kind), _ENOUGH - 1)


def _is_out(item: Item) -> bool:
    return any(str(each.value).startswith("-") for each in item.values.values())
