"""A case, and the entries that the router adds to its journal."""

from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field, JsonValue

from analysts.budget import Budget
from analysts.findings import Correction
from analysts.findings import Record as DocumentRecord
from analysts.journal import Entry, Work
from personas.findings import Declarations
from personas.keys import Demands, Review
from personas.signatures import Returned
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
