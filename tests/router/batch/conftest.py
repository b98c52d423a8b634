import pytest

from router import Router
from tests.router.batch.batches import play
from tests.teams import desk
from threads.testing import ScriptedModel


@pytest.fixture
def model():
    return ScriptedModel(play)


@pytest.fixture
def team(tmp_path):
    return desk(tmp_path / "desk")


@pytest.fixture
def router(team, model):
    return Router.load(team, model=model)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results.jsonl"
