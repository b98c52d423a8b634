"""Plans that outlive their case, in a SQLite file of their own."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Annotated

from pydantic import Field

from analysts.tools.context import ToolContext, ToolError
from analysts.tools.output import clip

# Ids are never reused, so a deletion that is repeated after a crash cannot hit a newer plan.
_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS plans (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    title TEXT NOT NULL,
    plan TEXT NOT NULL,
    stored TEXT NOT NULL DEFAULT CURRENT_DATE,
    UNIQUE (title, plan)
)
"""


def store_plan(
    context: ToolContext,
    title: Annotated[str, Field(min_length=1, max_length=200)],
    plan: Annotated[str, Field(min_length=1, max_length=15_000)],
) -> str:
    """Store a plan for later cases.

    Args:
        title: A few words that name the plan.
        plan: Its full text.
    """
    with _plans(context) as plans:
        row = (title, plan)
        plans.execute("INSERT OR IGNORE INTO plans (title, plan) VALUES (?, ?)", row)
        (id,) = plans.execute("SELECT id FROM plans WHERE title = ? AND plan = ?", row).fetchone()
    return f"Stored as plan {id}."


def list_plans(context: ToolContext, containing: str = "") -> str:
    """List the stored plans with their ids, newest first.

    Args:
        containing: Only plans whose title or text holds these words.
    """
    with _plans(context) as plans:
        found = [
            f"Plan {id}: {title} (stored {stored})\n{plan}"
            for id, title, plan, stored in plans.execute("SELECT * FROM plans ORDER BY id DESC")
            if containing.casefold() in f"{title}\n{plan}".casefold()
        ]
    return clip("\n\n".join(found)) or "No stored plan was found."


def delete_plan(context: ToolContext, id: Annotated[int, Field(ge=1, le=10**9)]) -> str:
    """Delete a stored plan.

    Args:
        id: The plan's id, as list_plans shows it.
    """
    with _plans(context) as plans:
        if not plans.execute("DELETE FROM plans WHERE id = ?", (id,)).rowcount:
            raise ToolError(f"There is no plan {id}. list_plans shows those that exist.")
    return f"Deleted plan {id}."


@contextmanager
def _plans(context: ToolContext) -> Iterator[sqlite3.Connection]:
    path = context.data_folder / "plans.db"
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
        with closing(sqlite3.connect(path, timeout=30)) as connection, connection:
            connection.executescript(_SCHEMA)
            yield connection
    except (OSError, sqlite3.Error) as error:
        raise ToolError(f"The plans in {path} cannot be used: {error}.") from None
