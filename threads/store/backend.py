"""What differs between the databases that the store runs on."""

from typing import Protocol

from sqlalchemy import Engine

from threads.store.rows import Transaction


class Backend(Protocol):
    where: str
    """The database, for messages. It holds no password."""
    engine: Engine
    """In autocommit mode: `Database` begins and ends transactions itself."""
    writers: int
    """How many transactions may write at once."""
    begin_write: str
    begin_read: str
    leases_lapse: bool
    """Whether a living process can lose a lease, so that each write must check it."""

    def announce(self) -> str:
        """This process's id. From now on, others can tell whether it is alive."""

    def is_alive(self, tx: Transaction, process: str) -> bool: ...

    def lock_schema(self, tx: Transaction) -> None:
        """Keep other processes from migrating until this transaction ends."""

    def is_transient(self, error: Exception) -> bool:
        """Whether a transaction that failed so is worth trying again on a new connection."""

    def scrub(self, tx: Transaction) -> None:
        """Outside a transaction, wipe what traces of deleted rows can be wiped."""
