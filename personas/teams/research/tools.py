"""Models derive the terms and write the report. Code sees that neither step is skipped."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from router import Declined, Job


class Searches(BaseModel):
    model_config = ConfigDict(extra="forbid")

    terms: list[str] = Field(max_length=10, description="Empty only if no research is wanted.")
    freshness: Literal["any", "day", "week", "month", "year"]


async def search(job: Job) -> str:
    searches = Searches.model_validate_json(await job.give_output())
    if not searches.terms:
        raise Declined("There is nothing to search for.")
    return await job.use("web_search", **searches.model_dump())


async def report(job: Job) -> str:
    if not any(earlier.analyst == "searcher" for earlier in job.reports):
        raise Declined("Nothing was searched for.")
    return (await job.ask()).text
