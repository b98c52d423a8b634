"""What has been read from a case's documents, as its journal holds it, and what that comes to."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar, Self

from analysts.findings import Assessment, Correction, Finding, Place, Record, assess
from analysts.findings.arrivals import Arrival
from analysts.journal import Entry, Journal, Work
from analysts.reading.unread import discounting
from analysts.records import Section, unsorted
from personas.findings import OTHER, Declarations

_PART = re.compile(r"(?<=/part-)\d+(?=-of-(\d+)$)")
_MOST_NAMED = 8


class Found(Work):
    """What one analyst extracted from the documents, or from one part of them."""

    kind: ClassVar[str] = "findings"
    team: str
    persona: str
    findings: tuple[Finding, ...]
    unread: tuple[Place, ...] = ()
    """The pages among them that it could not read."""
    edition: int = 0
    """That of the case's latest pages at the time."""
    since: int = -1
    """It read only the pages of later editions than this."""
    pages: tuple[Place, ...] = ()
    """Which those were, once the case has late ones."""


class Edition(Entry):
    """Late documents came. Keyed by the `edition` of their pages."""

    kind: ClassVar[str] = "edition"
    outdated: tuple[Place, ...]
    """The pages that they replaced."""

    @property
    def number(self) -> int:
        return int(self.key)


def latest_edition(journal: Journal) -> int:
    return max((each.number for each in journal.all(Edition)), default=0)


def outdated_since(edition: int, editions: Iterable[Edition]) -> set[Place]:
    return {place for each in editions if each.number > edition for place in each.outdated}


class Packet(Entry):
    """A case's pages, split by one team's kinds. Keyed by the team's name."""

    kind: ClassVar[str] = "packet"
    sections: tuple[Section, ...]
    given: tuple[tuple[Place, str], ...] = ()
    """The pages whose kind a model or a person chose."""
    unread: tuple[Place, ...] = ()
    """The pages that could not be read, and so may be of any kind."""
    problem: str | None = None
    """Why the model did not choose the kinds that it was asked for."""
    by: str = ""
    """The key of the work that sorted it."""
    attempt: int = 0
    edition: int = 0

    def of(self, *kinds: str) -> tuple[Section, ...]:
        return tuple(section for section in self.sections if section.kind in kinds)

    @property
    def undecided(self) -> list[Place]:
        """The pages that show some signs of a kind, and were given none."""
        return [section.places[0] for section in self.sections if section.maybe]


class Recorded(Entry):
    """The records of one kind. Keyed by `team/kind`."""

    kind: ClassVar[str] = "records"
    sections: tuple[Section, ...]
    """What they were read from."""
    records: tuple[Record, ...]
    whole: bool = True
    """False if a model was asked about them, and gave no usable answer."""


