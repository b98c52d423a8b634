"""What a router does when models and tools misbehave, wherever its threads live."""

import asyncio
from itertools import count

import pytest

from analysts import Budget
from router import Router
from tests.teams import POEM, asked_of, cast, delegate, desk, outputs, seen, write_team
from threads import ServiceError
from threads.records import ToolCall
from threads.testing import Reply, call

NO_QUOTA = ServiceError("The account has no quota left.")


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        (ToolCall(id="1", name="run_analyst_ann", arguments='{"reason": '), "reason, task"),
        (call("run_analyst_ann", reason="r"), "task: Field required"),
        (call("run_analyst_ann", reason="r", task=3), "valid string"),
        (call("run_analyst_zed", reason="r", task="t"), "run_analyst_ann, run_analyst_bob"),
    ],
)
def test_a_bad_call_gets_an_error_that_names_the_valid_choices(load, tmp_path, bad, told):
    model = cast(lead=[bad, delegate("ann"), "Done."], ann=["Fine."])
    result = load(desk(tmp_path / "t"), model).analyze(text=POEM)
    assert told in outputs(model.requests[1])[0]
    assert (result.status, len(result.delegations)) == ("completed", 1)


def test_corrections_are_bounded(load, tmp_path):
    model = cast(lead=lambda request: call("nonsense"))
    result = load(desk(tmp_path / "t"), model).analyze(text=POEM)
    assert (result.status, len(model.requests)) == ("failed", 4)
    assert "nonsense" in result.problems[0]


@pytest.mark.parametrize("id", ["", "same"])
def test_calls_with_missing_or_repeated_ids_get_their_own_outputs(load, tmp_path, id):
    calls = [delegate("ann").but(id=id), delegate("bob").but(id=id)]
    model = cast(lead=[calls, "Done."], ann=["From Ann."], bob=["From Bob."])
    load(desk(tmp_path / "t"), model).analyze(text=POEM)
    first, second = model.requests[-1].turns[-1].calls
    assert first.id != second.id
    assert "From Ann." in first.output and "From Bob." in second.output


@pytest.mark.parametrize(
    ("line", "status", "problem"),
    [
        (NO_QUOTA, "failed", "no quota"),
        (Reply("It is a", finish="cut_off"), "incomplete", "cut off"),
        (Reply("I cannot.", finish="refused"), "failed", "refused"),
        ("", "failed", "empty"),
    ],
)
def test_one_analyst_falling_short_keeps_the_rest_and_tells_the_router(
    load, tmp_path, line, status, problem
):
    model = cast(lead=[[delegate("ann"), delegate("bob")], seen], ann=["Fine."], bob=lambda _: line)
    result = load(desk(tmp_path / "t"), model).analyze(text=POEM)
    assert result.status == "incomplete"
    assert {d.analyst: d.status for d in result.delegations} == {"ann": "completed", "bob": status}
    assert result.problems[0].startswith("bob: ") and problem in result.problems[0]
    assert "Fine." in result.answer and problem in result.answer


def test_a_summary_that_is_cut_off_is_not_whole(load, tmp_path):
    model = cast(lead=[delegate("ann"), Reply("Ann sa", finish="cut_off")], ann=["Fine."])
    result = load(desk(tmp_path / "t"), model).analyze(text=POEM)
    assert (result.status, result.answer) == ("incomplete", "Ann sa")


def test_a_failure_deep_in_a_tree_reaches_the_top(load, tmp_path):
    desk(tmp_path / "inner")
    model = cast(
        boss=[delegate("inner"), seen], lead=[delegate("bob"), "All well!"], bob=[NO_QUOTA]
    )
    result = load(write_team(tmp_path / "t", boss="analysts: [inner]"), model).analyze(text=POEM)
    assert result.status == result.delegations[0].status == "incomplete"
    assert result.problems[0].startswith("inner > bob: ") and "no quota" in result.answer


def test_a_router_that_does_not_delegate_is_asked_again(load, tmp_path):
    model = cast(lead=["A nice poem.", delegate("ann"), "Done."], ann=["Fine."])
    result = load(desk(tmp_path / "t"), model).analyze(text=POEM)
    assert (result.status, result.answer) == ("completed", "Done.")
    assert "run_analyst_ann" in model.requests[1].turns[-1].text


def test_a_router_that_never_delegates_never_completes(load, tmp_path):
    model = cast(lead=lambda request: "A nice poem.")
    result = load(desk(tmp_path / "t"), model).analyze(text=POEM)
    assert (result.status, result.answer, len(model.requests)) == ("failed", "", 3)
    assert "without delegating" in result.problems[0]


def test_a_delegation_repeated_for_ever_is_paid_for_once(load, tmp_path):
    reasons = count()
    model = cast(
        lead=lambda request: call("run_analyst_ann", reason=f"{next(reasons)}", task="Read it."),
        ann=["Fine."],
    )
    result = load(desk(tmp_path / "t"), model).analyze(text=POEM)
    assert (result.status, [d.answer for d in result.delegations]) == ("incomplete", ["Fine."])
    assert (len(asked_of(model, "ann")), len(asked_of(model, "lead"))) == (1, 4)


