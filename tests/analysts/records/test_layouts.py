"""Layouts that real documents have, each written small."""

import pytest

from analysts.documents import Page
from tests.analysts.records.reading import column, pages, records, verified

HEAD = """\
Account statement
00012345 XYZ 001 212 NNNN
ADA R SAMPLE
12 KITE LN
ANYTOWN OH 45402
Statement period: {period}
Opening balance     1,000.00
Closing balance     1,454.90

"""


def statement(table, period="03/01/2026 to 03/31/2026"):
    (record,) = records(pages(HEAD.format(period=period) + table))
    return record


def one(text, team):
    (record,) = records(pages(text), team)
    return record


def test_a_holder_is_found_under_a_sorting_code():
    assert verified(statement(""))["account_holder"] == "ADA R SAMPLE"


def test_a_title_over_the_holder_is_not_a_second_holder():
    text = HEAD.replace("00012345 XYZ 001 212 NNNN", "Premier Plus Banking")
    assert verified(one(text, "loans"))["account_holder"] == "ADA R SAMPLE"


@pytest.mark.parametrize("period", ["March 1-31, 2026", "Mar 1 - 31 2026", "1-31 MAR 26"])
def test_a_period_within_one_month_may_name_it_once(period):
    read = verified(statement("", period))
    assert (read["period_start"], read["period_end"]) == ("2026-03-01", "2026-03-31")


@pytest.mark.parametrize(
    "table",
    [
        """\
Date    Description    Amount     Net amount   Settlement date
03/02   Grocer         -45.10     -45.10       03/03
03/05   Pay            500.00     500.00       03/06""",
        """\
Withdrawals                                    There was 1 withdrawal
Date    Amount    Description                  that came to $45.10.
03/02   45.10     Grocer

Deposits                                       There was 1 deposit
Date    Amount    Description                  that came to $500.00.
03/05   500.00    Pay""",
        """\
Amount    Date     Reference      Amount    Date     Reference
-45.10    03/02    1041           500.00    03/05    1042""",
        """\
Date     Description                     Amount
Mar  2   Grocer                           45.10-
              Card 1234 subtotal          45.10-
Mar  5   Pay                             500.00""",
        """\
Date    Description    Amount      $35.00. Outgoing wires
03/02   Grocer         -45.10      will be $30.00.
03/05   Pay            500.00      Cash value  $124.80""",
        """\
Withdrawals                       Deposits
Date    Item       Amount         Date    Item     Amount
03/02   Grocer      45.10         03/05   Pay      500.00""",
        "Date | Description | Amount\n46083 | Grocer | -45.10\n46086 | Pay | 500.00",
    ],
)
def test_each_row_counts_once_with_its_own_date(table):
    record = statement(table)
    assert column(record, "transactions") == ["-45.10", "500.00"]
    assert column(record, "transactions", "date") == ["2026-03-02", "2026-03-05"]


def test_accounts_with_no_numbers_are_apart_and_a_loan_is_none_of_them():
    def ledger(title, opening, amount, closing):
        return (
            f"{title}\nDate    Description         Amount     Balance\n"
            f"03/01   Balance forward                {opening}\n"
            f"03/10   Transfer            {amount}     {closing}\n"
            f"03/31   Ending balance                 {closing}\n\n"
        )

    text = "Account statement\nMember name: Ada Sample\nStatement period: 03/01/26 - 03/31/26\n\n"
    text += ledger("Savings", "800.00", "100.00", "900.00")
    text += ledger("Checking", "500.00", "100.00-", "400.00")
    text += ledger("Car     Annual percentage rate 6.2%", "990.00", "290.00-", "700.00")
    found = [verified(record) for record in records(pages(text))]
    assert [(each["opening_balance"], each["closing_balance"]) for each in found] == [
        ("800.00", "900.00"),
        ("500.00", "400.00"),
    ]
    assert {each["account_holder"] for each in found} == {"Ada Sample"}


