"""Keeps what a tool tells the model short, and free of secrets."""

from collections.abc import Iterable

MAX_OUTPUT = 16_000


def clip(text: str, limit: int = MAX_OUTPUT) -> str:
    return text if len(text) <= limit else f"{text[:limit]} [cut at {limit:,} characters]"


def redact(text: str, secrets: Iterable[str]) -> str:
    # Longest first, or a secret that holds another would be left half readable.
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
