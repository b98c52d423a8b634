"""Streamed text for a listener that cannot take any back, as no Assistants client can."""

from dataclasses import replace

from threads.errors import ServiceError
from threads.events import Delta
from threads.providers.models import Reply
from threads.records import IncompleteReason, Message, Run, RunStatus, Step, now

# Clients take "something went wrong" to mean that a new run may well succeed.
DIVERGED = (
    "Sorry, something went wrong: the model's reply broke off after part of it was sent, and "
    "began differently when asked again. Start a new run."
)
_REASONS: dict[RunStatus, IncompleteReason] = {
    "cancelled": "run_cancelled",
    "expired": "run_expired",
    "failed": "run_failed",
}


class SentText:
    """What was sent of one message. A new attempt must repeat it, and only the rest is sent."""

    def __init__(self) -> None:
        self._sent: list[Delta] = []
        self._owed = ""

    @property
    def text(self) -> str:
        return "".join(delta.text for delta in self._sent)

    def add(self, delta: Delta) -> Delta | None:
        """The part of `delta` that is news, if any is."""
        if self._owed:
            if not self._owed.startswith(delta.text[: len(self._owed)]):
                raise ServiceError(DIVERGED)
            news, self._owed = delta.text[len(self._owed) :], self._owed[len(delta.text) :]
            if not news:
                return None
            delta = replace(delta, text=news)
        self._sent.append(delta)
        return delta

    def rewind(self) -> None:
        self._owed = self.text

    def finish(self, reply: Reply) -> Reply:
        """The reply, which makes a message if any text was sent."""
        if self._owed:
            raise ServiceError(DIVERGED)
        return reply if reply.text else replace(reply, text=self.text)

    def remains(self, run: Run) -> list[Message | Step]:
        """The unfinished message and its step, for a run that was cut short."""
        if not self._sent or run.status not in _REASONS:
            return []
        first = self._sent[0]
        message = run.message(first.message_id, self.text)
        return [
            message.but(status="incomplete", incomplete_reason=_REASONS[run.status]),
            run.step(first.step_id, message_id=message.id, status=run.status, ended_at=now()),
        ]

    def clear(self) -> None:
        self._sent, self._owed = [], ""
