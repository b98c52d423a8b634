"""Measures batches against the loopback model, through the real command line.

    python -m scripts.bench.batch size [--cases 1000 10000]
    python -m scripts.bench.batch workers postgresql://USER@HOST/postgres

A case is a 4 KB document, a router and three analysts: five model calls. `workers` creates a
database of its own on that server, and drops it afterwards.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import make_url

from scripts.bench.loopback import loopback
from threads.records import new_id

ANALYSTS = ("ann", "bob", "cat")
COMMAND = (sys.executable, "-m", "router")
PARAGRAPH = "The parties agree that the goods were delivered in full and on time. " * 58


class Used(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def routedesk(*arguments: object) -> Used:
    started = time.monotonic()
    command = [*COMMAND, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: routedesk {arguments[0]}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return Used(time.monotonic() - started, usage.ru_utime + usage.ru_stime, megabytes)


@contextmanager
def batch_of(cases: int) -> Iterator[tuple[object, ...]]:
    """The arguments that run a new batch, on a new SQLite database."""
    with tempfile.TemporaryDirectory() as name:
        team, inbox = Path(name, "desk"), Path(name, "inbox")
        team.mkdir()
        inbox.mkdir()
        (team / "lead.md").write_text(f"---\nanalysts: [{', '.join(ANALYSTS)}]\n---\nYou lead.")
        for analyst in ANALYSTS:
            (team / f"{analyst}.md").write_text("---\ndescription: Reads.\n---\nYou read.")
        for number in range(cases):
            (inbox / f"{number}.txt").write_text(f"{new_id('letter')}. {PARAGRAPH}")
        os.environ["ROUTEDESK_DATABASE"] = f"{name}/cases.db"
        yield ("batch", inbox, "--team", team, "--out", f"{name}/results.jsonl")


def by_size(sizes: list[int]) -> None:
    with batch_of(1) as batch:
        start = routedesk(*batch)
    print(f"Start-up, which is left out below: {start.seconds:.2f} s")
    print("| Cases | ms a case | CPU ms a case | Peak MB | Second run, s | `cases`, s |")
    for size in sizes:
        with batch_of(size) as batch:
            first, again, listing = routedesk(*batch), routedesk(*batch), routedesk("cases")
        wall = (first.seconds - start.seconds) / (size - 1) * 1000
        cpu = (first.cpu_seconds - start.cpu_seconds) / (size - 1) * 1000
        print(
            f"| {size:,} | {wall:.1f} | {cpu:.1f} | {first.megabytes:.0f} "
            f"| {again.seconds:.1f} | {listing.seconds:.2f} |"
        )


@contextmanager
def new_database(server: str) -> Iterator[str]:
    import psycopg

    name = new_id("bench")
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield make_url(server).set(database=name).render_as_string(hide_password=False)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def by_workers(server: str, cases: int, concurrency: int) -> None:
    """Timed from the command's start to its end, after a small batch has warmed the workers."""
    print("| Workers | Seconds | Cases a minute | Against one |")
    times = []
    with new_database(server) as url, ExitStack() as stack:
        for workers in (1, 2):
            command = [*COMMAND, "worker", "--database", url]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.terminate)
            for size in (4 * concurrency, cases):
                with batch_of(size) as batch:
                    used = routedesk(*batch, "--database", url, "--concurrency", concurrency)
            times.append(used.seconds)
            rate, gain = cases / used.seconds * 60, times[0] / used.seconds
            print(f"| {workers} | {used.seconds:.1f} | {rate:.0f} | {gain:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures batches against the loopback model.")
    kinds = parser.add_subparsers(dest="kind", required=True)
    size, workers = kinds.add_parser("size"), kinds.add_parser("workers")
    size.add_argument("--cases", type=int, nargs="+", default=[1_000, 10_000])
    size.set_defaults(delay=0)
    workers.add_argument("server")
    workers.add_argument("--cases", type=int, default=160)
    workers.add_argument("--concurrency", type=int, default=4)
    workers.add_argument("--delay", type=float, default=1.0, help="seconds for each model call")
    given = parser.parse_args()
    with loopback(given.delay) as url:
        os.environ.update(OPENAI_BASE_URL=url, ROUTEDESK_MODEL="chat:loopback")
        if given.kind == "size":
            by_size(given.cases)
        else:
            by_workers(given.server, given.cases, given.concurrency)


if __name__ == "__main__":
    main()
