"""The sole right to work on a case or a run, which ends with its holder's death."""

import asyncio
import threading
import time
from contextlib import suppress
from typing import TypeVar

from threads.errors import LeaseLostError, StoreError
from threads.records import new_id
from threads.store.database import Database, Work, Write
from threads.store.schema import leases
from threads.store.transaction import Transaction

T = TypeVar("T")


class Lease:
    """Its token fences off a holder that was given up for dead and then woke."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._name: str | None = None
        self._token = new_id("lease")
        self._is_dropped = False
        self._behind: list[Write] = []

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
            threading.Thread(target=self._release_later, daemon=True).start()

    def _release_later(self) -> None:
        while True:
            time.sleep(1)
            with suppress(StoreError):
                return asyncio.run(self.database.write(self.drop))

    async def write(self, work: Work[T]) -> T:
        """Commit `work`, provided that the lease is still ours."""
        if not self.database.backend.leases_lapse:
            return await self.database.write(self._after_those_behind(work))
        tried: list[T] = []

        def fenced(tx: Transaction) -> T:
            if tx.find(leases, name=self._name, token=self._token, lock=True):
                tried.append(work(tx))
            elif not (tried and self._is_dropped):  # Else it dropped it, in a commit unconfirmed.
                raise LeaseLostError(f"Another process has taken over {self._name}.")
            return tried[-1]

        return await self.database.write(fenced)

    async def write_behind(self, work: Work[object]) -> None:
        """Commit `work` before any later write, which fails if it did. It may not wait for that."""
        if self.database.keeps_order and not self.database.backend.leases_lapse:
            self._behind.append(self.database.queue(self._after_those_behind(work)))
        else:
            await self.write(work)

    def _after_those_behind(self, work: Work[T]) -> Work[T]:
        self._behind[:] = [each for each in self._behind if each.error or not each.done.is_set()]
        if not (earlier := tuple(self._behind)):
            return work

        def checked(tx: Transaction) -> T:
            if error := next((each.error for each in earlier if each.error), None):
                raise error
            return work(tx)

        return checked


def is_held(database: Database, tx: Transaction, name: str) -> bool:
    return any(database.backend.is_alive(tx, row["process"]) for row in tx.find(leases, name=name))
