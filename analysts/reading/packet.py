"""A packet is split by kind once for a team, and each analyst reads the records of its kinds."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence

from analysts import prompts
from analysts.casework import Shortfall
from analysts.dialogue import NO_CALLS, Dialogue
from analysts.findings import Ask, Place, Record
from analysts.findings.schema import object_in
from analysts.output import Shape
from analysts.reading.gathered import (
    Edition,
    Packet,
    Recorded,
    latest_edition,
    named,
    outdated_since,
    places_of,
)
from analysts.records import Earlier, Section, choose_kinds, read, settle, split
from personas.findings import KindSpec
from threads.errors import ServiceError
from threads.records import Draft, JsonObject, digest

Kinds = Mapping[str, KindSpec]

MOST_SECTIONS = 40


async def sort_packet(dialogue: Dialogue, kinds: Kinds) -> Packet:
    """Whoever of a team comes to the packet first splits it. The others find it stored."""
    case, team = dialogue.case, dialogue.persona.team.name
    async with case.locks[team]:
        packet = case.journal.get(Packet, team)
        is_current = packet and packet.edition == latest_edition(case.journal)
        if not (packet and is_current) or (packet.problem and packet.attempt < case.attempt):
            packet = await _sort(dialogue, kinds, packet)
            await case.journal.put(packet)
            dialogue.emit("note", f"Sorted the file into {_counted(packet.sections)}")
    return packet


async def _sort(dialogue: Dialogue, kinds: Kinds, earlier: Packet | None) -> Packet:
    """What was chosen or found unreadable stays so, for as long as the page is not replaced."""
    documents, journal, problem = dialogue.case.documents, dialogue.case.journal, None
    since = earlier.edition if earlier else -1
    gone = outdated_since(since, journal.all(Edition))
    new = {
        Place(document=d.name, page=p.number): p
        for d in documents
        for p in d.pages
        if p.edition > since
    }
    given = {place: kind for place, kind in (earlier.given if earlier else ()) if place not in gone}
    sections = await asyncio.to_thread(split, documents, kinds, given)
    if dialogue.analyst.has_model:
        asked = [s for s in sections if s.places[0] in new or (earlier and earlier.problem)]
        try:
            chosen = await choose_kinds(asked, documents, kinds, _asker(dialogue, "sorting"))
        except Shortfall as shortfall:
            pages = named(places_of(section for section in asked if section.maybe))
            problem = f"The kind of {pages} was not chosen. {shortfall}"
        else:
            if chosen:
                given = chosen | given
                sections = await asyncio.to_thread(split, documents, kinds, given)
    unread = [place for place in (earlier.unread if earlier else ()) if place not in gone]
    unread += (place for place, page in new.items() if page.unread)
    return Packet(
        key=dialogue.persona.team.name,
        sections=tuple(sections),
        given=tuple(given.items()),
        unread=tuple(unread),
        problem=problem,
        by=dialogue.key,
        attempt=dialogue.case.attempt,
        edition=latest_edition(journal),
    )


async def read_records(
    dialogue: Dialogue, packet: Packet, kinds: Kinds, room: int, *, retry: bool
) -> list[str]:
    """Store the records of these kinds, unless they are stored. Returns what fell short."""
    case = dialogue.case
    keys = {kind: f"{packet.key}/{kind}" for kind in kinds}

    def is_due(kind: str) -> bool:
        if stored := case.journal.get(Recorded, keys[kind]):
            return stored.sections != packet.of(kind) or (retry and not stored.whole)
        return bool(packet.of(kind))

    if not (due := {kind: spec for kind, spec in kinds.items() if is_due(kind)}):
        return []
    sections, problems = packet.of(*due), []
    nothing = Recorded(key="", sections=(), records=())
    stored = {kind: case.journal.get(Recorded, keys[kind]) or nothing for kind in due}
    earlier = {k: Earlier(due[k], e.records, e.sections, packet.of(k)) for k, e in stored.items()}

    def kept(record: Record) -> Record | None:
        return earlier[record.kind].settled(record) if stored[record.kind].whole else None

    new = [each for each in sections if each not in stored[each.kind].sections]
    dialogue.emit("note", f"Reading {_counted(new or sections)}")
    if dialogue.analyst.has_model:
        ask = _asker(dialogue, "reading")
        settled = await settle(sections, case.documents, due, ask, room, kept)
        records, problems = settled.records, settled.problems
    else:
        records = await asyncio.to_thread(read, sections, case.documents, due, kept)
    entries = (
        Recorded(
            key=keys[kind],
            sections=packet.of(kind),
            records=earlier[kind].keyed([record for record in records if record.kind == kind]),
            whole=not problems,
        )
        for kind in due
    )
    await case.journal.put(*entries)
    return problems


def _asker(dialogue: Dialogue, purpose: str) -> Ask:
    """Each question has a thread of its own. A new attempt repeats only those badly answered."""

    async def ask(prompt: str, schema: JsonObject) -> str:
        shape, drafts = Shape(schema), [Draft.of(dialogue.case.masked(prompt))]
        name = f"{purpose}-{digest(prompt)[:6]}"
        try:
            for again in range(dialogue.case.attempt + 1):
                aside = await dialogue.aside(f"{name}-again-{again}" if again else name, drafts)
                text = (await aside.ask(tools=(), options=NO_CALLS, shape=shape)).text
                if _is_an_answer(text, schema):
                    return text
        except ServiceError as error:
            raise Shortfall(str(error)) from None
        raise Shortfall("The model's answer was malformed.")

    return ask


def _is_an_answer(text: str, schema: JsonObject) -> bool:
    """A server that ignores the schema may leave some keys out."""
    asked, given = schema["properties"], object_in(text) or {}
    return isinstance(asked, dict) and any(key in asked for key in given)


def contents(packet: Packet) -> Draft:
    """The packet's table of contents, which is all that a router sees of the pages it sorted."""
    lines = [f"- {each.kind}: {named(each.places)}" for each in packet.sections[:MOST_SECTIONS]]
    if more := packet.sections[MOST_SECTIONS:]:
        lines.append(f"- and {_counted(more)}")
    return Draft.of(prompts.CONTENTS.format(lines="\n".join(lines)))


def _counted(sections: Sequence[Section]) -> str:
    """Such as `pay_stub (2 pages), w2 (1 page)`."""
    pages = Counter(section.kind for section in sections for _ in section.places)
    return ", ".join(f"{kind} ({n} page{'s' * (n > 1)})" for kind, n in pages.items()) or "nothing"
