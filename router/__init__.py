"""Many assistants on one case: routers, flows, stored cases, batches and evaluation."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from analysts.casework import Shortfall as Shortfall
    from analysts.findings.cited import Cited as Cited
    from analysts.findings.instances import UnknownValueError as UnknownValueError
    from router.archive import Cases as Cases
    from router.batch import Limits as Limits
    from router.batch import estimate_batch as estimate_batch
    from router.batch import estimate_batch_async as estimate_batch_async
    from router.batch import run_batch as run_batch
    from router.batch import run_batch_async as run_batch_async
    from router.batch.worker import Worker as Worker
    from router.evaluation import evaluate as evaluate
    from router.evaluation import evaluate_async as evaluate_async
    from router.results import Result as Result
    from router.router import Router as Router
    from router.work.flows.route import route as route
    from router.work.job import Declined as Declined
    from router.work.job import Job as Job
    from threads.prices import Price as Price

# Loaded on first use, so that `routedesk --help` need not import the library.
_HOMES = {
    "router.router": ("Router",),
    "router.results": ("Result",),
    "analysts.findings.cited": ("Cited",),
    "analysts.findings.instances": ("UnknownValueError",),
    "threads.prices": ("Price",),
    "router.archive": ("Cases",),
    "router.work.job": ("Job", "Declined", "Shortfall"),
    "router.work.flows.route": ("route",),
    "router.evaluation": ("evaluate", "evaluate_async"),
    "router.batch": (
        "Limits",
        "estimate_batch",
        "estimate_batch_async",
        "run_batch",
        "run_batch_async",
    ),
    "router.batch.worker": ("Worker",),
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(home), name)
    raise AttributeError(f"module 'router' has no attribute {name!r}")
