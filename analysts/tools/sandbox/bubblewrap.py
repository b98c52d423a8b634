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
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from typing import IO, Any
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
    """On threads, since asyncio's own subprocesses can hang if they are cancelled as they start."""
    request, printed = _request(code, files, seconds), Printed()
    with _command(files) as (command, options):
        process = subprocess.Popen(command, stdin=subprocess.PIPE, **options)  # noqa: ASYNC220
    pool = ThreadPoolExecutor(1, "sandbox")
    try:
        talk = asyncio.get_running_loop().run_in_executor(pool, _talk, process, request, printed)
        await asyncio.wait([talk], timeout=_PATIENCE * seconds)
    finally:
        pool.shutdown(wait=False)
        if is_late := process.returncode is None:
            # The whole group: until it is set up, the sandbox would outlive its parent.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    said, status = await talk, process.returncode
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


def _talk(process: "subprocess.Popen[bytes]", request: bytes, printed: Printed) -> bytearray:
    """Returns what it reported, once it has ended."""
    assert process.stdin and process.stdout and process.stderr
    with process, ThreadPoolExecutor(1) as pool:
        said = pool.submit(_report, process.stderr)
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(request)
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        while chunk := process.stdout.read(_PAGE):
            printed.add(decoder.decode(chunk))
    return said.result()


def _report(stream: IO[bytes]) -> bytearray:
    said = bytearray()
    while chunk := stream.read(_PAGE):
        said += chunk[: _LONGEST_REPORT - len(said)]
    return said
