"""Lists, finds, names and assigns cases from their listings, without opening any."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from functools import partial
from math import ceil
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, ValidationError
from sqlalchemy import ColumnElement, case, func, select

from router.blocking import blocking
from router.cases import audit, index, store
from router.cases.index import Stage
from router.cases.totals import Totals, totals
from router.results import Decision, Recommendation, Status
from threads.errors import ConflictError
from threads.records import Value, encodable
from threads.store.database import Database
from threads.store.rows import Row, Transaction
from threads.store.schema import cases, leases, listings

T = TypeVar("T")

PAGE_SIZE = 25
AWAITING: tuple[Stage, ...] = ("to_review", "waiting")

_CAUGHT_UP_AT_ONCE = 200
_Day = Annotated[date, Field(gt=date(1971, 1, 1), lt=date(3000, 1, 1))]


class CaseSummary(Value):
    id: str
    key: str | None
    team: str
    title: str
    """Its files, or the first words of its text."""
    status: Status | Literal["interrupted", "damaged"]
    """`interrupted` is a running case that no living process drives."""
    created_at: int
    recommendation: Recommendation | None = None
    decision: Decision | None = None
    name: str = ""
    people: list[str] = Field(default_factory=list)
    stage: Stage = "done"
    assignee: str | None = None
    conditions: int = 0
    """How many are open."""
    decided_by: str | None = None
    decided_at: int | None = None
    tokens: int = 0
    cost: float | None = None


class Period(Value):
    since: _Day | None = None
    until: _Day | None = None
    """Both days are included, in this machine's time zone."""

    def holds(self, at: ColumnElement[int]) -> list[ColumnElement[bool]]:
        start = [at >= _seconds(self.since, time.min)] if self.since else []
        return start + ([at <= _seconds(self.until, time(23, 59, 59))] if self.until else [])


class CaseFilter(Period):
    status: str | None = None
    team: str | None = None
    search: str | None = None
    stage: Stage | None = None
    awaiting: bool = False
    """Only what is to be reviewed or waits for documents."""
    assignee: str | None = None
    """The empty name stands for nobody."""
    free_for: str | None = None
    """Only what this person has, or nobody."""
    decision: Decision | None = None
    teams: tuple[str, ...] | None = None
    """The only teams that the asker may see."""

    def conditions(self, stage: ColumnElement[str]) -> list[ColumnElement[bool]]:
        row = listings.c
        equal = {row.status: self.status, row.team: self.team, row.decision: self.decision}
        found = [column == _storable(value) for column, value in equal.items() if value]
        chosen = (self.stage,) if self.stage else None
        for stages in filter(None, (chosen, AWAITING if self.awaiting else None)):
            # The stored stage comes first, since an index can answer that.
            found += [row.stage.in_([*stages, "working"]), stage.in_(stages)]
        if self.assignee is not None:
            found.append(func.coalesce(row.assignee, "") == _storable(self.assignee))
        if self.free_for is not None:
            found.append(func.coalesce(row.assignee, "").in_(["", _storable(self.free_for)]))
        if self.teams is not None:
            found.append(row.team.in_(self.teams))
        return found + self.holds(row.created_at) + index.matches(self.search or "")


class Queue(Value):
    cases: list[CaseSummary]
    page: int
    pages: int
    total: int
    counts: dict[str, int]
    """How many cases of each status pass the rest of the filter."""
    teams: list[str]
    """Every team that has a case, of those that the asker may see."""
    stages: dict[str, int] = Field(default_factory=dict)
    """As the next two, it leaves out the filter's `stage`, `awaiting` and `assignee`."""
    mine: int = 0
    unassigned: int = 0
    """Of the cases that await a person."""


class _Outcome(Value):
    """The little that a list shows of a stored result."""

    recommendation: Recommendation | None = None
    people: list[str] = Field(default_factory=list)


