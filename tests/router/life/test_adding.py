"""A late document is read alone, and what people corrected stays where they put it."""

import json
import random

import pytest

from analysts.documents import Page
from router import Router
from tests.router.life.bills import BY, bill, changed, clerk, clerks, reading, values
from tests.router.packets import LETTER, STATEMENT, figures, lenders, packet, stub
from tests.router.test_cli import run
from tests.router.test_packets import nothing, summing
from tests.teams import POEM, asked_of, cast, delegate, desk, seen, write_team
from threads import InputError
from threads.errors import ServiceError

FIRST, SECOND = stub(13, "2,000.00"), stub(27, "2,100.00")


@pytest.fixture
def coded(tmp_path):
    return Router.load(lenders(tmp_path), model="none")


def pay(result):
    stubs = (record for record in result.records if record.kind == "pay_stub")
    return {each.values["pay_date"].value[-2:]: each.values["gross_pay"].value for each in stubs}


def test_a_late_document_is_read_and_the_result_says_what_changed(load, tmp_path):
    model = cast(lead=summing)
    router = load(lenders(tmp_path), model)
    router.analyze(packet(FIRST, LETTER), case="k")
    router.cases.sign_off("k", "approved", by="Bo")
    model.requests.clear()

    result = router.add("k", packet(STATEMENT, name="bank.txt"), **BY)
    assert figures(result) == {"pay": "2000.00", "funds": "9454.90"}
    assert {
        "Document bank.txt is new",
        "Record bank_statement[1] is new: bank.txt, page 1",
        "Figure funds: unknown → 9,454.90",
        "Check funds_within_limit: unknown (bar) → passed",
        "Sign-off is set aside (was approved by Bo)",
    } <= set(changed(result))
    aside = result.set_aside
    assert (result.status, aside.cause, aside.by, aside.reason) == (
        "needs_review",
        "document",
        *BY.values(),
    )
    assert len(model.requests) == 2 and "hedge" not in seen(model.requests[0])
    assert router.cases.get("k") == result
    assert router.cases.sign_off("k", "approved", by="Bo").changes == []


def test_a_model_is_not_asked_again_about_a_record_that_it_settled(tmp_path):
    def doubtful(day, word):
        return stub(day, f"see {word}") + "\n\n\nCarried over     2,000.00\n"

    model = cast(lead=summing, ann=lambda request: json.dumps(nothing(request)))
    router = Router.load(lenders(tmp_path), model=model)
    router.analyze(packet(doubtful(13, "overleaf")), case="k")
    router.add("k", packet(doubtful(27, "annex"), name="late.txt"))
    first, second = map(seen, asked_of(model, "ann"))
    assert "overleaf" in first and "annex" in second and "overleaf" not in second


def test_a_correction_follows_its_record_when_a_new_version_moves_it(coded):
    coded.analyze(packet(FIRST, SECOND), case="k")
    coded.cases.correct("k", {"pay_stub[2].gross_pay": "2,150"}, **BY)
    result = coded.add("k", packet(stub("06", "1,900.00"), LETTER, FIRST, SECOND))
    assert pay(result) == {"06": "1900.00", "13": "2000.00", "27": "2150"}
    assert not any("correct" in flag for flag in result.flags)
    result = coded.add("k", packet(SECOND, name="renamed.txt"), replaces="packet.txt")
    assert pay(result) == {"27": "2150"}
    assert [each.name for each in coded.cases.documents("k")] == ["renamed.txt"]


def test_a_correction_never_lands_on_another_record_that_takes_its_page(coded):
    coded.analyze(packet(FIRST), case="k")
    coded.cases.correct("k", {"pay_stub[1].gross_pay": "2,050"}, **BY)
    result = coded.add("k", packet(SECOND))
    assert pay(result) == {"27": "2100.00"}
    assert any("`2,050` by Ada is not applied" in flag for flag in result.flags)


@pytest.mark.parametrize(("reissued", "is_flagged"), [("2,600.00", True), ("2,050.00", False)])
def test_a_correction_stays_and_a_new_version_that_differs_is_flagged(coded, reissued, is_flagged):
    coded.analyze(packet(FIRST), case="k")
    coded.cases.correct("k", {"pay_stub[1].gross_pay": "2,050"}, **BY)
    result = coded.add("k", packet(stub(13, reissued)))
    assert pay(result) == {"13": "2050"}
    assert any(f"now gives {reissued}" in flag for flag in result.flags) == is_flagged


def test_a_row_that_a_person_added_is_not_counted_again_when_the_new_version_has_it(coded):
    short = STATEMENT.replace("2026-03-02    Grocer                           -45.10\n", "")
    coded.analyze(packet(short), case="k")
    row = {
        "bank_statement[1].transactions[2]": "date=2026-03-02; description=Grocer; amount=-45.10"
    }
    coded.cases.correct("k", row, **BY)
    (statement,) = coded.add("k", packet(STATEMENT)).records
    assert len(statement.tables["transactions"]) == 2


