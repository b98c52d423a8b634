"""Prints what a case's tools made and found."""

from router.cli.screen import say, table, text
from router.results import Result

_ROWS = 20


def print_made(result: Result) -> None:
    for query in result.queries:
        say(text("Query: ", "bold"), query.sql)
        table(query.columns, query.rows[:_ROWS], indent=2)
        if len(query.rows) > _ROWS or not query.rows:
            count = f"Over {len(query.rows)}" if query.is_cut else len(query.rows)
            see = f" To see more: routedesk show {result.case_id} --json" * bool(query.rows)
            say(text(f"  {count} rows.{see}", "dim"))
        say()
    if result.files:
        rows = ((f.name, f"{f.size:,}", f"{f.persona}, with {f.tool}") for f in result.files)
        table(("File", "Bytes", "Made by"), rows, right=(1,))
        say(text(f"To save: routedesk show {result.case_id} --save FOLDER", "dim"), "\n")
