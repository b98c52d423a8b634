"""The plainest form of any request, and how a provider steps down from what is refused."""

import itertools
import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from pydantic import BaseModel

from analysts.output import Shape
from tests.analysts.findings.citing import Script, cite, document, extract_x
from tests.threads.hosted import (
    CLOSED,
    TOOLS,
    URL,
    ask,
    completion,
    failure,
    message,
    refusal,
    request,
    response,
    sent,
    settings,  # noqa: F401
)
from threads.providers.models import Turn, estimate_tokens
from threads.providers.openai.chat import ChatProvider
from threads.providers.openai.responses import ResponsesProvider
from threads.providers.plain import Feature, plain
from threads.records import OutputFormat, Text, ToolCall

TEXT = {"type": "string"}


def closed(**properties):
    return CLOSED | {"properties": properties, "required": [*properties]}


def typed(schema):
    return {"output": OutputFormat(json_schema=schema, strict=True)}


@pytest.fixture
def route(httpx2_mock):
    return httpx2_mock.post(f"{URL}/chat/completions").mock(completion(content="{}"))


@examples(derandomize=True, deadline=None)
@given(
    kinds=st.lists(st.sampled_from(["user", "assistant", "calls", "empty"]), max_size=7),
    without=st.sets(st.sampled_from(Feature)),
)
def test_any_thread_alternates_and_keeps_every_word_in_order(kinds, without):
    def turn(at, kind):
        if kind == "calls":
            call = ToolCall(id=f"c{at}", name="ann", arguments="{}", output=f"[{at}]")
            return Turn("assistant", calls=(call,))
        return Turn("assistant") if kind == "empty" else Turn(kind, (Text(text=f"[{at}]"),))

    asked = request(*itertools.starmap(turn, enumerate(kinds)), instructions="Read.")
    turns = plain(asked, without | {Feature.ANY_ORDER}, "m", 8000).turns
    spoken = [turn.role for turn in turns if not turn.calls]
    assert spoken == (["user", "assistant"] * 9)[: len(spoken)]
    assert turns[-1].calls or turns[-1].role == "user"
    text = " ".join(turn.text + "".join(call.output for call in turn.calls) for turn in turns)
    places = [text.index(f"[{at}]") for at, kind in enumerate(kinds) if kind != "empty"]
    assert places == sorted(places)


async def test_an_extraction_is_strict_when_hosted_and_bounded_when_local(route, httpx2_mock):
    script = Script({})
    await extract_x("money", [document("Visit $50", "X-ray $70")], script)
    output = Shape(script.schemas[0]).format
    await ask(ChatProvider("m"), output=output)
    local = sent(route)["response_format"]["json_schema"]
    assert (local["schema"], local["strict"]) == (script.schemas[0], False)
    hosted = httpx2_mock.post(f"{URL}/responses").mock(response(message("{}")))
    await ask(ResponsesProvider("m"), output=output)
    form = sent(hosted)["text"]["format"]
    assert form["strict"] and not {"anyOf", "maxItems"} & set(json.dumps(form).split('"'))
    fits = jsonschema.Draft202012Validator(form["schema"]).is_valid
    assert fits({"x": [cite("Visit $50", "50"), cite("X-ray $70", "70", page=2)]})
    assert not fits({"x": [cite("X-ray $90", "90")]})


async def test_a_property_may_have_the_name_of_a_keyword(route):
    schema = closed(default=TEXT, maxItems=TEXT, oneOf=TEXT, const=TEXT)
    await ask(ChatProvider("m"), **typed(schema))
    form = sent(route)["response_format"]["json_schema"]
    assert (form["schema"], form["strict"]) == (schema, True)


