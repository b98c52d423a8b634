"""The bundled poetry team's examples tell its three readers apart."""

import json
from statistics import fmean

import pytest

from personas.team import BUNDLED
from router import Router
from router.examples import Classifier
from scripts.bench.routing import READERS, poetry_team
from tests.shared_data import shared
from threads.testing import ScriptedModel


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROUTEDESK_CACHE", str(tmp_path_factory.mktemp("cache")))
        return Classifier.fit(*poetry_team())


@pytest.mark.parametrize(
    ("sample", "reader"), [("haiku", "ann"), ("rhymed", "kelly"), ("free-verse", "elise")]
)
def test_each_sample_reaches_its_reader_confidently(classifier, sample, reader):
    ranking = classifier.choose((BUNDLED / f"poetry/samples/{sample}.txt").read_text("utf-8"))
    assert (ranking.scores[0][0], ranking.confident) == (reader, True)


def test_a_question_to_a_bank_fits_no_reader(classifier):
    assert not classifier.choose("Why was I charged a fee for my bank transfer?").fits


def test_published_poems_reach_their_readers(classifier):
    poems = [json.loads(line) for line in shared("data/poems.jsonl").read_bytes().splitlines()]
    results = [(READERS[poem["route"]], classifier.choose(poem["text"])) for poem in poems]
    recalls = [
        fmean(ranking.scores[0][0] == name for name, ranking in results if name == reader)
        for reader in READERS.values()
    ]
    assert fmean(recalls) >= 0.8
    assert all(ranking.fits for _, ranking in results)


@pytest.mark.parametrize(
    ("sample", "path"),
    [
        ("haiku", ["poetry", "ann"]),
        ("rhymed", ["poetry", "kelly"]),
        ("free-verse", ["poetry", "elise"]),
        ("overstated_income", ["loans", "income"]),
        ("inflated_total", ["claims", "coverage"]),
    ],
)
def test_intake_sends_each_sample_to_its_team_by_examples_alone(sample, path):
    router = Router.load("intake", model=ScriptedModel(lambda request: "Read."))
    result = router.analyze(router.team.sample(sample))
    (team,) = result.delegations
    assert result.choice.method == "examples" and team.analyst == path[0]
    assert path[1] in [each.analyst for each in team.delegations]
