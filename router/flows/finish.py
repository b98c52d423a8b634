"""What follows any flow: required tools, checked citations, typed output, a recommendation."""

from contextlib import suppress

from pydantic import BaseModel, ConfigDict

from analysts.casework import Shortfall
from analysts.output import Shape
from analysts.prompts import AS_JSON
from analysts.tools.context import Pause, ToolError
from router import prompts
from router.cases.records import Recommended
from router.job import Declined, Flow, Job
from router.results import Recommendation
from threads.errors import InputError, RoutedeskError, whereabouts
from threads.secrets import redact, secrets_in


class _Recommending(BaseModel):
    model_config = ConfigDict(extra="forbid")
    recommendation: Recommendation


def guarded(flow: Flow) -> Flow:
    """A fault in a team's own flow fails its job, and keeps the rest of the case."""

    async def checked(job: Job) -> str:
        try:
            answer = await flow(job)
        except Exception as error:
            is_ours = isinstance(error, Declined | Pause | Shortfall | RoutedeskError)
            if is_ours and not isinstance(error, InputError | ToolError):
                raise
            message = redact(str(error), secrets_in(job.case.settings))
            problem = f"The flow {flow.__name__} raised {whereabouts(error)}: {message}"
            raise Shortfall(problem) from None
        if not isinstance(answer, str):
            raise Shortfall(f"The flow {flow.__name__} returned {type(answer).__name__}, not text.")
        return answer

    return checked


def finished(flow: Flow) -> Flow:
    async def whole(job: Job) -> str:
        answer = await flow(job)
        if not answer.strip():
            if all(report.whole for report in job.delegations):
                raise Shortfall("The model's answer was empty.")
            return answer
        answer = await job.insist_on_tools(answer)
        try:
            if job.member.persona.citations:
                _check_citations(job, answer)
            if job.role.output and job.output is None:
                answer = await job.give_output(AS_JSON)
            await _recommend(job)
        except Shortfall as shortfall:
            raise Shortfall(str(shortfall), partial=answer) from None
        return answer

    return whole


def _check_citations(job: Job, answer: str) -> None:
    from analysts.tools.citations import check_citations

    job.flags += check_citations(answer, [*job.case.documents, *job.role.knowledge])


async def _recommend(job: Job) -> None:
    """A team with checks ends on one of three words, which code can hold against those checks."""
    team, journal = job.member.team, job.case.journal
    has_checks = team.declarations.checks or any(
        kind.checks for kind in team.declarations.records.values()
    )
    if job.member is not team.entry or not has_checks:
        return
    if job.follows_up and not job.delegations and journal.get(Recommended, team.name):
        return
    if not job.role.has_model:
        await journal.put(Recommended(key=team.name, recommendation=None, by_code=True))
        return
    shape, recommendation = Shape.of(_Recommending), None
    answer = await job.ask(prompts.RECOMMEND, tools=(), shape=shape)
    with suppress(ValueError):
        recommendation = _Recommending.model_validate(shape.parse(answer.text)).recommendation
    await journal.put(Recommended(key=team.name, recommendation=recommendation))
