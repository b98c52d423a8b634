"""The searcher's flow: its model derives the terms, and code searches, so that none is skipped."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from analysts.casework import Shortfall
from analysts.toolbox import Toolbox, is_error
from router import Declined, Job
from threads.records import ToolCall, new_id


class Searches(BaseModel):
    model_config = ConfigDict(extra="forbid")

    terms: list[str] = Field(max_length=10, description="Empty only if no research is wanted.")
    freshness: Literal["any", "day", "week", "month", "year"]


async def search(job: Job) -> str:
    arguments = await job.give_output(None)
    if not Searches.model_validate(job.output).terms:
        raise Declined("There is nothing to search for.")
    # A call's output is stored under its id, so only a new attempt searches again.
    call_id = new_id("call", f"{job.thread_id}/{job.case.attempt}")
    call = ToolCall(id=call_id, name="web_search", arguments=arguments)
    job.emit("tool", call.name)
    toolbox = Toolbox(job.case, job.member.name, job.thread_id, job.role.tools)
    (call,) = await toolbox.answer([call], run_id="")
    if is_error(call):
        raise Shortfall(call.output or "")
    return (await job.ask(calls=[call], settle=lambda calls: call.output)).text
