"""Runs as a polling client sees them."""

import openai
import pytest

from tests.router.server.serving import LOOK, Gate, answers, never, until
from threads.errors import ServiceError, StoreError
from threads.records import Usage
from threads.testing import Reply, ScriptedModel, call


def refused(attempt):
    with pytest.raises(openai.BadRequestError) as caught:
        attempt()
    return caught.value.body["message"]


def test_a_run_stops_for_its_calls_and_goes_on_with_their_outputs(serve):
    api = serve([call("look", at="sky"), call("look", at="sea")], "Both blue.")
    run = api.runs.create_and_poll(**api.ids(tools=[LOOK]))
    assert (run.status, run.usage, run.expires_at) == (
        "requires_action",
        None,
        run.created_at + 600,
    )
    run = api.runs.submit_tool_outputs_and_poll(**answers(run, "Blue."))
    assert (run.status, run.model, run.expires_at) == ("completed", "gpt-4", None)
    assert api.said(run.thread_id) == ["Hello.", "Both blue."]
    assert [made.output for made in api.model.requests[1].turns[-1].calls] == ["Blue.", "Blue."]
    assert run.usage.total_tokens == sum(step.usage.total_tokens for step in api.steps(run)) > 0


def test_the_lock_and_the_outputs_are_refused_in_the_words_that_clients_match(serve):
    api = serve([call("look"), call("look")], "Done.")
    ids = api.ids(tools=[LOOK])
    thread, run = ids["thread_id"], api.runs.create_and_poll(**ids)
    whole = answers(run)
    a, b = (output["tool_call_id"] for output in whole["tool_outputs"])
    extra = [{"role": "user", "content": "Lost."}]

    def submit(**changes):
        return refused(lambda: api.runs.submit_tool_outputs(**whole | changes))

    assert refused(lambda: api.messages.create(thread, **extra[0])) == (
        f"Can't add messages to {thread} while a run {run.id} is active."
    )
    assert refused(lambda: api.runs.create(**ids, additional_messages=extra)) == (
        f"Thread {thread} already has an active run {run.id}."
    )
    assert submit(tool_outputs=whole["tool_outputs"][:1]) == (
        f"Expected tool outputs for call_ids ['{a}', '{b}'], got ['{a}']"
    )
    assert "answered twice" in submit(tool_outputs=whole["tool_outputs"] * 2)
    assert submit(**answers(run, "x" * 300_000)) == (
        "'tool_outputs' too large: the combined tool outputs must be less than 512kb."
    )
    api.runs.submit_tool_outputs_and_poll(**whole)
    assert submit() == 'Runs in status "completed" do not accept tool outputs.'
    assert refused(lambda: api.cancel(run)) == "Cannot cancel run with status 'completed'."
    assert api.said(thread) == ["Hello.", "Done."]


def test_a_runs_overrides_reach_the_model_and_leave_the_assistant_alone(serve):
    api = serve([call("look")])
    ids = api.ids(instructions="Own.", temperature=0.2, top_p=0.3)
    shown = {
        "model": "o3",
        "tool_choice": {"type": "function", "function": {"name": "look"}},
        "parallel_tool_calls": False,
        "response_format": {"type": "json_object"},
        "truncation_strategy": {"type": "last_messages", "last_messages": 1},
        "max_completion_tokens": 300,
        "temperature": 0,
        "metadata": {"k": "v"},
    }
    run = api.runs.create_and_poll(
        **ids,
        **shown,
        top_p=None,
        tools=[LOOK],
        additional_instructions="More.",
        additional_messages=[{"role": "user", "content": "Newest."}],
    )
    assert {key: run.to_dict()[key] for key in shown} == shown
    (request,) = api.model.requests
    profile, options = request.profile, request.options
    assert (profile.instructions, profile.temperature, profile.top_p) == ("Own.\n\nMore.", 0, 0.3)
    assert (options.forced_tool, options.max_completion_tokens) == ("look", 300)
    assert [turn.text for turn in request.turns] == ["Newest."]
    assert api.assistants.retrieve(ids["assistant_id"]).tools == []


def test_a_long_thread_loses_its_middle_and_a_token_limit_ends_a_run_incomplete(serve):
    api = serve(model=ScriptedModel("Fits.", Reply("Cut", finish="cut_off"), context_window=1024))
    ids = api.ids("First.")
    more = [{"role": "user", "content": text} for text in ("word " * 2000, "Last.")]
    assert api.runs.create_and_poll(**ids, additional_messages=more).status == "completed"
    assert [turn.text for turn in api.model.requests[0].turns] == ["First.", "Last."]
    run = api.runs.create_and_poll(**ids, max_completion_tokens=256)
    assert (run.status, run.incomplete_details.reason) == ("incomplete", "max_completion_tokens")
    assert api.messages.list(run.thread_id).data[0].incomplete_details.reason == "max_tokens"
    run = api.runs.create_and_poll(**api.ids("word " * 400), max_prompt_tokens=256)
    assert (run.status, run.incomplete_details.reason) == ("incomplete", "max_prompt_tokens")


