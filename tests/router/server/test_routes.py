"""Assistants, threads, messages and lists. The `serve` fixture validates every reply."""

import asyncio
import time

import openai
import pytest
from jsonschema import ValidationError

from tests.router.server import contract
from tests.router.server.serving import LOOK, answers, never
from tests.shared_data import shared
from threads.records import Message, Profile, Run, Text, Thread
from threads.store import rows
from threads.testing import call


def test_all_44_routes_answer_to_the_schemas(serve):
    shared(contract.SPEC)
    api = serve([call("look")], "Done.", never)
    ids, labels = api.ids(tools=[LOOK]), {"metadata": {"a": "b"}}
    on = {"thread_id": ids["thread_id"]}
    api.assistants.list(), api.assistants.retrieve(ids["assistant_id"])
    api.assistants.update(ids["assistant_id"], **labels)
    api.threads.retrieve(**on), api.threads.update(**on, **labels)
    message = api.messages.create(role="user", content="More.", **on)
    api.messages.list(**on), api.messages.retrieve(message.id, **on)
    api.messages.update(message.id, **on, **labels)
    run = api.runs.submit_tool_outputs_and_poll(**answers(api.runs.create_and_poll(**ids)))
    api.runs.list(**on), api.runs.update(run.id, **on, **labels)
    api.runs.steps.retrieve(api.steps(run)[0].id, run_id=run.id, **on)
    api.cancel(api.threads.create_and_run(assistant_id=ids["assistant_id"]))
    files, stores = api.sdk.files, api.sdk.vector_stores
    file = files.create(file=("a.txt", b"Apples."), purpose="assistants")
    files.list(), files.retrieve(file.id), files.content(file.id)
    inside = {"vector_store_id": stores.create(name="fruit").id}
    stores.list(), stores.retrieve(**inside), stores.update(**inside, **labels)
    batch = stores.file_batches.create_and_poll(file_ids=[file.id], **inside)
    stores.file_batches.list_files(batch.id, **inside)
    stores.file_batches.cancel(batch.id, **inside)
    stores.files.create_and_poll(file.id, **inside), stores.files.list(**inside)
    stores.files.update(file.id, attributes={"ripe": True}, **inside)
    stores.files.content(file.id, **inside), stores.search(query="apples", **inside)
    stores.files.delete(file.id, **inside), stores.delete(**inside), files.delete(file.id)
    api.messages.delete(message.id, **on), api.threads.delete(**on)
    api.assistants.delete(ids["assistant_id"])
    reached = {contract.operation(method, path) for method, path, *_ in api.replies}
    assert reached == contract.operations()
    assert len(reached) == 44


def test_the_schema_check_notices_a_wrong_reply():
    shared(contract.SPEC)
    with pytest.raises(ValidationError):
        contract.check("GET", "/v1/threads/t", 200, "json", b'{"id": "t", "object": "thread"}')
    with pytest.raises(ValidationError):
        stream = b"event: thread.run.queued\ndata: {}\n\n"
        contract.check("POST", "/v1/threads/runs", 200, "event-stream", stream)


@pytest.mark.parametrize(
    "form",
    [
        "auto",
        {"type": "text"},
        {"type": "json_object"},
        {
            "type": "json_schema",
            "json_schema": {"name": "n", "schema": {"const": None}, "strict": True},
        },
    ],
)
def test_an_assistant_shows_what_it_was_given(serve, form):
    function = {"name": "f", "description": "d", "parameters": {"type": "object"}, "strict": True}
    ranking = {"ranker": "auto", "score_threshold": 0.5}
    given = {
        "model": "gpt-4-1106-preview",
        "name": "Ann",
        "description": "Reads.",
        "instructions": "Be brief.\0",
        "tools": [
            {"type": "code_interpreter"},
            {"type": "function", "function": function},
            {
                "type": "file_search",
                "file_search": {"max_num_results": 3, "ranking_options": ranking},
            },
        ],
        "temperature": 0,
        "top_p": 0.5,
        "response_format": form,
        "metadata": {"routedesk_team": "a\0b"},
    }
    api = serve()
    shown = api.http.get(f"/assistants/{api.assistants.create(**given).id}").json()
    assert {key: shown[key] for key in given} == given


