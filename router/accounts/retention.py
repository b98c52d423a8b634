"""Deletes what has been kept for long enough."""

import re
from calendar import monthrange
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path

from sqlalchemy import func, select

from router.accounts.sessions import sweep
from router.archive import Cases
from router.blocking import blocking
from router.cases.audit import Actor
from router.cases.listing import CaseFilter
from threads.errors import InputError, NotFoundError, RoutedeskError
from threads.records import Value, now
from threads.store.database import Database
from threads.store.rows import Transaction
from threads.store.schema import audit_log, deletions

_PERIOD = re.compile(r"([1-9]\d{0,4}) ?(d|days?|w|weeks?|m|months?|y|years?)")


class Purged(Value):
    before: date
    """What last changed before this day began was due."""
    deleted: list[str]
    """The ids of the cases. In a dry run, of those that would go."""
    undecided: int
    """How many cases were old enough, and were kept because they still await a person."""
    problems: list[str]
    log_entries: int


async def purge_async(
    older_than: str,
    *,
    database: str | Path | Database | None = None,
    team: str | None = None,
    undecided: bool = False,
    log: bool = False,
    dry_run: bool = False,
) -> Purged:
    """Delete the finished cases that have not changed for a period, such as `90d` or `7y`.

    `undecided` adds the cases that still await a person, and `log` the audit log's old entries.
    """
    if log and team:
        raise InputError("The audit log is one for all teams. Purge it without naming a team.")
    before = _day_before(older_than, date.fromtimestamp(now()))
    since = int(datetime.combine(before, time.min).timestamp())
    opened = Database.of(database)
    cases, actor, reason = Cases(opened), Actor.here(), f"unchanged since before {before}"

    async def due(wanted: CaseFilter, only: str | None = None) -> Sequence[str]:
        return await cases.untouched_async(wanted.but(team=team), since=since, only=only)

    kinds = [CaseFilter(stage="decided"), CaseFilter(stage="done")]
    awaiting = CaseFilter(awaiting=True)
    deleted, problems = [], []
    for kind in [*kinds, awaiting] if undecided else kinds:
        for id in await due(kind):
            try:
                if dry_run:
                    deleted.append(id)
                elif await due(kind, id):  # A long purge gives people time to touch a case.
                    deleted.append(
                        await cases.delete_async(id, by=actor.name, reason=f"Purged, {reason}.")
                    )
                    await opened.write(partial(actor.log, act="purged", case=id, detail=older_than))
            except NotFoundError:
                continue
            except RoutedeskError as error:
                problems.append(f"{id} was kept. {error}")

    entries = await opened.read(partial(_old_entries, since=since)) if log else 0

    def tidy(tx: Transaction) -> None:
        sweep(tx)
        if log:
            tx.query(deletions.delete().where(deletions.c.at < since))
        if entries:
            tx.query(audit_log.delete().where(audit_log.c.at < since))
            actor.log(tx, "purged the log", detail=f"{entries} entries from before {before}")

    if not dry_run:
        await opened.write(tidy)
        await opened.scrub()
    kept = 0 if undecided else len(await due(awaiting))
    return Purged(
        before=before, deleted=deleted, undecided=kept, problems=problems, log_entries=entries
    )


purge = blocking(purge_async)


def _old_entries(tx: Transaction, since: int) -> int:
    return int(tx.query(select(func.count().label("n")).where(audit_log.c.at < since))[0]["n"])


def _day_before(period: str, today: date) -> date:
    """Months and years are the calendar's. Where a month lacks the day, its last one stands in."""
    if not (given := _PERIOD.fullmatch(period.strip().lower())):
        raise InputError(f"Write the period as 90d, 12w, 25m or 7y, not {period!r}.")
    count, unit = int(given[1]), given[2][0]
    if unit in "dw":
        day = today - timedelta(days=count * (7 if unit == "w" else 1))
    else:
        months = today.year * 12 + today.month - 1 - count * (12 if unit == "y" else 1)
        year, month = divmod(max(months, 12), 12)
        day = date(year, month + 1, min(today.day, monthrange(year, month + 1)[1]))
    return max(day, date(1971, 1, 1))
