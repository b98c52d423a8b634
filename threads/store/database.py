"""Runs transactions off the event loop, and leases the sole right to write to a case or a run."""

import asyncio
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import ValidationError
from sqlalchemy import inspect
from sqlalchemy.exc import DBAPIError
from tenacity import (
    Retrying,
    retry_if_exception,
    retry_if_exception_type,
    stop_after_delay,
    wait_fixed,
    wait_random_exponential,
)

from threads.errors import DamagedError, InputError, LeaseLostError, StoreError, require_extra
from threads.folders import data_folder
from threads.records import new_id
from threads.store.backend import Backend
from threads.store.migrations import FORMAT, migrate
from threads.store.rows import Transaction
from threads.store.schema import leases, version
from threads.store.sqlite import SQLite

T = TypeVar("T")
Work = Callable[[Transaction], T]
"""It may be run again after a rollback or a lost commit, so it must be safe to repeat."""

PATIENCE_SECONDS = 60
"""How long a busy or restarting database is waited for."""
LARGEST_GROUP = 64
READERS = 4


@dataclass(slots=True)
class _Write:
    """Work in the queue and, once `done`, how it ended."""

    work: Work[Any]
    loop: asyncio.AbstractEventLoop
    is_small: bool
    done: asyncio.Event = field(default_factory=asyncio.Event)
    result: Any = None
    error: Exception | None = None


class Database:
    """A SQLite path or a PostgreSQL URL; by default ROUTEDESK_DATABASE, or the user's own file."""

    def __init__(self, address: str | Path | None = None) -> None:
        self.address = str(
            address or os.environ.get("ROUTEDESK_DATABASE") or data_folder() / "routedesk.db"
        )
        self._start()
        try:
            # A command that only reads must not wait for a writer.
            if not self._transact(self.backend.begin_read, _is_current):
                self._transact(self.backend.begin_write, self._migrate)
        except StoreError as error:
            raise InputError(f"{error} Check --database or ROUTEDESK_DATABASE.") from None
        finally:
            if tx := vars(self._local).pop("tx", None):
                tx.connection.close()

    @staticmethod
    def of(given: "str | Path | Database | None") -> "Database":
        """One that is open already is shared."""
        return given if isinstance(given, Database) else Database(given)

    @property
    def folder(self) -> Path:
        """Where tools keep files that outlive a case: beside a SQLite file, or the user's own."""
        return data_folder() if "://" in self.backend.where else Path(self.backend.where).parent

    def _start(self) -> None:
        self.backend = backend = _backend(self.address)
        self._keeps_order = self.backend.writers == 1
        self.patiently = Retrying(
            retry=retry_if_exception(lambda e: backend.is_transient(getattr(e, "orig", e))),
            wait=wait_random_exponential(0.05, 2),
            stop=stop_after_delay(PATIENCE_SECONDS),
            reraise=True,
        )
        self._pid = os.getpid()
        self._local = threading.local()
        self._waiting: deque[_Write] = deque()
        self._waking: set[asyncio.AbstractEventLoop] = set()
        self._turn = threading.Semaphore(backend.writers)
        self._writers = ThreadPoolExecutor(self.backend.writers, "routedesk-write")
        self._readers = ThreadPoolExecutor(READERS, "routedesk-read")

    def _migrate(self, tx: Transaction) -> None:
        self.backend.lock_schema(tx)
        migrate(tx, self.backend.where)

    async def read(self, work: Work[T]) -> T:
        self._follow_fork()
        future = self._readers.submit(self._transact, self.backend.begin_read, work)
        return await asyncio.wrap_future(future)

    async def write(self, work: Work[T], *, is_small: bool = False) -> T:
        """Commit `work`. Once asked for, it is done even if the caller is cancelled."""
        self._follow_fork()
        write = _Write(work, asyncio.get_running_loop(), is_small)
        self._waiting.append(write)
        if not self._keeps_order:
            self._writers.submit(self._write_waiting)
        elif write.loop not in self._waking:
            # All that a loop asks for in one turn go together, as one transaction.
            self._waking.add(write.loop)
            write.loop.call_soon(self._wake, write.loop)
        try:
            await write.done.wait()
        except asyncio.CancelledError:
            if not self._keeps_order:  # What the caller writes to tidy up must not overtake it.
                await write.done.wait()
            raise
        if write.error:
            raise write.error
        return cast(T, write.result)

    def _wake(self, loop: asyncio.AbstractEventLoop) -> None:
        self._waking.discard(loop)
        if self._turn.acquire(blocking=False):
            try:
                self._write_small_ones(loop)
            finally:
                self._turn.release()
        if self._waiting:
            self._writers.submit(self._write_waiting)

    def _write_small_ones(self, loop: asyncio.AbstractEventLoop) -> None:
        """On the loop itself, since handing them to a thread adds 20% to a case's CPU.

        The loop never waits for the database: what fails here is left for the writer's thread.
        """
        while group := self._next_group():
            if all(write.is_small and write.loop is loop for write in group):
                with suppress(Exception):
                    work = partial(_do_all, group)
                    self._attempt(self.backend.begin_write, work, self.backend.never_wait)
                    _announce(group)
                    continue
            self._waiting.extendleft(reversed(group))
            return

    async def scrub(self) -> None:
        """Wipe what traces of deleted rows can be wiped."""
        if sql := self.backend.scrub:
            await asyncio.wrap_future(self._writers.submit(self._transact, sql, lambda tx: None))

    def _follow_fork(self) -> None:
        """A forked process inherits neither threads nor the right to its parent's connections."""
        if self._pid != os.getpid():
            self._inherited = (self.backend, self._local)
            self._start()

    def _write_waiting(self) -> None:
        with self._turn:
            while group := self._next_group():
                self._commit(group)
                for loop in {write.loop for write in group}:
                    with suppress(RuntimeError):  # The loop has closed.
                        loop.call_soon_threadsafe(_announce, [w for w in group if w.loop is loop])

    def _next_group(self) -> list[_Write]:
        group: list[_Write] = []
        with suppress(IndexError):
            while len(group) < (LARGEST_GROUP if self._keeps_order else 1):
                group.append(self._waiting.popleft())
        return group

    def _commit(self, group: list[_Write]) -> None:
        """As one transaction or, if that fails, each alone."""
        try:
            self._transact(self.backend.begin_write, partial(_do_all, group))
        except Exception as error:
            if len(group) == 1:
                group[0].error = error
                return
            for write in group:
                self._commit([write])

    def _transact(self, begin: str, work: Work[T]) -> T:
        where = self.backend.where
        try:
            result: T = self.patiently(self._attempt, begin, work)
        except (DBAPIError, self.backend.engine.dialect.loaded_dbapi.Error) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise StoreError(f"Cannot use the database {where}: {cause}.") from error
        except ValidationError:
            raise DamagedError(f"A record in {where}") from None
        return result

    def _attempt(self, begin: str, work: Work[T], setup: Sequence[str] = ()) -> T:
        """On the calling thread's own connection, which SQLAlchemy replaces if it is lost."""
        if not hasattr(self._local, "tx"):
            connection = self.backend.engine.connect()
            with connection.begin():
                for statement in setup:
                    connection.exec_driver_sql(statement).close()
            self._local.tx = Transaction(connection)
        tx: Transaction = self._local.tx
        with tx.connection.begin():
            tx.connection.exec_driver_sql(begin).close()
            return work(tx)


