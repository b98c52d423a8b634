"""Assistants."""

from router.server import views
from router.server.bodies import AssistantChange, NewAssistant
from router.server.calls import Call, Routes
from router.server.views import Json
from threads.hosting import edits, stored

routes = Routes()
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
