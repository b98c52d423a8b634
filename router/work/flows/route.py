"""The default flow. A router chooses analysts, by examples or by its model, and sums up their
reports. A persona with no analysts reads, uses its tools, and reports.
"""

import asyncio
from collections.abc import Collection, Sequence
from functools import cache
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import from_json, to_json

from analysts.casework import Shortfall
from analysts.dialogue import FREE, MUST_CALL, NO_CALLS
from analysts.documents import Document
from analysts.findings import describe
from analysts.loop import Answer, Calls
from analysts.prompts import NO_RECORDS
from analysts.reading.gathered import Found, Packet
from analysts.together import together
from analysts.tools.context import ToolContext
from analysts.tools.declaration import Tool, json_schema, parse_arguments
from personas.team import Persona
from router.cases.outcome import assessment_of
from router.cases.records import Ranked, Report, Rules, Turns
from router.examples import Classifier
from router.results import Choice, RunnerUp
from router.work import prompts
from router.work.flows.wishes import Wishes, wishes_in
from router.work.job import Declined, Job
from threads.records import JsonObject, Metadata, RunOptions, ToolCall, ToolSpec

PREFIX = "run_analyst_"
REPEATS = 3
"""The repeat of one delegation that ends the router's work. A new attempt allows as many again."""
ROUNDS = 6
"""How often a router's model may go back to one analyst, whatever the words of its task."""
SHORTLIST = 8
MOST_TOOLS = 128
REMINDERS = 2
UNLIKE_ALL = "The input is unlike the examples of every analyst."
NONE_WANTED = "The user has turned down every analyst."


async def route(job: Job, classifier: Classifier | None = None) -> str:
    """A router's default flow: choose among its analysts, delegate, and sum up."""
    dispatcher, routing = Dispatcher(job), job.persona.routing
    names = list(job.persona.analysts)
    is_question = job.is_entry and job.follows_up
    to_all = routing == "all" or not job.analyst.has_model
    wishes = Wishes() if job.is_late or (to_all and not is_question) else _wishes(job)
    wanted = list(wishes.wanted)
    if wanted and is_question and job.analyst.has_model and routing != "examples":
        # The router's model words the task of a follow-up. Code steps in if it passes anyone over.
        answer = await _follow_up(job, dispatcher, classifier)
        asked = {report.analyst for report in job.delegations}
        if not (wanted := [name for name in wanted if name not in asked]):
            return answer
    if wanted:
        job.choice = Choice(method="name")
        return await dispatcher.assign(wanted, prompts.BY_NAME)
    if is_question:
        return await _follow_up(job, dispatcher, classifier)
    if to_all:
        job.choice = Choice(method="all")
        return await dispatcher.assign(names, prompts.BY_RULE)
    if job.is_late and (engaged := _engaged(job)):
        others = names if routing in ("auto", "model") and len(names) <= SHORTLIST else ()
        return await dispatcher.assign(engaged, prompts.AS_BEFORE, may_call=others)
    if not (names := [name for name in names if name not in wishes.unwanted]):
        raise Declined(NONE_WANTED)
    if routing == "in_order":
        job.choice = Choice(method="in_order")
        return await dispatcher.assign(names[:1], prompts.IN_ORDER)

    ranked = await _rank(job, classifier)
    likeliest = [name for name, _ in ranked.scores] if ranked else []
    shortlist = [name for name in likeliest if name in names] or names
    if ranked and not ranked.fits:
        job.choice = _choice("examples", ranked, None)
        raise Declined(UNLIKE_ALL)
    is_sure = ranked and ranked.confident and shortlist[0] == likeliest[0] and not wishes.is_unclear
    if ranked and (is_sure or routing == "examples"):
        job.choice = _choice("examples", ranked, shortlist[0])
        others = shortlist if routing == "auto" else ()
        return await dispatcher.assign(shortlist[:1], prompts.BY_EXAMPLES, may_call=others)
    try:
        return await _let_model_choose(job, dispatcher, shortlist)
    finally:
        job.choice = _choice("model", ranked, next((r.analyst for r in job.delegations), None))