class Listing:
    """The part of `Cases` that needs no lease, and so works on a running case too."""

    def __init__(self, database: str | Path | Database | None = None) -> None:
        self._database = Database.of(database)
        self._is_caught_up = False

    async def list_async(
        self,
        *,
        status: str | None = None,
        team: str | None = None,
        search: str | None = None,
        limit: int = 50,
        offset: int = 0,
        teams: Sequence[str] | None = None,
    ) -> Sequence[CaseSummary]:
        """The best matches of a search first, and then the newest."""
        seen = None if teams is None else tuple(teams)
        wanted = CaseFilter(status=status, team=team, search=search, teams=seen)
        return await self._ask(lambda now: now.summaries(wanted, limit, offset))

    async def queue_async(
        self, wanted: CaseFilter | None = None, page: int = 1, *, me: str = ""
    ) -> Queue:
        """One page of cases: those that await a person, and then the newest."""
        return await self._ask(lambda now: now.queue(wanted or CaseFilter(), page, me))

    async def summary_async(self, case: str) -> CaseSummary:
        return await self._ask(lambda now: now.summary(case))

    async def next_async(self, wanted: CaseFilter, *, after: str) -> CaseSummary | None:
        """The next case that awaits a person or, from the end, the first. Never `after`."""
        return await self._ask(lambda now: now.next(wanted, after))

    async def totals_async(self, wanted: CaseFilter | None = None) -> Totals:
        chosen = wanted or CaseFilter()
        return await self._ask(lambda now: totals(now.tx, now.stage, chosen.conditions(now.stage)))

    async def untouched_async(
        self, wanted: CaseFilter, *, since: int, only: str | None = None
    ) -> Sequence[str]:
        """The ids of the cases that have not changed since that time, oldest first."""
        query = select(listings.c.id).where(listings.c.changed_at < since).order_by(listings.c.seq)
        query = query.where(listings.c.id == only) if only else query
        rows = await self._ask(lambda now: now.tx.query(query.where(*wanted.conditions(now.stage))))
        return [row["id"] for row in rows]

    async def assign_async(
        self, case: str, to: str | None, *, expected: str | None = None
    ) -> CaseSummary:
        """With `expected`, only if that person still has it; the empty name stands for nobody."""
        assignee = index.clean_name(to or "", "person")

        def work(tx: Transaction, case_id: str) -> None:
            for row in tx.find(listings, id=case_id, lock=True):
                if expected not in (None, row["assignee"] or "") and row["assignee"] != assignee:
                    has = row["assignee"] or "Nobody"
                    raise ConflictError(f"{has} has this case now, so it was not assigned.")
            tx.update(listings, {"id": case_id}, assignee=assignee)

        return await self._change(case, work, "assigned", assignee or "nobody")

    async def rename_async(self, case: str, name: str) -> CaseSummary:
        """A blank name gives back the one that it would have had."""
        work = partial(index.rename, name=index.clean_name(name))
        return await self._change(case, work, "renamed")

    async def _change(
        self, case: str, work: Callable[[Transaction, str], None], act: str, detail: str = ""
    ) -> CaseSummary:
        case_id = (await self.summary_async(case)).id
        log = audit.entry(act, case_id, detail=detail)

        def change(tx: Transaction) -> None:
            work(tx, case_id)
            log(tx)

        await self._database.write(change)
        return await self.summary_async(case_id)

    async def _ask(self, question: Callable[["_Snapshot"], T]) -> T:
        if not self._is_caught_up:
            ids = await self._database.read(index.unlisted)
            for start in range(0, len(ids), _CAUGHT_UP_AT_ONCE):
                some = ids[start : start + _CAUGHT_UP_AT_ONCE]
                await self._database.write(partial(index.catch_up, case_ids=some))
            self._is_caught_up = True
        return await self._database.read(lambda tx: question(_Snapshot(self._database, tx)))

    list = blocking(list_async)
    queue = blocking(queue_async)
    summary = blocking(summary_async)
    totals = blocking(totals_async)
    assign = blocking(assign_async)
    rename = blocking(rename_async)


