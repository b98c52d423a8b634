"""Both hosted providers meet every fault alike."""

import base64
import json
import time
import traceback
from email.utils import formatdate
from types import SimpleNamespace

import httpx
import httpx2
import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as examples
from hypothesis import strategies as st

from tests.threads.hosted import (
    KEY,
    URL,
    ask,
    chunk,
    completion,
    failure,
    message,
    refusal,
    response,
    sent,
    settings,  # noqa: F401
    sse,
)
from threads.errors import ServiceError
from threads.providers.openai.chat import ChatProvider
from threads.providers.openai.responses import ResponsesProvider


@pytest.fixture(params=["chat", "responses"])
def api(request, httpx2_mock):
    if request.param == "chat":
        return SimpleNamespace(
            provider=lambda: ChatProvider("m"),
            route=httpx2_mock.post(f"{URL}/chat/completions"),
            answer=lambda: completion(content="Fine."),
            start=chunk(content="Fi"),
            end=[chunk("stop", content="ne."), "[DONE]"],
        )
    whole = {"output": [message("Fine.")]}
    return SimpleNamespace(
        provider=lambda: ResponsesProvider("m"),
        route=httpx2_mock.post(f"{URL}/responses"),
        answer=lambda: response(message("Fine.")),
        start={"type": "response.output_text.delta", "delta": "Fi"},
        end=[{"type": "response.completed", "response": whole}],
    )


@pytest.mark.parametrize("status", [408, 409, 429, 500, 502, 503, 529])
async def test_a_passing_fault_is_retryable_and_tried_once(api, status):
    api.route.mock(refusal(status, "Busy"))
    error = await failure(api.provider())
    assert (error.retryable, error.retry_after, api.route.call_count) == (True, None, 1)
    assert error.code == ("rate_limit_exceeded" if status == 429 else "server_error")


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"retry-after-ms": "1500", "retry-after": "9"}, 1.5),
        ({"retry-after-ms": "soon", "retry-after": "9"}, 9),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "nan"}, None),
        ({"retry-after": "-1"}, None),
    ],
)
async def test_the_servers_delay_is_passed_on(api, headers, wait):
    api.route.mock(refusal(429, headers=headers))
    assert (await failure(api.provider())).retry_after == wait


async def test_a_delay_may_be_a_date(api):
    api.route.mock(
        refusal(503, headers={"retry-after": formatdate(time.time() + 900, usegmt=True)})
    )
    assert 800 < (await failure(api.provider())).retry_after <= 900


@pytest.mark.parametrize(
    ("status", "said", "fields", "expected"),
    [
        (429, "Rate limit", {"type": "insufficient_quota"}, "no quota"),
        (429, "", {"code": "credit_balance_exhausted"}, "no quota"),
        (429, "", {"code": "project_spend_limit_exceeded"}, "no quota"),
        (429, "", {"code": "organization_usage_limit_exceeded"}, "no quota"),
        (402, "Insufficient Balance", {}, "no quota"),
        (401, f"Incorrect API key provided: {KEY}", {}, "OPENAI_API_KEY"),
        (400, "API key not valid. Please pass a valid API key.", {}, "OPENAI_API_KEY"),
        (403, "Region not served", {}, "denied access"),
        (404, "", {"code": "model_not_found"}, "does not offer the model 'm'"),
        (404, 'model "m" not found, try pulling it first', {}, "does not offer the model 'm'"),
        (404, "The model `m` does not exist.", {}, "does not offer the model 'm'"),
        (404, "", {"code": "DeploymentNotFound"}, "does not offer the model 'm'"),
        (404, "Not Found", {}, "OPENAI_BASE_URL"),
        (400, "", {"code": "context_length_exceeded"}, "context window"),
        (400, "request (9 tokens) exceeds the available context size", {}, "context window"),
        (500, "Context size has been exceeded.", {}, "context window"),
        (429, "Request too large for m; see your rate limits", {}, "send less"),
        (500, "image input is not supported - hint: provide the mmproj", {}, "sees images"),
        (400, "image_url is only supported by certain models.", {}, "sees images"),
        (500, "tools param requires --jinja flag", {}, "tool calling"),
        (400, "Something went wrong", {}, "change the input"),
        (429, "Rate limit reached", {"headers": {"x-should-retry": "false"}}, "again later"),
    ],
)
async def test_a_lasting_fault_names_its_cause_and_is_not_retried(
    api, status, said, fields, expected
):
    api.route.mock(refusal(status, said, **fields))
    error = await failure(api.provider())
    assert (error.retryable, api.route.call_count) == (False, 1)
    assert expected in str(error)
    for phrase in (KEY, "rate limit", "something went wrong"):
        assert phrase not in str(error).lower()


async def test_an_error_body_may_be_an_array_or_a_page(api):
    api.route.respond(400, json=[{"error": {"code": 400, "message": "No\nsuch \x1b thing."}}])
    assert "(No such thing)" in str(await failure(api.provider()))
    api.route.respond(502, html="<html>Bad gateway</html>")
    assert str(await failure(api.provider())) == f"The server at {URL} answered HTTP 502."


async def test_echoed_credentials_reach_neither_message_traceback_nor_log(api, monkeypatch, caplog):
    caplog.set_level("INFO")
    monkeypatch.setenv("OPENAI_BASE_URL", "https://ada:p%40ssword@models.test/v1?token=tok123")
    basic = base64.b64encode(b"ada:p@ssword").decode()
    secrets = [KEY, basic, "p@ssword", "p%40ssword", "tok123", "sk-proj-ab***yz"]
    api.route.mock(refusal(500, " ".join(secrets)))
    provider = api.provider()
    shown = "".join(traceback.format_exception(await failure(provider)))
    assert [secret for secret in secrets if secret in shown] == []
    assert "ssword" not in caplog.text
    assert provider.base_url == URL
    request = api.route.calls.last.request
    assert (request.headers["authorization"], request.url.query) == (
        f"Basic {basic}",
        b"token=tok123",
    )


