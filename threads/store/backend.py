"""What differs between the databases that the store runs on."""

from collections.abc import Sequence
from typing import Protocol

from sqlalchemy import Engine

from threads.store.rows import Transaction


class Backend(Protocol):
    where: str
    """The database, for messages. It holds no password."""
    engine: Engine
    """In autocommit mode: `Database` begins each transaction with one of the statements below."""
    writers: int
    """How many transactions may write at once."""
    begin_write: str
    begin_read: str
    never_wait: Sequence[str]
    """SQL after which a connection fails rather than wait, if the database is a local one."""
    scrub: str | None
    """SQL that wipes the traces of deleted rows, outside any transaction."""
    leases_lapse: bool
    """Whether a living process can lose a lease, so that each write must check it."""

    def announce(self) -> str:
        """This process's id. From now on, others can tell whether it is alive."""

    def is_alive(self, tx: Transaction, process: str) -> bool: ...

    def lock_schema(self, tx: Transaction) -> None:
        """Keep other processes from migrating until this transaction ends."""

    def is_transient(self, error: BaseException) -> bool:
        """Whether a transaction that failed so is worth trying again on a new connection."""
