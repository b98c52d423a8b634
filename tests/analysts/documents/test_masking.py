import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysts.documents import read_paths
from analysts.documents.masking import mask
from tests.shared_data import shared


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("It is 123-45-6789.", "It is ***-**-6789."),
        ("123   –  45 –  6789", "***   –  ** –  6789"),
        ("123 45 6789", "*** ** 6789"),
        ("A,123-45-6789,5", "A,***-**-6789,5"),
        ("SSN: 123456789", "SSN: *****6789"),
        ('{"ssn": "123456789"}', '{"ssn": "*****6789"}'),
        ("4111 1111 1111 1111 12/28", "**** **** **** 1111 12/28"),
        ("4111-1111-1111-1111", "****-****-****-1111"),
        ("paid by 378282246310005.", "paid by ***********0005."),
        ("3782 822463 10005", "**** ****** *0005"),
        ("Account number   00002134001", "Account number   *******4001"),
        ("Acct. #12-3456-789", "Acct. #**-***6-789"),
        ("routing no. 021000021", "routing no. *****0021"),
        ("GB82 WEST 1234 5698 7654 32", "**** **** **** **** **54 32"),
        ("Account no | Sum\n12345678 | 250000", "Account no | Sum\n****5678 | 250000"),
        ("Name   SSN\nAnn    123456789", "Name   SSN\nAnn    *****6789"),
        ("ssn,pay\n123456789,250000", "ssn,pay\n*****6789,250000"),
    ],
)
def test_sensitive_numbers_keep_only_their_last_four_digits(text, masked):
    assert mask(text) == masked
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "LOAN ID # 123456789",
        "Loan number: 4111111111111111",
        "4111 1111 1111 1112",
        "Account balance 1250000",
        "Savings account  125000.00",
        "Savings  125000",
        "Checking account | 250000",
        "Account 2026-01-31",
        "$1,234,567.89 on 12-31-2026, call 555-123-4567, ZIP 12345-6789",
    ],
)
def test_amounts_dates_and_other_ids_are_left_alone(text):
    assert mask(text) == text


def test_the_1003s_ssn_is_masked_as_it_is_read():
    [form] = read_paths([shared("data/documents/urla_1003_2021_flattened.pdf")])
    line = next(line for line in mask(form.text).splitlines() if "6789" in line)
    assert "".join(line.split()).endswith("***–**–6789")


PIECES = ["123", "45", "6789", "4111", "1111", "123456789", " ", "-", "\n", "SSN ", "acct no ", ","]


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_masking_twice_changes_nothing_more_and_columns_stay_put(text):
    assert mask(mask(text)) == mask(text)
    assert len(mask(text)) == len(text)