def _wishes(job: Job) -> Wishes:
    """From the user's own goal or message. A task that a model worded may echo a document."""
    asked = Turns(job.case.journal).answer(job.position.turn)
    is_users = asked and asked.task != prompts.DEFAULT_TASK
    return wishes_in(asked.task, job.persona) if asked and is_users else Wishes()


async def _rank(job: Job, classifier: Classifier | None) -> Ranked | None:
    """The likeliest analysts by their examples, if this router has a classifier and some text."""
    if (stored := job.case.journal.get(Ranked, job.key)) or not classifier:
        return stored
    text = text_of(job.documents)
    if not text.strip() or (job.is_entry and job.follows_up):
        text = job.task or ""
    if not text.strip():
        return None
    ranking = await asyncio.to_thread(classifier.choose, text)
    # An analyst with no examples would be passed over unfairly, so then the model has the say.
    fair = job.persona.routing == "examples" or job.persona.has_examples_for_all
    ranked = Ranked(
        key=job.key,
        scores=ranking.scores[: SHORTLIST if fair else MOST_TOOLS - len(job.analyst.tools) - 1],
        confident=ranking.confident and fair,
        fits=ranking.fits or not fair,
    )
    await job.case.journal.put(ranked)
    return ranked


def _engaged(job: Job) -> list[str]:
    """The analysts who took the case before, and those whose kinds of document it holds."""
    journal, turn = job.case.journal, job.position.turn
    packet = journal.get(Packet, job.persona.team.name)

    def is_engaged(name: str, analyst: Persona) -> bool:
        earlier = Turns(journal).at((*job.path, name))
        took = any(
            r.position.turn < turn and r.status not in ("declined", "superseded") for r in earlier
        )
        has_read = any(
            (f.team, f.persona) == (analyst.team.name, analyst.name) and f.position.turn < turn
            for f in journal.all(Found)
        )
        is_own = analyst.team is job.persona.team
        return took or has_read or bool(packet and is_own and packet.of(*analyst.records))

    return [name for name, analyst in job.persona.analysts.items() if is_engaged(name, analyst)]


def text_of(documents: Sequence[Document]) -> str:
    """What examples are compared with."""
    return "\n\n".join(document.text for document in documents)


async def _let_model_choose(job: Job, dispatcher: "Dispatcher", offered: Sequence[str]) -> str:
    """Some servers ignore `tool_choice`, so a router that only talks is asked again."""
    prompt = None
    for _ in range(1 + REMINDERS):
        answer = await dispatcher.ask(prompt, offered, MUST_CALL)
        if answer.settled_by or any(report.status != "declined" for report in job.delegations):
            return dispatcher.conclude(answer)
        if job.delegations:
            raise Declined(answer.text)
        tools = ", ".join([*(PREFIX + name for name in offered), NO_FIT.spec.name])
        prompt = prompts.MUST_DELEGATE.format(tools=tools)
    raise Shortfall(
        f"The router answered {1 + REMINDERS} times without delegating. "
        "Check that its model can call tools, or choose another with --model."
    )


async def _follow_up(job: Job, dispatcher: "Dispatcher", classifier: Classifier | None) -> str:
    """The router may answer from the reports that it has, or delegate again."""
    offered = list(job.persona.analysts)
    if len(offered) + len(job.analyst.tools) >= MOST_TOOLS:
        ranked = await _rank(job, classifier)
        offered = [name for name, _ in ranked.scores] if ranked else []
    return (await dispatcher.ask(None, offered, FREE)).text


def _choice(
    method: Literal["examples", "model"], ranked: Ranked | None, chosen: str | None
) -> Choice:
    scores = dict(ranked.scores if ranked else ())
    confidence = scores.pop(chosen, None) if chosen else None
    runners_up = [RunnerUp(analyst=name, confidence=score) for name, score in scores.items()]
    return Choice(method=method, confidence=confidence, runners_up=tuple(runners_up[:3]))


async def analyse(job: Job) -> str:
    if _is_left_to_code(job):
        return await _report_records(job)
    await job.read()
    tools = [*job.analyst.tools, *[DECLINE] * _may_decline(job)]
    if job.analyst.output and not tools:
        return await job.give_output()
    answer = await job.ask(tools=tools, settle=refusal_in)
    if answer.settled_by:
        raise Declined(answer.text)
    return await job.insist(answer)


