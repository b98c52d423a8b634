"""Keeps what a tool tells the model short."""

MAX_OUTPUT = 16_000


def clip(text: str, limit: int = MAX_OUTPUT) -> str:
    return text if len(text) <= limit else f"{text[:limit]} [cut at {limit:,} characters]"
