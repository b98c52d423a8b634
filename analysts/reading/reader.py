"""An analyst's own work: read the documents, in parts if need be, and write a report."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from analysts import prompts
from analysts.casework import Shortfall
from analysts.dialogue import NO_CALLS, Dialogue
from analysts.documents import Document
from analysts.documents.parts import Layout, digest_message, span_of
from analysts.findings import (
    Assessment,
    Correction,
    Finding,
    Place,
    addresses,
    describe,
    extract,
    reserved_tokens,
)
from analysts.findings.survey import Survey
from analysts.output import Shape
from analysts.reading.gathered import Found, Gathered, is_malformed, latest_edition, named
from analysts.reading.packet import Kinds
from analysts.together import together
from personas.fields import FieldSpec
from personas.findings import Declarations
from personas.team import Persona
from threads.providers.models import Request, Turn, estimate_tokens, request_tokens
from threads.records import Draft, JsonObject

DIGEST_TOKENS = 2_000
"""The most of the documents that a router reads."""
RECORDS_TOKENS = 800
"""Kept free for what an analyst is told of its records."""
MOST_OF_A_KIND = 12
PARTS_AT_ONCE = 4
SMALLEST_PART = 400
LONGEST_ANSWER = 8_000
"""The most tokens that are kept free for an answer and any tool outputs before it."""
LONGEST_LIST = 16_000
"""The most tokens of one extraction. A model's answer has a limit far below a large window."""


def flat_fields(persona: Persona) -> dict[str, FieldSpec]:
    """The fields that a model extracts from the whole file. The others are views of records."""
    return {name: spec for name, spec in persona.fields.items() if not spec.sources}


def room_for_input(dialogue: Dialogue, context: Sequence[Draft] = (), reserved: int = 0) -> int:
    """The tokens that are left beside its instructions, these messages and an answer."""
    analyst = dialogue.analyst
    turns = tuple(Turn(draft.role, draft.content) for draft in context)
    taken = request_tokens(Request(analyst.profile, turns)) + reserved
    window = analyst.model.context_window
    return max(window - _kept_free(window) - taken, SMALLEST_PART)


