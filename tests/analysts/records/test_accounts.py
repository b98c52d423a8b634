"""Which account a statement is of, where it ends, and which of its sums are totals."""

import pytest

from tests.analysts.records.reading import column, pages, records, verified

HEAD = """\
Account statement
Account holder: Ada Sample
Statement period: 03/01/2026 to 03/31/2026
"""
OWN = "Account number: 5500 1200 34\n"
ROWS = """
Date         Description        Amount
03/02/2026   Salary             900.00
03/05/2026   Grocer            -300.00
03/09/2026   Rent              -150.00
"""


def summary(*lines, closing="1,450.00"):
    lines = (("Opening balance", "1,000.00"), *lines, ("Closing balance", closing))
    return "".join(f"{label:30}{amount:>10}\n" for label, amount in lines)


def ledger(title, opening, amount, headings="Amount     Balance", under_title=""):
    return f"""
{title}
{under_title}
Date    Description              {headings}
03/01   Balance forward                  {opening:10,.2f}
03/04   Transfer             {amount:10,.2f}  {opening + amount:10,.2f}
03/31   Ending balance                   {opening + amount:10,.2f}
"""


def totals(text):
    (record,) = records(pages(HEAD + OWN + text + ROWS))
    return tuple(record.values[name].value for name in ("credits_total", "debits_total"))


@pytest.mark.parametrize("label", ["Withdrawals", "Other subtractions", "Total withdrawals"])
@pytest.mark.parametrize("sign", ["", "-"])
def test_one_of_a_summary_s_debit_lines_is_not_its_total(label, sign):
    lines = ("Deposits", "900.00"), (label, f"{sign}300.00"), ("Bill pay", f"{sign}150.00")
    assert totals(summary(*lines)) == ("900.00", None)


@pytest.mark.parametrize(("bill_pay", "right"), [("150.00", None), ("0.00", "300.00")])
def test_with_no_closing_balance_a_vague_label_beside_others_is_no_total(bill_pay, right):
    lines = ("Total deposits", "900.00"), ("Withdrawals", "300.00"), ("Bill pay", bill_pay)
    assert totals(summary(*lines).rpartition("Closing")[0]) == ("900.00", right)


def test_deposits_beside_interest_are_not_all_that_came_in():
    lines = ("Deposits", "899.00"), ("Interest", "1.00"), ("Withdrawals", "450.00")
    assert totals(summary(*lines)) == (None, "450.00")


def test_a_part_is_no_total_in_a_summary_that_runs_across():
    across = """
Opening balance    Deposits    Withdrawals    Bill pay    Closing balance
       1,000.00      900.00         300.00      150.00           1,450.00
"""
    assert totals(across) == ("900.00", None)


@pytest.mark.parametrize("closing", ["1,450.00", "9,450.00"])
def test_the_only_line_on_its_side_is_the_total_whether_or_not_the_summary_adds_up(closing):
    lines = ("Deposits", "900.00"), ("Withdrawals", "450.00"), ("Fees", "0.00")
    assert totals(summary(*lines, closing=closing)) == ("900.00", "450.00")


@pytest.mark.parametrize("end", ["account number 7700 9900 11.", "Account 7700 9900 11."])
@pytest.mark.parametrize(("own", "expected"), [(OWN, "5500 1200 34"), ("", None)])
def test_an_account_that_a_sentence_mentions_is_not_the_statement_s(end, own, expected):
    sentence = f"\nAny shortfall will be covered from your linked\n{end}\n"
    (record,) = records(pages(HEAD + own + summary() + sentence + ROWS))
    assert verified(record).get("account") == record.values["account"].value == expected


def test_a_labelled_number_under_a_slogan_is_read():
    text = f"{HEAD}Thank you for banking with us this year\nAccount number 5500 1200 34\n"
    (record,) = records(pages(text + summary() + ROWS))
    assert verified(record)["account"] == "5500 1200 34"


RUNNING_HEAD = "Ada Sample     Account 5500 1200 34     03/01/2026 to 03/31/2026\n"
NOTICE = "If you think that there is an error, write to us within sixty days.\n" * 5
FIRST = "Kite Bank\nPO Box 1\nAnytown\nCall us any time\n" + HEAD + OWN + summary() + "a\nb\nc\n"


def test_a_page_of_notices_under_the_statement_s_running_head_stays_in_it():
    (record,) = records(pages(FIRST, RUNNING_HEAD + NOTICE, RUNNING_HEAD + ROWS))
    assert [place.page for place in record.places] == [1, 2, 3]
    assert column(record, "transactions") == ["900.00", "-300.00", "-150.00"]


def test_a_letter_that_only_names_the_holder_is_no_page_of_the_statement():
    (record,) = records(pages(FIRST, f"Ada Sample     April 12, 2026\n{NOTICE}"))
    assert [place.page for place in record.places] == [1]


RECAP = """
Cleared checks
Number    Date      Amount
101       03/04      40.00
"""


@pytest.mark.parametrize("recap", ["", RECAP])
@pytest.mark.parametrize(
    "loan",
    [
        ledger("2021 PICKUP", 9000, -200) + "Annual percentage rate 6.1%\n",
        ledger("2021 PICKUP", 9000, -200, headings="Amount  Principal  Balance"),
    ],
)
def test_a_loan_after_the_accounts_is_neither_an_account_nor_a_rival_balance(recap, loan):
    text = HEAD + ledger("Savings", 500, 20) + ledger("Checking", 300, -40) + recap + loan
    closings = [record.values["closing_balance"] for record in records(pages(text))]
    assert [(each.value, each.why) for each in closings] == [("520.00", None), ("260.00", None)]


def test_an_account_that_prints_its_overdraft_s_rate_is_no_loan():
    text = HEAD + ledger("Savings", 500, 20) + ledger("Checking", 300, -40)
    assert len(records(pages(text + "Annual percentage rate 18.0%\n"))) == 2


@pytest.mark.parametrize("under", ["", "Interest this year   $12.40"])
def test_the_title_over_a_ledger_gives_its_account_s_number(under):
    first = ledger("Plain Checking - 4400112233", 300, -40, under_title=under)
    second = ledger("12 Month Bonus Savings - 4400998877", 500, 20, under_title=under)
    found = records(pages(f"{HEAD}Member number: 123456\n{first}{second}"))
    assert [verified(each)["account"] for each in found] == ["4400112233", "4400998877"]


@pytest.mark.parametrize(
    "title", ["Linked Savings - 4400998877", "Sent to Gold Savings 4400998877"]
)
def test_another_account_over_a_ledger_is_not_its_own(title):
    (record,) = records(pages(HEAD + ledger(title, 300, -40)))
    assert record.values["account"].status == "not_found"
