"""Threads and their messages."""

from router.server import views
from router.server.bodies import Labels, NewMessage, NewThread, Resourced
from router.server.calls import Call, Query, Routes
from router.server.views import Json
from threads.hosting import edits, stored

routes = Routes()


@routes.on("POST", "/threads")
async def create_thread(call: Call) -> Json:
    body = await call.body(NewThread)
    thread, messages = body.records()
    opened = await call.write(lambda tx: edits.open_thread(tx, thread, body.supply, messages))
    return views.thread(opened)


@routes.on("GET", "/threads/{id}")
async def get_thread(call: Call, id: str) -> Json:
    return views.thread(await call.read(lambda tx: stored.threads.get(tx, id)))


@routes.on("POST", "/threads/{id}")
async def change_thread(call: Call, id: str) -> Json:
    body = await call.body(Resourced)
    changed = await call.write(lambda tx: edits.change_thread(tx, id, body.supplied, body.supply))
    return views.thread(changed)


@routes.on("DELETE", "/threads/{id}")
async def delete_thread(call: Call, id: str) -> Json:
    await call.read(lambda tx: stored.threads.get(tx, id))
    await call.write(lambda tx: edits.delete_thread(tx, id))
    return views.deleted("thread.deleted", id)


@routes.on("GET", "/threads/{thread_id}/messages")
async def list_messages(call: Call, thread_id: str) -> Json:
    query = call.query(Query)
    only = {"run_id": query.run_id}
    page = await call.read(
        lambda tx: stored.messages.page(tx, query.paging, only, thread_id=thread_id)
    )
    return views.listing(page, views.message)


@routes.on("POST", "/threads/{thread_id}/messages")
async def create_message(call: Call, thread_id: str) -> Json:
    message = (await call.body(NewMessage)).message(thread_id)
    await call.write(lambda tx: edits.post(tx, message))
    return views.message(message)


@routes.on("GET", "/threads/{thread_id}/messages/{id}")
async def get_message(call: Call, thread_id: str, id: str) -> Json:
    message = await call.read(lambda tx: stored.messages.get(tx, id, thread_id=thread_id))
    return views.message(message)


@routes.on("POST", "/threads/{thread_id}/messages/{id}")
async def change_message(call: Call, thread_id: str, id: str) -> Json:
    change = (await call.body(Labels)).labelled
    changed = await call.write(lambda tx: edits.change(tx, stored.messages, thread_id, id, change))
    return views.message(changed)


@routes.on("DELETE", "/threads/{thread_id}/messages/{id}")
async def delete_message(call: Call, thread_id: str, id: str) -> Json:
    await call.read(lambda tx: stored.messages.get(tx, id, thread_id=thread_id))
    await call.write(lambda tx: edits.delete_message(tx, thread_id, id))
    return views.deleted("thread.message.deleted", id)
