"""Turns a reviewer's corrections into journal entries. It needs no team and no model."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from analysts.documents import Document
from analysts.documents.masking import mask
from analysts.findings import Correction, Place, Record, addresses, pinned
from analysts.journal import Entry, Journal
from analysts.reading.gathered import Gathered, Recorded
from analysts.records import Earlier, read, split
from personas.errors import choices
from personas.findings import OTHER
from router.cases.assessment import corrections_of, gathered_of
from router.cases.records import Reviewed, Rules
from router.cases.returns import require_functions
from threads.errors import InputError

_PAGES = re.compile(
    r"(?:(?P<name>.+?),?\s+)?pages?\s+(?P<first>\d{1,6})(?:\s*[-\u2013]\s*(?P<last>\d{1,6}))?",
    re.IGNORECASE,
)


def names_pages(correction: Correction) -> bool:
    return bool(_PAGES.fullmatch(correction.field))


def entries_for(
    corrections: Sequence[Correction], journal: Journal, documents: Sequence[Document]
) -> list[Entry]:
    """Each is tried on top of those before it. One that cannot be made raises `InputError`."""
    require_functions(journal)
    teams = {rules.key: gathered_of(rules, journal) for rules in journal.all(Rules)}
    acts = journal.all(Reviewed)
    entries: list[Entry] = []
    for correction in corrections:
        replaced: list[Record] = []
        if pages := _PAGES.fullmatch(correction.field):
            places = _places(pages, documents)
            kind = "_".join(correction.value.lower().split())
            for name in _teams_with(kind, teams):
                before, after = teams[name], _resorted(teams[name], places, kind, documents)
                replaced += _replaced(before, after)
                entries += _changes(before, after)
                teams[name] = after
        else:
            owner = _owner(correction, teams)
            earlier = corrections_of(owner.declarations, acts)
            correction = pinned(correction, owner.assess(earlier)).but(edition=owner.edition)
            owner.assess([*earlier, correction])
        key = str(journal.length + len(entries))
        acts.append(Reviewed(key=key, correction=correction, replaced=tuple(replaced)))
        entries.append(acts[-1])
    return entries


def _owner(correction: Correction, teams: dict[str, Gathered]) -> Gathered:
    owners = [team for team in teams.values() if addresses(team.declarations, correction)]
    if not owners:
        name = re.split(r"[\[.]", correction.field)[0]
        known = [
            n for t in teams.values() for n in (*t.declarations.fields, *t.declarations.records)
        ]
        raise InputError(f"This case has no field `{name}`. {choices(name, known)}")
    return owners[-1]


def _places(pages: re.Match[str], documents: Sequence[Document]) -> list[Place]:
    by_name = {document.name: document for document in documents}
    if not (name := pages["name"]):
        if len(by_name) != 1:
            example = f"{next(iter(by_name), 'packet.pdf')} {pages[0]}"
            raise InputError(f"Say which of the case's files you mean, as in `{example}`.")
        (name,) = by_name
    if not (document := by_name.get(name) or by_name.get(mask(name))):
        raise InputError(f"This case has no file `{name}`. {choices(name, by_name)}")
    first, last = int(pages["first"]), int(pages["last"] or pages["first"])
    if not 1 <= first <= last <= len(document.pages):
        raise InputError(f"There is no `{pages[0]}`: {name} has pages 1 to {len(document.pages)}.")
    return [Place(document=document.name, page=number) for number in range(first, last + 1)]


def _teams_with(kind: str, teams: dict[str, Gathered]) -> list[str]:
    kinds = {
        name: [*team.declarations.records, OTHER] for name, team in teams.items() if team.packet
    }
    if not kinds:
        raise InputError("This case's pages were not sorted by kind, as its team had no `records`.")
    if not (having := [name for name, own in kinds.items() if kind in own]):
        known = dict.fromkeys(each for own in kinds.values() for each in own)
        raise InputError(f"This case has no kind `{kind}`. {choices(kind, known)}")
    return having


def _resorted(
    team: Gathered, places: Sequence[Place], kind: str, documents: Sequence[Document]
) -> Gathered:
    """Split and read again. A record with the same pages stays as it was, a model's part too."""
    assert team.packet
    kinds = team.declarations.records
    given = dict(team.packet.given) | dict.fromkeys(places, kind)
    packet = team.packet.but(
        sections=tuple(split(documents, kinds, given)),
        given=tuple(given.items()),
        # A person who has looked at a page may say that it holds no record.
        unread=tuple(p for p in team.packet.unread if p not in places or kind != OTHER),
    )
    recorded = dict(team.recorded)
    for name in (name for name in kinds if packet.of(name) != team.packet.of(name)):
        old = recorded.get(name) or Recorded(key=f"{packet.key}/{name}", sections=(), records=())
        earlier = Earlier(kinds[name], old.records, old.sections, packet.of(name))
        fresh = read(packet.of(name), documents, {name: kinds[name]}, earlier.settled)
        recorded[name] = old.but(sections=packet.of(name), records=earlier.keyed(fresh))
    return replace(team, packet=packet, recorded=recorded)


def _replaced(before: Gathered, after: Gathered) -> list[Record]:
    staying = {(record.key, record.places) for record in after.records}
    return [record for record in before.records if (record.key, record.places) not in staying]


def _changes(before: Gathered, after: Gathered) -> Iterator[Entry]:
    assert after.packet
    yield after.packet
    yield from (
        entry for kind, entry in after.recorded.items() if entry != before.recorded.get(kind)
    )
