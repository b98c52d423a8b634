"""Severities, conditions, waivers and sign-offs, and the record that each leaves."""

import json
import sqlite3
from contextlib import closing

import pytest

from router import Cases, Router
from tests.router.life.bills import BY, CLERK, bill, clerk, clerks
from tests.router.packets import LETTER, STATEMENT, STATEMENTS, STUBS, packet, stub
from tests.router.test_cli import run
from tests.teams import cast, seen, write_team
from threads import ConflictError, InputError

CHECKS = """
checks:
  is_paid:
    rule: sum(s.gross_pay for s in pay_stub) >= 1000
    reason: The borrower must have an income.
  has_statement:
    rule: present(bank_statement)
    reason: The file must hold a bank statement.
    severity: Condition
    ask: A bank statement.
  has_funds:
    rule: sum(s.closing_balance for s in bank_statement) >= 100
    reason: There must be funds.
    severity: condition
    ask: A gift letter.
  is_modest:
    each: pay_stub
    rule: gross_pay <= 5000
    reason: Large pay is worth a look.
    severity: warning
  is_not_tiny:
    each: pay_stub
    rule: gross_pay >= 100
    reason: Pay must be for a whole period.
    severity: condition
"""


@pytest.fixture
def open_case(tmp_path):
    def open_case(*pages, keys="", model="none"):
        lead = f"analysts: [ann, bob]\nrouting: all\n{keys}{CHECKS}"
        router = Router.load(
            write_team(tmp_path / "t", lead=lead, ann=STUBS, bob=STATEMENTS), model=model
        )
        return router, router.analyze(packet(*pages), case="k")

    return open_case


def ids(checks):
    return [check.id for check in checks]


def waived(result):
    return ids(check for check in result.checks if check.waiver)


def test_a_warning_is_shown_and_stands_in_nobody_s_way(open_case):
    _, result = open_case(stub(13, "6,000.00"), STATEMENT)
    assert (result.status, result.recommendation) == ("completed", "approve")
    assert (result.grounds, result.conditions) == ([], [])
    assert "worth a look" in result.flags[0]


def test_a_missing_document_is_asked_for_once_and_its_arrival_clears_the_conditions(open_case):
    router, result = open_case(stub(13, "2,000.00"))
    assert ids(result.conditions) == ["has_statement", "has_funds"]
    listed = run("conditions", "k").stdout
    assert "1. A bank statement." in listed and "gift" not in listed
    assert router.add("k", text=STATEMENT).conditions == []


def test_a_decline_gives_its_reasons_with_the_bars_first(open_case):
    def declining(request):
        return '{"recommendation": "decline"}' if request.profile.output else "No."

    router, result = open_case(
        stub(13, "50.00"), stub(27, "60.00"), STATEMENT, model=cast(lead=declining)
    )
    reasons = ["The borrower must have an income.", "Pay must be for a whole period."]
    assert result.reasons == json.loads(run("reasons", "k", "--json").stdout) == reasons
    router.cases.waive("k", "is_not_tiny", **BY)
    assert router.cases.sign_off("k", "rejected", **BY).reasons == reasons[:1]
    assert "Reasons to decline" in router.cases.export("k", "markdown")
    router.cases.reopen("k", **BY)
    assert router.cases.sign_off("k", "approved", by="Bo").reasons == []


def test_a_waiver_has_a_name_and_a_reason_and_can_be_withdrawn(open_case, database):
    router, _ = open_case(stub(13, "900.00"), STATEMENT)
    result = json.loads(
        run("waive", "k", "Is paid", "--by", "Ada", "--reason", "Rich.", "--json").stdout
    )
    (check,) = (check for check in result["checks"] if check["waiver"])
    assert (check["status"], check["waiver"]["by"], check["waiver"]["reason"]) == (
        "failed",
        "Ada",
        "Rich.",
    )
    assert (result["recommendation"], result["grounds"], result["flags"]) == ("approve", [], [])
    assert "waived by Ada: Rich." in router.cases.export("k", "html")
    assert router.cases.sign_off("k", "approved", by="Bo").sign_off.over == ()
    with pytest.raises(ConflictError, match="Reopen it first"):
        router.cases.waive("k", "is_paid", withdraw=True, **BY)
    router.cases.reopen("k", **BY)
    assert router.cases.waive("k", "is_paid", withdraw=True, **BY).recommendation == "refer"


