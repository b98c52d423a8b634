"""Whole cases on real inference, with the smallest embedded model."""

from typing import Literal

import pytest
from pydantic import BaseModel

from router import Router
from tests.teams import POEM, desk

TINY = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.mark.parametrize(("sample", "reader"), [("haiku", "ann"), ("rhymed", "kelly")])
def test_a_poem_reaches_its_reader_and_is_summed_up(sample, reader):
    router = Router.load("poetry", model=TINY)
    result = router.analyze(router.team.sample(sample))
    (delegation,) = result.delegations
    assert (result.status, delegation.analyst, result.usage.model_calls) == ("completed", reader, 2)
    assert len(delegation.answer.split()) > 3 and len(result.answer.split()) > 3


class Mood(BaseModel):
    mood: Literal["calm", "sad"]


def test_the_model_itself_makes_the_call_and_gives_typed_output(tmp_path):
    result = Router.load(desk(tmp_path / "t"), model=TINY).analyze(text=POEM, output=Mood)
    assert (result.status, result.choice.method) == ("completed", "model")
    assert result.delegations[0].reason and Mood.model_validate(result.output)