async def test_an_unreachable_server_is_named(api):
    api.route.mock(side_effect=httpx2.ConnectError("refused"))
    error = await failure(api.provider())
    assert error.retryable
    assert f"{URL} cannot be reached" in str(error)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "body", [b"", b"{}", b"null", b'{"choices": [], "output": []}', b'{"id": ', b"<p>", b"\xff"]
)
async def test_a_garbled_answer_is_retryable(api, body, stream):
    api.route.respond(200, content=body, content_type="application/json")
    assert (await failure(api.provider(), stream=stream)).retryable


@pytest.mark.parametrize("then", [None, httpx2.ReadError("reset"), b"data: {oops\n\n"])
async def test_a_stream_that_breaks_is_retryable(api, then):
    api.route.mock(sse(api.start, then=then))
    assert (await failure(api.provider(), stream=True)).retryable


@pytest.mark.parametrize(
    "filler",
    [
        b"",
        b": keep-alive\n\n",
        b"event: ping\ndata: hi\n\n",
        b'data: {"type": "keepalive"}\n\n',
        b'data: {"choices": [{"delta": {"content": ""}}]}\n\n',
    ],
)
async def test_keep_alives_do_not_hide_a_stall(api, monkeypatch, filler):
    monkeypatch.setenv("ROUTEDESK_TIMEOUT", "0.2")
    api.route.mock(sse(api.start, then=filler))
    error = await failure(api.provider(), stream=True)
    assert error.retryable
    assert "stalled for 0.2 s" in str(error)


async def test_a_finished_stream_need_not_be_closed(api):
    api.route.mock(sse(api.start, *api.end, then=b": still here\n\n"))
    assert (await ask(api.provider(), stream=True)).text == "Fine."


@pytest.mark.parametrize(
    ("said", "retryable"),
    [
        ({"message": "Oops", "type": "server_error"}, True),
        ({"code": 429}, True),
        ({"code": "insufficient_quota"}, False),
        ({"code": "context_length_exceeded"}, False),
    ],
)
async def test_an_error_inside_a_stream_is_read_like_any_other(api, said, retryable):
    api.route.mock(sse(api.start, {"error": said}))
    assert (await failure(api.provider(), stream=True)).retryable is retryable


async def test_json_may_answer_a_stream_request(api):
    api.route.mock(api.answer())
    assert (await ask(api.provider(), stream=True)).text == "Fine."


async def test_usage_that_is_left_out_is_estimated(api):
    api.route.mock(api.answer())
    usage = (await ask(api.provider(), instructions="word " * 400)).usage
    assert usage.model_calls == 1
    assert 400 < usage.input_tokens < 600
    assert 0 < usage.output_tokens < 6


async def test_half_a_surrogate_pair_does_not_stop_a_request(api):
    api.route.mock(api.answer())
    assert (await ask(api.provider(), instructions="caf\udce9")).text == "Fine."


@pytest.mark.parametrize(
    ("said", "remembered"),
    [("Unsupported parameter: 'temperature'", True), ("temperature must be at most 1", False)],
)
async def test_a_rejected_setting_is_dropped(api, said, remembered):
    api.route.side_effect = [refusal(400, said), api.answer(), api.answer()]
    provider = api.provider()
    for _ in range(2):
        await ask(provider, temperature=1.5, top_p=0.5)
    assert ["temperature" in sent(api.route, n) for n in range(3)] == [True, False, not remembered]
    assert sent(api.route)["top_p"] == 0.5


async def test_a_setting_is_kept_if_dropping_it_did_not_help(api):
    api.route.mock(refusal(400, "Unsupported: temperature"))
    provider = api.provider()
    for _ in range(2):
        assert not (await failure(provider, temperature=0)).retryable
    assert ["temperature" in sent(api.route, n) for n in range(4)] == [True, False] * 2


KEYS = "choices message delta content tool_calls function error code output type status usage"
JSON = st.recursive(
    st.sampled_from([None, 1, "", "message", "function_call", "reasoning", "failed"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
)


@examples(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(body=JSON, status=st.sampled_from([200, 400]))
async def test_any_json_gives_a_reply_or_a_service_error(api, body, status):
    api.route.mock(httpx.Response(status, json=body))
    try:
        assert (await ask(api.provider())).usage.model_calls == 1
    except ServiceError as error:
        assert URL in str(error)


@pytest.mark.parametrize("stream", [False, True])
async def test_half_a_surrogate_pair_in_a_reply_is_replaced(api, stream):
    half = rb"\ud83d \\ud83d \ud83d\ude00 \uDE00"
    api.route.respond(200, content=api.answer().content.replace(b"Fine.", half))
    api.route.return_value.headers["content-type"] = "application/json"
    assert (await ask(api.provider(), stream=stream)).text == "\ufffd \\ud83d 😀 \ufffd"


@pytest.mark.parametrize("kind", ["application/json", "text/event-stream"])
async def test_an_endless_answer_is_ended_and_not_asked_for_again(api, monkeypatch, kind):
    monkeypatch.setattr("threads.providers.openai.provider.MAX_ANSWER_BYTES", 10_000)
    endless = sse(then=f"data: {json.dumps(api.start)}\n\n".encode() * 50)
    endless.headers["content-type"] = kind
    api.route.mock(endless)
    error = await failure(api.provider())
    assert "limit of 10,000 bytes" in str(error) and not error.retryable
