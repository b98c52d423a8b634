"""A case's threads in reading order, with each tool call where it happened."""

from collections.abc import Callable, Iterator, Sequence

from analysts.dialogue import Aside
from analysts.journal import Journal
from router.cases.records import Report
from threads.records import Assistant, Image, Message, Role, Step, ToolCall, Usage, Value
from threads.service import CaseThreads

_Namer = Callable[[str | None], str]


class Line(Value):
    """A message, or one round of tool calls."""

    role: Role
    speaker: str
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
    continues: bool = False
    """Set on a main thread that takes over from an earlier one."""
    lines: tuple[Line, ...]

    @property
    def title(self) -> str:
        name = " > ".join((*self.path, *filter(None, [self.part])))
        main = f"Main thread ({name})" + ", continued" * self.continues
        return main if len(self.path) == 1 and not self.part else name


async def transcripts(
    threads: CaseThreads, journal: Journal, assistants: Sequence[Assistant]
) -> list[Transcript]:
    """A group's members share their router's thread, so `assistants` tells who spoke."""
    names = {assistant.id: assistant.name for assistant in assistants if assistant.name}
    paths: dict[str, tuple[str, ...]] = {}
    owners: dict[str, tuple[tuple[str, ...], str | None]] = {}
    for report in journal.all(Report):
        path = paths[report.key] = (*paths.get(report.parent or "", ()), report.analyst)
        owners.setdefault(report.thread_id, (path, None))
        for aside in journal.all(Aside):
            if aside.position.parent == report.position:
                owners[aside.thread_id] = (path, aside.position.steps[-1])

    mains = [id for id, (path, part) in owners.items() if id and len(path) == 1 and not part]

    async def read(id: str, path: tuple[str, ...], part: str | None) -> Transcript:
        messages, steps = await threads.messages(id), await threads.steps(id)
        lines = _lines(messages, steps, lambda assistant: names.get(assistant or "", path[-1]))
        continues = id in mains[1:]
        return Transcript(
            thread_id=id, path=path, part=part, continues=continues, lines=tuple(lines)
        )

    return [await read(id, *owner) for id, owner in owners.items() if id]


def _lines(messages: Sequence[Message], steps: Sequence[Step], name: _Namer) -> Iterator[Line]:
    """Steps are in order too, so each message follows the calls that come before its own step."""
    position = {step.message_id: index for index, step in enumerate(steps)}
    shown = 0
    for message in messages:
        index = position.get(message.id)
        if index is not None:
            yield from _calls(steps[shown:index], name)
            shown = index + 1
        pictures = "\n(picture)" * sum(isinstance(part, Image) for part in message.content)
        yield Line(
            role=message.role,
            speaker="user" if message.role == "user" else name(message.assistant_id),
            text=message.text + pictures,
            whole=message.status == "completed",
            at=message.created_at,
            run_id=message.run_id,
            usage=Usage() if index is None else steps[index].usage,
        )
    yield from _calls(steps[shown:], name)


def _calls(steps: Sequence[Step], name: _Namer) -> Iterator[Line]:
    for step in (step for step in steps if step.calls):
        yield Line(
            role="assistant",
            speaker=name(step.assistant_id),
            calls=step.calls,
            whole=step.status == "completed",
            at=step.created_at,
            run_id=step.run_id,
            usage=step.usage,
        )
