"""Keeps text from documents and models from acting on the terminal."""

import re

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Escape codes and direction overrides become a visible mark."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))