@pytest.mark.parametrize(
    ("check", "options", "cause"),
    [
        ("is_payd", BY, "is_paid"),
        ("has_funds", BY, "needs no waiver"),
        ("is_paid", BY | {"reason": " "}, "Give a reason"),
        ("is_paid", BY | {"by": ""}, "name"),
        ("is_paid", BY | {"withdraw": True}, "has no waiver"),
    ],
)
def test_a_waiver_that_cannot_be_given_leaves_the_case_as_it_was(open_case, check, options, cause):
    router, before = open_case(stub(13, "900.00"), STATEMENT)
    with pytest.raises(InputError, match=cause):
        router.cases.waive("k", check, **options)
    assert router.cases.get("k") == before


def test_a_waiver_stays_with_its_record_and_lapses_when_the_values_behind_it_change(open_case):
    router, _ = open_case(stub(13, "50.00"), stub(27, "60.00"))
    router.cases.waive("k", "is_not_tiny:pay_stub[2]", **BY)
    assert waived(router.cases.waive("k", "is_paid", **BY)) == [
        "is_not_tiny:pay_stub[2]",
        "is_paid",
    ]
    assert len(waived(router.add("k", text=STATEMENT))) == 2
    moved = router.add(
        "k", packet(stub("06", "70.00"), LETTER, stub(13, "50.00"), stub(27, "60.00"))
    )
    assert waived(moved) == ["is_not_tiny:pay_stub[3]"]
    assert waived(router.cases.correct("k", {"pay_stub[3].gross_pay": "6"}, **BY)) == []


def test_a_waiver_leaves_a_sign_off_standing_and_a_follow_up_is_told_of_it(open_case):
    model = cast(
        lead=lambda request: (
            '{"recommendation": "refer"}' if request.profile.output else seen(request)
        )
    )
    router, _ = open_case(stub(13, "2,000.00"), model=model)
    signed = router.cases.sign_off("k", "approved", by="Bo").sign_off
    assert router.cases.waive("k", "has_statement", **BY).sign_off == signed
    assert "waived by Ada" in router.chat("k", "What is open?").answer


def test_an_approval_over_a_failed_check_without_a_reason_says_so(open_case):
    router, _ = open_case(stub(13, "900.00"), STATEMENT)
    assert router.cases.sign_off("k", "approved", by="Bo").sign_off.over == ("is_paid",)
    said = "approved the case over the open check is_paid, and gave no reason"
    assert all(said in router.cases.export("k", format) for format in ("html", "markdown", "json"))
    assert said in run("show", "k").stdout


def test_a_team_can_demand_a_reason(open_case):
    router, _ = open_case(stub(13, "900.00"), STATEMENT, keys="demands: reason")
    assert "demands one" in run("review", "k", "--approve", code=2).stderr
    router.cases.sign_off("k", "approved", **BY)
    assert "demands one" in run("delete", "k", code=2).stderr
    run("delete", "k", "--reason", "Withdrawn.")


def test_a_team_can_demand_that_each_bar_is_waived(open_case):
    router, _ = open_case(stub(13, "900.00"), keys="demands: waiver")
    with pytest.raises(InputError, match="no approval over a bar: is_paid\\."):
        router.cases.sign_off("k", "approved", **BY)
    router.cases.waive("k", "is_paid", **BY)
    assert router.cases.sign_off("k", "approved", **BY).sign_off.over == (
        "has_statement",
        "has_funds",
    )


