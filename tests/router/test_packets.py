"""A team with `records`: who gets which pages, what a model is asked, and what is stored."""

import json

import pytest
from PIL import Image

from analysts.documents import Page
from router import Cases, Router
from tests.router.packets import (
    LETTER,
    STATEMENT,
    STUBS,
    figures,
    kinds,
    lenders,
    packet,
    stub,
)
from tests.teams import asked_of, cast, delegate, desk, seen, write_team
from threads.errors import InputError, ServiceError

RIGHT = {"pay": "4100.00", "funds": "9454.90"}
SORTED = [("pay_stub", [1]), ("pay_stub", [2]), ("bank_statement", [3]), ("other", [4])]
APPROVE = '{"recommendation": "approve"}'
BY = {"by": "Lee", "reason": "Seen on paper."}


def summing(request):
    return APPROVE if request.profile.output else "Summed up."


@pytest.mark.parametrize(
    "flow", ["routing: all", "flow: sequence", "flow: group\nspeakers: in_turn"]
)
def test_code_reads_a_clean_packet_and_the_router_sees_no_sorted_page(load, tmp_path, flow):
    model, notes = cast(lead=summing), []
    router = load(lenders(tmp_path, flow), model)
    result = router.analyze(packet(), on_event=notes.append)
    assert (result.status, figures(result), kinds(result)) == ("needs_review", RIGHT, SORTED)
    assert len(model.requests) == 2
    told = seen(model.requests[0])
    assert "bank_statement: packet.txt page 3" in told and "hedge" in told
    assert "Grocer" not in told and told.count("2,100.00") == 1
    sortings = [(e.persona, e.text) for e in notes if e.text.startswith("Sorted")]
    counts = "pay_stub (2 pages), bank_statement (1 page), other (1 page)"
    assert sortings == [("lead", f"Sorted the file into {counts}")]
    assert router.cases.get(result.case_id).records == result.records


def test_an_analyst_with_a_goal_reports_from_its_own_pages_and_records(tmp_path):
    model = cast(lead=summing, ann=["Paid twice."], bob=["One transfer."])
    result = Router.load(lenders(tmp_path), model=model).analyze(packet(), goal="Any transfers?")
    assert [each.answer for each in result.delegations] == ["Paid twice.", "One transfer."]
    told = seen(asked_of(model, "bob")[0])
    assert "Grocer" in told and "closing_balance 9,454.90" in told
    assert "Gross pay" not in told and "hedge" not in told


def test_an_analyst_without_records_gets_every_page(tmp_path):
    team = write_team(
        tmp_path / "mixed", lead="analysts: [ann, bob]\nrouting: all", ann=STUBS, bob=""
    )
    model = cast(lead=summing, bob=["All seen."])
    Router.load(team, model=model).analyze(packet())
    assert all(word in seen(asked_of(model, "bob")[0]) for word in ("Gross pay", "Grocer", "hedge"))


def test_a_kind_whose_analyst_was_not_chosen_is_named_and_no_figure_rests_on_it(tmp_path):
    model = cast(
        lead=[delegate("ann"), summing, summing, delegate("bob"), summing, summing], bob=["Read."]
    )
    router = Router.load(lenders(tmp_path, "routing: model"), model=model)
    result = router.analyze(packet())
    assert (result.status, figures(result)) == ("needs_review", RIGHT | {"funds": None})
    assert "No analyst read the bank_statement on packet.txt page 3." in result.flags

    result = router.chat(result.case_id, "And the bank?")
    assert figures(result) == RIGHT
    assert not any("No analyst" in flag for flag in result.flags)


def test_a_team_sorts_the_packet_when_it_is_another_s_analyst(tmp_path):
    lenders(tmp_path)
    team = write_team(tmp_path / "front", front="analysts: [lenders]")
    model = cast(front=[delegate("lenders"), "Sent on."], lead=summing)
    result = Router.load(team, model=model).analyze(packet())
    assert (figures(result), kinds(result), len(model.requests)) == (RIGHT, SORTED, 4)
    assert figures(Router.load(team, model="none").analyze(packet())) == RIGHT


