"""`flow: sequence`: each analyst in turn, with the reports of those before it."""

from analysts.casework import Shortfall
from router.cases.records import Report
from router.work.flows.dispatch import Dispatcher
from router.work.job import Job


async def sequence(job: Job) -> str:
    names = list(job.persona.analysts)
    reports: list[Report] = []
    for done, name in enumerate(names, 1):
        taken = [report for report in reports if report.status == "completed"]
        reports.append(await job.delegate(name, reports=taken))
        if not reports[-1].whole and (left := names[done:]):
            raise Shortfall(f"The sequence stopped at {name}, before {', '.join(left)}.")
    return await Dispatcher(job).sum_up(reports)
