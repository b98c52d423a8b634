"""A team's present policy is applied with no model, and each revision keeps the one it had."""

import json

import pytest

from router import Cases, Router
from tests.router.life.bills import BY, CLERK, bill, changed, clerk, clerks
from tests.router.packets import STATEMENT, figures, lenders, packet, stub
from tests.router.test_cli import run
from threads import InputError


def edit(team, persona, old, new):
    path = team / f"{persona}.md"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def failed(result):
    return [check.id for check in result.checks if check.status == "failed"]


@pytest.fixture
def team(tmp_path, database):
    """With the signed cases `low` and `high`."""
    router = Router.load(team := lenders(tmp_path), model="none")
    for key, gross in (("low", "1,200.00"), ("high", "3,000.00")):
        router.analyze(packet(stub(13, gross), STATEMENT), case=key)
        router.cases.sign_off(key, "approved", by="Bo")
    return team


def test_a_dry_run_lists_what_the_recheck_then_does(team):
    cases = Cases()
    before = cases.get("low")
    edit(team, "lead", "pay >= 1000", "pay >= 1500")
    dry = cases.recheck("low", dry_run=True)
    assert cases.get("low") == before
    result = cases.recheck("low", **BY)
    assert (
        changed(dry)
        == changed(result)
        == [
            "Policy is_paid: pay >= 1000 (bar) → pay >= 1500 (bar)",
            "Check is_paid: passed → failed (bar)",
            "Recommendation: approve → refer",
            "Sign-off is set aside (was approved by Bo)",
            "Status: completed → needs_review",
        ]
    )
    assert (result.set_aside.cause, result.set_aside.by) == ("recheck", "Ada")
    assert [case.status for case in cases.list()] == ["completed", "needs_review"]
    assert cases.recheck("low") == result.but(changes=[])


def test_each_revision_keeps_the_policy_that_judged_it(team):
    cases = Cases()
    before = cases.get("low")
    edit(team, "lead", "pay >= 1000", "pay >= 1500")
    assert cases.get("low") == before
    after = cases.recheck("low")
    assert cases.get("low", revision=before.revision) == before
    assert before.sign_off.policy == before.policy != after.policy
    assert (
        "pay >= 1000"
        in run("show", "low", "--revision", before.revision, "--format", "json").stdout
    )
    assert "no revision 999" in run("show", "low", "--revision", 999, code=2).stderr


def test_over_many_cases_a_sign_off_falls_only_where_an_outcome_changes(team):
    edit(team, "lead", "pay >= 1000", "pay >= 1500")
    listed = run("recheck", "--all", "--dry-run").stdout
    assert "2 would take the present policy, and 1 would come out differently" in listed
    assert Cases().get("low").sign_off
    low, high = json.loads(run("recheck", "--all", "--team", team, "--json").stdout)
    assert (len(low["changes"]), len(high["changes"])) == (5, 1)
    assert [bool(Cases().get(key).sign_off) for key in ("low", "high")] == [False, True]


def test_a_case_whose_team_is_gone_stops_no_other(team, tmp_path):
    Router.load("loans", model="none").analyze(text=STATEMENT, case="loan")
    moved = team.rename(tmp_path / "old")
    assert [bool(each.skipped) for each in Cases().recheck_all()] == [True, True, False]
    assert "Skipped: 2" in run("recheck", "--all", code=1).stdout
    with pytest.raises(InputError, match="belongs to the team lenders"):
        Cases().recheck("low", moved)


def test_the_same_key_with_a_changed_team_says_so(team):
    def again():
        notes, router = [], Router.load(team, model="none")
        result = router.analyze(
            packet(stub(13, "1,200.00"), STATEMENT), case="low", on_event=notes.append
        )
        told = [flag for flag in result.flags if flag.startswith("The team")]
        assert told == [note.text for note in notes]
        return " ".join(told)

    assert again() == ""
    edit(team, "lead", "pay >= 1000", "pay >= 1100")
    assert "routedesk recheck" in again()
    Cases().recheck("low")
    assert again() == ""
    edit(team, "ann", "You are ann.", "You are ann. Be brief.")
    assert "use a new key" in again()


def test_code_reads_a_field_that_the_team_has_gained_and_corrections_stay(team):
    cases = Cases()
    cases.correct("low", {"pay_stub[1].gross_pay": "1,250"}, **BY)
    edit(
        team,
        "bob",
        "      account: {",
        "      number: {type: text, labels: [Account number]}\n      account: {",
    )
    edit(
        team,
        "lead",
        "checks:",
        "checks:\n  numbered: all(present(s.number) for s in bank_statement), because So.",
    )
    result = cases.recheck("low")
    assert "Check numbered is new: passed" in changed(result)
    assert figures(result) == {"pay": "1250", "funds": "9454.90"}


def test_a_field_that_nobody_has_read_is_unknown_and_another_type_is_refused(tmp_path):
    router = Router.load(team := clerks(tmp_path), model=(model := clerk()))
    router.analyze(bill("a", "10.00"), case="k")
    model.requests.clear()
    taxed = (
        CLERK.replace("  total:", "  tax: money\n  total:")
        + "  untaxed: not present(tax), because So."
    )
    result = router.cases.recheck("k", clerks(tmp_path, taxed))
    assert [check.status for check in result.checks] == ["passed", "unknown"]
    edit(team, "clerk", "total: money", "total: date")
    with pytest.raises(InputError, match="changed the type of `total`"):
        router.cases.recheck("k")
    assert (router.cases.get("k"), model.requests) == (result, [])


def test_a_late_document_is_judged_by_the_case_s_policy_and_the_caller_is_told(team):
    edit(team, "lead", "pay >= 1000", "pay >= 9000")
    result = Router.load(team, model="none").add("low", text=stub(27, "1,200.00"))
    assert failed(result) == [] and "routedesk recheck" in result.flags[0]
