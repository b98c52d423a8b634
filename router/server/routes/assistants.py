"""Assistants."""

from router.server import views
from router.server.bodies import AssistantChange, NewAssistant
from router.server.calls import Call, Query, Routes
from router.server.views import Json
from threads.hosting import edits, stored

routes = Routes()


@routes.on("GET", "/assistants")
async def list_assistants(call: Call) -> Json:
    paging = call.query(Query).paging
    page = await call.read(lambda tx: stored.assistants.page(tx, paging))
    return views.listing(page, views.assistant)


@routes.on("POST", "/assistants")
async def create_assistant(call: Call) -> Json:
    body = await call.body(NewAssistant)
    assistant = body.assistant()
    await call.write(lambda tx: edits.add_assistant(tx, assistant, body.supply))
    return views.assistant(assistant)


@routes.on("GET", "/assistants/{id}")
async def get_assistant(call: Call, id: str) -> Json:
    return views.assistant(await call.read(lambda tx: stored.assistants.get(tx, id)))


@routes.on("POST", "/assistants/{id}")
async def change_assistant(call: Call, id: str) -> Json:
    body = await call.body(AssistantChange)
    changed = await call.write(lambda tx: edits.change_assistant(tx, id, body.applied, body.supply))
    return views.assistant(changed)


@routes.on("DELETE", "/assistants/{id}")
async def delete_assistant(call: Call, id: str) -> Json:
    await call.read(lambda tx: stored.assistants.get(tx, id))
    await call.write(lambda tx: stored.assistants.remove(tx, id))
    return views.deleted("assistant.deleted", id)
