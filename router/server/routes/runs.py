"""Runs and their steps."""

from starlette.responses import Response

from router.server import views
from router.server.bodies import Labels
from router.server.calls import Call, Query, Routes
from router.server.run_bodies import NewRun, NewThreadAndRun, Submission
from router.server.stream import Stream
from router.server.views import Json
from threads.hosting import edits, files, stored
from threads.store.rows import Transaction

HOLD_SECONDS = 1.0
"""How long a poll helper's request waits for the run to stop, which saves it asking again."""

routes = Routes()
routes.lists("/threads/{thread_id}/runs", stored.runs, views.run)


@routes.on("POST", "/threads/runs")
async def create_thread_and_run(call: Call) -> Json | Response:
    body = await call.body(NewThreadAndRun)
    assistant = await call.read(lambda tx: stored.assistants.get(tx, body.assistant_id))
    thread, messages = body.thread.records()
    run = body.run(thread.id, assistant, call.api.run_seconds)

    def prepare(tx: Transaction) -> None:
        nonlocal thread
        files.supply(tx, body.supply)
        thread = edits.open_thread(tx, thread, body.thread.supply, messages)

    stream = _stream(call, body.stream)
    await call.api.runner.start(run, prepare, stream)
    return stream.started(run, thread) if stream else views.run(run)


@routes.on("POST", "/threads/{thread_id}/runs")
async def create_run(call: Call, thread_id: str) -> Json | Response:
    body = await call.body(NewRun)
    assistant = await call.read(lambda tx: stored.assistants.get(tx, body.assistant_id))
    run = body.run(thread_id, assistant, call.api.run_seconds)
    messages = [message.message(thread_id) for message in body.additional_messages]
    stream = _stream(call, body.stream)
    await call.api.runner.start(run, lambda tx: edits.add_messages(tx, thread_id, messages), stream)
    return stream.started(run) if stream else views.run(run)


@routes.on("GET", "/threads/{thread_id}/runs/{id}")
async def get_run(call: Call, thread_id: str, id: str) -> Json:
    if "x-stainless-poll-helper" in call.request.headers:
        await call.api.runner.wait(id, HOLD_SECONDS)
    return views.run(await call.read(lambda tx: stored.runs.get(tx, id, thread_id=thread_id)))


@routes.on("POST", "/threads/{thread_id}/runs/{id}")
async def change_run(call: Call, thread_id: str, id: str) -> Json:
    change = (await call.body(Labels)).labelled
    changed = await call.write(lambda tx: edits.change(tx, stored.runs, thread_id, id, change))
    return views.run(changed)


@routes.on("POST", "/threads/{thread_id}/runs/{id}/cancel")
async def cancel_run(call: Call, thread_id: str, id: str) -> Json:
    return views.run(await call.api.runner.cancel(thread_id, id))


@routes.on("POST", "/threads/{thread_id}/runs/{id}/submit_tool_outputs")
async def submit_tool_outputs(call: Call, thread_id: str, id: str) -> Json | Response:
    body = await call.body(Submission)
    stream = _stream(call, body.stream)
    run, step = await call.api.runner.submit(thread_id, id, body.outputs(), stream)
    return stream.resumed(run, step) if stream else views.run(run)


@routes.on("GET", "/threads/{thread_id}/runs/{run_id}/steps")
async def list_steps(call: Call, **scope: str) -> Json:
    paging = call.query(Query).paging
    page = await call.read(lambda tx: stored.steps.page(tx, paging, None, **scope))
    return views.listing(page, lambda step: views.step(step, call.wants_content))


@routes.on("GET", "/threads/{thread_id}/runs/{run_id}/steps/{id}")
async def get_step(call: Call, thread_id: str, run_id: str, id: str) -> Json:
    step = await call.read(lambda tx: stored.steps.get(tx, id, thread_id=thread_id, run_id=run_id))
    return views.step(step, call.wants_content)


def _stream(call: Call, wanted: bool) -> Stream | None:
    return Stream(call.api.keep_alive, call.wants_content) if wanted else None