def test_one_persona_sorts_and_reads_with_no_router(load, tmp_path):
    model = cast(ann=["Twice."])
    router = load(write_team(tmp_path / "alone", ann=STUBS), model)
    result = router.analyze(packet())
    assert kinds(result)[:2] == SORTED[:2] and "Ada Sample" in result.answer
    assert model.requests == []
    assert router.chat(result.case_id, "How often was she paid?").answer == "Twice."
    assert "2,100.00" in seen(model.requests[0])


def test_an_unread_page_leaves_figures_unknown_until_a_person_rules_it_out(tmp_path):
    pages = packet(stub(13, "2,000.00"), STATEMENT, Page(number=3, text="", unread="Corrupt."))
    router = Router.load(lenders(tmp_path), model="none")
    result = router.analyze(pages)
    assert (result.status, figures(result)) == ("incomplete", {"pay": None, "funds": None})
    assert (result.recommendation, len(result.problems)) == ("refer", 1)
    result = router.cases.correct(result.case_id, {"page 3": "other"}, **BY)
    assert figures(result) == {"pay": "2000.00", "funds": "9454.90"}


@pytest.mark.parametrize("spoilt", ["Certainly!", ServiceError("No quota.")])
def test_a_resume_asks_again_about_the_records_that_got_no_usable_answer(tmp_path, spoilt):
    pages = packet(stub(13, "see overleaf") + "\n\n\nCarried over     2,000.00\n", STATEMENT)
    team = lenders(tmp_path)
    result = Router.load(team, model=cast(lead=summing, ann=lambda _: spoilt)).analyze(pages)
    assert (result.status, figures(result)) == ("incomplete", {"pay": None, "funds": "9454.90"})
    assert "page 1" in result.problems[0]

    model = cast(lead=summing, ann=lambda request: json.dumps(nothing(request)))
    result = Router.load(team, model=model).resume(result.case_id)
    assert result.problems == []
    (asked,) = asked_of(model, "ann")
    assert "overleaf" in seen(asked) and "Grocer" not in seen(asked)


def nothing(request):
    """An answer of the shape asked for, which finds no value."""

    def empty(schema):
        if schema.get("type") == "object":
            return {name: empty(each) for name, each in schema["properties"].items()}
        return [] if schema.get("type") == "array" else None

    return empty(request.profile.output.json_schema)


@pytest.mark.parametrize(
    "flow", ["routing: model", "routing: examples", "flow: sequence", "flow: group"]
)
def test_with_no_model_code_does_the_whole_case(tmp_path, monkeypatch, flow):
    monkeypatch.setenv("ROUTEDESK_MODEL", "none")
    team = lenders(
        tmp_path, flow, ann="model: chat:unreachable\nexamples: [Pay]", bob="examples: [Bank]"
    )
    result = Router.load(team).analyze(packet())
    assert (result.status, result.recommendation, figures(result)) == (
        "needs_review",
        "approve",
        RIGHT,
    )
    assert (result.usage.model_calls, result.models) == (0, ["none"])
    assert result.answer == (
        "Code read 3 records about Ada Sample. Pay is 4,100.00; funds is 9,454.90. "
        "Every check passed. Not sorted into any kind, and so not read: packet.txt page 4."
    )


def test_with_no_model_the_answer_names_what_only_a_model_could_do(tmp_path):
    router = Router.load(lenders(tmp_path), model="none")
    result = router.analyze(packet(stub(13, "see overleaf")), goal="Is she paid weekly?")
    assert (result.status, result.recommendation) == ("needs_review", "refer")
    for words in ("no bank statement", "pay_stub[1].gross_pay", "The goal was not addressed"):
        assert words in result.answer


