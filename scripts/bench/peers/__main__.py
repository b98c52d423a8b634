"""Run routedesk beside its peers, and print the results as markdown."""

import argparse
import asyncio
import os
import platform
import resource
from contextlib import AsyncExitStack
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from tempfile import TemporaryDirectory

from scripts.bench.peers import faults, speed, volume
from scripts.bench.peers.bench import Bench, UnequalWork, print_table
from scripts.bench.peers.stacks import STACKS

MEASURES = {
    "cpu": speed.cpu,
    "crowd": speed.crowd,
    "tokens": volume.tokens,
    "disk": volume.disk,
    "startup": speed.startup,
    "faults": faults.faults,
}
OPEN_FILES = 10_000
"""A crowd has a connection for each analyst, and in some stacks several for each case's store."""


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m scripts.bench.peers", description=__doc__)
    for flag, names in (("--stacks", list(STACKS)), ("--measures", list(MEASURES))):
        parser.add_argument(
            flag, nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names)
        )
    parser.add_argument("--rounds", type=count, default=7, help="of cpu and startup (7)")
    parser.add_argument("--cases", type=count, default=10, help="in a round of cpu (10)")
    parser.add_argument("--crowd", type=count, default=500, help="cases at once (500)")
    return parser.parse_args()


async def run(options: argparse.Namespace, scratch: Path) -> None:
    stacks = [name for name in STACKS if name in options.stacks]
    libraries = dict.fromkeys(STACKS[name].library for name in stacks)
    print(
        ", ".join(f"{library} {version(library)}" for library in libraries),
        f"on Python {platform.python_version()}, {platform.system()} {platform.machine()},",
        f"{os.cpu_count()} cores, at a load of {os.getloadavg()[0]:.1f}.\n",
        flush=True,
    )
    async with AsyncExitStack() as closing:
        bench = Bench(stacks, options.rounds, options.cases, options.crowd, scratch, closing)
        for name in options.measures:
            await MEASURES[name](bench)
    if rows := [[t.name, t.found, "met" if t.met else "**missed**"] for t in bench.targets]:
        print_table("Targets", ["Target", "routedesk", "Verdict"], rows)


def main() -> None:
    options = parse()
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(max(soft, OPEN_FILES), hard), hard))
    try:
        with TemporaryDirectory() as scratch:
            asyncio.run(run(options, Path(scratch)))
    except PackageNotFoundError as error:
        raise SystemExit(f"{error.name} is missing. Run: pip install -e '.[bench]'") from None
    except (UnequalWork, ChildProcessError) as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
