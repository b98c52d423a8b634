"""Whoever signs sees what people have changed, and each change is told in plain words."""

import pytest

from router.export.by_hand import changed_by_hand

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
