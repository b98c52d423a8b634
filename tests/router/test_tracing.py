import logging

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from router import Router
from tests.teams import cast, delegate, desk, write_team
from tests.vendors import Anthropic, Azure, Mistral
from threads import attempts
from threads.errors import ServiceError
from threads.testing import call

PRIVATE = "marmalade"


def look_up(word: str) -> str:
    """Look a word up."""
    raise KeyError(word)


@pytest.fixture
def spans(monkeypatch):
    """A process can set its provider only once, so this one is put in place for one test."""
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    monkeypatch.setattr(attempts, "_tracer", provider.get_tracer("routedesk"))
    return exporter.get_finished_spans


def analyze(tmp_path):
    busy = ServiceError("The server is busy.", retryable=True)
    model = cast(
        lead=[delegate("ann", PRIVATE), PRIVATE],
        ann=[busy, call("look_up", word=PRIVATE), PRIVATE],
    )
    team = desk(tmp_path / "desk", ann="tools: [look_up]")
    return Router.load(team, model=model, tools=[look_up]).analyze(text=PRIVATE, goal=PRIVATE)


def test_a_case_is_one_trace_of_runs_model_calls_and_tools(tmp_path, spans):
    result = analyze(tmp_path)
    by_id = {span.context.span_id: span for span in spans()}
    edges = {(span.parent and by_id[span.parent.span_id].name, span.name) for span in spans()}
    assert edges == {
        (None, "invoke_workflow desk"),
        ("invoke_workflow desk", "invoke_agent lead"),
        ("invoke_agent lead", "chat scripted"),
        ("invoke_agent lead", "execute_tool run_analyst_ann"),
        ("execute_tool run_analyst_ann", "invoke_agent ann"),
        ("invoke_agent ann", "chat scripted"),
        ("invoke_agent ann", "execute_tool look_up"),
    }
    assert spans()[-1].attributes["routedesk.case.id"] == result.case_id
    counted = sum(span.attributes.get("gen_ai.usage.input_tokens", 0) for span in spans())
    assert counted == result.usage.input_tokens
    errors = [span.attributes["error.type"] for span in spans() if not span.status.is_ok]
    assert errors == ["ServiceError", "KeyError"]


def test_no_span_or_log_line_holds_any_text(tmp_path, spans, caplog):
    caplog.set_level(logging.DEBUG, "routedesk")
    analyze(tmp_path)
    assert "Trying again" in caplog.text and "look_up raised KeyError" in caplog.text
    assert spans() and PRIVATE not in caplog.text + "".join(span.to_json() for span in spans())


def test_nothing_is_recorded_unless_a_provider_is_set():
    with attempts.span("chat", "model", {}) as span:
        assert not span.is_recording()


@pytest.mark.parametrize(
    ("kind", "name"), [(Anthropic, "anthropic"), (Azure, "azure.ai.openai"), (Mistral, "openai")]
)
def test_a_model_call_is_one_span_that_names_its_vendor(tmp_path, spans, monkeypatch, kind, name):
    with kind() as vendor:
        for setting, value in vendor.settings.items():
            monkeypatch.setenv(setting, value)
        Router.load(write_team(tmp_path / "t", solo=""), model=vendor.spec).analyze(text=PRIVATE)
    [made] = [span.attributes for span in spans() if not span.name.startswith("invoke_")]
    assert (made["gen_ai.provider.name"], made["server.address"]) == (name, "127.0.0.1")