def test_a_record_that_a_person_typed_in_is_flagged_when_its_document_comes(coded):
    coded.analyze(packet(STATEMENT), case="k")
    typed = {"pay_stub[1]": "employee=Ada Sample; pay_date=2026-03-13; gross_pay=2000"}
    coded.cases.correct("k", typed, **BY)
    result = coded.add("k", packet(FIRST, name="stub.txt"))
    assert any("over again. Both count" in flag for flag in result.flags)


def test_a_legible_copy_cures_an_unread_page_and_the_old_revision_keeps_the_old_one(coded):
    before = coded.analyze(packet(FIRST, Page(number=2, text="", unread="Blurred.")), case="k")
    assert before.status == "incomplete"
    result = coded.add("k", packet(FIRST, STATEMENT))
    assert (result.problems, figures(result)) == ([], {"pay": "2000.00", "funds": "9454.90"})
    assert coded.cases.get("k", revision=before.revision) == before
    (old,) = coded.cases.documents("k", revision=before.revision)
    assert old.pages[1].unread == "Blurred."


def test_in_any_order_of_late_documents_a_case_comes_to_what_it_would_have_at_once(coded):
    for seed in range(6):
        dice, files = random.Random(seed), {}
        pool = [STATEMENT, LETTER, *(stub(day, f"2,0{day}.00") for day in range(10, 16))]
        for step in range(5):
            name = dice.choice("abc")
            files[name] = packet(*dice.sample(pool, dice.randint(1, 3)), f"Note {step}", name=name)
            late = (
                coded.add(f"k{seed}", files[name])
                if step
                else coded.analyze(files[name], case=f"k{seed}")
            )
        at_once = coded.analyze(files.values())
        assert (figures(late), pay(late), late.checks) == (
            figures(at_once),
            pay(at_once),
            at_once.checks,
        )
        assert len({record.key for record in late.records}) == len(late.records)


def test_what_the_case_has_already_changes_nothing(coded):
    coded.analyze(packet(), case="k")
    signed = coded.cases.sign_off("k", "approved", by="Bo")
    assert coded.add("k", packet(name="again.txt")) == signed


def test_a_file_of_the_same_name_can_be_kept_beside_the_first_and_text_always_is(coded):
    coded.analyze(packet(FIRST), text=LETTER, case="k")
    result = coded.add("k", packet(SECOND), text=STATEMENT, keep_both=True)
    result = coded.add("k", text=stub(20, "5.00"))
    assert [each.name for each in result.documents] == [
        *("packet.txt", "text", "packet.txt (2)", "text (2)", "text (3)")
    ]


def test_bad_input_leaves_the_case_as_it_was(coded, tmp_path):
    before = coded.analyze(packet(), case="k")
    late = packet(STATEMENT, name="late.txt")
    for files, options, cause in [
        ([], {}, "nothing to add"),
        ([late, tmp_path / "gone.pdf"], {}, "gone.pdf"),
        ([late], {"replaces": "pakcet.txt"}, "packet.txt"),
        ([late], {"revision": before.revision - 1}, "changed this case"),
    ]:
        with pytest.raises(InputError, match=cause):
            coded.add("k", files, **options)
    with pytest.raises(InputError, match="belongs to the team lenders"):
        Router.load("loans", model="none").add("k", late)
    assert coded.cases.get("k") == before


def test_a_masked_case_masks_its_late_documents(tmp_path):
    model = cast(lead=summing, ann=lambda _: "Paid.", bob=lambda _: "Banked.")
    Router.load(lenders(tmp_path), model=model, mask=True).analyze(
        packet(FIRST), goal="Go.", case="k"
    )
    Router.load(lenders(tmp_path), model=model).add("k", packet(STATEMENT, name="bank.txt"))
    told = "\n".join(map(seen, model.requests))
    assert "Grocer" in told and "004417220915" not in told
    assert len(asked_of(model, "ann")) == 1


def test_fields_are_extracted_from_the_late_document_alone_and_a_list_grows(load, tmp_path):
    router = load(clerks(tmp_path), model := clerk())
    router.analyze(bill("a", "10.00", "20.00"), case="k")
    router.cases.correct("k", {"charges[2]": "25", "charges[3]": "5"}, **BY)
    model.requests.clear()
    result = router.add("k", bill("b", "100.00"))
    assert values(result, "charges") == ["10.00", "25", "5", "100.00"]
    assert not any("Bill a" in seen(request) for request in model.requests)
    assert "Value charges: 10.00; 25.00; 5.00 → 10.00; 25.00; 5.00; 100.00" in changed(result)
    assert "140.00" in seen(model.requests[-1])
    assert values(router.cases.correct("k", {"charges[4]": "90"}, **BY), "charges")[2:] == [
        "5",
        "90",
    ]


