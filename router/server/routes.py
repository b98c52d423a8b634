"""The 44 routes. Each parses its request, calls the library and renders what comes back."""

from pydantic import Field
from starlette.datastructures import UploadFile
from starlette.responses import Response

from router.server import views
from router.server.bodies import (
    AssistantChange,
    Labels,
    NewAssistant,
    NewMessage,
    NewRun,
    NewThread,
    NewThreadAndRun,
    Resourced,
    Submission,
)
from router.server.calls import Call, Query, Routes
from router.server.file_bodies import (
    EntryChange,
    NewBatch,
    NewEntry,
    NewStore,
    Search,
    StoreChange,
    Upload,
)
from router.server.parsing import Id, parse
from router.server.refusals import RequestError
from router.server.stream import Stream
from router.server.views import Json
from threads.hosting import edits, files, stored
from threads.hosting.records import Batch, Entry, VectorStore
from threads.records import new_id
from threads.store.rows import Transaction

HOLD_SECONDS = 1.0
"""How long a poll helper's request waits for the run to stop, which saves it asking again."""

routes = Routes()
# They are tried in order, so `/threads/runs` comes before `/threads/{id}`.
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


MESSAGE = "/threads/{thread_id}/messages/{id}"

routes.gets("/threads/{id}", stored.threads, views.thread)
routes.deletes("/threads/{id}", stored.threads, "thread.deleted", edits.delete_thread)
routes.lists("/threads/{thread_id}/messages", stored.messages, views.message, "run_id")
routes.gets(MESSAGE, stored.messages, views.message)
routes.deletes(MESSAGE, stored.messages, "thread.message.deleted", edits.delete_message)


@routes.on("POST", "/threads")
async def create_thread(call: Call) -> Json:
    body = await call.body(NewThread)
    thread, messages = body.records()
    opened = await call.write(lambda tx: edits.open_thread(tx, thread, body.supply, messages))
    return views.thread(opened)


@routes.on("POST", "/threads/{id}")
async def change_thread(call: Call, id: str) -> Json:
    body = await call.body(Resourced)
    changed = await call.write(lambda tx: edits.change_thread(tx, id, body.supplied, body.supply))
    return views.thread(changed)


@routes.on("POST", "/threads/{thread_id}/messages")
async def create_message(call: Call, thread_id: str) -> Json:
    message = (await call.body(NewMessage)).message(thread_id)
    await call.write(lambda tx: edits.post(tx, message))
    return views.message(message)


@routes.on("POST", MESSAGE)
async def change_message(call: Call, thread_id: str, id: str) -> Json:
    change = (await call.body(Labels)).labelled
    changed = await call.write(lambda tx: edits.change(tx, stored.messages, thread_id, id, change))
    return views.message(changed)


routes.lists("/assistants", stored.assistants, views.assistant)
routes.gets("/assistants/{id}", stored.assistants, views.assistant)
routes.deletes("/assistants/{id}", stored.assistants, "assistant.deleted")


@routes.on("POST", "/assistants")
async def create_assistant(call: Call) -> Json:
    body = await call.body(NewAssistant)
    assistant = body.assistant()
    await call.write(lambda tx: edits.add_assistant(tx, assistant, body.supply))
    return views.assistant(assistant)


@routes.on("POST", "/assistants/{id}")
async def change_assistant(call: Call, id: str) -> Json:
    body = await call.body(AssistantChange)
    changed = await call.write(lambda tx: edits.change_assistant(tx, id, body.applied, body.supply))
    return views.assistant(changed)


_DOWNLOAD = {"content-disposition": "attachment", "x-content-type-options": "nosniff"}

routes.gets("/files/{id}", stored.files, views.file)
routes.deletes("/files/{id}", stored.files, "file", files.delete)


class FileQuery(Query):
    limit: int = Field(10_000, ge=1, le=10_000)
    purpose: Id | None = None


@routes.on("GET", "/files")
async def list_files(call: Call) -> Json:
    query = call.query(FileQuery)
    only = {"purpose": query.purpose}
    page = await call.read(lambda tx: stored.files.page(tx, query.paging, only))
    return views.listing(page, views.file)


@routes.on("POST", "/files")
async def upload_file(call: Call) -> Json:
    async with call.request.form(max_files=1, max_fields=16) as form:
        if not isinstance(upload := form.get("file"), UploadFile):
            message = "Missing required parameter: 'file'. Send it as multipart/form-data."
            raise RequestError(message, "file", "missing_required_parameter")
        settings, data = parse(Upload, dict(form)), await upload.read()
    name = upload.filename or "upload"
    file = await call.api.library.add(name, data, settings.purpose, settings.seconds)
    return views.file(file)


@routes.on("GET", "/files/{id}/content")
async def download_file(call: Call, id: str) -> Response:
    data = await call.read(lambda tx: files.content(tx, id))
    return Response(data, headers=_DOWNLOAD, media_type="application/octet-stream")