STUB = """\
Pay statement
Employee: Ada Sample      Employer: Kite Works Inc
Pay period: 03/01/2026 - 03/07/2026     Pay date: 03/13/2026

"""


@pytest.mark.parametrize(
    "table",
    [
        """\
Earnings     Hours     Current     YTD
Hourly       32:00     896.00      11,872.00
Vacation     8:00      224.00      448.00
             40:00     1,120.00    12,320.00
Net pay                879.76      9,677.36""",
        """\
             Total gross     Net pay
Current      1,120.00        879.76
YTD          12,320.00       9,677.36""",
    ],
    ids=["sums with no label", "turned sideways"],
)
def test_a_stub_s_gross_is_its_total(table):
    read = verified(one(STUB + table, "loans"))
    assert (read["gross_pay"], read["ytd_gross"]) == ("1120.00", "12320.00")


def test_a_stub_that_lacks_its_gross_is_not_part_of_the_next_person_s():
    first = STUB + "Gross pay: 1,120.00\nNet pay: 879.76"
    second = STUB.replace("Ada Sample", "Bo Other") + "Net pay: 500.00"
    found = [verified(record) for record in records(pages(first, second))]
    assert [(each["employee"], each["net_pay"]) for each in found] == [
        ("Ada Sample", "879.76"),
        ("Bo Other", "500.00"),
    ]


def test_a_check_for_nothing_is_not_the_net_pay_of_a_direct_deposit():
    stub = one(STUB + "Gross pay     1,120.00\nCheck amount      0.00\nChecking    879.76", "loans")
    assert stub.values["net_pay"].status == "not_found"


def test_a_date_whose_year_wraps_takes_no_other():
    text = "Policy declarations\nNamed insured: Ada Sample\nPolicy number: A-1041\n"
    read = verified(one(text + "Policy period: From Oct 01, 2025 to Oct 01,\n2026", "claims"))
    assert (read["cover_start"], read.get("cover_end")) == ("2025-10-01", None)


INVOICE = "Invoice\nInvoice number: A-1041\nInvoice date: 03/02/2026\n\n"


def test_payments_below_the_total_are_not_charges():
    table = """\
Date         Description           Charges
02/10/2026   X-ray                  400.00
02/11/2026   Splint                 100.00
             Total charges          500.00
02/25/2026   Insurance payment     -350.00
             Balance due            150.00"""
    record = one(INVOICE + table, "claims")
    assert (verified(record)["total"], column(record, "lines")) == ("500.00", ["400.00", "100.00"])


@pytest.mark.parametrize(("total", "lines"), [("188.00", ["125.00", "63.00"]), ("190.00", [])])
def test_lines_with_no_headings_count_only_if_they_make_the_total(total, lines):
    table = f"Hook-up        125.00\nMileage         63.00\nTotal          {total}"
    assert column(one(INVOICE + table, "claims"), "lines") == lines


def test_a_price_is_not_the_amount_of_a_line_whose_own_column_has_an_unknown_heading():
    table = """\
Description     Price     Net value
Mailbox          3.89          3.89
Archive          5.09         25.45
Total                         29.34"""
    assert column(one(INVOICE + table, "claims"), "lines") == ["3.89", "25.45"]


def test_on_a_scan_a_label_that_says_the_opposite_is_no_misreading():
    text = INVOICE + "Description    Amount\nPlan           100.00\n"
    text += "Total excluding tax    100.00\nTotal    107.50"
    document = pages("")[0].but(pages=(Page(number=1, text=text, scanned=True),))
    assert verified(records([document], "claims")[0])["total"] == "107.50"


def test_a_sum_in_an_unknown_wording_is_never_a_verified_line():
    table = """\
Description     Qty     Unit price     Amount
Glass           1       100.00         100.00
Labour          2       25.00           50.00
Zusammen                               150.00"""
    assert column(one(INVOICE + table, "claims"), "lines") == ["100.00", "50.00", "150.00?"]


