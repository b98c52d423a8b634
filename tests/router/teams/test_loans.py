"""The loans team with no model, on its samples, on public files and on packets of text."""

import pytest

from router import Router
from tests.shared_data import shared

APPLICATION = """\
Loan application
Borrower name: Ada Sample
Application date: 04/01/2026
Total monthly income: $4,000.00
Other monthly payments: $600.00
"""
TERMS = """\
Loan Estimate
Loan amount: $211,000
Interest rate: 4%
Monthly principal and interest: $703.33
Cash to close: $27,791
"""


def stub(period="03/01/2026 - 03/31/2026", gross="4,000.00", employer="Kite Works Inc"):
    return (
        f"Earnings statement\nEmployee: Ada Sample\nEmployer: {employer}\nPay period: {period}\n"
        f"Gross pay: {gross}\nNet pay: 500.00\n"
    )


def statement(account, month, opening, *rows, holder="Ada Sample"):
    lines = [f"{month:02}/10/2026   {what:30}{amount:>12,.2f}" for what, amount in rows]
    closing, last = opening + sum(amount for _, amount in rows), (31, 28, 31)[month - 1]
    return (
        f"Account statement\nAccount holder: {holder}\nAccount number: {account}\n"
        f"Statement period: {month:02}/01/2026 to {month:02}/{last}/2026\n"
        f"Opening balance: {opening:,.2f}\nClosing balance: {closing:,.2f}\n\n"
        f"Date         {'Description':30}{'Amount':>12}\n" + "\n".join(lines)
    )


@pytest.fixture
def loans(tmp_path):
    return Router.load("loans", model="none", database=tmp_path / "db")


@pytest.fixture
def analyze(loans, tmp_path):
    def run(*texts):
        paths = [tmp_path / f"{n}.txt" for n in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return loans.analyze(paths)

    return run


def shown(result):
    found = {each.name: each.display for each in (*result.findings, *result.figures)}
    return found | {check.name: check.status for check in result.checks}


def unmet(result, name=None):
    return [c for c in result.checks if c.status != "passed" and name in (None, c.name)]


def test_the_first_sample_keeps_its_released_names_and_fails_only_on_its_planted_total(loans):
    result = loans.analyze(loans.team.sample())
    assert [check.name for check in unmet(result)] == ["income_adds_up"]
    assert shown(result).items() >= {
        "income_lines[3]": "400.00", "income_total": "8,450.00", "stated_income": "7,450.00",
        "documented_income": "7,450.00", "housing_payment": "1,966.96", "other_debts": "520.00",
        "loan_id": "FH-2026-0193", "loan_term": "30", "monthly_payment": "1,516.96",
        "appraised_value": "305,000.00", "cash_to_close": "66,400.00", "loan_to_value": "80.00%",
        "account_holder": "Specimen, Marlow", "credit_lines[2]": "5,810.00",
        "debit_lines[1]": "1,700.00", "debits": "2,220.00", "closing_balance": "72,130.00",
        "debt_to_income": "33.38%",
    }.items()  # fmt: skip


@pytest.mark.parametrize("field", ["documented_income", "pay_stub.gross_pay"])
def test_a_correction_by_either_name_moves_the_ratio(loans, field):
    case = loans.analyze(loans.team.sample()).case_id
    result = loans.cases.correct(case, {field: "6,000"}, by="Reviewer", reason="Reissued.")
    assert shown(result)["debt_to_income"] == "41.45%"
    (finding,) = (each for each in result.findings if each.field == "documented_income")
    assert finding.display == "6,000.00"


def test_the_two_borrowers_packet_gives_its_figures_and_its_planted_problems(loans):
    result = loans.analyze(loans.team.sample("two_borrowers"))
    names = ("qualifying_income", "housing_cost", "debt_to_income", "available_funds")
    assert [shown(result)[n] for n in names] == ["11,300.00", "2,856.58", "31.47%", "70,291.63"]
    wire, income = unmet(result)
    assert "18,000.00" in wire.display and "Rowan Exemplar = 4,800.00" in income.display
    assert [place.page for record in result.records for place in record.copies] == [17]


@pytest.mark.parametrize(
    ("period", "monthly"),
    [
        ("03/02/2026 - 03/08/2026", "5,200.00"),
        ("03/02/2026 - 03/15/2026", "2,600.00"),
        ("03/16/2026 - 03/31/2026", "2,400.00"),
        ("03/01/2026 - 03/31/2026", "1,200.00"),
        ("03/01/2026 - 03/20/2026", "unknown"),
    ],
)
def test_a_period_s_pay_is_made_a_month_s(analyze, period, monthly):
    assert shown(analyze(APPLICATION, stub(period, "1,200.00")))["documented"] == monthly


def test_two_employers_add_up_and_two_stubs_of_one_do_not(analyze):
    earlier = stub("02/01/2026 - 02/28/2026", "900.00")
    second_job = stub(gross="700.00", employer="Night Foods LLC")
    result = analyze(APPLICATION, earlier, stub(gross="1,000.00"), second_job)
    assert shown(result)["qualifying_income"] == "1,700.00"


@pytest.mark.parametrize(
    ("more", "ratio"),
    [
        ("", "unknown"),
        ("Mortgage insurance: $109\nEstimated total monthly payment: $812\n", "unknown"),
        ("Mortgage insurance: $109\nEstimated taxes, insurance & assessments: $533\n", "48.63%"),
    ],
)
def test_principal_and_interest_alone_are_no_housing_cost(analyze, more, ratio):
    assert shown(analyze(APPLICATION, stub(), TERMS + more))["debt_to_income"] == ratio


def test_income_that_is_only_stated_does_not_qualify(analyze):
    got = shown(analyze(APPLICATION))
    assert (got["stated_income"], got["qualifying_income"]) == ("4,000.00", "unknown")


def test_funds_are_the_latest_balance_of_each_of_the_borrowers_accounts(analyze):
    result = analyze(
        APPLICATION,
        statement("0011 2233", 2, 1000, ("Grocer", -50)),
        statement("****2233", 3, 950, ("Grocer", -25)),
        statement("7788 9900", 3, 300, ("Fee", -5)),
        statement("5555 0000", 3, 9000, ("Fee", -5), holder="Bo Other"),
    )
    assert (shown(result)["available_funds"], shown(result)["names_match"]) == (
        "1,220.00",
        "failed",
    )


def test_only_a_large_deposit_that_is_neither_pay_nor_a_transfer_is_flagged(analyze):
    rows = ("KITE WORKS DIR DEP", 3100), ("From savings", 6000), ("Wire", 2001), ("Gift", 2000)
    result = analyze(
        APPLICATION,
        stub(),
        statement("0011 2233", 3, 100, *rows, ("Grocer", -5)),
        statement("7788 9900", 3, 9000, ("To checking", -6000)),
    )
    (check,) = unmet(result, "large_deposit_is_explained")
    assert check.status == "failed" and "2,001.00" in check.display


def test_a_missing_month_and_a_stale_stub_are_flagged(analyze):
    months = (statement("0011 2233", month, 950, ("Fee", -5), ("Refund", 5)) for month in (1, 3))
    result = analyze(APPLICATION, stub("01/01/2026 - 01/31/2026"), *months)
    got = shown(result)
    assert got["no_gap_between_statements"] == got["pay_is_recent"] == "failed"
    assert got["statement_is_recent"] == "passed"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "cfpb_loan_estimate_arm.pdf",
            {"loan_id": "123456789", "loan_to_value": "87.92%", "housing_cost": "1,345.33"}
            | {"payment_matches_terms": "passed", "has_appraisal": "failed"},
        ),
        (
            "cfpb_loan_estimate_H24B_p1.png",
            {"monthly_payment": "761.78", "payment_matches_terms": "passed"},
        ),
        (
            "urla_1003_2021_flattened.pdf",
            {"stated_income": "8,600.00", "income_total": "0.00", "income_adds_up": "failed"},
        ),
        (
            "bank_statement.pdf",
            {"credits": "3,038.50", "debits": "1,543.55"}
            | {"credits_add_up": "failed", "debits_add_up": "failed"},
        ),
    ],
)
def test_a_public_document_gives_its_figures(loans, name, expected):
    got = shown(loans.analyze(shared(f"data/documents/{name}")))
    assert {key: got[key] for key in expected} == expected


