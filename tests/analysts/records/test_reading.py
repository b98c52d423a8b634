import pytest

from analysts.documents import Page
from analysts.records import split
from tests.analysts.records.reading import column, kinds_of, own_kinds, pages, records, verified

HEAD = """\
Account statement
Account holder: Ada Sample
Account number: 1234 5678
Statement period: 12/15/2025 to 01/14/2026
Opening balance     1,000.00
Closing balance     {closing}

"""
STUB = """\
Earnings statement
Employee: Ada Sample      Employer: Kite Works Inc
Pay period: 03/02/2026 - 03/08/2026     Pay date: 03/13/2026

Earnings      Hours     Current    Year to date
{gross}
Total deductions         700.00        7,000.00
Net pay                2,280.77       22,807.70
"""
GROSS = "Gross pay     80.00    2,980.77       29,807.70"


def statement(table, closing="1,454.90"):
    (record,) = records(pages(HEAD.format(closing=closing) + table))
    return record


SIDED = """\
Date    Details   Debits   Credits
12/20   Grocer     45.10
01/05   Pay                 500.00"""
TABLES = """\
Date    Description    Amount
12/20   Grocer         -45.10
01/05   Pay            500.00
---
Date    Description    Amount
12/20   Grocer        (45.10)
01/05   Pay            500.00
---
Date | Memo | Amount | Type
12/20/2025 | Grocer | 45.10 | Debit
01/05/2026 | Pay | 500.00 | Credit
---
Withdrawals
Date    Details   Amount
12/20   Grocer     45.10

Deposits
01/05   Pay       500.00
---
Date    Details   Amount    Balance
12/20   Grocer     45.10     954.90
01/05   Pay       500.00   1,454.90
---
Dec 20   Grocer    45.10 DR
Jan 5    Pay      500.00 CR"""


@pytest.mark.parametrize("table", [SIDED, *TABLES.split("\n---\n")])
def test_a_row_s_sign_comes_from_its_mark_column_title_or_balance(table):
    record = statement(table)
    assert column(record, "transactions") == ["-45.10", "500.00"]
    assert column(record, "transactions", "date") == ["2025-12-20", "2026-01-05"]
    assert record.values["closing_balance"].confirmed_by == ("reconciles",)


def test_a_balance_right_above_a_table_is_not_its_title():
    head = HEAD.replace("balance     ", "balance: ").format(closing="1,454.90")
    (record,) = records(pages(head + TABLES.split("\n---\n")[0]))
    assert column(record, "transactions") == ["-45.10", "500.00"]


def test_a_sign_that_nothing_shows_is_not_guessed():
    table = "Date    Details   Amount\n12/20   Grocer     45.10\n01/05   Pay       500.00"
    assert column(statement(table), "transactions") == ["45.10?", "500.00?"]


def test_a_statement_that_does_not_add_up_keeps_its_printed_values():
    record = statement(SIDED, closing="954.90")
    assert column(record, "transactions") == ["-45.10", "500.00"]
    closing = record.values["closing_balance"]
    assert (closing.value, closing.status, closing.confirmed_by) == ("954.90", "verified", ())


def test_a_ledger_whose_rows_cannot_be_read_is_in_doubt_and_one_with_none_is_not():
    assert "transactions" in statement("").doubts
    quiet = statement("", closing="1,000.00")
    assert (quiet.tables, quiet.doubts) == ({"transactions": ()}, {})


def test_an_export_takes_its_balances_from_its_running_balance_in_either_order():
    rows = ["01/02/2026 | Rent | -900.00 | 100.00", "01/15/2026 | Pay | 500.00 | 600.00"]
    rows.append("01/20/2026 | Fuel | -40.00 | 560.00")
    for listed in (rows, rows[::-1]):
        (record,) = records(pages("\n".join(["Date | Description | Amount | Balance", *listed])))
        assert verified(record) == {"opening_balance": "1000.00", "closing_balance": "560.00"}


def test_hours_and_the_year_to_date_are_not_the_gross():
    (record,) = records(pages(STUB.format(gross=GROSS)))
    assert (verified(record)["gross_pay"], verified(record)["ytd_gross"]) == ("2980.77", "29807.70")
    assert record.values["gross_pay"].confirmed_by == ("pay_adds_up",)


def test_a_planted_value_is_named_even_where_arithmetic_rules_it_out():
    (record,) = records(pages(STUB.format(gross=GROSS) + "\nGross pay: 7,450.00"))
    gross = record.values["gross_pay"]
    assert gross.value == "2980.77" and "7450.00" in gross.why


def test_two_values_that_nothing_tells_apart_are_unverified():
    text = "Earnings statement\nEmployee: Ada Sample\nGross pay: 3,000.00\nGross pay: 7,450.00"
    gross = records(pages(text))[0].values["gross_pay"]
    assert gross.status == "unverified" and "3000.00" in gross.why and "7450.00" in gross.why


@pytest.mark.parametrize(("adds_up", "status"), [(True, "verified"), (False, "unverified")])
def test_faint_print_is_verified_only_where_arithmetic_confirms_it(adds_up, status):
    text = STUB.format(gross=GROSS if adds_up else GROSS.replace("2,980", "2,930"))
    at = text.index("2,9")
    page = Page(number=1, text=text, scanned=True, unsure=((at, at + 8),))
    (record,) = records([pages("")[0].but(pages=(page,))])
    assert record.values["gross_pay"].status == status


def test_a_document_that_is_there_twice_counts_once():
    stub, other = STUB.format(gross=GROSS), STUB.format(gross=GROSS).replace("03/13", "03/14")
    found = records(pages(stub, other, stub.replace("Earnings statement", "Earnings Statement.")))
    assert [(r.pages, [place.page for place in r.copies]) for r in found] == [([1], [3]), ([2], [])]


def test_a_letter_that_speaks_of_pay_is_of_no_kind():
    letter = "Dear lender,\n\nMy pay stub will follow. My gross pay is about $7,450.00 or more."
    sections = split(pages(STUB.format(gross=GROSS), letter), kinds_of("loans"))
    assert [section.kind for section in sections] == ["pay_stub", "other"]


def test_a_kind_needs_nothing_but_its_fields_a_table_and_a_check():
    kinds = own_kinds("""
    rent_ledger:
      fields: {tenant: name, due_date: date, total: {type: money, labels: [Total, To pay]}}
      tables:
        charges: {description: text, amount: money}
      checks:
        adds_up: sum(charges.amount) == total
    """)
    text = (
        "Rent ledger\nTenant: {}\nDue date: 1 May 2026\n\n"
        "Item        Amount\nRent        900.00\nParking      60.00\nTotal       960.00"
    )
    first, second = records(pages(text.format("Ada Sample"), text.format("Bo Other")), kinds)
    assert verified(first) == {"tenant": "Ada Sample", "due_date": "2026-05-01", "total": "960.00"}
    assert (verified(second)["tenant"], column(second, "charges")) == (
        "Bo Other",
        ["900.00", "60.00"],
    )
