"""The audit log: who did or saw what, and when. It names a case by its id alone."""

import csv
import io
import json
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Literal

from sqlalchemy import ColumnElement, func

from router.blocking import blocking
from router.cases.audit import Actor, Via, one_line
from router.cases.listing import Period
from router.export.cells import csv_cell
from threads.records import Value
from threads.store.database import Database
from threads.store.schema import audit_log

Format = Literal["csv", "jsonl"]

VIEWED_CASE, VIEWED_DOCUMENT = "viewed", "viewed a document"

_EXPORTED_AT_ONCE = 2000


class LogEntry(Value):
    seq: int
    at: int
    by: str
    via: Via
    address: str
    act: str
    case_id: str
    detail: str

    @property
    def exported(self) -> dict[str, str | int]:
        return self.model_dump() | {"at": datetime.fromtimestamp(self.at, UTC).isoformat()}


class LogFilter(Period):
    by: str | None = None
    case: str | None = None
    """An id, or its start."""
    no_views: bool = False
    """Leaves out who only looked at a case or a document, which is most of the log."""

    def conditions(self) -> list[ColumnElement[bool]]:
        found = self.holds(audit_log.c.at)
        if self.by:
            found.append(func.lower(audit_log.c.by) == func.lower(one_line(self.by)))
        if self.case:
            start = f"case_{one_line(self.case).removeprefix('case_')}"
            found.append(audit_log.c.case_id.startswith(start, autoescape=True))
        if self.no_views:
            found.append(audit_log.c.act.not_in([VIEWED_CASE, VIEWED_DOCUMENT]))
        return found


class AuditLog:
    def __init__(self, database: str | Path | Database | None = None) -> None:
        self._database = Database.of(database)

    async def add_async(
        self, by: str, act: str, *, via: Via, case: str = "", detail: str = "", address: str = ""
    ) -> None:
        actor = Actor(by, via, address)
        await self._database.write(partial(actor.log, act=act, case=case, detail=detail))

    async def read_async(
        self, wanted: LogFilter | None = None, *, limit: int = 100, before: int | None = None
    ) -> Sequence[LogEntry]:
        """The newest first. `before` is the `seq` of the last one that was read."""
        earlier = [] if before is None else [audit_log.c.seq < before]
        chosen = [*(wanted or LogFilter()).conditions(), *earlier]
        query = audit_log.select().where(*chosen).order_by(audit_log.c.seq.desc()).limit(limit)
        return [LogEntry(**row) for row in await self._database.read(lambda tx: tx.query(query))]

    async def export(
        self, wanted: LogFilter | None = None, format: Format = "csv"
    ) -> AsyncIterator[str]:
        """In pieces, the newest first, with times in UTC."""
        if format == "csv":
            yield f"\ufeff{','.join(LogEntry.model_fields)}\r\n"  # Excel needs the BOM.
        before = None
        while entries := await self.read_async(wanted, limit=_EXPORTED_AT_ONCE, before=before):
            yield _csv(entries) if format == "csv" else _jsonl(entries)
            before = entries[-1].seq

    add = blocking(add_async)
    read = blocking(read_async)


def _csv(entries: Sequence[LogEntry]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows((csv_cell(str(v)) for v in e.exported.values()) for e in entries)
    return text.getvalue()


def _jsonl(entries: Sequence[LogEntry]) -> str:
    return "".join(f"{json.dumps(entry.exported)}\n" for entry in entries)
