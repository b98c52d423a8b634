"""An analyst's own work: read the documents, in parts if need be, and write a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from analysts import prompts
from analysts.analyst import NO_CALLS, Analyst
from analysts.casework import Shortfall
from analysts.documents import Document
from analysts.documents.parts import Layout, digest_message, span_of
from analysts.findings import Assessment, Finding, assess, describe, extract, reserved_tokens
from analysts.journal import Entry
from analysts.output import Shape
from analysts.together import together
from threads.providers.models import Request, Turn, estimate_tokens, request_tokens
from threads.records import Draft, JsonObject

DIGEST_TOKENS = 2_000
"""The most of the documents that a router reads."""
PARTS_AT_ONCE = 4
SMALLEST_PART = 400
LONGEST_ANSWER = 8_000
"""The most tokens that are kept free for an answer and any tool outputs before it."""


class Found(Entry):
    """What one analyst extracted from the documents, or from one part of them."""

    kind: ClassVar[str] = "findings"
    team: str
    persona: str
    findings: tuple[Finding, ...]


@dataclass
class Reading:
    analyst: Analyst
    documents: Sequence[Document]
    context: Sequence[Draft]
    """The other messages that it must be given, the task included."""
    task: str
    extracting: bool = True

    @cached_property
    def layout(self) -> Layout:
        role = self.analyst.role
        sees = role.model.sees_images and not self.analyst.case.mask
        return Layout(sees=sees, all_scans=role.member.persona.vision)

    @cached_property
    def room(self) -> int:
        """The tokens that are left for documents."""
        role = self.analyst.role
        turns = tuple(Turn(draft.role, draft.content) for draft in self.context)
        taken = request_tokens(Request(role.profile, turns))
        taken += reserved_tokens(role.member.persona.fields)
        window = role.model.context_window
        return max(window - min(window // 4, LONGEST_ANSWER) - taken, SMALLEST_PART)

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
            await self._extract(self.analyst, self.documents)
        else:
            notes = await self._condense(await self._read_parts())
            told.append(prompts.REPORT_FROM_NOTES.format(notes=notes))
        if self.analyst.role.member.persona.fields:
            told.append(
                prompts.REPORT_FROM_FINDINGS.format(assessment=describe(self._assessment()))
            )
        return "\n\n".join(told) or None

    async def _extract(self, reader: Analyst, documents: Sequence[Document]) -> None:
        member = reader.role.member
        if not (member.persona.fields and self.extracting):
            return

        async def ask(prompt: str, schema: JsonObject) -> str:
            return (await reader.ask(prompt, options=NO_CALLS, shape=Shape(schema))).text

        self.analyst.emit("note", f"Extracting {len(member.persona.fields)} fields")
        findings = tuple(await extract(member.persona.fields, documents, ask, whole=self.documents))
        found = Found(key=reader.key, team=member.team.name, persona=member.name, findings=findings)
        await reader.case.journal.put(found)

    def _assessment(self) -> Assessment:
        """This analyst's own findings, and the figures and checks that it declares."""
        member = self.analyst.role.member
        persona, mine = member.persona, (member.team.name, member.name)
        found = (f for f in self.analyst.case.journal.all(Found) if (f.team, f.persona) == mine)
        whole = assess(member.team.declarations, (each for f in found for each in f.findings))
        return Assessment(
            findings=tuple(each for each in whole.findings if each.field in persona.fields),
            figures=tuple(each for each in whole.figures if each.name in persona.figures),
            checks=tuple(each for each in whole.checks if each.name in persona.checks),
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
        self.analyst.emit("note", f"Reading part {number} of {len(parts)}")
        drafts = [await self.layout.message(part), *self.context]
        reader = await self.analyst.aside(f"part-{number}-of-{len(parts)}", drafts)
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
        merger = await self.analyst.aside(name, [Draft.of(prompt)])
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
