"""One stack in a process of its own. It takes an order a line, and answers each with a tally."""

import asyncio
import os
import resource
import sys
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Literal

from pydantic import BaseModel

from scripts.bench.peers.stacks import STACKS
from scripts.bench.peers.work import Case, Outcome, Run, Setup, Size, Team

ROOT = Path(__file__).parents[3]
NO_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "DO_NOT_TRACK": "1",
}
_SETTINGS = (
    "OPENAI_",
    "ROUTEDESK_",
    "LANGCHAIN_",
    "LANGSMITH_",
    "OTEL_",
    "PYTHONDONTWRITEBYTECODE",
)
"""The user's own, which would change what is measured or where it is sent."""
_LONGEST_LINE = 2**26

Mode = Literal["in_turn", "at_once", "resume"]


class Order(BaseModel):
    setup: Setup
    size: Size
    numbers: list[int]
    mode: Mode


class Tally(BaseModel):
    outcomes: list[Outcome]
    """Empty if the order was to resume, and the stack has no way to."""
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float


@dataclass
class Child:
    """The benchmark's end of the process."""

    name: str
    process: asyncio.subprocess.Process
    errors: IO[bytes]
    _cases: int = field(default=0, init=False)

    async def work(
        self,
        setup: Setup,
        size: Size,
        count: int = 1,
        mode: Mode = "in_turn",
        *,
        first: int | None = None,
    ) -> Tally:
        """Run new cases, or those numbered from `first`."""
        assert self.process.stdin and self.process.stdout
        if first is None:
            first, self._cases = self._cases, self._cases + count
        order = Order(setup=setup, size=size, numbers=[*range(first, first + count)], mode=mode)
        self.process.stdin.write(order.model_dump_json().encode() + b"\n")
        if not (line := await self.process.stdout.readline()):
            await self.process.wait()
            self.errors.seek(0)
            raise ChildProcessError(f"{self.name} stopped:\n{self.errors.read().decode()[-3000:]}")
        return Tally.model_validate_json(line)

    async def kill(self) -> None:
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()


def environment() -> dict[str, str]:
    kept = {key: value for key, value in os.environ.items() if not key.startswith(_SETTINGS)}
    return kept | NO_TELEMETRY | {"no_proxy": "127.0.0.1"}


@asynccontextmanager
async def start(name: str) -> AsyncIterator[Child]:
    with TemporaryFile() as errors:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", __name__, name),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=errors,
            cwd=ROOT,
            env=environment(),
            limit=_LONGEST_LINE,
        )
        child = Child(name, process, errors)
        try:
            yield child
        finally:
            await child.kill()


async def _attempt(run: Run, case: Case) -> Outcome:
    try:
        return await run(case)
    except Exception as error:
        return Outcome(str(error), raised=type(error).__name__)


async def _carry_out(order: Order, team: Team) -> Tally:
    cases = [order.size.case(number) for number in order.numbers]
    run = team.resume if order.mode == "resume" else team.run
    wall, cpu = time.perf_counter(), time.process_time()
    if run and order.mode == "at_once":
        outcomes = await asyncio.gather(*(_attempt(run, case) for case in cases))
    else:
        outcomes = [await _attempt(run, case) for case in cases if run]
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Tally(outcomes=outcomes, cpu_seconds=cpu, wall_seconds=wall, peak_megabytes=megabytes)


async def _serve(name: str) -> None:
    tallies, sys.stdout = sys.stdout, sys.stderr
    stack = STACKS[name]
    module = import_module(f"scripts.bench.peers.stacks.{stack.module}")
    teams: dict[Setup, Team] = {}
    async with AsyncExitStack() as opened:
        while line := await asyncio.to_thread(sys.stdin.readline):
            order = Order.model_validate_json(line)
            if order.setup not in teams:
                opening = module.open_team(order.setup, stack.store)
                teams[order.setup] = await opened.enter_async_context(opening)
            tally = await _carry_out(order, teams[order.setup])
            print(tally.model_dump_json(), file=tallies, flush=True)


if __name__ == "__main__":
    asyncio.run(_serve(sys.argv[1]))
