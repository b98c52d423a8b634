"""The timed measures: CPU a case, many cases at once, and starting the command."""

import asyncio
import sys
import sysconfig
import time
from collections import defaultdict
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from pydantic_core import from_json

from scripts.bench.loopback import loopback
from scripts.bench.peers.bench import Bench, Target, UnequalWork, check_answers, print_table
from scripts.bench.peers.child import Child, Mode, Tally, environment, start
from scripts.bench.peers.stacks import PEERS, STACKS
from scripts.bench.peers.witness import reports_in, witness
from scripts.bench.peers.work import ANALYSTS, ROUTER, Setup, Size

SIZES = {"4 KB document": Size(), "with 100 earlier messages": Size(earlier_messages=100)}
CALLS = 2 + len(ANALYSTS)
WARM_UP = 5
DELAY = 0.2


async def cpu(bench: Bench) -> None:
    children = [await bench.child(name) for name in bench.stacks]
    rounds: dict[tuple[str, str], list[float]] = defaultdict(list)
    with loopback() as url:
        setups = {child.name: Setup(url, bench.folder()) for child in children}
        for child in children:
            await _check_context(bench, child)
            for size in SIZES.values():
                await _checked(child, setups[child.name], size, WARM_UP)
        for _ in range(bench.rounds):
            for label, size in SIZES.items():
                for child in children:
                    tally = await _checked(child, setups[child.name], size, bench.cases)
                    rounds[label, child.name].append(tally.cpu_seconds * 1000 / bench.cases)
            children.append(children.pop(0))
    rows = [[name, *(_spread(rounds[label, name]) for label in SIZES)] for name in bench.stacks]
    print_table("Client CPU a case, in ms: median (range)", ["Stack", *SIZES], rows)
    storing = [name for name in PEERS if STACKS[name].store]
    bare = [name for name in PEERS if name not in storing]
    for label in SIZES:
        figures = {name: median(rounds[label, name]) for name in bench.stacks}
        for rivals, most, whose in (
            (storing, 0.7, "the best peer with a store"),
            (bare, 1.0, "the best peer without"),
        ):
            bench.compare(f"CPU, {label}: at most {most}× {whose}", figures, rivals, most)


async def crowd(bench: Bench) -> None:
    tallies: dict[str, Tally] = {}
    with loopback(DELAY) as url:
        for name in bench.stacks:
            async with start(name) as child:  # A new process, for its peak memory.
                setup = Setup(url, bench.folder())
                await _checked(child, setup, Size(), 1)
                tallies[name] = await _checked(child, setup, Size(), bench.crowd, "at_once")
    rows = [
        [name, f"{each.wall_seconds:.1f}", f"{each.cpu_seconds:.1f}", f"{each.peak_megabytes:.0f}"]
        for name, each in tallies.items()
    ]
    title = f"{bench.crowd} cases at once"
    header = ["Stack", "Wall s", "CPU s", "Peak MB"]
    print_table(f"{title}, on a {DELAY * 1000:.0f} ms model", header, rows)
    walls = {name: each.wall_seconds for name, each in tallies.items()}
    cpus = {name: each.cpu_seconds for name, each in tallies.items()}
    peaks = {name: each.peak_megabytes for name, each in tallies.items()}
    bench.compare(f"{title}: wall time below every peer's", walls, PEERS, 1)
    bench.compare(f"{title}: CPU time below every peer's", cpus, PEERS, 1)
    bench.compare(f"{title}: peak memory below every peer's", peaks, PEERS, 1)


async def startup(bench: Bench) -> None:
    commands = {
        "`routedesk --help`": [str(Path(sysconfig.get_path("scripts"), "routedesk")), "--help"],
        "`import openai`": [sys.executable, "-c", "import openai"],
    }
    rounds = [[await _time(each) for each in commands.values()] for _ in range(1 + bench.rounds)]
    ours, theirs = times = [list(column) for column in zip(*rounds[1:], strict=True)]
    rows = [[label, _spread(each)] for label, each in zip(commands, times, strict=True)]
    print_table("Starting, in ms: median (range)", ["Command", "Wall time"], rows)
    ratio = median(ours) / median(theirs)
    bench.targets.append(Target(" faster than ".join(commands), f"{ratio:.2f}×", ratio < 1))


async def _check_context(bench: Bench, child: Child) -> None:
    """Read what the stack sends: all the context to each analyst, each report to the router."""
    size = Size(earlier_messages=100)
    async with witness() as (url, log):
        check_answers(child.name, await child.work(Setup(url, bench.folder()), size, first=0))
    context = [message["content"] for message in size.case(0).messages]
    for name in ANALYSTS:
        if not any(all(text in request.text for text in context) for request in log.of(name)):
            raise UnequalWork(f"{child.name} did not give {name} the main thread's context.")
    if reports_in(log.of(ROUTER)[-1]) != len(ANALYSTS):
        raise UnequalWork(f"{child.name} did not give its router every report.")


async def _checked(
    child: Child, setup: Setup, size: Size, count: int, mode: Mode = "in_turn"
) -> Tally:
    tally = await child.work(setup, size, count, mode)
    check_answers(child.name, tally)
    calls, sent = _stats(setup.url)
    context = sum(len(message["content"]) for message in size.case(0).messages)
    if calls != count * CALLS or sent < count * len(ANALYSTS) * context:
        raise UnequalWork(f"{child.name} sent {calls} calls of {sent:,} bytes for {count} cases.")
    return tally


def _stats(url: str) -> tuple[int, int]:
    connection = HTTPConnection(urlsplit(url).netloc)
    connection.request("GET", "/stats")
    stats = from_json(connection.getresponse().read())
    connection.close()
    return stats["requests"], stats["input_bytes"]


async def _time(command: list[str]) -> float:
    began = time.perf_counter()
    process = await asyncio.create_subprocess_exec(
        *command, stdout=asyncio.subprocess.DEVNULL, env=environment()
    )
    if await process.wait():
        raise ChildProcessError(f"`{' '.join(command)}` failed.")
    return (time.perf_counter() - began) * 1000


def _spread(figures: list[float]) -> str:
    return f"{median(figures):.1f} ({min(figures):.1f}–{max(figures):.1f})"
