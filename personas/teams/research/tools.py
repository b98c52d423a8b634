"""Models derive the terms and write the report. Code sees that neither step is skipped."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from router import Declined, Job, Shortfall

TERMS_NEEDED = "Research is wanted. Give at least one search term."


class Searches(BaseModel):
    model_config = ConfigDict(extra="forbid")

    terms: list[str] = Field(max_length=10, description="Empty only if no research is wanted.")
    freshness: Literal["any", "day", "week", "month", "year"]


async def search(job: Job) -> str:
    searches = Searches.model_validate_json(await job.give_output())
    if not searches.terms and _is_housekeeping(job):
        raise Declined("There is nothing to search for.")
    for _ in range(1 + job.case.attempt):
        if not searches.terms:
            searches = Searches.model_validate_json(await job.give_output(TERMS_NEEDED))
    if not searches.terms:
        raise Shortfall("It gave no search terms, so nothing was searched for.")
    return await job.use("web_search", **searches.model_dump())


async def report(job: Job) -> str:
    if not any(earlier.analyst == "searcher" for earlier in job.reports):
        raise Declined("Nothing was searched for.")
    return (await job.ask()).text


def _is_housekeeping(job: Job) -> bool:
    """The user spoke of plans, and they were listed or deleted with no new one drawn up."""
    return "plan" in (job.task or "").lower() and job.tools_used <= {"list_plans", "delete_plan"}
