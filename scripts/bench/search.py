"""Measures the queue and the search over many made-up cases.

    python -m scripts.bench.search [--cases N] [--database URL]

A PostgreSQL database must be empty. The cases are stored with no listings, as an earlier release
left them, so the first figure is that of an upgrade.
"""

import argparse
import asyncio
import os
import random
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

from sqlalchemy import text

from router import Cases, Router
from router.cases.listing import CaseFilter
from router.cases.records import Case
from router.results import Result, SignOff
from threads.records import new_id
from threads.store import schema
from threads.store.database import Database
from threads.store.rows import Row, Transaction

ROUNDS = 9
FIRST_NAMES = ("Ada", "Bo", "Chloé", "Dag", "Eun", "Femi", "Gül", "Hugo", "Inés", "Jo")
SYLLABLES = ("an", "ber", "cö", "del", "ef", "gar", "hí", "jo", "ka", "lin", "mø", "nes", "son")
SOUGHT = "O’Connor-MÜLLER"


def rows(case: Case, result: Result, count: int) -> Iterator[Row]:
    """The sample loan under other names and numbers, less its records, figures and checks."""
    dice = random.Random(0)
    number = next(finding for finding in result.findings if finding.field == "loan_id")
    bare = result.but(records=[], figures=[], checks=[], delegations=[], flags=[], answer="")
    for n in range(count):
        surname = "".join(dice.choices(SYLLABLES, k=4)).title() if n else SOUGHT
        signed = SignOff(decision="approved", by="Ada", at=case.created_at + n % 999, reason="")
        made = case.but(id=new_id("case"), status="completed" if n % 10 else "needs_review")
        outcome = bare.but(
            people=[f"{dice.choice(FIRST_NAMES)} {surname}"],
            findings=[number.but(value=f"FH-2026-{n:06}")],
            sign_off=signed if n % 10 else None,
        )
        columns = made.model_dump(include={"id", "team", "title", "status", "created_at"})
        bodies = {"body": made.model_dump_json(), "result": outcome.model_dump_json()}
        yield {**columns, **bodies, "fingerprint": ""}


def store(tx: Transaction, some: list[Row]) -> None:
    tx.insert(schema.cases, *some)


async def timed(ask: Callable[[], Awaitable[object]], rounds: int = ROUNDS) -> str:
    """The CPU is this process's, so on PostgreSQL it leaves out the server's."""
    walls, cpus = [], []
    for _ in range(rounds):
        wall, cpu = time.perf_counter(), time.process_time()
        await ask()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    return " | ".join(f"{s * 1000:,.0f}" for s in (median(walls), min(walls), median(cpus)))


async def measure(address: str, count: int, folder: Path) -> None:
    router = Router.load("loans", model="none", database=folder / "sample.db")
    result = await router.analyze_async(
        next(p for p in router.team.samples().values() if p.is_dir())
    )
    database, made = (
        Database(address),
        rows(await router.cases.record_async(result.case_id), result, count),
    )
    if await Cases(database).list_async(limit=1):
        raise SystemExit("That database has cases. Give an empty one.")
    while some := list(islice(made, 1000)):
        await database.write(partial(store, some=some))
    cases, kind = Cases(database), database.backend.engine.name
    upgrade = await timed(cases.list_async, rounds=1)
    if kind == "postgresql":  # As the server soon would by itself.
        await database.write(lambda tx: tx.query(text("ANALYZE")))
    print(f"{count:,} cases on {kind}, at a load of {os.getloadavg()[0]:.1f}\n")
    print("| Request | Found | Median ms | Least ms | CPU ms |\n|---|---|---|---|---|")
    print(f"| The first list after an upgrade | | {upgrade} |")
    for search in ("o'connor muller", "FH-2026-000000", "pdf", "nobody"):
        wanted = CaseFilter(search=search)
        queue = await cases.queue_async(wanted)
        if search.startswith(("o'", "FH")) and SOUGHT not in queue.cases[0].name:
            raise SystemExit(f"{search} did not put {SOUGHT} first.")
        listed = await timed(partial(cases.list_async, search=search, limit=20))
        print(f'| `cases --search "{search}"` | {queue.total:,} | {listed} |')
        print(f"| The same at the desk | | {await timed(partial(cases.queue_async, wanted))} |")
    to_do = partial(cases.queue_async, CaseFilter(awaiting=True), me="Ada")
    print(f"| The queue, with its counts | {(await to_do()).total:,} | {await timed(to_do)} |")
    print(f"| The summary's totals | {count:,} | {await timed(cases.totals_async)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--database", help="By default, a SQLite file that is then removed.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(given.database or f"{folder}/cases.db", given.cases, Path(folder)))


if __name__ == "__main__":
    main()
