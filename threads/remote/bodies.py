"""Our records as the parameters of requests, within the limits of the Assistants API."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from threads.errors import InputError
from threads.records import Assistant, Draft, Image, Profile, RunOptions, Text
from threads.service import RunOrder

Body = dict[str, Any]

MARK = "routedesk_key"
"""The metadata key by which whatever we made is found again."""
MODEL = "routedesk_model"
"""On a run: the model that was asked for, which a server may call by another name."""
MAX_TEXT = 256_000
MAX_MESSAGES = 100_000


def assistant(record: Assistant) -> Body:
    """A null clears a setting that the persona no longer has."""
    named = {"name": record.name, "description": record.description}
    return {**_profile(record.profile), **named, "metadata": record.metadata}


def run(order: RunOrder, mark: str) -> Body:
    options = order.options
    body = {
        **_profile(order.profile),
        "assistant_id": order.assistant_id,
        "tool_choice": _tool_choice(order),
        "parallel_tool_calls": None if options.parallel_tool_calls else False,
        "truncation_strategy": _truncation(options),
        "max_prompt_tokens": options.max_prompt_tokens,
        "max_completion_tokens": options.max_completion_tokens,
        "metadata": {**order.metadata, MARK: mark, MODEL: order.profile.model[:512]},
    }
    return without_nulls(body)


def message(draft: Draft) -> Body:
    """Of one of `pieces`."""
    (part,) = draft.content
    content: object = draft.text
    if isinstance(part, Image):
        content = [{"type": "image_url", "image_url": {"url": part.url, "detail": part.detail}}]
    return {"role": draft.role, "content": content, "metadata": draft.metadata}


def pieces(draft: Draft) -> Iterator[Draft]:
    """A draft as messages that a server takes: each is one picture, or some text and not empty."""
    for _, alike in groupby(draft.content, type):
        same = draft.but(content=tuple(alike))
        yield from (draft.but(content=(Text(text=text),)) for text in _cut(same.text))
        for image in (part for part in same.content if isinstance(part, Image)):
            if not image.url.lower().startswith(("http://", "https://")):
                raise InputError(
                    "An Assistants server takes pictures only by web address. "
                    "Leave out --assistants-url to show this one to a model."
                )
            yield draft.but(content=(image,))


def without_nulls(body: Body) -> Body:
    return {name: value for name, value in body.items() if value is not None}


def _cut(text: str) -> Iterator[str]:
    """At the end of a line, or else of a word, where there is one."""
    start = 0
    while len(text) - start > MAX_TEXT:
        limit = start + MAX_TEXT
        breaks = (text.rfind(gap, limit - MAX_TEXT // 2, limit) + 1 for gap in "\n ")
        end = next(filter(None, breaks), limit)
        yield text[start:end]
        start = end
    if text:
        yield text[start:]


def _profile(profile: Profile) -> Body:
    return {
        "model": profile.model,
        "instructions": profile.instructions,
        "tools": [{"type": "function", "function": tool.model_dump()} for tool in profile.tools],
        "response_format": profile.output.response_format() if profile.output else "auto",
        "temperature": profile.temperature,
        "top_p": profile.top_p,
        "reasoning_effort": profile.reasoning_effort,
    }


def _tool_choice(order: RunOrder) -> Body | str:
    options = order.options
    # A server may take an empty list of tools for none given, and use the assistant's own.
    if not order.profile.tools or options.tool_choice == "none":
        return "none"
    if order.calls:
        return "auto"  # The call that `required` asks for has been made.
    if options.forced_tool:
        return {"type": "function", "function": {"name": options.forced_tool}}
    return options.tool_choice


def _truncation(options: RunOptions) -> Body:
    """The API has no "never", and its default drops messages unannounced. So ask for them all."""
    if options.truncation == "auto":
        return {"type": "auto"}
    return {"type": "last_messages", "last_messages": options.truncation or MAX_MESSAGES}
