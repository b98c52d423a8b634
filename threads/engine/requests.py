"""What a run asks of a model next, within the run's limits and the model's window."""

from dataclasses import replace

from threads.engine.lifecycle import History
from threads.errors import ServiceError
from threads.providers.models import Provider, Request, request_tokens, turn_tokens
from threads.records import Image, Profile, Run


class OutOfTokens(Exception):
    """The run's own `max_prompt_tokens` or `max_completion_tokens` is used up."""


def next_request(
    run: Run, profile: Profile, past: History, provider: Provider, *, stream: bool
) -> tuple[Request, int]:
    """The run's next request, with its limits reduced by what it has spent."""
    options = run.options
    if past.own and options.tool_choice == "required":
        options = options.but(tool_choice="auto", forced_tool=None)
    if options.max_completion_tokens is not None:
        left = options.max_completion_tokens - run.usage.output_tokens
        if left <= 0:
            raise OutOfTokens("max_completion_tokens")
        options = options.but(max_completion_tokens=left)
    room = provider.context_window - min(provider.context_window // 16, 4096)
    allowed = (options.max_prompt_tokens or 10**12) - run.usage.input_tokens
    empty = Request(profile, (), options, stream=stream)
    request, tokens = _fit(empty, past, min(room, allowed))
    if tokens > allowed:
        raise OutOfTokens("max_prompt_tokens")
    if tokens > room:
        raise ServiceError(
            f"The input is about {tokens:,} tokens, too many for the {provider.context_window:,}"
            f"-token context window of {provider.name}; shorten it, choose a larger model, or "
            "set --context-window if this one takes more.",
            code="invalid_prompt",
        )
    if not provider.sees_images and any(
        isinstance(part, Image) for turn in request.turns for part in turn.content
    ):
        raise ServiceError(
            f"The model {provider.name} cannot see images; choose one that can with --model.",
            code="invalid_prompt",
        )
    return request, tokens


def _fit(request: Request, history: History, room: int) -> tuple[Request, int]:
    """Fill the request with history as its truncation setting allows, and count its tokens.

    `auto` drops messages from the middle: the first and the newest matter most.
    """
    truncation = request.options.truncation
    groups = list(history.earlier[-truncation:] if isinstance(truncation, int) else history.earlier)
    sizes = [sum(map(turn_tokens, group)) for group in groups]
    tokens = request_tokens(replace(request, turns=history.own)) + sum(sizes)
    if truncation == "auto":
        dropped = set()
        for index in [*range(1, len(groups) - 1), 0][: max(len(groups) - 1, 0)]:
            if tokens <= room:
                break
            tokens -= sizes[index]
            dropped.add(index)
        groups = [group for index, group in enumerate(groups) if index not in dropped]
    turns = tuple(turn for group in groups for turn in group) + history.own
    return replace(request, turns=turns), tokens
