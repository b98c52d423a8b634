"""The bundled teams, whole, on every vendor's mock."""

from pathlib import Path

import personas
from router import Router
from tests.vendors.server import ANSWER

TEAMS = Path(personas.__file__).parent / "teams"


def load(team, vendor):
    return Router.load(team, model=vendor.spec, context_window=32_000)


def test_poetry_by_examples_and_a_follow_up(vendor):
    router = load("poetry", vendor)
    result = router.analyze(TEAMS / "poetry/samples/haiku.txt")
    assert (result.status, result.problems, result.answer) == ("completed", [], ANSWER)
    assert [report.answer for report in result.delegations] == [ANSWER]
    assert router.chat(result.case_id, "Why that reader?").answer == ANSWER


def test_loans_reads_what_it_reads_with_no_model(vendor):
    files = sorted((TEAMS / "loans/samples/overstated_income").iterdir())
    result = load("loans", vendor).analyze(*files)
    assert (result.status, result.problems) == ("needs_review", [])
    assert {report.status for report in result.delegations} == {"completed"}
    assert result.answer == ANSWER and result.recommendation
    assert any(figure.value for figure in result.figures)


async def test_docqa_searches_and_cites_as_it_streams(vendor):
    sample = TEAMS / "docqa/samples/allotment"
    files, goal = (sample / "fees.txt", sample / "rules.txt"), (sample / "question.txt").read_text()
    *_, last = [event async for event in load("docqa", vendor).stream(*files, goal=goal)]
    assert (last.result.status, last.result.problems) == ("completed", [])
    assert "p. 1]" in last.result.answer