def test_an_update_changes_only_what_it_names_and_a_null_clears(serve):
    api = serve()
    made = api.assistants.create(model="m", name="Ann", instructions="Old.", tools=[LOOK])
    api.assistants.update(made.id, instructions=None, description="New.")
    found = api.assistants.retrieve(made.id)
    assert (found.name, found.instructions, found.description) == ("Ann", None, "New.")
    assert found.tools == made.tools


def test_lists_page_both_ways_in_the_order_of_creation(serve):
    api = serve()
    thread = api.threads.create(messages=[{"role": "user", "content": str(n)} for n in range(25)])
    ids = [message.id for message in api.messages.list(thread.id, order="asc", limit=7)]

    def page(**query):
        found = api.messages.list(thread.id, **query)
        return [int(m.content[0].text.value) for m in found.data], found.has_more

    assert page() == (list(range(24, 4, -1)), True)
    assert page(after=ids[2], limit=2) == ([1, 0], False)
    assert page(before=ids[2], limit=2) == ([4, 3], True)
    assert page(before=ids[2], order="asc") == ([0, 1], False)
    assert page(after=ids[2], before=ids[5], order="asc") == ([3, 4], False)
    assert page(run_id="run_other") == ([], False)


def test_a_client_can_delete_as_it_pages(serve):
    api = serve()
    for _ in range(5):
        api.assistants.create(model="m")
    assert [api.assistants.delete(a.id).deleted for a in api.assistants.list(limit=2)] == [True] * 5
    assert api.assistants.list().data == []


def test_a_record_is_found_only_under_its_own_thread(serve):
    api = serve("Hi.")
    run, other = api.runs.create_and_poll(**api.ids()), api.threads.create().id
    message = api.messages.list(run.thread_id).data[0]
    for path, kind, id in [
        (f"/threads/{other}/runs/{run.id}", "run", run.id),
        (f"/threads/{other}/runs/{run.id}/steps", "run", run.id),
        (f"/threads/{other}/messages/{message.id}", "message", message.id),
        (f"/threads/{other}/messages?after={message.id}", "message", message.id),
        ("/threads/thread_x/messages", "thread", "thread_x"),
        ("/assistants/asst_x", "assistant", "asst_x"),
    ]:
        reply = api.http.get(path)
        error = {"type": "invalid_request_error", "param": None, "code": None}
        error["message"] = f"No {kind} found with id '{id}'."
        assert (reply.status_code, reply.json()) == (404, {"error": error})


def test_a_cases_thread_can_be_read_but_is_never_changed_driven_or_expired(serve):
    api = serve("Never said.")
    on = {"thread_id": "thread_c"}

    def plant(tx):
        rows.add_thread(tx, Thread(id="thread_c", case_id="case_1"))
        rows.add_messages(tx, [Message(id="msg_c", content=(Text(text="Ours."),), **on)])
        for id, expiry in (("run_c", None), ("run_d", 1)):
            profile = Profile(model="m")
            rows.add_run(tx, Run(id=id, assistant_id="a", profile=profile, expires_at=expiry, **on))

    asyncio.run(api.database.write(plant))
    for attempt in (
        lambda: api.threads.update(**on, metadata={}),
        lambda: api.threads.delete(**on),
        lambda: api.messages.create(**on, role="user", content="x"),
        lambda: api.messages.update("msg_c", **on, metadata={}),
        lambda: api.messages.delete("msg_c", **on),
        lambda: api.runs.create(**on, assistant_id=api.ids()["assistant_id"]),
        lambda: api.runs.update("run_c", **on, metadata={}),
        lambda: api.runs.cancel("run_c", **on),
        lambda: api.runs.submit_tool_outputs("run_c", **on, tool_outputs=[]),
    ):
        with pytest.raises(openai.BadRequestError, match="belongs to the case case_1"):
            attempt()
    time.sleep(0.6)  # Two rounds of the patrol.
    assert [run.status for run in api.runs.list(**on)] == ["queued", "queued"]
    assert api.said("thread_c") == ["Ours."]
