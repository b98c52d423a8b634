"""A case, the entries that the router adds to its journal, and the turns that they make up."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, JsonValue

from analysts.budget import Budget
from analysts.casework import Question
from analysts.findings import Correction
from analysts.findings import Record as DocumentRecord
from analysts.journal import Entry, Journal, Work
from analysts.reading.gathered import Found, Packet, Recorded
from personas.findings import Declarations
from personas.keys import Demands, Review
from personas.signatures import Returned
from personas.team import Team
from router.cases.acts import DEEDS, Changed, Rechecked, Waived
from router.results import Choice, Recommendation, SignOff, Source, Status, WorkStatus
from threads.prices import Price
from threads.records import JsonObject, Record, Role, Usage, Value, encodable


class Said(Value):
    """A message from before the case began."""

    role: Role
    content: Annotated[str, AfterValidator(encodable)]


class Brief(Value):
    """What was asked, apart from the documents."""

    goal: str | None = None
    history: tuple[Said, ...] = ()
    output_schema: JsonObject | None = None


class Setup(Value):
    """What it takes to load the case's router again."""

    source: str
    model: str | None = None
    context_window: int | None = None
    assistants_url: str | None = None
    mask: bool = False
    budget: Budget = Budget()
    prices: dict[str, Price] = Field(default_factory=dict)


class Case(Record):
    key: str | None = None
    inputs: str
    """A digest of the team's name, the documents and the request."""
    fingerprint: str
    """A digest of the inputs and of everything else that would change the work."""
    team: str
    title: str
    name: str | None = None
    """The one that it was given at its start."""
    naming: str = ""
    """Its team's `case_name`."""
    request: Brief
    setup: Setup
    documents: tuple[Source, ...]
    personas: dict[str, str]
    """Each persona's version."""
    version: str | None = None
    """The whole team's, when the case began or was last rechecked."""
    models: tuple[str, ...]
    status: Status = "running"
    attempt: int = 0
    usage: Usage = Usage()
    usage_by_analyst: dict[str, Usage] = Field(default_factory=dict)
    seconds: float = 0
    """Time spent working on the latest question."""


class FollowUp(Entry):
    """A turn after the case's first answer. The key is its number, from 1."""

    kind: ClassVar[str] = "follow_up"
    purpose: Literal["question", "documents", "work"] = "work"
    """`work` is a message to a case that has no answer yet, and its reply becomes that."""
    text: str
    spent_before: Usage = Usage()
    thread: int = 0
    """The turn that opened its thread."""
    kept_from: int = 0
    """If it opens one: the turns before this are summarised there."""
    standing: str = ""
    """The case's values, as the model is told them."""


class AskedOf(Entry):
    """The models that a question went to, which are not thereby the case's. Keyed by its turn."""

    kind: ClassVar[str] = "asked_of"
    models: tuple[str, ...]


class Report(Work):
    """One persona's work: a delegation or, with no parent, the entry's answer to a question."""

    kind: ClassVar[str] = "report"
    parent: str | None = None
    analyst: str
    reason: str = ""
    task: str = ""
    call_id: str = ""
    thread_id: str = ""
    in_parts: bool = False
    """Its thread holds only a digest of documents that it had to read in full."""
    attempt: int = 0
    status: WorkStatus = "working"
    answer: str = ""
    by_code: bool = False
    """Its answer is code's account of the whole case, and so follows later corrections."""
    output: JsonValue = None
    problems: tuple[str, ...] = ()
    """Its own. Those of its delegations are in their reports."""
    flags: tuple[str, ...] = ()
    choice: Choice | None = None

    @property
    def whole(self) -> bool:
        return self.status in ("completed", "declined")

    def stands_in(self, attempt: int) -> bool:
        """Whole work stands for good. What fell short stands until a new attempt is asked for."""
        return self.whole or (self.status in ("incomplete", "failed") and self.attempt == attempt)


class Ranked(Entry):
    """What a router's examples made of the case. Stored, since they may change before a resume."""

    kind: ClassVar[str] = "ranking"
    scores: tuple[tuple[str, float], ...]
    confident: bool
    fits: bool


class Rules(Entry):
    """A team's declarations as they were, so that a correction needs no team. Keyed by its name."""

    kind: ClassVar[str] = "rules"
    declarations: Declarations
    review: Review
    demands: Demands = "nothing"
    signers: int = 1
    main_figures: tuple[str, ...] = ()
    """Those of its entry persona."""

    @classmethod
    def of(cls, team: Team) -> Self:
        return cls(
            key=team.name,
            declarations=team.declarations,
            review=team.review,
            demands=team.entry.demands,
            signers=team.entry.signers,
            main_figures=tuple(team.entry.figures),
        )

    @property
    def is_empty(self) -> bool:
        is_plain = (self.review, self.demands, self.signers) == ("on_flags", "nothing", 1)
        return is_plain and not any(vars(self.declarations).values())


class Returns(Entry):
    """What a function of `tools.py` has returned in this case. Keyed by its version."""

    kind: ClassVar[str] = "returns"
    source: str
    """What loads its team again."""
    returned: dict[str, Returned]


class Recommended(Entry):
    """Keyed by the team's name. None means that the model gave no usable recommendation."""

    kind: ClassVar[str] = "recommendation"
    recommendation: Recommendation | None
    by_code: bool = False
    """No model was asked, so it follows the checks as they now stand."""


class Reviewed(Entry):
    """One act of a reviewer."""

    kind: ClassVar[str] = "review"
    correction: Correction | None = None
    sign_off: SignOff | None = None
    replaced: tuple[DocumentRecord, ...] = ()
    """The records that went when a correction gave their pages to another kind."""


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
        return self.journal.get(FollowUp, str(turn))

    def answer(self, turn: int) -> Report | None:
        return self.journal.get(Report, str(turn))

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
