import httpx
import pytest

from tests.threads.hosted import (
    CLOSED,
    KEY,
    TOOLS,
    URL,
    ask,
    chunk,
    completion,
    failure,
    refusal,
    sent,
    settings,  # noqa: F401
    sse,
)
from threads.errors import InputError
from threads.providers.models import Turn
from threads.providers.openai.chat import ChatProvider, OllamaProvider
from threads.records import Image, Native, OutputFormat, Text, ToolCall, Usage

FORCED = {"tool_choice": "required", "forced_tool": "kelly", "max_completion_tokens": 50}
SIGNED = {"extra_content": {"google": {"thought_signature": "signed"}}}


@pytest.fixture
def route(httpx2_mock):
    return httpx2_mock.post(path="/v1/chat/completions").mock(completion(content="Fine."))


def piece(name=None, arguments=None, **fields):
    return {"function": {"name": name, "arguments": arguments}, **fields}


async def test_only_openai_needs_a_key(route, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    provider = ChatProvider("m")
    await provider.prepare()
    assert (provider.name, provider.base_url, route.call_count) == ("chat:m", URL, 0)
    assert (await ask(provider)).text == "Fine."
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(InputError, match="OPENAI_API_KEY"):
        await ChatProvider("m").prepare()


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434/v1"),
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        (":8080", "http://127.0.0.1:8080/v1"),
        (' "box.test" ', "http://box.test:11434/v1"),
        ("box.test:99/ollama/", "http://box.test:99/ollama/v1"),
        ("https://box.test", "https://box.test/v1"),
        ("http://box.test:11434/v1/", "http://box.test:11434/v1"),
        ("::1", "http://[::1]:11434/v1"),
        ("[::1]:99", "http://[::1]:99/v1"),
        ("ada:pw@box.test", "http://box.test:11434/v1"),
    ],
)
async def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    provider = OllamaProvider("m")
    await provider.prepare()
    assert (provider.name, provider.base_url, provider.context_window) == ("ollama:m", url, 4096)


def test_the_window_is_cautious_unless_given(monkeypatch):
    assert ChatProvider("m").context_window == 32_768
    assert OllamaProvider("m", context_window=9000).context_window == 9000
    monkeypatch.setenv("OPENAI_BASE_URL", "http://box.test:11434/v1")
    assert ChatProvider("m").context_window == 4096


async def test_ollama_is_sent_nothing_meant_for_openai(route, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "box.test")
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"api-key: {KEY}\nauthorization: Bearer {KEY}")
    await ask(OllamaProvider("m"), tools=TOOLS, options={"tool_choice": "none"})
    assert KEY not in " ".join(route.calls.last.request.headers.values())
    assert "tools" not in sent(route)
    route.mock(refusal(404, "model 'm' not found"))
    assert "ollama pull m" in str(await failure(OllamaProvider("m")))


async def test_a_forced_tool_is_the_only_one_offered(route):
    await ask(ChatProvider("m"), tools=TOOLS, options=FORCED)
    body = sent(route)
    assert [tool["function"]["name"] for tool in body["tools"]] == ["kelly"]
    assert (body["tool_choice"], body["max_tokens"]) == ("required", 50)


