"""The flow of a persona with no analysts: read, use its tools, and report."""

from router.delegation import DECLINE, refusal_in
from router.job import Declined, Job


async def analyse(job: Job) -> str:
    tools = [*job.role.tools, *[DECLINE] * job.member.persona.may_decline]
    if job.role.output and not tools:
        return await job.give_output()
    answer = await job.ask(tools=tools, settle=refusal_in)
    if answer.settled_by:
        raise Declined(answer.text)
    return await job.insist(answer)
