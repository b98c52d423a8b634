"""The measures of size: tokens that a case sends, and bytes that it stores."""

import sqlite3
from contextlib import closing

from scripts.bench.peers.bench import Bench, Target, UnequalWork, check_answers, print_table
from scripts.bench.peers.child import Child
from scripts.bench.peers.stacks import OURS, PLAIN, STACKS
from scripts.bench.peers.witness import Log, witness
from scripts.bench.peers.work import ANALYSTS, ROUTER, Setup, Size

TWENTY_PAGES = Size(20 * 3000)
LARGE = Size(200_000)
STORED_CASES = 5
ONE, ALL = list(ANALYSTS)[:1], list(ANALYSTS)


async def tokens(bench: Bench) -> None:
    rows, totals = [], {}
    for name in bench.stacks:
        child = await bench.child(name)
        async with witness(analysts=ONE) as (url, log):
            setup = Setup(url, bench.folder())
            check_answers(name, await child.work(setup, TWENTY_PAGES, 2, first=0))
        _check_read(name, log, TWENTY_PAGES, ONE, cases=2)
        asking, analyst, summary = first = log[:3]
        totals[name] = sum(request.tokens for request in first)
        stable = {
            "between a router's turns": summary.prompt().startswith(asking.prompt()),
            "between cases": [r.prompt(1) for r in first] == [r.prompt(1) for r in log[3:]],
        }
        counts = (asking.tokens + summary.tokens, analyst.tokens, totals[name])
        verdicts = ["stable" if each else "changes" for each in stable.values()]
        rows.append([name, *(f"{count:,}" for count in counts), *verdicts])
        if name == OURS:
            for (when, met), verdict in zip(stable.items(), verdicts, strict=True):
                bench.targets.append(Target(f"Prompt prefix byte-stable {when}", verdict, met))
    header = ["Stack", "Router", "Analyst", "Case", "Prefix between turns", "Prefix between cases"]
    print_table("Input tokens for 20 pages sent to one analyst", header, rows)
    target = "Input tokens: at most 0.5× those with a router that reads it whole twice"
    bench.compare(target, totals, [PLAIN], 0.5)


async def disk(bench: Bench) -> None:
    rows = []
    for name in (name for name in bench.stacks if STACKS[name].store):
        child = await bench.child(name)
        one, three = [await _growth(bench, child, analysts) for analysts in (ONE, ALL)]
        rows.append([name, f"{one / 1000:,.0f}", f"{three / 1000:,.0f}"])
        if name == OURS:
            size = LARGE.characters
            found = f"{one / size:.2f}× its size with one analyst, {three / size:.2f}× with three"
            once = three < 1.5 * size and three - one < 0.25 * size
            bench.targets.append(Target("A document is stored once", found, once))
    title = f"Disk a case, in KB, for a {LARGE.characters // 1000} KB document"
    print_table(title, ["Stack", "One analyst", "Three analysts"], rows)


async def _growth(bench: Bench, child: Child, analysts: list[str]) -> float:
    async with witness(analysts=analysts) as (url, log):
        setup = Setup(url, bench.folder())
        check_answers(child.name, await child.work(setup, LARGE, first=0))
        before = _stored(setup)
        check_answers(child.name, await child.work(setup, LARGE, STORED_CASES, first=1))
    _check_read(child.name, log, LARGE, analysts, cases=1 + STORED_CASES)
    return (_stored(setup) - before) / STORED_CASES


def _stored(setup: Setup) -> int:
    """The database as it is once its write-ahead log is folded in, and any files beside it."""
    with closing(sqlite3.connect(setup.database)) as database:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        (pages,) = database.execute(query).fetchone()
    own = {setup.database.name + suffix for suffix in ("", "-wal", "-shm")}
    others = (path for path in setup.folder.rglob("*") if path.is_file() and path.name not in own)
    return int(pages) + sum(path.stat().st_size for path in others)


def _check_read(name: str, log: Log, size: Size, analysts: list[str], cases: int) -> None:
    if [request.speaker == ROUTER for request in log] != [
        True,
        *[False] * len(analysts),
        True,
    ] * cases:
        raise UnequalWork(f"{name} made other calls than a router's two and one an analyst.")
    document = size.case(0).document
    if not all(document in log.of(analyst)[0].text for analyst in analysts):
        raise UnequalWork(f"{name} did not give its analysts the whole document.")
