"""A question changes nothing, is answered from the present values, and may go on for ever."""

import json
from functools import partial
from types import SimpleNamespace

import pytest

from analysts.budget import Budget
from analysts.tools.context import ToolContext
from analysts.tools.declaration import tool
from analysts.tools.queries import Query
from router import Router
from router.cli import attending
from tests.router.life.bills import BY
from tests.router.packets import STATEMENT, lenders, packet, stub
from tests.router.test_cli import run
from tests.teams import POEM, asked_of, cast, delegate, desk, outputs, seen, write_team
from threads import InputError
from threads.errors import ServiceError
from threads.testing import ScriptedModel, call


def answering(request):
    if request.profile.output:
        return '{"recommendation": "approve"}'
    if "Bring this summary" in seen(request):
        return "They talked at length." + " The word was heron." * ("heron" in seen(request))
    if "poison" in seen(request):
        return ServiceError("The request was refused.")
    return f"Reply {len(request.turns)}."


def case_of(result):
    """All but the questions and what they cost."""
    return result.model_dump(exclude={"follow_ups", "usage", "usage_by_analyst"})


def signed_loan(load, tmp_path, model):
    router = load(lenders(tmp_path), model)
    router.analyze(packet(stub(13, "2,000.00"), STATEMENT), case="k")
    return router, router.cases.sign_off("k", "approved", by="Bo")


def test_a_question_leaves_the_answer_the_sign_off_and_the_revision(load, tmp_path):
    router, before = signed_loan(load, tmp_path, cast(lead=answering))
    reply = router.chat("k", "Why?", revision=before.revision)
    after = router.cases.get("k")
    assert reply.answer == after.follow_ups[0].answer != before.answer
    assert case_of(after) == case_of(before)
    assert json.loads(router.cases.export("k", "json"))["result"]["answer"] == before.answer
    assert router.cases.reopen("k", revision=before.revision, **BY).revision > before.revision


def test_a_question_that_fails_harms_neither_the_case_nor_the_next_question(load, tmp_path):
    router, before = signed_loan(load, tmp_path, cast(lead=answering))
    reply = router.chat("k", "Some poison.")
    assert reply.status == "incomplete" and "refused" in reply.problems[0]
    assert case_of(router.cases.get("k")) == case_of(before)
    assert router.cases.list()[0].status == "completed"
    reply = router.chat("k", "Why?")
    assert (reply.status, reply.problems) == ("completed", [])
    assert [each.status for each in reply.follow_ups] == ["failed", "completed"]


def test_a_question_that_is_too_long_is_refused_and_not_stored(tmp_path):
    model = cast(lead=answering, context_window=8192)
    router, before = signed_loan(
        lambda team, model: Router.load(team, model=model), tmp_path, model
    )
    with pytest.raises(InputError, match="leaves room for"):
        router.chat("k", "1 2 3 4 5 " * 10_000)
    assert router.cases.get("k") == before and len(model.requests) == 2


@pytest.mark.parametrize("again", ["resume", "chat"])
def test_a_failed_question_is_tried_again_without_paying_for_its_analyst_twice(tmp_path, again):
    lead = [delegate("ann"), "Fine.", delegate("bob"), ServiceError("No quota."), "Bob agrees."]
    router = Router.load(desk(tmp_path / "t"), model=cast(lead=lead, ann=["A frog."], bob=["Yes."]))
    router.analyze(text=POEM, case="k")
    assert router.chat("k", "And Bob?").status == "incomplete"
    reply = router.resume("k") if again == "resume" else router.chat("k", "And Bob?")
    assert (reply.status, reply.answer, len(reply.follow_ups)) == ("completed", "Bob agrees.", 1)
    assert router.cases.get("k").answer == "Fine."


def test_a_question_that_waits_for_an_answer_leaves_the_sign_off(tmp_path):
    model = cast(ann=["Fine.", call("ask_user", question="Which?"), lambda r: outputs(r)[0]])
    router = Router.load(write_team(tmp_path / "t", ann="tools: [ask_user]"), model=model)
    router.analyze(text=POEM, case="k")
    signed = router.cases.sign_off("k", "approved", by="Bo").sign_off
    assert router.chat("k", "And the other?").questions
    reply = router.answer("k", "The pond.", by="Bo")
    assert (reply.status, reply.sign_off) == ("completed", signed) and "The pond." in reply.answer


