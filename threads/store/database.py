"""Runs transactions off the event loop, for callers on any thread and any loop."""

import asyncio
import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import platformdirs
from sqlalchemy.exc import DBAPIError
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random_exponential

from threads.errors import InputError, StoreError, require_extra
from threads.store import batch_schema  # noqa: F401  Its tables are made with the rest.
from threads.store.backend import Backend
from threads.store.migrations import migrate
from threads.store.sqlite import SQLite
from threads.store.transaction import Transaction

T = TypeVar("T")
Work = Callable[[Transaction], T]
"""It may be run again after a rollback or a lost commit, so it must be safe to repeat."""

PATIENCE_SECONDS = 60
"""How long a busy or restarting database is waited for."""
LARGEST_GROUP = 64
READERS = 4


def data_folder() -> Path:
    return platformdirs.user_data_path("routedesk", appauthor=False)


class Database:
    """A SQLite path or a PostgreSQL URL; by default ROUTEDESK_DATABASE, or the user's own file."""

    def __init__(self, address: str | Path | None = None) -> None:
        self.address = str(
            address or os.environ.get("ROUTEDESK_DATABASE") or data_folder() / "routedesk.db"
        )
        self._start()
        try:
            self._transact(self.backend.begin_write, self._migrate)
        except StoreError as error:
            raise InputError(f"{error} Check --database or ROUTEDESK_DATABASE.") from None
        finally:
            self._disconnect()

    @property
    def folder(self) -> Path:
        """Where tools keep files that outlive a case: beside a SQLite file, or the user's own."""
        return data_folder() if "://" in self.backend.where else Path(self.backend.where).parent

    def _start(self) -> None:
        self.backend = _backend(self.address)
        self._pid = os.getpid()
        self._local = threading.local()
        self._waiting: deque[tuple[Work[Any], Future[Any]]] = deque()
        self._writers = ThreadPoolExecutor(self.backend.writers, "routedesk-write")
        self._readers = ThreadPoolExecutor(READERS, "routedesk-read")

    def _migrate(self, tx: Transaction) -> None:
        self.backend.lock_schema(tx)
        migrate(tx, self.backend.where)

    async def read(self, work: Work[T]) -> T:
        self._follow_fork()
        future = self._readers.submit(self._transact, self.backend.begin_read, work)
        return await asyncio.wrap_future(future)

    async def write(self, work: Work[T]) -> T:
        """Commit `work`. Once asked for, it is done even if the caller is cancelled."""
        self._follow_fork()
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        self._waiting.append((work, future))
        self._writers.submit(self._write_waiting)
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            if self.backend.writers > 1:  # Or what the caller writes to tidy up could overtake it.
                with suppress(Exception):
                    await asyncio.wrap_future(future)
            raise

    async def scrub(self) -> None:
        await asyncio.wrap_future(self._writers.submit(lambda: self.backend.scrub(self._tx())))

    def _follow_fork(self) -> None:
        """A forked process inherits neither threads nor the right to its parent's connections."""
        if self._pid != os.getpid():
            self._inherited = (self.backend, self._local)
            self._start()

    def _write_waiting(self) -> None:
        """A lone writer commits all that waits as one group. If that fails, each goes alone."""
        group: list[tuple[Work[Any], Future[Any]]] = []
        with suppress(IndexError):
            while len(group) < (LARGEST_GROUP if self.backend.writers == 1 else 1):
                group.append(self._waiting.popleft())
        begin = self.backend.begin_write
        if len(group) > 1:
            with suppress(Exception):
                results = self._transact(begin, lambda tx: [work(tx) for work, _ in group])
                for (_, future), result in zip(group, results, strict=True):
                    future.set_result(result)
                return
        for work, future in group:
            try:
                future.set_result(self._transact(begin, work))
            except Exception as error:
                future.set_exception(error)

    def _transact(self, begin: str, work: Work[T]) -> T:
        try:
            try:
                return self._attempt(begin, work)
            except Exception as error:
                if not self._is_passing(error):
                    raise
            result: T = Retrying(
                retry=retry_if_exception(self._is_passing),
                wait=wait_random_exponential(0.05, 2),
                stop=stop_after_delay(PATIENCE_SECONDS),
                reraise=True,
            )(self._attempt, begin, work)
            return result
        except (DBAPIError, self.backend.engine.dialect.loaded_dbapi.Error) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise StoreError(f"Cannot use the database {self.backend.where}: {cause}.") from error

    def _attempt(self, begin: str, work: Work[T]) -> T:
        tx = self._tx()
        try:
            tx.cursor.execute(begin)
            result = work(tx)
            tx.cursor.execute("COMMIT")
        except BaseException:
            try:
                tx.cursor.execute("ROLLBACK")
            except Exception:
                self._disconnect()
            raise
        return result

    def _is_passing(self, error: BaseException) -> bool:
        cause = getattr(error, "orig", error)
        return isinstance(cause, Exception) and self.backend.is_passing(cause)

    def _tx(self) -> Transaction:
        """The calling thread's own connection."""
        tx: Transaction | None = getattr(self._local, "tx", None)
        if tx is None:
            tx = self._local.tx = Transaction(self.backend.engine.connect())
        return tx

    def _disconnect(self) -> None:
        if tx := self._local.__dict__.pop("tx", None):
            tx.connection.invalidate()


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
