"""What a batch's cases share, its spending and its pace, and the meter that holds each to them."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, Protocol, TypeVar

from pydantic import BaseModel, Field

from router.batch.limits import Amount, Limits, Prices
from threads.errors import RoutedeskError, ServiceError, log
from threads.records import Usage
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
POLL_SECONDS = 0.1
LONGEST_SLEEP = 2.0
"""A waiting call looks up this often, in case the batch has stopped."""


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


class Stopped(RoutedeskError):
    """The batch has stopped. The case stays as it is, for the next run."""


class Throttled(RoutedeskError):
    """Waiting is using up the case's time. It is put down, and taken up with a fresh clock."""


class BatchMeter:
    def __init__(self, ledger: Ledger, limits: Limits, prices: Prices, case: str) -> None:
        self._ledger = ledger
        self._limits = limits
        self._prices = prices
        self._case = case
        self._patience = 0.0
        self._calls: deque[tuple[int, Amount]] = deque()
        """Each call in flight: its estimated input, and what is reserved for it."""
        self._turns: list[float] = []
        """Those that were booked when the case was put down."""
        self._entries: set[asyncio.Task[Any]] = set()
        self._unanswered: dict[str, bool] = {}
        """By model: whether its last call failed, for a cause other than the input."""

    async def begin(self, patience: float) -> None:
        """Before the case is taken up. From now, it may wait this many seconds in all."""
        if self._turns:
            await self._sleep_until(max(self._turns))
        self._patience = patience
        if await self._ledger.apply(partial(release, self._case)):
            raise Stopped

    async def end(self) -> None:
        self._calls.clear()
        await asyncio.gather(*self._entries, return_exceptions=True)
        if self._limits.has_cap:
            await self._ledger.apply(partial(release, self._case))

    async def count_case(self, *, fell_short: bool) -> None:
        if self._unanswered:
            unanswered = fell_short and any(self._unanswered.values())
            await self._ledger.apply(lambda account, now: account.count_case(unanswered=unanswered))

    async def admit(self, model: str, tokens: int) -> None:
        await asyncio.gather(*self._entries)
        await self._take_turn(tokens)
        reserved = await self._reserve(model, tokens) if self._limits.has_cap else Amount()
        self._calls.append((tokens, reserved))

    def spend(self, model: str, usage: Usage) -> None:
        self._unanswered[model] = False
        estimate, reserved = self._calls.popleft() if self._calls else (0, Amount())
        spent, rate = self._prices.amount(model, usage), self._limits.tokens_per_minute

        def settle(account: Account, now: float) -> None:
            if rate and (unforeseen := usage.tokens - estimate) > 0:
                account.next_tokens_at = max(account.next_tokens_at, now) + unforeseen * 60 / rate
            elif rate and usage.tokens:
                account.next_tokens_at += unforeseen * 60 / rate
            account.spent += spent
            account.longest_reply = max(account.longest_reply, usage.output_tokens)
            if held := account.reserved.get(self._case):
                account.reserved[self._case] = held + Amount(-reserved.tokens, -reserved.cost)

        if rate or self._limits.has_cap:
            self._enter(settle)

    def falter(self, model: str, error: ServiceError) -> None:
        self.spend(model, Usage())
        self._unanswered[model] = error.code != "invalid_prompt"
        if error.code == "rate_limit_exceeded" and error.retryable:
            log.info("%s is over its rate limit, so the batch slows down.", model)
            self._enter(lambda account, now: account.slow_down(now, error.retry_after))

    async def _take_turn(self, tokens: int) -> None:
        def book(account: Account, now: float) -> float | None:
            return None if account.stopped else account.book(now, tokens, self._limits)

        if self._turns:
            self._turns.pop()
            return
        while True:
            if (wait := await self._ledger.apply(book)) is None:
                raise Stopped
            if not wait:
                return
            self._patience -= wait
            if self._patience < 0:
                self._turns.append(time.monotonic() + wait)
                raise Throttled
            if await self._sleep_until(time.monotonic() + wait):
                return

    async def _sleep_until(self, due: float) -> bool:
        """Whether the turn still stands, which it does unless the batch is now paused."""
        while True:
            await asyncio.sleep(min(due - time.monotonic(), LONGEST_SLEEP))
            stopped, paused = await self._ledger.apply(
                lambda account, now: (account.stopped, account.paused_until > now + POLL_SECONDS)
            )
            if stopped:
                raise Stopped
            if time.monotonic() >= due:
                return not paused

    async def _reserve(self, model: str, tokens: int) -> Amount:
        least = self._prices.amount(model, Usage(input_tokens=tokens))

        def reserve(account: Account, now: float) -> tuple[Amount | None, bool]:
            most = least + self._prices.amount(model, Usage(output_tokens=account.longest_reply))
            fits = account.reserve(self._case, least, most, self._limits)
            return most if fits else None, bool(account.stopped)

        while True:
            reserved, is_stopped = await self._ledger.apply(reserve)
            if reserved:
                return reserved
            self._patience -= POLL_SECONDS
            if is_stopped or self._patience < -POLL_SECONDS:
                raise Stopped if is_stopped else Throttled
            await asyncio.sleep(POLL_SECONDS)

    def _enter(self, change: Change[None]) -> None:
        """The engine does not wait to be heard, so this case's next call or its end does."""
        task = asyncio.create_task(self._ledger.apply(change))
        self._entries.add(task)
        task.add_done_callback(self._entries.discard)