def test_router_and_analyst_are_shown_the_corrected_values_and_not_the_old_ones(load, tmp_path):
    model = cast(lead=[answering, answering, delegate("ann"), "Too little."], ann=["Little."])
    router, _ = signed_loan(load, tmp_path, model)
    router.cases.correct("k", {"pay_stub[1].gross_pay": "812.34"}, **BY)
    router.chat("k", "Is she paid enough?")
    told = seen(asked_of(model, "lead")[2])
    assert "pay: 812.34" in told and "is_paid failed" in told and "2,000.00" not in told
    told = seen(asked_of(model, "ann")[0])
    assert "gross_pay 812.34" in told and "gross_pay 2,000.00" not in told


def test_the_values_are_told_once_until_they_change(tmp_path):
    model = cast(lead=answering)
    router, _ = signed_loan(lambda team, model: Router.load(team, model=model), tmp_path, model)
    for question in ("One?", "Two?"):
        router.chat("k", question)
    assert seen(model.requests[-1]).count("as it stands now") == 1


def test_a_long_conversation_goes_on_with_exact_values_and_a_whole_record(load, tmp_path):
    model = cast(lead=answering, context_window=4096)
    router, before = signed_loan(load, tmp_path, model)
    questions = [
        "Remember the word heron.",
        *(f"Question {n}: " + "so on " * 250 for n in range(12)),
    ]
    assert {router.chat("k", question).status for question in questions} == {"completed"}

    told = seen(model.requests[-1])
    assert "The word was heron." in told and "Question 0" not in told and "Question 10" in told
    assert "funds: 9,454.90" in told and "gross_pay 2,000.00" in told
    stored = [line.text for thread in router.cases.threads("k") for line in thread.lines]
    assert all(question.strip() in stored for question in questions)
    assert case_of(router.cases.get("k")) == case_of(before)


def test_a_lone_analyst_keeps_its_document_and_a_wordy_summary_is_bounded(tmp_path):
    model = cast(ann=lambda request: "word " * 900, context_window=4096)
    router = Router.load(write_team(tmp_path / "t", ann=""), model=model)
    router.analyze(text=POEM, case="k")
    assert {router.chat("k", f"Question {n}?").status for n in range(8)} == {"completed"}
    assert POEM in seen(model.requests[-1])


def test_a_group_talks_on_past_the_window(tmp_path):
    def wordy(request):
        return "word " * 200

    model = cast(lead=wordy, ann=wordy, bob=wordy, context_window=4096)
    router = Router.load(desk(tmp_path / "t", lead="flow: group\nspeakers: in_turn"), model=model)
    router.analyze(text=POEM, case="k")
    assert {router.chat("k", f"Question {n}?").status for n in range(6)} == {"completed"}
    assert any(thread.continues for thread in router.cases.threads("k"))


def test_a_chat_at_the_terminal_outlives_a_line_that_is_too_long(tmp_path, model_server):
    run("analyze", "--team", desk(tmp_path / "t"), "--text", POEM, "--case", "k")
    ran = run("chat", "k", "--context-window", 4096, input="1 2 3 " * 9000 + "\nWhy?\n", code=2)
    assert "leaves room for" in ran.stderr and model_server.answer in ran.stdout


@tool
async def write(context: ToolContext, text: str) -> str:
    """Write the letter, flag it, and give what was there before."""
    before = [await context.files.read(name) for name in context.files.names()]
    before.append(context.state.get("flag:letter"))
    context.files.write("letter.txt", text)
    await context.state.set("flag:letter", f"Look at {text}")
    await Query(sql=text, columns=[], rows=[], is_cut=False).keep(context)
    return repr(before)


@tool(needs_approval=True)
def pay() -> str:
    """Pay."""
    return "Paid."


def signed_letter(tmp_path, *later):
    model = cast(ann=[call("write", text="100"), "Written.", *later])
    team = write_team(tmp_path / "t", ann="tools: [write, pay]")
    router = Router.load(team, model=model, tools=[write, pay])
    router.analyze(text=POEM, case="k")
    return router, router.cases.sign_off("k", "approved", by="Bo")


def last_output(request):
    return outputs(request)[-1]


