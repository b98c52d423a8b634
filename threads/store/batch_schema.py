"""What a batch hands to its workers. Its progress is in no table: that follows from its cases."""

from sqlalchemy import DDL, BigInteger, Column, LargeBinary, Table, Text, event

from threads.store.schema import metadata

batches = Table(
    "batches",
    metadata,
    Column("id", Text, primary_key=True),
    Column("created_at", BigInteger, nullable=False),
    Column("order", LargeBinary, nullable=False, comment="JSON: the team, its setup and limits"),
)

ledgers = Table(
    "batch_ledgers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("body", Text, nullable=False),
)

parcels = Table(
    "batch_parcels",
    metadata,
    Column("key", Text, primary_key=True, comment="That of the case which it will become"),
    Column("created_at", BigInteger, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

# A parcel ends in the very transaction that makes its case, so that deleting a case leaves no copy.
_HAND_OVER = """
CREATE FUNCTION routedesk_hand_over() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN DELETE FROM batch_parcels WHERE key = NEW.key; RETURN NULL; END $$;
CREATE TRIGGER hand_over AFTER INSERT ON cases FOR EACH ROW WHEN (NEW.key IS NOT NULL)
EXECUTE FUNCTION routedesk_hand_over()"""
_trigger = DDL(_HAND_OVER)  # type: ignore[no-untyped-call]
event.listen(metadata, "after_create", _trigger.execute_if(dialect="postgresql"))
