"""The flow of a persona with no analysts: read, use its tools, and report."""

from analysts import prompts
from analysts.analyst import NO_CALLS
from router.delegation import DECLINE, refusal_in
from router.job import Declined, Job


async def report(job: Job) -> str:
    prompt = await job.reading.prepare_report()
    tools = [*job.role.tools, *[DECLINE] * job.member.persona.may_decline]
    if job.role.output and not tools:
        return await job.give_output(prompt)
    answer = await job.ask(prompt, tools=tools, settle=refusal_in)
    if answer.settled_by:
        raise Declined(answer.text)
    if not answer.text.strip():
        answer = await job.ask(prompts.EMPTY_ANSWER, tools=tools, options=NO_CALLS)
    return answer.text