def test_code_s_answer_and_recommendation_follow_a_correction(tmp_path):
    router = Router.load(lenders(tmp_path), model="none")
    case = router.analyze(packet(stub(13, "2,000.00"), STATEMENT)).case_id
    result = router.cases.correct(case, {"pay_stub[1].gross_pay": "900"}, **BY)
    assert "Pay is 900.00" in result.answer and "Failed: is paid." in result.answer
    assert result.recommendation == "refer"
    assert result.records[0].values["gross_pay"].originals[0].value == "2000.00"


@pytest.mark.parametrize(
    ("keys", "reason"),
    [("", "ann has no `records`"), ("fields: {total: money}", "ann has `fields`")],
)
def test_a_team_that_needs_a_model_is_refused_at_load(tmp_path, keys, reason):
    with pytest.raises(InputError, match=reason):
        Router.load(desk(tmp_path / "desk", ann=keys), model="none")


def test_a_follow_up_needs_a_model_and_works_with_one(tmp_path):
    router = Router.load(lenders(tmp_path), model="none")
    result = router.analyze(packet())
    with pytest.raises(InputError, match="needs a model"):
        Router.for_case(result.case_id).chat(result.case_id, "Why?")
    assert router.cases.get(result.case_id) == result

    model = cast(lead=[delegate("bob"), "A grocer's bill.", summing], bob=[seen])
    after = Router.for_case(result.case_id, model=model).chat(result.case_id, "What was spent?")
    assert (after.answer, after.records) == ("A grocer's bill.", result.records)
    assert "Grocer" in after.delegations[-1].answer


def test_a_page_given_to_another_kind_is_read_again_and_the_rest_is_kept(tmp_path):
    pages = packet(stub(13, "2,000.00"), LETTER, stub(27, "2,100.00"), STATEMENT)
    case = Router.load(lenders(tmp_path), model="none").analyze(pages).case_id
    cases = Cases()
    cases.correct(case, {"pay_stub[1].gross_pay": "1", "pay_stub[2].gross_pay": "2500"}, **BY)

    result = cases.correct(case, {"page 1": "other"}, **BY)
    assert figures(result)["pay"] == "2500"
    assert [record.pages for record in result.records if record.kind == "pay_stub"] == [[3]]

    result = cases.correct(case, {"packet.txt pages 1-1": "Pay stub"}, **BY)
    assert figures(result)["pay"] == "4500.00"


@pytest.mark.parametrize(
    ("values", "fault"),
    [
        ({"page 9": "other"}, "has pages 1 to 4"),
        ({"pages 3-2": "other"}, "has pages 1 to 4"),
        ({"page 1": "paystub"}, "pay_stub"),
        ({"pocket.txt page 1": "other"}, "packet.txt"),
        ({"page 1": "other", "pay_stub[7].gross_pay": "1"}, "pay_stub"),
        ({"w2[1].wages": "1"}, "no field `w2`"),
    ],
)
def test_a_correction_that_cannot_be_made_changes_nothing(tmp_path, values, fault):
    router = Router.load(lenders(tmp_path), model="none")
    result = router.analyze(packet())
    with pytest.raises(InputError, match=fault):
        router.cases.correct(result.case_id, values, **BY)
    assert router.cases.get(result.case_id) == result


def test_a_masked_case_keeps_its_amounts_and_shows_no_whole_account_number(tmp_path):
    model = cast(lead=summing, ann=["Read."], bob=["Read."])
    router = Router.load(lenders(tmp_path), model=model, mask=True)
    result = router.analyze(packet(), goal="Check it.")
    assert figures(result) == RIGHT
    router.cases.correct(result.case_id, {"page 3": "other"}, **BY)
    again = router.cases.correct(result.case_id, {"page 3": "bank_statement"}, **BY)
    assert again.records[2].values["account"].value == "********0915"
    shown = [result.model_dump_json(), again.model_dump_json(), *map(seen, model.requests)]
    assert not any("004417220915" in text for text in shown)


