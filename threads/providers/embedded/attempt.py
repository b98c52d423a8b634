"""One reply, made in constrained steps: pick a tool and fill in its arguments, or answer.

Small models cannot call tools in their own chat format, so none of it is relied on. What a step
asks goes at the end of the conversation, which lets each step reuse the prompt already read.
"""

import json
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing

from threads.errors import ServiceError
from threads.providers.embedded import choices, grammars, prompts
from threads.providers.embedded.llama import Chat, Piece, Session
from threads.providers.models import Reply, Request
from threads.records import Image, JsonObject, OutputFormat, ToolCall, ToolSpec, Usage, new_id

PROSE_CHARACTERS = 400
SUMMARY_CHARACTERS = 220

_ANSWER = "answer"
_FORM = re.compile(r"in this form: *\r?\n(.*\[.+\].*)")
_REMINDER_CHARACTERS = 300
_PROSE_TEMPERATURE = 0.3
_SMALL_PROSE_TOKENS = 400
_SMALL_JSON_TOKENS = 2_000
# Long repeats are penalised. Digits break a repeat, so that figures are copied faithfully.
_NO_REPEATS: JsonObject = {
    "dry_multiplier": 0.8,
    "dry_allowed_length": 4,
    "dry_penalty_last_n": 512,
    "dry_sequence_breakers": list("0123456789"),
}
# JSON repeats its own structure, which a penalty would bend.
_NO_REPEATS_IN_STRINGS: JsonObject = _NO_REPEATS | {
    "dry_allowed_length": 12,
    "dry_sequence_breakers": list('0123456789"'),
}


