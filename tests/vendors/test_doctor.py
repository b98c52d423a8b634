import json

import pytest
from click.testing import CliRunner

from router.cli import cli
from tests.vendors import ClaudeByChat, Lax, Mistral, Ollama
from tests.vendors.server import Said
from threads import InputError
from threads.providers.doctor import diagnose
from threads.testing import ScriptedModel

pytestmark = pytest.mark.usefixtures("sealed")


def run(vendor, *more):
    return CliRunner().invoke(
        cli, ["doctor", "--model", vendor.spec, *more], catch_exceptions=False
    )


def test_it_says_what_works_and_what_is_done_without(serve):
    ran = run(serve(ClaudeByChat))
    assert (ran.exit_code, ran.stdout.count(" works ")) == (0, 5)
    assert "does without: a forced tool call" in ran.stdout
    assert "not 32,768 tokens, set ROUTEDESK_CONTEXT_WINDOW" in ran.stdout


@pytest.mark.parametrize(
    ("kind", "path", "page"),
    [
        (Mistral, "/v1/models", {"data": [{"id": "mistral-large", "max_context_length": 2048}]}),
        (Lax, "/v1/models", {"data": [{"id": "x"}, {"id": "deepseek-r1", "max_model_len": 2048}]}),
        (Lax, "/props", {"default_generation_settings": {"n_ctx": 2048}}),
        (Ollama, "/api/ps", {"models": [{"model": "qwen3:latest", "context_length": 2048}]}),
    ],
)
def test_it_asks_the_server_for_its_window(serve, kind, path, page):
    vendor = serve(kind)
    vendor.pages[path] = page
    found = json.loads(run(vendor, "--json").stdout)
    assert found["served_window"] == 2048
    assert "Set ROUTEDESK_CONTEXT_WINDOW=2048" in found["advice"][0]
    assert "Set ROUTEDESK" not in run(vendor, "--context-window", "2048").stdout


def test_a_model_that_only_talks_fails_with_what_it_said(serve):
    vendor = serve(Mistral)
    vendor.think = lambda asked: Said("Lovely \x1b[31mday.")
    ran = run(vendor)
    assert (ran.exit_code, ran.stdout.count(" fails "), "\x1b" in ran.output) == (1, 3, False)
    assert "It called no tool, and said 'Lovely" in ran.stdout and "--jinja" in ran.stdout


def test_a_wrong_key_ends_it_after_one_call(serve, monkeypatch):
    vendor = serve(Mistral)
    monkeypatch.setenv("OPENAI_API_KEY", "wrong")
    ran = run(vendor)
    assert (ran.exit_code, len(vendor.requests)) == (1, 1)
    assert "OPENAI_API_KEY" in ran.stdout


async def test_it_takes_a_provider_of_ones_own_but_not_none():
    found = await diagnose(ScriptedModel(lambda _: '{"door": "south"}', sees_images=False))
    assert [probe.name for probe in found.probes if not probe.works] == ["tool", "image"]
    with pytest.raises(InputError, match="--model"):
        await diagnose("none")
