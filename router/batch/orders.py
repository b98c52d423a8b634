"""What a batch and its workers agree on."""

import logging
from typing import NamedTuple, Self

from dbos import error as dbos_errors
from sqlalchemy import Engine, create_engine

from router.batch.limits import Limits, Prices
from router.batch.packing import PackedTeam
from router.cases.records import Setup
from threads.errors import InputError
from threads.records import Value
from threads.store.database import Database
from threads.store.postgres import Postgres
from threads.store.rows import Transaction
from threads.store.schema import leases

APPLICATION = "routedesk"
VERSION = "1"
"""Raise it when an order or a task changes. A worker takes only tasks of its own version."""
WORKFLOW = "work_on_case"
ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
ON_DUTY = "worker/"
"""Each worker holds a lease whose name starts so."""


class Order(Value):
    """All that a worker needs to load a batch's router, apart from code, keys and settings."""

    team: PackedTeam
    setup: Setup
    default_model: str
    limits: Limits
    prices: Prices


class Ticket(NamedTuple):
    """A queued case. It is the workflow's id, and holds nothing of the case's content."""

    batch: str
    run: str
    key: str

    def __str__(self) -> str:
        return "/".join(self)

    @classmethod
    def of(cls, workflow_id: str) -> Self:
        return cls(*workflow_id.split("/"))


def postgres_of(database: Database) -> Postgres:
    if not isinstance(database.backend, Postgres):
        raise InputError(
            "Workers share a PostgreSQL database. Give one with --database postgresql://…, or "
            "run `routedesk batch` alone, which needs no worker on SQLite."
        )
    return database.backend


def queue_engine(database: Database) -> Engine:
    """DBOS gets our connections, so that its locks too end with a process that has lapsed."""
    return create_engine(
        "postgresql+psycopg://",
        creator=postgres_of(database).connect,
        pool_size=4,
        max_overflow=0,
        pool_timeout=120,
        pool_pre_ping=True,
        use_native_hstore=False,
    )


def tame_queue_log() -> None:
    """Send DBOS's warnings where the program's own go, and without their tracebacks."""
    log = logging.getLogger("dbos")
    log.setLevel(logging.WARNING)
    log.handlers, log.propagate = [logging.NullHandler()], True  # With none, DBOS adds its own.
    log.addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """A worker may well end a task that its batch has withdrawn, or has had from another."""
    error = record.exc_info and record.exc_info[1]
    record.msg, record.args, record.exc_info = record.getMessage().partition("\n")[0], (), None
    return not isinstance(error, dbos_errors.DBOSNonExistentWorkflowError)


def workers(database: Database, tx: Transaction) -> dict[str, bool]:
    """Whether each known worker's process is alive."""
    rows = tx.query(leases.select().where(leases.c.name.startswith(ON_DUTY)))
    return {row["process"]: database.backend.is_alive(tx, row["process"]) for row in rows}
