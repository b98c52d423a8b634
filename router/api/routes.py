"""The API's operations. Each docstring goes into the OpenAPI document."""

from functools import partial

from router.api import bodies
from router.api.operations import Call, Operations, in_turn
from router.cases.listing import CaseFilter, CaseSummary
from router.cases.store import CaseBusyError
from router.results import Result
from router.server.refusals import RequestError
from threads.records import Value

CASE = "/cases/{case}"

api = Operations()


class TeamSummary(Value):
    name: str
    description: str


class TeamList(Value):
    teams: list[TeamSummary]


class CaseList(Value):
    cases: list[CaseSummary]
    page: int
    pages: int
    total: int


class Deleted(Value):
    case_id: str


@api.on("GET", "/teams", "viewer")
async def list_teams(call: Call) -> TeamList:
    """List the teams that take cases."""
    seen = (team for team in call.teams.offered if call.user.sees(team.name))
    return TeamList(teams=[TeamSummary(name=t.name, description=t.entry.description) for t in seen])


@api.on("GET", "/cases", "viewer")
async def list_cases(call: Call, query: bodies.Listing) -> CaseList:
    """List cases: those that wait for a person, and then the newest."""
    wanted = CaseFilter(**query.model_dump(exclude={"page"}), teams=call.user.teams)
    return CaseList(**vars(await call.cases.queue_async(wanted, query.page)))


@api.on("POST", "/cases", "reviewer", "started a case")
async def submit_case(call: Call, body: bodies.Submission, query: bodies.Waiting) -> Result:
    """Submit files or text as a case.

    Under a key, a repeat gives the case that the first request made. It tries a failed one again.
    """
    keys = {body.key, call.request.headers.get("idempotency-key")} - {None}
    if len(keys) > 1:
        raise RequestError("`key` and the header Idempotency-Key differ. Send one.", "key")
    analyze = partial(call.team(body.team).analyze_async, text=body.text, goal=body.goal)
    try:
        case_id = await call.background.start(
            lambda hear: analyze(*body.named_files, case=next(iter(keys), None), on_event=hear)
        )
    except CaseBusyError as busy:  # It is the same request, or else its key would be refused.
        await call.background.accept(case_id := busy.case_id)
    return await call.settled(case_id, query.wait)


@api.on("GET", CASE, "viewer", "read the result")
async def get_case(call: Call, query: bodies.Waiting) -> Result:
    """Get a case's result."""
    return await call.settled(call.case_id, query.wait)


@api.on("POST", f"{CASE}/corrections", "reviewer", "corrected")
async def correct(call: Call, body: bodies.Corrections) -> Result:
    """Correct values, all or none. The originals are kept."""
    details = body.model_dump(exclude={"by"})
    return await in_turn(
        lambda: call.cases.correct_async(call.case_id, **details, by=call.name(body))
    )


@api.on("POST", f"{CASE}/sign-off", "reviewer", "signed off")
async def sign_off(call: Call, body: bodies.Signing) -> Result:
    """Approve or reject a case."""
    details = body.model_dump(exclude={"by"})
    return await in_turn(
        lambda: call.cases.sign_off_async(call.case_id, **details, by=call.name(body))
    )


@api.on("POST", f"{CASE}/answers", "reviewer", "answered")
async def answer(call: Call, body: bodies.Answering, query: bodies.Waiting) -> Result:
    """Answer a question that the case waits on, or approve or refuse a tool's call."""
    router, details = await call.router(), body.model_dump(exclude={"by"})
    go_on = partial(router.answer_async, call.case_id, **details, by=call.name(body))
    await in_turn(lambda: call.background.start(lambda hear: go_on(on_event=hear)))
    return await call.settled(call.case_id, query.wait)


@api.on("POST", f"{CASE}/resume", "reviewer", "resumed")
async def resume(call: Call, query: bodies.Waiting) -> Result:
    """Finish a case that was interrupted, cancelled or fell short. Finished work is kept."""
    go_on = partial((await call.router()).resume_async, call.case_id)
    await in_turn(lambda: call.background.start(lambda hear: go_on(on_event=hear)))
    return await call.settled(call.case_id, query.wait)