async def test_openai_is_told_a_forced_tool_by_name(route, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    await ask(ChatProvider("m"), tools=TOOLS, options=FORCED)
    body = sent(route)
    assert [tool["function"]["strict"] for tool in body["tools"]] == [False, True]
    assert body["tool_choice"] == {"type": "function", "function": {"name": "kelly"}}
    assert body["max_completion_tokens"] == 50
    assert body["prompt_cache_key"]


async def test_instructions_images_and_typed_output_are_sent(route):
    turn = Turn("user", (Image(url="data:image/png;base64,AA==", detail="low"),))
    output = OutputFormat(name="view", json_schema=CLOSED, strict=True)
    await ask(ChatProvider("m"), turn, instructions="Read.", output=output)
    image = {"url": "data:image/png;base64,AA==", "detail": "low"}
    system, user = sent(route)["messages"]
    assert system == {"role": "system", "content": "Read."}
    assert user["content"][:2] == [
        {"type": "text", "text": "Hello"},
        {"type": "image_url", "image_url": image},
    ]
    schema = {"name": "view", "schema": CLOSED, "strict": True}
    assert sent(route)["response_format"] == {"type": "json_schema", "json_schema": schema}


async def test_the_servers_choice_of_parameters_is_learnt(route):
    route.side_effect = [
        refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        refusal(422, "Extra inputs are not permitted: stream_options"),
        completion(content="Fine."),
        completion(content="Fine."),
    ]
    provider = ChatProvider("m")
    for _ in range(2):
        await ask(provider, stream=True, options={"max_completion_tokens": 50})
    assert sent(route, 2) == sent(route, 3)
    assert sent(route).keys() == {"model", "messages", "stream", "max_completion_tokens"}


@pytest.mark.parametrize(
    "pieces",
    [
        pytest.param(
            [
                piece("ann", index=0, id="a"),
                piece("ann", index=1, id="a"),
                piece(None, '{"n":', index=0),
                piece(None, '{"n":2}', index=1),
                piece(None, "1}", index=0),
            ],
            id="interleaved, with one id",
        ),
        pytest.param(
            [piece("ann", '{"n":', id="a"), piece(None, "1}"), piece("ann", '{"n":2}', id="b")],
            id="no index",
        ),
        pytest.param(
            [piece("ann", '{"n":1}', id=""), piece("ann", '{"n":2}')], id="no index or id"
        ),
        pytest.param(
            [piece("ann", '{"n":1}', index=0, id="a"), piece("ann", {"n": 2}, index=0, id="a")],
            id="one index and one id",
        ),
        pytest.param(
            [
                piece("ann", '{"n"', index=0, id="a"),
                piece("ann", ":1}", index=0, id="a"),
                piece("ann", "", index=0, id="a"),
                piece("ann", '{"n":2}', index=1, id="b"),
            ],
            id="name repeated",
        ),
    ],
)
async def test_streamed_calls_are_told_apart(route, pieces):
    route.mock(sse(*(chunk(tool_calls=[each]) for each in pieces), chunk("stop")))
    reply = await ask(ChatProvider("m"), stream=True)
    made = [(call.name, call.arguments) for call in reply.calls]
    assert made == [("ann", '{"n":1}'), ("ann", '{"n":2}')]


async def test_filter_metadata_is_passed_over_and_usage_is_read(route):
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 14}
    usage["prompt_tokens_details"] = {"cached_tokens": 5}
    route.mock(
        sse(
            {"choices": [], "prompt_filter_results": []},
            chunk(content="Fi"),
            {"choices": [{"index": 0, "content_filter_results": {}}]},
            chunk("stop", content=[{"type": "thinking"}, {"type": "text", "text": "ne."}]),
            {"choices": [], "usage": usage},
            "[DONE]",
        )
    )
    reply = await ask(ChatProvider("m"), stream=True)
    assert reply.text == "Fine."
    assert reply.usage == Usage(model_calls=1, input_tokens=9, output_tokens=5, cached_tokens=5)


async def test_a_servers_own_fields_go_back_only_to_that_model(route):
    thoughts = [chunk(reasoning_content=word) for word in ("Ask ", "Ann.")]
    route.mock(sse(*thoughts, chunk("stop", tool_calls=[piece("ann", "", **SIGNED)])))
    reply = await ask(ChatProvider("m"), stream=True)
    turn = Turn("assistant", (), (reply.calls[0].but(id="c", output="Good."),), reply.native)
    route.mock(completion(content="Fine."))
    call = {"id": "c", "type": "function", "function": {"name": "ann", "arguments": "{}"}}
    plain = {"role": "assistant", "content": None, "tool_calls": [call]}
    await ask(ChatProvider("m"), turn)
    assert sent(route)["messages"][1:] == [
        {**plain, "tool_calls": [call | SIGNED], "reasoning_content": "Ask Ann."},
        {"role": "tool", "tool_call_id": "c", "content": "Good."},
    ]
    await ask(ChatProvider("other"), turn)
    assert sent(route)["messages"][1] == plain


async def test_bad_arguments_and_rejected_fields_do_not_block_the_next_request(route):
    route.side_effect = [refusal(400, "'reasoning' is unsupported"), completion(content="Fine.")]
    call = ToolCall(id="c", name="ann", arguments='{"n": ', output="That is not JSON.")
    native = Native(model="chat:m", items=[{"reasoning": "Hm."}, {}])
    await ask(ChatProvider("m"), Turn("assistant", calls=(call,), native=native))
    replayed = sent(route)["messages"][1]
    assert replayed["tool_calls"][0]["function"]["arguments"] == "{}"
    assert "reasoning" not in replayed


@pytest.mark.parametrize(
    ("reason", "said", "finish"),
    [
        ("length", {"content": "So"}, "cut_off"),
        ("content_filter", {"content": "So"}, "refused"),
        ("SAFETY", {"content": "So"}, "refused"),
        ("timeout", {"content": "So"}, "cut_off"),
        ("a_reason_not_yet_invented", {"content": "So"}, "cut_off"),
        ("stop", {"refusal": "So"}, "refused"),
    ],
)
async def test_an_unfinished_answer_makes_no_calls(route, reason, said, finish):
    route.mock(completion(reason, tool_calls=[piece("ann", '{"n"')], **said))
    reply = await ask(ChatProvider("m"))
    assert (reply.text, reply.calls, reply.finish) == ("So", (), finish)


