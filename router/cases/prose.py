"""Gathers what an answer may rest on from its case, and keeps what the prose check said of it."""

from collections.abc import Iterator
from typing import ClassVar

from analysts.casework import Question, Stated
from analysts.journal import Journal, Work
from analysts.loop import ToolOutput
from router.cases.records import Report


class Unfounded(Work):
    """The flags on one answer, under its report's key."""

    kind: ClassVar[str] = "unfounded"
    flags: tuple[str, ...]
    binding: bool
    """Whether they count towards the case's status, as they do in a team that has checks."""


def said_in(journal: Journal, key: str) -> Iterator[str]:
    """What people and tools have said, and the other answers that were not themselves flagged."""
    for report in journal.all(Report):
        if report.parent is None:
            yield report.task
        flagged = journal.get(Unfounded, report.key)
        if report.key != key and report.status != "superseded" and not (flagged and flagged.flags):
            yield report.answer
    yield from (question.answer or "" for question in journal.all(Question))
    yield from (str(stated.value) for stated in journal.all(Stated))
    yield from (output.text for output in journal.all(ToolOutput) if not output.failed)
