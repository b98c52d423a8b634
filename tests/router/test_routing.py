"""A router chooses by examples first, and asks its model when they are unsure."""

import pytest

from router import Router
from tests.teams import asked_of, cast, delegate, desk, seen, write_team

BILLING = "examples: [I was charged twice, Refund my payment, My invoice is wrong, Why this fee?]"
ACCESS = "examples: [I forgot my password, My account is locked, I cannot sign in, Reset my login]"
CHARGED = "I was charged twice, please refund my payment"


def help_desk(tmp_path, lead="", bob=ACCESS):
    return desk(tmp_path / "t", lead=lead, ann=BILLING, bob=bob)


def test_a_confident_case_without_a_summary_costs_one_call(load, tmp_path):
    router = load(help_desk(tmp_path, "summary: false"), cast(ann=["Refund it."]))
    result = router.analyze(text=CHARGED)
    assert (result.status, result.answer, result.usage.model_calls) == (
        "completed",
        "Refund it.",
        1,
    )
    assert (result.choice.method, result.choice.runners_up[0].analyst) == ("examples", "bob")
    assert result.choice.confidence > 0.85
    assert "run_analyst_ann" in repr(router.cases.threads(result.case_id)[0].lines)


def test_after_a_confident_choice_the_router_may_call_more_analysts(tmp_path):
    model = cast(lead=[delegate("bob"), seen], ann=["Refund it."], bob=["Unlock it."])
    result = Router.load(help_desk(tmp_path), model=model).analyze(text=CHARGED)
    assert "Refund it." in result.answer and "Unlock it." in result.answer


@pytest.mark.parametrize("keys", [{"lead": "routing: model"}, {"bob": ""}])
def test_the_model_routes_if_told_to_or_if_an_analyst_has_no_examples(tmp_path, keys):
    model = cast(lead=[delegate("bob"), "Done."], bob=["Mine."])
    result = Router.load(help_desk(tmp_path, **keys), model=model).analyze(text=CHARGED)
    assert (result.choice.method, result.delegations[0].analyst) == ("model", "bob")


def test_without_the_extra_the_model_routes(tmp_path, monkeypatch):
    monkeypatch.setattr("analysts.documents.embeddings.available", lambda: False)
    model = cast(lead=[delegate("ann"), "Done."], ann=["Mine."])
    assert (
        Router.load(help_desk(tmp_path), model=model).analyze(text=CHARGED).choice.method == "model"
    )


def test_input_that_fits_nobody_waits_for_a_person_with_no_model_call():
    router = Router.load("poetry", model=cast())
    result = router.analyze(text="What is the interest rate on an overdraft on my current account?")
    assert (result.status, result.usage.model_calls, result.delegations) == ("needs_review", 0, [])


def test_an_unsure_choice_among_many_goes_to_the_model_with_a_shortlist(tmp_path):
    topics = {f"a{n}": f"examples: [Where is parcel {n}?, Parcel {n} is late]" for n in range(150)}
    team = write_team(tmp_path / "t", lead=f"analysts: [{', '.join(topics)}]", **topics)
    lead = [lambda request: delegate(request.profile.tools[0].name.rpartition("_")[2]), "Done."]
    model = cast(lead=lead, **{name: ["Found."] for name in topics})
    result = Router.load(team, model=model).analyze(text="Where is my parcel?")
    assert (result.status, result.choice.method) == ("completed", "model")
    assert len(asked_of(model, "lead")[0].profile.tools) == 9
