"""Vendors with APIs of their own: Messages, generateContent and Converse."""

import base64
import itertools
import json
import re
import struct
import zlib

from tests.vendors.openai_style import FORCING, STAND_IN
from tests.vendors.server import KEY, SIGNATURE, Asked, Refusal, Vendor, nodes, sse

UNSUPPORTED = {"oneOf", "minimum", "maximum", "multipleOf", "minLength", "maxLength", "maxItems"}
_ERRORS = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error"}


class Claude(Vendor):
    """The model's own rules, wherever it is served."""

    def check_schema(self, schema):
        for node in nodes(schema):
            unknown = node.keys() & UNSUPPORTED
            self.require(not unknown, f"output_config.format.schema: {unknown} is not supported")
            is_closed = node.get("type") != "object" or node.get("additionalProperties") is False
            self.require(is_closed, "output_config.format.schema: objects must be closed")


class Anthropic(Claude):
    spec = "anthropic:claude-opus-5-5"

    @property
    def settings(self):
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": KEY}

    def error(self, status, message):
        error = {"type": _ERRORS.get(status, "invalid_request_error"), "message": message}
        return Refusal(status, {"type": "error", "error": error})

    def read(self, path, headers, body):
        self.require(path.partition("?")[0] == "/v1/messages", "Not found", 404)
        is_known = KEY in (headers.get("x-api-key"), headers.get("authorization", "")[7:])
        self.require(is_known, "invalid x-api-key", 401)
        self.require("anthropic-version" in headers, "anthropic-version: header is required")
        self.require("max_tokens" in body, "max_tokens: Field required")
        self.require("temperature" not in body, "`temperature` is deprecated for this model.")
        choice = body.get("tool_choice", {"type": "auto"})["type"]
        self.require(choice in ("auto", "none"), FORCING)
        messages = body["messages"]
        self.require(messages[-1]["role"] == "user", "This model does not support prefill.")
        blocks = [block for message in messages for block in message["content"]]
        for block in blocks:
            self.require(block.get("text", "x").strip(), "text content blocks must be non-empty")
            is_signed = block["type"] != "thinking" or block["signature"] == SIGNATURE
            self.require(is_signed, "Invalid `signature` in `thinking` block")
        for said, then in itertools.pairwise(messages):
            made = [block["id"] for block in said["content"] if block["type"] == "tool_use"]
            answered = [block.get("tool_use_id") for block in then["content"][: len(made)]]
            self.require(made == answered, "tool_use ids were found without tool_result blocks")
        schema = body.get("output_config", {}).get("format", {}).get("schema")
        strict = [tool["input_schema"] for tool in body.get("tools", ()) if tool.get("strict")]
        for each in filter(None, [schema, *strict]):
            self.check_schema(each)
        spoken = [m["content"] for m in messages if m["role"] == "user"]
        last = [each for each in spoken if each[0]["type"] != "tool_result"][-1]
        results = [block["content"] for block in blocks if block["type"] == "tool_result"]
        return Asked(
            "\n".join(block.get("text", "") for block in last),
            {tool["name"]: tool["input_schema"] for tool in body.get("tools", ())},
            choice,
            schema,
            [each if isinstance(each, str) else each[0]["text"] for each in results],
            [block["source"]["data"] for block in last if "data" in block.get("source", ())],
        )

    def write(self, path, body, said):
        blocks = [{"type": "thinking", "thinking": "Hm.", "signature": SIGNATURE}]
        blocks += [{"type": "text", "text": said.text}] * bool(said.text)
        for index, (name, arguments) in enumerate(said.calls):
            blocks.append({"type": "tool_use", "id": f"t{index}", "name": name, "input": arguments})
        usage = {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 10}
        message = {"id": "m", "type": "message", "role": "assistant", "model": body["model"]}
        message["usage"] = usage
        end = {"stop_reason": said.finish or ("tool_use" if said.calls else "end_turn")}
        if not body.get("stream"):
            return message | {"content": blocks} | end
        events = [{"type": "message_start", "message": message | {"content": []}}]
        for index, block in enumerate(blocks):
            start, deltas = _in_pieces(block, said)
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
            events.append({"type": "content_block_stop", "index": index})
        ending = [{"type": "message_delta", "delta": end, "usage": {"output_tokens": 10}}]
        return sse(events if said.breaks_off else [*events, *ending, {"type": "message_stop"}])


def _in_pieces(block, said):
    if block["type"] == "text":
        return block | {"text": ""}, [{"type": "text_delta", "text": w} for w in said.words]
    if block["type"] == "tool_use":
        text = json.dumps(block["input"])
        pieces = [{"type": "input_json_delta", "partial_json": p} for p in (text[:3], text[3:])]
        return block | {"input": {}}, pieces
    thought = {"type": "thinking_delta", "thinking": block["thinking"]}
    signature = {"type": "signature_delta", "signature": block["signature"]}
    return block | {"thinking": "", "signature": ""}, [thought, signature]


