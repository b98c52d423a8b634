"""What a case gives back, in Python and as `--json`."""

from typing import Literal, TypeVar

from pydantic import Field, JsonValue, computed_field

from analysts.casework import Question
from analysts.findings import Check, Figure, Finding, Record
from analysts.findings.instances import UnknownValueError, kind_of, output_as, record_as, values_as
from analysts.tools.files import File
from analysts.tools.queries import Query
from personas.errors import choices
from threads.errors import InputError
from threads.prices import dollars
from threads.records import Usage, Value

T = TypeVar("T")

Status = Literal["completed", "needs_review", "incomplete", "failed", "cancelled", "running"]
"""`running` is seen only by looking at a case that is in progress or was interrupted."""
WorkStatus = Literal[
    "completed",
    "declined",
    "incomplete",
    "failed",
    "interrupted",
    "superseded",
    "waiting",
    "working",
]
Decision = Literal["approved", "rejected"]
Recommendation = Literal["approve", "decline", "refer"]
Cause = Literal["correction", "document", "recheck", "rejection", "reopening", "resume", "run"]
KnownBy = Literal["account", "token", "name"]
"""`name` was only typed or passed: at a command, in Python, or with the server's key."""
_PROOFS: dict[KnownBy, str] = {
    "account": "{} was signed in.",
    "token": "{} was known by a token.",
    "name": "The name {} was not verified.",
}
ChangeKind = Literal[
    "document",
    "policy",
    "record",
    "value",
    "figure",
    "check",
    "recommendation",
    "sign-off",
    "status",
]


class RunnerUp(Value):
    analyst: str
    confidence: float


class Choice(Value):
    """How a router chose. The confidence is that of the examples, in the analyst it chose."""

    method: Literal["examples", "model", "all", "in_order", "name"]
    confidence: float | None = None
    runners_up: tuple[RunnerUp, ...] = ()


class Delegation(Value):
    analyst: str
    status: WorkStatus
    reason: str
    task: str
    answer: str
    output: JsonValue = None
    problems: list[str]
    thread_id: str
    choice: Choice | None = None
    delegations: list["Delegation"]

    def output_as(self, model: type[T]) -> T:
        """Its persona's typed `output`, as an instance of that class or one like it."""
        return output_as(model, self.output, self.analyst, self.problems)


class SignOff(Value):
    decision: Decision
    by: str
    at: int
    reason: str
    over: tuple[str, ...] = ()
    """The ids of the checks that were open when it approved."""
    policy: str | None = None
    is_first: bool = False
    """It is the first of the two approvals that the team demands, and decides nothing."""
    after: str | None = None
    """Who gave the first approval, if this is the second."""
    known_by: KnownBy | None = None
    """None if it is from before that was recorded."""
    after_known_by: KnownBy | None = None
    reasons: tuple[str, ...] | None = None
    """Of a rejection: the case's `reasons`, as they were signed."""

    @property
    def proof(self) -> str:
        """How each of its signers was known, in words."""
        signers = ((self.by, self.known_by), (self.after, self.after_known_by))
        return " ".join(_PROOFS[known].format(name) for name, known in signers if known)


class SetAside(Value):
    """A sign-off that no longer stands, and the act that ended it."""

    sign_off: SignOff
    cause: Cause
    why: str
    by: str | None = None
    at: int | None = None
    reason: str = ""


class Change(Value):
    kind: ChangeKind
    name: str = ""
    before: str | None = None
    """None if it is new."""
    after: str | None = None
    """None if it is gone."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def display(self) -> str:
        what = f"{self.kind.capitalize()} {self.name}".strip()
        if self.kind == "document":
            whom = "its earlier version" if self.before == self.after else self.before
            return f"{what} replaces {whom}" if self.before else f"{what} is new"
        if self.before is None:
            return f"{what} is new: {self.after}"
        if self.after is None:
            gone = "is set aside" if self.kind == "sign-off" else "is gone"
            return f"{what} {gone} (was {self.before})"
        return f"{what}: {self.before} → {self.after}"


class Exchange(Value):
    """A follow-up question, and how it was answered."""

    question: str
    status: WorkStatus
    answer: str
    problems: list[str]
    flags: list[str]
    models: list[str] = Field(default_factory=list)
    files: list[File] = Field(default_factory=list)
    """What its tools made, named as in a folder of their own: `follow-up-1/chart.png`."""
    queries: list[Query] = Field(default_factory=list)


class Source(Value):
    """One of a case's documents."""

    name: str
    sha256: str
    pages: int
    unread: dict[int, str]
    """The pages that no analyst could read, and why."""
    warnings: tuple[str, ...]


