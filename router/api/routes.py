"""The API's operations. Each docstring goes into the OpenAPI document."""

from functools import partial

from router.api import bodies
from router.api.operations import Call, Download, Operations
from router.cases.inputs import read_inputs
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


@api.on("POST", "/cases", "reviewer")
async def submit_case(call: Call, body: bodies.Submission, query: bodies.Waiting) -> Result:
    """Submit files or text as a case.

    Under a key, a repeat gives the case that the first request made. It tries a failed one again.
    """
    keys = {body.key, call.request.headers.get("idempotency-key")} - {None}
    if len(keys) > 1:
        raise RequestError("`key` and the header Idempotency-Key differ. Send one.", "key")
    details = body.model_dump(include={"text", "goal", "name"})
    router, key = call.team(body.team), next(iter(keys), None)
    analyze = partial(router.analyze_async, *body.named_files, case=key, **details)
    try:
        return await call.perform(analyze, query.wait)
    except CaseBusyError as busy:  # It is the same request, or else its key would be refused.
        await call.background.accept(busy.case_id)
        return await call.settled(busy.case_id, query.wait)


@api.on("GET", CASE, "viewer", "read the result")
async def get_case(call: Call, query: bodies.Looking) -> Result:
    """Get a case's result."""
    if query.revision is not None:
        return await call.cases.get_async(call.case_id, revision=query.revision)
    return await call.settled(call.case_id, query.wait)


@api.on("GET", f"{CASE}/file", "viewer", "downloaded a file")
async def get_file(call: Call, query: bodies.Fetching) -> Download:
    """Download a file that the case's tools made."""
    data = await call.cases.read_async(call.case_id, query.name)
    return Download(name=query.name, data=data)


@api.on("POST", f"{CASE}/documents", "reviewer")
async def add_documents(call: Call, body: bodies.Addition, query: bodies.Waiting) -> Result:
    """Add or replace documents.

    Only what is new is read, and corrections stay. A repeat changes nothing.
    """
    add = partial(
        (await call.router()).add_async,
        call.case_id,
        *await read_inputs(body.named_files, body.text),
        **body.model_dump(include={"replaces", "keep_both", "by", "reason", "revision"}),
    )
    return await call.perform(add, query.wait, in_turn=True)


@api.on("POST", f"{CASE}/corrections", "reviewer")
async def correct(call: Call, body: bodies.Corrections) -> Result:
    """Correct values, all or none. The originals are kept."""
    return await call.cases.correct_async(call.case_id, **body.signed())


@api.on("POST", f"{CASE}/sign-off", "reviewer")
async def sign_off(call: Call, body: bodies.Signing) -> Result:
    """Approve or reject a case."""
    return await call.cases.sign_off_async(call.case_id, **body.signed())


@api.on("POST", f"{CASE}/waivers", "reviewer")
async def waive(call: Call, body: bodies.Waiving) -> Result:
    """Waive a check, or withdraw a waiver."""
    return await call.cases.waive_async(call.case_id, **body.signed())


@api.on("POST", f"{CASE}/reopen", "reviewer")
async def reopen(call: Call, body: bodies.Justified) -> Result:
    """Set a sign-off aside."""
    return await call.cases.reopen_async(call.case_id, **body.signed())


@api.on("POST", f"{CASE}/recheck", "reviewer")
async def recheck(call: Call, body: bodies.Rechecking) -> Result:
    """Apply the figures and checks that the server has loaded. No model is called."""
    team = (await call.router()).team
    return await call.cases.recheck_async(call.case_id, team, **body.model_dump())


@api.on("POST", f"{CASE}/questions", "reviewer")
async def ask(call: Call, body: bodies.Asking) -> Result:
    """Ask a follow-up question, and wait for the reply in `answer`. The case does not change."""
    router = await call.router()
    return await router.chat_async(call.case_id, body.message)


@api.on("POST", f"{CASE}/answers", "reviewer")
async def answer(call: Call, body: bodies.Answering, query: bodies.Waiting) -> Result:
    """Answer a question that the case waits on, or approve or refuse a tool's call."""
    go_on = partial((await call.router()).answer_async, call.case_id, **body.signed())
    return await call.perform(go_on, query.wait)


@api.on("POST", f"{CASE}/resume", "reviewer")
async def resume(call: Call, body: bodies.Act, query: bodies.Waiting) -> Result:
    """Finish a case that was interrupted, cancelled or fell short. Finished work is kept."""
    go_on = partial((await call.router()).resume_async, call.case_id, **body.model_dump())
    return await call.perform(go_on, query.wait)


@api.on("POST", f"{CASE}/cancel", "reviewer")
async def cancel(call: Call, body: bodies.Cancelling) -> Result:
    """Stop a running case. What it has finished is kept."""
    return await call.cases.cancel_async(call.case_id, by=body.by, reason=body.reason)


@api.on("DELETE", CASE, "admin")
async def delete_case(call: Call, query: bodies.Cancelling) -> Deleted:
    """Remove a case with its documents and threads."""
    await call.cases.delete_async(call.case_id, by=query.by, reason=query.reason)
    return Deleted(case_id=call.case_id)
