"""Every attempt at a model, an Assistants server or a web tool: how it is retried and traced.

Spans go nowhere until a program sets a tracer provider. They carry names, ids and counts, never
text: not even an exception's message, which may quote it.
"""

import math
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from threads.errors import FailureCode, ServiceError, log

T = TypeVar("T")

ATTEMPTS = 6
LONGEST_WAIT = 120.0
"""A server that asks for a longer wait than this, in seconds, is not tried again."""
HURRIED_ATTEMPTS, HURRIED_WAIT = 3, 10.0
"""The same, where another model could answer, or a person only wants to know."""

backoff = wait_exponential(multiplier=0.5, max=20) + wait_random(0, 0.25)
_tracer = trace.get_tracer("routedesk")


def retrying(
    on_retry: Callable[[ServiceError, float], None] | None = None, *, is_hurried: bool = False
) -> AsyncRetrying:
    """Retry a retryable `ServiceError`. `on_retry` hears of it, and of the wait in seconds."""

    def announce(state: RetryCallState) -> None:
        log.info("Trying again in %.1f s: %s", state.upcoming_sleep, _error(state))
        if on_retry:
            on_retry(_error(state), state.upcoming_sleep)

    attempts, longest = (HURRIED_ATTEMPTS, HURRIED_WAIT) if is_hurried else (ATTEMPTS, LONGEST_WAIT)
    return AsyncRetrying(
        retry=retry_if_exception(lambda error: _is_worth_retrying(error, longest)),
        stop=stop_after_attempt(attempts),
        wait=_wait,
        before_sleep=announce,
        reraise=True,
    )


async def retried(
    attempt: Callable[[], Awaitable[T]],
    on_retry: Callable[[ServiceError, float], None] | None = None,
    *,
    is_hurried: bool = False,
) -> T:
    """Tenacity starts at the first failure. Set up for every call, it adds 5% to a case's CPU."""
    try:
        return await attempt()
    except ServiceError as error:
        failures = [error]

    async def again() -> T:
        if failures:
            raise failures.pop()
        return await attempt()

    return await retrying(on_retry, is_hurried=is_hurried)(again)


def http_error(
    server: str, status: int, headers: Mapping[str, str], quote: str = "", wait: float | None = None
) -> ServiceError:
    """What a failed response means. `wait` stands in where it has no `Retry-After`."""
    transient = status in (408, 409, 429) or status >= 500
    code: FailureCode = "server_error" if transient else "invalid_prompt"
    retryable = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), transient)
    message = f"{server} answered HTTP {status}{quote}"
    wait = asked if (asked := _retry_after(headers)) is not None else wait
    if retryable and wait and wait > LONGEST_WAIT:
        message += f" and asks for a wait of {wait:,.0f} seconds; try again after that"
    code = "rate_limit_exceeded" if status == 429 else code
    return ServiceError(f"{message}.", code=code, retryable=retryable, retry_after=wait)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            if 0 <= (seconds := float(headers.get(name, "")) * unit) < math.inf:
                return seconds
        except ValueError:
            continue
    try:
        date = parsedate_tz(headers.get("retry-after", ""))
        return max(0.0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError):
        return None


def _error(state: RetryCallState) -> ServiceError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ServiceError)
    return error


def _wait(state: RetryCallState) -> float:
    asked = _error(state).retry_after
    return backoff(state) if asked is None else asked


def _is_worth_retrying(error: BaseException, longest_wait: float) -> bool:
    if not isinstance(error, ServiceError):
        return False
    return error.retryable and (error.retry_after or 0) <= longest_wait


@contextmanager
def span(
    operation: str, subject: str, attributes: Mapping[str, str], kind: SpanKind = SpanKind.INTERNAL
) -> Iterator[Span]:
    """A span named as the GenAI conventions ask: the operation, then what it acts on."""
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        yield trace.INVALID_SPAN  # Nobody traces, and empty spans are 2% of a case's profile.
        return
    with _tracer.start_as_current_span(
        f"{operation} {subject}",
        kind=kind,
        attributes={"gen_ai.operation.name": operation, **attributes},
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        try:
            yield current
        except Exception as error:
            current.set_attribute("error.type", type(error).__name__)
            current.set_status(StatusCode.ERROR)
            raise
