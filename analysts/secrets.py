"""Keeps keys and passwords out of text that will be stored, such as a tool's error."""

import os
import re
from collections.abc import Mapping

_SECRET_NAME = re.compile(r"key|token|secret|passw|credential", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,200}:)[^\s@/]{1,500}(?=@)")
_SHORTEST = 8


def redact(text: str, settings: Mapping[str, str]) -> str:
    for name, value in (*os.environ.items(), *settings.items()):
        if len(value) >= _SHORTEST and _SECRET_NAME.search(name):
            text = text.replace(value, "***")
    return _URL_PASSWORD.sub(r"\1***", text)
