"""A case's turns: its first answer, each late document, and each follow-up question."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from analysts.casework import Question
from analysts.journal import Journal
from analysts.position import Position
from analysts.reading.gathered import Found, Packet, Recorded
from router.cases.acts import DEEDS, Changed, Rechecked, Waived
from router.cases.records import FollowUp, Recommended, Report, Returns, Reviewed, Rules
from router.results import Result
from threads.errors import ConflictError

_CHANGES = (
    *DEEDS,
    Changed,
    Waived,
    Reviewed,
    Rules,
    Packet,
    Recorded,
    Found,
    Recommended,
    Returns,
    Question,
)


@dataclass(frozen=True)
class Turns:
    """Questions are asked about the case. All other turns are work on it, and give its answer."""

    journal: Journal

    @property
    def last(self) -> int:
        return len(self.journal.all(FollowUp))

    def get(self, turn: int) -> FollowUp | None:
        return self.journal.get(FollowUp, Position(turn).key)

    def answer(self, turn: int) -> Report | None:
        return self.journal.get(Report, Position(turn).key)

    def is_question(self, turn: int) -> bool:
        return (asked := self.get(turn)) is not None and asked.purpose == "question"

    @property
    def work(self) -> list[int]:
        """The turns that count towards the result: the last reading of documents, and any since."""
        since = (
            int(each.key) for each in self.journal.all(FollowUp) if each.purpose == "documents"
        )
        turns = range(max(since, default=0), self.last + 1)
        return [turn for turn in turns if not self.is_question(turn)]

    @property
    def open_question(self) -> FollowUp | None:
        """The last turn, if it is a question that has no whole answer and was not given up."""
        answer = self.answer(self.last)
        is_over = answer and (answer.whole or answer.status == "interrupted")
        return self.get(self.last) if self.is_question(self.last) and not is_over else None

    @property
    def reports(self) -> list[Report]:
        """Without those that questions drew."""
        return [r for r in self.journal.all(Report) if not self.is_question(r.position.turn)]

    def purpose_of_a_message(
        self, result: Result, *, is_group: bool
    ) -> Literal["question", "work"]:
        """Until an analyst has taken the case and it has an answer, a message is work on it."""
        first, latest = self.answer(self.work[0]), self.answer(self.work[-1])
        is_answered = first and first.status in ("completed", "incomplete", "declined")
        if result.status == "cancelled" or not (is_answered or is_group):
            raise ConflictError(
                f"{result.case_id} has no answer to follow up yet. Resume or answer it first."
            )
        is_taken = first and (
            first.status != "declined"
            or any(r.parent and r.status == "completed" for r in self.reports)
        )
        is_whole = latest and (latest.whole or (latest is first and is_answered))
        is_settled = result.sign_off or result.first_approval or (is_taken and is_whole)
        return "question" if is_settled and result.status != "running" else "work"

    def repeats(self, message: str) -> bool:
        """Whether this is the last message over again, unanswered, with nothing changed since."""
        asked, answer = self.get(self.last), self.answer(self.last)
        if not asked or asked.purpose == "documents" or asked.text != message:
            return False
        is_over = answer and (answer.whole or answer.status == "interrupted")
        return not is_over and self.journal.last_at(Reviewed, Waived, *DEEDS) < self.journal.at(
            asked
        )

    def interrupted(self) -> list[Report]:
        """The work that is still open, as it stands once something else has come between."""
        unfinished = (r for r in self.journal.all(Report) if r.status in ("working", "waiting"))
        return [report.but(status="interrupted") for report in unfinished]

    def at(self, path: tuple[str, ...]) -> Iterator[Report]:
        """The reports of the persona that these names lead to, oldest first."""
        paths: dict[str | None, tuple[str, ...]] = {}
        for report in self.reports:
            paths[report.key] = (*paths.get(report.parent, ()), report.analyst)
            if paths[report.key] == path:
                yield report

    def corrected_at(self, before: int) -> int:
        """Where, before this point, the journal last had values or policy changed by a person."""
        acts = (
            *(act for act in self.journal.all(Reviewed) if act.correction),
            *self.journal.all(Rechecked),
        )
        return max((at for act in acts if (at := self.journal.at(act)) < before), default=-1)

    @property
    def revision(self) -> int:
        """The journal's length, less what questions have added at its end."""
        journal = self.journal
        asked = [each for each in journal.all(FollowUp) if each.purpose == "question"]
        if not asked:
            return journal.length
        changed = max(journal.last_at(*_CHANGES), *map(journal.at, self.reports))
        return max(journal.at(asked[0]), changed + 1)
