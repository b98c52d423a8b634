"""PostgreSQL: one database, shared by the processes of many machines.

A process shows that it is alive in two ways. It holds an advisory lock, which ends with its
connection, so a killed process is known at once. And it writes a heartbeat, which stops when it is
paused or cut off. Only the server's clock is used.
"""

import math
import os
import threading
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import URL, NullPool, create_engine

from threads.errors import InputError, log
from threads.records import new_id
from threads.store.rows import Transaction

LEASE_SECONDS = 20.0
BEATS_A_LEASE = 10
_CONNECTION_DEFAULTS = {
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
# Lost connections, deadlocks, a transaction ended for idling, no free connection, and shutdowns.
_TRANSIENT_STATES = ("08", "40", "25P03", "53300", "57P")

_NOW = "extract(epoch FROM clock_timestamp())"
# Recovery from a crash keeps the postmaster, but resets the statistics.
_UP_SINCE = """(SELECT extract(epoch FROM greatest(pg_postmaster_start_time(), stats_reset))
                FROM pg_stat_bgwriter)"""
_SILENCE = f"{_NOW} - greatest(heard_at, {_UP_SINCE})"
_LOCK_CLASS = 0x726F7574
_LOCK = f"SELECT pg_advisory_lock_shared({_LOCK_CLASS}, hashtext(%(id)s))"
_BEAT = f"""INSERT INTO processes (id, heard_at) VALUES (%(id)s, {_NOW})
            ON CONFLICT (id) DO UPDATE SET heard_at = excluded.heard_at"""
# A restart ends every lock, so a process that was last heard before it has a whole lease to return.
_IS_ALIVE = f"""
    SELECT 1 FROM processes WHERE id = %(id)s AND {_SILENCE} < %(lease)s AND (
        heard_at < {_UP_SINCE} OR EXISTS (
            SELECT FROM pg_locks WHERE locktype = 'advisory'
            AND classid = {_LOCK_CLASS} AND objid = hashtext(%(id)s)::oid))"""
# A process that stopped inside a transaction would keep its row locks from its successor.
_BURY = f"""
    WITH lapsed AS (DELETE FROM processes WHERE {_SILENCE} >= %(lease)s RETURNING id)
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    JOIN lapsed ON application_name = 'routedesk ' || lapsed.id
    WHERE usename = current_user AND xact_start IS NOT NULL"""


class Postgres:
    writers = 4
    begin_write = "BEGIN ISOLATION LEVEL READ COMMITTED"
    begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    never_wait: Sequence[str] = ()
    scrub: str | None = None  # Deleted rows stay until the server's own vacuum reuses their space.
    leases_lapse = True

    def __init__(self, url: str) -> None:
        given = _parse(url)
        self.where = "postgresql://{}{}/{}".format(
            given.get("host", ""),
            f":{given['port']}" if "port" in given else "",
            given.get("dbname", ""),
        )
        self.lease_seconds = _lease_seconds()
        self._process = new_id("process")
        ours = {"application_name": f"routedesk {self._process}", "client_encoding": "utf8"}
        self._conninfo = make_conninfo("", **_CONNECTION_DEFAULTS | given | ours)
        self._was_reached = self._is_announced = False
        self._announcing = threading.Lock()
        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=self.connect,
            poolclass=NullPool,
            isolation_level="AUTOCOMMIT",
            use_native_hstore=False,
            hide_parameters=True,
        )

    def connect(self) -> psycopg.Connection[Any]:
        """A connection that bears this process's name, and is ended if the process lapses."""
        connection = _connect(self._conninfo, self.lease_seconds)
        self._was_reached = True
        return connection

    def url(self) -> str:
        """With its password, for a library that opens connections of its own."""
        given = {name: str(value) for name, value in conninfo_to_dict(self._conninfo).items()}
        user, password, name = (given.pop(part, None) for part in ("user", "password", "dbname"))
        url = URL.create("postgresql", user, password, database=name, query=given)
        return url.render_as_string(hide_password=False)

    def announce(self) -> str:
        with self._announcing:
            if not self._is_announced:
                heart = _Heart(self._conninfo, self._process, self.lease_seconds)
                heart.beat()
                heart.start()
                weakref.finalize(self, heart.stopped.set)
                self._is_announced = True
        return self._process

    def is_alive(self, tx: Transaction, process: str) -> bool:
        if process == self._process:
            return True
        values = {"id": process, "lease": self.lease_seconds}
        return tx.connection.exec_driver_sql(_IS_ALIVE, values).first() is not None

    def lock_schema(self, tx: Transaction) -> None:
        tx.connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_LOCK_CLASS})")

    def is_transient(self, error: BaseException) -> bool:
        """A server that has never answered is a wrong setting, which waiting will not cure."""
        if state := getattr(error, "sqlstate", None):
            return bool(state.startswith(_TRANSIENT_STATES))
        return self._was_reached and isinstance(error, psycopg.OperationalError)


