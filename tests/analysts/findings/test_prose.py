import random

import pytest

from analysts.findings import Assessment, Check, Figure, Finding, Record
from analysts.findings.prose import Basis, has_claims

FILE = "Statement to 31 March 2026, page 31\nIncome 5,000.00\nDebts 2,400.00\nLoan 1,487,300.00"
DEPOSIT = Finding(field="amount", status="verified", type="money", value="-812.45")
FOUND = Assessment(
    findings=(Finding(field="rent", status="unverified", type="money", value="1777.00"),),
    records=(Record(kind="k", key="k", places=(), tables={"rows": ({"amount": DEPOSIT},)}),),
    figures=(Figure(name="ratio", formula="x", type="percent", value="47.6192"),),
    checks=(Check(name="low", rule="ratio <= 43", reason="It must.", status="failed"),),
)
BASIS = Basis([FILE], [FOUND])


@pytest.mark.parametrize(
    "answer",
    [
        "The ratio is 47.62%, or 48 percent, against a limit of 43%.",
        "The ratio is about 50%, and over 47%.",
        "It is 4.62% over the limit: 47.62% against 43%.",
        "Income is **$5,000**, debts are 2.400,00 €, and $812.45 went out.",
        "The loan is $1.5 million, or $1.49M, or $1,487,000.",
        "Income of $5,000 less debts of $2,400 leaves $2,600, which is 52%.",
        "That is $60,000 a year, from $5,000 a month.",
        "At 43% of $5,000, debts may reach $2,150.",
        "In 2026 there were 3 loans over 360 months, with $0 down. See `x * 1,234.56`.",
    ],
)
def test_rounding_and_plain_arithmetic_raise_no_flag(answer):
    assert BASIS.unfounded(answer) == []


@pytest.mark.parametrize(
    ("answer", "named"),
    [
        ("The debt ratio is 31%.", "31%"),
        ("With $2,400 of debts on $5,000, the ratio is 31 percent.", "31 percent"),
        ("The ratio is 50%.", "50%"),
        ("The ratio is 47.9%.", "47.9%"),
        ("Debts are $2,040.00 and rent is 1,777.00.", "$2,040.00 and 1,777.00"),
        ("The loan is $1.9 million.", "$1.9 million"),
        ("A fee of 487 dollars is due.", "487 dollars"),
        ("It leaves $3,111, and $3,111 less $2,400 is $711.", "$3,111 and $711"),
    ],
)
def test_a_number_that_nothing_bears_out_is_named(answer, named):
    [remark] = BASIS.unfounded(answer)
    assert remark.startswith(f"gives {named}, which")


def test_many_figures_do_not_excuse_every_percentage():
    dice = random.Random(0)
    listed = ", ".join(f"${dice.randint(200, 9_000):,}.00" for _ in range(20))
    basis = Basis([listed])
    passed = [n for n in range(1, 100) if not basis.unfounded(f"Of {listed}, the ratio is {n}%.")]
    assert len(passed) < 10


def test_a_querys_rows_bear_out_their_numbers():
    assert Basis(["orders,total\n3,450.5"]).unfounded("They come to $450.50.") == []


POEM = Basis(["The ferry’s late again—\nwe count the gulls,\nand lose our place."])


@pytest.mark.parametrize(
    "answer",
    [
        'I love "the ferry\'s late again / We count the gulls".',
        "“We count the gulls … our place” is the heart of it.",
        "It is \"free verse\", and the poet's gulls aren't the sailors' own.",
        'Change "lose our place" to "lose the thread again".',
        '"Wait for the tide," the keeper said.',
        "> and lose our place",
    ],
)
def test_a_true_quotation_or_the_writers_own_words_raise_no_flag(answer):
    assert POEM.unfounded(answer) == []


@pytest.mark.parametrize("form", ['"{}"', "“{}”", "'{}'", "‘{}’", "«{}»", "\n> {}\n"])
def test_a_line_that_is_not_there_is_named(form):
    [remark] = POEM.unfounded(f"I love {form.format('we count the waves')} most.")
    assert remark.startswith('quotes "we count the waves", which')


def test_an_answer_without_amounts_or_quotations_needs_no_check():
    assert not has_claims("It has 3 lines, and it's from 1899.")
    assert has_claims("It costs £3.")