class Gemini(Vendor):
    spec = "google:gemini-3-pro-preview"
    route = r"/v1beta/models/[^/]+:(stream)?[gG]enerateContent"

    @property
    def settings(self):
        return {"GOOGLE_GEMINI_BASE_URL": self.url, "GEMINI_API_KEY": KEY}

    def error(self, status, message, **more):
        return Refusal(status, {"error": {"code": status, "message": message, **more}})

    def sign_in(self, headers):
        self.require(headers.get("x-goog-api-key") == KEY, "API key not valid.")

    def read(self, path, headers, body):
        self.require(re.fullmatch(self.route, path.partition("?")[0]), "Not found", 404)
        self.sign_in(headers)
        contents = body["contents"]
        self.require(contents[-1]["role"] == "user", "Requests must end with a user role.")

        def having(content, key):
            return [part for part in content["parts"] if key in part]

        last = max(
            at
            for at, content in enumerate(contents)
            if content["role"] == "user" and not having(content, "functionResponse")
        )
        for at, content in enumerate(contents):
            if calls := having(content, "functionCall"):
                follows = at and contents[at - 1]["role"] == "user"
                self.require(follows, "A function call turn must come after a user turn.")
                answers = having(contents[at + 1], "functionResponse")
                self.require(len(answers) == len(calls), "Each call needs one function response.")
                signature = base64.urlsafe_b64decode(calls[0].get("thoughtSignature", ""))
                missing = "Function call is missing a thought_signature in functionCall parts."
                self.require(signature or at < last, missing)
                known = (b"", base64.b64decode(SIGNATURE), STAND_IN.encode())
                self.require(signature in known, "Corrupted thought signature.")
        declared = [each for tool in body.get("tools", ()) for each in tool["functionDeclarations"]]
        mode = body.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode")
        config = body.get("generationConfig", {})
        self.require(
            mode != "ANY" or "responseMimeType" not in config,
            "Forced function calling with a response mime type: 'application/json' is unsupported",
        )
        responses = [part for each in contents for part in having(each, "functionResponse")]
        return Asked(
            "\n".join(part["text"] for part in having(contents[last], "text")),
            {each["name"]: _either(each, "parametersJsonSchema") for each in declared},
            {"ANY": "required", "NONE": "none"}.get(mode, "auto"),
            config.get("responseJsonSchema"),
            [str(*part["functionResponse"]["response"].values()) for part in responses],
            [part["inlineData"]["data"] for part in having(contents[last], "inlineData")],
        )

    def write(self, path, body, said):
        calls = [{"functionCall": {"name": name, "args": args}} for name, args in said.calls]
        for first in calls[:1]:
            first["thoughtSignature"] = SIGNATURE
        usage = {"promptTokenCount": 100, "cachedContentTokenCount": 60}
        usage |= {"candidatesTokenCount": 4, "thoughtsTokenCount": 6}

        def chunk(parts, **end):
            candidate = {"content": {"role": "model", "parts": parts}, **end}
            return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "gemini-3"}

        end = {"finishReason": said.finish or "STOP"}
        if "stream" not in path:
            return chunk([{"text": said.text}] * bool(said.text) + calls, **end)
        words = [chunk([{"text": word}]) for word in said.words]
        return sse(words if said.breaks_off else [*words, chunk(calls or [{"text": ""}], **end)])


def _either(fields, name):
    """Google's APIs take a field's name in either case."""
    return fields.get(name) or fields[re.sub("[A-Z]", lambda m: f"_{m[0].lower()}", name)]


class Vertex(Gemini):
    """It also stands for Google's token service, with a workload identity's token in a file."""

    route = r"/v1beta1/projects/acme/locations/europe-west4/publishers/google/models/[^/]+Content"
    token = "ya29.a-token-from-google"

    def identity_in(self, folder):
        (folder / "subject").write_text("the-workloads-own-token")
        account = {
            "type": "external_account",
            "audience": "//iam.googleapis.com/locations/global/workforcePools/p/providers/q",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": f"{self.url}/token",
            "credential_source": {"file": str(folder / "subject")},
        }
        (folder / "google.json").write_text(json.dumps(account))
        self.pages["/token"] = self._exchange
        return {"GOOGLE_APPLICATION_CREDENTIALS": str(folder / "google.json")}

    def _exchange(self, form):
        if form.get("subject_token") != "the-workloads-own-token":
            raise Refusal(400, {"error": "invalid_grant"})
        return {"access_token": self.token, "expires_in": 3600, "token_type": "Bearer"}

    @property
    def settings(self):
        return {
            "GOOGLE_GENAI_USE_VERTEXAI": "True",
            "GOOGLE_VERTEX_BASE_URL": self.url,
            "GOOGLE_CLOUD_PROJECT": "acme",
            "GOOGLE_CLOUD_LOCATION": "europe-west4",
        }

    def sign_in(self, headers):
        is_known = headers.get("authorization") == f"Bearer {self.token}"
        self.require(is_known, "Request had invalid authentication credentials.", 401)


