"""Drives a held case to its next stop: an answer, a question for a person, or a failure."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from analysts.analyst import Analyst
from analysts.budget import Spending
from analysts.casework import Casework
from analysts.documents import Document
from analysts.documents.masking import mask, mask_documents
from analysts.events import Event, Watcher
from analysts.journal import Journal
from analysts.output import Shape
from analysts.position import FIRST, Position
from analysts.tools.context import Pause
from personas.team import Persona
from router.cases.records import Case, FollowUp, Report
from router.cases.store import HeldCase
from router.results import Result
from router.work import prompts
from router.work.briefing import recounted
from router.work.job import Job
from router.work.staff import Staff
from threads.attempts import span
from threads.records import Draft, Usage
from threads.service import Meter


@dataclass(frozen=True)
class Driver:
    """New or resumed, a case is driven the same way: what is stored is found, not done again."""

    staff: Staff
    analysts: Mapping[Persona, Analyst]
    meter: Meter | None
    watcher: Watcher | None
    objects: Mapping[str, object] = field(default_factory=dict)

    async def drive(
        self,
        held: HeldCase,
        documents: Sequence[Document] | None = None,
        *,
        shape: Shape | None = None,
        follow_up: str | None = None,
    ) -> Result:
        case, clock = held.case, asyncio.get_running_loop().time
        earlier = 0 if follow_up else case.seconds
        budget, started = case.setup.budget, clock() - earlier
        spending = Spending(budget, self.meter, self.staff.service.cost)
        deadline = started + budget.seconds
        threads = self.staff.service.threads_of(case.id, held.lease, spending, deadline)
        if self.watcher:
            self.watcher(Event("case", case.id))
        if not held.is_new:
            spent, asked = await threads.spent(), held.journal.all(FollowUp)
            if follow_up and not _repeats(follow_up, held.journal):
                asked.append(FollowUp(key=str(len(asked) + 1), text=follow_up, spent_before=spent))
                await held.journal.put(*_interrupted(held.journal), asked[-1])
            spending.carry_over(spent, exempt=asked[-1].spent_before if asked else Usage())
        if documents is None:
            documents = await held.documents()
        casework = Casework(
            id=case.id,
            attempt=case.attempt,
            threads=threads,
            journal=held.journal,
            analysts=self.analysts,
            documents=mask_documents(documents) if case.setup.mask else documents,
            settings=self.staff.settings,
            data_folder=held.lease.database.folder,
            deadline=deadline,
            deepest=self.staff.setup.budget.depth,
            mask=mask if case.setup.mask else None,
            watcher=self.watcher,
            objects=self.objects,
        )
        about = {"gen_ai.workflow.name": case.team, "routedesk.case.id": case.id}
        with span("invoke_workflow", case.team, about), suppress(Pause):
            for turn in _due_turns(held.journal, retrying=bool(case.attempt and not follow_up)):
                await self._answer(case, casework, shape, turn)
        seconds = earlier if spending.met_an_outage else clock() - started
        shares = self._by_analyst(threads.shares())
        return await held.close(usage=spending.usage, usage_by_analyst=shares, seconds=seconds)

    def _by_analyst(self, shares: Iterable[tuple[str, Usage]]) -> dict[str, Usage]:
        """A persona of another team goes by `team/name`, and one that is gone by its assistant."""
        names = {
            analyst.assistant_id: persona.name if persona.team is self.staff.team else persona.id
            for persona, analyst in self.analysts.items()
        }
        totals: dict[str, Usage] = {}
        for assistant_id, usage in shares:
            if usage.model_calls or usage.retries:
                name = names.get(assistant_id, assistant_id)
                totals[name] = totals[name] + usage if name in totals else usage
        return totals

    async def _answer(self, case: Case, casework: Casework, shape: Shape | None, turn: int) -> None:
        """Have the entry persona answer one of the case's questions, on the main thread."""
        request, analyst, masked = (
            case.request,
            self.analysts[self.staff.team.entry],
            casework.masked,
        )
        if request.output_schema:
            analyst = replace(analyst, output=shape or Shape(request.output_schema))
        if casework.mask:
            analyst = replace(analyst, knowledge=tuple(mask_documents(analyst.knowledge)))
        asked = [request.goal, *(each.text for each in casework.journal.all(FollowUp))]
        questions = [question and masked(question) for question in asked]
        earlier = [
            masked(prompts.LINE.format(speaker=s.role, text=s.content)) for s in request.history
        ]
        job = Job(
            casework,
            analyst,
            Position(turn),
            (self.staff.team.entry.name,),
            task=questions[turn],
            conversation=earlier + _earlier_turns(questions[:turn], casework.journal),
            has_goal=bool(questions[turn]),
        )

        async def open_main_thread() -> None:
            if turn and (first := casework.journal.get(Report, FIRST.key)):
                job.reading.fits = not first.in_parts  # The main thread holds what it holds.
            goal = Draft.of(questions[0] or prompts.DEFAULT_TASK)
            await job.open_with([*recounted(earlier), goal], {}, "main")
            if turn:
                await job.post(Draft.of(job.task or ""))

        await job.perform(open_main_thread)


def _due_turns(journal: Journal, *, retrying: bool) -> list[int]:
    """The latest question and, on a retry, each earlier one whose problems still count."""
    latest = len(journal.all(FollowUp))
    short = (r for r in journal.all(Report) if r.problems and (r.parent or r.position == FIRST))
    earlier = {report.position.turn for report in short} if retrying else set()
    return sorted({*earlier, latest})


def _repeats(message: str, journal: Journal) -> bool:
    """Whether this is the latest question over again, which was never answered whole."""
    asked = journal.all(FollowUp)
    answer = journal.get(Report, Position(len(asked)).key)
    return bool(asked) and asked[-1].text == message and not (answer and answer.whole)


def _interrupted(journal: Journal) -> list[Report]:
    """A new message ends any work that is still open on the one before."""
    unfinished = (r for r in journal.all(Report) if r.status in ("working", "waiting"))
    return [report.but(status="interrupted") for report in unfinished]


def _earlier_turns(questions: Sequence[str | None], journal: Journal) -> list[str]:
    """Each earlier question, the reports that it drew, and its answer."""
    lines = []
    reports = journal.all(Report)
    for number, question in enumerate(questions):
        key = Position(number).key
        answers = [r for r in reports if r.parent == key] + [r for r in reports if r.key == key]
        said = [("user", question), *((report.analyst, report.answer) for report in answers)]
        lines += [prompts.LINE.format(speaker=who, text=text) for who, text in said if text]
    return lines
