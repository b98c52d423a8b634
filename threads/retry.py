"""The one retry policy, for models, Assistants servers and web tools."""

import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from threads.errors import ServiceError

T = TypeVar("T")

ATTEMPTS = 6
LONGEST_WAIT = 120.0
"""A server that asks for a longer wait than this, in seconds, is not tried again."""

backoff = wait_exponential(multiplier=0.5, max=20) + wait_random(0, 0.25)
log = logging.getLogger("routedesk")


def retrying(on_retry: Callable[[ServiceError, float], None] | None = None) -> AsyncRetrying:
    """Retry a retryable `ServiceError`. `on_retry` hears of it, and of the wait in seconds."""

    def announce(state: RetryCallState) -> None:
        log.info("Trying again in %.1f s: %s", state.upcoming_sleep, _error(state))
        if on_retry:
            on_retry(_error(state), state.upcoming_sleep)

    return AsyncRetrying(
        retry=_WORTH_RETRYING, stop=_STOP, wait=_wait, before_sleep=announce, reraise=True
    )


async def retried(
    attempt: Callable[[], Awaitable[T]],
    on_retry: Callable[[ServiceError, float], None] | None = None,
) -> T:
    """Make the attempt under that policy, which is set up only if it fails: most never do."""
    try:
        return await attempt()
    except ServiceError as error:
        failures = [error]

    async def again() -> T:
        if failures:
            raise failures.pop()
        return await attempt()

    return await retrying(on_retry)(again)


def _error(state: RetryCallState) -> ServiceError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ServiceError)
    return error


def _wait(state: RetryCallState) -> float:
    asked = _error(state).retry_after
    return backoff(state) if asked is None else asked


_STOP = stop_after_attempt(ATTEMPTS)
_WORTH_RETRYING = retry_if_exception(
    lambda error: (
        isinstance(error, ServiceError)
        and error.retryable
        and (error.retry_after or 0) <= LONGEST_WAIT
    )
)