def test_a_doubtful_page_is_sorted_by_the_model_and_again_after_a_bad_answer(tmp_path):
    pages = packet(stub(13, "2,000.00"), LETTER, "Earnings statement\n\nTo follow by post.\n")
    team, answers = lenders(tmp_path), ["Certainly!", '{"page1": "pay_stub"}']

    def lead(request):
        return answers.pop(0) if "page1" in str(request.profile.output) else summing(request)

    router = Router.load(team, model=cast(lead=lead, ann=lambda r: json.dumps(nothing(r))))
    result = router.analyze(pages)
    assert result.status == "incomplete" and "packet.txt page 3" in result.problems[0]
    result = router.resume(result.case_id)
    assert (result.problems, kinds(result)[-1]) == ([], ("pay_stub", [3]))
    assert [each.analyst for each in result.delegations] == ["bob", "ann"]


def before_records(folder):
    """The same team as it was when its analysts extracted flat fields."""
    lead = "analysts: [ann, bob]\nrouting: all\nfigures: {pay: sum(gross)}"
    ann = "fields: {gross: {type: list of money, labels: [Gross pay]}}"
    return write_team(folder / "lenders", lead=lead, ann=ann, bob="")


def citing_pay(request):
    cited = {"quote": "2,000.00", "value": "2,000.00", "document": "packet.txt", "page": 1}
    return json.dumps({"gross": [cited]}) if request.profile.output else "Paid."


def test_reading_left_unfinished_before_a_team_had_records_is_begun_again(tmp_path):
    model = cast(lead=summing, ann=citing_pay, bob=[ServiceError("No quota.")])
    case = Router.load(before_records(tmp_path), model=model).analyze(packet()).case_id
    result = Router.load(lenders(tmp_path), model=cast(lead=summing)).resume(case)
    assert (result.problems, figures(result), kinds(result)) == ([], RIGHT, SORTED)
    assert [each.status for each in result.delegations] == ["completed"] * 2


def test_a_case_finished_before_a_team_had_records_keeps_its_own_rules(tmp_path):
    model = cast(lead=summing, ann=citing_pay, bob=["Seen."])
    before = Router.load(before_records(tmp_path), model=model).analyze(packet())
    model = cast(lead=[delegate("bob"), "A grocer.", summing], bob=[seen])
    router = Router.load(lenders(tmp_path), model=model)
    result = router.chat(before.case_id, "Who was paid?")
    assert (result.answer, result.figures, result.records) == ("A grocer.", before.figures, [])
    assert "Grocer" in result.delegations[-1].answer
    assert figures(router.cases.correct(before.case_id, {"gross": "5; 6"}, **BY)) == {"pay": "11"}


def test_masking_leaves_every_amount_and_box_of_the_sample_packet_as_it_was():
    def amounts(mask):
        router = Router.load("loans", model="none", mask=mask)
        result = router.analyze(router.team.sample("two_borrowers"))
        rows = (row for r in result.records for t in ((r.values,), *r.tables.values()) for row in t)
        cells = [cell for row in rows for cell in row.values() if cell.type == "money"]
        return [(cell.value, cell.box) for cell in cells], [f.value for f in result.figures]

    plain = amounts(mask=False)
    assert amounts(mask=True) == plain and len(plain[0]) > 100


def test_a_slow_page_is_announced_before_there_is_a_case(tmp_path):
    Image.new("L", (64, 64), "white").save(tmp_path / "scan.png")
    router, events = Router.load(lenders(tmp_path), model="none"), []
    router.analyze(tmp_path / "scan.png", on_event=events.append)
    assert [event.type for event in events[:2]] == ["note", "case"]
    assert (events[0].persona, events[0].text) == ("lead", "Reading scan.png, page 1 of 1")
