"""How a run moves between its states, and what it reads of its thread for the next model call.

Each function is one transaction's work. Clients of the Assistants API match on these messages.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from threads.errors import ConflictError
from threads.providers.models import Turn
from threads.records import ACTIVE, Message, Part, Run, Step, Text, ToolUse, now
from threads.store import rows, schema
from threads.store.rows import Transaction


def post(tx: Transaction, messages: list[Message], case_id: str | None = None) -> None:
    """Add messages to their thread, unless they are there already."""
    if not messages:
        return
    thread_id = messages[0].thread_id
    active = active_run(tx, thread_id)
    if tx.find(schema.messages, id=messages[0].id):
        return
    if active:
        raise ConflictError(f"Can't add messages to {thread_id} while a run {active.id} is active.")
    rows.add_messages(tx, messages, case_id)


def create(tx: Transaction, run: Run, made: Sequence[Message | Step] = ()) -> Run:
    """Add a run to a thread that the caller holds, with any steps that code has made for it.

    If it is there already it is returned, to go on with the model that is asked for now.
    """
    found = tx.find(schema.runs, thread_id=run.thread_id)
    for stored in (rows.to_run(row) for row in found if row["id"] == run.id):
        if stored.status in ACTIVE and stored.profile.model != run.profile.model:
            stored = stored.but(profile=stored.profile.but(model=run.profile.model))
            tx.update(schema.runs, {"id": run.id}, body=rows.run_setup(stored))
        return stored
    for active in (row for row in found if row["status"] in ACTIVE):
        raise ConflictError(f"Thread {run.thread_id} already has an active run {active['id']}.")
    rows.add_run(tx, run)
    add(tx, made)
    return run


def active_run(tx: Transaction, thread_id: str) -> Run | None:
    """Lock the thread, and find the run that holds it."""
    rows.lock_thread(tx, thread_id)
    found = tx.find(schema.runs, thread_id=thread_id)
    return next((rows.to_run(row) for row in found if row["status"] in ACTIVE), None)


def begin(tx: Transaction, run: Run) -> Run:
    """Take up a run that is queued, or that a dead process left in progress."""
    begun = run.but(status="in_progress", started_at=run.started_at or now())
    if run.status in ("queued", "in_progress") and rows.move_run(tx, begun, was=run.status):
        return begun
    return _settle(tx, rows.lock_run(tx, run.id))


def record(tx: Transaction, run: Run, made: Sequence[Message | Step]) -> Run:
    """Store what a model call made, and the state that it leaves the run in.

    If the run was stopped meanwhile, the reply is dropped, but what it cost is still counted.
    """
    if rows.move_run(tx, run, was="in_progress"):
        add(tx, made)
        return run
    stopped = rows.lock_run(tx, run.id).but(usage=run.usage)
    rows.move_run(tx, stopped, was=stopped.status)
    return _settle(tx, stopped)


def submit(
    tx: Transaction, run: Run, outputs: Mapping[str, str], then: Literal["queued", "in_progress"]
) -> tuple[Run, Step]:
    """Give a locked run the outputs that it waits for."""
    if run.status != "requires_action":
        raise ConflictError(f'Runs in status "{run.status}" do not accept tool outputs.')
    expected = [call.id for call in run.pending]
    if set(outputs) != set(expected):
        raise ConflictError(f"Expected tool outputs for call_ids {expected}, got {list(outputs)}")
    step = rows.steps(tx, thread_id=run.thread_id, run_id=run.id)[-1]
    calls = tuple(call.but(output=outputs.get(call.id, call.output)) for call in step.calls)
    step = step.but(calls=calls, status="completed", ended_at=now())
    rows.update_step(tx, step)
    moved = run.but(status=then, pending=())
    rows.move_run(tx, moved, was=run.status)
    return moved, step


def cancel(tx: Transaction, run: Run) -> Run:
    """Ask a locked run to stop. Its driver ends it, but one that only waits has no driver."""
    if run.status not in ("queued", "in_progress", "requires_action"):
        raise ConflictError(f"Cannot cancel run with status '{run.status}'.")
    cancelling = run.but(status="cancelling", pending=())
    if run.status == "requires_action":
        end(tx, run, "cancelled")
    else:
        rows.move_run(tx, cancelling, was=run.status)
    return cancelling


def expire(tx: Transaction, run: Run) -> None:
    """End a locked run if it is active and its time is up."""
    if run.status in ACTIVE and run.expires_at is not None and run.expires_at <= now():
        end(tx, run, "cancelled" if run.status == "cancelling" else "expired")


def end(tx: Transaction, run: Run, status: Literal["cancelled", "expired"]) -> Run:
    """End a locked, active run where it stands."""
    for step in rows.steps(tx, thread_id=run.thread_id, run_id=run.id):
        if step.status == "in_progress":
            rows.update_step(tx, step.but(status=status, ended_at=now()))
    ended = run.but(status=status, pending=(), ended_at=now())
    rows.move_run(tx, ended, was=run.status)
    return ended


def _settle(tx: Transaction, run: Run) -> Run:
    return end(tx, run, "cancelled") if run.status == "cancelling" else run


def add(tx: Transaction, made: Sequence[Message | Step]) -> None:
    for item in made:
        if isinstance(item, Message):
            rows.add_messages(tx, [item])
        else:
            rows.add_step(tx, item)


@dataclass(frozen=True)
class History:
    earlier: tuple[tuple[Turn, ...], ...]
    """One group for each earlier message: the calls that led to it, then the message itself."""
    own: tuple[Turn, ...]
    """What the current run has done so far."""
    uses: tuple[ToolUse, ...] = ()
    """What hosted tools have done anywhere on the thread."""

    @property
    def own_uses(self) -> int:
        calls = {call.id for turn in self.own for call in turn.calls}
        return sum(use.call_id in calls for use in self.uses)


def take_up(tx: Transaction, run: Run) -> tuple[Run, History]:
    """Mark a run as in progress, and read what its next model call needs."""
    begun = begin(tx, run)
    return begun, history(tx, begun)


def history(tx: Transaction, run: Run) -> History:
    where = {"thread_id": run.thread_id}
    return history_of(tx, run, rows.messages(tx, **where), rows.steps(tx, **where))


def history_of(tx: Transaction, run: Run, said: list[Message], steps: list[Step]) -> History:
    messages = {message.id: message for message in said}
    by_run: dict[str, list[Step]] = {}
    for step in _replayable(steps, run.assistant_id):
        by_run.setdefault(step.run_id, []).append(step)
    own = tuple(_turns(by_run.pop(run.id, []), messages))
    replayed = {run.id, *by_run}
    earlier: list[tuple[Turn, ...]] = []
    for message in messages.values():
        if message.run_id not in replayed:
            earlier.append((Turn(message.role, _parts(tx, message)),))
        elif message.run_id in by_run:
            earlier.append(tuple(_turns(by_run.pop(message.run_id), messages)))
    return History(tuple(earlier), own, tuple(use for step in steps for use in step.uses))


def _replayable(steps: Sequence[Step], assistant_id: str) -> list[Step]:
    """This assistant's finished steps. A call that a later run took over stands only there."""
    finished = [s for s in steps if s.assistant_id == assistant_id and s.status == "completed"]
    latest = {call.id: step.id for step in finished for call in step.calls}
    return [step for step in finished if all(latest[call.id] == step.id for call in step.calls)]


def _turns(steps: Sequence[Step], messages: dict[str, Message]) -> Iterator[Turn]:
    """A message and the calls after it came from one reply, so they make one turn."""
    said = None
    for step in steps:
        if step.calls:
            yield Turn("assistant", said.content if said else (), step.calls, step.native)
            said = None
        elif step.message_id in messages:
            said = Turn("assistant", messages[step.message_id].content, native=step.native)
    if said:
        yield said


def _parts(tx: Transaction, message: Message) -> tuple[Part, ...]:
    """Not every server takes a list of parts, so text alone goes as one."""
    if not all(isinstance(part, Text) for part in message.content):
        return tuple(rows.inline(tx, part) for part in message.content)
    return (Text(text=message.text),) if len(message.content) > 1 else message.content
