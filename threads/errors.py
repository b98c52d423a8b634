"""The one tree of errors. Each message says what happened, where, and what to do next."""

import importlib.util
import logging
import traceback
from pathlib import PurePath
from typing import Literal

OUT_OF_TIME = "The case ran out of time. Raise --max-seconds to let it go on."

log = logging.getLogger("routedesk")


class RoutedeskError(Exception):
    """Anything that routedesk raises on purpose."""


class InputError(RoutedeskError):
    """Bad input or settings, found before any model call."""


class NotFoundError(InputError):
    """No record has this id."""

    def __init__(self, kind: str, id: str) -> None:
        super().__init__(f"No {kind} found with id '{id}'.")


class ConflictError(InputError):
    """A thread, run or case is not in a state that allows this."""


class StoreError(RoutedeskError):
    """The database cannot be opened, read or written."""


class DamagedError(StoreError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} is damaged and cannot be read. Restore the database from a backup, or "
            "remove the case with `routedesk delete`."
        )


class LeaseLostError(StoreError):
    """Another process has taken over this work, so this one may no longer write to it."""


class BudgetError(RoutedeskError):
    """The case has used up its model calls, tokens, time or money."""


FailureCode = Literal["server_error", "rate_limit_exceeded", "invalid_prompt"]


class ServiceError(RoutedeskError):
    """A model or an Assistants server did not answer. The message holds no secret."""

    def __init__(
        self,
        message: str,
        *,
        code: FailureCode = "server_error",
        retryable: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.code: FailureCode = code
        self.retryable = retryable
        self.retry_after = retry_after


def whereabouts(error: BaseException) -> str:
    """An error's type and line, without its message, which may quote a document or a key."""
    frames = traceback.extract_tb(error.__traceback__)
    where = f" at {PurePath(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__}{where}"


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Refuse with the install command unless these top-level modules are installed."""
    if not all(map(importlib.util.find_spec, modules)):
        raise InputError(
            f"{purpose} needs the `{extra}` extra. "
            f'Run `pip install ".[{extra}]"` in your copy of routedesk.'
        )


def describe(error: BaseException) -> str:
    """One line for the log. An unforeseen error's own message may quote a client or a key."""
    if isinstance(error, StoreError):
        return str(error)
    return whereabouts(error)