def test_a_replaced_document_takes_its_findings_with_it_and_no_item_counts_twice(tmp_path):
    router = Router.load(clerks(tmp_path), model=clerk())
    router.analyze(bill("a", "10.00", "20.00", total="30.00"), bill("b", "7.00"), case="k")
    router.cases.correct("k", {"charges[2]": "25"}, **BY)
    result = router.add("k", bill("a", "11.00", "20.00", total="31.00"))
    assert (figures(result), values(result, "total")) == ({"billed": "43.00"}, ["31.00"])
    result = router.add("k", bill("a", "11.00", "26.00"))
    assert (figures(result), values(result, "total")) == ({"billed": None}, [None])
    assert any("A person corrected an item" in flag for flag in result.flags)


def test_a_corrected_value_stands_against_a_late_one_and_that_is_flagged(tmp_path):
    router = Router.load(clerks(tmp_path), model=clerk())
    router.analyze(bill("a", "10.00", total="30.00"), case="k")
    router.cases.correct("k", {"total": "10"}, **BY)
    result = router.add("k", bill("b", "2.00", total="12.00"))
    assert values(result, "total") == ["10"]
    assert any("which came later, gives 12.00" in flag for flag in result.flags)
    assert not any(
        "came later" in f for f in router.cases.correct("k", {"total": "12"}, **BY).flags
    )


@pytest.mark.parametrize("cure", ["resume", "the same add", "another add"])
@pytest.mark.parametrize("spoilt", [ServiceError("No quota."), "Certainly!"])
def test_no_figure_passes_for_whole_while_a_late_document_is_unread(tmp_path, spoilt, cure):
    team = clerks(tmp_path)
    Router.load(team, model=clerk()).analyze(bill("a", "10.00"), case="k")
    result = Router.load(team, model=cast(clerk=lambda _: spoilt)).add("k", bill("b", "5.00"))
    assert (result.status, figures(result)) == ("incomplete", {"billed": None})

    router = Router.load(team, model=(model := clerk()))
    late = bill("b", "5.00") if cure == "the same add" else bill("c")
    result = router.resume("k") if cure == "resume" else router.add("k", late)
    assert (result.problems, figures(result)) == ([], {"billed": "15.00"})
    assert not any("Bill a" in seen(request) for request in model.requests)


def test_a_document_that_made_the_case_fail_can_be_replaced(tmp_path):
    def fussy(request):
        return ServiceError("Refused.") if "Bill bad" in seen(request) else reading(request)

    router = Router.load(clerks(tmp_path), model=cast(clerk=fussy))
    assert router.analyze(bill("a", "1.00"), bill("bad", "2.00"), case="k").status == "failed"
    result = router.add("k", bill("good", "3.00"), replaces="bad")
    assert (result.problems, figures(result)) == ([], {"billed": "4.00"})


def test_the_analyst_who_took_a_case_gets_the_new_pages_and_its_own_report(load, tmp_path):
    model = cast(
        lead=[delegate("ann"), "One poem.", "Two poems.", seen], ann=["A frog.", "A crow too."]
    )
    router = load(desk(tmp_path / "t"), model)
    router.analyze(text=POEM, case="k")
    result = router.add("k", packet("A crow has settled", name="crow.txt"))
    assert (result.status, result.answer) == ("completed", "Two poems.")
    told = seen(asked_of(model, "ann")[1])
    assert "A crow has settled" in told and "A frog." in told and "silent pond" not in told
    reply = router.chat("k", "Compare them.").answer
    assert all(text in reply for text in ("silent pond", "A crow has settled", "Two poems."))


@pytest.mark.parametrize("flow", ["flow: sequence", "flow: group\nspeakers: in_turn"])
def test_any_flow_takes_a_late_document(tmp_path, flow):
    router = Router.load(lenders(tmp_path, flow), model=cast(lead=summing))
    router.analyze(packet(FIRST), case="k")
    result = router.add("k", packet(SECOND, STATEMENT, name="late.txt"))
    assert (result.problems, figures(result)) == ([], {"pay": "4100.00", "funds": "9454.90"})


def test_a_late_document_goes_to_the_nested_team_that_took_the_case(tmp_path):
    lenders(tmp_path)
    team = write_team(tmp_path / "front", front="analysts: [lenders, other]", other="")
    model = cast(front=[delegate("lenders"), "Sent on.", "Sent again."], lead=summing)
    router = Router.load(team, model=model)
    router.analyze(packet(FIRST), case="k")
    assert figures(router.add("k", packet(SECOND, name="late.txt")))["pay"] == "4100.00"


def test_the_command_adds_a_file(coded, tmp_path):
    coded.analyze(packet(FIRST), case="k")
    (late := tmp_path / "bank.txt").write_text(STATEMENT)
    assert "Figure funds: unknown → 9,454.90" in run("add", "k", late, "--by", "Ada").stdout
    again = run("add", "k", late, "--json")
    assert json.loads(again.stdout)["changes"] == [] and "already" in again.stderr
    assert "Ada added bank.txt" in run("show", "k").stdout
