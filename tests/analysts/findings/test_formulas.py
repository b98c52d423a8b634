from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysts.findings import evaluator
from analysts.findings.evaluator import AbsentError, UnknownError, evaluate
from analysts.findings.model import to_text

ABSENT, DOUBT = AbsentError("it was not found"), UnknownError("it is unverified")


def table(*amounts):
    return tuple(
        {"day": date(2026, 3, day), "amount": Decimal(a) if isinstance(a, int) else a}
        for day, a in enumerate(amounts, 1)
    )


KNOWN = {
    "rows": table(5, -2, 5),
    "patchy": table(5, ABSENT),
    "smudged": table(5, DOUBT),
    "absent": ABSENT,
    "doubt": DOUBT,
}


def result(formula, known=KNOWN):
    try:
        return to_text(evaluate(formula, known))
    except UnknownError as error:
        return "absent" if isinstance(error, AbsentError) else "doubt"


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("sum(rows.amount)", "8"),
        ("avg(r.amount for r in rows if r.amount > 0)", "5"),
        ("count(distinct(rows.amount))", "2"),
        ("count(a for a in rows for b in rows if a != b if a.amount == b.amount)", "2"),
        ("sum(sum(b.amount for b in rows if b.day < a.day) for a in rows)", "8"),
        ("sum(rows.amount for rows in rows)", "8"),
        ("latest(rows).day", "2026-03-03"),
        ('count(latest(rows, by=["amount"], on="day"))', "2"),
        ("sum(r.amount for r in rows if r.amount > 9)", "0"),
        ("max(r.amount for r in rows if r.amount > 9)", "absent"),
        ("latest([r for r in rows if r.amount > 9]).day", "absent"),
        ("sum(r.amount for r in absent)", "absent"),
        ("first(sum(patchy.amount), 0)", "doubt"),
        ("sum(r.amount for r in patchy if present(r.amount))", "5"),
        ("count(r for r in smudged if r.amount > 0)", "doubt"),
        ("sum([absent, doubt])", "doubt"),
        ("absent < 1 < doubt", "doubt"),
        ("any(r.amount > 0 for r in smudged)", "true"),
        ("all(r.amount > 0 for r in smudged)", "doubt"),
        ("all(year(r.day) == 2026 for r in smudged if r.amount > 0)", "true"),
        ("any(year(r.day) == 2026 for r in smudged if r.amount < 0)", "doubt"),
        ("5 in smudged.amount", "true"),
        ("6 not in smudged.amount", "doubt"),
        ("absent in smudged.amount", "doubt"),
        ('"b c" in ["a", "B-C"]', "true"),
        ('"wire in" in "ONLINE WIRE-IN #77"', "true"),
        ('"pay" in "PAYPAL"', "false"),
        ('months(date("2026-01-31"), date("2026-02-28"))', "1"),
        ('months(date("2026-03-15"), date("2026-01-16"))', "-1"),
        ('first(unknown("It cannot be told."), 0)', "doubt"),
    ],
)
def test_a_formula_gives_its_value_or_says_that_it_has_none(formula, expected):
    assert result(formula) == expected


@pytest.mark.parametrize(
    ("text", "name", "holds"),
    [
        ("ACME WIDGETS PAYROLL PPD", "Acme Widgets, L.L.C.", True),
        ("NORTHWIND LOGIST DIR DEP", "Northwind Logistics Partners Inc", True),
        ("RIVERSIDE MED CTR PAYROLL", "Riverside Medical Center", True),
        ("BLUEPEAK PAYROLL", "Blue Peak Co.", True),
        ("ZELLE FROM NUNEZ ANA", "Ana M. Núñez", True),
        ("ZELLE FROM BO LEE", "Ann and Bo Lee", True),
        ("RIVERSIDE CASINO", "Riverside Medical Center", False),
        ("ZELLE FROM LUIS NUNEZ", "Ana Nunez", False),
        ("FIRST NATIONAL INSURANCE", "First National Bank", False),
        ("OTHER INC", "Acme Inc", False),
        ("ACMEVILLE WATER", "Acme", False),
    ],
)
def test_a_bank_line_mentions_a_party_by_its_distinctive_words(text, name, holds):
    assert evaluate("mentions(text, name)", {"text": text, "name": name}) is holds


def test_a_formula_that_would_run_long_is_unknown(monkeypatch):
    monkeypatch.setattr(evaluator, "MAX_STEPS", 10_000)
    with pytest.raises(UnknownError, match="steps"):
        evaluate("any(a != a for a in r for b in r for c in r) or True", {"r": table(*range(30))})


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.integers(-3, 3), st.booleans()), max_size=5))
def test_whatever_is_known_despite_a_doubt_is_right(rows):
    truth = {"t": table(*(amount for amount, _ in rows))}
    smudged = {"t": table(*(DOUBT if hidden else amount for amount, hidden in rows))}
    for formula in (
        "sum(r.amount for r in t if r.amount > 0)",
        "first(max(t.amount), 9)",
        "any(a.amount == -b.amount for a in t for b in t if a != b)",
        "all(a.amount > 1 for a in t if a.amount > 0)",
        "2 not in t.amount",
    ):
        assert result(formula, smudged) in ("doubt", result(formula, truth))