class Attempt:
    def __init__(self, session: Session, request: Request, is_small: bool) -> None:
        self._session = session
        self._request = request
        self._is_small = is_small
        self._history = _history(request)
        self._made = choices.recent_calls(request)
        self._reminder = _reminder(request)
        self._ends: list[Piece] = []

    async def run(self) -> AsyncGenerator[str | Reply, None]:
        call = await self._next_call()
        text = ""
        if call is None and not self._is_cut_off:
            async with aclosing(self._answer()) as deltas:
                async for delta in deltas:
                    text += delta
                    yield delta
        yield Reply(
            text=text,
            calls=(call,) if call else (),
            finish="cut_off" if self._is_cut_off else "stop",
            usage=self._usage(),
        )

    async def _next_call(self) -> ToolCall | None:
        """A call that has not been made yet, or None where it is time to answer."""
        tools = {tool.name: tool for tool in choices.open_tools(self._request, self._is_small)}
        must_call = choices.must_call(self._request, self._is_small)
        while tools:
            name, chat = await self._choose(list(tools.values()), must_call)
            if self._is_cut_off or name not in tools:
                return None
            arguments = await self._arguments(tools.pop(name), chat)
            if self._is_cut_off:
                return None
            value = json.loads(arguments)
            if must_call or not any(_is_same(call, name, value) for call in self._made):
                return ToolCall(id=new_id("call"), name=name, arguments=arguments)
        return None

    async def _choose(self, tools: list[ToolSpec], must_call: bool) -> tuple[str, Chat]:
        options = {tool.name: tool.description for tool in tools}
        if not must_call:
            options[f"{_ANSWER} now" if _ANSWER in options else _ANSWER] = (
                prompts.ANSWER_DESCRIPTION
            )
        if len(options) == 1:
            return tools[0].name, self._history
        menu = "\n".join(
            prompts.MENU_LINE.format(name=name, description=about)
            for name, about in options.items()
        )
        ask = prompts.CHOOSE_ANALYST if all(map(choices.is_routing, options)) else prompts.CHOOSE
        chat = [*self._history, ("user", ask.format(menu=menu, reminder=self._reminder))]
        name = await self._whole(chat, grammars.one_of(options))
        return name, [*chat, ("assistant", name)]

    async def _arguments(self, tool: ToolSpec, chat: Chat) -> str:
        schema = tool.parameters
        if not choices.takes_arguments(tool):
            return "{}"
        ask = prompts.ARGUMENTS.format(
            name=tool.name,
            description=tool.description,
            fields=self._describe(schema),
            reminder=self._reminder,
        )
        if self._is_small and choices.is_routing(tool.name):
            schema = grammars.with_short_texts(schema)
        return await self._whole([*chat, ("user", ask)], self._json_grammar(schema))

    def _answer(self) -> AsyncGenerator[str, None]:
        if output := self._request.profile.output:
            return self._typed_answer(output)
        sums_up = any(call.name.startswith(choices.DELEGATION) for call in self._made)
        asks = [prompts.SUM_UP if sums_up else prompts.USE_RESULTS] if self._made else []
        settings: JsonObject = {"temperature": _PROSE_TEMPERATURE}
        if self._is_small:
            asks.append(prompts.BRIEF)
            if form := _form(self._request):
                # Repeats go unpenalised, as the penalty makes a model misquote.
                settings = {"temperature": 0, "grammar": grammars.filled_in(form)}
            else:
                grammar = grammars.prose(SUMMARY_CHARACTERS if sums_up else PROSE_CHARACTERS)
                settings = _NO_REPEATS | {"temperature": 0, "grammar": grammar}
            if "introduce yourself" in self._request.profile.instructions.lower():
                asks.append(prompts.INTRODUCE)
        if not asks and (not self._history or self._history[-1][0] != "user"):
            asks.append(prompts.CONTINUE)
        chat = [*self._history, ("user", " ".join(asks))]
        return self._stream(chat, settings, _SMALL_PROSE_TOKENS)

    def _typed_answer(self, output: OutputFormat) -> AsyncGenerator[str, None]:
        schema = output.json_schema or {"type": "object"}
        ask = prompts.TYPED.format(
            description=output.description or "", fields=self._describe(schema)
        )
        settings: JsonObject = {"temperature": 0, "grammar": self._json_grammar(schema)}
        if self._is_small:
            settings |= _NO_REPEATS_IN_STRINGS
        return self._stream([*self._history, ("user", ask)], settings, _SMALL_JSON_TOKENS)

    def _json_grammar(self, schema: JsonObject) -> str:
        return grammars.json_of(grammars.bounded(schema) if self._is_small else schema)

    def _describe(self, schema: JsonObject) -> str:
        """A small model copies a schema that it is shown, so it gets a list of the fields."""
        properties = schema.get("properties")
        if not self._is_small or not isinstance(properties, dict):
            return json.dumps(schema, ensure_ascii=False)
        return "\n".join(
            prompts.FIELD_LINE.format(name=name, about=field.get("description", ""))
            for name, field in properties.items()
            if isinstance(field, dict)
        )

    async def _whole(self, chat: Chat, grammar: str) -> str:
        deltas = self._stream(chat, {"temperature": 0, "grammar": grammar}, _SMALL_JSON_TOKENS)
        return "".join([delta async for delta in deltas])

    async def _stream(
        self, chat: Chat, settings: JsonObject, small_limit: int
    ) -> AsyncGenerator[str, None]:
        limits = [small_limit] if self._is_small else []
        if (allowed := self._request.options.max_completion_tokens) is not None:
            limits.append(allowed - self._usage().output_tokens)
        if min(limits, default=1) <= 0:
            self._ends.append(Piece(stop=True, stop_type="limit"))
            return
        sampling = self._request.profile.model_dump(
            include={"temperature", "top_p"}, exclude_none=True
        )
        settings = settings | sampling | {"n_predict": min(limits, default=-1)}
        if isinstance(grammar := settings.get("grammar"), str) and "%json" in grammar:
            await self._check(grammar, chat)
        async with aclosing(self._session.complete(chat, settings)) as pieces:
            async for piece in pieces:
                if piece.stop:
                    self._ends.append(piece)
                if piece.content:
                    yield piece.content

    async def _check(self, grammar: str, chat: Chat) -> None:
        """llama.cpp silently drops a grammar that it cannot compile, so try it on one token."""
        settings: JsonObject = {"grammar": grammars.marked(grammar), "n_predict": 1}
        pieces = [piece async for piece in self._session.complete(chat, settings)]
        if not "".join(piece.content for piece in pieces).startswith(grammars.MARK):
            raise ServiceError(
                "The embedded model cannot be held to this JSON schema: check its references "
                "and patterns, or simplify it.",
                code="invalid_prompt",
            )
        self._ends.append(pieces[-1].but(stop_type="eos", tokens_predicted=0))

    @property
    def _is_cut_off(self) -> bool:
        return any(end.stop_type != "eos" for end in self._ends)

    def _usage(self) -> Usage:
        """The steps share one conversation, so its tokens count once."""
        prompt = max((end.tokens_evaluated for end in self._ends), default=0)
        return Usage(
            model_calls=1,
            input_tokens=prompt,
            output_tokens=sum(end.tokens_predicted for end in self._ends),
            cached_tokens=max(0, prompt - sum(end.timings.prompt_n for end in self._ends)),
        )


def _form(request: Request) -> str | None:
    """The form that the instructions give, which is for a first answer and not for follow-ups."""
    given = _FORM.search(request.profile.instructions)
    has_answered = any(t.role == "assistant" and t.text and not t.calls for t in request.turns)
    return given[1].strip() if given and not has_answered else None


def _history(request: Request) -> Chat:
    chat: list[tuple[str, str | Image]] = [("system", request.profile.instructions)]
    for turn in request.turns:
        chat += [(turn.role, part) for part in turn.content if isinstance(part, Image)]
        chat.append((turn.role, turn.text))
        chat += [("user", _result(call)) for call in turn.calls]
    return [entry for entry in chat if entry[1]]


def _reminder(request: Request) -> str:
    """A short request is said again, because a small model attends to what it read last."""
    asked = next((turn.text for turn in reversed(request.turns) if turn.role == "user"), "")
    return prompts.REMINDER.format(request=asked) if 0 < len(asked) <= _REMINDER_CHARACTERS else ""


def _result(call: ToolCall) -> str:
    analyst = call.name.removeprefix(choices.DELEGATION)
    form = prompts.RESULT if analyst == call.name else prompts.REPORT
    return form.format(name=analyst, arguments=call.arguments, output=call.output or "")


def _is_same(call: ToolCall, name: str, arguments: object) -> bool:
    try:
        return call.name == name and bool(json.loads(call.arguments or "{}") == arguments)
    except ValueError:
        return False
