"""Once there are accounts, what a command does to a case goes into the audit log too."""

import click

from router.accounts import Accounts, Actor, AuditLog
from threads.store.database import Database


def log_act(act: str, *case_ids: str, detail: str = "") -> None:
    """Under the command's `--by`, if it has one, and in its `--database`."""
    given = click.get_current_context().params
    database = Database(given["database"])
    if Accounts(database).users():
        by = given.get("by") or Actor.here().name
        for case_id in case_ids:
            AuditLog(database).add(by, act, via="command", case=case_id, detail=detail)
