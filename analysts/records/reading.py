"""Code's reading of a packet's sections, with each document that is there twice counted once."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import pairwise

from analysts.documents.model import Document, Page
from analysts.findings.model import Place, Record, from_text
from analysts.findings.names import same_name
from analysts.records.dividing import divide, is_side_by_side
from analysts.records.draft import Draft
from analysts.records.splitting import Section, numbering, pages_by_place
from analysts.records.strays import strays
from analysts.records.survey import Kind, Survey
from personas.findings import OTHER, KindSpec

_AMOUNT = re.compile(r"\d[.,]\d\d\b")
_STAMP = 8
Kept = Callable[[Record], Record | None]
"""Given what code has read, the record that stands for it from an earlier reading, if any does."""


def nothing_kept(record: Record) -> None:
    return None


def read(
    sections: Sequence[Section],
    documents: Sequence[Document],
    kinds: Mapping[str, KindSpec],
    settled: Kept = nothing_kept,
) -> list[Record]:
    """The records in the sections of these kinds."""
    fresh = (draft.record for draft in drafts(sections, documents, kinds))
    return counted_once([settled(record) or record for record in fresh], kinds)


def unsorted(sections: Sequence[Section]) -> list[Record]:
    """A record with no values for each run of pages of no known kind."""
    runs = (section.places for section in sections if section.kind == OTHER)
    return [_bare(OTHER, places) for places in runs]


def in_page_order(records: Iterable[Record], documents: Sequence[Document]) -> list[Record]:
    order = {document.name: at for at, document in enumerate(documents)}

    def start(record: Record) -> tuple[int, int]:
        first = record.places[0] if record.places else None
        return (order.get(first.document, len(order)), first.page) if first else (len(order), 0)

    return sorted(records, key=start)


def drafts(
    sections: Sequence[Section], documents: Sequence[Document], kinds: Mapping[str, KindSpec]
) -> Iterator[Draft]:
    pages = pages_by_place(documents)
    ready = {name: Kind(name, spec) for name, spec in kinds.items()}
    for section in (each for each in sections if each.kind in ready):
        own, copies = _without_copies([(place, pages[place]) for place in section.places])
        if found := _drafts(ready[section.kind], own):
            _place_the_rest(found, section.places, copies)
            yield from found


def _drafts(kind: Kind, pages: Sequence[tuple[Place, Page]]) -> list[Draft]:
    survey = Survey(kind, pages)
    if is_side_by_side(survey):
        sides = (Survey(kind.for_side(side), pages) for side in range(len(kind.spec.sides)))
        return [Draft.of(each, each.rows) for each in sides]
    records = divide(survey)
    stray = strays(survey, records)
    found = [Draft.of(survey, rows, stray) for rows in records]
    for before, draft in pairwise(found):
        _share(before, draft)
    return found


def counted_once(records: Sequence[Record], kinds: Mapping[str, KindSpec]) -> list[Record]:
    kept: list[Record] = []
    by_amounts: dict[object, list[int]] = {}
    for record in records:
        spec = kinds[record.kind]
        amount = next((f.value for f in record.values.values() if f.type == "money"), None)
        alike = by_amounts.setdefault((record.kind, amount and from_text(amount, "money")), [])
        at = next((at for at in alike if _is_copy(record, kept[at], spec)), None)
        if at is None:
            alike.append(len(kept))
            kept.append(record)
        else:
            fuller, other = sorted((kept[at], record), key=_size, reverse=True)
            kept[at] = fuller.but(copies=(*fuller.copies, *other.places, *other.copies))
    return kept


def _bare(kind: str, places: tuple[Place, ...]) -> Record:
    return Record(kind=kind, key=f"{kind}:{places[0].document}:{places[0].page}:0", places=places)


def _without_copies(
    pages: Sequence[tuple[Place, Page]],
) -> tuple[list[tuple[Place, Page]], dict[Place, Place]]:
    """The pages that are new, and for each of the others, the page that it repeats."""
    seen: dict[object, list[tuple[Place, Counter[str]]]] = {}
    copies = {}
    for place, page in pages:
        words, amounts = Counter(page.text.split()), tuple(_AMOUNT.findall(page.text))
        alike = seen.setdefault(amounts or "".join(page.text.split()), [])
        first = next((at for at, theirs in alike if _differ_by_a_stamp(words, theirs)), None)
        if first and re.search(r"\d\d", page.text):
            copies[place] = first
        else:
            alike.append((place, words))
    return [(place, page) for place, page in pages if place not in copies], copies


def _differ_by_a_stamp(one: Counter[str], other: Counter[str]) -> bool:
    """Whether one has all of the other's words, and at most a few more, such as `Second notice`."""
    fewer, more = sorted((one, other), key=Counter.total)
    return fewer <= more and (more - fewer).total() <= min(_STAMP, fewer.total() // 10)


def _share(before: Draft, draft: Draft) -> None:
    """A second account or claim in one document takes what the document prints only once."""
    first = draft.rows[0]
    starts_page = not any(first.within(-1e9))
    if starts_page and (numbering(first.line.page) or (1, 0))[0] == 1:
        return
    for name in draft.survey.kind.spec.shared:
        if not draft.candidates[name]:
            draft.candidates[name] = before.candidates[name]


def _place_the_rest(
    found: Sequence[Draft], places: Sequence[Place], copies: Mapping[Place, Place]
) -> None:
    """Every page belongs to some record: one with nothing to read, to the record before it."""
    owners = {place: draft for draft in found for place in draft.places}
    order = {place: at for at, place in enumerate(places)}
    last = found[0]
    for place in places:
        original = owners.get(copies.get(place, place))
        if place not in copies:
            last = original or last
        if place in copies and original and _draws_on(original, copies[place]):
            original.copies += (place,)
        elif place not in owners:
            last.places = tuple(sorted((*last.places, place), key=order.__getitem__))


def _draws_on(draft: Draft, place: Place) -> bool:
    rows = [each.row for found in draft.candidates.values() for each in found]
    rows += [entry.item.row for found in draft.readings.values() for entry in found[0].entries]
    return any(row.place == place for row in rows)


def _size(record: Record) -> int:
    rows = sum(map(len, record.tables.values()))
    return rows + sum(finding.status == "verified" for finding in record.values.values())


def _is_copy(record: Record, other: Record, spec: KindSpec) -> bool:
    """Both say the same, in enough values to tell one record from another."""
    if set(record.places) & set(other.places):
        return False
    agreed = set()
    for name, mine in record.values.items():
        theirs = other.values[name]
        if mine.value and theirs.value and mine.status == theirs.status == "verified":
            a, b = from_text(mine.value, mine.type), from_text(theirs.value, mine.type)
            if not (a == b or (mine.type == "name" and same_name(mine.value, theirs.value))):
                return False
            agreed.add(name)
    amounts = [_amounts(each) for each in (record, other)]
    if all(amounts) and amounts[0] != amounts[1]:
        return False
    identity = [name for name in spec.identity or spec.fields if name in agreed]
    types = {record.values[name].type for name in agreed}
    return (len(identity) > 1 and "money" in types) or bool(identity and amounts[0] and amounts[1])


def _amounts(record: Record) -> list[Decimal]:
    cells = (cell for rows in record.tables.values() for row in rows for cell in row.values())
    return sorted(Decimal(cell.value) for cell in cells if cell.type == "money" and cell.value)
