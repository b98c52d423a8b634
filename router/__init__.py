"""Many assistants on one case: routers, flows, stored cases, batches and evaluation."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from analysts.casework import Shortfall
    from analysts.findings.cited import Cited
    from analysts.findings.instances import UnknownValueError
    from router.archive import Cases
    from router.batch import (
        Limits,
        estimate_batch,
        estimate_batch_async,
        run_batch,
        run_batch_async,
    )
    from router.batch.worker import Worker
    from router.evaluation import evaluate, evaluate_async
    from router.results import Result
    from router.router import Router
    from router.work.flows.route import route
    from router.work.job import Declined, Job
    from threads.prices import Price

__all__ = [
    "Cases",
    "Cited",
    "Declined",
    "Job",
    "Limits",
    "Price",
    "Result",
    "Router",
    "Shortfall",
    "UnknownValueError",
    "Worker",
    "estimate_batch",
    "estimate_batch_async",
    "evaluate",
    "evaluate_async",
    "route",
    "run_batch",
    "run_batch_async",
]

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


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(home), name)
    raise AttributeError(f"module 'router' has no attribute {name!r}")