def test_reopening_says_who_when_and_why(open_case, database):
    router, _ = open_case(stub(13, "2,000.00"), STATEMENT)
    signed = router.cases.sign_off("k", "approved", by="Bo").sign_off
    assert "Give a reason" in run("reopen", "k", code=2).stderr
    assert (
        "No longer approved by Bo" in run("reopen", "k", "--by", "Ada", "--reason", "A tip.").stdout
    )
    result = router.cases.get("k")
    aside = result.set_aside
    assert (result.status, result.sign_off) == ("needs_review", None)
    assert (aside.sign_off, aside.by, aside.reason) == (
        signed,
        "Ada",
        "A tip.",
    ) and aside.at >= signed.at
    assert "correction" not in router.cases.export("k", "markdown")
    with pytest.raises(ConflictError, match="open already"):
        router.cases.reopen("k", **BY)
    assert router.cases.sign_off("k", "rejected", **BY).set_aside is None


def test_deleting_a_signed_case_leaves_a_record_and_no_content(open_case, database):
    router, result = open_case(stub(13, "2,000.00"))
    router.cases.sign_off("k", "approved", by="Bo", reason="Ada Sample is sound.")
    router.cases.delete(router.analyze(text=LETTER).case_id)
    run("delete", "k", "--by", "Cy")
    (deletion,) = router.cases.deletions()
    said = f"Cy deleted {result.case_id}, which Bo had approved, and gave no reason."
    assert deletion.display == said and "Sample" not in deletion.model_dump_json()
    assert said in run("cases", "--deleted").stdout and said in run("show", "k", code=2).stderr


def test_deleting_a_damaged_case_that_was_signed_leaves_a_record_too(open_case, tmp_path):
    router, _ = open_case(stub(13, "2,000.00"))
    router.cases.sign_off("k", "approved", by="Bo")
    with closing(sqlite3.connect(tmp_path / "default" / "routedesk.db")) as connection, connection:
        connection.execute("UPDATE cases SET body = '{}'")
    Cases().delete("k")
    assert [each.signed_by for each in Cases().deletions()] == ["Bo"]


def test_a_rejection_keeps_the_reasons_that_were_signed(tmp_path):
    router = Router.load(team := clerks(tmp_path), model=clerk())
    router.analyze(bill("a.txt", "2000"), case="k")
    signed = router.cases.sign_off("k", "rejected", **BY)
    with pytest.raises(ConflictError, match="already rejected"):
        router.cases.waive("k", "within_limit", **BY)
    clerks(tmp_path, CLERK.replace("A bill may come to", "The limit is"))
    after = router.cases.recheck("k", team)
    assert after.checks[0].reason == "The limit is 1,000." and after.sign_off == signed.sign_off
    assert after.reasons == signed.reasons == ["A bill may come to 1,000."]


@pytest.mark.parametrize(
    ("rule", "decision", "reason", "stands"),
    [
        ("signers: 2", "approved", "Seen.", False),
        ("signers: 2", "rejected", "Seen.", True),
        ("demands: reason", "approved", "", False),
        ("demands: reason", "approved", "Seen.", True),
        ("demands: waiver", "approved", "Seen.", False),
    ],
)
def test_a_recheck_sets_aside_what_the_new_rules_refuse(tmp_path, rule, decision, reason, stands):
    router = Router.load(clerks(tmp_path), model=clerk())
    router.analyze(bill("a.txt", "2000"), case="k")
    router.cases.sign_off("k", decision, by="Ada", reason=reason)
    after = router.cases.recheck("k", clerks(tmp_path, CLERK + rule))
    assert (bool(after.sign_off), bool(after.set_aside)) == (stands, not stands)
    assert after.status == ("completed" if stands else "needs_review")


def test_an_export_is_headed_by_the_case_s_name(tmp_path):
    router = Router.load(clerks(tmp_path), model=clerk())
    router.analyze(bill("a.txt", "20"), case="k", name="The March bill")
    assert router.cases.export("k").startswith("# The March bill\n")
    assert "<h1>The March bill</h1>" in router.cases.export("k", "html")
