"""Drives a held case to its next stop: an answer, a question for a person, or a failure."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace

from analysts.budget import Spending
from analysts.casework import Analyst, Casework
from analysts.documents import Document
from analysts.documents.masking import mask, mask_documents
from analysts.events import Event, Watcher
from analysts.journal import Journal, Position
from analysts.output import Shape
from analysts.tools.context import Pause
from personas.team import Persona
from router.cases import cancelling
from router.cases.acts import Amended, Cancelled
from router.cases.amending import note_changes
from router.cases.going_on import turn_for
from router.cases.outcome import as_reply
from router.cases.records import AskedOf, Case, FollowUp, Turns
from router.cases.store import Hold
from router.results import Result
from router.work import prompts
from router.work.briefing import late_note, recounted
from router.work.conversation import Conversation
from router.work.job import Job
from router.work.staff import Staff
from threads.attempts import span
from threads.errors import InputError
from threads.records import Draft, Usage
from threads.service import Meter


@dataclass(frozen=True)
class Driver:
    """New or resumed, a case is driven the same way: what is stored is found, not done again."""

    staff: Staff
    analysts: Mapping[Persona, Analyst]
    meter: Meter | None
    watcher: Watcher | None
    objects: Mapping[str, object]

    async def drive(
        self,
        held: Hold,
        documents: Sequence[Document] | None = None,
        *,
        shape: Shape | None = None,
        asked: FollowUp | None = None,
    ) -> Result:
        """`asked` is a new turn. A case that is not `running` is only being asked a question."""
        case, clock, turns = held.case, asyncio.get_running_loop().time, Turns(held.journal)
        is_work = case.status == "running"
        earlier = case.seconds if is_work and not asked else 0
        budget, started = self.staff.setup.budget, clock() - earlier
        spending = Spending(budget, self.meter, self.staff.service.cost)
        deadline = started + budget.seconds
        threads = self.staff.service.threads_of(case.id, held.lease, spending, deadline)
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
            deepest=budget.depth,
            mask=mask if case.setup.mask else None,
            watcher=self.watcher,
            objects=self.objects,
        )
        if not held.is_new:
            spent = await threads.spent()
            if asked:
                await self._stage(case, casework, asked.but(spent_before=spent))
            if not is_work:
                self._note_models(held.journal, str(turns.last))
            last = turns.get(turns.last)
            spending.carry_over(spent, exempt=last.spent_before if last else Usage())
            await held.save()
        if self.watcher:
            self.watcher(Event("case", case.id))
        about = {"gen_ai.workflow.name": case.team, "routedesk.case.id": case.id}
        try:
            with span("invoke_workflow", case.team, about), suppress(Pause):
                async with _heeding_requests(held):
                    for turn in _due(turns, case) if is_work and not asked else [turns.last]:
                        await self._answer(case, casework, shape, turn)
        except _CancelRequestedError as stopped:
            await cancelling.stop(held, threads, stopped.request)
        if is_work and (amendments := held.journal.all(Amended)):
            await note_changes(held, amendments[-1])
        seconds = earlier if spending.met_an_outage else clock() - started
        shares = self._by_analyst(threads.shares())
        held.case = held.case.but(usage=spending.usage, usage_by_analyst=shares, seconds=seconds)
        result = await held.close()
        return result if is_work else as_reply(result, held.journal)

    async def ask(self, held: Hold, message: str) -> Result:
        self.check(held.case)
        asked = turn_for(held, message, is_group=self.staff.team.entry.flow == "group")
        if held.case.status == "running":  # The message is work on the case, and no question.
            self.move_here(held)
        return await self.drive(held, asked=asked)

    def move_here(self, held: Hold) -> None:
        """Stage this router's model and budget as the case's, if it may go on with them."""
        self.check(case := held.case)
        held.case = case.but(
            setup=self.staff.setup.but(mask=case.setup.mask),
            models=tuple(dict.fromkeys([*case.models, *self.staff.model_names])),
        )

    def check(self, case: Case) -> None:
        """Refuse a case that this router may neither work on nor be asked about."""
        setup = self.staff.setup
        if (case.team, case.setup.assistants_url) != (self.staff.team.name, setup.assistants_url):
            where = case.setup.assistants_url or "the local database"
            raise InputError(
                f"{case.id} belongs to the team {case.team}, with its threads on {where}. "
                "Go on with it through `routedesk resume` or `Router.for_case`."
            )
        default = None if setup.model else self.staff.service.model_name(None)
        if default in self.staff.model_names and default not in case.models:
            raise InputError(
                f"{case.id} ran on {', '.join(case.models)}, and is not sent to {default} unasked. "
                "Choose its model with --model."
            )
        if setup.mask and not case.setup.mask:
            raise InputError(
                f"{case.id} began without masking, so its threads hold the numbers. "
                "Delete it, or start a new case."
            )

    def _note_models(self, journal: Journal, key: str) -> None:
        earlier = journal.get(AskedOf, key) or AskedOf(key=key, models=())
        models = tuple(dict.fromkeys([*earlier.models, *self.staff.model_names]))
        if models != earlier.models:
            journal.stage(earlier.but(models=models))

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
        return {name: totals[name] for name in (*names.values(), *totals) if name in totals}

    async def _stage(self, case: Case, casework: Casework, asked: FollowUp) -> None:
        """A new turn ends any work that is still open on the one before."""
        if asked.purpose != "documents":
            entry = self._job(case, casework, None, int(asked.key), None)
            asked = await Conversation(entry, case.request).placed(asked)
        casework.journal.stage(*Turns(casework.journal).interrupted(), asked)

    def _job(
        self, case: Case, casework: Casework, shape: Shape | None, turn: int, task: str | None
    ) -> Job:
        entry, schema = self.staff.team.entry, case.request.output_schema
        analyst = self.analysts[entry]
        if schema:
            analyst = replace(analyst, output=shape or Shape(schema))
        if casework.mask:
            analyst = replace(analyst, knowledge=tuple(mask_documents(analyst.knowledge)))
        task = task and casework.masked(task)
        return Job(casework, analyst, Position(turn), (entry.name,), task=task, has_goal=bool(task))

    async def _answer(self, case: Case, casework: Casework, shape: Shape | None, turn: int) -> None:
        """Have the entry persona take one turn, on the main thread."""
        turns, goal = Turns(casework.journal), case.request.goal
        asked = turns.get(turn)
        casework = replace(casework, question_turn=turn if turns.is_question(turn) else 0)
        message = asked if asked and asked.purpose != "documents" else None
        job = self._job(case, casework, shape, turn, message.text if message else goal)
        conversation, thread = Conversation(job, case.request), asked.thread if asked else 0

        async def open_main_thread() -> None:
            if message:
                await conversation.summarise(message.kept_from)
                earlier = conversation.lines()
            else:
                earlier = conversation.latest_reports() if turn or case.request.history else []
            job.conversation = (
                earlier + [message.standing] * bool(message.standing) if message else earlier
            )
            if thread != turn and (opened := turns.answer(thread)):
                job.reading.fits = not opened.in_parts  # The thread holds what it holds.
            drafts = recounted(earlier)
            if job.read_until >= 0:
                drafts.append(late_note(casework, job.read_until))
            if goal or not (message and thread):
                drafts.append(Draft.of(casework.masked(goal or prompts.DEFAULT_TASK)))
            await job.open_with(drafts, {}, f"main/{thread}" if thread else "main")
            if message:
                before, heard = turns.get(turn - 1), turns.answer(turn - 1)
                told = (
                    before.standing if thread != turn and before and heard and heard.answer else ""
                )
                said = [message.standing] * (message.standing != told) + [job.task or ""]
                await job.post(*(Draft.of(text) for text in said if text))

        await job.perform(open_main_thread)


def _due(turns: Turns, case: Case) -> list[int]:
    """The latest work and, on a retry, each earlier turn whose problems still count."""
    work = turns.work
    short = (r for r in turns.reports if r.problems and (r.parent or r.position.turn == work[0]))
    earlier = {report.position.turn for report in short} if case.attempt else set()
    return sorted({*earlier.intersection(work), work[-1]})


class _CancelRequestedError(Exception):
    def __init__(self, request: Cancelled) -> None:
        self.request = request


@asynccontextmanager
async def _heeding_requests(held: Hold) -> AsyncIterator[None]:
    """Ends the block with `_CancelRequestedError` when someone asks for that."""

    async def look(scope: asyncio.Timeout) -> Cancelled:
        request = None
        while not request:
            await asyncio.sleep(cancelling.LOOK_SECONDS)
            request = await cancelling.request_for(held)
        scope.reschedule(0)
        return request

    try:
        async with asyncio.timeout(None) as scope:
            looking = asyncio.create_task(look(scope))
            try:
                yield
            finally:
                looking.cancel()
    except TimeoutError:
        if not scope.expired():
            raise
        raise _CancelRequestedError(looking.result()) from None
