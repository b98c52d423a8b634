"""Runs cases in the background, and keeps what each persona is doing at this moment."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from analysts.events import Event, Watcher
from router.results import Result
from threads.errors import describe, log

_TAIL = 400

Call = Callable[[Watcher], Awaitable[Result]]


@dataclass
class Activity:
    doing: str = ""
    said: str = ""

    def hear(self, event: Event) -> None:
        if event.type == "text":
            self.said = (self.said + event.text)[-_TAIL:]
        elif event.type in ("tool", "note", "retry"):
            self.doing, self.said = "Calls " * (event.type == "tool") + event.text, ""


class Work:
    """A case that is still here when the server stops is left interrupted, to be resumed."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()
        self._activity: dict[str, Mapping[str, Activity]] = {}

    def activity(self, case: str) -> Mapping[str, Activity]:
        """By the key of each report. Empty for a case that another process drives."""
        return self._activity.get(case, {})

    async def start(self, call: Call) -> str:
        """Returns the case's id once it is under way. Raises whatever went wrong before that."""
        begun: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        task = asyncio.create_task(self._run(call, begun))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return await asyncio.shield(begun)

    async def _run(self, call: Call, begun: asyncio.Future[str]) -> None:
        jobs: dict[str, Activity] = defaultdict(Activity)

        def hear(event: Event) -> None:
            if event.type == "case":
                self._activity[event.text] = jobs
                begun.set_result(event.text)
            else:
                jobs[event.job].hear(event)

        try:
            result = await call(hear)
            if not begun.done():
                begun.set_result(result.case_id)
        except Exception as error:
            if begun.done():
                log.error("%s was interrupted: %s", begun.result(), describe(error))
            else:
                begun.set_exception(error)
        finally:
            self._activity = {id: each for id, each in self._activity.items() if each is not jobs}
