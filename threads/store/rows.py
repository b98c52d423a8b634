"""Assistants, threads, messages, runs and steps, to rows and back."""

from pydantic_core import from_json, to_json
from sqlalchemy import select

from threads.errors import NotFoundError
from threads.records import (
    ACTIVE,
    Assistant,
    Message,
    Run,
    RunStatus,
    Step,
    Text,
    Thread,
    Usage,
    now,
)
from threads.store import blobs, schema
from threads.store.transaction import Row, Transaction

TEAM_KEY = "routedesk_team"
"""The metadata key that marks an assistant as made from one of our personas."""
SHARED_FROM = 256
"""A case's text of this many characters or more is stored once, as a blob."""
_RUN_SETUP = {"profile", "options", "metadata", "resources"}


def save_assistant(tx: Transaction, assistant: Assistant) -> None:
    team = assistant.metadata.get(TEAM_KEY)
    values = {"team": team and team.replace("\0", "\ufffd"), "body": assistant.model_dump_json()}
    if not tx.insert(schema.assistants, {"id": assistant.id, **values}):
        tx.update(schema.assistants, {"id": assistant.id}, **values)


def team_assistants(tx: Transaction, team: str) -> list[Assistant]:
    return [Assistant.model_validate_json(r["body"]) for r in tx.find(schema.assistants, team=team)]


def add_thread(tx: Transaction, thread: Thread) -> bool:
    row = {"id": thread.id, "case_id": thread.case_id, "body": thread.model_dump_json()}
    return tx.insert(schema.threads, row)


def thread_ids(tx: Transaction, case_id: str) -> list[str]:
    return [row["id"] for row in tx.find(schema.threads, case_id=case_id)]


def lock_thread(tx: Transaction, thread_id: str) -> None:
    if not tx.find(schema.threads, id=thread_id, lock=True):
        raise NotFoundError("thread", thread_id)


def delete_thread(tx: Transaction, thread_id: str) -> None:
    tx.delete(schema.threads, id=thread_id)
    for table in (schema.runs, schema.steps, schema.messages):
        tx.delete(table, thread_id=thread_id)


def add_messages(tx: Transaction, messages: list[Message], case_id: str | None = None) -> None:
    tx.insert(schema.messages, *(_message_row(tx, message, case_id) for message in messages))


def _message_row(tx: Transaction, message: Message, case_id: str | None) -> Row:
    """In a case, the long parts of a message marked `shared` are kept as blobs."""
    digests = None
    if case_id and "shared" in message.metadata:
        values = [p.text if isinstance(p, Text) else p.url for p in message.content]
        long = {i: value.encode() for i, value in enumerate(values) if len(value) >= SHARED_FROM}
        digests = dict(zip(long, blobs.put(tx, case_id, *long.values()), strict=True))
        message = _with_parts(message, dict.fromkeys(long, ""))
    return {
        "id": message.id,
        "thread_id": message.thread_id,
        "run_id": message.run_id,
        "case_id": case_id,
        "blobs": to_json(digests).decode() if digests else None,
        "body": message.model_dump_json(exclude_none=True),
    }


def to_message(tx: Transaction, row: Row) -> Message:
    message = Message.model_validate_json(row["body"])
    if not row["blobs"]:
        return message
    digests = from_json(row["blobs"]).items()
    return _with_parts(
        message, {int(i): blobs.get(tx, row["case_id"], digest).decode() for i, digest in digests}
    )


def _with_parts(message: Message, values: dict[int, str]) -> Message:
    content = list(message.content)
    for index, value in values.items():
        part = content[index]
        content[index] = part.but(text=value) if isinstance(part, Text) else part.but(url=value)
    return message.but(content=tuple(content))


def messages(tx: Transaction, **where: str) -> list[Message]:
    return [to_message(tx, row) for row in tx.find(schema.messages, lock=False, **where)]


def add_run(tx: Transaction, run: Run) -> None:
    fixed = {"id": run.id, "thread_id": run.thread_id, "expires_at": run.expires_at}
    tx.insert(schema.runs, {**fixed, "body": run_setup(run), **_state(run)})


def run_setup(run: Run) -> str:
    return run.model_dump_json(include=_RUN_SETUP, exclude_none=True)


def move_run(tx: Transaction, run: Run, was: RunStatus) -> bool:
    """Store the run's new state, unless someone else has moved it on from `was`."""
    return tx.update(schema.runs, {"id": run.id, "status": was}, **_state(run))


def _state(run: Run) -> Row:
    state = run.model_dump_json(exclude=_RUN_SETUP, exclude_none=True)
    return {"status": run.status, "state": state}


def to_run(row: Row) -> Run:
    return Run.model_validate(from_json(row["body"]) | from_json(row["state"]))


def spent(tx: Transaction, case_id: str) -> Usage:
    runs = (row for id in thread_ids(tx, case_id) for row in tx.find(schema.runs, thread_id=id))
    return sum((to_run(row).usage for row in runs), Usage())


def lock_run(tx: Transaction, run_id: str) -> Run:
    for row in tx.find(schema.runs, id=run_id, lock=True):
        return to_run(row)
    raise NotFoundError("run", run_id)


def unsettled_runs(tx: Transaction) -> list[Row]:
    """The id, status and expiry of each run outside a case that needs driving or expiring."""
    run, thread = schema.runs.c, schema.threads.c
    query = select(run.id, run.status, run.expires_at).where(
        run.status.in_(ACTIVE),
        run.expires_at.is_not(None),
        (run.status != "requires_action") | (run.expires_at <= now()),
        select(thread.id).where(thread.id == run.thread_id, thread.case_id.is_(None)).exists(),
    )
    return tx.query(query)


def add_step(tx: Transaction, step: Step) -> None:
    body = step.model_dump_json()
    tx.insert(
        schema.steps,
        {"id": step.id, "thread_id": step.thread_id, "run_id": step.run_id, "body": body},
    )


def update_step(tx: Transaction, step: Step) -> None:
    tx.update(schema.steps, {"id": step.id}, body=step.model_dump_json())


def steps(tx: Transaction, **where: str) -> list[Step]:
    found = tx.find(schema.steps, lock=False, **where)
    return [Step.model_validate_json(row["body"]) for row in found]
