"""Hashes passwords with Argon2id, and slows down whoever guesses them."""

import asyncio
import hashlib
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING

from threads.errors import InputError, require_extra
from threads.records import now
from threads.store.rows import Transaction
from threads.store.schema import failed_tries

if TYPE_CHECKING:
    from argon2 import PasswordHasher

SHORTEST, LONGEST = 8, 1000
FIRST_WAIT, LONGEST_WAIT = 5, 900

# Each hash takes 64 MB, so a flood of tries must queue.
_hashing = ThreadPoolExecutor(2, "routedesk-password")


class SlowDownError(InputError):
    def __init__(self, seconds: int) -> None:
        wait = f"{seconds} seconds" if seconds < 120 else f"{ceil(seconds / 60)} minutes"
        super().__init__(f"There have been too many failed tries. Try again in {wait}.")
        self.seconds = seconds


async def hashed(password: str) -> str:
    if not SHORTEST <= len(password) <= LONGEST:
        raise InputError(f"A password has {SHORTEST} to {LONGEST:,} characters.")
    return await asyncio.wrap_future(_hashing.submit(_hasher().hash, _normal(password)))


async def is_right(password: str, stored: str | None) -> bool:
    """It takes as long with nothing stored, so that the time does not tell who has an account."""
    return await asyncio.wrap_future(_hashing.submit(_verify, _normal(password), stored))


def _verify(password: bytes, stored: str | None) -> bool:
    hasher = _hasher()
    from argon2.exceptions import InvalidHashError, VerificationError

    if stored is None:
        hasher.hash(password)
        return False
    try:
        return hasher.verify(stored, password)
    except (VerificationError, InvalidHashError):
        return False


def _hasher() -> "PasswordHasher":
    require_extra("server", "A password", "argon2")
    from argon2 import PasswordHasher

    return PasswordHasher()


def _normal(password: str) -> bytes:
    """Keyboards differ in how they encode one accented letter."""
    return unicodedata.normalize("NFKC", password).encode(errors="replace")


@dataclass(frozen=True)
class _Count:
    id: str
    free: int
    """After this many failures, each one doubles the wait."""
    seconds: int
    """How long after its first failure it starts afresh."""


class Tries:
    """Counts by name and address first, so that one stranger cannot soon lock a user out."""

    def __init__(self, user_id: str, address: str) -> None:
        self._name = _name_digest(user_id)
        self._own = _Count(f"{self._name} {address}", 5, 86_400)
        self._shared = (_Count(self._name, 50, 86_400), _Count(f"from {address}", 100, 3600))

    def begin(self, tx: Transaction) -> None:
        """A try counts as failed before it is checked, so that tries sent at once all count."""
        at = now()
        for count in (*self._shared, self._own):
            fresh = {"count": 0, "last_at": at, "expires_at": at + count.seconds}
            while not (rows := tx.find(failed_tries, id=count.id, lock=True)):
                tx.insert(failed_tries, {"id": count.id, **fresh})
            row = rows[0] if rows[0]["expires_at"] > at else fresh
            if (over := row["count"] - count.free) >= 0:
                left = row["last_at"] + min(FIRST_WAIT * 2**over, LONGEST_WAIT) - at
                if left > 0:
                    raise SlowDownError(max(left, 2))
            values = {"count": row["count"] + 1, "last_at": at, "expires_at": row["expires_at"]}
            tx.update(failed_tries, {"id": count.id}, **values)

    def succeed(self, tx: Transaction) -> None:
        for count in self._shared:
            mine = (failed_tries.c.id == count.id) & (failed_tries.c.count > 0)
            tx.query(failed_tries.update().where(mine).values(count=failed_tries.c.count - 1))
        tx.delete(failed_tries, id=self._own.id)


def forgive(tx: Transaction, user_id: str) -> None:
    tx.query(failed_tries.delete().where(failed_tries.c.id.startswith(_name_digest(user_id))))


def _name_digest(user_id: str) -> str:
    """People type their passwords where the name goes. It is too short to confirm a guess."""
    return hashlib.sha256(user_id.encode()).hexdigest()[:6]