@pytest.mark.parametrize("width", [1, 9])
async def test_a_schema_that_is_endless_or_would_explode_keeps_its_references(route, width):
    def level(n):
        inner = {"$ref": f"#/$defs/{(n + 1) % 12 if width == 1 else n + 1}"}
        return closed(**dict.fromkeys("abcdefghi"[:width], inner))

    schema = level(0) | {"$defs": {"12": TEXT} | {str(n): level(n) for n in range(12)}}
    await ask(ChatProvider("m"), **typed(schema))
    assert sent(route)["response_format"]["json_schema"]["schema"] == schema


async def test_a_large_schema_is_outlined_to_fit_a_small_window(route):
    entry = closed(quote=TEXT | {"enum": ["A line of the page"] * 50})
    schema = closed(**{f"field_{n}": {"type": "array", "items": entry} for n in range(20)})
    await ask(ChatProvider("m", context_window=4096), **typed(schema))
    prompt = sent(route)["messages"][-1]["content"]
    assert '"field_19": [{"quote": string}, ...]' in prompt and estimate_tokens(prompt) < 256


async def test_a_refused_schema_steps_down_to_json_mode_and_then_to_words(route):
    unavailable = refusal(400, "This response_format type is unavailable now")
    route.side_effect = [unavailable, unavailable, *[completion(content="{}")] * 2]
    provider = ChatProvider("m")
    for _ in range(2):
        await ask(provider, **typed(closed(door=TEXT)))
    forms = [sent(route, n).get("response_format", {}).get("type") for n in range(4)]
    assert forms == ["json_schema", "json_object", None, None]
    assert '"door"' in sent(route)["messages"][-1]["content"]


async def test_one_bad_schema_does_not_cost_later_ones_their_strictness(route):
    bad = refusal(400, "Invalid schema for response_format 'output': '\"' is not allowed")
    route.side_effect = [bad, *[completion(content="{}")] * 2]
    provider = ChatProvider("m")
    for _ in range(2):
        await ask(provider, **typed(closed(door=TEXT)))
    strict = [sent(route, n)["response_format"]["json_schema"]["strict"] for n in range(3)]
    assert strict == [True, False, True]


async def test_a_server_that_refuses_everything_is_given_up_on(route):
    route.mock(refusal(400, "Unsupported: schema, tools, tool_choice, temperature, stream_options"))
    options = {"tool_choice": "required"}
    provider = ChatProvider("m")
    error = await failure(provider, tools=TOOLS, options=options, stream=True, **typed(CLOSED))
    assert not error.retryable and route.call_count < 8 and provider.refused == []


async def test_calls_that_a_thinking_model_did_not_make_are_told_as_text(route):
    missing = refusal(400, "thinking is enabled but reasoning_content is missing in a tool call")
    route.side_effect = [missing, completion(content="Fine.")]
    call = ToolCall(id="c", name="ann", arguments="{}", output="Good.")
    await ask(ChatProvider("m"), Turn("assistant", calls=(call,)), tools=TOOLS)
    assert [each["role"] for each in sent(route)["messages"]] == ["user", "assistant", "user"]
    assert "Good." in sent(route)["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("said", "parsed"),
    [
        ('Sure:\n```JSON\n{"a": "x", "why": "So."}\n```\nDone.', {"a": "x"}),
        ('{"a": "```x```"}', {"a": "```x```"}),
        ('{"A": "x"}', None),
        ('```\n{"a": "x"}\n```\nNo, rather:\n```\n{"a": "y"}\n```', None),
    ],
)
def test_an_answer_may_have_a_fence_and_an_extra_key_but_not_a_misspelt_one(said, parsed):
    shape = Shape(closed(a=TEXT) | {"required": []})
    if parsed:
        assert shape.parse(said) == parsed
    else:
        with pytest.raises(ValueError):
            shape.parse(said)


def test_a_copy_of_the_schema_does_not_pass_for_an_answer_of_defaults():
    class Verdict(BaseModel):
        is_fraud: bool = False

    with pytest.raises(ValueError, match="schema itself"):
        Shape.of(Verdict).parse(json.dumps(Verdict.model_json_schema()))
