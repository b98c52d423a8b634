"""Chat Completions, as Ollama, llama.cpp, vLLM, Azure, Gemini and OpenAI each speak it."""

import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import replace

from threads.errors import InputError, ServiceError
from threads.providers.endpoint import OPENAI_URL, Endpoint
from threads.providers.faults import Complaint
from threads.providers.hosted import Without
from threads.providers.models import Reply, Request, Turn
from threads.providers.openai.chat_reader import ChatReader
from threads.providers.openai.provider import (
    OPENAI_WINDOW,
    OpenAIProvider,
    Wire,
    cache_key,
    sampling,
)
from threads.providers.openai.written_calls import (
    WrittenCalls,
    asking_for_json,
    from_json_answer,
    required_tools,
)
from threads.providers.plain import Feature
from threads.records import Image, Part, Usage

WINDOW = 32_768
OLLAMA_WINDOW = 4_096
OLLAMA_TEMPERATURE = 0.3
"""Sent none, Ollama's route takes 1.0 in place of the model's own, which is wild for small ones."""
_OLLAMA_PORT = 11434
_EXTRA_FIELDS = "its own fields in past messages"
_UNSIGNED_CALLS = "tool calls without a thought signature"
_NO_PARSER = frozenset({Feature.PAST_CALLS, Feature.IDLE_TOOLS})
_USUAL_KEYS = {"role", "content", "tool_calls", "tool_call_id", "id", "type", "function"}
# What Google documents for a call that Gemini did not make.
_STAND_IN = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


class ChatProvider(OpenAIProvider):
    """A model at OPENAI_BASE_URL. Only OpenAI's own address needs OPENAI_API_KEY."""

    _path = "/chat/completions"
    _kind = "chat"
    _at_llama_cpp = False
    """Known from its first answer, as only it reports `timings`."""

    def __init__(
        self, model: str, *, context_window: int | None = None, server: str | None = None
    ) -> None:
        super().__init__(model, context_window=context_window, server=server)
        self._at_openai = self.base_url == OPENAI_URL
        self._at_ollama = self._kind == "ollama" or f":{_OLLAMA_PORT}/" in self.base_url
        window, never = WINDOW, {str(Feature.ANY_ORDER)}
        if self._at_openai:
            window, never = OPENAI_WINDOW, {Feature.LENGTHS}
        elif self._at_ollama:  # It ignores these, and so gives no refusal to learn from.
            window, never = OLLAMA_WINDOW, never | {Feature.IDLE_TOOLS, Feature.SCHEMA_WITH_TOOLS}
            self.vendor = "ollama"
        elif "gemini" in model.lower():  # After a long history, its refusal names no cause.
            never.add(_UNSIGNED_CALLS)
        self._never, self.context_window = frozenset(never), context_window or window

    async def prepare(self) -> None:
        await super().prepare()
        if self._at_openai and not self._endpoint.key:
            raise InputError(
                f"The model {self.name} has no server. Set {self._endpoint.url_setting} to "
                f"yours, or {self._endpoint.key_setting} to use OpenAI's."
            )

    def _reader(self) -> ChatReader:
        return ChatReader(self.name, on_timings=self._note_llama_cpp)

    def _note_llama_cpp(self) -> None:
        self._at_llama_cpp = True

    def generate(self, request: Request) -> AsyncGenerator[str | Reply, None]:
        if required_tools(request) and not self._at_openai:
            return self._required_call(request)
        return super().generate(request)

    async def _required_call(self, request: Request) -> AsyncGenerator[str | Reply, None]:
        """A server with no parser for calls ignores `required`, and lets the model talk of one."""
        spent = Usage()
        if Feature.PAST_CALLS not in self._never:
            reply = await self._whole(request)
            talks = any(tool.name in reply.text for tool in required_tools(request))
            if reply.calls or reply.finish != "stop" or not (talks or self._at_llama_cpp):
                yield reply
                return
            spent = reply.usage
        reply = from_json_answer(await self._whole(asking_for_json(request, spent)))
        yield replace(reply, usage=spent + reply.usage)

    async def _whole(self, request: Request) -> Reply:
        [reply] = [event async for event in super().generate(request) if isinstance(event, Reply)]
        return reply

    async def _exchange(
        self, request: Request, without: Without
    ) -> AsyncGenerator[str | Reply, None]:
        written = WrittenCalls(request)
        async with aclosing(super()._exchange(request, without)) as events:
            async for event in events:
                if isinstance(event, Reply):
                    reply = written.take(event)
                    if reply.calls and not event.calls:  # Its template may drop past calls too.
                        self._never |= {Feature.PAST_CALLS}
                    if written.is_miswritten(reply):
                        reply = self._miswritten(reply, without)
                elif news := written.show(event):
                    yield news
        yield reply

    def _miswritten(self, reply: Reply, without: Without) -> Reply:
        """Past calls as text show the model the form, and it cannot call tools it is not shown."""
        if without >= _NO_PARSER:
            return replace(reply, finish="cut_off")
        self._never |= _NO_PARSER
        raise ServiceError(f"{self.name} wrote a tool call in place of an answer.", retryable=True)

    def _plain(self, request: Request, without: Without) -> Request:
        if not self._at_ollama:
            return super()._plain(request, without)
        if request.profile.temperature is None:
            request = replace(request, profile=request.profile.but(temperature=OLLAMA_TEMPERATURE))
        # It ignores `tool_choice`, so the model is also told in words.
        told = super()._plain(request, without | {Feature.FORCED_CALL})
        return told if Feature.FORCED_CALL in without else replace(told, options=request.options)

    def _blamed(self, complaint: Complaint, request: Request, without: Without) -> str | None:
        if re.search(r"missing a .?thought.?signature", complaint.text):
            if _UNSIGNED_CALLS not in without:
                return _UNSIGNED_CALLS
        elif not re.search(r"missing|passed back", complaint.text):
            # Some servers write fields, such as `reasoning`, that they do not take back.
            messages = self._body(self._plain(request, without), without)["messages"]
            calls = [call for message in messages for call in message.get("tool_calls", ())]
            extras = {key for each in (*messages, *calls) for key in each} - _USUAL_KEYS
            if extras & set(re.findall(r"\w+", complaint.text)):
                return _EXTRA_FIELDS
        return super()._blamed(complaint, request, without)

    def _body(self, request: Request, without: Without) -> Wire:
        profile = request.profile
        messages = [message for turn in request.turns for message in _messages(turn, without)]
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
        if not tools:
            return {}
        return {
            "tools": [{"type": "function", "function": tool.model_dump()} for tool in tools],
            "tool_choice": choice,
            # Sent even when true, which is not llama.cpp's default.
            "parallel_tool_calls": options.parallel_tool_calls,
        }


