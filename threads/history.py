"""Turns a thread's messages and steps into the conversation that a model is sent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from threads.providers.base import Request, Turn
from threads.providers.tokens import request_tokens, turn_tokens
from threads.records import Message, Part, Run, Step, Text, ToolUse
from threads.store import files, rows
from threads.store.transaction import Transaction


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


def load(tx: Transaction, run: Run) -> History:
    messages = {m.id: m for m in rows.messages(tx, thread_id=run.thread_id)}
    by_run: dict[str, list[Step]] = {}
    steps = rows.steps(tx, thread_id=run.thread_id)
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
        return tuple(files.inline(tx, part) for part in message.content)
    return (Text(text=message.text),) if len(message.content) > 1 else message.content


def fit(request: Request, history: History, room: int) -> tuple[Request, int]:
    """Fill the request with history as its truncation setting allows, and count its tokens.

    `auto` drops messages from the middle: the first and the newest matter most.
    """
    truncation = request.options.truncation
    groups = list(history.earlier[-truncation:] if isinstance(truncation, int) else history.earlier)
    sizes = [sum(map(turn_tokens, group)) for group in groups]
    tokens = request_tokens(replace(request, turns=history.own)) + sum(sizes)
    if truncation == "auto":
        dropped = set()
        for index in [*range(1, len(groups) - 1), 0][: max(len(groups) - 1, 0)]:
            if tokens <= room:
                break
            tokens -= sizes[index]
            dropped.add(index)
        groups = [group for index, group in enumerate(groups) if index not in dropped]
    turns = tuple(turn for group in groups for turn in group) + history.own
    return replace(request, turns=turns), tokens
