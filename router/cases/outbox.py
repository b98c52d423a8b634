"""Each change of a case's status, queued for the webhook in the transaction that makes it.

So it is told whichever process made it, and however that process ends. The store comes here only
once a server has been started with a webhook on this database.
"""

from datetime import UTC, datetime
from typing import Literal

from pydantic import ValidationError
from sqlalchemy import select

from router.cases.records import Case
from router.results import Decision, Recommendation, Result, SignOff, Status
from threads.records import Value, new_id
from threads.store.rows import Transaction
from threads.store.schema import cases, outbox


class StatusChange(Value):
    """It holds nothing from the documents. Get the case for that."""

    case_id: str
    key: str | None
    team: str
    status: Status | Literal["deleted"]
    previous_status: Status | None
    """Null for a new case. The same as `status` if only the decision or recommendation changed."""
    decision: Decision | None = None
    recommendation: Recommendation | None = None
    revision: int | None = None


class Notice(Value):
    type: Literal["case.status_changed"] = "case.status_changed"
    timestamp: datetime
    data: StatusChange


class _Judged(Value):
    recommendation: Recommendation | None = None
    sign_off: SignOff | None = None


def note_new(tx: Transaction, case: Case) -> None:
    about = {"case_id": case.id, "key": case.key, "team": case.team}
    _queue(tx, StatusChange(**about, status=case.status, previous_status=None))


def note_change(tx: Transaction, case: Case, result: Result | None) -> None:
    """Before the case's row is written, since that says how the case stood."""
    if not (stood := _standing(tx, case.id)):
        return
    stands = stood.but(status=case.status, decision=None, recommendation=None)
    if result:
        decision = result.sign_off.decision if result.sign_off else None
        stands = stands.but(decision=decision, recommendation=result.recommendation)
    if stands.status != stood.status or (result and stands != stood):
        _queue(tx, stands.but(revision=result.revision if result else None))


def note_deletion(tx: Transaction, case_id: str) -> None:
    if stood := _standing(tx, case_id):
        _queue(tx, stood.but(status="deleted", decision=None, recommendation=None))


def _standing(tx: Transaction, case_id: str) -> StatusChange | None:
    columns = (cases.c.key, cases.c.team, cases.c.status, cases.c.result)
    for row in tx.query(select(*columns).where(cases.c.id == case_id)):
        try:
            judged = _Judged.model_validate_json(row["result"] or "{}")
        except ValidationError:  # A damaged case can still be deleted.
            judged = _Judged()
        return StatusChange(
            **{name: row[name] for name in ("key", "team", "status")},
            case_id=case_id,
            previous_status=row["status"],
            decision=judged.sign_off.decision if judged.sign_off else None,
            recommendation=judged.recommendation,
        )
    return None


def _queue(tx: Transaction, change: StatusChange) -> None:
    body = Notice(timestamp=datetime.now(UTC), data=change).model_dump_json()
    row = {"id": new_id("msg"), "case_id": change.case_id, "attempts": 0, "due_at": 0}
    tx.insert(outbox, row | {"body": body})
