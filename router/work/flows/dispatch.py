"""A router's delegations as tool calls: the tools that it is offered, and what it is told back."""

from collections.abc import Collection, Sequence
from functools import cache

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import from_json, to_json

from analysts.casework import Shortfall
from analysts.dialogue import FREE, NO_CALLS
from analysts.findings import describe
from analysts.loop import Answer, Calls
from analysts.together import together
from analysts.tools.context import ToolContext
from analysts.tools.declaration import Tool, json_schema, parse_arguments
from personas.team import Persona
from router.cases.assessment import assessment_of
from router.cases.records import Report, Rules
from router.work import prompts
from router.work.job import Declined, Job
from threads.records import JsonObject, Metadata, RunOptions, ToolCall, ToolSpec

PREFIX = "run_analyst_"
REPEATS = 3
"""The repeat of one delegation that ends the router's work. A new attempt allows as many again."""
ROUNDS = 6
"""How often a router's model may go back to one analyst, whatever the words of its task."""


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
