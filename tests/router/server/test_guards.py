"""The key, the size of bodies, bad input, and the names of models."""

import json
import socket

import pytest
from starlette.requests import Request
from starlette.responses import PlainTextResponse

from router.server.names import ModelNames
from tests.router.server.serving import KEY, LOOK, served
from threads.providers.models import Models
from threads.testing import ScriptedModel


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    async def desk(scope, receive, send):
        size = len(await Request(scope, receive).body())
        await PlainTextResponse(f"{scope['path']} {size}")(scope, receive, send)

    path = tmp_path_factory.mktemp("guards") / "server.db"
    with served(path, ScriptedModel(), max_body=300_000, max_upload=600_000, desk=desk) as api:
        api.root = api.url.removesuffix("/v1")
        yield api


@pytest.mark.parametrize("given", ["", "Bearer", "Bearer x", f"Basic {KEY}", b"Bearer \xff"])
@pytest.mark.parametrize("path", ["/assistants", "/nowhere"])
def test_the_api_demands_its_key(api, given, path):
    reply = api.http.get(path, headers={"authorization": given})
    assert (reply.status_code, reply.json()["error"]["code"]) == (401, "invalid_api_key")


def test_health_and_the_desk_need_no_key_and_the_desk_never_sees_the_api(api):
    keyless = {"headers": {"authorization": ""}}
    assert api.http.get(f"{api.root}/healthz", **keyless).json() == {"status": "ok"}
    assert api.http.post(f"{api.root}/cases", content=b"abc", **keyless).text == "/cases 3"
    assert api.http.post("/chat/completions").json()["error"]["code"] == "unknown_url"
    assert api.http.get("/assistants/a%00b").status_code == 404
    assert api.http.put("/assistants").status_code == 405


def test_a_body_declared_too_large_is_refused_before_any_is_sent(api):
    head = f"POST /v1/threads HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {KEY}\r\n"
    with socket.create_connection(("127.0.0.1", api.http.base_url.port), timeout=20) as connection:
        connection.sendall(f"{head}content-length: 300001\r\n\r\n".encode())
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize("path", ["/v1/threads", "/cases"])
def test_a_body_of_undeclared_size_is_refused_as_it_comes(api, path):
    assert api.http.post(api.root + path, content=iter([b" " * 100_001] * 3)).status_code == 413


def test_only_uploads_may_be_larger(api):
    def upload(path, size):
        form = {"files": {"file": ("a.txt", b"a" * size)}, "data": {"purpose": "assistants"}}
        return api.http.post(path, **form).status_code

    assert [upload("/files", 400_000), upload("/files", 600_001)] == [200, 413]
    assert upload("/threads", 400_000) == 413


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


def with_schema(text):
    function = f'{{"name": "f", "parameters": {text}}}'
    return f'{{"model": "m", "tools": [{{"type": "function", "function": {function}}}]}}'


def say(content):
    return {"messages": [{"role": "user", "content": content}]}


@pytest.mark.parametrize(
    ("path", "body", "param"),
    [
        ("/assistants", "{", None),
        ("/assistants", "[]", None),
        ("/assistants", b'{"model": "\xff"}', None),
        ("/assistants", '{"model": "m", "name": "\\ud83d"}', None),
        ("/assistants", '{"model": "m", "top_p": NaN}', None),
        ("/assistants", '{"model": "m", "top_p": 1e999}', "top_p"),
        ("/assistants", with_schema(nested(20_000)), None),
        ("/assistants", with_schema(nested(150)), "tools[0].function.parameters"),
        ("/assistants", {}, "model"),
        ("/assistants", {"model": None}, "model"),
        ("/assistants", {"model": "m", "file_ids": []}, "file_ids"),
        ("/assistants", {"model": "m", "tools": [{"type": "retrieval"}]}, "tools[0]"),
        ("/assistants", {"model": "m", "tools": [LOOK, LOOK]}, "tools"),
        ("/assistants", {"model": "m", "metadata": {"a": 1}}, "metadata.a"),
        (
            "/assistants",
            {"model": "m", "metadata": dict.fromkeys("abcdefghijklmnopq", "")},
            "metadata",
        ),
        ("/assistants", {"model": "m", "response_format": "json_schema"}, "response_format"),
        ("/threads", say(""), "messages[0].content"),
        ("/threads", say("a" * 256_001), "messages[0].content"),
        (
            "/threads",
            say([{"type": "image_url", "image_url": {"url": "cat.png"}}]),
            "messages[0].content[0].image_url.url",
        ),
        ("/threads", {"messages": [{"role": "system", "content": "x"}]}, "messages[0].role"),
        ("/threads/runs", {"assistant_id": "a\0"}, "assistant_id"),
        ("/threads/runs", {"assistant_id": "a", "max_prompt_tokens": 5}, "max_prompt_tokens"),
        ("/vector_stores/v/file_batches", {}, None),
        ("/files", {}, "file"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_body_is_refused_with_its_parameter(api, path, body, param):
    reply = api.http.post(path, content=json.dumps(body) if isinstance(body, dict) else body)
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, param)
    assert len(reply.text) < 600


@pytest.mark.parametrize("query", ["limit=0", "limit=101", "limit=x", "order=up", "after=%00"])
def test_a_bad_query_is_refused_with_its_parameter(api, query):
    assert api.http.get(f"/assistants?{query}").json()["error"]["param"] == query.split("=")[0]


@pytest.mark.parametrize("schema", [nested(100), '{"maximum": 1e999}', f'{{"maximum": {10**40}}}'])
def test_whatever_schema_is_accepted_can_be_read_back(api, schema):
    made = api.http.post("/assistants", content=with_schema(schema))
    assert made.status_code in (200, 400)
    if made.status_code == 200:
        assert api.http.get("/assistants").json()["data"][0] == made.json()


@pytest.mark.parametrize(
    ("chosen", "key", "name", "spec"),
    [
        ("ollama:qwen3", "k", "old", "chat:new"),
        ("ollama:qwen3", "k", "gpt-6-luna", "ollama:qwen3"),
        (None, "", "gpt-4", "local"),
        (None, "", "local:/srv/model.gguf", "local"),
        (None, "k", "gpt-4-turbo", "openai:gpt-6.2-sol"),
        (None, "k", "gpt-3.5-turbo", "openai:gpt-6-luna"),
        (None, "k", "o4-mini", "openai:gpt-6-luna"),
        (None, "k", "gpt-5.4-mini", "openai:gpt-5.4-mini"),
        (None, "k", "openai:gpt-6-luna", "openai:gpt-6-luna"),
        (None, "k", " LOCAL :some/repo", "openai:gpt-6.2-sol"),
        (None, "k", "openai:ollama:qwen3", "openai:gpt-6.2-sol"),
        (None, "k", "other:model", "openai:other:model"),
    ],
)
def test_the_server_decides_which_model_a_name_means(monkeypatch, chosen, key, name, spec):
    monkeypatch.delenv("ROUTEDESK_MODEL", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", key)
    assert ModelNames(Models(chosen), {"old": "chat:new"}).spec(name) == spec


@pytest.mark.parametrize("url", ["https://acme.openai.azure.com/openai/v1/", "http://gw/openai/v1"])
def test_an_azure_deployment_keeps_the_name_of_a_retired_model(monkeypatch, url):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    names = ModelNames(Models(), {})
    assert names.spec("gpt-4o-mini") == "openai:gpt-4o-mini"
    assert names.spec("chat@lab:m") == names.spec("bedrock:m") == Models().default