class _Snapshot:
    """The listings as one transaction sees them."""

    def __init__(self, database: Database, tx: Transaction) -> None:
        self.tx = tx
        holders = (row["process"] for row in tx.query(select(leases.c.process).distinct()))
        living = [process for process in holders if database.backend.is_alive(tx, process)]
        held = select(leases.c.name).where(leases.c.process.in_(living))
        # Whether a case is still being worked on is in no row: its process may have died.
        is_left = (listings.c.stage == "working") & listings.c.id.not_in(held)
        self.stage = case((is_left, "to_review"), else_=listings.c.stage)
        self._is_left = (listings.c.status == "running") & listings.c.id.not_in(held)

    def summaries(
        self, wanted: CaseFilter, limit: int, offset: int, *first: ColumnElement[Any]
    ) -> list[CaseSummary]:
        best = [index.rank(wanted.search)] if wanted.search else []
        order = (*best, *first, listings.c.seq.desc())
        chosen = select(listings.c.seq).where(*wanted.conditions(self.stage)).order_by(*order)
        return self._shown(listings.c.seq.in_(chosen.limit(limit).offset(offset)), *order)

    def summary(self, name: str) -> CaseSummary:
        return self._shown(listings.c.id == store.find_row(self.tx, name)["id"])[0]

    def next(self, wanted: CaseFilter, after: str) -> CaseSummary | None:
        here = store.find_row(self.tx, after)
        due = wanted.but(awaiting=True, stage=wanted.stage if wanted.stage in AWAITING else None)
        found = self.summaries(due, 2, 0, listings.c.seq >= here["seq"])
        return next((each for each in found if each.id != here["id"]), None)

    def queue(self, wanted: CaseFilter, page: int, me: str) -> Queue:
        """A page past either end is the nearest one that there is."""
        counts, stages, awaiting = Counter[str](), Counter[str](), Counter[str]()
        for status, stage, assignee, count in self._tally(wanted):
            if wanted.status in (None, "", status):
                stages[stage] += count
                awaiting[assignee] += count * (stage in AWAITING)
            is_due = wanted.stage in (None, stage) and (stage in AWAITING or not wanted.awaiting)
            if is_due and wanted.assignee in (None, assignee):
                counts[status] += count
        total = counts[wanted.status] if wanted.status else counts.total()
        pages = max(1, ceil(total / PAGE_SIZE))
        page = min(max(page, 1), pages)
        first = [] if wanted.stage or wanted.awaiting else [self.stage.in_(AWAITING).desc()]
        seen = CaseFilter(teams=wanted.teams).conditions(self.stage)
        teams = self.tx.query(select(listings.c.team).where(*seen).distinct())
        return Queue(
            cases=self.summaries(wanted, PAGE_SIZE, (page - 1) * PAGE_SIZE, *first)
            if total
            else [],
            page=page,
            pages=pages,
            total=total,
            counts=counts,
            teams=sorted(row["team"] for row in teams),
            stages=stages,
            mine=awaiting[me] if me else 0,
            unassigned=awaiting[""],
        )

    def _tally(self, wanted: CaseFilter) -> list[tuple[str, str, str, int]]:
        """All the counts of a queue. Only the few running cases need their stage worked out."""
        rest = wanted.but(status=None, stage=None, awaiting=False, assignee=None)
        stored, rows = listings.c.stage, []
        for part, stage in ((stored != "working", stored), (stored == "working", self.stage)):
            groups = (stage.label("now"), listings.c.status, listings.c.assignee)
            query = select(*groups, func.count().label("n")).group_by(*groups)
            rows += self.tx.query(query.where(part, *rest.conditions(self.stage)))
        return [(row["status"], row["now"], row["assignee"] or "", row["n"]) for row in rows]

    def _shown(self, chosen: ColumnElement[bool], *order: ColumnElement[Any]) -> list[CaseSummary]:
        # Results are large, so they are read for the chosen rows only.
        own = (column for column in listings.c if column.name != "stage")
        more = (self.stage.label("stage"), self._is_left.label("is_left"))
        query = select(*own, *more, cases.c.title, cases.c.result).where(chosen).order_by(*order)
        return [_summary(row) for row in self.tx.query(query.where(cases.c.seq == listings.c.seq))]


def _summary(row: Row) -> CaseSummary:
    try:
        outcome = _Outcome.model_validate_json(row["result"] or "{}")
    except ValidationError:
        return CaseSummary(**{**row, "status": "damaged"})
    summary = CaseSummary(**row, **vars(outcome))
    return summary.but(status="interrupted") if row["is_left"] else summary


def _storable(text: str) -> str:
    return encodable(text).replace("\0", " ")


def _seconds(day: date, at: time) -> int:
    return int(datetime.combine(day, at).timestamp())