def test_cancelling_stops_a_model_call_or_a_wait_and_frees_the_thread(serve):
    api = serve(never, [call("look")], "Free.")
    ids = api.ids(tools=[LOOK])
    busy = api.runs.create(**ids)
    until(lambda: api.model.requests)
    assert api.cancel(busy).status == "cancelling"
    assert api.reaches(busy, "cancelled").cancelled_at
    waiting = api.runs.create_and_poll(**ids)
    api.cancel(waiting)
    assert [step.status for step in api.steps(api.reaches(waiting, "cancelled"))] == ["cancelled"]
    assert api.runs.create_and_poll(**ids).status == "completed"


def test_a_run_expires_whether_it_works_or_waits(serve):
    api = serve([call("look")], never, run_seconds=3)
    waiting = api.runs.create_and_poll(**api.ids(tools=[LOOK]))
    assert api.runs.create_and_poll(**api.ids()).status == "expired"
    assert [step.status for step in api.steps(api.reaches(waiting, "expired"))] == ["expired"]
    assert refused(lambda: api.runs.submit_tool_outputs(**answers(waiting))) == (
        'Runs in status "expired" do not accept tool outputs.'
    )


def test_labels_set_during_a_run_survive_its_end(serve):
    api = serve(gate := Gate("Done."))
    run = api.runs.create(**api.ids())
    api.runs.update(run.id, thread_id=run.thread_id, metadata={"k": "v"})
    gate.opened.set()
    assert api.reaches(run, "completed").metadata == {"k": "v"}


def test_a_models_refusal_fails_the_run_with_its_cause(serve):
    api = serve(ServiceError("No credit.", code="rate_limit_exceeded"))
    run = api.runs.create_and_poll(**api.ids())
    assert run.last_error.to_dict() == {"code": "rate_limit_exceeded", "message": "No credit."}


def test_an_unforeseen_fault_fails_the_run_and_is_logged_without_its_text(serve, caplog):
    api = serve(RuntimeError("sk-secret"))
    run = api.runs.create_and_poll(**api.ids())
    assert (run.status, run.last_error.code) == ("failed", "server_error")
    assert "RuntimeError at testing.py:" in caplog.text
    assert "sk-secret" not in caplog.text + run.last_error.message
    assert "Traceback" not in caplog.text


def test_a_run_is_taken_up_again_after_the_database_fails_it(serve):
    api = serve(StoreError("The database is away."), "Back.")
    assert api.said(api.runs.create_and_poll(**api.ids()).thread_id) == ["Hello.", "Back."]


def test_every_write_is_safe_to_repeat_after_a_lost_commit(serve, monkeypatch):
    spent = Reply("Done.", usage=Usage(model_calls=1, input_tokens=5, output_tokens=1))
    api = serve([call("look")], spent, [call("look")])
    write = api.database.write

    async def twice(work, **how):
        await write(work, **how)
        return await write(work, **how)

    monkeypatch.setattr(api.database, "write", twice)
    ids = api.ids(tools=[LOOK])
    file = api.sdk.files.create(file=("a.txt", b"Apples."), purpose="assistants")
    attached = [{"file_id": file.id, "tools": [{"type": "file_search"}]}]
    api.messages.create(ids["thread_id"], role="user", content="Two.", attachments=attached)
    more = [{"role": "user", "content": "Three."}]
    run = api.runs.create_and_poll(**ids, additional_messages=more)
    run = api.runs.submit_tool_outputs_and_poll(**answers(run))
    assert api.said(run.thread_id) == ["Hello.", "Two.", "Three.", "Done."]
    assert api.cancel(api.runs.create_and_poll(**ids)).status == "cancelling"
    assert len(api.sdk.vector_stores.list().data) == 1
    assert api.threads.delete(run.thread_id).deleted


def test_an_image_url_goes_to_the_model_as_it_is(serve):
    api = serve("A cat.")
    ids = api.ids()
    picture = {"type": "image_url", "image_url": {"url": f"{api.url}/cat.png", "detail": "low"}}
    message = api.messages.create(ids["thread_id"], role="user", content=[picture])
    api.runs.create_and_poll(**ids)
    assert message.content[0].to_dict() == picture
    assert api.model.requests[0].turns[-1].content[0].url == f"{api.url}/cat.png"
    assert "/v1/cat.png" not in [path for _, path, *_ in api.replies]


def test_plain_polls_are_told_to_come_back_soon(serve):
    api = serve(never)
    run = api.runs.create(**api.ids())
    reply = api.http.get(f"/threads/{run.thread_id}/runs/{run.id}")
    assert int(reply.headers["openai-poll-after-ms"]) <= 50
