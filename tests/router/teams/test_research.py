"""The team `research`, end to end, against a mock of Brave."""

import json
import re

import httpx
import pytest

from tests.teams import outputs, seen
from threads.errors import InputError
from threads.testing import call

BRAVE = "https://api.search.brave.com/res/v1/web/search"


def planner(request):
    """Adds each wish to the plan until the user says yes, and then stores it."""
    said = outputs(request)
    wishes = said[: said.index("yes")] if "yes" in said else said
    plan = f"Plan: {', '.join(['frost', *wishes])}"
    if "yes" not in said:
        return call("ask_user", question=f"{plan}?")
    return call("store_plan", title="Pumps", plan=plan) if said[-1] == "yes" else plan


def searcher(request):
    plan = re.search("Plan: (.*)", seen(request))
    return json.dumps({"terms": plan[1].split(", ") if plan else [], "freshness": "year"})


def reporter(request, extra=""):
    if saved := outputs(request):
        return saved[0]
    links = re.findall(r"https://\S+", seen(request))
    return call("write_report", title="Pumps", markdown="\n".join([*links, extra]))


def results(request):
    page = {"url": f"https://web.example/{request.url.params['q']}", "title": "A page"}
    return httpx.Response(200, json={"web": {"results": [page]}})


@pytest.fixture
def brave(httpx2_mock, monkeypatch):
    monkeypatch.setenv("BRAVE_API_KEY", "key")
    return httpx2_mock.get(BRAVE).mock(side_effect=results)


@pytest.fixture
def team(play, tmp_path):
    """Each call makes a new router, as a later process would."""

    def load(**changes):
        scripts = {"planner": planner, "searcher": searcher, "reporter": reporter} | changes
        return play("research", scripts, settings={"output": str(tmp_path)})

    return load


def accepted(router):
    return router.answer(router.analyze(router.team.sample()).case_id, "yes")


def test_the_plan_is_refined_until_accepted_and_every_term_is_searched(team, brave, tmp_path):
    router, _ = team()
    waiting = router.analyze(router.team.sample())
    assert (waiting.status, waiting.questions[0].text) == ("needs_review", "Plan: frost?")
    waiting = team()[0].answer(waiting.case_id, "cost")
    assert (waiting.questions[0].text, brave.call_count) == ("Plan: frost, cost?", 0)

    result = team()[0].answer(waiting.case_id, "yes")
    assert (result.status, result.flags) == ("completed", [])
    assert result.delegations[1].output == {"terms": ["frost", "cost"], "freshness": "year"}
    sent = [each.request.url.params for each in brave.calls]
    assert [(each["q"], each["freshness"]) for each in sent] == [("frost", "py"), ("cost", "py")]
    report = tmp_path / "report-pumps.md"
    assert "https://web.example/frost\nhttps://web.example/cost" in report.read_text()
    assert str(report) in result.answer


def test_a_link_that_no_search_returned_is_flagged(team, brave):
    result = accepted(team(reporter=lambda request: reporter(request, "https://made.example"))[0])
    assert result.status == "needs_review"
    assert "made.example" in result.flags[0] and "web.example" not in result.flags[0]


def test_research_with_no_report_file_is_incomplete(team, brave):
    result = accepted(team(reporter=lambda request: "Pumps are good.")[0])
    assert result.status == "incomplete" and "write_report" in result.problems[0]


def test_a_later_case_lists_and_deletes_the_plan_without_searching(team, brave):
    def tidy(request):
        match outputs(request):
            case [] | [_, _]:
                return call("list_plans")
            case [listed]:
                return call("delete_plan", id=int(re.match(r"Plan (\d+): Pumps", listed)[1]))
            case [_, _, listed]:
                return listed

    accepted(team()[0])
    router, _ = team(planner=tidy)
    result = router.analyze(text="Delete my plan.")
    assert (result.status, result.answer) == ("completed", "No stored plan was found.")
    assert brave.call_count == 1


def test_a_failed_search_stops_the_report_and_is_made_again_on_resuming(team, brave, tmp_path):
    brave.mock(side_effect=lambda request: httpx.Response(401))
    result = accepted(team()[0])
    assert result.status == "incomplete" and "Brave refused the key" in result.problems[0]
    assert not list(tmp_path.glob("*.md"))
    brave.mock(side_effect=results)
    router, model = team()
    assert router.resume(result.case_id).status == "completed"
    assert set(model.speakers) == {"reporter"}
    assert "web.example/frost" in (tmp_path / "report-pumps.md").read_text()


def test_a_missing_key_is_reported_before_any_call(team):
    router, model = team()
    with pytest.raises(InputError, match="BRAVE_API_KEY"):
        router.analyze(text="Heat pumps")
    assert not model.requests


@pytest.mark.parametrize(
    "tool", [None, call("store_plan", title="A", plan="B"), call("list_plans")]
)
@pytest.mark.httpx2(assert_all_called=False)
def test_research_that_never_searched_is_not_completed(team, brave, tool):
    def hasty(request):
        return tool if tool and not outputs(request) else "Nothing is needed."

    router, _ = team(planner=hasty)
    result = router.analyze(router.team.sample())
    assert (result.status, brave.call_count) == ("incomplete", 0)
    assert re.search("without a result from ask_user|no search terms", result.problems[0])
