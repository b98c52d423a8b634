"""One persona's work on a case, and its power to delegate."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from analysts.analyst import Analyst, Role
from analysts.casework import Shortfall
from analysts.documents import Document
from analysts.documents.parts import digest_message
from analysts.reading import Found, Reading
from analysts.tools.context import Pause
from personas.errors import choices
from personas.team import Member
from router import prompts
from router.cases.records import Report, Rules
from router.examples import Classifier
from router.results import Choice, WorkStatus
from threads.errors import InputError, ServiceError
from threads.records import Draft, Metadata, digest, new_id

DIGEST_TOKENS = 2_000
"""The most of the documents that a router reads."""
QUESTIONS = ("text", "stdin", "question.txt")
"""The names of documents that were typed, and so say what is wanted."""

Flow = Callable[["Job"], Awaitable[str]]
"""Does a job, and returns its answer."""


class Declined(Exception):
    """Raised by a flow to say that the work is not for this persona, and why."""


@dataclass(frozen=True)
class Staff:
    """A team made ready to work."""

    roles: Mapping[Member, Role]
    flows: Mapping[Member, Flow]
    classifiers: Mapping[Member, Classifier]
    deepest: int


@dataclass(kw_only=True)
class Job(Analyst):
    """What a flow is given. It can `ask` its own model, `delegate`, and `emit` events."""

    staff: Staff
    task: str | None
    """What it was asked to do, if anything beyond what its instructions say."""
    conversation: Sequence[str] = ()
    """What was said on the main thread before the task."""
    reports: Sequence[Report] = ()
    """Earlier work that it is to build on."""
    follows_up: bool = False
    """Whether the case has been answered before."""

    # A flow may set these, and they go into the job's report.
    choice: Choice | None = None
    flags: list[str] = field(default_factory=list)

    _turns: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    @property
    def member(self) -> Member:
        return self.role.member

    @property
    def is_entry(self) -> bool:
        return len(self.path) == 1

    @property
    def documents(self) -> Sequence[Document]:
        apart = self.member.persona.context == "task" and not self.is_entry
        return () if apart else self.case.documents

    @property
    def delegations(self) -> list[Report]:
        return [report for report in self.case.journal.all(Report) if report.parent == self.key]

    @cached_property
    def reading(self) -> Reading:
        mine = (self.member.team.name, self.member.name)
        turn = self.key.partition("/")[0]
        has_findings = self.follows_up and any(
            (found.team, found.persona) == mine and found.key.partition("/")[0] != turn
            for found in self.case.journal.all(Found)
        )
        task = self.task or prompts.DEFAULT_TASK
        return Reading(self, self.documents, self._context(), task, extracting=not has_findings)

    async def document_messages(self, *, briefly: bool = False) -> list[Draft]:
        """The documents whole where they fit, and otherwise a digest. A router's share is small."""
        if not self.documents:
            return []
        layout, room = self.reading.layout, self.reading.room
        share = min(room // 3, DIGEST_TOKENS)
        if briefly or (self.member.analysts and self.member.persona.flow != "group"):
            fits = layout.fits(self.documents, share)
        else:
            fits, share = self.reading.fits, min(room // 4, DIGEST_TOKENS)
        if fits:
            return [await layout.message(self.documents)]
        return [digest_message(self.documents, share)]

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
        if analyst not in self.member.analysts:
            hint = choices(analyst, self.member.analysts)
            raise InputError(f"{self.member.name} has no analyst `{analyst}`. {hint}")
        task = task or self.task or self._request_for(self.member.analysts[analyst])
        said = " ".join((task or "").lower().split())
        job = self._below(analyst, task, digest(analyst, said, [r.answer for r in reports]))
        job.reports = [*self.reports, *reports]
        link = link or {"parent_call_id": new_id("call", f"{self.case.id}/{job.key}")}

        async def open_thread() -> None:
            drafts = [*await job.document_messages(), *job.reading.context]
            await job.open(drafts, {"parent_thread_id": self.thread_id, **link})

        # Parallel calls may ask for the same thing. The second then finds the first one's report.
        async with self._turns[job.key]:
            return await job.perform(open_thread, reason, link["parent_call_id"])

    async def give_floor(self, analyst: str, turn: int, reason: str) -> Report:
        """Have an analyst speak on this job's own thread."""
        job = self._below(analyst, self.task, digest(analyst, turn))

        async def join_thread() -> None:
            job.thread_id = self.thread_id
            await job.post(Draft.of(prompts.YOUR_TURN.format(analyst=analyst)))

        return await job.perform(join_thread, reason)

    def _below(self, analyst: str, task: str | None, name: str) -> "Job":
        asked = [prompts.LINE.format(speaker="user", text=self.task)]
        return Job(
            self.case,
            self.staff.roles[self.member.analysts[analyst]],
            f"{self.key}/{name[:12]}",
            (*self.path, analyst),
            staff=self.staff,
            task=task and self.case.masked(task),
            conversation=[*self.conversation, *(asked if self.task not in (None, task) else [])],
            follows_up=self.follows_up,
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
            parent=self.key.rpartition("/")[0] or None,
            analyst=self.path[-1],
            reason=stored.reason if stored else reason,
            task=self.task or prompts.DEFAULT_TASK,
            call_id=call_id,
            attempt=self.case.attempt,
        )
        self.emit("started", report.reason)
        try:
            if len(self.path) - 1 > self.staff.deepest:
                raise Shortfall(
                    f"Delegations may nest {self.staff.deepest} deep. Raise --max-depth to go on."
                )
            await open_thread()
            report = report.but(thread_id=self.thread_id)
            await journal.put_behind(report, *self._rules())
            answer = await self.staff.flows[self.member](self)
            report = report.but(answer=answer, status=self._status(answer, fell_short=False))
        except Declined as declined:
            report = report.but(answer=str(declined), status="declined")
        except (Shortfall, ServiceError) as error:
            answer = error.partial if isinstance(error, Shortfall) else ""
            status = self._status(answer, fell_short=True)
            report = report.but(answer=answer, status=status, problems=(str(error),))
        except Pause:
            await self._finish(report.but(status="waiting"))
            raise
        return await self._finish(report)

    async def _finish(self, report: Report) -> Report:
        report = report.but(choice=self.choice, output=self.output, flags=tuple(self.flags))
        await self.case.journal.put_behind(report)
        self.emit("finished", report.status)
        return report

    def _status(self, answer: str, *, fell_short: bool) -> WorkStatus:
        delegations = self.delegations
        if not fell_short and all(report.whole for report in delegations):
            return "completed"
        usable = answer or any(r.status in ("completed", "incomplete") for r in delegations)
        return "incomplete" if usable else "failed"

    def _rules(self) -> list[Rules]:
        team = self.member.team
        is_plain = team.review == "on_flags" and not any(vars(team.declarations).values())
        if is_plain or self.case.journal.get(Rules, team.name):
            return []
        return [Rules(key=team.name, declarations=team.declarations, review=team.review)]

    def _context(self) -> list[Draft]:
        """All but the documents. The task comes last, so that the rest is a stable prefix."""
        drafts = []
        if self.conversation and self.member.persona.context == "full":
            text = prompts.CONVERSATION.format(lines="\n\n".join(self.conversation))
            drafts.append(Draft.of(text, shared="conversation"))
        if self.reports:
            told = (prompts.REPORT.format(analyst=r.analyst, answer=r.answer) for r in self.reports)
            drafts.append(Draft.of(prompts.EARLIER_REPORTS.format(reports="\n\n".join(told))))
        task = prompts.TASK.format(task=self.task) if self.task else prompts.DEFAULT_TASK
        return [*drafts, Draft.of(task)]

    def _request_for(self, member: Member) -> str | None:
        """With no goal, an analyst that is given no documents needs the question, or their gist."""
        if member.persona.context != "task" or not self.documents:
            return None
        asking = [each for each in self.documents if each.name in QUESTIONS] or self.documents
        if sum(len(document.text) for document in asking) <= DIGEST_TOKENS * 3:
            return "\n\n".join(document.text for document in asking).strip()
        return digest_message(asking, DIGEST_TOKENS).text
