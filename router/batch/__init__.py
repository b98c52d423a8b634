"""Many cases at once: in this process on SQLite, or queued to workers on PostgreSQL.

Each case is stored under a key made from its input and its team. So a batch keeps no state of its
own: whatever has no finished case under its key is what is left to do.
"""

from router.batch.estimate import Estimate, estimate_batch, estimate_batch_async
from router.batch.limits import Limits
from router.batch.run import Progress, run_batch, run_batch_async

__all__ = [
    "Estimate",
    "Limits",
    "Progress",
    "estimate_batch",
    "estimate_batch_async",
    "run_batch",
    "run_batch_async",
]
