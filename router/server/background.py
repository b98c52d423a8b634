"""Runs cases in the background, and keeps what each persona is doing at this moment."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from analysts.events import Event
from router.results import Result
from threads.errors import describe, log
from threads.records import now

_TAIL = 2000

Call = Callable[..., Awaitable[Result]]
"""One of a router's calls, with all its arguments but `on_event`."""


@dataclass
class Activity:
    doing: str = ""
    said: str = ""

    def hear(self, event: Event) -> None:
        match event.type:
            case "text":
                self.said = (self.said + event.text)[-_TAIL:]
            case "tool":
                self.doing, self.said = f"Uses {event.text.replace('_', ' ')}", ""
            case "retry":
                self.doing, self.said = "The model did not answer. Trying again.", ""
            case "note":
                self.doing, self.said = event.text, ""


@dataclass
class Run:
    """One stretch of work on a case."""

    started_at: int = field(default_factory=now)
    heard_at: int = field(default_factory=now)
    activity: dict[str, Activity] = field(default_factory=lambda: defaultdict(Activity))
    """By the key of each report."""


class Work:
    """A case that is still here when the server stops is left interrupted, to be resumed."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()
        self._runs: dict[str, Run] = {}

    def run(self, case: str) -> Run | None:
        """None for a case that another process drives."""
        return self._runs.get(case)

    async def start(self, call: Call) -> str:
        """Returns the case's id once it is under way. Raises whatever went wrong before that."""
        begun: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        task = asyncio.create_task(self._perform(call, begun))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return await asyncio.shield(begun)

    async def _perform(self, call: Call, begun: asyncio.Future[str]) -> None:
        run = Run()

        def hear(event: Event) -> None:
            run.heard_at = now()
            if event.type == "case":
                self._runs[event.text] = run
                begun.set_result(event.text)
            else:
                run.activity[event.job].hear(event)

        try:
            result = await call(on_event=hear)
            if not begun.done():
                begun.set_result(result.case_id)
        except Exception as error:
            if begun.done():
                log.error("%s was interrupted: %s", begun.result(), describe(error))
            else:
                begun.set_exception(error)
        finally:
            self._runs = {case: each for case, each in self._runs.items() if each is not run}