def with_debts(first, second, total=""):
    application = APPLICATION.replace("Other monthly payments: $600.00\n", total)
    return f"""{application}
Creditor      Unpaid balance   To be paid off at or before closing   Monthly payment
Kite Motors        $9,000.00   {first:35}           $400.00
Card Co            $1,200.00   {second:35}            $50.00
"""


@pytest.mark.parametrize(
    ("first", "second", "total", "debts", "flagged"),
    [
        ("[X]", "[ ]", "", "50.00", 1),
        ("Yes", "No", "", "50.00", 1),
        ("[X]", "[X]", "", "0.00", 1),
        ("[ ]", "", "", "450.00", 0),
        ("[?]", "[ ]", "", "450.00", 0),
        ("[X]", "[ ]", "Total monthly debts: $450.00\n", "50.00", 1),
        ("[X]", "[ ]", "Total monthly debts: $50.00\n", "50.00", 1),
        ("[X]", "[ ]", "Total monthly debts: $700.00\n", "700.00", 1),
    ],
)
def test_a_debt_to_be_paid_off_is_left_out_and_its_payoff_is_asked_for(
    analyze, first, second, total, debts, flagged
):
    result = analyze(with_debts(first, second, total))
    assert shown(result)["monthly_debts"] == debts
    assert len(unmet(result, "debt_payoff_is_proved")) == flagged


def test_a_tax_transcript_s_year_is_that_of_its_period(analyze):
    (record,) = analyze("""\
Form 1040 Tax Return Transcript
Request date: 05-02-2026
Tax period ending: 12-31-2025
Total income:            $61,000.00
Adjusted gross income:   $60,000.00
""").records
    assert (record.values["tax_year"].value, record.values["tax_year"].status) == (
        "2025",
        "verified",
    )
