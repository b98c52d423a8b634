"""The ways that a persona does its job. A flow is an async function from a `Job` to an answer."""

from router.flows.group import group
from router.flows.route import route
from router.flows.sequence import sequence
from router.job import Flow

FLOWS: dict[str, Flow] = {"route": route, "sequence": sequence, "group": group}
