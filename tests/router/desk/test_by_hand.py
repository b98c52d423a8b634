"""Whoever signs sees what people have changed, and each change is told in plain words."""

import pytest

from router import Router
from router.export.by_hand import changed_by_hand
from tests.router.desk.people import Person
from tests.router.packets import STATEMENT, lenders, packet, stub

GROSS, ROWS = "pay_stub[1].gross_pay", "bank_statement[1].transactions"
ROW = "date=2026-03-20; description=Fee; amount=-5"


def correct(server, *steps):
    for address, value in steps:
        server.cases.correct(server.case, {address: value}, by="Ada", reason="Seen on paper.")
    return server.cases.file(server.case)


def test_only_what_now_differs_from_the_documents_is_listed(lending):
    def listed(*steps):
        return [change.display for change in changed_by_hand(correct(lending, *steps))]

    assert listed() == []
    assert listed((GROSS, "9"), (GROSS, "2.5k")) == [f"{GROSS}: 2,000.00 → 2,500.00"]
    assert listed((GROSS, "none")) == [f"{GROSS}: 2,000.00 → none"]
    assert listed((GROSS, "2000")) == []
    assert listed((f"{ROWS}[3]", ROW)) == [f"{ROWS}[3]: added"]
    assert listed((f"{ROWS}[3]", "none")) == []
    assert listed(
        (f"{ROWS}[1]", "none"),
        (f"{ROWS}[2].amount", "15"),
        ("pay_stub[3]", "gross_pay=50"),
        ("pay_stub[2]", "none"),
        ("page 1", "other"),
    ) == [
        "page 1: read as other",
        "pay_stub[1]: removed",
        f"{ROWS}[1]: removed",
        f"{ROWS}[2].amount: 1,500.00 → 15.00",
        "pay_stub[2]: added",
    ]


@pytest.mark.parametrize(
    ("address", "value", "did"),
    [
        (GROSS, "1,900", f"corrected {GROSS} to 1,900"),
        ("pay_stub[2]", "none", "removed pay_stub[2]"),
        (f"{ROWS}[3]", ROW, f"added {ROWS}[3] with {ROW}"),
        (ROWS, "confirmed", f"confirmed that no row of {ROWS} is missing"),
    ],
)
def test_the_history_says_what_a_correction_did(lending, address, value, did):
    assert correct(lending, (address, value)).history[-1].did == did


def test_a_signer_sees_the_correction_that_makes_a_check_pass(open_desk, tmp_path):
    server = open_desk("none", team := lenders(tmp_path))
    server.case = (
        Router.load(team, model="none").analyze(packet(stub(13, "9.00"), STATEMENT)).case_id
    )
    correct(server, (GROSS, "9,000"))
    page = (bo := Person(server)).get(f"/cases/{server.case}")
    (change,) = page.soup.select("#verdict #by-hand[open] li")
    assert "Every check passed" in page.text
    assert "Pay stub 1, gross pay: 9.00 → 9,000.00 by Ada: Seen on paper." in page.text
    assert "Was 9.00" in bo.get(change.a["href"]).text


def test_the_desk_words_an_address_and_leaves_what_was_typed(lending):
    correct(lending, ("pay_stub[2]", "none"), (f"{ROWS}[1].description", "wire_in"))
    said = lending.ada.get(lending.path).text
    assert "Ada removed pay stub 2." in said and "transaction 1, description to wire_in." in said


def test_an_export_tells_a_waived_check_and_a_rejection(lending):
    correct(lending, (GROSS, "1"), ("pay_stub[2].gross_pay", "1"))
    lending.act("/checks/is_paid", "waive")
    lending.act("", "sign-off", decision="reject")
    report = lending.cases.export(lending.case, "markdown")
    assert "## Waived\n\n- is_paid failed" in report and "did not pass" not in report
    badges = lending.ada.get(f"{lending.path}/export/html").soup.select("h1 + .facts .badge")
    assert [badge.text for badge in badges] == ["Rejected"]


def test_a_removed_record_says_so(lending):
    panel = lending.act("/records/pay_stub[2]", "remove").soup.select_one("#panel")
    assert "This record was removed" in panel.text


def test_an_unknown_figure_leads_to_the_value_that_it_lacks(lending):
    correct(lending, (GROSS, "none"))
    (link,) = lending.ada.get(f"{lending.path}/figures/pay").soup.select("#panel .caution a")
    assert link.text == "Enter pay stub 1, gross pay"
    page = lending.act(link["href"].removeprefix(lending.path), "correct", value="100")
    assert "2,200.00" in page.soup.select_one("#ratios").text


def test_the_queue_tells_an_approval_over_open_conditions(lending):
    correct(lending, ("bank_statement[1].closing_balance", "9,000"))
    lending.act("", "sign-off", decision="approve")
    assert "approved over 1 open" in lending.ada.get("/?view=decided").text
