import pytest

from tests.threads.hosted import (
    KEY,
    TOOLS,
    URL,
    ask,
    failure,
    message,
    refusal,
    response,
    sent,
    settings,  # noqa: F401
    sse,
)
from threads.errors import InputError
from threads.providers.models import Turn
from threads.providers.openai.responses import ResponsesProvider
from threads.records import Image, Native, OutputFormat, Text, ToolCall, Usage

THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "x", "name": "ann", "arguments": "{}"}
ANSWERED = ToolCall(id="call_0", name="ann", arguments="{}", output="Good.")
OUTPUT = {"type": "function_call_output", "call_id": "call_0", "output": "Good."}
PLAIN_CALL = {"type": "function_call", "call_id": "call_0", "name": "ann", "arguments": "{}"}


@pytest.fixture
def route(httpx2_mock):
    return httpx2_mock.post(f"{URL}/responses").mock(response(message("Fine.")))


def called(*items, model="openai:m"):
    return Turn("assistant", calls=(ANSWERED,), native=Native(model=model, items=list(items)))


async def test_a_missing_key_is_found_before_any_request(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(InputError, match="OPENAI_API_KEY"):
        await ResponsesProvider("m").prepare()


async def test_a_request_is_stateless_and_explicit(route):
    options = {"tool_choice": "required", "forced_tool": "kelly", "max_completion_tokens": 3}
    await ask(ResponsesProvider("m"), tools=TOOLS, options=options, reasoning_effort="low")
    body = sent(route)
    assert route.calls.last.request.headers["authorization"] == f"Bearer {KEY}"
    assert body["store"] is False
    assert "stream" not in body
    assert [tool["strict"] for tool in body["tools"]] == [False, True]
    assert body["tool_choice"] == {"type": "function", "name": "kelly"}
    assert (body["max_output_tokens"], body["reasoning"]) == (16, {"effort": "low"})


async def test_every_item_says_its_type_as_llama_cpp_demands(route):
    await ask(ResponsesProvider("m"), Turn("assistant", (Text(text="Asking."),), (ANSWERED,)))
    said = {"type": "message", "role": "assistant", "content": "Asking."}
    assert sent(route)["input"][1:] == [said, PLAIN_CALL, OUTPUT]


async def test_images_and_typed_output_are_sent(route):
    turn = Turn("user", (Text(text="See"), Image(url="data:image/png;base64,AA==")))
    await ask(ResponsesProvider("m"), turn, output=OutputFormat(json_schema={"type": "object"}))
    assert sent(route)["input"][1]["content"][:2] == [
        {"type": "input_text", "text": "See"},
        {"type": "input_image", "image_url": "data:image/png;base64,AA==", "detail": "auto"},
    ]
    assert sent(route)["text"]["format"] == {
        "type": "json_schema",
        "name": "output",
        "schema": {"type": "object"},
        "strict": False,
    }


@pytest.mark.parametrize(("effort", "kept"), [(None, False), ("low", False), ("none", True)])
async def test_gpt_6_samples_only_without_reasoning(route, effort, kept):
    await ask(ResponsesProvider("gpt-6-luna"), temperature=0, reasoning_effort=effort)
    assert ("temperature" in sent(route)) is kept


async def test_a_later_request_begins_with_the_bytes_of_the_earlier(route):
    provider = ResponsesProvider("m")
    await ask(provider, instructions="Route.")
    await ask(provider, called(THOUGHT, CALL), instructions="Route.")
    await ask(provider, instructions="Read.")
    assert route.calls[1].request.content.startswith(route.calls[0].request.content[:-2])
    keys = [sent(route, n)["prompt_cache_key"] for n in range(3)]
    assert keys[0] == keys[1] != keys[2]


async def test_output_items_are_replayed_whole_under_the_engines_ids(route):
    items = [THOUGHT, message("Asking.", phase="commentary"), CALL, {**CALL, "async": False}]
    usage = {"input_tokens": 9, "output_tokens": 4, "input_tokens_details": {"cached_tokens": 7}}
    route.mock(response(*items, usage=usage))
    provider = ResponsesProvider("m")
    reply = await ask(provider)
    assert reply.text == ""
    assert reply.usage == Usage(model_calls=1, input_tokens=9, output_tokens=4, cached_tokens=7)
    calls = tuple(call.but(id=f"call_{n}", output="Good.") for n, call in enumerate(reply.calls))
    await ask(provider, Turn("assistant", calls=calls, native=reply.native))
    assert sent(route)["input"][1:] == [
        *items[:2],
        {**items[2], "call_id": "call_0"},
        {**items[3], "call_id": "call_1"},
        OUTPUT,
        {**OUTPUT, "call_id": "call_1"},
    ]


@pytest.mark.parametrize(
    "turn",
    [
        called(THOUGHT, CALL, model="openai:other"),
        called({**THOUGHT, "encrypted_content": None}, CALL),
        called(THOUGHT, CALL, CALL),
    ],
)
async def test_reasoning_that_the_model_cannot_use_is_left_out(route, turn):
    await ask(ResponsesProvider("m"), turn)
    assert sent(route)["input"][1:] == [PLAIN_CALL, OUTPUT]


async def test_stale_reasoning_is_left_out_of_one_more_request(route):
    stale = refusal(400, "Could not be verified.", code="invalid_encrypted_content")
    route.side_effect = [stale, response(message("Fine.")), stale, stale]
    provider = ResponsesProvider("m")
    await ask(provider, called(THOUGHT, CALL))
    assert sent(route)["input"][1:] == [PLAIN_CALL, OUTPUT]
    assert not (await failure(provider)).retryable
    assert route.call_count == 3


async def test_a_stream_shows_only_the_final_answer_and_keeps_finished_reasoning(route):
    def item(stage, item):
        return {"type": f"response.output_item.{stage}", "item": item}

    messages = [message("Hm.", phase="commentary"), message("One."), message("Two.")]
    events = [item("added", {**THOUGHT, "encrypted_content": "se"}), item("done", THOUGHT)]
    for said in messages:
        delta = {"type": "response.output_text.delta", "delta": said["content"][0]["text"]}
        events += [item("added", said), delta, item("done", said)]
    route.mock(sse(*events, {"type": "response.completed", "response": {"output": []}}))
    reply = await ask(ResponsesProvider("m"), stream=True)
    assert reply.text == "One.\n\nTwo."
    assert reply.native.items == [THOUGHT, *messages]


@pytest.mark.parametrize(
    ("reason", "finish"),
    [("max_output_tokens", "cut_off"), ("steered", "cut_off"), ("content_filter", "refused")],
)
async def test_an_incomplete_response_makes_no_calls(route, reason, finish):
    details = {"reason": reason}
    route.mock(response(message("So"), CALL, status="incomplete", incomplete_details=details))
    reply = await ask(ResponsesProvider("m"))
    assert (reply.text, reply.calls, reply.finish, reply.native) == ("So", (), finish, None)


async def test_a_refusal_is_marked(route):
    route.mock(response(message("", content=[{"type": "refusal", "refusal": "No."}])))
    reply = await ask(ResponsesProvider("m"))
    assert (reply.text, reply.finish) == ("No.", "refused")


@pytest.mark.parametrize(("code", "retryable"), [("server_error", True), ("invalid_prompt", False)])
async def test_a_failed_response_is_an_error_despite_its_status(route, code, retryable):
    failed = {"error": {"code": code, "message": "No luck"}}
    route.mock(sse({"type": "response.failed", "response": failed}))
    error = await failure(ResponsesProvider("m"), stream=True)
    assert error.retryable is retryable
    assert "No luck" in str(error)
