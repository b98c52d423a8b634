"""Threads and their messages."""

from router.server import views
from router.server.bodies import Labels, NewMessage, NewThread, Resourced
from router.server.calls import Call, Routes
from router.server.views import Json
from threads.hosting import edits, stored

MESSAGE = "/threads/{thread_id}/messages/{id}"

routes = Routes()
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
