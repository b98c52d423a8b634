"""The ways that a persona does its job. A flow is an async function from a `Job` to an answer."""

from router.work.flows.group import group
from router.work.flows.route import route
from router.work.flows.sequence import sequence
from router.work.job import Flow

FLOWS: dict[str, Flow] = {"route": route, "sequence": sequence, "group": group}
