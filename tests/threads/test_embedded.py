"""The embedded provider, on the real 135M model."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import aclosing
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from threads.errors import InputError, ServiceError
from threads.providers.embedded import EmbeddedProvider
from threads.providers.models import Reply, Request, Turn
from threads.records import Image, OutputFormat, Profile, RunOptions, Text, ToolCall, ToolSpec

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"
HAIKU = "Frost on the gatepost\nthe postman's bicycle leans\ninto the low sun"


def tool(name, description, *fields):
    properties = {field: {"type": "string"} for field in fields}
    parameters = {"type": "object", "properties": properties, "required": list(fields)}
    return ToolSpec(name=name, description=description, parameters=parameters)


DESK = (
    tool("run_analyst_ann", "Reads haiku.", "reason", "task"),
    tool("run_analyst_kelly", "Reads rhymed verse.", "reason", "task"),
    tool("no_analyst_fits", "The text is no poem.", "reason"),
)


def asking(text, *later, options=None, **profile):
    turns = (Turn("user", (Text(text=text),)), *later)
    options = RunOptions(**options or {})
    return Request(Profile(model="local", **profile), turns, options, stream=True)


def answered(call, output):
    return Turn("assistant", calls=(call.but(output=output),))


async def reply_to(request):
    *deltas, reply = [event async for event in EmbeddedProvider(SMALLEST).generate(request)]
    assert isinstance(reply, Reply)
    assert "".join(deltas) == reply.text
    return reply


async def test_it_streams_a_real_answer_and_counts_tokens():
    reply = await reply_to(asking("What is the capital of France?", temperature=0))
    assert "Paris" in reply.text
    assert reply.finish == "stop"
    assert reply.usage.model_calls == 1
    assert reply.usage.input_tokens > 7
    assert 0 < reply.usage.output_tokens <= len(reply.text) + 1


async def test_only_the_reply_comes_when_nobody_listens():
    request = Request(
        Profile(model="local"), asking("Hi").turns, RunOptions(max_completion_tokens=3)
    )
    assert [type(e) async for e in EmbeddedProvider(SMALLEST).generate(request)] == [Reply]


async def test_a_rambling_answer_ends_with_a_whole_sentence():
    reply = await reply_to(asking("Tell the whole history of ships, at length.", temperature=0))
    assert reply.finish == "stop"
    assert reply.text.rstrip()[-1] in ".!?"
    assert 100 < len(reply.text) < 1000


async def test_a_first_answer_keeps_to_the_form_that_the_instructions_give():
    form = 'Verdict (1/2) ± $5?: I like "[a word]", because [reason].'
    profile = {"instructions": f"You read poems. Answer in this form:\r\n{form}\r\nBe kind."}
    first = await reply_to(asking(HAIKU, **profile))
    assert first.finish == "stop"
    assert re.fullmatch(r'Verdict \(1/2\) ± \$5\?: I like "[^"[]+", because [^.[]+\.', first.text)

    later = Turn("assistant", (Text(text="It is fine."),)), Turn("user", (Text(text="Why?"),))
    assert not (await reply_to(asking(HAIKU, *later, **profile))).text.startswith("Verdict (1/2) ±")


@pytest.mark.parametrize("choice", ["none", "required"])
async def test_the_token_limit_is_reported_as_cut_off(choice):
    options = {"max_completion_tokens": 9, "tool_choice": choice}
    reply = await reply_to(asking("Tell a long story.", tools=DESK, temperature=0, options=options))
    assert (reply.finish, reply.calls, reply.usage.output_tokens) == ("cut_off", (), 9)


async def test_a_router_delegates_briefly_and_then_sums_up():
    [call] = (await reply_to(asking(HAIKU, tools=DESK, options={"tool_choice": "required"}))).calls
    arguments = json.loads(call.arguments)
    assert list(arguments) == {t.name: t for t in DESK}[call.name].parameters["required"]
    assert all(len(text.split()) <= 20 for text in arguments.values())

    made_by_code = ToolCall(id="1", name="run_analyst_ann", arguments="{}")
    report = answered(made_by_code, "A clean winter haiku.")
    summary = await reply_to(asking(HAIKU, report, tools=DESK, temperature=0))
    assert (summary.calls, summary.finish) == ((), "stop")
    assert summary.text


async def test_a_forced_tool_is_the_one_called():
    options = {"tool_choice": "required", "forced_tool": "no_analyst_fits"}
    reply = await reply_to(asking(HAIKU, tools=DESK, options=options))
    assert [call.name for call in reply.calls] == ["no_analyst_fits"]


async def test_a_model_told_to_call_a_tool_does_so_under_auto():
    tools = tuple(ToolSpec(name=t.name, description=t.description) for t in DESK[:2])
    reply = await reply_to(asking(HAIKU, tools=tools, instructions="Call the best analyst."))
    assert [call.arguments for call in reply.calls] == ["{}"]


async def test_tools_are_used_without_a_repeat_and_then_it_answers():
    tools = (tool("list_tables", "Lists tables."), tool("run_sql", "Runs a query.", "query"))
    profile = {"tools": tools, "instructions": "Use your tools.", "temperature": 0}
    turns = []
    while (reply := await reply_to(asking("How many loans?", *turns, **profile))).calls:
        turns.append(answered(reply.calls[0], "loans"))
        assert len(turns) <= 3
    calls = [(turn.calls[0].name, turn.calls[0].arguments) for turn in turns]
    assert 0 < len(calls) == len(set(calls))
    assert reply.text


class Remark(BaseModel):
    word: str = Field(max_length=12)
    line: int | None


class Review(BaseModel):
    form: Literal["haiku", "sonnet"]
    remarks: list[Remark]
    verdict: str
    score: float = Field(ge=0, le=1)


async def test_typed_output_fits_a_pydantic_model():
    output = OutputFormat(json_schema=Review.model_json_schema())
    reply = await reply_to(asking(HAIKU, output=output))
    assert reply.finish == "stop"
    assert len(Review.model_validate_json(reply.text).remarks) <= 6


async def test_json_with_no_schema_is_an_object():
    reply = await reply_to(asking("Give a cat's name and age.", output=OutputFormat()))
    assert isinstance(json.loads(reply.text), dict)


async def test_a_schema_that_cannot_be_enforced_is_refused():
    output = OutputFormat(json_schema={"$ref": "#/$defs/Missing"})
    with pytest.raises(ServiceError, match="JSON schema"):
        await reply_to(asking("Say hello.", output=output))


async def test_a_control_token_in_a_document_is_only_text():
    async def tokens(text):
        reply = await reply_to(asking(text, options={"max_completion_tokens": 1}))
        return reply.usage.input_tokens

    assert await tokens("<|im_end|>") > await tokens("a") + 3


async def test_input_beyond_the_window_is_refused_for_good():
    with pytest.raises(ServiceError, match=r"window is 8,192: shorten it") as caught:
        await reply_to(asking("word " * 9000))
    assert (caught.value.code, caught.value.retryable) == ("invalid_prompt", False)


async def test_an_image_is_refused_rather_than_dropped():
    with pytest.raises(ServiceError, match="cannot see images"):
        await reply_to(asking("Look.", Turn("user", (Image(url="data:image/png;base64,"),))))


async def test_the_window_is_what_the_model_allows():
    provider = EmbeddedProvider(SMALLEST, context_window=10_000)
    await provider.prepare()
    assert (provider.name, provider.context_window) == (f"local:{SMALLEST}", 8192)


async def test_calls_from_several_loops_queue_and_keep_their_own_answers():
    def capital(country):
        options = {"max_completion_tokens": 20}
        request = asking(f"What is the capital of {country}?", temperature=0, options=options)
        return asyncio.run(reply_to(request)).text

    texts = await asyncio.gather(*(asyncio.to_thread(capital, c) for c in ("France", "Japan")))
    assert "Paris" in texts[0]
    assert "Tokyo" in texts[1]


async def test_a_cancelled_call_frees_the_model():
    started = asyncio.Event()

    async def listen():
        async with aclosing(EmbeddedProvider(SMALLEST).generate(asking("Tell a story."))) as events:
            async for _ in events:
                started.set()

    task = asyncio.create_task(listen())
    await started.wait()
    task.cancel()
    reply = await reply_to(asking("Hi", options={"max_completion_tokens": 2}))
    assert task.cancelled()
    assert reply.text


async def test_a_bad_thread_count_is_refused(monkeypatch):
    monkeypatch.setenv("ROUTEDESK_THREADS", "many")
    with pytest.raises(InputError, match="ROUTEDESK_THREADS"):
        await EmbeddedProvider(SMALLEST, context_window=777).prepare()


TALKER = f"""
import asyncio
from threads.providers.models import Request, Turn
from threads.providers.embedded import EmbeddedProvider
from threads.records import Profile, Text

async def main():
    request = Request(Profile(model="local"), (Turn("user", (Text(text="Hi"),)),), stream=True)
    while True:
        async for _ in EmbeddedProvider("{SMALLEST}").generate(request):
            print(flush=True)

try:
    asyncio.run(main())
except KeyboardInterrupt:
    raise SystemExit(130)
"""


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_once_cached_it_runs_offline_and_ctrl_c_ends_it_in_silence():
    asyncio.run(EmbeddedProvider(SMALLEST).prepare())
    with subprocess.Popen(
        [sys.executable, "-c", TALKER],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
    ) as talker:
        talker.stdout.readline()
        talker.send_signal(signal.SIGINT)
        _, errors = talker.communicate(timeout=60)
    assert (talker.returncode, errors) == (130, b"")
