"""The right answers are model-labelled, from each document's text layer or rendered page."""

import re
from decimal import Decimal

import pytest

from analysts.documents import locate, read_paths
from tests.shared_data import shared

# Each phrase stands on one line, spacing aside.
PHRASES = {
    "cfpb_loan_estimate_arm.pdf": [
        "LOAN ID # 123456789",
        "SALE PRICE $240,000",
        "Loan Amount $211,000",
        "Interest Rate 4%",
        "Estimated Cash to Close $27,791",
        "[X] Conventional [ ] FHA [ ] VA",
        "RATE LOCK [ ] NO [X] YES,",
        "[X] will not allow assumption",
    ],
    "urla_1003_2021_flattened.pdf": [
        "Social Security Number 123 – 45 – 6789",
        "Base $ 5600 /month",
        "Overtime $ /month",
        "Bonus $ 1000 /month",
        "Entitlements $ 2000 /month",
        "TOTAL $ 0.00/month",
        "[X] Married",
        "[ ] Separated",
        "[X] No primary housing expense [ ] Own [ ] Rent",
    ],
    "cms1500_text.pdf": [
        "Smith, John 01 26 1990 M [X] F [ ]",
        "1. F431",
        "[ ] YES [X] NO 01 26 1990",
        "[X] YES [ ] NO CA",
        "[X] YES [ ] NO $100.00",
    ],
    "cfpb_loan_estimate_H24B_p1.png": [
        "Loan Amount $162,000",
        "Interest Rate 3.875%",
        "Monthly Principal & Interest $761.78",
    ],
    "cfpb_loan_estimate_H24B_p2.png": ["Estimated Cash to Close $16,054"],
    "cfpb_loan_estimate_H24B_p3.png": ["Annual Percentage Rate (APR) 4.274%"],
    "form_1008_underwriting.png": [
        "$ 12,956.70",
        "Total $ 4,148.96",
        "Housing Expense/Income 32.02",
        "in Qualifying $ 2,000.00",
        "Obligations/Income(DTI) 47.46",
        "[X] Primary Residence",
        "[ ] Second Home",
        "[X] VA",
        "[X] ARM",
        "[X] First Mortgage",
    ],
    "cms1500_scan.png": [
        "90801 170.00",
        "90805 140.00",
        "90812 93 00",
        "$ 405.00",
        "[ ] YES [X] NO",
    ],
}


def read(name):
    (document,) = read_paths([shared(f"data/documents/{name}")])
    return document


@pytest.mark.parametrize("name", PHRASES)
def test_values_and_ticks_stand_beside_their_labels(name):
    document = read(name)
    text = re.sub(" +", " ", document.text).replace("\n", " \n ")
    assert [phrase for phrase in PHRASES[name] if f" {phrase} " not in f" {text} "] == []
    assert all(page.scanned == name.endswith("png") and not page.unread for page in document.pages)
    assert len(locate(document, 1, PHRASES[name][0])) == 1
    if name.startswith(("urla", "cms1500_text")):
        assert document.warnings == ()
    if name.startswith("form_1008"):
        assert "OCR may have misread digits" in document.warnings[0]
        (page,) = document.pages
        sure = set(text.split()) - {page.text[start:end] for start, end in page.unsure}
        assert not sure & {"12,958.70", "2,902.29", "188.67", "168.67"}  # Each a misread.


def test_the_unseen_digits_after_the_loan_id_are_reported():
    document = read("cfpb_loan_estimate_arm.pdf")
    assert "1330172608" not in document.text
    assert "1330172608" in document.warnings[0]


def test_the_statement_keeps_credits_and_debits_in_their_columns():
    text = read("bank_statement.pdf").text
    assert re.search(r"Beginning Balance: +\$8000\.00", text)
    head, *rows = text[text.rindex("\nDate ") + 1 :].splitlines()
    edges = [head.index(name) for name in ("Credits", "Debits", "Balance")]
    sums = [sum(Decimal(row[a:b].strip() or 0) for row in rows) for a, b in (edges[:2], edges[1:])]
    assert sums == [Decimal("3038.50"), Decimal("1543.55")]