def _is_current(tx: Transaction) -> bool:
    return inspect(tx.connection).has_table(version.name) and bool(tx.find(version, format=FORMAT))


def _do_all(writes: list[_Write], tx: Transaction) -> None:
    for write in writes:
        write.result = write.work(tx)


def _announce(writes: list[_Write]) -> None:
    for write in writes:
        write.done.set()


def _backend(address: str) -> Backend:
    scheme, is_url, rest = address.partition("://")
    if is_url and scheme == "sqlite":
        address = rest.removeprefix("/")
    elif is_url and scheme.lower().partition("+")[0] in ("postgresql", "postgres"):
        require_extra("postgres", "A PostgreSQL database", "psycopg")
        from threads.store.postgres import Postgres

        return Postgres(f"postgresql://{rest}")
    elif is_url:
        raise InputError(f"A database is a SQLite path or a postgresql:// URL, not {scheme}://.")
    if address in ("", ":memory:"):
        raise InputError("The database must be a file, as threads are durable. Give it a path.")
    return SQLite(Path(address))


class Lease:
    """Its token fences off a holder that was given up for dead and then woke."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._name: str | None = None
        self._token = new_id("lease")
        self._is_dropped = False

    def take(self, tx: Transaction, name: str) -> bool:
        """Take the lease on `name`, unless a living process has it."""
        backend = self.database.backend
        mine = {"process": backend.announce(), "token": self._token}
        while not tx.insert(leases, {"name": name, **mine}):
            for held in tx.find(leases, name=name, lock=True):
                if held["token"] != self._token and backend.is_alive(tx, held["process"]):
                    return False
                tx.delete(leases, name=name)
        self._name, self._is_dropped = name, False
        return True

    def drop(self, tx: Transaction) -> None:
        if self._name is not None:
            tx.delete(leases, name=self._name, token=self._token)
            self._is_dropped = True

    async def release(self) -> None:
        """While this process lives, no other can take what it holds, so an outage only delays."""
        try:
            await self.database.write(self.drop)
        except StoreError:
            again = Retrying(retry=retry_if_exception_type(StoreError), wait=wait_fixed(1))
            threading.Thread(target=again, args=[self._drop_now], daemon=True).start()

    def _drop_now(self) -> None:
        asyncio.run(self.database.write(self.drop))

    async def write(self, work: Work[T]) -> T:
        """Commit `work`, provided that the lease is still ours."""
        if not self.database.backend.leases_lapse:
            return await self.database.write(work, is_small=True)
        tried: list[T] = []

        def fenced(tx: Transaction) -> T:
            if tx.find(leases, name=self._name, token=self._token, lock=True):
                tried.append(work(tx))
            elif not (tried and self._is_dropped):  # Else it dropped it, in a commit unconfirmed.
                raise LeaseLostError(f"Another process has taken over {self._name}.")
            return tried[-1]

        return await self.database.write(fenced)


def is_held(database: Database, tx: Transaction, name: str) -> bool:
    return any(database.backend.is_alive(tx, row["process"]) for row in tx.find(leases, name=name))
