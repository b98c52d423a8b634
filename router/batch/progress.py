"""How far a batch has come."""

from collections import Counter
from dataclasses import dataclass, field

from router.batch.ledger import Stop
from router.batch.work import FELL_SHORT, RowStatus


@dataclass
class Progress:
    """Reported as the batch goes, and returned at its end. Earlier runs' work is included."""

    cases: int
    statuses: Counter[RowStatus] = field(default_factory=Counter)
    """How many cases have each status."""
    kept: int = 0
    """How many needed no work in this run."""
    tokens: int = 0
    cost: float | None = None
    """Known at the end, given prices."""
    problems: Counter[str] = field(default_factory=Counter)
    """Known at the end: how many cases have each first problem."""
    workers: int | None = None
    """How many are alive, on PostgreSQL."""
    stopped: Stop | None = None

    @property
    def done(self) -> int:
        return self.cases - self.statuses["unfinished"]

    @property
    def failures(self) -> int:
        return sum(count for status, count in self.statuses.items() if status in FELL_SHORT)

    @property
    def ok(self) -> bool:
        return self.done == self.cases and not self.failures
