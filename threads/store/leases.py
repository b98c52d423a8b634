"""The sole right to work on a case or a run, which ends with its holder's death."""

from typing import TypeVar

from threads.errors import LeaseLostError
from threads.records import new_id
from threads.store.database import Database, Work
from threads.store.schema import leases
from threads.store.transaction import Transaction

T = TypeVar("T")


class Lease:
    """Its token fences off a holder that was given up for dead and then woke."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._name: str | None = None
        self._token = new_id("lease")

    def take(self, tx: Transaction, name: str) -> bool:
        """Take the lease on `name`, unless a living process has it."""
        backend = self.database.backend
        mine = {"process": backend.announce(), "token": self._token}
        while not tx.insert(leases, {"name": name, **mine}):
            for held in tx.find(leases, name=name, lock=True):
                if held["token"] != self._token and backend.is_alive(tx, held["process"]):
                    return False
                tx.delete(leases, name=name)
        self._name = name
        return True

    def drop(self, tx: Transaction) -> None:
        if self._name is not None:
            tx.delete(leases, name=self._name, token=self._token)

    async def release(self) -> None:
        await self.database.write(self.drop)

    async def write(self, work: Work[T]) -> T:
        """Commit `work`, provided that the lease is still ours."""

        def fenced(tx: Transaction) -> T:
            if not tx.find(leases, name=self._name, token=self._token, lock=True):
                raise LeaseLostError(f"Another process has taken over {self._name}.")
            return work(tx)

        return await self.database.write(fenced if self.database.backend.leases_lapse else work)


def is_held(database: Database, tx: Transaction, name: str) -> bool:
    return any(database.backend.is_alive(tx, row["process"]) for row in tx.find(leases, name=name))
