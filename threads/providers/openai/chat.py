"""Chat Completions, as Ollama, llama.cpp, vLLM, Azure, Gemini and OpenAI each speak it."""

import os
import re
from collections.abc import Collection, Iterator

from threads.errors import InputError
from threads.providers.models import Request, Turn
from threads.providers.openai.chat_reader import ChatReader, is_json_object
from threads.providers.openai.endpoint import OPENAI_URL, Endpoint
from threads.providers.openai.faults import Complaint
from threads.providers.openai.provider import (
    OPENAI_WINDOW,
    HostedProvider,
    Wire,
    cache_key,
    sampling,
)
from threads.records import Image, Part

WINDOW = 32_768
OLLAMA_WINDOW = 4_096
_OLLAMA_PORT = 11434
_EXTRA_FIELDS = "extra fields"
_MESSAGE_KEYS = {"role", "content", "tool_calls", "tool_call_id"}


class ChatProvider(HostedProvider):
    """A model at OPENAI_BASE_URL. Only OpenAI's own address needs OPENAI_API_KEY."""

    _path = "/chat/completions"
    _kind = "chat"

    def _server(self) -> tuple[Endpoint, int]:
        endpoint = Endpoint.openai()
        if endpoint.address == OPENAI_URL:
            return endpoint, OPENAI_WINDOW
        return endpoint, OLLAMA_WINDOW if f":{_OLLAMA_PORT}/" in endpoint.address else WINDOW

    @property
    def _at_openai(self) -> bool:
        return self.base_url == OPENAI_URL

    async def prepare(self) -> None:
        await super().prepare()
        if self._at_openai and not self._endpoint.key:
            raise InputError(
                f"The model {self.name} has no server. "
                "Set OPENAI_BASE_URL to yours, or OPENAI_API_KEY to use OpenAI's."
            )

    def _reader(self) -> ChatReader:
        return ChatReader(self.name)

    def _blamed(self, complaint: Complaint, body: Wire) -> set[str]:
        # Some servers write fields, such as `reasoning`, that they do not take back.
        extras = {key for message in body["messages"] for key in message} - _MESSAGE_KEYS
        if complaint.status in (400, 422) and extras & set(re.findall(r"\w+", complaint.text)):
            return {_EXTRA_FIELDS}
        return super()._blamed(complaint, body)

    def _body(self, request: Request, without: Collection[str]) -> Wire:
        profile, extras = request.profile, _EXTRA_FIELDS not in without
        messages = [message for turn in request.turns for message in self._messages(turn, extras)]
        if profile.instructions:
            messages.insert(0, {"role": "system", "content": profile.instructions})
        body: Wire = {
            "model": self.model,
            "messages": messages,
            "reasoning_effort": profile.reasoning_effort,
            **sampling(self.model, profile),
            **self._tools(request),
        }
        if self._at_openai:
            body["prompt_cache_key"] = cache_key(profile)
        if request.stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        if profile.output:
            body["response_format"] = profile.output.response_format()
        # Servers that don't know the newer name ignore it; those that want it say so.
        newer = "max_tokens" in without or self._at_openai
        limit = "max_completion_tokens" if newer else "max_tokens"
        body[limit] = request.options.max_completion_tokens
        return body

    def _tools(self, request: Request) -> Wire:
        tools, options = request.profile.tools, request.options
        choice: str | Wire = options.tool_choice
        if choice == "required" and options.forced_tool:
            if self._at_openai:
                choice = {"type": "function", "function": {"name": options.forced_tool}}
            else:  # llama.cpp and Ollama ignore a name, so they are offered nothing else.
                tools = tuple(tool for tool in tools if tool.name == options.forced_tool)
        if not tools or (choice == "none" and self._kind == "ollama"):
            return {}
        return {
            "tools": [{"type": "function", "function": tool.model_dump()} for tool in tools],
            "tool_choice": choice,
            # Sent even when true, which is not llama.cpp's default.
            "parallel_tool_calls": options.parallel_tool_calls,
        }

    def _messages(self, turn: Turn, extras: bool) -> Iterator[Wire]:
        if not turn.calls:
            pictured = turn.role == "user" and any(isinstance(p, Image) for p in turn.content)
            content = [_part(part) for part in turn.content] if pictured else turn.text
            yield {"role": turn.role, "content": content}
            return
        # `Native.items` holds the message's own fields, then each call's.
        own: list[Wire] = [{}] * (1 + len(turn.calls))
        native = turn.native
        if extras and native and native.model == self.name and len(native.items) == len(own):
            own = native.items
        calls = []
        for call, fields in zip(turn.calls, own[1:], strict=True):
            # Servers parse past arguments, and would refuse the request that corrects bad ones.
            arguments = call.arguments if is_json_object(call.arguments) else "{}"
            made = {"name": call.name, "arguments": arguments}
            calls.append({"id": call.id, "type": "function", "function": made, **fields})
        yield {"role": "assistant", "content": turn.text or None, "tool_calls": calls, **own[0]}
        for call in turn.calls:
            yield {"role": "tool", "tool_call_id": call.id, "content": call.output or ""}


class OllamaProvider(ChatProvider):
    """A model at OLLAMA_HOST, which is sent nothing that was set for OpenAI."""

    _kind = "ollama"

    def _server(self) -> tuple[Endpoint, int]:
        url = _ollama_url(os.environ.get("OLLAMA_HOST", ""))
        key = os.environ.get("OLLAMA_API_KEY", "").strip()
        return Endpoint(url, key, "OLLAMA_HOST", "OLLAMA_API_KEY"), OLLAMA_WINDOW


def _part(part: Part) -> Wire:
    if isinstance(part, Image):
        return {"type": "image_url", "image_url": {"url": part.url, "detail": part.detail}}
    return {"type": "text", "text": part.text}


def _ollama_url(setting: str) -> str:
    """Read OLLAMA_HOST as Ollama does: a scheme brings its usual port, and all is optional."""
    scheme, _, rest = setting.strip().strip("\"'").strip().rpartition("://")
    if not scheme and rest == "ollama.com":
        scheme = "https"
    authority, _, path = rest.partition("/")
    user, at, host = authority.rpartition("@")
    if host.count(":") > 1 and not host.startswith("["):
        host = f"[{host}]"
    host, port, *_ = *re.split(r":(?=\d*$)", host), ""
    # An address to listen on everywhere is not one that every system can connect to.
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
    if port or not scheme:
        host = f"{host}:{port or _OLLAMA_PORT}"
    url = f"{scheme or 'http'}://{user}{at}{host}/{path}"
    return url.rstrip("/").removesuffix("/v1") + "/v1"