class _Heart(threading.Thread):
    """A thread with a connection of its own, so that no slow work can delay it."""

    def __init__(self, conninfo: str, process: str, lease_seconds: float) -> None:
        super().__init__(name="routedesk-heart", daemon=True)
        self.stopped = threading.Event()
        self._conninfo = conninfo
        self._lease_seconds = lease_seconds
        self._values = {"id": process, "lease": lease_seconds}
        self._connection: psycopg.Connection[Any] | None = None
        self._connected_at = 0.0

    def beat(self) -> None:
        if self._connection is None or self._connection.closed:
            self._connection = _connect(self._conninfo, self._lease_seconds)
            self._connection.autocommit = True
            self._connection.execute(_LOCK, self._values)
            self._connected_at = time.monotonic()
        self._connection.execute(_BEAT, self._values)
        # After an outage, the others get as long to come back as they would after a restart.
        if time.monotonic() - self._connected_at > self._lease_seconds / 2:
            self._connection.execute(_BURY, self._values)

    def run(self) -> None:
        while not self.stopped.wait(self._lease_seconds / BEATS_A_LEASE):
            try:
                self.beat()
            except psycopg.Error as error:
                log.info("Missed a heartbeat: %s", type(error).__name__)
                with suppress(psycopg.Error):
                    self.beat()  # Without its lock, this process looks dead.
        if self._connection:
            self._connection.close()


class _WithoutNul(StrDumperUnknown):
    """PostgreSQL's text cannot hold NUL. Records are JSON, so only a name looked up can have it."""

    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\0", "\ufffd"))


def _connect(conninfo: str, lease_seconds: float) -> psycopg.Connection[Any]:
    connection = psycopg.connect(conninfo)
    connection.adapters.register_dumper(str, _WithoutNul)
    connection.execute(f"SET idle_in_transaction_session_timeout = {lease_seconds * 1000:.0f}")
    connection.commit()
    return connection


def _parse(url: str) -> dict[str, str]:
    """libpq's own complaint, or a host that is really the end of a password, would show it."""
    with suppress(psycopg.Error, ValueError):
        given = {name: str(value) for name, value in conninfo_to_dict(url).items()}
        if not any("@" in given.get(name, "") for name in ("host", "port", "dbname")):
            return given
    raise InputError(
        "The database URL cannot be read. Write postgresql://USER:PASSWORD@HOST:PORT/NAME, with "
        "any @, / or % in the password as %40, %2F or %25."
    )


def _lease_seconds() -> float:
    setting = os.environ.get("ROUTEDESK_LEASE_SECONDS", "").strip()
    with suppress(ValueError):
        if 1 <= (seconds := float(setting or LEASE_SECONDS)) < math.inf:
            return seconds
    raise InputError(f"ROUTEDESK_LEASE_SECONDS is {setting!r}. Set it to 1 or more, such as 20.")
