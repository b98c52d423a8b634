"""One request at a time, on every vendor's mock."""

import json
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field, create_model

from analysts.output import Shape
from tests.threads.hosted import CLOSED, ask, failure
from tests.vendors import NATIVE, Azure, Vertex
from tests.vendors.server import ANSWER, KEY, SIGNATURE, Said
from threads.providers.doctor import diagnose
from threads.providers.models import Models, Turn
from threads.records import Image, OutputFormat, Text, ToolCall, ToolSpec, Usage, new_id

pytestmark = pytest.mark.usefixtures("sealed")
streams = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
natively = pytest.mark.parametrize("vendor", NATIVE, indirect=True, ids=lambda kind: kind.__name__)
TOOLS = (ToolSpec(name="run_analyst_ann", parameters=CLOSED), ToolSpec(name="run_analyst_bob"))
FORCED = {"tool_choice": "required", "parallel_tool_calls": False}


class Closed(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Cat(Closed):
    kind: Literal["cat"]
    lives: Annotated[int, Field(ge=1, le=9)]


class Dog(Closed):
    kind: Literal["dog"]


class Home(Closed):
    """It has a `oneOf`, a `$ref` with a sibling, a `maxItems` and a range."""

    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    eldest: Annotated[Cat, Field(description="Who came first.")]
    rooms: Annotated[list[str], Field(max_length=3)]


class Shelter(Closed):
    cats: Annotated[list[Cat], Field(min_length=1, max_length=3)]


@pytest.fixture
async def model(vendor):
    return await Models(vendor.spec).ready()


def said(role, text):
    return Turn(role, (Text(text=text),))


def called(output="Good."):
    call = ToolCall(id=new_id("call"), name="run_analyst_ann", arguments="{}", output=output)
    return Turn("assistant", calls=(call,))


async def test_the_doctor_finds_that_everything_works(vendor):
    found = await diagnose(vendor.spec)
    assert [(probe.name, probe.note) for probe in found.probes if not probe.works] == []
    assert len(found.probes) == 5


@streams
async def test_an_answer_comes_with_its_usage(model, stream):
    reply = await ask(model, stream=stream, instructions="Read.", temperature=0.5)
    assert (reply.text, reply.finish) == (ANSWER, "stop")
    assert reply.usage == Usage(model_calls=1, input_tokens=100, output_tokens=10, cached_tokens=60)


@streams
async def test_a_forced_call_is_made_and_its_reasoning_goes_back(model, vendor, stream):
    options = FORCED | {"forced_tool": "run_analyst_ann"}
    reply = await ask(model, tools=TOOLS, options=options, stream=stream)
    assert [(call.name, call.arguments) for call in reply.calls] == [("run_analyst_ann", "{}")]
    calls = (reply.calls[0].but(id=new_id("call"), output="Good."),)
    turn = Turn("assistant", calls=calls, native=reply.native)
    assert (await ask(model, turn, tools=TOOLS, stream=stream)).text == ANSWER
    signs = vendor.spec.startswith(("anthropic", "google", "bedrock", "openai", "chat:flash"))
    assert not signs or SIGNATURE in json.dumps(vendor.requests[-1])


@pytest.mark.parametrize(
    "turns",
    [
        pytest.param([said("user", "And this.")], id="two user turns"),
        pytest.param([called()], id="a call that code made"),
        pytest.param([called(""), said("user", "Well?")], id="a user after an empty output"),
        pytest.param([said("assistant", "One."), said("assistant", "Two.")], id="a group's turns"),
        pytest.param([said("assistant", "One."), called(), called()], id="calls after an answer"),
        pytest.param([said("assistant", ""), said("user", "Well?")], id="an empty answer"),
    ],
)
async def test_any_thread_is_taken_and_no_refusal_is_met_twice(model, vendor, turns):
    for _ in range(2):
        vendor.refusals.clear()
        reply = await ask(model, *turns, tools=TOOLS, instructions="Read.", temperature=0)
        assert reply.text == ANSWER
    assert vendor.refusals == []


@pytest.mark.parametrize("kind", [Home, Shelter])
async def test_a_typed_answer_follows_calls(model, vendor, kind):
    shape = Shape.of(kind)
    turns = (called(), said("assistant", "Done."), said("user", "Describe it."))
    options = {"tool_choice": "none"}
    model.context_window = 128_000
    reply = await ask(model, *turns, tools=TOOLS, options=options, output=shape.format)
    assert kind.model_validate(shape.parse(reply.text))
    assert type(vendor) not in NATIVE or vendor.refusals == []


async def test_tools_may_be_offered_with_a_schema_or_with_json_mode(model):
    for output in (OutputFormat(), Shape.of(Dog).format):
        assert (await ask(model, tools=TOOLS, options=FORCED, output=output)).calls
        assert "{" in (await ask(model, called(), tools=TOOLS, output=output)).text


@pytest.mark.parametrize("strict", [False, True])
async def test_arguments_behind_a_reference_reach_the_model(model, strict):
    tool = ToolSpec(name="run_analyst_ann", parameters=Shape.of(Home).schema, strict=strict)
    [call] = (await ask(model, tools=(tool,), options=FORCED)).calls
    assert json.loads(call.arguments)["eldest"] == {"kind": "cat", "lives": 1}


async def test_a_stream_that_breaks_off_is_not_an_answer(model, vendor):
    vendor.next = [Said("The total is 1,2", breaks_off=True)]
    assert (await failure(model, stream=True)).retryable


@streams
@pytest.mark.parametrize(("status", "retryable"), [(429, True), (500, True), (400, False)])
async def test_a_fault_is_tried_once_and_quoted_without_the_key(
    model, vendor, stream, status, retryable
):
    await ask(model, stream=stream)
    vendor.requests.clear()
    secret = vendor.token if isinstance(vendor, Vertex) else KEY
    vendor.next = [vendor.error(status, f"No luck with {secret} today")]
    vendor.next[0].headers["retry-after"] = "7"
    error = await failure(model, stream=stream)
    assert (error.retryable, len(vendor.requests)) == (retryable, 1)
    assert "No luck with" in str(error) and vendor.url in str(error)
    assert secret not in str(error) or vendor.spec.startswith("ollama")
    assert error.retry_after == (7 if retryable else None)


async def test_no_header_describes_this_machine(model, vendor):
    await ask(model)
    headers = vendor.headers[-1]
    assert headers["user-agent"].partition(" Botocore/")[0] == "routedesk"
    assert not [name for name in headers if "stainless" in name or "client" in name]


@natively
@streams
@pytest.mark.parametrize("finish", ["cut_off", "refused", "unheard of"])
@pytest.mark.filterwarnings("ignore:.* is not a valid FinishReason")
async def test_an_unfinished_answer_makes_no_calls(model, vendor, stream, finish):
    reasons = {
        "anthropic": ("max_tokens", "refusal", "something_new"),
        "bedrock": ("max_tokens", "guardrail_intervened", "something_new"),
        "google": ("MAX_TOKENS", "SAFETY", "SOMETHING_NEW"),
    }[vendor.spec.partition(":")[0]]
    reason = reasons[["cut_off", "refused", "unheard of"].index(finish)]
    vendor.next = [Said("So", (("run_analyst_ann", {}),), reason)]
    reply = await ask(model, tools=TOOLS, stream=stream)
    assert (reply.calls, reply.finish) == ((), "refused" if finish == "refused" else "cut_off")


@natively
@streams
@pytest.mark.parametrize("body", [b"", b"{}", b"null", b'{"id": ', b"<p>"])
async def test_a_garbled_answer_is_retryable(model, vendor, stream, body):
    vendor.write = lambda *_: ("application/json", body)
    assert (await failure(model, stream=stream)).retryable


@natively
async def test_reasoning_that_is_no_longer_taken_is_left_out(model, vendor):
    if vendor.spec.startswith("bedrock"):
        vendor.next = [Said(calls=(("run_analyst_ann", {}),))]
        vendor.next += [vendor.error(400, "Invalid `signature` in `thinking` block")]
    native = (await ask(model, tools=TOOLS, options=FORCED)).native
    stale = native.model_validate_json(native.model_dump_json().replace(SIGNATURE, "c3RhbGU="))
    turn = Turn("assistant", calls=called().calls, native=stale)
    assert (await ask(model, turn, tools=TOOLS)).text == ANSWER
    assert ["c3RhbGU" in json.dumps(each) for each in vendor.requests[-2:]] == [True, False]


@natively
async def test_a_picture_is_never_fetched_from_here(model, vendor):
    turn = Turn("user", (Image(url=f"{vendor.url}/cat.png"),))
    if vendor.spec.startswith("anthropic"):
        await ask(model, turn)
        assert f"{vendor.url}/cat.png" in json.dumps(vendor.requests[-1])
    else:
        assert "upload the picture" in str(await failure(model, turns=[turn]))


@natively
async def test_a_mapping_is_not_closed_into_an_empty_one(model, vendor):
    counts = {"type": "object", "additionalProperties": {"type": "integer"}}
    schema = {"type": "object", "properties": {"counts": counts}, "required": ["counts"]}
    await ask(model, output=OutputFormat(json_schema=schema))
    sent = json.dumps(vendor.requests[-1])
    assert "integer" in sent and 'additionalProperties": false' not in sent


class Tree(Closed):
    branches: list["Tree"]


@pytest.mark.parametrize(
    "field", [Any, Tree, tuple[int, str], Decimal, date | None, set[int], None]
)
@pytest.mark.parametrize("vendor", [*NATIVE[:3], Azure], indirect=True)
async def test_any_type_may_be_an_answer_or_an_argument(model, field):
    shape = Shape.of(create_model("Odd", __base__=Closed, odd=(field, ...)))
    assert "odd" in (await ask(model, output=shape.format)).text
    tool = ToolSpec(name="run_analyst_ann", parameters=shape.schema, strict=True)
    assert (await ask(model, tools=(tool,), options=FORCED)).calls
