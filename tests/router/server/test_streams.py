"""Runs as the SDK's stream helpers see them."""

import itertools

import openai
import pytest

from tests.router.server import contract
from tests.router.server.serving import LOOK, Gate, Halting, answers, never
from threads.errors import ServiceError
from threads.testing import Reply, call

START = ["run.created", "run.queued", "run.in_progress"]
STEP = ["run.step.created", "run.step.in_progress"]
OPENED = [*STEP, "message.created", "message.in_progress", "message.delta"]
TEXT = [*OPENED, "message.completed", "run.step.completed"]
DROPPED = ServiceError("The connection dropped.", retryable=True, retry_after=0)


def order(events):
    names = (event.event.removeprefix("thread.") for event in events)
    return [name for name, _ in itertools.groupby(names)]


def test_a_plain_run_streams_in_the_documented_order(serve):
    api = serve("One two three.")
    thread = {"messages": [{"role": "user", "content": "Count."}]}
    assistant_id = api.ids()["assistant_id"]
    with api.threads.create_and_run_stream(assistant_id=assistant_id, thread=thread) as stream:
        assert order(stream) == ["created", *START, *TEXT, "run.completed"]
        assert (
            stream.get_final_messages() == api.messages.list(stream.current_run.thread_id).data[:1]
        )
    assert contract.frames(api.replies[-2][-1].decode())[-1] == ("done", "[DONE]")


def test_calls_are_announced_once_and_the_submission_resumes_the_stream(serve):
    api = serve(Reply("Looking.", (call("look", at="sky"), call("look", at="sea"))), "")
    with api.runs.stream(**api.ids(tools=[LOOK])) as stream:
        assert order(stream) == [*START, *TEXT, *STEP, "run.step.delta", "run.requires_action"]
        run, built = stream.get_final_run(), stream.get_final_run_steps()[-1].step_details
    asked = run.required_action.submit_tool_outputs.tool_calls
    assert [(c.id, c.function.name, c.function.arguments) for c in built.tool_calls] == [
        (asked[0].id, "look", '{"at":"sky"}'),
        (asked[1].id, "look", '{"at":"sea"}'),
    ]
    with api.runs.submit_tool_outputs_stream(**answers(run)) as stream:
        events = list(stream)
    assert order(events) == ["run.step.completed", *START[1:], *TEXT, "run.completed"]
    assert events[0].data.step_details.tool_calls[0].function.output == "Seen."


def test_a_retry_goes_on_from_the_text_that_was_sent(serve):
    attempts = ["The ", "po", DROPPED], ["Th", DROPPED], ["The p", "oem ", "works."]
    api = serve(model=Halting(*attempts))
    with api.runs.stream(**api.ids()) as stream:
        assert "".join(stream.text_deltas) == "The poem works."
        assert len(stream.get_final_messages()) == 1
    assert api.said(stream.current_run.thread_id) == ["Hello.", "The poem works."]


@pytest.mark.parametrize("second", [["The verse works."], ["The"]])
def test_a_retry_that_says_something_else_fails_rather_than_garble_the_text(serve, second):
    api = serve(model=Halting(["The ", "poem", DROPPED], second))
    with api.runs.stream(**api.ids()) as stream:
        assert "".join(stream.text_deltas) == "The poem"
        (message,), run = stream.get_final_messages(), stream.get_final_run()
    assert (run.status, message.incomplete_details.reason) == ("failed", "run_failed")
    assert api.said(run.thread_id) == ["Hello.", "The poem"]


def test_a_cancel_at_another_server_ends_the_stream_and_keeps_what_was_said(serve):
    api, other = serve(model=Halting(["So far", never])), serve()
    with api.runs.stream(**api.ids()) as stream:
        assert next(stream.text_deltas) == "So far"
        other.cancel(stream.current_run)
        rest = order(stream)
    assert rest == ["message.incomplete", "run.step.cancelled", "run.cancelling", "run.cancelled"]
    assert other.said(stream.current_run.thread_id) == ["Hello.", "So far"]
    assert other.model.requests == []


def test_expiry_ends_a_stream_that_comments_kept_alive(serve):
    api = serve(model=Halting(["So far", never]), run_seconds=4, keep_alive=0.05)
    with api.runs.stream(**api.ids()) as stream:
        ending = ["message.incomplete", "run.step.expired", "run.expired"]
        assert order(stream) == [*START, *OPENED, *ending]
    assert b"\n\n: keep-alive\n\n" in api.replies[-1][-1]


def test_a_run_goes_on_when_its_client_leaves(serve):
    api = serve(gate := Gate("Still here."))
    with api.runs.stream(**api.ids()) as stream:
        run = next(stream).data
    gate.opened.set()
    assert api.said(api.reaches(run, "completed").thread_id) == ["Hello.", "Still here."]


def test_deleting_the_thread_ends_its_stream_with_an_error(serve):
    api = serve(never)
    with api.runs.stream(**api.ids()) as stream:
        api.threads.delete(next(stream).data.thread_id)
        with pytest.raises(openai.APIError, match="thread was deleted"):
            stream.until_done()
