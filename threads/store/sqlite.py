"""SQLite: one file, shared by the processes of one machine."""

import sqlite3
import weakref
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import NullPool, create_engine

from threads.errors import InputError
from threads.records import new_id
from threads.store.rows import Transaction

BUSY_SECONDS = 10


class SQLite:
    writers = 1
    begin_write = "BEGIN IMMEDIATE"
    begin_read = "BEGIN"
    never_wait: Sequence[str] = ("PRAGMA busy_timeout = 0", "PRAGMA wal_autocheckpoint = 0")
    scrub: str | None = "PRAGMA wal_checkpoint(TRUNCATE)"
    leases_lapse = False

    def __init__(self, path: Path) -> None:
        self._path = path.expanduser().resolve()
        self.where = str(self._path)
        self._locks = Path(f"{self._path}-locks")
        self._process: str | None = None
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._path.exists():
                self._path.touch(mode=0o600)
        except OSError as error:
            raise InputError(
                f"Cannot create the database {self.where}: {error.strerror}. "
                "Choose another place with --database."
            ) from None
        self.engine = create_engine(
            "sqlite://",
            creator=self._connect,
            poolclass=NullPool,
            paramstyle="named",
            hide_parameters=True,
            isolation_level="AUTOCOMMIT",
        )

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, timeout=BUSY_SECONDS, check_same_thread=False)
        connection.execute("PRAGMA journal_mode = WAL")
        # A commit survives the death of the process. A power cut may undo the last few, whole.
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA secure_delete = ON")
        return connection

    def announce(self) -> str:
        """Hold a file lock, which the system frees the moment that this process dies."""
        if self._process is None:
            self._locks.mkdir(mode=0o700, exist_ok=True)
            for left in self._locks.iterdir():
                self._is_held(left.name)
            process = new_id("process")
            lock = FileLock(self._locks / process, thread_local=False)
            lock.acquire()
            weakref.finalize(self, _withdraw, lock)
            self._process = process
        return self._process

    def is_alive(self, tx: Transaction, process: str) -> bool:
        return process == self._process or self._is_held(process)

    def _is_held(self, process: str) -> bool:
        """Test a process's lock, and clear it away if the process is gone."""
        lock = FileLock(self._locks / process)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return True
        _withdraw(lock)
        return False

    def lock_schema(self, tx: Transaction) -> None:
        """`BEGIN IMMEDIATE` has already locked the whole file."""

    def is_transient(self, error: BaseException) -> bool:
        return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def _withdraw(lock: FileLock) -> None:
    lock.release()
    Path(lock.lock_file).unlink(missing_ok=True)