class Bedrock(Claude):
    spec = "bedrock:us.anthropic.claude-sonnet-4-6"

    @property
    def settings(self):
        return {
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": self.url,
            "AWS_REGION": "eu-west-1",
            "AWS_ACCESS_KEY_ID": "AKIDMOCK",
            "AWS_SECRET_ACCESS_KEY": KEY,
        }

    def error(self, status, message):
        kinds = {400: "Validation", 403: "AccessDenied", 429: "Throttling"}
        kind = f"{kinds.get(status, 'InternalServer')}Exception"
        return Refusal(status, {"message": message}, {"x-amzn-errortype": kind})

    def read(self, path, headers, body):
        signed = rf"AWS4-HMAC-SHA256 Credential=AKIDMOCK/\d+/eu-west-1/bedrock/.*|Bearer {KEY}"
        is_known = re.fullmatch(signed, headers.get("authorization", ""))
        self.require(is_known, "The security token included in the request is invalid.", 403)
        messages, config = body["messages"], body.get("toolConfig", {})
        roles = [message["role"] for message in messages]
        alternates = all((role == "user") == (at % 2 == 0) for at, role in enumerate(roles))
        self.require(alternates, "A conversation must alternate between user and assistant roles.")
        self.require(roles[-1] == "user", "This model does not support prefill.")
        blocks = [block for message in messages for block in message["content"]]
        results = [block["toolResult"] for block in blocks if "toolResult" in block]
        self.require(config or not results, "The toolConfig field must be defined for toolUse.")
        self.require(all(block.get("text", "x").strip() for block in blocks), "A text is blank.")
        form = body.get("outputConfig", {}).get("textFormat", {}).get("structure", {})
        if schema := form and json.loads(form["jsonSchema"]["schema"]):
            self.check_schema(schema)
        spoken = [m["content"] for m in messages if m["role"] == "user"]
        last = [each for each in spoken if "toolResult" not in each[0]][-1]
        tools = [tool["toolSpec"] for tool in config.get("tools", ()) if "toolSpec" in tool]
        own = body.get("additionalModelRequestFields", {}).get("tool_choice", {}).get("type")
        return Asked(
            "\n".join(block.get("text", "") for block in last),
            {tool["name"]: tool["inputSchema"]["json"] for tool in tools},
            own or ("required" if config.get("toolChoice", {}).keys() - {"auto"} else "auto"),
            schema or None,
            [result["content"][0]["text"] for result in results],
            [block["image"]["source"]["bytes"] for block in last if "image" in block],
        )

    def write(self, path, body, said):
        calls = [{"toolUseId": f"t{n}", "name": name} for n, (name, _) in enumerate(said.calls)]
        inputs = [arguments for _, arguments in said.calls]
        end = {"stopReason": said.finish or ("tool_use" if calls else "end_turn")}
        usage = {"inputTokens": 40, "cacheReadInputTokens": 60, "outputTokens": 10}
        spent = {"usage": usage | {"totalTokens": 110}, "metrics": {"latencyMs": 1}}
        thought = {"text": "Hm.", "signature": SIGNATURE}
        if path.endswith("/converse"):
            content = [{"reasoningContent": {"reasoningText": thought}}]
            content += [{"text": said.text}] * bool(said.text)
            content += [{"toolUse": c | {"input": i}} for c, i in zip(calls, inputs, strict=True)]
            return {"output": {"message": {"role": "assistant", "content": content}}} | end | spent

        def delta(index, **news):
            return "contentBlockDelta", {"contentBlockIndex": index, "delta": news}

        events = [("messageStart", {"role": "assistant"})]
        events += [delta(0, reasoningContent={key: value}) for key, value in thought.items()]
        events += [delta(1, text=word) for word in said.words]
        for index, (call, arguments) in enumerate(zip(calls, inputs, strict=True), 2):
            start = {"contentBlockIndex": index, "start": {"toolUse": call}}
            events += [("contentBlockStart", start)]
            events += [delta(index, toolUse={"input": json.dumps(arguments)})]
        if not said.breaks_off:
            events += [("messageStop", end), ("metadata", spent)]
        return "application/vnd.amazon.eventstream", b"".join(_frame(*each) for each in events)


def _frame(name, payload):
    """One message of AWS's binary event stream."""
    fields = {":message-type": "event", ":event-type": name, ":content-type": "application/json"}
    headers = b"".join(
        struct.pack(f">B{len(k)}sBH{len(v)}s", len(k), k.encode(), 7, len(v), v.encode())
        for k, v in fields.items()
    )
    data = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + data
    return message + struct.pack(">I", zlib.crc32(message))
