"""Starts a new team, from a small template or as a copy of another."""

import shutil
from pathlib import Path

from personas.loader import find_team
from threads.errors import InputError

TEMPLATE = Path(__file__).parent / "template"


def new_team(folder: str | Path, like: str | Path | None = None) -> Path:
    """Write a small team into a new or empty folder, or a copy of the team `like`."""
    target = Path(folder).expanduser()
    source = find_team(like) if like else TEMPLATE
    try:
        if target.exists() and any(target.iterdir()):
            raise InputError(f"{target} is not empty. Name a new folder.")
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(source, target, ignore=ignore, dirs_exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create {target}: {error.strerror}.") from None
    return target