def _may_decline(job: Job) -> bool:
    """One who has taken a case takes its late documents too."""
    return job.persona.may_decline and job.read_until < 0


def _is_left_to_code(job: Job) -> bool:
    """With `summary: false`, records are the whole report, unless something more is asked for."""
    persona = job.persona
    owes = persona.must_use or persona.must_write
    has_no_news = job.read_until >= 0 and not (job.reading.documents or job.reading.fields)
    if has_no_news and job.kinds and not (job.is_entry or job.analyst.output or owes):
        return True
    is_asked = job.has_goal or job.reading.fields or job.analyst.output or owes
    return not job.analyst.has_model or bool(job.kinds and not (persona.summary or is_asked))


async def _report_records(job: Job) -> str:
    if _may_decline(job) and not job.reading.documents:
        raise Declined(NO_RECORDS.format(kinds=" or ".join(job.kinds)))
    if job.persona is job.persona.team.entry or job.is_entry:
        return await job.say(job.account())
    return await job.say(job.reading.records_report())


class _Delegating(BaseModel):
    model_config = ConfigDict(extra="forbid")
    reason: str = Field(description=prompts.REASON)
    task: str = Field(description=prompts.TASK_ARGUMENT)


class _Refusing(BaseModel):
    model_config = ConfigDict(extra="forbid")
    reason: str = Field(description=prompts.WHY_NOT)


@cache
def _parameters(model: type[BaseModel]) -> JsonObject:
    return json_schema(model)


@cache
def _spec(name: str, description: str, model: type[BaseModel]) -> ToolSpec:
    return ToolSpec(name=name, description=description, parameters=_parameters(model), strict=True)


def analyst_spec(name: str, analyst: Persona) -> ToolSpec:
    return _spec(PREFIX + name, analyst.description[:1000], _Delegating)


def _refusal(name: str, description: str) -> Tool:
    async def run(context: ToolContext, raw: str) -> str:
        parse_arguments(_Refusing, raw)
        return prompts.NOTED

    return Tool(_spec(name, description, _Refusing), run, repeatable=True)


NO_FIT = _refusal("no_analyst_fits", prompts.NO_FIT)
DECLINE = _refusal("decline", prompts.DECLINE)


def refusal_in(calls: Calls) -> str | None:
    """The reason given, if one of these calls turns the work down."""
    names = (NO_FIT.spec.name, DECLINE.spec.name)
    for call in calls:
        if call.name in names and call.output == prompts.NOTED:
            return str(from_json(call.arguments)["reason"])
    return None