ENTRY = "/vector_stores/{store_id}/files/{id}"

routes.deletes("/vector_stores/{id}", stored.stores, "vector_store.deleted", files.delete_store)
routes.gets(ENTRY, stored.entries, views.entry)
routes.deletes(ENTRY, stored.entries, "vector_store.file.deleted")


@routes.on("GET", "/vector_stores")
async def list_stores(call: Call) -> Json:
    paging = call.query(Query).paging
    return await call.read(
        lambda tx: views.listing(stored.stores.page(tx, paging), lambda store: _store(tx, store))
    )


@routes.on("POST", "/vector_stores")
async def create_store(call: Call) -> Json:
    store, entries = (await call.body(NewStore)).records()
    await call.write(lambda tx: files.add_store(tx, store, entries))
    return await get_store(call, store.id)


@routes.on("GET", "/vector_stores/{id}")
async def get_store(call: Call, id: str) -> Json:
    return await call.read(lambda tx: _store(tx, stored.stores.get(tx, id)))


@routes.on("POST", "/vector_stores/{id}")
async def change_store(call: Call, id: str) -> Json:
    body = await call.body(StoreChange)
    return await call.write(lambda tx: _store(tx, stored.stores.change(tx, id, body.applied)))


@routes.on("POST", "/vector_stores/{id}/search")
async def search_store(call: Call, id: str) -> Json:
    body = await call.body(Search)
    queries = [body.query] if isinstance(body.query, str) else body.query
    entries = await call.write(lambda tx: files.searchable(tx, id))
    admitted = {e.id: e for e in entries if not body.filters or body.filters.admits(e.attributes)}
    passages = await call.api.library.search(
        queries, list(admitted.values()), body.max_num_results, body.ranking_options.score_threshold
    )
    data = [views.result(found, admitted[found.file_id].attributes) for found in passages]
    page = views.whole_page("vector_store.search_results.page", data)
    return {**page, "search_query": queries}


@routes.on("GET", "/vector_stores/{store_id}/files")
async def list_entries(call: Call, store_id: str, batch_id: str | None = None) -> Json:
    query = call.query(Query)
    only = {"status": query.filter, "batch_id": batch_id}
    page = await call.read(
        lambda tx: stored.entries.page(tx, query.paging, only, store_id=store_id)
    )
    return views.listing(page, views.entry)


@routes.on("POST", "/vector_stores/{store_id}/files")
async def create_entry(call: Call, store_id: str) -> Json:
    entry = (await call.body(NewEntry)).entry(store_id)
    await call.write(lambda tx: files.enter(tx, store_id, [entry]))
    return views.entry(entry)


@routes.on("POST", ENTRY)
async def change_entry(call: Call, store_id: str, id: str) -> Json:
    body = await call.body(EntryChange)

    def change(entry: Entry) -> Entry:
        return entry.but(attributes=body.attributes or {}) if body.given("attributes") else entry

    changed = await call.write(lambda tx: stored.entries.change(tx, id, change, store_id=store_id))
    return views.entry(changed)


@routes.on("GET", "/vector_stores/{store_id}/files/{id}/content")
async def read_entry(call: Call, store_id: str, id: str) -> Json:
    await call.read(lambda tx: stored.entries.get(tx, id, store_id=store_id))
    text = await call.read(lambda tx: files.text(tx, id))
    data = [{"type": "text", "text": text}] if text else []
    return views.whole_page("vector_store.file_content.page", data)


@routes.on("POST", "/vector_stores/{store_id}/file_batches")
async def create_batch(call: Call, store_id: str) -> Json:
    entries = (await call.body(NewBatch)).entries(store_id)
    batch = Batch(id=new_id("vsfb"), store_id=store_id)
    await call.write(lambda tx: files.add_batch(tx, batch, entries))
    return await get_batch(call, store_id, batch.id)


@routes.on("GET", "/vector_stores/{store_id}/file_batches/{id}")
async def get_batch(call: Call, store_id: str, id: str) -> Json:
    return await call.read(lambda tx: _batch(tx, stored.batches.get(tx, id, store_id=store_id)))


@routes.on("GET", "/vector_stores/{store_id}/file_batches/{id}/files")
async def list_batch_entries(call: Call, store_id: str, id: str) -> Json:
    await get_batch(call, store_id, id)
    return await list_entries(call, store_id, id)


@routes.on("POST", "/vector_stores/{store_id}/file_batches/{id}/cancel")
async def cancel_batch(call: Call, store_id: str, id: str) -> Json:
    return await call.write(lambda tx: _batch(tx, files.cancel_batch(tx, store_id, id)))


def _store(tx: Transaction, store: VectorStore) -> Json:
    return views.store(store, files.tally(tx, store_id=store.id))


def _batch(tx: Transaction, batch: Batch) -> Json:
    return views.batch(batch, files.tally(tx, store_id=batch.store_id, batch_id=batch.id))
