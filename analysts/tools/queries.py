"""The queries that a case has run, kept so that a reader can hold its answer against them."""

from analysts.tools.context import ToolContext
from threads.records import Value, digest

QUERY = "routedesk:query:"
"""Starts the name of each in the case's state."""


class Query(Value):
    """A statement that ran, and its rows as the database gave them."""

    sql: str
    columns: list[str]
    rows: list[list[str]]
    is_cut: bool
    """The database had more rows than these."""

    async def keep(self, context: ToolContext) -> None:
        await context.state.set(QUERY + digest(self), self.model_dump())