def test_what_a_question_s_tools_leave_is_under_its_exchange_alone(database, tmp_path):
    turns = [each for text in ("999", "5", "7") for each in (call("write", text=text), last_output)]
    router, before = signed_letter(tmp_path, *turns)
    cases, reply = router.cases, router.chat("k", "Make it 999.")
    after = cases.get("k", revision=before.revision)
    assert case_of(after) == case_of(before)
    (exchange,) = after.follow_ups
    assert (exchange.flags, exchange.queries[0].sql) == (["Look at 999"], "999")
    assert reply.files == exchange.files
    assert cases.read("k", "letter.txt") == b"100"
    assert cases.read("k", "follow-up-1/letter.txt") == b"999"
    assert [path.read_text() for path in cases.save("k", tmp_path / "out")] == ["100", "999"]
    assert all("follow-up-1/letter" in cases.export("k", each) for each in ("html", "markdown"))
    # The next question goes on from it, and work on the case does not.
    assert router.chat("k", "Now 5.").answer == "[b'999', 'Look at 999']"
    assert router.add("k", text="A late page.").answer == "[b'100', 'Look at 100']"


def test_a_question_that_waits_for_an_approval_changes_nothing(database, tmp_path):
    router, before = signed_letter(tmp_path, call("pay"), call("pay"), last_output)
    cases, (dropped,) = router.cases, router.chat("k", "Pay it.").questions
    assert case_of(cases.get("k").but(questions=[])) == case_of(before)
    assert (cases.summary("k").status, cases.summary("k").stage) == ("completed", "decided")
    (asked,) = router.chat("k", "Pay it now.").questions
    reopened = cases.reopen("k", revision=before.revision, **BY)
    with pytest.raises(InputError, match="not waiting for that"):
        router.answer("k", approve=True, question=dropped.key)
    with pytest.raises(InputError, match="Give the `key`"):
        router.answer("k", approve=True, revision=reopened.revision)
    assert router.answer("k", approve=True, question=asked.key).answer == "Paid."
    assert case_of(cases.get("k")) == case_of(reopened.but(questions=[]))


def test_a_question_on_another_model_leaves_the_case_s_own(tmp_path):
    router, before = signed_letter(tmp_path)
    setup, other = router.cases.record("k").setup, ScriptedModel(call("pay"), "Done.", name="other")
    asked = Router.load(setup.source, model=other, tools=[write, pay], budget=Budget(seconds=77))
    asked.chat("k", "Pay it.")
    assert asked.answer("k", approve=True).follow_ups[0].models == asked.models != before.models
    assert router.cases.record("k").setup == setup
    assert case_of(router.cases.get("k")) == case_of(before)


def test_review_approves_only_the_call_that_was_shown(tmp_path, monkeypatch):
    router, _ = signed_letter(tmp_path, call("pay"), call("pay"), last_output)
    monkeypatch.setattr(Router, "for_case", lambda *_, **__: router)
    (first,) = router.chat("k", "Pay it twice.").questions
    approve = ("review", "k", "--approve", "--question", first.key, "--by", "Cy")
    shown = run(*approve).stdout
    (second,) = router.cases.get("k").questions
    assert f"--question {second.key}" in " ".join(shown.split())
    assert "not waiting for that" in run(*approve, code=2).stderr
    assert router.cases.get("k").questions == [second]


def test_an_approval_at_the_terminal_bears_a_name(tmp_path, monkeypatch):
    router, _ = signed_letter(tmp_path, call("pay"), last_output)
    monkeypatch.setattr("sys.stdin", SimpleNamespace(isatty=lambda: True))
    monkeypatch.setattr(type(attending.console), "is_terminal", True)
    monkeypatch.setattr("click.confirm", lambda *_, **__: True)
    assert (
        attending.watched(router, partial(router.chat, "k", "Pay."), False, "Cy").answer == "Paid."
    )
    assert router.cases.file("k").history[-1].by == "Cy"


def test_a_cancelled_case_is_no_longer_to_do(database, tmp_path):
    team = write_team(tmp_path / "t", ann="tools: [pay]")
    router = Router.load(team, model=cast(ann=[call("pay")]), tools=[pay])
    router.analyze(text=POEM, case="k")
    assert router.cases.queue().unassigned == 1
    router.cases.cancel("k")
    assert (router.cases.queue().unassigned, router.cases.summary("k").stage) == (0, "done")
