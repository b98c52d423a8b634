"""Settings, and real connections to the loopback model."""

import asyncio
import gc
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pytest

from scripts.bench.loopback import SENTENCE, loopback
from tests.threads.hosted import TOOLS, ask, failure, request, settings  # noqa: F401
from threads.errors import InputError
from threads.providers.endpoint import Endpoint
from threads.providers.models import Turn
from threads.providers.openai.chat import ChatProvider
from threads.providers.openai.responses import ResponsesProvider
from threads.providers.pool import MAX_IN_FLIGHT
from threads.records import ToolSpec


@pytest.fixture(scope="module")
def model():
    with loopback() as url:
        yield url


@pytest.fixture(params=[ChatProvider, ResponsesProvider])
def provider(request, model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model)
    return request.param("m")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OPENAI_BASE_URL", "box.test:8080/v1"),
        ("OPENAI_BASE_URL", "ftp://box.test"),
        ("OPENAI_BASE_URL", "http://"),
        ("OPENAI_BASE_URL", "http://[::1/v1"),
        ("OPENAI_BASE_URL", "http://box.test:99999"),
        ("OPENAI_BASE_URL", "http://box..test"),
        ("OPENAI_BASE_URL", "http://ada:hidden#word@box.test"),
        ("OPENAI_BASE_URL", "http://box.test?who=ada@other.test"),
        ("OPENAI_API_KEY", "“hidden”"),
        ("ROUTEDESK_TIMEOUT", "soon"),
        ("ROUTEDESK_TIMEOUT", "0"),
        ("ROUTEDESK_TIMEOUT", "nan"),
    ],
)
async def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=name) as caught:
        await ChatProvider("m").prepare()
    assert "hidden" not in str(caught.value)


async def test_an_unusable_proxy_is_named(provider, monkeypatch):
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.setenv("all_proxy", "gopher://proxy.test")
    error = await failure(provider)
    assert not error.retryable
    assert "ALL_PROXY" in str(error)


def test_importing_the_providers_does_not_import_the_sdk():
    code = "import sys, threads.providers.openai.chat, threads.providers.openai.responses"
    code += "; print(*sys.modules)"
    assert "openai" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


async def test_the_sdk_does_not_describe_this_machine():
    async with Endpoint.openai().client() as client:
        sent = [name for name, value in client.default_headers.items() if isinstance(value, str)]
    assert "Authorization" in sent
    assert not [name for name in sent if "stainless" in name.lower()]


@pytest.mark.parametrize("stream", [False, True])
async def test_a_round_of_calls_ends_in_an_answer(provider, stream):
    tools = (*TOOLS, ToolSpec(name="no_analyst_fits"))
    reply = await ask(provider, tools=tools, stream=stream)
    assert [call.name for call in reply.calls] == ["ann", "kelly"]
    turn = Turn("assistant", calls=tuple(call.but(output="Good.") for call in reply.calls))
    assert (await ask(provider, turn, tools=tools, stream=stream)).text == SENTENCE


def test_one_provider_serves_many_loops_and_leaves_nothing_open(provider):
    async def work():
        replies = await asyncio.gather(*(ask(provider, stream=n % 2 == 0) for n in range(10)))
        abandoned = provider.generate(request(stream=True))
        await anext(abandoned)
        await abandoned.aclose()
        return {reply.text for reply in replies}

    gc.collect()
    with warnings.catch_warnings(record=True) as caught, ThreadPoolExecutor(4) as threads:
        warnings.simplefilter("always", ResourceWarning)
        texts = list(threads.map(lambda _: asyncio.run(work()), range(8)))
        gc.collect()
    assert texts == [{SENTENCE}] * 8
    assert [str(warning.message) for warning in caught] == []


def test_a_client_is_reused_in_its_loop_and_closed_with_it():
    async def borrow():
        async with Endpoint.openai().client() as client:
            return client

    async def twice():
        return await borrow(), await borrow()

    first, second = asyncio.run(twice())
    assert first is second
    assert first.is_closed()
    assert asyncio.run(borrow()) is not first


async def test_calls_beyond_the_limit_wait_their_turn():
    endpoint, inside, peak = Endpoint.openai(), 0, 0

    async def hold():
        nonlocal inside, peak
        async with endpoint.client():
            inside += 1
            peak = max(peak, inside)
            await asyncio.sleep(0)
            inside -= 1

    await asyncio.gather(*(hold() for _ in range(MAX_IN_FLIGHT + 50)))
    assert peak == MAX_IN_FLIGHT


def test_the_official_sdk_reads_the_loopback_model(model):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    tool, hello = {"name": "ann", "parameters": schema}, [{"role": "user", "content": "Hello"}]
    httpx2.get(f"{model}/stats")
    with openai.OpenAI(base_url=model, _strict_response_validation=True) as client:
        with client.responses.stream(model="m", input=hello) as stream:
            assert stream.get_final_response().output_text == SENTENCE
        flat = [{"type": "function", **tool}]
        with client.responses.stream(model="m", input=hello, tools=flat) as stream:
            assert stream.get_final_response().output[0].arguments == '{"n":1}'
        with client.chat.completions.stream(model="m", messages=hello) as stream:
            assert stream.get_final_completion().choices[0].message.content == SENTENCE
        nested = [{"type": "function", "function": tool}]
        chat = client.chat.completions.create(model="m", messages=hello, tools=nested)
        assert chat.choices[0].message.tool_calls[0].function.arguments == '{"n":1}'
    assert httpx2.get(f"{model}/stats").json()["requests"] == 4
    assert httpx2.get(f"{model}/stats").json() == {"requests": 0, "input_bytes": 0}
