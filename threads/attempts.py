"""Every attempt at a model, an Assistants server or a web tool: how it is retried and traced.

Spans go nowhere until a program sets a tracer provider. They carry names, ids and counts, never
text: not even an exception's message, which may quote it.
"""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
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

from threads.errors import ServiceError, log

T = TypeVar("T")

ATTEMPTS = 6
LONGEST_WAIT = 120.0
"""A server that asks for a longer wait than this, in seconds, is not tried again."""

backoff = wait_exponential(multiplier=0.5, max=20) + wait_random(0, 0.25)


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


_tracer = trace.get_tracer("routedesk")
_UNTRACED = nullcontext(trace.INVALID_SPAN)


def span(
    operation: str, subject: str, attributes: Mapping[str, str], kind: SpanKind = SpanKind.INTERNAL
) -> AbstractContextManager[Span]:
    """A span named as the GenAI conventions ask: the operation, then what it acts on."""
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return _UNTRACED
    return _traced(operation, subject, attributes, kind)


@contextmanager
def _traced(
    operation: str, subject: str, attributes: Mapping[str, str], kind: SpanKind
) -> Iterator[Span]:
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
