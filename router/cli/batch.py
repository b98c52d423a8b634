"""The commands for many cases: `batch` and `worker`."""

import logging
import signal
import sys
import threading
import time
from datetime import timedelta
from functools import partial
from typing import Any

import click
from rich import progress as bars

from analysts.casework import NO_MODEL
from router.batch import Estimate, Limits, Progress, estimate_batch, run_batch
from router.batch.meter import MOST_UNANSWERED
from router.batch.run import CONCURRENCY
from router.cli import options, screen
from router.cli.attending import loaded
from router.router import Router
from threads.errors import require_extra
from threads.progress import console

LINE_SECONDS = 10
"""How often progress is printed where there is no terminal."""
NO_WORKER = "No worker is alive, so the cases wait. Start `routedesk worker` on this database."


@click.command()
@click.argument("source", nargs=-1, required=True)
@options.team
@click.option("--out", "-o", metavar="FILE", help="The results: .jsonl, .csv or .xlsx.")
@click.option("--goal", "-g", help="What you want to know, where a row has no goal of its own.")
@click.option(
    "--concurrency",
    type=int,
    default=CONCURRENCY,
    show_default=True,
    help="Cases at once. On PostgreSQL, for each worker.",
)
@click.option("--requests-per-minute", type=float, help="Most model calls a minute.")
@click.option("--tokens-per-minute", type=float, help="Most tokens a minute.")
@click.option("--cap-tokens", type=int, help="Stop at this many tokens, earlier runs included.")
@click.option("--cap-cost", type=float, help="Stop at this cost, earlier runs included.")
@click.option("--retry-failed", is_flag=True, help="Try failed and incomplete cases again.")
@click.option("--dry-run", is_flag=True, help="Count the cases and estimate the tokens.")
@options.mask
@options.running
def batch(
    source: tuple[str, ...],
    team: str,
    out: str | None,
    concurrency: int,
    dry_run: bool,
    **given: Any,
) -> None:
    """Run every case in SOURCE: a folder, a glob, or a CSV or JSONL list.

    The same command again does only what is unfinished or changed.
    """
    if not (out or dry_run):
        raise click.UsageError("Give --out, such as --out results.csv.")
    limits = Limits(**{name: given.pop(name) for name in vars(Limits())})
    chosen = {name: given.pop(name) for name in ("goal", "retry_failed")}
    chosen["prices"] = given["prices"]
    router = loaded(partial(Router.load, team, **options.router_arguments(given)))
    if dry_run or not out:
        estimate = estimate_batch(router, source, out=out, **chosen)
        _print_estimate(estimate, has_model=list(router.models) != [NO_MODEL])
        return
    with _Bar() as bar:
        ended = run_batch(
            router,
            source,
            out=out,
            concurrency=concurrency,
            limits=limits,
            on_progress=bar.show,
            **chosen,
        )
    _print_summary(ended, out)
    sys.exit(0 if ended.ok else 1)


@click.command()
@options.database
@click.option(
    "--team",
    "-t",
    "teams",
    multiple=True,
    metavar="FOLDER",
    help="The installed copy of a team that has a tools.py or MCP servers. Repeat it for more.",
)
@options.settings
@click.option("--verbose", "-v", is_flag=True, help="Log each case.")
def worker(
    database: str | None, teams: tuple[str, ...], settings: dict[str, str], verbose: bool
) -> None:
    """Work on the batches that are queued in a PostgreSQL database, until stopped.

    Each batch brings its own --model. For one with --model none, a worker needs no key.
    """
    require_extra("postgres", "A worker", "dbos", "psycopg")
    from router.batch.worker import Worker

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("routedesk").setLevel(logging.INFO if verbose else logging.WARNING)
    hired, stop = Worker(database, teams=teams, settings=settings), threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=stop.set).start())
    screen.note(f"Worker {hired.id} is waiting for cases in {hired.database.backend.where}.")
    hired.run(stop)


class _Bar(bars.Progress):
    """A bar on a terminal, and a line now and then elsewhere."""

    def __init__(self) -> None:
        super().__init__(
            bars.BarColumn(bar_width=20),
            bars.TextColumn("{task.description}", markup=False),
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        self._bar = self.add_task("Looking at the cases", total=None)
        self._started = self._printed = time.monotonic()
        self._workers: int | None = None

    def show(self, progress: Progress) -> None:
        now = time.monotonic()
        if progress.done == progress.kept:
            self._started = now if progress.workers == 0 else self._started
        if progress.workers == 0 and self._workers != 0:
            screen.say(screen.text(NO_WORKER, "yellow"), console=console)
        self._workers = progress.workers
        line = _line(progress, now - self._started)
        self.update(self._bar, total=progress.cases, completed=progress.done, description=line)
        if self.disable and now - self._printed >= LINE_SECONDS:
            self._printed = now
            screen.note(line)


def _line(progress: Progress, seconds: float) -> str:
    parts = [f"{progress.done:,}/{progress.cases:,}"]
    if seconds and (rate := (progress.done - progress.kept) / seconds):
        left = timedelta(seconds=round((progress.cases - progress.done) / rate))
        parts += [f"{rate * 60:,.1f} a minute", f"{left} left"]
    parts += [f"{progress.tokens:,} tokens", f"{progress.failures:,} failed"]
    if progress.workers is not None:
        parts.append(f"workers: {progress.workers}")
    return ", ".join(parts)


def _print_summary(ended: Progress, out: str) -> None:
    counts = ", ".join(f"{count:,} {status}" for status, count in ended.statuses.most_common())
    cost = "" if ended.cost is None else f", at a cost of {ended.cost:,.4f}"
    screen.say(f"Wrote {out}: {counts}. {ended.tokens:,} tokens in all{cost}.")
    if ended.stopped == "cap" and ended.done < ended.cases:
        screen.note("The batch reached its cap. Raise or remove the cap and run it again to go on.")
    elif ended.stopped == "unanswered" and ended.done < ended.cases:
        screen.note(f"The batch stopped, as the model failed {MOST_UNANSWERED} cases in a row.")
    elif ended.done < ended.cases:
        screen.note("The batch was stopped. Run the same command again to go on.")
    for problem, count in ended.problems.most_common(1):
        screen.note(f"{count:,} with this problem: {problem}")
    if ended.failures:
        screen.note("Each row's `problems` gives the cause. --retry-failed tries those again.")


def _print_estimate(estimate: Estimate, *, has_model: bool) -> None:
    screen.say(f"{estimate.cases:,} cases, {estimate.to_do:,} to do.")
    if estimate.to_do and not has_model:
        screen.say("With no model, they use no tokens and cost nothing.")
    elif estimate.to_do:
        tokens = "{:,} to {:,} tokens".format(*estimate.tokens)
        cost = ", at a cost of {:,.2f} to {:,.2f}".format(*estimate.cost) if estimate.cost else ""
        screen.say(f"Roughly {tokens}{cost}, judging by {estimate.sampled:,} of them.")
    for problem in estimate.problems:
        screen.note(problem)
