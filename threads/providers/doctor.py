"""A few tiny real calls that show what a model can do, and what to set for it."""

import base64
import io
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic_core import from_json

from threads.attempts import retried
from threads.errors import InputError, ServiceError
from threads.providers import prompts
from threads.providers.hosted import HostedProvider
from threads.providers.models import Models, Provider, Reply, Request, Turn, attempt, setting_of
from threads.records import (
    Image,
    JsonObject,
    OutputFormat,
    Part,
    Profile,
    RunOptions,
    Text,
    ToolCall,
    ToolSpec,
    Usage,
    Value,
    new_id,
)

_MOST_TOKENS = 2_000
"""Of each answer. A model that reasons needs far more than the answer's few words."""
_ROOMY_WINDOW = 8_192
_CODE = "4172"
_DOOR: JsonObject = {
    "type": "object",
    "properties": {"door": {"type": "string", "enum": ["north", "south"]}},
    "required": ["door"],
    "additionalProperties": False,
}
_LOOK_UP = ToolSpec(name="look_up_code", description=prompts.PROBE_TOOL, parameters=_DOOR)
_WITHOUT = {
    "tool": "Teams that route by the model or use tools need a model that does better with them.",
    "schema": "Extraction and typed output may fail. Choose a larger model for them.",
    "image": "A persona with `vision: true` needs a `model` key that names one that sees.",
}
_NO_PARSER = (
    "Or its server may need --jinja and a template that lists tools (llama.cpp), or "
    "--enable-auto-tool-choice and a --tool-call-parser (vLLM)."
)


class Probe(Value):
    name: Literal["text", "tool", "schema", "stream", "image"]
    works: bool
    note: str = ""
    seconds: float = 0


class Diagnosis(Value):
    model: str
    server: str | None = None
    probes: tuple[Probe, ...]
    """Only the first, if even that got no answer."""
    context_window: int
    """What routedesk assumes."""
    served_window: int | None = None
    """What the server says, if it says."""
    refused: tuple[str, ...] = ()
    """What the server refused, and routedesk did without."""
    advice: tuple[str, ...] = ()
    usage: Usage = Usage()

    @property
    def is_usable(self) -> bool:
        """Few teams need images."""
        return all(probe.works or probe.name == "image" for probe in self.probes)


async def diagnose(
    model: str | Provider | None = None,
    *,
    context_window: int | None = None,
    on_progress: Callable[[str], None] | None = None,
) -> Diagnosis:
    """Try a model, by default the configured one. A missing setting is an `InputError`."""
    models = Models(model, context_window)
    if models.default.strip().lower() == "none":
        raise InputError("With `none` there is no model to try. Name one with --model.")
    provider = await models.ready()
    if on_progress:
        on_progress(f"Trying {provider.name}...")
    visit, probes = _Visit(provider), []
    for probe in (visit.text, visit.tool, visit.schema, visit.stream, visit.image):
        probes.append(await _timed(probe))
        if not visit.usage.model_calls:
            break
    found = Diagnosis(
        model=provider.name,
        probes=tuple(probes),
        context_window=provider.context_window,
        usage=visit.usage,
    )
    if isinstance(provider, HostedProvider):
        served = await provider.served_window() if visit.usage.model_calls else None
        refused = tuple(provider.refused)
        found = found.but(server=provider.base_url, served_window=served, refused=refused)
    return found.but(advice=tuple(_advice(found))) if visit.usage.model_calls else found


class _WrongAnswer(Exception):
    """The model answered, but not as one that has this ability would."""


async def _timed(probe: Callable[[], Awaitable[str | None]]) -> Probe:
    start = time.monotonic()
    try:
        works, note = True, await probe()
    except (ServiceError, _WrongAnswer) as error:
        works, note = False, str(error)
    seconds = round(time.monotonic() - start, 2)
    values = {"name": probe.__name__, "works": works, "note": note or "", "seconds": seconds}
    return Probe.model_validate(values)


def _advice(found: Diagnosis) -> list[str]:
    advice = [_WITHOUT[p.name] for p in found.probes if not p.works and p.name in _WITHOUT]
    kind, _, server = found.model.partition(":")[0].partition("@")
    setting = setting_of(server or "routedesk", "CONTEXT_WINDOW")
    if kind == "chat" and _WITHOUT["tool"] in advice:
        advice.insert(1, _NO_PARSER)
    assumed, served = found.context_window, found.served_window
    if served and served != assumed:
        why = "longer input would be refused or cut" if served < assumed else "fewer calls will do"
        advice.append(f"Set {setting}={served}, the server's window: {why}.")
    elif not served and kind in ("chat", "ollama", "openai", "azure"):
        advice.append(f"If the model's window is not {assumed:,} tokens, set {setting}.")
    if kind == "ollama" and (served or assumed) < _ROOMY_WINDOW:
        advice.append(f"For long documents, raise OLLAMA_CONTEXT_LENGTH and {setting} alike.")
    return advice


