"""Runs code in Monty, an interpreter of part of Python with no way to the network or the host."""

import reprlib
from collections.abc import Mapping

from analysts.tools.sandbox.execution import FOLDER, Execution, Printed

SECONDS = 10.0
_MEMORY_BYTES = 256 * 2**20
_WRITTEN_BYTES = 32 * 2**20


def run(code: str, files: Mapping[str, bytes], seconds: float) -> Execution:
    import pydantic_monty as monty

    folder = monty.OSAccess(
        [monty.MemoryFile(FOLDER / name, data) for name, data in files.items()],
        max_total_file_bytes=_WRITTEN_BYTES + sum(map(len, files.values())),
    )
    folder.path_mkdir(FOLDER, parents=True, exist_ok=True)
    limits = monty.ResourceLimits(
        max_feed_duration_secs=seconds,
        max_total_sleep_secs=seconds,
        max_memory=_MEMORY_BYTES,
        max_suspensions=20_000,
    )
    printed = Printed()
    try:
        with (
            monty.Monty(request_timeout=seconds + 5) as pool,
            pool.checkout(limits=limits) as session,
        ):
            value = session.feed_run(
                code, print_callback=lambda _, text: printed.add(text), os=folder, cwd=str(FOLDER)
            )
        made, paths = {}, folder.path_iterdir(FOLDER)
        for path in paths:
            name = str(path.relative_to(FOLDER))
            if folder.path_is_dir(path):
                paths += folder.path_iterdir(path)
            elif (data := folder.path_read_bytes(path)) != files.get(name):
                made[name] = data
        return printed.ended("" if value is None else _shown(value), made)
    except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
        return printed.failed(error.display())
    except (monty.MontyError, ValueError, RecursionError) as error:
        return printed.failed(f"The sandbox stopped: {error}")


def _shown(value: object) -> str:
    """Abridged as it is written: lists that share their items are small only in memory."""
    brief = reprlib.Repr()
    brief.maxlevel = 3
    brief.maxlist = brief.maxtuple = brief.maxdict = brief.maxset = brief.maxdeque = 50
    brief.maxstring = brief.maxlong = brief.maxother = 1000
    return brief.repr(value)
