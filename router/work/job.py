"""One persona's work on a case: its reading, its report, and its power to delegate.

Code passes on its pages and whatever else it is told; no model retypes them.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from analysts.casework import FlowState, Shortfall
from analysts.dialogue import Dialogue
from analysts.documents import Document
from analysts.reading.gathered import Found, Packet, places_of
from analysts.reading.packet import Kinds, contents, read_records, sort_packet
from analysts.reading.reader import Reading, room_for_input
from analysts.tools.context import Pause, State
from personas.errors import choices
from personas.findings import Declarations
from personas.team import Persona
from router.cases.account import GOAL_SKIPPED
from router.cases.assessment import account_of, corrections_of
from router.cases.history import history_of
from router.cases.records import Report, Reviewed, Rules, Turns
from router.cases.rules import rules_to_store
from router.results import Choice, WorkStatus
from router.work import prompts
from router.work.briefing import briefing, late_note, newer_than, pages_for, question_in
from threads.errors import InputError, ServiceError
from threads.records import Draft, Metadata, digest, new_id

Flow = Callable[["Job"], Awaitable[str]]
"""Does a job, and returns its answer."""


class Declined(Exception):
    """Raised by a flow to say that the work is not for this persona, and why."""


@dataclass(kw_only=True)
class Job(Dialogue):
    """What a flow is given. It can `ask` its own model, `delegate`, and `emit` events."""

    task: str | None
    """What it was asked to do, if anything beyond what its instructions say."""
    conversation: Sequence[str] = ()
    """What was said on the main thread before the task."""
    reports: Sequence[Report] = ()
    """Earlier work that it is to build on."""
    has_goal: bool = False
    """Whether its task goes back to a person or a flow, and is not just a router's wording."""

    # A flow may set these, and they go into the job's report.
    choice: Choice | None = None
    flags: list[str] = field(default_factory=list)
    by_code: bool = False

    _visited: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    _heard: set[str] = field(default_factory=set)
    _steps: Counter[str] = field(default_factory=Counter)
    reads_to_ask: bool = False
    """Set for a team's own flow, which may leave out `read`."""
    _has_read: bool = False
    _packet: Packet | None = None

    @property
    def member(self) -> Persona:
        """Another name for `persona`."""
        return self.persona

    @property
    def is_entry(self) -> bool:
        return len(self.path) == 1

    @property
    def follows_up(self) -> bool:
        """Whether it serves a message that came after the case's first answer."""
        return self.position.turn > 0 and not self.is_late

    @property
    def is_late(self) -> bool:
        return Turns(self.case.journal).is_late(self.position.turn)

    @property
    def only_answers(self) -> bool:
        """A question about a signed case reads no values, not even those that nobody has read."""
        journal = self.case.journal
        return Turns(journal).is_question(self.position.turn) and bool(history_of(journal).standing)

    @cached_property
    def read_until(self) -> int:
        return Turns(self.case.journal).read_until(self.path, self.position.turn)

    @property
    def documents(self) -> Sequence[Document]:
        apart = self.persona.context == "task" and not self.is_entry
        return () if apart else self.case.documents

    @property
    def declarations(self) -> Declarations:
        """Its team's, as they were when the case began."""
        rules = self.case.journal.get(Rules, self.persona.team.name)
        return rules.declarations if rules else self.persona.team.declarations

    @property
    def kinds(self) -> Kinds:
        """The kinds of document that it reads."""
        own = self.persona.records
        return {kind: spec for kind, spec in self.declarations.records.items() if kind in own}

    @property
    def delegations(self) -> list[Report]:
        """Those of an earlier attempt count only once this one has come to them again."""
        attempt = self.case.attempt
        return [r for r in self._children() if r.attempt == attempt or r.key in self._visited]

    @property
    def state(self) -> State:
        return FlowState(self.case.state, self._next_step)

    def _next_step(self, *act: object) -> str:
        """The same name on every resume, for as long as the flow has been told the same."""
        self._steps[step := digest(self.key, self._after, sorted(self._heard), *act)] += 1
        return f"{step}:{self._steps[step]}"

    @cached_property
    def reading(self) -> Reading:
        mine = (self.persona.team.name, self.persona.name)
        has_findings = self.follows_up and any(
            (found.team, found.persona) == mine and found.position.turn != self.position.turn
            for found in self.case.journal.all(Found)
        )
        task = self.task or prompts.DEFAULT_TASK
        conversation = self.conversation if self.persona.context == "full" else ()
        context = briefing(self.task, conversation, self.reports)
        if self.read_until >= 0:
            context.insert(-1, late_note(self.case, self.read_until))
        acts = self.case.journal.all(Reviewed) if self.position.turn else ()
        pages = pages_for(self.persona, self.documents, self._packet, is_entry=self.is_entry)
        return Reading(
            self,
            newer_than(self.read_until, pages),
            context,
            task,
            self.declarations,
            extracting=not (has_findings or self.only_answers),
            kinds=self.kinds,
            since=self.read_until,
            corrections=corrections_of(self.declarations, acts),
        )

    async def open_with(self, drafts: Sequence[Draft], metadata: Metadata, key: str) -> None:
        """Open its thread with the documents, then these messages. A router gets a digest."""
        documents = await self.reading.opening(briefly=not self._reads_all)
        # Another window may change whether they fit, and then the stored thread will not do.
        key += "/in-parts" * self._in_parts
        if self._packet:
            key += "/sorted"
            documents = [contents(self._packet)] * bool(self.persona.analysts) + documents
        await self.open([*documents, *drafts], metadata, key)

    async def read(self) -> None:
        """Go through every page, in parts if need be, and extract its fields. A router does not."""
        if not (self.persona.analysts or self._has_read):
            self._has_read = True
            if told := await self.reading.prepare_report():
                await self.post(Draft.of(told))

    async def _before_asking(self) -> None:
        """No flow gets an answer from a model that has seen only some of the pages."""
        if self.reads_to_ask:
            await self.read()
        await self.case.journal.flush()  # The question may rest on what the flow read from `state`.

    async def delegate(
        self,
        analyst: str,
        task: str | None = None,
        *,
        reason: str = prompts.IN_ORDER,
        reports: Sequence[Report] = (),
        link: Metadata | None = None,
    ) -> Report:
        """Have an analyst work on a fresh thread. The same request is only ever paid for once.

        With no `task`, it gets this job's own. `reports` are earlier ones for it to build on.
        """
        if analyst not in self.persona.analysts:
            hint = choices(analyst, self.persona.analysts)
            raise InputError(f"{self.persona.name} has no analyst `{analyst}`. {hint}")
        has_goal = self.has_goal or bool(task and not link)
        task = task or self.task
        if not task and self.persona.analysts[analyst].context == "task":
            task = question_in(self.documents)
        said = " ".join((task or "").split())
        job = self._below(analyst, task, digest(analyst, said, [r.answer for r in reports]))
        job.reports, job.has_goal = [*self.reports, *reports], has_goal
        link = link or {"parent_call_id": new_id("call", f"{self.case.id}/{job.key}")}

        async def open_thread() -> None:
            metadata = {"parent_thread_id": self.thread_id, **link}
            await job.open_with(job.reading.context, metadata, job.key)

        # Parallel calls may ask for the same thing. The second then finds the first one's report.
        async with self._visited[job.key]:
            report = await job.perform(open_thread, reason, link["parent_call_id"])
        self._heard.add(digest(report.key, report.status, report.answer))
        return report

    async def give_floor(self, analyst: str, reason: str) -> Report:
        """Have an analyst speak on this job's own thread. What follows depends on what it says."""
        job = self._below(analyst, self.task, digest(analyst, self._after))

        async def join_thread() -> None:
            job.thread_id = self.thread_id
            await job.post(Draft.of(prompts.YOUR_TURN.format(analyst=analyst)))

        async with self._visited[job.key]:
            report = await job.perform(join_thread, reason)
        self._after = digest(job.key, report.answer)
        return report

    def _below(self, analyst: str, task: str | None, name: str) -> "Job":
        asked = [prompts.LINE.format(speaker="user", text=self.task)]
        persona = self.persona.analysts[analyst]
        if self._packet and persona.team is self.persona.team:
            # Given other pages after a second sorting, it is another piece of work.
            name = digest(name, places_of(self._packet.of(*persona.records)))
        return Job(
            self.case,
            self.case.analysts[persona],
            self.position.below(name[:12]),
            (*self.path, analyst),
            task=task and self.case.masked(task),
            conversation=[*self.conversation, *(asked if self.task not in (None, task) else [])],
            has_goal=self.has_goal,
        )

    async def perform(
        self, open_thread: Callable[[], Awaitable[None]], reason: str = "", call_id: str = ""
    ) -> Report:
        """Run this job's flow and store its report, unless the journal has one that stands."""
        journal = self.case.journal
        stored = journal.get(Report, self.key)
        if stored and stored.stands_in(self.case.attempt):
            return stored
        report = Report(
            key=self.key,
            parent=above.key if (above := self.position.parent) else None,
            analyst=self.path[-1],
            reason=stored.reason if stored else reason,
            task=self.task or prompts.DEFAULT_TASK,
            call_id=call_id,
            attempt=self.case.attempt,
        )
        self.emit("started", report.reason)
        try:
            if len(self.path) - 1 > self.case.deepest:
                raise Shortfall(
                    f"Delegations may nest {self.case.deepest} deep. Raise --max-depth to go on."
                )
            await self._sort()
            await open_thread()
            report = report.but(thread_id=self.thread_id, in_parts=self._in_parts)
            await journal.put(report)
            await self._read_records()
            answer = await self.analyst.flow(self)
            report = report.but(answer=answer, status=self._status(answer))
        except Declined as declined:
            self.problems.clear()
            report = report.but(answer=str(declined), status="declined")
        except (Shortfall, ServiceError) as error:
            answer = error.partial if isinstance(error, Shortfall) else ""
            self.problems.append(str(error))
            report = report.but(answer=answer, status=self._status(answer))
        except Pause:
            await self._finish(report.but(status="waiting"))
            raise
        return await self._finish(report)

    async def _finish(self, report: Report) -> Report:
        report = report.but(choice=self.choice, output=self.output, by_code=self.by_code)
        report = report.but(flags=tuple(self.flags), problems=tuple(self.problems))
        await self.case.journal.put(report, *self._superseded(report))
        self.emit("finished", report.status)
        vars(self).pop("reading", None)  # It refers back to this job, which would linger.
        return report

    def _superseded(self, report: Report) -> list[Report]:
        """Delegations of an earlier attempt that a flow which ran to its end no longer made."""
        if report.problems or report.status == "waiting" or not self.case.attempt:
            return []
        current = self.delegations
        return [r.but(status="superseded") for r in self._children() if r not in current]

    def _children(self) -> list[Report]:
        reports = self.case.journal.all(Report)
        return [r for r in reports if r.parent == self.key and r.status != "superseded"]

    async def _sort(self) -> None:
        """Settle which rules hold, and have the packet split by their kinds."""
        journal = self.case.journal
        if self.only_answers:
            self._packet = journal.get(Packet, self.persona.team.name)
            return
        rules = Rules.of(self.persona.team)
        if not rules.is_empty and (
            entries := rules_to_store(rules, self.persona, self.position, journal)
        ):
            await journal.put(*entries)
        kinds = self.declarations.records
        if kinds and (self.persona.analysts or self.kinds):
            self._packet = await sort_packet(self, kinds)
            if self._packet.problem and self._packet.by == self.key:
                self.problems.append(self._packet.problem)

    async def _read_records(self) -> None:
        if self._packet and not self.only_answers:
            room, retry = room_for_input(self), not self.follows_up
            self.problems += await read_records(self, self._packet, self.kinds, room, retry=retry)

    @property
    def _reads_all(self) -> bool:
        return not self.persona.analysts or self.persona.flow == "group"

    @property
    def _in_parts(self) -> bool:
        return self._reads_all and not self.reading.fits

    def account(self) -> str:
        """Code's answer for this job: what the teams at and under it have found."""
        self.by_code = True
        told = account_of(self.case.journal, {persona.team.name for persona in self.persona.walk()})
        if not (self.has_goal and self.is_entry):
            return told
        self.flags += [GOAL_SKIPPED] * (GOAL_SKIPPED not in self.flags)
        return f"{told} {GOAL_SKIPPED}"

    def _status(self, answer: str) -> WorkStatus:
        delegations = self.delegations
        if not self.problems and all(report.whole for report in delegations):
            return "completed"
        usable = answer or any(r.status in ("completed", "incomplete") for r in delegations)
        return "incomplete" if usable else "failed"