class Dispatcher:
    """Delegates for one router's job, whether its model chooses or code does."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._asked: dict[str, list[str]] = {}
        self._round = 0
        self._rounds_with: dict[str, set[int]] = {}

    async def send(
        self, name: str, reason: str, task: str | None = None, link: Metadata | None = None
    ) -> list[Report]:
        """Delegate and, for as long as analysts decline, try the next who has not been tried."""
        job, analysts = self._job, self._job.persona.analysts
        reports = [await job.delegate(name, task, reason=reason, link=link)]
        in_order = job.persona.routing == "in_order"
        to_all = job.persona.routing == "all" or not job.analyst.has_model
        if not to_all and (in_order or analysts[name].may_decline):
            for other in (other for other in analysts if other != name):
                if reports[-1].status != "declined":
                    break
                reports.append(await job.delegate(other, task, link=link))
        return reports

    async def assign(
        self, names: Sequence[str], reason: str, may_call: Collection[str] = ()
    ) -> str:
        """Send the work to each of the analysts that code has chosen, and sum up."""
        sent = await together(self.send(name, reason) for name in names)
        return await self.sum_up([report for reports in sent for report in reports], may_call)

    async def sum_up(self, reports: Sequence[Report], may_call: Collection[str] = ()) -> str:
        """Record delegations that code made as the router's own calls, and let it answer."""
        calls = [
            ToolCall(
                id=report.call_id,
                name=PREFIX + report.analyst,
                arguments=to_json({"reason": report.reason, "task": report.task}).decode(),
                output=self._told(report),
            )
            for report in reports
        ]
        offered = {*may_call, *(report.analyst for report in reports)}
        options = FREE if may_call or self._job.analyst.tools else NO_CALLS
        return self.conclude(await self.ask(None, offered, options, calls))

    async def ask(
        self, prompt: str | None, offered: Collection[str], options: RunOptions, calls: Calls = ()
    ) -> Answer:
        job = self._job
        tools = [self._tool(name) for name in job.persona.analysts if name in offered]
        return await job.ask(
            prompt,
            tools=[*tools, NO_FIT, *job.analyst.tools],
            options=options,
            calls=calls,
            settle=self._settle,
            remark=self._end_round,
        )

    def conclude(self, answer: Answer) -> str:
        """The answer, unless nobody took the work."""
        job = self._job
        asked = {PREFIX + report.analyst for report in job.delegations}
        for name in dict.fromkeys(call.name for call in answer.dropped if call.name not in asked):
            if name.removeprefix(PREFIX) in job.persona.analysts:
                job.flags.append(f"The call to {name} was malformed, and was not made again.")
        taken = any(report.status != "declined" for report in job.delegations)
        if answer.settled_by and not taken:
            raise Declined(answer.text)
        return answer.text

    def _tool(self, name: str) -> Tool:
        async def run(context: ToolContext, raw: str) -> str:
            given = vars(parse_arguments(_Delegating, raw))
            rounds = self._rounds_with.setdefault(name, set())
            rounds.add(self._round)
            if len(rounds) > (most := ROUNDS * (self._job.case.attempt + 1)):
                raise Shortfall(
                    f"The router went back to {name} {most} times, and never summed up."
                )
            link = {"parent_run_id": context.run_id, "parent_call_id": context.call_id}
            reports = await self.send(name, given["reason"], given["task"].strip() or None, link)
            askers = self._asked.setdefault(reports[0].key, [])
            askers += [context.call_id] * (context.call_id not in askers)
            if (repeat := askers.index(context.call_id)) >= REPEATS * (self._job.case.attempt + 1):
                raise Shortfall(f"The router kept repeating its delegation to {name}.")
            return prompts.REPEATED * bool(repeat) + "\n\n".join(map(self._told, reports))

        return Tool(analyst_spec(name, self._job.persona.analysts[name]), run, repeatable=True)

    def _settle(self, calls: Calls) -> str | None:
        """The router's model has nothing to add if nobody took the work, or with no summary."""
        job = self._job
        reports = job.delegations
        taken = [report for report in reports if report.status != "declined"]
        if not taken:
            no_one_left = len(reports) >= len(job.persona.analysts)
            if reports and (no_one_left or job.persona.routing == "examples"):
                return "\n".join(map(self._told, reports))
            return refusal_in(calls)
        if not job.analyst.has_model:
            return job.account()
        if job.persona.summary:
            return None
        shown = taken[-1:] if job.persona.flow == "sequence" else taken
        return "\n\n".join(report.answer for report in shown if report.answer)

    def _told(self, report: Report) -> str:
        """A report as its router reads it. One with no summary gives what its analysts wrote."""
        facts = {"analyst": report.analyst, "answer": report.answer, "status": report.status}
        if report.whole:
            return (prompts.DECLINED if report.status == "declined" else prompts.REPORT).format(
                **facts
            )
        below = [r for r in self._job.case.journal.all(Report) if report.position.holds(r.position)]
        problems = " ".join(problem for each in below for problem in each.problems)
        kept = [r for r in ([report] if report.answer else below) if r.answer]
        texts = (prompts.REPORT.format(analyst=r.analyst, answer=r.answer) for r in kept)
        return "\n\n".join([prompts.NOT_WHOLE.format(**facts, problems=problems), *texts])

    def _end_round(self) -> str:
        """Returns what code makes of the team's values by now."""
        self._round += 1
        journal = self._job.case.journal
        rules = journal.get(Rules, self._job.persona.team.name)
        if not (rules and (rules.declarations.fields or rules.declarations.records)):
            return ""
        told = describe(assessment_of(rules, journal).without_records())  # The reports hold those.
        return told and prompts.ASSESSMENT.format(assessment=told)
