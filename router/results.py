"""What a case gives back, in Python and as `--json`."""

from typing import Literal

from pydantic import Field, JsonValue

from analysts.casework import Question
from analysts.findings import Check, Figure, Finding, Record
from threads.records import Usage, Value

Status = Literal["completed", "needs_review", "incomplete", "failed", "running"]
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


class RunnerUp(Value):
    analyst: str
    confidence: float


class Choice(Value):
    """How a router chose. The confidence is that of the examples, in the analyst it chose."""

    method: Literal["examples", "model", "all", "in_order"]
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


class SignOff(Value):
    decision: Decision
    by: str
    at: int
    reason: str


class Source(Value):
    """One of a case's documents."""

    name: str
    sha256: str
    pages: int
    unread: dict[int, str]
    """The pages that no analyst could read, and why."""
    warnings: tuple[str, ...]


class Result(Value):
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
    """What the case waits to be told."""
    main_thread_id: str
    choice: Choice | None = None
    delegations: list[Delegation]
    records: list[Record] = Field(default_factory=list)
    """In page order. Pages of no known kind are there as `other`."""
    people: list[str] = Field(default_factory=list)
    """Whom the records are about."""
    findings: list[Finding]
    figures: list[Figure]
    checks: list[Check]
    recommendation: Recommendation | None = None
    grounds: list[str]
    """The failed checks."""
    sign_off: SignOff | None = None
    team: str
    entry: str
    """The persona whose answer this is."""
    models: list[str]
    documents: list[Source]
    usage: Usage
    revision: int
    """Goes up with every change to the case, so that two reviewers cannot overwrite each other."""
