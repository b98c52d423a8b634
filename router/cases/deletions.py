"""What stays of a case that was signed and then deleted: who did each, and when. No content."""

from pydantic import Field, computed_field

from router.results import Decision
from threads.records import Value, now
from threads.store import schema
from threads.store.rows import Transaction


class Deletion(Value):
    case_id: str
    key: str | None
    team: str
    decision: Decision
    """Its last sign-off, whether or not that still stood."""
    signed_by: str
    signed_at: int
    by: str | None
    at: int = Field(default_factory=now)
    reason: str

    @computed_field  # type: ignore[prop-decorator]
    @property
    def display(self) -> str:
        why = f": {self.reason}" if self.reason else ", and gave no reason."
        signed = f"which {self.signed_by} had {self.decision}"
        return f"{self.by or 'Someone'} deleted {self.case_id}, {signed}{why}"


def listed_deletion(tx: Transaction, case_id: str, by: str | None, reason: str) -> Deletion | None:
    """From its listing, for a case that is too damaged to tell."""
    for row in (row for row in tx.find(schema.listings, id=case_id) if row["decision"]):
        signed = {
            "decision": row["decision"],
            "signed_by": row["decided_by"],
            "signed_at": row["decided_at"],
        }
        return Deletion(
            case_id=case_id, key=row["key"], team=row["team"], by=by, reason=reason, **signed
        )
    return None


def keep(tx: Transaction, deletion: Deletion) -> None:
    row = {"id": deletion.case_id, "key": deletion.key, "at": deletion.at}
    tx.insert(schema.deletions, row | {"body": deletion.model_dump_json()})


def deletions(tx: Transaction, name: str | None = None) -> list[Deletion]:
    """The newest first: all, or those with this id or key."""
    if name and not name.isprintable():
        return []
    table = schema.deletions
    rows = tx.find(table, id=name) or tx.find(table, key=name) if name else tx.find(table)
    return [Deletion.model_validate_json(row["body"]) for row in reversed(rows)]
