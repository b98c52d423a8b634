"""What holds for every provider, and how a spec finds one."""

import itertools
import os
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from router import Router
from tests.teams import POEM, write_team
from tests.threads.hosted import ask, failure
from threads import InputError
from threads.providers import Reply
from threads.testing import ScriptedModel, call


class Pieces:
    """Streams these pieces, and then replies with them all."""

    name, context_window, sees_images = "pieces", 8000, False

    def __init__(self, pieces):
        self.pieces = pieces

    async def generate(self, request):
        for piece in self.pieces:
            yield piece
        yield Reply("".join(self.pieces))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(cuts=st.sets(st.integers(0, 250)))
@pytest.mark.parametrize(
    ("said", "answer"),
    [
        ('\n<think>I need {"total": [...]}</think>\n\n{"total": 5}', '{"total": 5}'),
        (f"<think>{'Hm. ' * 50}</think> Fine. </think>", "Fine. </think>"),
        ("<think>Never ended", ""),
        ("<thin ice", "<thin ice"),
        ("<th", "<th"),
        (" The tag <think>x</think> is markup.", " The tag <think>x</think> is markup."),
    ],
)
async def test_a_leading_thought_is_dropped_however_it_is_streamed(said, answer, cuts):
    pieces = [said[a:b] for a, b in itertools.pairwise([0, *sorted(cuts), None])]
    assert (await ask(Pieces(pieces), stream=True)).text == answer


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        ('I need {"total": [...]}\n</think>\n\n{"total": 5}', '{"total": 5}'),
        ("It ends with </think> and no more.", "It ends with </think> and no more."),
        ("So:\n<think>\nx\n</think>\nis markup.", "So:\n<think>\nx\n</think>\nis markup."),
    ],
)
async def test_a_thought_that_the_template_opened_is_dropped(said, answer):
    assert (await ask(ScriptedModel(said))).text == answer


async def test_an_endless_stream_from_any_provider_is_ended():
    error = await failure(Pieces(itertools.repeat("<think>" * 1000)), stream=True)
    assert "limit of 2,000,000 characters" in str(error)


def test_half_a_surrogate_pair_from_any_provider_is_stored(tmp_path):
    router = Router.load(write_team(tmp_path / "t", ann=""), model=ScriptedModel("Fine \ud83d"))
    assert router.analyze(text=POEM).answer == "Fine ?"


@pytest.fixture
def package(tmp_path, monkeypatch):
    """An installed package that offers providers."""
    (info := tmp_path / "acme-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[routedesk.providers]\nacme = acme_models:make\nollama = acme_models:make\ngone = gone:x\n"
    )
    (tmp_path / "acme_models.py").write_text(
        "from threads.testing import ScriptedModel\n"
        "def make(model, *, context_window):\n"
        "    return ScriptedModel(f'{model} {context_window}', name=f'acme:{model}')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    team = write_team(tmp_path / "t", ann="")
    return lambda spec: Router.load(team, model=spec, context_window=5000)


def test_an_installed_package_adds_a_kind_of_model(package):
    assert package("Acme:big:v2").analyze(text=POEM).answer == "big:v2 5000"


def test_a_package_cannot_take_over_a_built_in_kind(package):
    assert package("ollama:m").models == ["ollama:m"]


@pytest.mark.parametrize(
    ("spec", "said"), [("acne:m", "acme:NAME"), ("acme", "acme:NAME"), ("gone:m", "be loaded")]
)
def test_a_spec_that_finds_no_provider_is_explained(package, spec, said):
    with pytest.raises(InputError, match=said):
        package(spec).analyze(text=POEM)


@pytest.fixture(params=["scripted", "chat:test"])
def waiting(request, tmp_path):
    """A case that began on a provider object, and waits for an answer."""
    model = ScriptedModel(call("ask_user", question="Which pond?"), name=request.param)
    team = write_team(tmp_path / "t", ann="tools: [ask_user]")
    return Router.load(team, model=model).analyze(text=POEM).case_id


def test_a_case_begun_on_an_object_is_sent_to_no_other_model_unasked(waiting, model_server):
    with pytest.raises(InputError, match="--model"):
        Router.for_case(waiting).answer(waiting, "The old one.")
    assert model_server.requests == []


def test_a_waiting_run_goes_on_with_the_model_that_is_asked_for(waiting, model_server):
    result = Router.for_case(waiting, model="chat:other").answer(waiting, "The old one.")
    assert result.answer == model_server.answer
    assert [request["model"] for request in model_server.requests] == ["other"]


def test_a_case_that_format_1_stored_under_an_objects_bare_name_stays_too(waiting, model_server):
    with closing(sqlite3.connect(os.environ["ROUTEDESK_DATABASE"])) as database, database:
        database.execute("UPDATE cases SET body = replace(body, 'object:', '')")
        database.execute("UPDATE cases SET body = replace(body, 'chat:test', 'scripted')")
    with pytest.raises(InputError, match="is an object"):
        Router.for_case(waiting).answer(waiting, "The old one.")


def test_a_case_begun_on_the_default_model_stays_with_it_once_a_key_is_set(tmp_path, monkeypatch):
    embedded = ScriptedModel(call("ask_user", question="Which pond?"), name="local")
    monkeypatch.setattr("threads.providers.embedded.EmbeddedProvider", lambda *a, **k: embedded)
    case = Router.load(write_team(tmp_path / "t", ann="tools: [ask_user]")).analyze(text=POEM)
    monkeypatch.setenv("OPENAI_API_KEY", "set-later")
    assert Router.for_case(case.case_id).models == ["local"]


def test_a_router_on_the_default_model_does_not_take_over_a_case(
    waiting, model_server, tmp_path, monkeypatch
):
    monkeypatch.delenv("ROUTEDESK_MODEL")
    monkeypatch.setenv("OPENAI_API_KEY", "set")
    with pytest.raises(InputError, match="not sent to openai:"):
        Router.load(tmp_path / "t").answer(waiting, "The old one.")
    assert model_server.requests == []