def test_lines_go_on_after_a_section_s_total():
    table = """\
Description     Qty     Unit price     Amount
Drywall         1       100.00         100.00
Totals: Kitchen                        100.00
Carpet          2       25.00           50.00
Totals: Hall                            50.00
Invoice total                          150.00"""
    assert column(one(INVOICE + table, "claims"), "lines") == ["100.00", "50.00"]


def test_a_partial_total_that_adds_up_does_not_pass_for_the_total():
    table = "Description     Amount\nGlass           100.00\nLabour           50.00\n"
    table += "Parts total     150.00\nInvoice total   180.00"
    assert verified(one(INVOICE + table, "claims")).get("total") != "150.00"


def test_a_stamped_copy_counts_once():
    table = """\
Description                            Amount
Front bumper cover and paint           400.00
Left lamp with its frame               100.00
Total                                  500.00"""
    (record,) = records(pages(INVOICE + table, f"SECOND NOTICE\n{INVOICE}{table}"), "claims")
    assert (column(record, "lines"), len(record.copies)) == (["400.00", "100.00"], 1)


def test_a_coverage_with_no_amount_for_its_limit_is_still_a_row():
    text = """\
Policy declarations
Named insured: Ada Sample
Policy number: A-1041
Policy period: 01/01/2026 to 12/31/2026

Coverage       Limit                Deductible
Liability      $100,000
Collision      Actual cash value    $500"""
    record = one(text, "claims")
    assert column(record, "coverages", "coverage") == ["Liability", "Collision"]
    assert column(record, "coverages", "deductible")[1] == "500"


def test_a_page_s_number_over_the_amounts_is_no_transaction():
    first = "Withdrawals\nDate    Description            Amount\n"
    first += "03/02   Grocer                  45.10\n"
    second = (
        "                   Page:        22 of\n\n"
        "Deposits\nDate    Description            Amount\n03/05   Pay                    500.00\n"
    )
    (record,) = records(pages(HEAD.format(period="03/01/2026 to 03/31/2026") + first, second))
    assert column(record, "transactions") == ["-45.10", "500.00"]


def test_a_sentence_in_the_margin_gives_no_amount():
    table = """\
Withdrawals                                    There was 1
Date    Amount    Description                  Withdrawal or Purchase
03/02   45.10     Grocer                       totaling $45.10.

Deposits
Date    Amount    Description
03/05   500.00    Pay"""
    assert column(statement(table), "transactions") == ["-45.10", "500.00"]


def test_earnings_that_sum_with_no_label_are_the_gross_and_taxes_that_do_are_not():
    stub = """\
Pay stub
Employee: Ada Sample          Pay date: 03/20/2026
Earnings            Current     YTD Amount
Hourly             1,500.00       9,000.00
Overtime              60.00         200.00
Holiday                             800.00
Sick                                100.00
                   1,560.00      10,100.00
Taxes               Current     YTD Amount
Federal              100.00         600.00
State                 60.00         360.00
                     160.00         960.00
Net pay            1,400.00       9,140.00
"""
    read = verified(one(stub, "loans"))
    assert (read["gross_pay"], read["ytd_gross"]) == ("1560.00", "10100.00")


def test_an_amount_in_a_wrapped_description_is_no_transaction():
    table = """\
Date    Description      Deposits    Withdrawals
03/02   Grocer                             45.10
        with cash back $20.00
03/05   Pay                500.00"""
    assert column(statement(table), "transactions") == ["-45.10", "500.00"]
    assert "20.00" not in column(statement(table.replace("500", "700")), "transactions")


def test_a_label_s_own_date_may_stand_between_it_and_its_value():
    text = """\
Account statement
Statement period: 03/01/2026 to 03/31/2026
Beginning balance on      Deposits      Ending balance
2026-03-01
1,000.00                  454.90        1,454.90
"""
    assert verified(one(text, "loans"))["opening_balance"] == "1000.00"