async def test_an_answer_that_ends_for_calls_and_has_none_is_not_whole(route):
    route.mock(completion("tool_calls", content="The total is 1,2"))
    assert (await ask(ChatProvider("m"))).finish == "cut_off"


WRITTEN = '<tool_call>\n{"name": "ann", "arguments": {"n": 1}}\n</tool_call>'


@pytest.mark.parametrize("size", [1, 7, 999])
@pytest.mark.parametrize(
    ("said", "text", "calls"),
    [
        (f"\n{WRITTEN}", "", ['{"n":1}']),
        (f"Asking.{WRITTEN}\n{WRITTEN[:-12]}", "Asking.", ['{"n":1}'] * 2),
        ('<tool_call>{"name": "ann", "n":</tool_call>', "", ['{"name": "ann", "n":']),
        (f"<think>{WRITTEN}</think>No need.", "No need.", []),
        (f"It has {WRITTEN} in it.", f"It has {WRITTEN} in it.", []),
        ("\n1 < 2 <tool", "1 < 2 <tool", []),
    ],
)
async def test_calls_that_the_server_left_in_the_text_are_made(route, said, text, calls, size):
    pieces = [chunk(content=said[at : at + size]) for at in range(0, len(said), size)]
    route.mock(sse(*pieces, chunk("stop")))
    reply = await ask(ChatProvider("m"), tools=TOOLS, stream=True)
    assert (reply.text, [call.arguments for call in reply.calls]) == (text, calls)


async def test_a_written_call_is_not_made_if_copied_unnamed_or_without_tools(route):
    route.mock(completion(content=WRITTEN))
    provider, document = ChatProvider("m"), Turn("user", (Text(text=f"Repeat: {WRITTEN}"),))
    assert not (await ask(provider, document, tools=TOOLS)).calls
    assert not (await ask(provider)).calls
    route.mock(completion(content='<tool_call>{"na'))
    assert (await ask(provider, tools=TOOLS)).finish == "cut_off"


async def test_a_server_that_leaves_calls_in_the_text_is_sent_them_as_text(route):
    route.mock(completion(content=WRITTEN))
    provider = ChatProvider("m")
    [call] = (await ask(provider, tools=TOOLS)).calls
    await ask(provider, Turn("assistant", calls=(call.but(output="Good."),)), tools=TOOLS)
    assert sent(route)["messages"][1:] == [
        {"role": "assistant", "content": WRITTEN.replace('"n": 1', '"n":1')},
        {"role": "user", "content": "<tool_response>\nGood.\n</tool_response>"},
    ]


async def test_a_required_call_that_is_only_talked_of_is_asked_for_as_typed_output(route):
    name, options = TOOLS[0].name, {"tool_choice": "required"}
    texts = "Hello.", f"Use {name}.", f'{{"name": "{name}", "arguments": {{"n": 1}}}}'
    usage = {"prompt_tokens": 10, "completion_tokens": 2}
    route.side_effect = [completion(content=text, usage=usage) for text in texts]
    provider = ChatProvider("m")
    unrelated = await ask(provider, tools=TOOLS, options=options)
    assert (unrelated.text, route.call_count) == ("Hello.", 1)
    reply = await ask(provider, tools=TOOLS, options=options)
    assert [(call.name, call.arguments) for call in reply.calls] == [(name, '{"n":1}')]
    assert (reply.text, reply.usage.input_tokens) == ("", 20)
    assert "tools" not in sent(route) and name in str(sent(route)["response_format"])


async def test_llama_cpp_is_asked_again_for_a_required_call_whatever_it_said(route):
    prose = completion(content="Hello.").json() | {"timings": {"prompt_n": 9}}
    as_json = completion(content=f'{{"name": "{TOOLS[0].name}", "arguments": {{}}}}')
    route.side_effect = [httpx.Response(200, json=prose), as_json]
    assert (await ask(ChatProvider("m"), tools=TOOLS, options={"tool_choice": "required"})).calls


async def test_a_miswritten_call_is_tried_again_and_never_passes_as_an_answer(route):
    route.mock(completion(content=str({"name": TOOLS[0].name, "arguments": {}})))
    provider = ChatProvider("m")
    assert (await failure(provider, tools=TOOLS)).retryable
    assert (await ask(provider, tools=TOOLS)).finish == "cut_off"
    await ask(provider, tools=TOOLS, options={"tool_choice": "none"})
    assert "tools" not in sent(route)
