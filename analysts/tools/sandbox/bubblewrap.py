"""Runs code in real Python, inside bubblewrap."""

import asyncio
import codecs
import marshal
import math
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import Base64Bytes, BaseModel, ValidationError

from analysts.tools import prompts
from analysts.tools.files import MAX_FILES
from analysts.tools.sandbox import confinement
from analysts.tools.sandbox.execution import Execution, Printed

SECONDS = 30.0
MEMORY_BYTES = 2**30
WRITTEN_BYTES = 64 * 2**20
_PATIENCE = 3
"""A run may last this many times its seconds of work, since it may share a busy machine."""
_LONGEST_REPORT = 2 * WRITTEN_BYTES
_PAGE = 2**16

_turns: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()


class _Report(BaseModel):
    """From `inside/main.py`. The code shares its process, so this is trusted no more than that."""

    value: str = ""
    error: str | None = None
    files: dict[str, Base64Bytes] = {}


def description() -> str:
    packages = "".join(f", {name}" for name in confinement.installed())
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    return prompts.REAL_PYTHON.format(version=version, packages=packages)


async def run(code: str, files: Mapping[str, bytes], seconds: float) -> Execution:
    """One at a time for each core, which bounds the memory of all runs together."""
    turn = _turns.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(os.cpu_count() or 1))
    async with turn:
        return await _run(code, files, seconds)


@cache
def obstacle() -> str | None:
    """Why bubblewrap cannot be used on this machine, found by trying it."""
    if sys.platform != "linux":
        return "it runs only on Linux"
    try:
        with _command({}) as (command, options):
            tried = subprocess.run(command, input=_request("", {}, 10), timeout=60, **options)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error) if isinstance(error, OSError) else "it did not start in a minute"
    said = tried.stderr.decode(errors="replace").strip() or f"exit status {tried.returncode}"
    return said.splitlines()[-1] if tried.returncode else None


@contextmanager
def _command(files: Mapping[str, bytes]) -> Iterator[tuple[list[str], dict[str, Any]]]:
    """The command, and the options to start it with."""
    if not (bwrap := shutil.which("bwrap")):
        raise OSError("it is not installed")
    rules = confinement.system_call_filter()
    readable, writable = os.pipe()
    try:
        with os.fdopen(writable, "wb") as pipe:
            pipe.write(rules)
        room = WRITTEN_BYTES + sum(len(data) + _PAGE for data in files.values())
        options = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        apart = {"env": {}, "pass_fds": [readable], "start_new_session": True}
        yield confinement.command(bwrap, readable, room), options | apart
    finally:
        os.close(readable)


def _request(code: str, files: Mapping[str, bytes], seconds: float) -> bytes:
    limits = (math.ceil(seconds), MEMORY_BYTES, WRITTEN_BYTES, MAX_FILES)
    return b"".join(map(marshal.dumps, [(code, limits, len(files)), *files.items()]))


async def _run(code: str, files: Mapping[str, bytes], seconds: float) -> Execution:
    process, printed = await _start(files), Printed()
    assert process.stdin and process.stdout and process.stderr
    listening = asyncio.gather(_print(process.stdout, printed), _report(process.stderr))
    try:
        async with asyncio.timeout(_PATIENCE * seconds):
            process.stdin.write(_request(code, files, seconds))
            process.stdin.close()
            await process.wait()
    except TimeoutError:
        pass
    finally:
        if is_late := process.returncode is None:
            _kill(process)
        _, said = await listening
        status = await process.wait()
    if is_late or status == 128 + signal.SIGXCPU:
        return printed.failed(f"TimeoutError: the code may work for {seconds:g} seconds.")
    try:
        report = _Report.model_validate_json(said)
    except ValidationError:
        cause = said[-300:].decode(errors="replace") if status else ""
        return printed.failed(f"Python stopped early, with status {status}. {cause}".strip())
    if report.error is not None:
        return printed.failed(report.error)
    if len(report.files) > MAX_FILES:
        return printed.failed(f"The code wrote more than {MAX_FILES} files.")
    return printed.ended(report.value, report.files)


async def _start(files: Mapping[str, bytes]) -> asyncio.subprocess.Process:
    """If this were cancelled unshielded, asyncio would kill bubblewrap's first process alone."""
    with _command(files) as (command, options):
        spawn = asyncio.create_subprocess_exec(*command, stdin=subprocess.PIPE, **options)
        starting = asyncio.create_task(spawn)
        try:
            return await asyncio.shield(starting)
        except asyncio.CancelledError:
            _kill(process := await starting)
            await process.communicate()
            raise


def _kill(process: asyncio.subprocess.Process) -> None:
    """The whole group: until it is set up, the sandbox outlives its parent and holds the pipes."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


async def _print(stream: asyncio.StreamReader, printed: Printed) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    while chunk := await stream.read(_PAGE):
        printed.add(decoder.decode(chunk))


async def _report(stream: asyncio.StreamReader) -> bytearray:
    said = bytearray()
    while chunk := await stream.read(_PAGE):
        said += chunk[: _LONGEST_REPORT - len(said)]
    return said