@dataclass(frozen=True)
class Gathered:
    """All that one team has read."""

    declarations: Declarations
    found: Sequence[Found]
    packet: Packet | None
    recorded: Mapping[str, Recorded]
    """By kind."""
    editions: Sequence[Edition] = ()

    @classmethod
    def of(
        cls, team: str, declarations: Declarations, found: Iterable[Found], journal: Journal
    ) -> Self:
        packet = journal.get(Packet, team)
        stored = {kind: journal.get(Recorded, f"{team}/{kind}") for kind in declarations.records}
        return cls(
            declarations,
            [each for each in found if each.team == team],
            packet,
            {k: e for k, e in stored.items() if e and packet and e.sections == packet.of(k)},
            journal.all(Edition),
        )

    def assess(self, corrections: Iterable[Correction] = ()) -> Assessment:
        """Late findings and corrections are taken in the order in which they came."""
        events: list[tuple[int, Correction | Arrival]] = [
            *((each.number, self._arrival(each)) for each in self.editions),
            *((each.edition, each) for each in corrections),
        ]
        in_order = (event for _, event in sorted(events, key=lambda pair: pair[0]))
        assessment = assess(self.declarations, self._findings(0), in_order, self.records)
        return discounting(assessment, self.unread_kinds)

    @property
    def edition(self) -> int:
        return self.editions[-1].number if self.editions else 0

    @property
    def records(self) -> list[Record]:
        """In page order."""
        sections = self.packet.sections if self.packet else ()
        names = dict.fromkeys(place.document for each in sections for place in each.places)
        order = {name: index for index, name in enumerate(names)}
        read = (record for entry in self.recorded.values() for record in entry.records)
        return sorted(
            [*read, *unsorted(sections)],
            key=lambda record: (order[record.places[0].document], record.places[0].page),
        )

    @property
    def unread_kinds(self) -> dict[str, str]:
        """Why the records of a kind may not be all that there are."""
        kinds = self.declarations.records
        if not self.packet:
            return dict.fromkeys(kinds, "no analyst has read the documents")
        if self.packet.edition < self.edition:
            return dict.fromkeys(kinds, "no analyst has read the late documents")
        if self.packet.unread:
            return dict.fromkeys(kinds, f"{named(self.packet.unread)} went unread")
        return {kind: f"no analyst has read the {kind}" for kind in self.passed_over}

    @property
    def passed_over(self) -> dict[str, list[Place]]:
        """The pages of each kind that no analyst has read."""
        missed: dict[str, list[Place]] = {}
        for section in self.packet.sections if self.packet else ():
            if section.kind not in (*self.recorded, OTHER):
                missed.setdefault(section.kind, []).extend(section.places)
        return missed

    @property
    def flags(self) -> list[str]:
        missed = self.passed_over.items()
        return [f"No analyst read the {kind} on {named(places)}." for kind, places in missed]

    def _arrival(self, edition: Edition) -> Arrival:
        outdated = {name: set(edition.outdated) for name in self.declarations.fields}
        for found in (each for each in self.found if each.edition == edition.number):
            for name in outdated.keys() & {finding.field for finding in found.findings}:
                outdated[name].update(found.pages)
        return Arrival(self._findings(edition.number), outdated)

    def _findings(self, edition: int) -> list[Finding]:
        """An unverified stand-in, which a person can correct, marks what went unread."""
        verified = {f.field for each in self.found for f in each.findings if f.status == "verified"}
        findings: list[Finding] = []
        gaps = {}
        for found in (each for each in self.found if each.edition == edition):
            is_redone = self._was_read_again(found.persona, edition)
            findings += (f for f in found.findings if not (is_redone and is_malformed(f)))
        for persona in dict.fromkeys(found.persona for found in self.found):
            own = [found for found in self.found if found.persona == persona]
            then = [found for found in own if found.edition == edition]
            is_missed = own[-1].edition < edition == self.edition
            unread = "A late document" if is_missed else None
            if then and not self._was_read_again(persona, edition):
                unread = _unread(then, outdated_since(edition, self.editions))
            for name in (finding.field for finding in own[0].findings if unread):
                spec = self.declarations.fields.get(name)
                if spec and not spec.sources and (spec.many or is_missed or name not in verified):
                    why = f"{unread} went unread."
                    gaps[name] = Finding(field=name, status="unverified", type=spec.type, why=why)
        return [*findings, *gaps.values()]

    def _was_read_again(self, persona: str, edition: int) -> bool:
        return any(f.persona == persona and f.since < edition < f.edition for f in self.found)


def is_malformed(finding: Finding) -> bool:
    """Any other unverified finding holds the value that the model claimed."""
    return finding.status == "unverified" and finding.value is None


def _unread(found: Sequence[Found], replaced: Container[Place]) -> str | None:
    """What one persona missed. Any one reading of which it has every part is enough."""
    readings = Counter(_PART.sub("", each.key) for each in found)
    sizes = {_PART.sub("", f.key): int(part[1]) for f in found if (part := _PART.search(f.key))}
    if all(count < sizes.get(reading, 1) for reading, count in readings.items()):
        return "Part of the file"
    return named(p for each in found for p in each.unread if p not in replaced) or None


def places_of(parts: Iterable[Section | Record]) -> list[Place]:
    return [place for part in parts for place in part.places]


def named(places: Iterable[Place]) -> str:
    """Such as `a.pdf pages 1-4, a.pdf page 9, b.txt page 1`."""
    spans = list(_spans(dict.fromkeys(places)))
    more = len(spans) - _MOST_NAMED
    return ", ".join(spans[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _spans(places: Iterable[Place]) -> Iterator[str]:
    runs = groupby(enumerate(places), lambda each: (each[1].document, each[1].page - each[0]))
    for (document, _), run in runs:
        first, *rest = (place.page for _, place in run)
        yield f"{document} pages {first}-{rest[-1]}" if rest else f"{document} page {first}"
