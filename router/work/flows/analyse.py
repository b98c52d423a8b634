"""The flow of a persona with no analysts: read, use its tools, and report."""

from analysts import prompts
from router.work.delegation import DECLINE, refusal_in
from router.work.job import Declined, Job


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
        raise Declined(prompts.NO_RECORDS.format(kinds=" or ".join(job.kinds)))
    if job.persona is job.persona.team.entry or job.is_entry:
        return await job.say(job.account())
    return await job.say(job.reading.records_report())
