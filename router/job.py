"""One persona's work on a case, and its power to delegate."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pydantic import JsonValue
from pydantic_core import to_json

from analysts.analyst import Analyst, Role
from analysts.casework import Shortfall
from analysts.documents import Document
from analysts.documents.parts import digest_message
from analysts.reading import Found, Reading
from analysts.tools.context import Pause
from personas.team import Member
from router import prompts
from router.cases.records import Report, Rules
from router.examples import Classifier
from router.results import Choice, WorkStatus
from threads.errors import ServiceError
from threads.records import Draft, Metadata, digest, new_id

DIGEST_TOKENS = 2_000
"""The most of the documents that a router reads."""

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

    # A flow sets these, and they go into the job's report.
    choice: Choice | None = None
    output: JsonValue = None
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

    async def document_messages(self) -> list[Draft]:
        """The documents whole where they fit, and otherwise a digest. A router's share is small."""
        if not self.documents:
            return []
        layout, room = self.reading.layout, self.reading.room
        if self.member.analysts:
            room = min(room // 3, DIGEST_TOKENS)
            fits = layout.fits(self.documents, room)
        else:
            fits, room = self.reading.fits, min(room // 4, DIGEST_TOKENS)
        return [
            await layout.message(self.documents) if fits else digest_message(self.documents, room)
        ]

    async def give_output(self, prompt: str | None) -> str:
        """Ask for the persona's typed output, keep it, and return it as JSON text."""
        assert self.role.output
        self.output = await self.ask_for(self.role.output, prompt)
        return to_json(self.output).decode()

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
        member = self.member.analysts[analyst]
        handed = self.task or self._request_for(member) if task is None else task
        said = " ".join((handed or "").lower().split())
        key = f"{self.key}/{digest(analyst, said, [report.answer for report in reports])[:12]}"
        link = link or {"parent_call_id": new_id("call", f"{self.case.id}/{key}")}
        asked = [prompts.LINE.format(speaker="user", text=self.task)] if self.task else []
        job = Job(
            self.case,
            self.staff.roles[member],
            key,
            (*self.path, analyst),
            staff=self.staff,
            task=handed,
            conversation=[*self.conversation, *(asked if handed != self.task else [])],
            reports=[*self.reports, *reports],
            follows_up=self.follows_up,
        )

        async def open_thread() -> None:
            if len(self.path) > self.staff.deepest:
                raise Shortfall(
                    f"Delegations may nest {self.staff.deepest} deep. Raise --max-depth to go on."
                )
            drafts = [*await job.document_messages(), *job.reading.context]
            await job.open(drafts, {"parent_thread_id": self.thread_id, **link})

        report = Report(
            key=key,
            parent=self.key,
            analyst=analyst,
            reason=reason,
            task=handed or prompts.DEFAULT_TASK,
            call_id=link["parent_call_id"],
        )
        async with self._turns[key]:
            return await job.perform(report, open_thread)

    async def perform(self, report: Report, open_thread: Callable[[], Awaitable[None]]) -> Report:
        """Run this job's flow and store its report, unless the journal has one that stands."""
        journal = self.case.journal
        stored = journal.get(Report, self.key)
        if stored and stored.stands_in(self.case.attempt):
            return stored
        report = (stored or report).but(attempt=self.case.attempt, status="working", problems=())
        self.emit("started", report.reason)
        try:
            await open_thread()
            report = report.but(thread_id=self.thread_id)
            await journal.put(report, *self._rules())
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
        await self.case.journal.put(report)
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
        """Where there is no goal, an analyst that is given no documents needs their gist."""
        if member.persona.context != "task" or not self.documents:
            return None
        if sum(len(document.text) for document in self.documents) <= DIGEST_TOKENS * 3:
            return "\n\n".join(document.text for document in self.documents).strip()
        return digest_message(self.documents, DIGEST_TOKENS).text
