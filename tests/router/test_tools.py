"""Plain functions as tools, and tools that wait for a person."""

import asyncio
import threading
from datetime import date

import pytest
from pydantic import BaseModel

from analysts import ToolContext, ToolError, tool
from router import Router
from tests.teams import POEM, cast, delegate, desk, outputs, seen, write_team
from threads import InputError
from threads.testing import call


def solo(tmp_path, *names):
    return write_team(tmp_path / "t", solo=f"tools: [{', '.join(names)}]")


class Loan(BaseModel):
    amount: int


def test_a_signature_and_docstring_make_the_tool(load, tmp_path):
    async def due(loan: Loan, start: date, schema: int = 12) -> dict:
        """When a loan falls due.

        Args:
            start: The first day.
        """
        return {"each": loan.amount // schema, "year": start.year + 1}

    model = cast(solo=[call("due", loan={"amount": 120}, start="2026-01-02"), "Done."])
    load(solo(tmp_path, "due"), model, tools=[due]).analyze(text=POEM)
    (spec,) = model.requests[0].profile.tools
    assert (spec.description, spec.parameters["required"]) == (
        "When a loan falls due.",
        ["loan", "start"],
    )
    assert spec.parameters["properties"]["start"]["description"] == "The first day."
    assert outputs(model.requests[1]) == ['{"each":10,"year":2027}']


def test_an_answer_that_lacks_a_required_tools_result_is_not_whole(load, tmp_path):
    team = write_team(tmp_path / "t", solo="tools: [calculator]\nmust_use: [calculator]")
    lines = ["About 40.", call("calculator"), "Still 40."]
    router = load(team, cast(solo=lines))
    result = router.analyze(text="6 * 7")
    assert (result.status, result.answer, lines) == ("incomplete", "Still 40.", [])
    assert "without a result from calculator" in result.problems[0]

    lines += [call("calculator", expression="6 * 7"), lambda request: outputs(request)[-1]]
    result = router.resume(result.case_id)
    assert (result.status, result.answer) == ("completed", "42")


def test_sync_tools_run_together_each_with_its_own_arguments(load, tmp_path):
    everyone = threading.Barrier(12, timeout=30)

    def double(n: int) -> int:
        everyone.wait()
        return 2 * n

    model = cast(solo=[[call("double", n=n) for n in range(12)], "Done."])
    load(solo(tmp_path, "double"), model, tools=[double]).analyze(text=POEM)
    assert outputs(model.requests[1]) == [str(2 * n) for n in range(12)]


def test_only_declared_tools_run(load, tmp_path):
    ran = []

    def wipe():
        ran.append(1)

    model = cast(solo=[call("wipe"), "Done."])
    load(solo(tmp_path, "calculator"), model, tools=[wipe]).analyze(text=POEM)
    assert not ran and "The tools are: calculator." in outputs(model.requests[1])[0]


@pytest.mark.parametrize(
    "error", [ToolError, KeyError, TimeoutError, SystemExit, asyncio.CancelledError]
)
def test_a_tool_s_error_goes_back_on_its_call_without_secrets(load, tmp_path, error):
    def look_up(context: ToolContext):
        raise error(f"No row at db://me:hunter22@host with {context.settings['api_key']}")

    model = cast(solo=[[call("look_up"), call("calculator", expression="1+1")], "Done."])
    settings = {"api_key": "sk-0123456789"}
    router = load(
        solo(tmp_path, "look_up", "calculator"), model, tools=[look_up], settings=settings
    )
    assert router.analyze(text=POEM).status == "completed"
    failed, fine = outputs(model.requests[1])
    assert "No row at db://me:***@host with ***" in failed and "2" in fine


def test_a_team_s_tools_file_gives_it_tools(tmp_path):
    team = solo(tmp_path, "shout")
    (team / "tools.py").write_text("def shout(text: str) -> str:\n    return text.upper()\n")
    model = cast(solo=[call("shout", text="frog"), seen])
    assert "FROG" in Router.load(team, model=model).analyze(text=POEM).answer


@pytest.mark.parametrize("approve", [True, False])
def test_a_call_waits_for_approval_while_other_work_is_kept(load, tmp_path, approve):
    paid = []

    @tool(needs_approval=True)
    def pay(amount: int) -> str:
        paid.append(amount)
        return "Paid."

    team = desk(tmp_path / "t", ann="tools: [pay]")
    both = [delegate("ann"), delegate("bob")]
    model = cast(lead=[both, seen], ann=[call("pay", amount=5), seen], bob=["From Bob."])
    waiting = load(team, model, tools=[pay]).analyze(text=POEM)
    assert (waiting.status, paid, waiting.questions[0].text) == (
        "needs_review",
        [],
        'pay {"amount":5}',
    )
    assert {d.analyst: d.status for d in waiting.delegations} == {
        "ann": "waiting",
        "bob": "completed",
    }

    later = load(team, model, tools=[pay])
    assert later.resume(waiting.case_id) == waiting
    with pytest.raises(InputError, match="approved or refused"):
        later.answer(waiting.case_id, "yes")
    with pytest.raises(InputError, match="Give a reason"):
        later.answer(waiting.case_id, " ", approve=False)
    result = later.answer(waiting.case_id, "Too much.", approve=approve, by="Reviewer")
    assert (result.status, result.usage.model_calls, paid) == ("completed", 5, [5] * approve)
    assert ("Paid." if approve else "Too much.") in result.answer
    with pytest.raises(InputError, match="not waiting"):
        later.answer(waiting.case_id, approve=True)


def test_a_question_pauses_the_case_until_it_is_answered(load, tmp_path):
    model = cast(solo=[call("ask_user", question="Which pond?"), seen])
    router = load(solo(tmp_path, "ask_user"), model)
    waiting = router.analyze(text=POEM)
    assert [question.text for question in waiting.questions] == ["Which pond?"]
    assert "The old one." in router.answer(waiting.case_id, "The old one.").answer


def test_a_sync_call_from_an_async_tool_is_an_error_not_a_deadlock(tmp_path):
    async def nested():
        return router.analyze(text="More.")

    router = Router.load(
        solo(tmp_path, "nested"), model=cast(solo=[call("nested"), seen]), tools=[nested]
    )
    assert "await analyze_async()" in router.analyze(text=POEM).answer


def test_a_tool_that_runs_out_of_items_is_an_error_not_a_hang(tmp_path):
    def first():
        return next(iter([]))

    router = Router.load(
        solo(tmp_path, "first"), model=cast(solo=[call("first"), seen]), tools=[first]
    )
    assert "StopIteration" in router.analyze(text=POEM).answer


def test_output_that_only_looks_like_an_error_is_not_one(tmp_path):
    def read_log():
        return "Error: disk full"

    model = cast(solo=[*[call("read_log")] * 5, "The disk is full."])
    router = Router.load(solo(tmp_path, "read_log"), model=model, tools=[read_log])
    assert router.analyze(text=POEM).status == "completed"