class OllamaProvider(ChatProvider):
    """A model at OLLAMA_HOST, which is sent nothing that was set for OpenAI."""

    _kind = "ollama"

    def _server(self, server: str | None) -> Endpoint:
        endpoint = Endpoint.of(server) or Endpoint.read("OLLAMA_HOST", "OLLAMA_API_KEY")
        is_unset = server and not endpoint.url
        return endpoint if is_unset else replace(endpoint, url=_ollama_url(endpoint.url))


def _messages(turn: Turn, without: Without) -> Iterator[Wire]:
    if not turn.calls:
        pictured = turn.role == "user" and any(isinstance(p, Image) for p in turn.content)
        content = [_part(part) for part in turn.content] if pictured else turn.text
        yield {"role": turn.role, "content": content}
        return
    # `Native.items` holds the message's own fields, then each call's.
    own: list[Wire] = [{}] * (1 + len(turn.calls))
    if _EXTRA_FIELDS not in without:
        items = turn.native.items if turn.native else []
        if len(items) == len(own) and "type" not in items[0]:  # Those with one are Responses'.
            own = items
        elif _UNSIGNED_CALLS in without:
            own[1:] = [_STAND_IN] * len(turn.calls)
    calls = []
    for call, fields in zip(turn.calls, own[1:], strict=True):
        made = {"name": call.name, "arguments": call.arguments}
        calls.append({"id": call.id, "type": "function", "function": made, **fields})
    yield {"role": "assistant", "content": turn.text or None, "tool_calls": calls, **own[0]}
    for call in turn.calls:
        yield {"role": "tool", "tool_call_id": call.id, "content": call.output or ""}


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
