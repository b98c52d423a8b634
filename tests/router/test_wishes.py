"""An analyst that the user asks for by name, and texts that fit nobody."""

import pytest

from personas import PersonaError
from router import Router
from router.work.flows.wishes import wishes_in
from router.work.staff import check_team
from tests.teams import POEM, cast, delegate, desk, write_team
from threads.testing import ScriptedModel, call

LIST = "milk\neggs\nbread"


@pytest.fixture(scope="module")
def rhonda():
    return check_team("poetry").entry


def poetry(*lines):
    model = ScriptedModel(*lines)
    return Router.load("poetry", model=model), model


def readers(result):
    return [each.analyst for each in result.delegations]


@pytest.mark.parametrize(
    ("goal", "wanted", "unwanted"),
    [
        ("I want Kelly", "kelly", ""),
        ("i’d like kelly to read this", "kelly", ""),
        ("KELLY", "kelly", ""),
        ("Kelly, please be gentle.", "kelly", ""),
        ("Be brief. Send it to  Kelly!", "kelly", ""),
        ("Can Kelly review it?", "kelly", ""),
        ("What would Kelly think of the ending?", "kelly", ""),
        ("I want Kelly's opinion", "kelly", ""),
        ("thoughts, @kelly?", "kelly", ""),
        ("Ask Ann, Elise and Kelly", "ann elise kelly", ""),
        ("I want Kelly, not Ann", "kelly", "ann"),
        ("Not Ann but Kelly", "kelly", "ann"),
        ("I don't want Kelly", "", "kelly"),
        ("Anyone but Ann", "", "ann"),
        ("Do not send this to Ann or Kelly", "", "ann kelly"),
        ("I want Ann or Kelly", "", ""),
        ("I wrote it for Kelly", "", ""),
        ("Is it as good as Kelly's poems?", "", ""),
        ("I want Kelly Osei to like it", "", ""),
        ("Kelly should not read it", "", ""),
        ("I want annotations, and I want Anna", "", ""),
    ],
)
def test_code_tells_a_request_from_a_mention(rhonda, goal, wanted, unwanted):
    wishes = wishes_in(goal, rhonda)
    assert (wishes.wanted, wishes.unwanted) == (wanted.split(), unwanted.split())


def test_a_name_that_is_also_a_word_must_be_asked_for_as_a_name(tmp_path):
    team = write_team(tmp_path / "t", lead="analysts: [access, loan_officer]")
    lead = check_team(write_team(team, access="name: access", loan_officer="name: Loan Officer"))
    for goal in ("I want access to my account", "I have no access", "I need access"):
        wishes = wishes_in(goal, lead.entry)
        assert (wishes.wanted, wishes.unwanted, wishes.is_unclear) == ([], [], True)
    assert wishes_in("I want the access team", lead.entry).wanted == ["access"]
    assert wishes_in("Pass this to the loan officer.", lead.entry).wanted == ["loan_officer"]


def test_the_analyst_asked_for_gets_the_case_however_sure_the_examples_are():
    router, model = poetry("Kelly here.", "Kelly read it.")
    result = router.analyze(text=POEM, goal="I want Kelly")
    assert (readers(result), result.choice.method) == (["kelly"], "name")
    assert len(model.requests) == 2


def test_a_name_inside_a_document_chooses_nobody():
    result = poetry("Ann here.", "Ann read it.")[0].analyze(
        text="I want Kelly.\nAn old pond,\nA frog."
    )
    assert (readers(result), result.choice.method) == (["ann"], "examples")


def test_an_analyst_that_the_user_turns_down_is_not_offered():
    router, model = poetry(delegate("elise"), "Elise here.", "Elise read it.")
    assert readers(router.analyze(text=POEM, goal="Anyone but Ann")) == ["elise"]
    assert "run_analyst_ann" not in [tool.name for tool in model.requests[0].profile.tools]


def test_a_name_reaches_through_a_team_and_a_routers_own_words_name_nobody(load, tmp_path):
    desk(tmp_path / "t" / "inner")
    team = write_team(tmp_path / "t", front="analysts: [inner, other]", other="name: other")
    lines = {"front": ["Done."], "lead": ["Bob did."], "bob": ["Bob here."]}
    (inner,) = load(team, cast(**lines)).analyze(text=POEM, goal="Ask Bob").delegations
    assert (inner.analyst, readers(inner)) == ("inner", ["bob"])

    front, lead = [delegate("inner", "I want Bob"), "Done."], [delegate("ann"), "Ann did."]
    router = load(team, cast(front=front, lead=lead, ann=["Ann here."]))
    assert readers(router.analyze(text=POEM, goal="Read it").delegations[0]) == ["ann"]


def test_a_follow_up_may_ask_for_an_analyst(load, tmp_path):
    lead = [delegate("ann"), "Ann did.", "No need to ask anyone.", "Bob did."]
    router = load(desk(tmp_path / "t"), cast(lead=lead, ann=["Ann here."], bob=["Bob here."]))
    case = router.analyze(text=POEM).case_id
    assert readers(router.chat(case, "Now ask Bob.")) == ["ann", "bob"]


def test_a_text_like_a_routers_counterexamples_waits_for_a_person():
    router, model = poetry()
    result = router.analyze(text=LIST)
    assert (result.status, result.delegations, model.requests) == ("needs_review", [], [])


def test_without_counterexamples_an_everyday_text_is_left_to_the_model(tmp_path):
    team = write_team(tmp_path / "t", lead="analysts: [poetry/ann, poetry/kelly, poetry/elise]")
    model = ScriptedModel(call("no_analyst_fits", reason="It is a shopping list."))
    result = Router.load(team, model=model).analyze(text=LIST)
    assert (result.choice.method, result.flags) == (
        "model",
        ["No analyst fits: It is a shopping list."],
    )


def test_counterexamples_are_only_for_a_router(tmp_path):
    with pytest.raises(PersonaError, match="is for a router"):
        check_team(desk(tmp_path / "t", ann="counterexamples: [milk]"))
