"""Lists cases from their columns, without opening any."""

from collections.abc import Sequence
from datetime import date, datetime, time
from math import ceil
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError
from sqlalchemy import ColumnElement, func, or_, select

from router.results import Decision, Recommendation, SignOff, Status
from threads.records import Value, encodable
from threads.store.database import Database, is_held
from threads.store.rows import Row, Transaction
from threads.store.schema import cases

PAGE_SIZE = 25

_NEWEST = (cases.c.seq.desc(),)
_WAITING_FIRST = ((cases.c.status == "needs_review").desc(), *_NEWEST)
_Day = Annotated[date, Field(gt=date(1971, 1, 1), lt=date(3000, 1, 1))]


class CaseSummary(Value):
    id: str
    key: str | None
    team: str
    title: str
    status: Status | Literal["interrupted", "damaged"]
    """`interrupted` is a running case that no living process drives."""
    created_at: int
    recommendation: Recommendation | None = None
    decision: Decision | None = None


class CaseFilter(Value):
    status: str | None = None
    team: str | None = None
    search: str | None = None
    since: _Day | None = None
    until: _Day | None = None
    """Both days are included, in this machine's time zone."""

    def conditions(self) -> list[ColumnElement[bool]]:
        found = []
        if self.status:
            found.append(cases.c.status == _storable(self.status))
        if self.team:
            found.append(cases.c.team == _storable(self.team))
        for word in _storable(self.search or "").split()[:20]:
            columns = (cases.c.title, cases.c.key, cases.c.id)
            found.append(or_(*(c.icontains(word[:500], autoescape=True) for c in columns)))
        if self.since:
            found.append(cases.c.created_at >= _seconds(self.since, time.min))
        if self.until:
            found.append(cases.c.created_at <= _seconds(self.until, time(23, 59, 59)))
        return found


class Queue(Value):
    cases: list[CaseSummary]
    page: int
    pages: int
    total: int
    counts: dict[str, int]
    """How many cases of each status pass the rest of the filter."""
    teams: list[str]
    """Every team that has a case."""


class _Outcome(Value):
    """The little that a list shows of a stored result."""

    recommendation: Recommendation | None = None
    sign_off: SignOff | None = None


def summaries(
    database: Database,
    tx: Transaction,
    wanted: CaseFilter,
    limit: int,
    offset: int,
    order: Sequence[ColumnElement[Any]] = _NEWEST,
) -> list[CaseSummary]:
    # Results are large, so they are read for the chosen rows only, and not carried through a sort.
    chosen = select(cases.c.seq).where(*wanted.conditions()).order_by(*order)
    names = ("id", "key", "team", "title", "status", "created_at", "result")
    query = select(*(cases.c[name] for name in names)).order_by(*order)
    rows = tx.query(query.where(cases.c.seq.in_(chosen.limit(limit).offset(offset))))
    return [_summary(database, tx, row) for row in rows]


def queue(database: Database, tx: Transaction, wanted: CaseFilter, page: int) -> Queue:
    """A page past either end is the nearest one that there is."""
    by_status = select(cases.c.status, func.count().label("count")).group_by(cases.c.status)
    rows = tx.query(by_status.where(*wanted.but(status=None).conditions()))
    counts = {row["status"]: row["count"] for row in rows}
    total = counts.get(wanted.status, 0) if wanted.status else sum(counts.values())
    pages = max(1, ceil(total / PAGE_SIZE))
    page = min(max(page, 1), pages)
    return Queue(
        cases=summaries(database, tx, wanted, PAGE_SIZE, (page - 1) * PAGE_SIZE, _WAITING_FIRST),
        page=page,
        pages=pages,
        total=total,
        counts=counts,
        teams=sorted(row["team"] for row in tx.query(select(cases.c.team).distinct())),
    )


def _summary(database: Database, tx: Transaction, row: Row) -> CaseSummary:
    try:
        outcome = _Outcome.model_validate_json(row["result"] or "{}")
    except ValidationError:
        return CaseSummary(**{**row, "status": "damaged"})
    decision = outcome.sign_off.decision if outcome.sign_off else None
    case = CaseSummary(**row, recommendation=outcome.recommendation, decision=decision)
    is_left = case.status == "running" and not is_held(database, tx, case.id)
    return case.but(status="interrupted") if is_left else case


def _storable(text: str) -> str:
    return encodable(text).replace("\0", " ")


def _seconds(day: date, at: time) -> int:
    return int(datetime.combine(day, at).timestamp())