def test_twin_calls_in_one_round_share_one_analyst(load, tmp_path):
    model = cast(lead=[[delegate("ann")] * 2, "Done."], ann=["Fine."])
    result = load(desk(tmp_path / "t"), model).analyze(text=POEM)
    assert (result.status, len(result.delegations)) == ("completed", 1)
    assert ["Fine." in output for output in outputs(model.requests[-1])] == [True, True]


def test_the_budget_covers_the_router_and_its_analysts(load, tmp_path):
    tasks = count()
    model = cast(lead=lambda _: delegate("ann", f"Task {next(tasks)}"), ann=lambda _: "Fine.")
    result = load(desk(tmp_path / "t"), model, budget=Budget(model_calls=6)).analyze(text=POEM)
    assert (result.status, len(model.requests), len(result.delegations)) == ("incomplete", 6, 3)
    assert "--max-calls" in result.problems[0]


def test_a_larger_budget_finishes_the_case_without_paying_twice(load, tmp_path):
    model = cast(lead=[delegate("ann"), seen], ann=["Fine."])
    team = desk(tmp_path / "t")
    short = load(team, model, budget=Budget(model_calls=2)).analyze(text=POEM)
    assert (
        load(team, model, budget=Budget(model_calls=2)).resume(short.case_id).status == "incomplete"
    )
    result = load(team, model).resume(short.case_id)
    assert (result.status, result.usage.model_calls, len(model.requests)) == ("completed", 3, 3)
    assert result.answer.count("Fine.") == 1


def test_the_token_budget_stops_a_case(load, tmp_path):
    tasks = count()
    model = cast(lead=lambda _: delegate("ann", f"Task {next(tasks)}"), ann=lambda _: "Fine.")
    result = load(desk(tmp_path / "t"), model, budget=Budget(tokens=3000)).analyze(text=POEM)
    assert result.status == "incomplete" and "--max-tokens" in result.problems[-1]
    assert 1000 < result.usage.tokens < 4000


def test_the_time_budget_stops_a_model_that_never_answers(load, tmp_path):
    model = cast(lead=lambda request: asyncio.sleep(600))
    result = load(desk(tmp_path / "t"), model, budget=Budget(seconds=0.3)).analyze(text=POEM)
    assert result.status == "failed" and "--max-seconds" in result.problems[0]


def test_the_depth_budget_stops_nesting(load, tmp_path):
    desk(tmp_path / "inner")
    model = cast(boss=[delegate("inner"), "Top."], lead=[delegate("bob"), "Middle."])
    team = write_team(tmp_path / "t", boss="analysts: [inner]")
    result = load(team, model, budget=Budget(depth=1)).analyze(text=POEM)
    assert result.status == "incomplete" and "--max-depth" in result.problems[0]


def test_resume_redoes_only_the_analyst_that_failed_and_the_summary(load, tmp_path):
    calls = [delegate("ann"), delegate("bob")]
    model = cast(lead=[calls, "Bob failed.", seen], ann=["From Ann."], bob=[NO_QUOTA, "From Bob."])
    router = load(desk(tmp_path / "t"), model)
    result = router.resume(router.analyze(text=POEM).case_id)
    assert (result.status, result.problems, result.usage.model_calls) == ("completed", [], 5)
    assert "From Ann." in result.answer and "From Bob." in result.answer
    assert router.resume(result.case_id) == result


def test_a_summary_that_is_redone_is_shown_each_report_once(tmp_path):
    """Only local threads can promise this: a server replays the earlier run as it sees fit."""
    calls = [delegate("ann"), delegate("bob")]
    model = cast(lead=[calls, "Bob failed.", seen], ann=["From Ann."], bob=[NO_QUOTA, "From Bob."])
    router = Router.load(desk(tmp_path / "t"), model=model)
    shown = router.resume(router.analyze(text=POEM).case_id).answer
    assert shown.count("From Ann.") == shown.count("From Bob.") == 1
    assert "no quota" not in shown


def test_a_failed_case_is_tried_again_under_its_key(load, tmp_path):
    model = cast(lead=[NO_QUOTA, delegate("ann"), "Done."], ann=["Fine."])
    router = load(desk(tmp_path / "t"), model)
    failed, done = (router.analyze(text=POEM, case="k") for _ in range(2))
    assert (failed.status, done.status, done.case_id) == ("failed", "completed", failed.case_id)


def test_a_malformed_delegation_that_is_never_made_again_is_flagged(load, tmp_path):
    model = cast(lead=[[delegate("ann"), call("run_analyst_bob")], "Done."], ann=["Fine."])
    result = load(desk(tmp_path / "t"), model).analyze(text=POEM)
    assert result.status == "needs_review" and "run_analyst_bob" in result.flags[0]