class Result(Value):
    """A case as it stands. Look at `status` before you rely on the rest."""

    case_id: str
    status: Status
    answer: str
    output: JsonValue = None
    """The answer as data, if a pydantic model was asked for."""
    problems: list[str]
    """What did not finish whole."""
    flags: list[str]
    """What a person should look at."""
    questions: list[Question]
    """What the case waits to be told. One with a `turn` holds up only that follow-up."""
    main_thread_id: str
    choice: Choice | None = None
    delegations: list[Delegation]
    records: list[Record] = Field(default_factory=list)
    """In page order. Pages of no known kind are there as `other`."""
    kinds: dict[str, str | None] = Field(default_factory=dict)
    """Each kind of record that the team reads and, if some may have gone unread, why."""
    people: list[str] = Field(default_factory=list)
    """Whom the records are about."""
    findings: list[Finding]
    figures: list[Figure]
    checks: list[Check]
    recommendation: Recommendation | None = None
    grounds: list[str]
    """The failed checks that count against approval, with their values."""
    conditions: list[Check] = Field(default_factory=list)
    """The open checks that more from the applicant could clear."""
    reasons: list[str] = Field(default_factory=list)
    """Of a decline or a rejection: what each failed check requires, with the bars first."""
    sign_off: SignOff | None = None
    first_approval: SignOff | None = None
    """Set while the case waits for its second signer."""
    set_aside: SetAside | None = None
    policy: str | None = None
    """Names the figures and checks that judged this revision."""
    changes: list[Change] = Field(default_factory=list)
    """What came of the last late document or recheck."""
    follow_ups: list[Exchange] = Field(default_factory=list)
    team: str
    entry: str
    """The persona whose answer this is."""
    models: list[str]
    documents: list[Source]
    files: list[File] = Field(default_factory=list)
    """What its tools made. `Cases.read` and `Cases.save` give the bytes."""
    queries: list[Query] = Field(default_factory=list)
    """The SQL that its tools ran, with the rows."""
    usage: Usage
    usage_by_analyst: dict[str, Usage] = Field(default_factory=dict)
    """Each persona's own calls, without those of its analysts. Empty until its work has stopped."""
    revision: int
    """Goes up with every change to the case, so that two reviewers cannot overwrite each other."""

    @property
    def is_waiting(self) -> bool:
        """Whether the case's own work waits for a person, and not just a follow-up question."""
        return any(not each.turn for each in self.questions)

    @property
    def every_file(self) -> list[File]:
        """The case's own files, and then those of its follow-ups."""
        return [*self.files, *(file for each in self.follow_ups for file in each.files)]

    def cost_in_words(self) -> str:
        """Such as `$0.06 (lead $0.04, ann $0.02)`. An unknown cost says so."""

        def told(usage: Usage) -> str:
            return "unknown" if usage.cost is None else dollars(usage.cost)

        shares = self.usage_by_analyst
        if len(shares) < 2 or not any(each.cost for each in shares.values()):
            return told(self.usage)
        return f"{told(self.usage)} ({', '.join(f'{n} {told(u)}' for n, u in shares.items())})"

    def output_as(self, model: type[T], analyst: str | None = None) -> T:
        """The typed output as an instance of your class: the case's, or an analyst's latest."""
        if analyst is None:
            return output_as(model, self.output, self.case_id, self.problems)
        everyone = list(self.delegations)
        for each in everyone:
            everyone += each.delegations
        if not (own := [e for e in everyone if e.analyst == analyst and e.status != "superseded"]):
            raise UnknownValueError(f"{analyst} did no work on {self.case_id}.")
        return own[-1].output_as(model)

    def records_as(
        self, model: type[T], kind: str | None = None, *, partial: bool = False
    ) -> list[T]:
        """The records of one kind as instances of your class. `PayStub` asks for `pay_stub`.

        If some may have gone unread, it takes `partial` to get the rest.
        """
        if (kind := kind or kind_of(model)) not in self.kinds:
            hint = choices(kind, self.kinds) if self.kinds else "It has read no records."
            raise InputError(f"{self.case_id} has no kind `{kind}`. {hint}")
        if (why := self.kinds[kind]) and not partial:
            raise UnknownValueError(
                f"There may be more of the kind {kind}: {why}. Pass partial=True for the rest."
            )
        return [record_as(model, r) for r in self.records if r.kind == kind and not r.removed]

    def values_as(self, model: type[T]) -> T:
        """The case's own fields and figures, by name, as one instance of your class."""
        doubts = [why for why in self.kinds.values() if why]
        doubts += [why for each in self.records if not each.removed for why in each.doubts.values()]
        return values_as(model, self.findings, self.figures, next(iter(doubts), None))
