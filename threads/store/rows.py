"""The few statements that the store needs, and with them records to rows and back."""

import base64
import hashlib
from collections.abc import Hashable, Mapping
from importlib import import_module
from typing import Any, Literal

from pydantic import TypeAdapter
from pydantic_core import to_json
from sqlalchemy import ClauseElement, Connection, CursorResult, Executable, Table, bindparam

from threads.errors import DamagedError, NotFoundError
from threads.records import (
    TEAM_KEY,
    Assistant,
    Image,
    Message,
    Part,
    Run,
    RunStatus,
    Step,
    Text,
    Thread,
    Usage,
)
from threads.store import schema

Row = Mapping[str, Any]
_Verb = Literal["select", "lock", "insert", "update", "delete"]

SHARED_FROM = 256
"""A case's text of this many characters or more is stored once, as a blob."""
_RUN_SETUP = {"profile", "options", "metadata", "resources"}
_COUNTED = {"preserve_rowcount": True}
_FIELDS = TypeAdapter(dict[str, Any])


class Transaction:
    """Work inside one open transaction. Keyword filters test columns for equality."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._compiled: dict[Hashable, str] = {}

    def find(self, table: Table, *, lock: bool = False, **where: object) -> list[Row]:
        """Matching rows, oldest first. `lock` holds them against other writers until the end."""
        names = table.columns.keys()
        found = self._run("lock" if lock else "select", table, where, {})
        return [dict(zip(names, row, strict=True)) for row in found.all()]

    def insert(self, table: Table, *rows: Row) -> bool:
        """Add the rows that are not there yet, and say whether any was new."""
        return bool(rows) and self._run("insert", table, {}, *rows).rowcount > 0

    def update(self, table: Table, where: Row, /, **values: object) -> bool:
        return self._run("update", table, where, values).rowcount > 0

    def delete(self, table: Table, **where: object) -> bool:
        return self._run("delete", table, where, {}).rowcount > 0

    def query(self, statement: Executable) -> list[Row]:
        """Run anything richer."""
        result = self.connection.execute(statement)
        return [dict(row) for row in result.mappings()] if result.returns_rows else []

    def _run(self, verb: _Verb, table: Table, where: Row, *rows: Row) -> CursorResult[Any]:
        """As SQL that is compiled once, which saves about 10% of a case's CPU."""
        filters = {f"is_{name}": value for name, value in where.items()}
        values = [{**row, **filters} for row in rows]
        if (key := (verb, table, *values[0])) not in self._compiled:
            statement = self._statement(verb, table, where)
            self._compiled[key] = str(statement.compile(self.connection, column_keys=[*values[0]]))
        return self.connection.exec_driver_sql(self._compiled[key], values, _COUNTED)

    def _statement(self, verb: _Verb, table: Table, where: Row) -> ClauseElement:
        equal = [table.c[name] == bindparam(f"is_{name}") for name in where]
        match verb:
            case "select" | "lock":
                query = table.select().where(*equal).order_by(*table.primary_key)
                return query.with_for_update() if verb == "lock" else query
            case "insert":
                insert = import_module(f"sqlalchemy.dialects.{self.connection.dialect.name}").insert
                statement: ClauseElement = insert(table).inline().on_conflict_do_nothing()
                return statement
            case "update":
                return table.update().where(*equal)
            case "delete":
                return table.delete().where(*equal)


def put_blobs(tx: Transaction, case_id: str, *contents: bytes) -> list[str]:
    """Files and long texts are kept once a case, however many threads hold them."""
    digests = [hashlib.sha256(data).hexdigest() for data in contents]
    pairs = zip(digests, contents, strict=True)
    tx.insert(schema.blobs, *({"case_id": case_id, "digest": d, "data": data} for d, data in pairs))
    return digests


def get_blob(tx: Transaction, case_id: str, digest: str) -> bytes:
    for row in tx.find(schema.blobs, case_id=case_id, digest=digest):
        return bytes(row["data"])
    raise DamagedError(f"A document of {case_id}")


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
        digests = dict(zip(long, put_blobs(tx, case_id, *long.values()), strict=True))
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
    digests = _FIELDS.validate_json(row["blobs"]).items()
    return _with_parts(
        message, {int(i): get_blob(tx, row["case_id"], digest).decode() for i, digest in digests}
    )


def _with_parts(message: Message, values: dict[int, str]) -> Message:
    content = list(message.content)
    for index, value in values.items():
        part = content[index]
        content[index] = part.but(text=value) if isinstance(part, Text) else part.but(url=value)
    return message.but(content=tuple(content))


def messages(tx: Transaction, **where: str) -> list[Message]:
    return [to_message(tx, row) for row in tx.find(schema.messages, lock=False, **where)]


def inline(tx: Transaction, part: Part) -> Part:
    """A part as a model takes it: an uploaded picture goes as a `data:` URL."""
    if not (isinstance(part, Image) and part.file_id):
        return part
    for file in tx.find(schema.files, id=part.file_id):
        data = base64.b64encode(tx.find(schema.file_contents, id=part.file_id)[0]["data"]).decode()
        media_type = _FIELDS.validate_json(file["body"])["media_type"]
        return part.but(url=f"data:{media_type};base64,{data}")
    return Text(text="[An image that has been deleted.]")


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
    return Run.model_validate(
        _FIELDS.validate_json(row["body"]) | _FIELDS.validate_json(row["state"])
    )


def case_runs(tx: Transaction, case_id: str) -> list[Run]:
    threads = thread_ids(tx, case_id)
    return [to_run(row) for id in threads for row in tx.find(schema.runs, thread_id=id)]


def spent(tx: Transaction, case_id: str) -> Usage:
    return sum((run.usage for run in case_runs(tx, case_id)), Usage())


def lock_run(tx: Transaction, run_id: str) -> Run:
    for row in tx.find(schema.runs, id=run_id, lock=True):
        return to_run(row)
    raise NotFoundError("run", run_id)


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