@dataclass
class _Visit:
    """Each probe returns a remark if it has one, and raises if the model falls short."""

    provider: Provider
    usage: Usage = field(default_factory=Usage)
    _pieces: list[str] = field(default_factory=list)

    async def text(self) -> None:
        if not (await self._ask(self._request(prompts.PROBE_TEXT))).text.strip():
            raise _WrongAnswer("Its answer was empty.")

    async def tool(self) -> None:
        """The model's own call, and then its use of one that code made, as a router's may be."""
        request = self._request(prompts.PROBE_CALL, tools=(_LOOK_UP,))
        forced = replace(request, options=request.options.but(tool_choice="required"))
        if not (reply := await self._ask(forced)).calls:
            raise _WrongAnswer(f"It called no tool, and said {_quoted(reply.text)}.")
        made = reply.calls[0]
        if made.name != _LOOK_UP.name or not _names_a_door(made.arguments):
            raise _WrongAnswer(f"It made a bad call, {_quoted(f'{made.name} {made.arguments}')}.")
        call = ToolCall(id=new_id("call"), name=made.name, arguments=made.arguments, output=_CODE)
        turns = (*request.turns, Turn("assistant", calls=(call,)))
        answering = request.options.but(tool_choice="none")
        reply = await self._ask(replace(request, turns=turns, options=answering))
        if _CODE not in reply.text:
            raise _WrongAnswer(f"It ignored the tool's output, and said {_quoted(reply.text)}.")

    async def schema(self) -> str | None:
        output = OutputFormat(json_schema=_DOOR, strict=True)
        text = (await self._ask(self._request(prompts.PROBE_SCHEMA, output=output))).text
        if not _names_a_door(text[text.find("{") : text.rfind("}") + 1]):
            raise _WrongAnswer(f"Its answer, {_quoted(text)}, does not fit the schema.")
        is_exact = _names_a_door(text) and len(from_json(text)) == 1
        return None if is_exact else "The server does not enforce it, but the model follows it."

    async def stream(self) -> str | None:
        reply = await self._ask(replace(self._request(prompts.PROBE_STREAM), stream=True))
        if not reply.text.strip():
            raise _WrongAnswer("Its answer was empty.")
        return None if len(self._pieces) > 1 else "The answer came in one piece."

    async def image(self) -> None:
        if not self.provider.sees_images:
            raise _WrongAnswer("This model takes only text.")
        text = (await self._ask(self._request(prompts.PROBE_IMAGE, _green_square()))).text
        if "green" not in text.lower():
            raise _WrongAnswer(f"Shown a green square, it said {_quoted(text)}.")

    def _request(
        self,
        prompt: str,
        *more: Part,
        tools: tuple[ToolSpec, ...] = (),
        output: OutputFormat | None = None,
    ) -> Request:
        profile = Profile(
            model=self.provider.name, instructions=prompts.PROBE, tools=tools, output=output
        )
        turn = Turn("user", (*more, Text(text=prompt)))
        return Request(profile, (turn,), RunOptions(max_completion_tokens=_MOST_TOKENS))

    async def _ask(self, request: Request) -> Reply:
        async def once() -> Reply:
            self._pieces.clear()
            return await attempt(self.provider, request, self._pieces.append)

        reply = await retried(once, is_hurried=True)
        self.usage += reply.usage
        if reply.finish == "refused":
            raise _WrongAnswer("It refused to answer.")
        if reply.finish == "cut_off":
            raise _WrongAnswer(f"It had not finished after {reply.usage.output_tokens:,} tokens.")
        return reply


def _names_a_door(text: str) -> bool:
    try:
        value = from_json(text)
    except ValueError:
        return False
    return isinstance(value, dict) and value.get("door") in ("north", "south")


def _quoted(text: str) -> str:
    return repr(" ".join(text.split())[:80])


def _green_square() -> Image:
    import PIL.Image

    PIL.Image.new("RGB", (64, 64), (0, 170, 0)).save(png := io.BytesIO(), "PNG")
    return Image(url=f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}")
