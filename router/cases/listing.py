"""Lists cases from their indexed columns, without opening any."""

from typing import Literal

from sqlalchemy import ColumnElement, or_, select

from router.results import Status
from threads.records import Value
from threads.store.database import Database
from threads.store.leases import is_held
from threads.store.schema import cases
from threads.store.transaction import Transaction


class CaseSummary(Value):
    id: str
    key: str | None
    team: str
    title: str
    status: Status | Literal["interrupted"]
    """`interrupted` is a running case that no living process drives."""
    created_at: int


class CaseFilter(Value):
    status: str | None = None
    team: str | None = None
    search: str | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        found = []
        if self.status:
            found.append(cases.c.status == self.status)
        if self.team:
            found.append(cases.c.team == self.team)
        if self.search:
            columns = (cases.c.title, cases.c.key, cases.c.id)
            found.append(or_(*(c.icontains(self.search, autoescape=True) for c in columns)))
        return found


def summaries(
    database: Database, tx: Transaction, wanted: CaseFilter, limit: int, offset: int
) -> list[CaseSummary]:
    query = select(*(cases.c[name] for name in CaseSummary.model_fields))
    query = query.where(*wanted.conditions()).order_by(cases.c.seq.desc())
    listed = [CaseSummary(**row) for row in tx.query(query.limit(limit).offset(offset))]
    return [
        case.but(status="interrupted")
        if case.status == "running" and not is_held(database, tx, case.id)
        else case
        for case in listed
    ]
