"""OpenTelemetry spans. They go nowhere until a program sets a tracer provider.

Spans carry names, ids and counts, never text: not even an exception's message, which may quote it.
"""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode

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
