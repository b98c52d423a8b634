"""A mock that refused nothing would prove nothing."""

import httpx2
import pytest

from tests.vendors import (
    Anthropic,
    Azure,
    AzureWithoutResponses,
    Bedrock,
    ClaudeByChat,
    Gemini,
    GeminiByChat,
    Gemma,
    Lax,
    Mistral,
    Ollama,
    OpenAI,
    OpenAIByChat,
    OpenRouter,
    Unparsed,
    Vertex,
)
from tests.vendors.server import KEY

SIGNED_IN = {
    "authorization": f"Bearer {KEY}",
    "x-goog-api-key": KEY,
    "anthropic-version": "2023-06-01",
}
USER = {"role": "user", "content": "Hello"}
CALL = {"id": "call_1", "type": "function", "function": {"name": "ann", "arguments": "{}"}}
CALLED = [
    USER,
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call_1", "content": "Good."},
]
TEXT = {"type": "string"}
GOOGLE = "/v1beta/models/m:generateContent"


def closed(**properties):
    listed = {"required": [*properties], "additionalProperties": False}
    return {"type": "object", "properties": properties, **listed}


def tools(parameters=None):
    return [{"type": "function", "function": {"name": "ann", "parameters": parameters or closed()}}]


def chat(*messages, **more):
    return "/v1/chat/completions", {"messages": [*messages] or [USER], **more}


def typed(schema):
    form = {"name": "output", "schema": schema, "strict": True}
    return {"response_format": {"type": "json_schema", "json_schema": form}}


def responses(form, path="/v1/responses"):
    return path, {
        "model": "gpt-4",
        "input": [{"type": "message", **USER}],
        "text": {"format": form},
    }


def strict(schema, **where):
    return responses(
        {"type": "json_schema", "name": "o", "schema": schema, "strict": True}, **where
    )


def claude(*blocks, **more):
    said = [{"role": "assistant", "content": [*blocks]}] * bool(blocks)
    user = {"role": "user", "content": [{"type": "text", "text": "Hello"}]}
    return "/v1/messages", {"max_tokens": 9, "messages": [user, *said, *[user] * len(said)], **more}


def converse(*contents):
    messages = [{"role": role, "content": [block]} for role, block in contents]
    return "/model/m/converse", {"messages": messages}


def gemini(**signature):
    call = {"role": "model", "parts": [{"functionCall": {"name": "ann"}, **signature}]}
    output = {"role": "user", "parts": [{"functionResponse": {"response": {"output": ""}}}]}
    return GOOGLE, {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}, call, output]}


BOUNDED = closed(a={"type": "array", "items": TEXT, "maxItems": 3})
HELLO = ("user", {"text": "Hello"})
REFUSED = [
    (OpenAI, strict(closed(a={"oneOf": [TEXT]})), "'oneOf' is not permitted"),
    (OpenAI, strict(closed(a={"$ref": "#/$defs/A", "description": "A"})), "$ref cannot"),
    (OpenAI, strict(closed(a={"anyOf": [closed(q=TEXT)] * 2})), "identical first keys"),
    (OpenAI, strict({"type": "object"}), "additionalProperties"),
    (OpenAI, strict(closed(a=TEXT) | {"required": []}), "every key"),
    (OpenAI, responses({"type": "json_object"}), "the word 'json'"),
    (OpenAIByChat, chat(**typed(closed(a={"oneOf": [TEXT]}))), "'oneOf' is not permitted"),
    (OpenAIByChat, chat(*CALLED[:2]), "no output"),
    (Azure, strict(BOUNDED, path="/openai/v1/responses"), "'maxItems' is not permitted"),
    (Azure, ("/openai/v1/responses", {"model": "gpt-6.2-sol"}), "DeploymentNotFound"),
    (AzureWithoutResponses, responses({}, "/openai/v1/responses"), "unsupported"),
    (ClaudeByChat, chat(tools=tools(), tool_choice="required"), "tool_choice"),
    (OpenRouter, chat(tools=tools(), tool_choice="required"), "Provider returned error"),
    (GeminiByChat, chat(*CALLED), "missing a thought_signature"),
    (GeminiByChat, chat(tools=tools(), **typed(closed())), "mime type"),
    (Mistral, chat(USER, USER), "must alternate"),
    (Mistral, chat(*CALLED), "length of 9"),
    (Mistral, chat(stream_options={}), "stream_options"),
    (Gemma, chat(USER, USER), "must alternate"),
    (Gemma, chat(*CALLED), "must alternate"),
    (Gemma, chat({"role": "system", "content": "Read."}, USER), "System role"),
    (Anthropic, claude(tool_choice={"type": "any"}), "tool_choice"),
    (Anthropic, claude(temperature=0), "temperature"),
    (Anthropic, claude(output_config={"format": {"schema": BOUNDED}}), "maxItems"),
    (Anthropic, claude({"type": "thinking", "signature": "forged"}), "signature"),
    (Anthropic, claude({"type": "text", "text": ""}), "non-empty"),
    (Anthropic, claude({"type": "tool_use", "id": "t"}), "without tool_result"),
    (Gemini, gemini(), "missing a thought_signature"),
    (Gemini, gemini(thoughtSignature="c3RhbGU="), "Corrupted"),
    (Vertex, gemini(), "Not found"),
    (Bedrock, converse(HELLO, HELLO), "must alternate"),
    (Bedrock, converse(("user", {"toolResult": {}})), "toolConfig"),
    (Bedrock, converse(("user", {"text": " "})), "blank"),
]


def post(vendor, path, body, headers=SIGNED_IN):
    with httpx2.Client(verify=False, trust_env=False) as client:
        return client.post(vendor.url + path, json=body, headers=headers)


@pytest.mark.parametrize(
    ("kind", "sent", "words"), REFUSED, ids=[f"{k.__name__}: {w}" for k, _, w in REFUSED]
)
def test_a_mock_refuses_what_its_vendor_refuses(serve, kind, sent, words):
    response = post(serve(kind), *sent)
    assert response.status_code >= 400 and words in response.text


@pytest.mark.parametrize(
    ("kind", "sent"),
    [(OpenAI, responses({})), (Anthropic, claude()), (Gemini, gemini()), (Bedrock, converse())],
)
def test_a_mock_refuses_a_stranger(serve, kind, sent):
    response = post(serve(kind), *sent, headers={})
    assert response.status_code >= 400 and ("key" in response.text or "token" in response.text)


def test_the_mocks_that_refuse_nothing_lose_things_silently(serve):
    def message(kind, **more):
        return post(serve(kind), *chat(**more)).json()["choices"][0]["message"]

    assert not message(Ollama, tools=tools(), tool_choice="required")["tool_calls"]
    referring = closed(a={"$ref": "#/$defs/A"}) | {"$defs": {"A": closed(b=TEXT)}}
    told = {"messages": [{"role": "user", "content": "Look it up."}], "tools": tools(referring)}
    assert '"b"' not in message(Ollama, **told)["tool_calls"][0]["function"]["arguments"]
    assert "<tool_call>" in message(Unparsed, **told)["content"]
    ignored = message(Lax, **typed(closed(door=TEXT)))["content"]
    assert ignored.startswith("<think>") and "door" not in ignored
