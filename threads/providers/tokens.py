"""A quick, cautious count of tokens, for checks made before a model has seen the text."""

import string

from threads.providers.base import Request, Turn
from threads.records import Image

IMAGE_TOKENS = 1_100
_TURN_TOKENS = 6
_LETTERS = string.ascii_letters.encode()
_WIDE = bytes(range(128, 256))


def estimate_tokens(text: str) -> int:
    """Err on the high side: many tokenizers spend a token on each digit and each mark."""
    data = text.encode(errors="replace")
    unlettered = data.translate(None, _LETTERS)
    unspaced = unlettered.translate(None, b" ")
    marks = len(unspaced.translate(None, _WIDE))
    letters, spaces = len(data) - len(unlettered), len(unlettered) - len(unspaced)
    return int(letters / 3.8 + spaces / 8 + (len(unspaced) - marks) * 0.7 + marks) + 1


def turn_tokens(turn: Turn) -> int:
    parts = (
        IMAGE_TOKENS if isinstance(p, Image) else estimate_tokens(p.text) for p in turn.content
    )
    calls = (estimate_tokens(f"{c.name} {c.arguments} {c.output}") for c in turn.calls)
    return _TURN_TOKENS + sum(parts) + sum(calls)


def request_tokens(request: Request) -> int:
    profile = request.profile
    tools = "".join(spec.model_dump_json() for spec in profile.tools)
    return estimate_tokens(profile.instructions + tools) + sum(map(turn_tokens, request.turns))
