"""A case's turns: its first answer, each late document, and each follow-up question."""

from collections.abc import Iterator
from dataclasses import dataclass

from analysts.casework import Question
from analysts.journal import Journal
from analysts.position import Position
from analysts.reading.gathered import Found, Packet, Recorded
from router.cases.acts import DEEDS, Changed, Rechecked, Waived
from router.cases.records import FollowUp, Recommended, Report, Returns, Reviewed, Rules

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

    def is_late(self, turn: int) -> bool:
        """Whether it reads late documents."""
        return (asked := self.get(turn)) is not None and asked.purpose == "documents"

    @property
    def work(self) -> list[int]:
        """The turns that count towards the result: the last reading of documents, and any since."""
        turns = range(max(filter(self.is_late, range(self.last + 1)), default=0), self.last + 1)
        return [turn for turn in turns if not self.is_question(turn)]

    @property
    def unanswered(self) -> FollowUp | None:
        """The last turn, if it has no whole answer and was not given up."""
        answer = self.answer(self.last)
        is_over = answer and (answer.whole or answer.status == "interrupted")
        return None if is_over else self.get(self.last)

    @property
    def open_question(self) -> FollowUp | None:
        return self.unanswered if self.is_question(self.last) else None

    @property
    def reports(self) -> list[Report]:
        """Without those that questions drew."""
        return [r for r in self.journal.all(Report) if not self.is_question(r.position.turn)]

    def interrupted(self) -> list[Report]:
        """The work that is still open, as it stands once something else has come between."""
        unfinished = (r for r in self.journal.all(Report) if r.status in ("working", "waiting"))
        return [report.but(status="interrupted") for report in unfinished]

    @property
    def waiting(self) -> list[Question]:
        """What a person has yet to answer: for the case's own work, or for the last question."""
        answers = filter(None, map(self.answer, (self.work[-1], self.last)))
        held_up = (each.position.turn for each in answers if each.status == "waiting")
        turns = {turn if self.is_question(turn) else 0 for turn in held_up}
        return [q for q in self.journal.all(Question) if q.answer is None and q.turn in turns]

    def at(self, path: tuple[str, ...]) -> Iterator[Report]:
        """The reports of the persona that these names lead to, oldest first."""
        paths: dict[str | None, tuple[str, ...]] = {}
        for report in self.reports:
            paths[report.key] = (*paths.get(report.parent, ()), report.analyst)
            if paths[report.key] == path:
                yield report

    def read_until(self, path: tuple[str, ...], turn: int) -> int:
        """In a turn for late documents: the edition up to which a persona has read all, or -1."""
        earlier = self.at(path) if self.is_late(turn) else ()
        done = (report.position.turn for report in earlier if report.status == "completed")
        return max((each for each in done if each < turn), default=-1)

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
        own = (*self.reports, *journal.of_turn(0, Question))
        changed = max(journal.last_at(*_CHANGES), *map(journal.at, own))
        return max(journal.at(asked[0]), changed + 1)
