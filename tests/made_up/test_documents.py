"""The made-up documents are fair: their keys are what is printed."""

import re
from decimal import Decimal

import pypdfium2
import pytest

from tests.made_up import MAKERS, statement


def printed_digits(document):
    text = " ".join(p.get_textpage().get_text_range() for p in pypdfium2.PdfDocument(document.data))
    return re.sub(r"[,.\s]", "", text)


def numbers(values):
    for value in values.values():
        if isinstance(value, list):
            for row in value:
                yield from numbers(row)
        elif isinstance(value, str) and re.fullmatch(r"-?[\d.]+", value):
            yield value


@pytest.mark.parametrize("kind", MAKERS)
def test_a_seed_always_gives_the_same_document(kind):
    first, again, another = (MAKERS[kind](seed, format="pdf") for seed in (1, 1, 2))
    assert first == again
    assert first.data != another.data


@pytest.mark.parametrize("kind", [kind for kind in MAKERS if kind != "other"])
def test_every_number_in_a_key_is_printed(kind):
    for seed in range(8):
        document = MAKERS[kind](seed, format="pdf", debts_totalled=True)
        digits = printed_digits(document)
        for key in document.records:
            for number in numbers(key["values"]):
                assert re.sub(r"\.00$|[-.]", "", number) in digits, (document.name, number)


def test_a_statement_adds_up_within_its_period():
    for seed in range(15):
        for values in (key["values"] for key in statement(seed, preamble=True).records):
            rows = values["transactions"]
            change = Decimal(values["closing_balance"]) - Decimal(values["opening_balance"])
            assert sum(Decimal(row["amount"]) for row in rows) == change
            assert all(values["period_start"] <= r["date"] <= values["period_end"] for r in rows)
