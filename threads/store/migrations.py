"""Brings a database to the current format, in one transaction."""

from collections.abc import Callable

from sqlalchemy import inspect

from threads.errors import InputError
from threads.store import schema
from threads.store.rows import Transaction


def _allow_records(tx: Transaction) -> None:
    """Format 2 adds records, word boxes and new keys inside stored bodies, each with a default.

    So no row changes. The new number keeps an older routedesk from showing a case without them.
    """


def _add_accounts_and_listings(tx: Transaction) -> None:
    """New tables, and a case's name inside its stored body, with a default.

    A listing is worked out from a case's result, so the first list of cases fills those in.
    """
    accounts = (schema.users, schema.sessions, schema.tokens, schema.failed_tries)
    for table in (schema.listings, *accounts, schema.unsent_forms, schema.audit_log):
        table.create(tx.connection)


def _add_webhook_and_costs(tx: Transaction) -> None:
    """New tables and, inside stored bodies, costs and what a team's functions have returned.

    A call that was stored without a cost reads as one of unknown cost.
    """
    for table in (schema.webhook, schema.outbox, schema.accepted):
        table.create(tx.connection)


def _let_cases_live_on(tx: Transaction) -> None:
    """New tables, and journal entries for late documents, rechecks, waivers and the like."""
    for table in (schema.cancellations, schema.deletions):
        table.create(tx.connection)


def _allow_second_signers(tx: Transaction) -> None:
    """First approvals, which older code would take as final, and an index for the queue."""
    schema.listings_by_stage.create(tx.connection, checkfirst=True)


def _keep_made_files(tx: Transaction) -> None:
    """Journal entries and blobs for the files that tools make, and keys for them in messages and
    steps, each with a default. So no row changes."""


def _keep_questions_apart(tx: Transaction) -> None:
    """Inside stored bodies, each with a default: the turn of what a question's tools leave, and a
    sign-off's reasons and how its signer was known. Cancelled cases leave the queue."""
    tx.update(schema.listings, {"status": "cancelled", "stage": "to_review"}, stage="done")


MIGRATIONS: tuple[Callable[[Transaction], None], ...] = (
    _allow_records,
    _add_accounts_and_listings,
    _add_webhook_and_costs,
    _let_cases_live_on,
    _allow_second_signers,
    _keep_made_files,
    _keep_questions_apart,
)
"""The first takes format 1 to format 2, and so on. Add to the end; never edit a released one."""

FORMAT = 1 + len(MIGRATIONS)


def migrate(tx: Transaction, where: str) -> None:
    tables = set(inspect(tx.connection).get_table_names())
    if schema.version.name not in tables:
        if taken := sorted(tables & set(schema.metadata.tables)):
            raise InputError(
                f"The database {where} belongs to another program: it has a table `{taken[0]}`. "
                "Give routedesk a database of its own with --database."
            )
        schema.metadata.create_all(tx.connection, checkfirst=False)
        tx.insert(schema.version, {"format": FORMAT})
        return
    found = tx.find(schema.version)[0]["format"]
    if found > FORMAT:
        raise InputError(
            f"The database {where} has format {found}, and this routedesk knows formats up to "
            f"{FORMAT}. Upgrade routedesk to open it."
        )
    for reached, migration in enumerate(MIGRATIONS[found - 1 :], found + 1):
        migration(tx)
        tx.update(schema.version, {}, format=reached)
