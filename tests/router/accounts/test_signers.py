"""A team that demands a second signer."""

import getpass

import pytest

from router import Router
from router.accounts import Accounts, AuditLog
from tests.router.accounts.signing_in import PASSWORD, signed_in
from tests.router.packets import lenders, packet, stub
from tests.router.test_cli import run
from tests.teams import write_team
from threads.errors import ConflictError
from threads.testing import ScriptedModel

TWO = "routing: all\nreview: always\nsigners: 2"


@pytest.fixture
def router(tmp_path):
    """With the case `one`, which Ada has taken and approved, over a waived check."""
    router = Router.load(lenders(tmp_path, lead=TWO), model="none")
    router.analyze(packet(stub(13, "900.00")), case="one")
    router.cases.assign("one", "Ada")
    router.cases.waive("one", "is_paid", by="Ada", reason="A short month.")
    router.cases.sign_off("one", "approved", by="Ada")
    return router


def test_an_approval_takes_two_people(database, router):
    cases, first = router.cases, router.cases.get("one")
    assert (first.status, first.sign_off, first.first_approval.by) == ("needs_review", None, "Ada")
    listed = cases.summary("one")
    assert (listed.stage, listed.decision, listed.assignee) == ("to_review", None, None)
    assert all("second signer" in cases.export("one", format) for format in ("html", "markdown"))
    with pytest.raises(ConflictError, match="someone else"):
        cases.sign_off("one", "approved", by=" ADA ")
    with pytest.raises(ConflictError, match="Reopen it first"):
        cases.waive("one", "is_paid", by="Bo", reason="No.", withdraw=True)
    done = cases.sign_off("one", "approved", by="Bo", revision=first.revision)
    assert (done.status, done.sign_off.by, done.sign_off.after) == ("completed", "Bo", "Ada")
    assert (done.first_approval, done.set_aside, cases.summary("one").stage) == (
        None,
        None,
        "decided",
    )
    assert not any(act.set_aside for act in cases.file("one").history)


@pytest.mark.parametrize("signers", [[], ["Bo"]])
@pytest.mark.parametrize("change", ["correct", "add", "reopen"])
def test_what_sets_a_sign_off_aside_takes_both_signatures(router, change, signers):
    cases = router.cases
    for name in signers:
        cases.sign_off("one", "approved", by=name)
    match change:
        case "correct":
            result = cases.correct("one", {"pay_stub[1].gross_pay": "950"}, by="Bo", reason="Seen.")
        case "add":
            result = router.add("one", packet(stub(27, "900.00"), name="late.txt"))
        case "reopen":
            result = cases.reopen("one", by="Ada", reason="On second thoughts.")
    assert (result.sign_off, result.first_approval) == (None, None)
    assert cases.sign_off("one", "approved", by="Bo").sign_off is None


def test_one_person_can_reject(router):
    result = router.cases.sign_off("one", "rejected", by="Bo", reason="Too little pay.")
    assert (result.status, result.sign_off.decision, result.set_aside) == (
        "completed",
        "rejected",
        None,
    )
    approval = router.cases.file("one").history[-2]
    assert (approval.by, approval.set_aside.cause) == ("Ada", "rejection")


def test_a_question_leaves_the_first_approval(tmp_path):
    team = write_team(tmp_path / "solo", reader="signers: 2")
    router = Router.load(team, model=ScriptedModel("Read.", "Because."))
    router.analyze(text="Hello.", case="one")
    router.cases.sign_off("one", "approved", by="Ada")
    router.chat("one", "Why?")
    assert router.cases.get("one").first_approval.by == "Ada"


def test_commands_tell_of_it_and_are_logged_once_there_are_accounts(router):
    assert "a second signer. Ada has approved" in run("review", "one").stdout
    run("rename", "one", "Unlogged")
    Accounts().add("Root", "admin")
    shown = run("review", "one", "--approve", "--by", "Bo").stdout
    assert "by Bo, after Ada" in shown
    for told in (shown, *(router.cases.export("one", format) for format in ("html", "markdown"))):
        assert "The name Bo was not verified. The name Ada was not verified." in told
    run("show", "one", "--format", "json")
    run("reopen", "one", "--by", "Bo", "--reason", "Again.")
    case = router.cases.get("one").case_id
    run("delete", "one", "--by", "Bo")
    entries = AuditLog().read()[-2::-1]
    assert [entry.act for entry in entries] == ["approved", "exported", "reopened", "deleted"]
    assert {(entry.via, entry.case_id) for entry in entries} == {("command", case)}
    assert (entries[0].by, entries[0].address) == ("Bo", f"login {getpass.getuser()}")


def test_the_desk_asks_a_second_account(router, open_desk):
    server, path = open_desk("none", router.team.source), "/cases/one"
    for name in ("Ada", "Bo"):
        Accounts().add(name, "reviewer", password=PASSWORD)
    ada, bo = (signed_in(server, name, at=path) for name in ("Ada", "Bo"))
    assert "needs a second signer" in bo.page.text
    assert ada.send(ada.page, "sign-off", decision="approve", by="Bo").status == 409
    page = bo.send(bo.page, "sign-off", decision="approve").text
    assert "after Ada" in page and "Bo was signed in. The name Ada was not verified." in page
