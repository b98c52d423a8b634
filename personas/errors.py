"""Faults in personas, each with its file and line."""

import difflib
from collections.abc import Iterable
from pathlib import Path

from threads.errors import InputError


class PersonaError(InputError):
    """One or more faults, one a line, each as `file:line: what is wrong`."""

    def __init__(self, *faults: str) -> None:
        super().__init__("\n".join(faults))
        self.faults = faults


def fault(path: Path, line: int, message: str) -> str:
    return f"{path}:{line}: {message}"


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence to append, with its leading space, if a known name is close."""
    close = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean `{close[0]}`?" if close else ""


def choices(name: str, known: Iterable[str]) -> str:
    """What to write in place of an unknown name: the nearest one, or else the list."""
    names = list(known)
    if nearest := suggest(name, names):
        return nearest.strip()
    return f"Choose from: {', '.join(names[:30])}." if names else "There are none to choose from."
