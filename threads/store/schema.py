"""The tables. Columns hold what is searched by; `body` holds the rest of a record as JSON.

`seq` orders rows by insertion, since timestamps are whole seconds. A change here needs a
migration in `migrations.py`.
"""

from typing import Any

from sqlalchemy import (
    DDL,
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    event,
)

metadata = MetaData()


def _seq() -> Column[int]:
    # SQLite counts up by itself only in a column declared INTEGER.
    return Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _text(name: str, **options: Any) -> Column[str]:
    return Column(name, Text, nullable=False, **options)


def _number(name: str, **options: Any) -> Column[int]:
    return Column(name, BigInteger, nullable=False, **options)


def _records(name: str, *columns: Column[Any] | Index) -> Table:
    return Table(name, metadata, _seq(), _text("id", unique=True), *columns, _text("body"))


def _bytes(name: str) -> Table:
    data = Column("data", LargeBinary, nullable=False)
    return Table(name, metadata, _text("id", primary_key=True), data)


version = Table("routedesk_version", metadata, Column("format", Integer, nullable=False))

assistants = _records("assistants", Column("team", Text, index=True))

threads = _records("threads", Column("case_id", Text, index=True))

messages = _records(
    "messages",
    _text("thread_id", index=True),
    Column("run_id", Text),
    Column("case_id", Text),
    Column("blobs", Text, comment="JSON: the digest of each part that is kept in `blobs`"),
)

runs = _records(
    "runs",
    _text("thread_id", index=True),
    _text("status", index=True),
    _text("state", comment="JSON: the few fields that change as the run goes on"),
    Column("expires_at", BigInteger),
)

steps = _records("steps", _text("thread_id", index=True), _text("run_id"))

files = _records("files", _text("purpose"), Column("expires_at", BigInteger, index=True))

file_contents = _bytes("file_contents")

file_texts = _bytes("file_texts")

vector_stores = _records("vector_stores")

vector_store_files = Table(
    "vector_store_files",
    metadata,
    _seq(),
    _text("id", index=True),
    _text("store_id"),
    Column("batch_id", Text),
    _text("status", index=True),
    _number("size"),
    _text("body"),
    UniqueConstraint("store_id", "id"),
)

file_batches = _records("file_batches", _text("store_id", index=True))

places = Table(
    "places",
    metadata,
    _text("name", primary_key=True),
    _number("seq", comment="Where a deleted record stood in its list"),
)

leases = Table(
    "leases",
    metadata,
    _text("name", primary_key=True),
    _text("process"),
    _text("token"),
)

processes = Table(
    "processes",
    metadata,
    _text("id", primary_key=True),
    Column("heard_at", Double, nullable=False),
)

cases = _records(
    "cases",
    Column("key", Text, unique=True),
    _text("fingerprint", index=True),
    _text("team"),
    _text("title"),
    _text("status", index=True),
    _number("created_at"),
    Column("result", Text),
)

# What lists show and search. A case's own row is too wide to scan, so this one is kept beside it.
listings = Table(
    "listings",
    metadata,
    _seq(),
    _text("id", unique=True),
    Column("key", Text),
    _text("team"),
    _text("status"),
    _text("stage"),
    _number("created_at"),
    _number("changed_at"),
    Column("assignee", Text),
    Column("decision", Text),
    Column("decided_by", Text),
    Column("decided_at", BigInteger),
    Column("conditions", Integer, nullable=False, comment="How many are open"),
    _number("tokens"),
    Column("cost", Double),
    _text("name"),
    Column("renamed", Text, comment="The name that a person gave it after it began"),
    Column("corrected", Text, comment="The fields that people corrected, with spaces between"),
    _text("search"),
)
listings_by_stage = Index(
    "ix_listings_stage", listings.c.stage, listings.c.status, listings.c.assignee, listings.c.team
)

# A request to whoever drives a case, who alone may write to it.
cancellations = _records("cancellations")

# What stays of a signed case that was deleted.
deletions = _records("deletions", Column("key", Text, index=True), _number("at"))

documents = Table("documents", metadata, _seq(), _text("case_id", index=True), _text("body"))

blobs = Table(
    "blobs",
    metadata,
    _text("case_id", primary_key=True),
    _text("digest", primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

journal = Table(
    "journal",
    metadata,
    _seq(),
    _text("case_id"),
    Column("position", Integer, nullable=False),
    _text("kind"),
    _text("key"),
    _text("body"),
    UniqueConstraint("case_id", "position"),
)

users = _records("users")

# Of a session's or a token's secret, only a digest is kept.
sessions = Table(
    "sessions",
    metadata,
    _text("digest", primary_key=True),
    _text("user_id", index=True, comment="Empty for the holder of the server's key"),
    _text("name", comment="The name that the key's holder last typed"),
    _number("expires_at"),
)

tokens = _records("tokens", _text("digest", unique=True), _text("user_id"))

failed_tries = Table(
    "failed_tries",
    metadata,
    _text("id", primary_key=True),
    Column("count", Integer, nullable=False),
    _number("last_at"),
    _number("expires_at", index=True),
)

unsent_forms = _records("unsent_forms", _text("browser"), _number("expires_at"))

audit_log = Table(
    "audit_log",
    metadata,
    _seq(),
    _number("at"),
    _text("by", index=True),
    _text("via"),
    _text("address"),
    _text("act"),
    _text("case_id", index=True),
    _text("detail"),
)


# It has a row while changes of status are to be queued. The address is never stored.
webhook = Table("webhook", metadata, Column("id", Integer, primary_key=True))

outbox = _records(
    "webhook_outbox",
    _text("case_id", index=True),
    Column("attempts", Integer, nullable=False),
    Column("due_at", BigInteger, index=True, comment="Null once it has been given up"),
    Column("error", Text),
)

# The cases that /api has promised to finish.
accepted = Table(
    "accepted_cases",
    metadata,
    _text("case_id", primary_key=True),
    Column("resumes", Integer, nullable=False),
)

# What a batch hands to its workers. Its progress is in no table: that follows from its cases.
batches = Table(
    "batches",
    metadata,
    _text("id", primary_key=True),
    _number("created_at"),
    Column("order", LargeBinary, nullable=False, comment="JSON: the team, its setup and limits"),
)

ledgers = Table(
    "batch_ledgers",
    metadata,
    _text("id", primary_key=True),
    _text("body"),
)

sent_inputs = Table(
    "batch_parcels",
    metadata,
    _text("key", primary_key=True, comment="That of the case which it will become"),
    _number("created_at"),
    Column("data", LargeBinary, nullable=False),
)

# A sent input ends in the transaction that makes its case, so deleting a case leaves no copy.
_HAND_OVER = """
CREATE FUNCTION routedesk_hand_over() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN DELETE FROM batch_parcels WHERE key = NEW.key; RETURN NULL; END $$;
CREATE TRIGGER hand_over AFTER INSERT ON cases FOR EACH ROW WHEN (NEW.key IS NOT NULL)
EXECUTE FUNCTION routedesk_hand_over()"""
_trigger = DDL(_HAND_OVER)  # type: ignore[no-untyped-call]
event.listen(metadata, "after_create", _trigger.execute_if(dialect="postgresql"))
