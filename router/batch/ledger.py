"""What all the cases of a batch share: what has been spent, and when the next call may start."""

import time
from collections.abc import Callable
from typing import Literal, Protocol, TypeVar

from pydantic import BaseModel, Field

from router.batch.limits import Amount, Limits
from threads.store.database import Database
from threads.store.rows import Transaction
from threads.store.schema import ledgers

T = TypeVar("T")
Stop = Literal["cap", "interrupted", "unanswered"]

FIRST_GAP = 0.05
LONGEST_GAP = 10.0
EASING = 0.9
"""Each call that starts shortens the gap by this factor."""
SHORTEST_PAUSE = 1.0
LONGEST_PAUSE = 120.0
MOST_UNANSWERED = 20
"""After this many cases in a row, the fault is the key's, the quota's or the server's."""


class Account(BaseModel):
    """Times are in seconds on the ledger's own clock."""

    spent: Amount = Amount()
    reserved: dict[str, Amount] = Field(default_factory=dict)
    """By case, for its calls in flight. A dead worker's share ends when its case is taken over."""
    longest_reply: int = 1000
    stopped: Stop | None = None
    next_request_at: float = 0
    next_tokens_at: float = 0
    paused_until: float = 0
    gap: float = 0
    """The least time between two calls, since a server last answered 429."""
    unanswered: int = 0
    """How many cases in a row have fallen short because a model did not answer."""

    def reserve(self, case: str, least: Amount, most: Amount, limits: Limits) -> bool:
        """Make room under the cap for one call, unless those in flight may need it."""
        if (self.spent + least).passes(limits):
            self.stopped = self.stopped or "cap"
        if self.stopped or sum(self.reserved.values(), self.spent + least).passes(limits):
            return False
        self.reserved[case] = self.reserved.get(case, Amount()) + most
        return True

    def count_case(self, *, unanswered: bool) -> None:
        self.unanswered = self.unanswered + 1 if unanswered else 0
        if self.unanswered >= MOST_UNANSWERED:
            self.stopped = self.stopped or "unanswered"

    def book(self, now: float, tokens: int, limits: Limits) -> float:
        """Give a call the next turn, and say how long it is until then. Turns are evenly spaced."""
        start = max(now, self.next_request_at, self.next_tokens_at, self.paused_until)
        if gap := max(
            self.gap, 60 / limits.requests_per_minute if limits.requests_per_minute else 0
        ):
            self.next_request_at = start + gap
        if limits.tokens_per_minute:
            self.next_tokens_at = start + tokens * 60 / limits.tokens_per_minute
        self.gap = self.gap * EASING if self.gap > FIRST_GAP / 10 else 0
        return start - now

    def slow_down(self, now: float, retry_after: float | None) -> None:
        """The calls that were in flight together are refused together, and count as one."""
        if now >= self.paused_until:
            self.gap = min(max(self.gap * 2, FIRST_GAP), LONGEST_GAP)
        pause = max(SHORTEST_PAUSE, self.gap) if retry_after is None else retry_after
        self.paused_until = max(self.paused_until, now + min(max(pause, self.gap), LONGEST_PAUSE))


Change = Callable[[Account, float], T]


def release(case: str, account: Account, now: float) -> Stop | None:
    """Free what a case has reserved, and say whether the batch has stopped."""
    account.reserved.pop(case, None)
    return account.stopped


class Ledger(Protocol):
    async def apply(self, change: Change[T]) -> T:
        """Change the account, given the time, while nobody else does."""


class MemoryLedger:
    def __init__(self, account: Account) -> None:
        self._account = account

    async def apply(self, change: Change[T]) -> T:
        return change(self._account, time.monotonic())


class SharedLedger:
    """One row in PostgreSQL, on the server's clock. It is locked only to be changed."""

    def __init__(self, database: Database, batch: str) -> None:
        self._database = database
        self._batch = batch

    async def apply(self, change: Change[T]) -> T:
        def work(tx: Transaction, lock: bool = False) -> T:
            rows = tx.find(ledgers, id=self._batch, lock=lock)
            before = rows[0]["body"] if rows else Account(stopped="interrupted").model_dump_json()
            clock = tx.connection.exec_driver_sql("SELECT extract(epoch FROM clock_timestamp())")
            account = Account.model_validate_json(before)
            result = change(account, float(clock.scalar_one()))
            if (after := account.model_dump_json()) != before:
                if not lock:
                    return work(tx, lock=True)
                tx.update(ledgers, {"id": self._batch}, body=after)
            return result

        return await self._database.write(work)
