"""Runs model-written Python in Monty, an interpreter with no way to the network or the host."""

import asyncio
import reprlib
from collections.abc import Mapping
from pathlib import PurePosixPath

from analysts.documents.model import Document
from analysts.documents.text import clean, decode
from analysts.tools.context import ToolContext, ToolError
from analysts.tools.declaration import tool
from analysts.tools.output import MAX_OUTPUT, clip
from threads.errors import require_extra
from threads.records import Value

SECONDS = 10
FOLDER = PurePosixPath("/mnt/data")
_MEMORY_BYTES = 256 * 2**20
_WRITTEN_BYTES = 32 * 2**20


class Execution(Value):
    logs: str
    """What the code printed, then the value of its last expression or its traceback."""
    failed: bool = False


def require_sandbox() -> None:
    require_extra("sandbox", "Running Python", "pydantic_monty")


async def run_python(code: str, files: Mapping[str, str], *, seconds: float = SECONDS) -> Execution:
    """Run `code` in a fresh process, whose working folder holds copies of `files` in memory."""
    require_sandbox()
    return await asyncio.to_thread(_run, code, files, seconds)


@tool(check=lambda settings: require_sandbox())
async def python(context: ToolContext, code: str) -> str:
    """Run Python in a sandbox, and get what it prints. Nothing is kept between calls.

    Read a document's text with open(name). You can import csv, json, re, math, decimal,
    statistics, datetime, collections, itertools, functools, os and pathlib. There is no
    network, numpy, pandas or yield.

    Args:
        code: The program.
    """
    files = {document.name: file_text(document) for document in context.documents}
    execution = await run_python(code, files)
    if execution.failed:
        raise ToolError(execution.logs)
    return execution.logs or "The code ran and printed nothing. Use print() to see a value."


def file_text(document: Document) -> str:
    """A CSV file as it was written, so that the `csv` module can read it."""
    if document.media_type == "text/csv" and document.data:
        return clean(decode(document.data))
    return document.text


class _Printed:
    """Keeps the start of what is printed, however much follows."""

    def __init__(self) -> None:
        self.text = ""

    def __call__(self, stream: str, text: str) -> None:
        self.text += text[: MAX_OUTPUT + 1 - len(self.text)]

    def then(self, ending: str) -> str:
        return f"{clip(self.text).rstrip()}\n{ending}".strip("\n")


def _run(code: str, files: Mapping[str, str], seconds: float) -> Execution:
    import pydantic_monty as monty

    folder = monty.OSAccess(
        [monty.MemoryFile(_path(name, files), text) for name, text in files.items()],
        max_total_file_bytes=_WRITTEN_BYTES + sum(len(text.encode()) for text in files.values()),
    )
    folder.path_mkdir(FOLDER, parents=True, exist_ok=True)
    limits = monty.ResourceLimits(
        max_feed_duration_secs=seconds,
        max_total_sleep_secs=seconds,
        max_memory=_MEMORY_BYTES,
        max_suspensions=20_000,
    )
    printed = _Printed()
    try:
        with (
            monty.Monty(request_timeout=seconds + 5) as pool,
            pool.checkout(limits=limits) as session,
        ):
            value = session.feed_run(code, print_callback=printed, os=folder, cwd=str(FOLDER))
        return Execution(logs=printed.then("" if value is None else _shown(value)))
    except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
        return Execution(logs=printed.then(_last(error.display())), failed=True)
    except (monty.MontyError, ValueError, RecursionError) as error:
        return Execution(logs=printed.then(f"The sandbox stopped: {error}"), failed=True)


def _path(name: str, files: Mapping[str, str]) -> PurePosixPath:
    """An attachment is named as if inside its e-mail, which cannot be both a file and a folder."""
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or any(str(up) in files for up in path.parents):
        return FOLDER / name.replace("/", "_")
    return FOLDER / path


def _shown(value: object) -> str:
    """Abridged as it is written: lists that share their items are small only in memory."""
    brief = reprlib.Repr()
    brief.maxlevel = 3
    brief.maxlist = brief.maxtuple = brief.maxdict = brief.maxset = brief.maxdeque = 50
    brief.maxstring = brief.maxlong = brief.maxother = 1000
    return clip(brief.repr(value))


def _last(traceback: str) -> str:
    """The innermost frames and the error itself."""
    return "\n".join(clip(line, 500) for line in traceback.splitlines()[-16:])
