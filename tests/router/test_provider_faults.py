"""A whole case against a mocked hosted model that misbehaves."""

import asyncio

import httpx
import httpx2
import pytest
import tenacity

from analysts import Budget
from router import Router
from tests.teams import POEM, write_team
from tests.threads.hosted import KEY, URL, chunk, completion, refusal, sse
from threads import InputError


@pytest.fixture
def route(httpx2_mock, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", URL)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    return httpx2_mock.post(f"{URL}/chat/completions")


@pytest.fixture
def solo(tmp_path):
    return lambda **options: Router.load(
        write_team(tmp_path / "t", solo=""), model="chat:m", **options
    )


@pytest.mark.parametrize(
    "fault",
    [refusal(429), refusal(500), refusal(503), httpx.ConnectError("down"), httpx.ReadError("cut")],
)
def test_three_passing_faults_in_a_row_are_retried(route, solo, fault):
    route.side_effect = [fault] * 3 + [completion(content="Fine.")]
    result = solo().analyze(text=POEM)
    assert (result.status, result.answer) == ("completed", "Fine.")
    assert (result.usage.model_calls, result.usage.retries) == (1, 3)


def test_retries_end_and_count_against_the_budget(route, solo):
    route.return_value = refusal(500)
    assert (solo().analyze(text=POEM).status, route.call_count) == ("failed", 6)
    result = solo(budget=Budget(model_calls=2)).analyze(text=POEM)
    assert route.call_count == 8 and "budget" in result.problems[0]


def test_retry_after_is_honoured_and_other_waits_grow(route, solo, monkeypatch):
    waits, sleep = [], asyncio.sleep
    monkeypatch.setattr("threads.attempts.backoff", tenacity.wait_exponential())
    monkeypatch.setattr("router.cases.cancelling.LOOK_SECONDS", 600)
    monkeypatch.setattr(asyncio, "sleep", lambda s: sleep(s if s > 60 else waits.append(s) or 0))
    asks_for_seven = refusal(429, headers={"retry-after": "7"})
    route.side_effect = [refusal(500), refusal(500), asks_for_seven, completion(content="Fine.")]
    assert solo().analyze(text=POEM).status == "completed"
    assert [wait for wait in waits if wait] == [1, 2, 7]


@pytest.mark.parametrize(
    "then", [None, b"data: [DONE]\n\n", httpx2.ReadError("cut"), b": still here\n\n"]
)
async def test_a_stream_that_ends_early_or_stalls_doubles_no_text(route, solo, then, monkeypatch):
    monkeypatch.setenv("ROUTEDESK_TIMEOUT", "1")
    whole = sse(chunk(content="A fine "), chunk("stop", content="frog."), "[DONE]")
    route.side_effect = [sse(chunk(content="A fine "), then=then), whole]
    shown = ""
    async for event in solo().stream(text=POEM):
        shown = "" if event.type == "retry" else shown + event.text * (event.type == "text")
    assert shown == event.result.answer == "A fine frog."


@pytest.mark.parametrize(
    ("fault", "word"),
    [
        (refusal(429, code="insufficient_quota"), "quota"),
        (refusal(401, f"Incorrect API key provided: {KEY}"), "OPENAI_API_KEY"),
        (refusal(404, "The model `m` does not exist", code="model_not_found"), "--model"),
        (refusal(400, "Too long", code="context_length_exceeded"), "context window"),
    ],
)
def test_a_lasting_fault_is_not_retried_and_names_its_cure(route, solo, tmp_path, fault, word):
    route.return_value = fault
    result = solo().analyze(text=POEM)
    assert (result.status, route.call_count) == ("failed", 1)
    assert word in result.problems[0]
    assert not any(
        KEY.encode() in path.read_bytes()
        for path in tmp_path.glob("default/*.db*")
        if path.is_file()
    )


def test_a_conversation_beyond_the_window_is_refused_not_cut(solo, model_server):
    history = [{"role": "user", "content": "word " * 5000}]
    result = solo(context_window=2000).analyze(text=POEM, history=history)
    assert (result.status, model_server.requests) == ("failed", [])
    assert "2,000-token context window" in result.problems[0]


def test_a_missing_key_is_found_before_there_is_a_case():
    router = Router.load("poetry", model="gpt-6.2-sol")
    with pytest.raises(InputError, match="OPENAI_API_KEY"):
        router.analyze(text=POEM)
    assert router.cases.list() == []


def test_a_case_finishes_after_any_number_of_resumes_in_an_outage(route, solo):
    route.return_value = refusal(429)
    router = solo(budget=Budget(model_calls=8))
    router.analyze(text=POEM, case="k")
    assert [router.resume("k").status for _ in range(3)] == ["failed"] * 3
    route.return_value = completion(content="Fine.")
    result = router.resume("k")
    assert (result.status, result.usage.model_calls, result.usage.retries) == ("completed", 1, 24)


def test_a_reply_with_thousands_of_calls_fails_at_once(route, solo):
    calls = [{"id": str(n), "function": {"name": "a", "arguments": "{}"}} for n in range(2000)]
    route.return_value = completion("tool_calls", tool_calls=calls)
    result = solo().analyze(text=POEM)
    assert (result.status, route.call_count) == ("failed", 1)
    assert "limit of 128 tool calls" in result.problems[0]


def test_time_spent_waiting_out_an_outage_is_not_charged(route, solo):
    route.return_value = refusal(429)
    router = solo()
    router.analyze(text=POEM, case="k")
    assert router.cases.record("k").seconds == 0
    route.return_value = completion(content="Fine.")
    router.resume("k")
    assert router.cases.record("k").seconds > 0
