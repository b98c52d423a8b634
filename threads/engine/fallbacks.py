"""Which model is asked: an assistant's own, or the one that stands in when that fails."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from threads.errors import ServiceError, log
from threads.records import Run

T = TypeVar("T")


@dataclass(frozen=True)
class Fallbacks:
    """Lasts while one case runs, so that its calls do not each wait out the same outage."""

    by_assistant: Mapping[str, str]
    _failing: set[str] = field(default_factory=set)

    async def answer(
        self,
        run: Run,
        ask: Callable[[str, bool], Awaitable[T]],
        on_switch: Callable[[ServiceError, float], None],
    ) -> T:
        """`ask` is given a model, and whether to hurry because another could still answer."""
        first, second = run.profile.model, self.by_assistant.get(run.assistant_id)
        if not second or second == first:
            return await ask(first, False)
        if first in self._failing and second not in self._failing:
            first, second = second, first
        try:
            return await ask(first, True)
        except ServiceError as error:
            fault = error
        if fault.code != "invalid_prompt":  # That would be about this input alone.
            self._failing.add(first)
        log.warning("%s is asked in place of %s. %s", second, first, fault)
        on_switch(ServiceError(f"{fault} {second} takes over."), 0)
        try:
            answer = await ask(second, False)
        except ServiceError as error:
            raise ServiceError(f"{fault} {second} failed too. {error}", code=fault.code) from None
        self._failing.discard(second)
        return answer
