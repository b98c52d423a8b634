"""A case's threads in reading order, with each tool call where it happened."""

from collections.abc import Iterator, Sequence

from analysts.analyst import Aside
from analysts.journal import Journal
from router.cases.records import Report
from threads.records import Image, Message, Role, Step, ToolCall, Usage, Value
from threads.service import CaseThreads


class Line(Value):
    """A message, or one round of tool calls."""

    role: Role
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    whole: bool = True
    at: int
    run_id: str | None = None
    usage: Usage = Usage()


class Transcript(Value):
    thread_id: str
    path: tuple[str, ...]
    """Names, from the entry persona down to the one whose thread this is."""
    part: str | None = None
    """Set on a thread that holds one part of a long file."""
    lines: tuple[Line, ...]


async def transcripts(threads: CaseThreads, journal: Journal) -> list[Transcript]:
    paths: dict[str, tuple[str, ...]] = {}
    owners: dict[str, tuple[tuple[str, ...], str | None]] = {}
    for report in journal.all(Report):
        path = paths[report.key] = (*paths.get(report.parent or "", ()), report.analyst)
        owners[report.thread_id] = (path, None)
        for aside in journal.all(Aside):
            above, _, part = aside.key.rpartition("/")
            if above == report.key:
                owners[aside.thread_id] = (path, part)
    return [
        Transcript(
            thread_id=id,
            path=path,
            part=part,
            lines=tuple(_lines(await threads.messages(id), await threads.steps(id))),
        )
        for id, (path, part) in owners.items()
        if id
    ]


def _lines(messages: Sequence[Message], steps: Sequence[Step]) -> Iterator[Line]:
    """Steps are in order too, so each message follows the calls that come before its own step."""
    position = {step.message_id: index for index, step in enumerate(steps)}
    shown = 0
    for message in messages:
        index = position.get(message.id)
        if index is not None:
            yield from _calls(steps[shown:index])
            shown = index + 1
        pictures = "\n(picture)" * sum(isinstance(part, Image) for part in message.content)
        yield Line(
            role=message.role,
            text=message.text + pictures,
            whole=message.status == "completed",
            at=message.created_at,
            run_id=message.run_id,
            usage=Usage() if index is None else steps[index].usage,
        )
    yield from _calls(steps[shown:])


def _calls(steps: Sequence[Step]) -> Iterator[Line]:
    for step in (step for step in steps if step.calls):
        yield Line(
            role="assistant",
            calls=step.calls,
            whole=step.status == "completed",
            at=step.created_at,
            run_id=step.run_id,
            usage=step.usage,
        )
