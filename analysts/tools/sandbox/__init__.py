"""Runs a model's Python: in bubblewrap where that works, else in Monty, and never outside one."""

import asyncio
import importlib.util
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Literal

from analysts.documents.model import Document
from analysts.documents.text import clean, decode
from analysts.tools import prompts
from analysts.tools.context import ToolContext, ToolError
from analysts.tools.declaration import Tool, tool
from analysts.tools.files import is_plain
from analysts.tools.output import clip
from analysts.tools.sandbox import bubblewrap, monty
from analysts.tools.sandbox.execution import Execution
from threads.errors import InputError
from threads.records import encodable

SETTING = "ROUTEDESK_SANDBOX"
_PLAIN_TEXT = ("text/plain", "text/markdown")
_LONGEST_PART = 250


def sandbox() -> Literal["bubblewrap", "monty"]:
    """The one that code would run in. `InputError` says what to install if there is none."""
    asked = os.environ.get(SETTING, "").strip().lower()
    if asked not in ("", "bubblewrap", "monty"):
        raise InputError(f"{SETTING} is {asked!r}. Set it to bubblewrap or monty, or unset it.")
    if asked != "monty" and not bubblewrap.obstacle():
        return "bubblewrap"
    if asked == "bubblewrap":
        raise InputError(_without_bubblewrap())
    if not importlib.util.find_spec("pydantic_monty"):
        raise InputError(
            "Running Python needs a sandbox. "
            'Run `pip install ".[sandbox]"` in your copy of routedesk.'
        )
    return "monty"


def description() -> str:
    """What a model is told of the sandbox. A team can be loaded and checked without one."""
    with suppress(InputError):
        if sandbox() == "bubblewrap":
            return f"{bubblewrap.description()} {prompts.FOLDER}"
    return f"{prompts.MONTY} {prompts.FOLDER}"


async def run_python(
    code: str, files: Mapping[str, bytes], *, seconds: float | None = None
) -> Execution:
    """Run `code` in a fresh process, whose working folder holds copies of `files` in memory."""
    placed = {_placed(name, files): data for name, data in files.items()}
    if sandbox() == "bubblewrap":
        ran = await bubblewrap.run(encodable(code), placed, seconds or bubblewrap.SECONDS)
    else:
        ran = await asyncio.to_thread(monty.run, encodable(code), placed, seconds or monty.SECONDS)
    kept = {name: data for name, data in ran.files.items() if is_plain(name)}
    lines = [ran.logs]
    if dropped := [name for name in ran.files if name not in kept]:
        lines.append(clip(prompts.BAD_NAMES.format(names=dropped), 1000))
    if kept:
        lines.append(clip(prompts.SAVED.format(names=", ".join(kept)), 4000))
    logs = "\n".join(filter(None, lines)) or prompts.NOTHING_PRINTED
    return replace(ran, logs=logs, files=kept)


def files_of(documents: Iterable[Document]) -> dict[str, bytes]:
    """Text and CSV files in UTF-8. Any other as it was given, with its text beside it."""
    files: dict[str, bytes] = {}
    for document in documents:
        if document.media_type in _PLAIN_TEXT or not document.data:
            files[document.name] = document.text.encode()
        elif document.media_type == "text/csv":
            files[document.name] = clean(decode(document.data)).encode()
        else:
            files[document.name] = document.data
            files.setdefault(f"{document.name}.txt", document.text.encode())
    return files


def python() -> Tool:
    """Made when a team is loaded, since its description depends on the machine."""
    declared = tool(name="python", check=_check)(_run_for_case)
    return replace(declared, spec=declared.spec.but(description=description()))


def real_python() -> Tool:
    """For work that Monty cannot do, so that the team is refused before anything is paid for."""
    either = python()
    return replace(either, spec=either.spec.but(name="real_python"), check=_check_real)


async def _run_for_case(context: ToolContext, code: str) -> str:
    """Run Python.

    Args:
        code: The program.
    """
    made = {name: await context.files.read(name) for name in context.files.names()}
    execution = await run_python(code, files_of(context.documents) | made)
    if execution.failed:
        raise ToolError(f"{execution.logs}\n{prompts.NOT_KEPT}")
    for name, data in execution.files.items():
        context.files.write(name, data)
    return execution.logs


def _check(settings: Mapping[str, str]) -> None:
    sandbox()


def _check_real(settings: Mapping[str, str]) -> None:
    if sandbox() == "monty":
        raise InputError(_without_bubblewrap())


def _without_bubblewrap() -> str:
    return (
        f"Real Python needs bubblewrap, which cannot be used here: "
        f"{bubblewrap.obstacle() or f'{SETTING} rules it out'}. It takes Linux with user "
        "namespaces, and the packages `bubblewrap` (0.7 or later) and `libseccomp2`."
    )


def _placed(name: str, files: Mapping[str, bytes]) -> str:
    """An attachment is named as if inside its e-mail, which cannot be both a file and a folder."""
    path = PurePosixPath(name.replace("\0", "_"))
    if path.is_absolute() or ".." in path.parts or any(str(up) in files for up in path.parents):
        path = PurePosixPath(str(path).replace("/", "_"))
    return "/".join(p.encode()[-_LONGEST_PART:].decode(errors="ignore") for p in path.parts)