def _kept_free(window: int) -> int:
    return min(window // 4, LONGEST_ANSWER)


@dataclass
class Reading:
    dialogue: Dialogue
    documents: Sequence[Document]
    context: Sequence[Draft]
    """The other messages that it must be given, the task included."""
    task: str
    declarations: Declarations
    extracting: bool = True
    kinds: Kinds = field(default_factory=dict)
    """Those whose records it has read."""
    since: int = -1
    """It has read the pages up to this edition before, and is not given them again."""
    corrections: Sequence[Correction] = ()

    @cached_property
    def fields(self) -> dict[str, FieldSpec]:
        return flat_fields(self.dialogue.persona)

    @cached_property
    def layout(self) -> Layout:
        """Where a long list's answer would overflow the window, parts leave room for it."""
        analyst = self.dialogue.analyst
        sees = analyst.model.sees_images and not self.dialogue.case.mask
        plain = Layout(sees=sees, all_scans=analyst.persona.vision)
        if not any(spec.many for spec in self.fields.values()):
            return plain
        weight, answer_tokens = max(self.room / LONGEST_LIST, 1), self._survey.answer_tokens
        roomy = replace(plain, surcharge=lambda *at: int(weight * answer_tokens(*at)))
        most = self.room + _kept_free(analyst.model.context_window) + reserved_tokens(self.fields)
        parts = plain.split(self.documents, self.room)
        return plain if all(roomy.fits(part, most) for part in parts) else roomy

    @cached_property
    def _survey(self) -> Survey:
        return Survey(self.fields, self.documents)

    @cached_property
    def room(self) -> int:
        """The tokens that are left for documents."""
        reserved = reserved_tokens(self.fields) if self.fields else 0
        reserved += RECORDS_TOKENS * bool(self.kinds)
        return room_for_input(self.dialogue, self.context, reserved)

    @cached_property
    def fits(self) -> bool:
        return self.layout.fits(self.documents, self.room)

    async def opening(self, *, briefly: bool) -> list[Draft]:
        """The documents whole if they fit the window or, `briefly`, a digest's share of it."""
        if not self.documents:
            return []
        share = min(self.room // (3 if briefly else 4), DIGEST_TOKENS)
        if self.layout.fits(self.documents, share) if briefly else self.fits:
            return [await self.layout.message(self.documents)]
        return [digest_message(self.documents, share)]

    async def prepare_report(self) -> str | None:
        """Do the reading, and return what the analyst must be told before it writes its report."""
        told = []
        if self.fits:
            await self._extract(self.dialogue, self.documents)
        else:
            notes = await self._condense(await self._read_parts())
            told.append(prompts.REPORT_FROM_NOTES.format(notes=notes))
        if self.kinds:
            told.append(self.records_report())
        if self.fields or self.kinds:
            told.append(
                prompts.REPORT_FROM_FINDINGS.format(assessment=describe(self._assessment()))
            )
        return "\n\n".join(told) or None

    def records_report(self) -> str:
        """What it has read, and which of its kinds the file lacks."""
        whole = self._own_assessment()
        own = {kind: [r for r in whole.records if r.kind == kind] for kind in self.kinds}
        shown = {r.name: r for records in own.values() for r in records[:MOST_OF_A_KIND]}
        figures = tuple(figure for figure in whole.figures if figure.whose in shown)
        told = [describe(Assessment(records=tuple(shown.values()), figures=figures))]
        if more := sum(map(len, own.values())) - len(shown):
            told.append(prompts.MORE_RECORDS.format(count=more))
        if lacking := [kind for kind, records in own.items() if not records]:
            told.append(prompts.NO_RECORDS.format(kinds=" or ".join(lacking)))
        return "\n".join(filter(None, told))

    async def _extract(self, reader: Dialogue, documents: Sequence[Document]) -> None:
        """Each new attempt may ask once more, on a fresh thread, if the answer was malformed."""
        if not (self.fields and self.extracting):
            return
        self.dialogue.emit("note", f"Extracting {len(self.fields)} fields")
        findings = await self._findings(reader, documents)
        name = "extraction" if reader is self.dialogue else reader.position.steps[-1]
        for again in range(1, reader.case.attempt + 1):
            if any(map(is_malformed, findings)):
                drafts = [await self.layout.message(documents), *self.context]
                other = await self.dialogue.aside(f"{name}-again-{again}", drafts)
                findings = await self._findings(other, documents)
        pages = [(Place(document=d.name, page=p.number), p) for d in documents for p in d.pages]
        if any(map(is_malformed, findings)):
            where = named(place for place, _ in pages)
            self.dialogue.problems.append(f"The model's extraction from {where} was malformed.")
        persona, edition = reader.persona, latest_edition(reader.case.journal)
        found = Found(
            key=reader.key,
            team=persona.team.name,
            persona=persona.name,
            findings=findings,
            unread=tuple(place for place, p in pages if p.unread and not self.layout.shown(p)),
            edition=edition,
            since=self.since,
            pages=tuple(place for place, _ in pages if edition),
        )
        await reader.case.journal.put(found)

    async def _findings(
        self, reader: Dialogue, documents: Sequence[Document]
    ) -> tuple[Finding, ...]:
        async def ask(prompt: str, schema: JsonObject) -> str:
            return (await reader.ask(prompt, options=NO_CALLS, shape=Shape(schema))).text

        return tuple(await extract(self.fields, documents, ask, whole=self._survey))

    def _own_assessment(self) -> Assessment:
        """Only what it read itself, so that what it is told does not depend on who was faster."""
        persona, journal = self.dialogue.persona, self.dialogue.case.journal
        found = (each for each in journal.all(Found) if each.persona == persona.name)
        whole = Gathered.of(persona.team.name, self.declarations, found, journal)
        own = replace(whole, recorded={k: e for k, e in whole.recorded.items() if k in self.kinds})
        theirs = Declarations(fields=self.fields)
        return own.assess(c for c in self.corrections if c.edits or addresses(theirs, c))

    def _assessment(self) -> Assessment:
        """This analyst's own findings, and the figures and checks that it declares."""
        persona, whole = self.dialogue.persona, self._own_assessment()
        checks = {*persona.checks, *(name for kind in self.kinds.values() for name in kind.checks)}
        return Assessment(
            findings=tuple(each for each in whole.findings if each.field in self.fields),
            figures=tuple(each for each in whole.figures if each.name in persona.figures),
            checks=tuple(each for each in whole.checks if each.name in checks),
        )

    async def _read_parts(self) -> list[str]:
        parts = self.layout.split(self.documents, self.room)
        waiting = iter(range(1, len(parts) + 1))
        notes: dict[int, str] = {}
        causes: list[Shortfall] = []

        async def read_until_one_fails() -> None:
            while not causes and (number := next(waiting, None)):
                try:
                    notes[number] = await self._read_part(parts, number)
                except Shortfall as shortfall:
                    causes.append(shortfall)

        await together(read_until_one_fails() for _ in range(PARTS_AT_ONCE))
        in_order = [notes[number] for number in sorted(notes)]
        if unread := [part for number, part in enumerate(parts, 1) if number not in notes]:
            count = f"{len(unread)} of {len(parts)} parts went unread"
            problem = f"{count}, the first being {span_of(unread[0])}. {causes[0]}"
            raise Shortfall(problem, partial="\n\n".join(in_order))
        return in_order

    async def _read_part(self, parts: Sequence[Sequence[Document]], number: int) -> str:
        part = parts[number - 1]
        self.dialogue.emit("note", f"Reading part {number} of {len(parts)}")
        drafts = [await self.layout.message(part), *self.context]
        reader = await self.dialogue.aside(f"part-{number}-of-{len(parts)}", drafts)
        await self._extract(reader, part)
        prompt = prompts.PART.format(number=number, count=len(parts))
        answer = await reader.ask(prompt, options=NO_CALLS, quiet=True)
        notes = await reader.insist(answer, quiet=True)
        return prompts.NOTES.format(span=span_of(part), notes=notes)

    async def _condense(self, notes: list[str]) -> str:
        """Merge neighbouring notes, over and over, until they fit beside the digest."""
        level = 0
        while len(notes) > 1 and sum(map(estimate_tokens, notes)) > self.room * 3 // 4:
            level += 1
            groups = enumerate(_groups(notes, self.room))
            notes = await together(self._merge(f"notes-{level}-{n}", group) for n, group in groups)
        return "\n\n".join(notes)

    async def _merge(self, name: str, notes: list[str]) -> str:
        prompt = prompts.CONDENSE.format(task=self.task, notes="\n\n".join(notes))
        merger = await self.dialogue.aside(name, [Draft.of(prompt)])
        return await merger.insist(await merger.ask(options=NO_CALLS, quiet=True), quiet=True)


def _groups(notes: Sequence[str], room: int) -> list[list[str]]:
    """Neighbours that fit together, and at least two at a time, so that each level shrinks."""
    groups: list[list[str]] = [[]]
    used = 0
    for note in notes:
        size = estimate_tokens(note)
        if len(groups[-1]) >= 2 and used + size > room:
            groups.append([])
            used = 0
        groups[-1].append(note)
        used += size
    return groups
