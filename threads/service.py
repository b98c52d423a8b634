"""The handful of Assistants operations that routers and analysts need.

Whatever is created is named by a key that is unique within its case. Creating it again returns
what is there, so a case resumes by doing the same things over, and pays only for what is new.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Protocol

from threads.errors import ServiceError
from threads.events import Listener
from threads.records import (
    Assistant,
    Draft,
    Message,
    Metadata,
    Profile,
    Run,
    RunOptions,
    Step,
    ToolCall,
    Usage,
)
from threads.store.database import Lease


class Meter(Protocol):
    async def admit(self, model: str, tokens: int) -> None:
        """Wait until an attempt of about this size may start. A `BudgetError` fails the run."""

    def spend(self, model: str, usage: Usage) -> None:
        """An attempt was answered."""

    def falter(self, model: str, error: ServiceError) -> None:
        """An attempt failed."""


@dataclass(frozen=True)
class RunOrder:
    """What a run is started with."""

    assistant_id: str
    profile: Profile
    options: RunOptions = field(default_factory=RunOptions)
    calls: tuple[ToolCall, ...] = ()
    """Calls that are already answered: chosen by code, or taken over from a run that ended."""
    metadata: Metadata = field(default_factory=dict)


@dataclass(frozen=True)
class ModelFacts:
    name: str
    context_window: int
    sees_images: bool


class CaseThreads(Protocol):
    """The threads of one case. A passing failure is a retryable `ServiceError`.

    Every method is safe to call again after one, whether or not the first call took effect.
    """

    async def open_thread(self, key: str, drafts: Sequence[Draft], metadata: Metadata) -> str:
        """Returns the id of a thread that starts with these messages."""

    async def post(self, thread_id: str, key: str, drafts: Sequence[Draft]) -> None: ...

    async def start_run(self, thread_id: str, key: str, order: RunOrder) -> Run: ...

    async def advance(self, run: Run, listener: Listener | None) -> tuple[Run, Message | None]:
        """Wait until the run requires action or has ended. Returns it, and its last message."""

    async def submit_tool_outputs(self, run: Run, outputs: Mapping[str, str]) -> Run:
        """Returns the run as it now is, also if it expired or had these outputs already."""

    async def cancel(self, thread_id: str) -> None:
        """End the thread's active run, if it has one."""

    async def record(self, thread_id: str, key: str, order: RunOrder, text: str) -> None:
        """Put the order's calls and then `text` on the thread, with no model call."""

    async def messages(self, thread_id: str) -> list[Message]: ...

    async def steps(self, thread_id: str, run_id: str | None = None) -> list[Step]: ...

    async def spent(self) -> Usage:
        """What the case's runs have used so far."""

    def shares(self) -> Iterable[tuple[str, Usage]]:
        """Each run's assistant and usage: of those that `spent` found, and those made since."""

    async def delete(self) -> None: ...


class Service(Protocol):
    """Where assistants, threads and runs live."""

    def model_name(self, spec: str | None) -> str:
        """What this service calls a model, or its default one. Nothing is loaded."""

    def cost(self, model: str, usage: Usage) -> Decimal | None:
        """What one such call would cost, if the model's price is known."""

    def fall_back(self, assistant_id: str, model: str) -> None:
        """Ask this model whenever the assistant's own fails. That is not stored."""

    async def prepare(self, model: str) -> ModelFacts:
        """Get a model ready. A wrong setting is an `InputError`."""

    async def assistants(self, team: str) -> list[Assistant]:
        """Those that were made for this team, and no others."""

    async def create_assistant(self, assistant: Assistant) -> Assistant:
        """The service may give it another id."""

    async def update_assistant(self, assistant: Assistant) -> None: ...

    def threads_of(
        self, case_id: str, lease: Lease, meter: Meter | None = None, deadline: float | None = None
    ) -> CaseThreads:
        """Reading needs no more than an untaken lease; anything else needs the case's own."""
