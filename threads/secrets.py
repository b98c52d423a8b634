"""Keeps keys and passwords out of text that will be shown or stored."""

import os
import re
from collections.abc import Iterable, Mapping

_SECRET_NAME = re.compile(r"key|token|secret|passw|credential", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,200}:)[^\s@/]{1,500}(?=@)")
_SHORT = 8


def redact(text: str, secrets: Iterable[str]) -> str:
    # Longest first, or a secret that holds another would be left half readable.
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        # A stand-in key such as "x" must not blank that letter out of every word.
        edges = ("", "") if len(secret) >= _SHORT else (r"(?<!\w)", r"(?!\w)")
        text = re.sub(re.escape(secret).join(edges), "***", text)
    return _URL_PASSWORD.sub(r"\1***", text)


def secrets_in(settings: Mapping[str, str]) -> list[str]:
    """The values, here or in the environment, whose names say that they are secret."""
    named = (*os.environ.items(), *settings.items())
    return [value for name, value in named if len(value) >= _SHORT and _SECRET_NAME.search(name)]
