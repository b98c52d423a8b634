"""Many assistants on one case: routers, flows, stored cases, batches and evaluation."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from router.cases.archive import Cases
    from router.job import Declined, Job
    from router.results import Result
    from router.router import Router

__all__ = ["Cases", "Declined", "Job", "Result", "Router"]

# Loaded on first use, so that `routedesk --help` need not import the library.
_HOMES = {
    "Cases": "cases.archive",
    "Declined": "job",
    "Job": "job",
    "Result": "results",
    "Router": "router",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'router' has no attribute {name!r}")
    return getattr(import_module(f"router.{_HOMES[name]}"), name)
