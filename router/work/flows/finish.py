"""What follows any flow: required tools, checks of the answer, typed output, a recommendation."""

import asyncio
from contextlib import suppress

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json

from analysts.casework import Shortfall
from analysts.findings import cited
from analysts.findings.prose import Basis, has_claims
from analysts.output import Shape
from analysts.prompts import AS_JSON
from analysts.reading.gathered import Found, Recorded
from analysts.tools.context import Pause, ToolError
from personas.team import Team
from router.cases.assessment import assessment_of
from router.cases.prose import Unfounded, said_in
from router.cases.records import Recommended, Rules
from router.results import Recommendation
from router.work import prompts
from router.work.job import Declined, Flow, Job
from threads.errors import InputError, RoutedeskError, whereabouts
from threads.secrets import redact, secrets_in


class _Recommending(BaseModel):
    model_config = ConfigDict(extra="forbid")
    recommendation: Recommendation


def guarded(flow: Flow) -> Flow:
    """A fault in a team's own flow fails its job, and keeps the rest of the case."""

    async def checked(job: Job) -> str:
        job.reads_to_ask = True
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
            if job.persona.citations:
                _check_citations(job, answer)
            if job.analyst.output and job.output is None:
                answer = await job.give_output(AS_JSON)
            if job.analyst.output and cited.has_citations(job.analyst.output.schema):
                answer = await _check_cited_values(job, answer)
            await _check_prose(job, answer)
            await _recommend(job)
        except Shortfall as shortfall:
            raise Shortfall(str(shortfall), partial=answer) from None
        return answer

    return whole


def _check_citations(job: Job, answer: str) -> None:
    from analysts.tools.citations import check_citations

    job.flags += check_citations(answer, [*job.case.documents, *job.analyst.knowledge])


async def _check_cited_values(job: Job, answer: str) -> str:
    """The answer with code's verdicts in it, if it is the output, so that a router sees them."""
    is_output = answer == to_json(job.output).decode()
    documents = [*job.case.documents, *job.analyst.knowledge]
    faults = await asyncio.to_thread(cited.check_citations, job.output, documents)
    job.flags += [f"{job.persona.name}'s {fault}" for fault in faults]
    return to_json(job.output).decode() if is_output else answer


async def _check_prose(job: Job, answer: str) -> None:
    journal, flags = job.case.journal, []
    if _is_its_models(job) and has_claims(answer) and not _rests_on_a_picture(job):
        documents = (*job.case.documents, *job.analyst.knowledge)
        texts = [text for each in documents for text in (each.name, each.text)]
        texts += [job.analyst.profile.instructions, *said_in(journal, job.key)]
        basis = Basis(texts, [assessment_of(rules, journal) for rules in journal.all(Rules)])
        # Citations have a stricter check of their own, and JSON has quotation marks of its own.
        quotations = not (job.persona.citations or job.analyst.output)
        remarks = await asyncio.to_thread(basis.unfounded, answer, quotations=quotations)
        whose = "The answer" if job.is_entry else f"The report of {job.persona.name}"
        flags = [f"{whose} {remark}" for remark in remarks]
    if flags or journal.get(Unfounded, job.key):
        binding = any(_has_checks(each.team) for each in job.persona.walk())
        await journal.put(Unfounded(key=job.key, flags=tuple(flags), binding=binding))


def _is_its_models(job: Job) -> bool:
    """Code's own account needs no check, nor do reports that are passed on as they are."""
    passes_on = bool(job.delegations) and not job.persona.summary
    return job.analyst.has_model and not (job.by_code or passes_on)


def _rests_on_a_picture(job: Job) -> bool:
    """What a model reads in a picture is in no text."""
    shown = job.reading.layout.shown
    return any(shown(page) for document in job.documents for page in document.pages)


def _has_checks(team: Team) -> bool:
    kinds = team.declarations.records.values()
    return bool(team.declarations.checks) or any(kind.checks for kind in kinds)


async def _recommend(job: Job) -> None:
    """A team with checks ends on one of three words, which code can hold against those checks."""
    team, journal = job.persona.team, job.case.journal
    if job.persona is not team.entry or not _has_checks(team):
        return
    given = journal.get(Recommended, team.name)
    has_read_more = not given or journal.last_at(Found, Recorded) > journal.at(given)
    if job.only_answers or (job.follows_up and given and not (job.delegations and has_read_more)):
        return
    if not job.analyst.has_model:
        await journal.put(Recommended(key=team.name, recommendation=None, by_code=True))
        return
    shape, recommendation = Shape.of(_Recommending), None
    answer = await job.ask(prompts.RECOMMEND, tools=(), shape=shape)
    with suppress(ValueError):
        recommendation = _Recommending.model_validate(shape.parse(answer.text)).recommendation
    await journal.put(Recommended(key=team.name, recommendation=recommendation))
