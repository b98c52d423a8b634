"""Servers that speak Chat Completions or Responses, each with its own rules."""

import itertools
import json
import re

from tests.vendors.server import KEY, SIGNATURE, Asked, Refusal, Said, Vendor, nodes, sse

STAND_IN = "skip_thought_signature_validator"
FORBIDDEN = {"oneOf", "allOf", "not", "uniqueItems", "minLength", "maxLength", "discriminator"}
ALTERNATE = "conversation roles must alternate user/assistant/user/assistant/..."
FORCING = 'tool_choice: type "tool" and "any" are not supported for this model.'


def _text(content):
    parts = content if isinstance(content, list) else [{"text": content or ""}]
    return "\n".join(part.get("text", "") for part in parts)


def _calls(body):
    return [call for message in body["messages"] for call in message.get("tool_calls", ())]


class Chat(Vendor):
    """Takes anything that is well formed."""

    spec = "chat:test"

    @property
    def settings(self):
        return {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": KEY}

    def error(self, status, message, **more):
        return Refusal(status, {"error": {"message": message, **more}})

    def sign_in(self, path, headers):
        self.require(headers.get("authorization") == f"Bearer {KEY}", "Incorrect API key", 401)

    def check(self, body):
        """The vendor's own rules."""

    def read(self, path, headers, body):
        self.sign_in(path, headers)
        self.require("/chat/completions" in path, "Not found", 404)
        messages = body["messages"]
        answered = [m["tool_call_id"] for m in messages if m["role"] == "tool"]
        self.require([call["id"] for call in _calls(body)] == answered, "A call has no output.")
        self.require(body.get("tools") or "tool_choice" not in body, "A choice needs tools.")
        self.check(body)
        last = [m["content"] for m in messages if m["role"] == "user"][-1]
        parts = last if isinstance(last, list) else []
        choice = body.get("tool_choice", "auto")
        return Asked(
            _text(last),
            {t["function"]["name"]: t["function"]["parameters"] for t in body.get("tools", ())},
            choice if isinstance(choice, str) else "required",
            body.get("response_format", {}).get("json_schema", {}).get("schema"),
            [m["content"] for m in messages if m["role"] == "tool"],
            [part["image_url"]["url"].partition(",")[2] for part in parts if "image_url" in part],
        )

    def call(self, index, name, arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        return {"index": index, "id": f"c{index}", "type": "function", "function": function}

    def write(self, path, body, said):
        calls = [self.call(index, *call) for index, call in enumerate(said.calls)]
        finish = said.finish or ("tool_calls" if calls else "stop")
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        usage["prompt_tokens_details"] = {"cached_tokens": 60}
        if not body.get("stream"):
            message = {"role": "assistant", "content": said.text, "tool_calls": calls or None}
            return {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}
        chunks = [{"choices": [{"delta": {"content": word}}]} for word in said.words]
        last = {"choices": [{"delta": {"tool_calls": calls}, "finish_reason": finish}]}
        return sse(chunks if said.breaks_off else [*chunks, last | {"usage": usage}, "[DONE]"])


class OpenAIByChat(Chat):
    forbidden = FORBIDDEN

    def check(self, body):
        self.check_schemas(
            [tool["function"] for tool in body.get("tools", ())],
            body.get("response_format", {}).get("json_schema", {}),
        )
        if body.get("response_format") == {"type": "json_object"}:
            self.require("json" in json.dumps(body["messages"]).lower(), "Say 'json'.")

    def check_schemas(self, tools, form):
        named = [("function", tool, "parameters") for tool in tools]
        for kind, holder, key in [*named, ("response_format", form, "schema")]:
            for node in nodes(holder[key]) if holder.get("strict") else ():
                if fault := self._fault(node):
                    raise self.error(400, f"Invalid schema for {kind} '{holder['name']}': {fault}")

    def _fault(self, node):
        firsts = [next(iter(o["properties"])) for o in node.get("anyOf", ()) if o.get("properties")]
        if unknown := node.keys() & self.forbidden:
            return f"'{min(unknown)}' is not permitted."
        if "$ref" in node and len(node) > 1:
            return "$ref cannot have keywords."
        if len(set(firsts)) < len(firsts):
            return "Objects provided via 'anyOf' must not share identical first keys."
        if node.get("type") == "object":
            if node.get("additionalProperties") is not False:
                return "'additionalProperties' is required to be supplied and to be false."
            if set(node.get("required", ())) != set(node.get("properties", ())):
                return "'required' is required to include every key in properties."
        return None


class OpenAI(OpenAIByChat):
    """Responses, with a model that reasons."""

    spec = "openai:gpt-6.2-sol"

    def read(self, path, headers, body):
        if not path.endswith("/responses"):
            return super().read(path, headers, body)
        self.sign_in(path, headers)
        for name in ("temperature", "top_p"):
            self.require(name not in body, f"Unsupported parameter: '{name}'.")
        items, form = body["input"], body.get("text", {}).get("format", {})
        self.check_schemas([{"strict": True} | tool for tool in body.get("tools", ())], form)
        self.require(
            form.get("type") != "json_object" or "json" in json.dumps(items).lower(),
            "Response input messages must contain the word 'json' in some form.",
        )
        for item in (item for item in items if item["type"] == "reasoning"):
            if item.get("encrypted_content") != SIGNATURE:
                raise self.error(400, "Could not be verified.", code="invalid_encrypted_content")
        made = [item["call_id"] for item in items if item["type"] == "function_call"]
        outputs = [item for item in items if item["type"] == "function_call_output"]
        self.require(made == [item["call_id"] for item in outputs], "No tool output found.")
        last = [item["content"] for item in items if item.get("role") == "user"][-1]
        parts = last if isinstance(last, list) else []
        choice = body.get("tool_choice", "auto")
        return Asked(
            _text(last),
            {tool["name"]: tool["parameters"] for tool in body.get("tools", ())},
            choice if isinstance(choice, str) else "required",
            form.get("schema"),
            [item["output"] for item in outputs],
            [part["image_url"].partition(",")[2] for part in parts if "image_url" in part],
        )

    def write(self, path, body, said):
        if not path.endswith("/responses"):
            return super().write(path, body, said)
        output = [{"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": SIGNATURE}]
        if said.text:
            content = [{"type": "output_text", "text": said.text}]
            output.append({"type": "message", "role": "assistant", "content": content})
        for name, arguments in said.calls:
            made = {"call_id": "c", "name": name, "arguments": json.dumps(arguments)}
            output.append({"type": "function_call", **made})
        usage = {"input_tokens": 100, "output_tokens": 10}
        usage["input_tokens_details"] = {"cached_tokens": 60}
        whole = {"status": said.finish or "completed", "output": output, "usage": usage}
        if not body.get("stream"):
            return whole
        deltas = [{"type": "response.output_text.delta", "delta": word} for word in said.words]
        end = {"type": f"response.{whole['status']}", "response": whole}
        return sse(deltas if said.breaks_off else [*deltas, end])


class Azure(OpenAI):
    """The deployment has the name of a retired model, and takes fewer keywords than OpenAI."""

    spec = "azure:gpt-4"
    forbidden = FORBIDDEN | {"minItems", "maxItems", "minimum", "maximum", "pattern", "format"}
    token = "eyJ0eXAi.a-token-from-entra"

    @property
    def settings(self):
        return {"AZURE_OPENAI_ENDPOINT": self.url, "AZURE_OPENAI_API_KEY": KEY}

    def sign_in(self, path, headers):
        is_dated = re.fullmatch(r"/openai/deployments/gpt-4/chat/completions\?api-version=.+", path)
        self.require(path.startswith("/openai/v1/") or is_dated, "Resource not found", 404)
        bearers = [f"Bearer {self.token}", *([] if is_dated else [f"Bearer {KEY}"])]
        is_known = headers.get("api-key") == KEY or headers.get("authorization") in bearers
        self.require(is_known, "Access denied due to invalid subscription key.", 401)

    def read(self, path, headers, body):
        if body["model"] != "gpt-4":
            raise self.error(404, "The API deployment does not exist.", code="DeploymentNotFound")
        return super().read(path, headers, body)


class AzureWithoutResponses(Azure):
    def read(self, path, headers, body):
        self.require("/responses" not in path, "The requested operation is unsupported.")
        return super().read(path, headers, body)


class ClaudeByChat(Chat):
    spec = "chat:claude-opus-5-5"

    def check(self, body):
        self.require(body.get("tool_choice", "auto") in ("auto", "none"), FORCING)
        self.require("temperature" not in body, "`temperature` is deprecated for this model.")
        self.require(body["messages"][-1]["role"] != "assistant", "Prefill is not supported.")

    def think(self, asked):
        asked.schema = None
        return super().think(asked)


class GeminiByChat(Chat):
    """It goes by an alias, so nothing but its refusals can tell what it is."""

    spec = "chat:flash"

    def error(self, status, message, **more):
        return Refusal(status, [{"error": {"code": status, "message": message, **more}}])

    def check(self, body):
        this_turn = itertools.takewhile(lambda m: m["role"] != "user", body["messages"][::-1])
        for first in (m["tool_calls"][0] for m in this_turn if m.get("tool_calls")):
            signature = first.get("extra_content", {}).get("google", {}).get("thought_signature")
            self.require(signature, "Function call is missing a thought_signature in its parts.")
            self.require(signature in (SIGNATURE, STAND_IN), "Corrupted thought signature.")
        self.require(
            not (body.get("tools") and body.get("response_format")),
            "Function calling with a response mime type: 'application/json' is unsupported",
        )

    def call(self, index, name, arguments):
        signed = {"extra_content": {"google": {"thought_signature": SIGNATURE}}}
        return super().call(index, name, arguments) | {"id": ""} | ({} if index else signed)


class Mistral(Chat):
    spec = "chat:mistral-large"

    def error(self, status, message):
        return Refusal(status, {"object": "error", "message": message})

    def check(self, body):
        extra = {"detail": [{"loc": ["body", "stream_options"], "msg": "Not permitted"}]}
        self.require("stream_options" not in body, extra, 422)
        for id in (call["id"] for call in _calls(body)):
            fault = f"Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9."
            self.require(re.fullmatch(r"[a-zA-Z0-9]{9}", id), fault)
        messages = [m for m in body["messages"] if m["role"] != "system"]
        said = [m for m in messages if m["role"] != "tool"]
        pairs = itertools.pairwise(m["role"] for m in messages)
        self.require(("tool", "user") not in pairs, "Unexpected role 'user' after role 'tool'")
        spoken = [m["role"] for m in said if not m.get("tool_calls")]
        alternates = all((role == "user") == (at % 2 == 0) for at, role in enumerate(spoken))
        self.require(alternates, f"After the optional system message, {ALTERNATE}")
        self.require(messages[-1]["role"] != "assistant", "Expected last role User or Tool")
        self.require(all(m["content"] or m.get("tool_calls") for m in said), "Empty message.")


class Gemma(Chat):
    """Its template under llama.cpp, which knows no system or tool role."""

    spec = "chat:gemma"

    def check(self, body):
        roles = [message["role"] for message in body["messages"]]
        self.require("system" not in roles, "Jinja Exception: System role not supported", 500)
        alternates = all((role == "user") == (at % 2 == 0) for at, role in enumerate(roles))
        self.require(alternates, f"Jinja Exception: {ALTERNATE}", 500)

    def read(self, path, headers, body):
        asked = super().read(path, headers, body)
        asked.outputs = re.findall(r"(?s)<tool_response>(.*)", asked.prompt)
        return asked


class Unparsed(Gemma):
    """SmolLM3 under llama.cpp: the template lists tools, but neither reads nor writes a call."""

    spec = "chat:smollm3"

    def check(self, body):
        """It refuses nothing."""

    def read(self, path, headers, body):
        asked = super().read(path, headers, body)
        asked.outputs += [m["content"] for m in body["messages"] if m["role"] == "tool"]
        return asked

    def write(self, path, body, said):
        blocks = (json.dumps({"name": name, "arguments": given}) for name, given in said.calls)
        text = said.text + "\n".join(f"<tool_call>\n{block}\n</tool_call>" for block in blocks)
        return super().write(path, body, Said(f"\n{text}", breaks_off=said.breaks_off))


class Ollama(Chat):
    """It refuses nothing, and silently loses what it does not know."""

    spec = "ollama:qwen3"

    @property
    def settings(self):
        return {"OLLAMA_HOST": self.url}

    def sign_in(self, path, headers):
        """It has no keys."""

    def read(self, path, headers, body):
        asked = super().read(path, headers, body)
        self.temperature = body.get("temperature", 1.0)
        tools = {name: _as_ollama_reads(schema) for name, schema in asked.tools.items()}
        asked.tools, asked.choice = {} if asked.schema else tools, "auto"
        return asked


def _as_ollama_reads(node):
    kept = {key: node[key] for key in ("type", "items", "enum", "required") if key in node}
    if "anyOf" in node:
        kept["anyOf"] = [*map(_as_ollama_reads, node["anyOf"])]
    if "properties" in node:
        kept["properties"] = {k: _as_ollama_reads(v) for k, v in node["properties"].items()}
    return kept


class OpenRouter(ClaudeByChat):
    spec = "chat:anthropic/claude-opus-5.5"

    def error(self, status, message):
        raw = json.dumps({"type": "error", "error": {"type": "api_error", "message": message}})
        metadata = {"raw": raw, "provider_name": "Anthropic"}
        return super().error(status, "Provider returned error", code=status, metadata=metadata)


class Lax(Chat):
    """A reasoning model on a server that ignores `response_format`, and leaves its thoughts in."""

    spec = "chat:deepseek-r1"

    def think(self, asked):
        asked.schema = None
        said = super().think(asked)
        text = said.text
        if text.startswith("{"):
            text = f"Here it is:\n```json\n{json.dumps(json.loads(text) | {'note': 'Hm.'})}\n```"
        return Said(f'<think>I need {{"total": [...]}}</think>\n\n{text}', said.calls)
