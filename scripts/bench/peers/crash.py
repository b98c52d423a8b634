"""`kill -9` when the router and two analysts have answered, and what each way of going on costs."""

import asyncio
import shutil
from pathlib import Path

from scripts.bench.loopback import SENTENCE
from scripts.bench.peers.bench import Bench
from scripts.bench.peers.child import Child, Mode, start
from scripts.bench.peers.witness import Log, Request, reports_in, witness
from scripts.bench.peers.work import ANALYSTS, ROUTER, Outcome, Setup, Size

ROWS: dict[str, Mode] = {
    "`kill -9`, then the same call": "in_turn",
    "`kill -9`, then its own resume": "resume",
}
*QUICK, SLOW = ANALYSTS
TIME_TO_STORE = 3.0


def ending(outcome: Outcome) -> str:
    if outcome.raised:
        return f"Raises `{outcome.raised}`"
    if outcome.status and (outcome.status != "completed" or outcome.answer == SENTENCE):
        return f"`{outcome.status}`"
    if outcome.answer == SENTENCE:
        return "Answers"
    if not outcome.answer:
        return "Returns no text"
    return "Returns part of the answer" if outcome.answer in SENTENCE else "Returns other text"


async def cells(bench: Bench, survivor: Child) -> list[str]:
    """Each row starts from its own copy of what the killed process left."""
    left, found = await _kill(bench, survivor.name), []
    kept = shutil.copytree(left, bench.folder() / "kept")
    for mode, folder in zip(ROWS.values(), (left, kept), strict=True):
        async with witness() as (url, log):
            setup = Setup(url, folder, guarded=True)
            outcomes = (await survivor.work(setup, Size(), mode=mode, first=0)).outcomes
        found.append(f"{ending(outcomes[0])}; {_repeated(log)}" if outcomes else "None to try")
    return found


async def _kill(bench: Bench, name: str) -> Path:
    folder = bench.folder()
    async with start(name) as victim:

        async def kill_and_hang_up() -> bytes:
            await asyncio.sleep(TIME_TO_STORE)
            await victim.kill()
            raise ConnectionResetError

        async with witness(lambda r: kill_and_hang_up() if r.speaker == SLOW else None) as (
            url,
            log,
        ):
            try:
                tally = await victim.work(Setup(url, folder, guarded=True), Size(), first=0)
            except ChildProcessError:
                if len(log) != 1 + len(ANALYSTS):
                    raise
                return folder
    raise ChildProcessError(f"{name} ended before it could be killed: {tally.outcomes}")


def _repeated(log: Log) -> str:
    if not log:
        return "no request"
    routed = sum(not reports_in(request) for request in log.of(ROUTER))
    again = f"repeats {routed + len(log.of(*QUICK))} of {1 + len(QUICK)} answered calls"
    return again + ", and sends calls that have no output" * any(map(_has_unanswered_call, log))


def _has_unanswered_call(request: Request) -> bool:
    made = {call["id"] for each in request.body["messages"] for call in each.get("tool_calls", ())}
    return bool(made - {id for id, _ in request.outputs})
