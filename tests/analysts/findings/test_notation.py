from datetime import date
from decimal import Decimal

import pytest
from babel.dates import format_date
from hypothesis import given, settings
from hypothesis import strategies as st

from analysts.findings.model import to_text
from analysts.findings.notation import Style, chosen, mentions, month_number, plain, typed_value
from analysts.tools.columns import Column
from personas.fields import FieldSpec


def read(line, type):
    """Each value of the line, with `|` between readings, and `?` if nobody may choose."""
    return [
        "|".join(
            f"{each.normalize():f}" if isinstance(each, Decimal) else to_text(each)
            for each in value.readings
        )
        + "?" * value.ambiguous
        for value in mentions(plain(line), type, Style.of(line))
    ]


@pytest.mark.parametrize(
    ("line", "values"),
    [
        *((f"Balance 310.25{mark}", "-310.25") for mark in (" DR", "DR", " Dr", " Dr.", " dr")),
        *((f"Balance 310.25{mark}", "-310.25") for mark in (" OD", " -", "-", " overdrawn")),
        *((f"Balance 310.25{mark}", "310.25") for mark in (" CR", "Cr", " Drive", "    -")),
        ("Balance 310.25 € DR", "-310.25"),
        ("Balance | 310.25 | Dr", "-310.25"),
        ("Balance: DR 310.25", "-310.25"),
        ("45.10 DR 310.25 CR", "-45.1 310.25"),
        ("45.10 -   310.25", "-45.1 310.25"),
        ("Visit 120.00 Dr Okafor", "120|-120"),
        ("from 100.00 - 200.00", "100 200|-200"),
        ("+1,200.00  -$5.00  $-5.00  -US$5.00  <5.00>", "1200 -5 -5 -5 -5"),
        ("- 45.10", "-45.1"),
        ("- $45.10", "-45.1"),
        ("- 45.10 for the fare", "45.1|-45.1"),
        (".13", "0.13"),
        ("5.00 .13  -.13  $.13", "5 0.13 -0.13 0.13"),
        ("12  .13", "12 0.13"),
        ("$1.234,56  $45,10  1 234,56 $", "1234.56 45.1 1234.56"),
        ("526,918.", "526918"),
        ("(3,000.)", "-3000"),
        ("11 526,918. 12 Deduction", "11 526918 12"),
        ("$249^95", "249.95"),
        ("$3.2 M  $40 K  $1.1B  $1.25 M", "3200000 40000 1100000000 1250000"),
        ("$1.125 million", "1125000"),
        ("Rs 7 lakh  ₹2.5 crore  ₹2.5 Cr  ₹4,100.00 Cr", "700000 25000000 25000000 4100"),
        ("Rs 12 Cr", "120000000|12?"),
        ("1,5 Mio. €", "1500000"),
        ("($2 bn)", "-2000000000"),
        ("$25.00 K MART  $45.17 M&T  Flat 2B", "25 45.17 2"),
        ("Milk $3.49 B", "3490000000|3.49?"),
        ("401k 150.00", "150"),
        ("$2 1/2 million", "2500000"),
        ("1.25050E+03", "1250.5"),
        ("#DIV/0!  Err:502  #N/A", ""),
        ("Jan 5 2000.00", "5 2000"),
        ("paid 3 mei 2026", ""),
    ],
)
def test_an_amount_is_read_with_its_sign_and_scale(line, values):
    assert read(line, "money") == values.split()


@pytest.mark.parametrize("written", ["4⅜%", "4 ⅜ %", "4 3/8%", "4-3/8 percent", "4 3⁄8%", "4,375%"])
def test_a_rate_may_have_a_fraction(written):
    assert read(f"Rate: {written}", "percent") == ["4.375"]


@pytest.mark.parametrize(
    ("line", "days"),
    [
        ("01/01/2026-01/31/2026", "2026-01-01 2026-01-31"),
        ("02/01/26-02/28/26", "2026-02-01 2026-02-28"),
        ("01-02-2026 - 15-02-2026", "2026-02-01 2026-02-15"),
        ("2026-01-13 - 2026-02-01", "2026-01-13 2026-02-01"),
        ("Feb 1, 2022 - Feb 7, 2022", "2022-02-01 2022-02-07"),
        ("1 Feb 22 - 7 Feb 22", "2022-02-01 2022-02-07"),
        ("Check 12 Feb 10, 2022", "2022-02-10"),
        ("1er août 2025, 7 de enero de 2024, 9-Okt-23", "2025-08-01 2024-01-07 2023-10-09"),
        ("2. Maerz 2021 und 3 FEVRIER 2021", "2021-03-02 2021-02-03"),
        ("30/06/61", "1961-06-30"),
        ("Feb 1 - Feb 17", ""),
        ("Jan 05 Jan 07 Coffee", ""),
        ("05 Jan 07 Jan Coffee", ""),
        ("01-05 - 01-31", ""),
        ("4 set 12", ""),
    ],
)
def test_dates_are_read_whole_and_never_made_from_two(line, days):
    assert read(line, "date") == days.split()


def test_a_month_is_known_by_its_name():
    assert [*map(month_number, ["Sept.", "MAY", "déc.", "maart", "Total"])] == [9, 5, 12, 3, None]


@settings(derandomize=True, deadline=None)
@given(
    st.dates(date(1900, 1, 1), date(2099, 12, 31)),
    st.sampled_from(["en_US", "en_GB", "de", "nl", "fr", "es", "it", "pt", "sv", "da", "pl"]),
)
def test_a_long_date_reads_the_same_on_a_page_when_typed_and_in_sql(day, locale):
    written = format_date(day, "long", locale)
    assert read(f"On {written}.", "date") == [str(day)]
    assert typed_value(written, FieldSpec(type="date")) == day
    assert Column([written]).typed(None).values == {written: str(day)}


@settings(derandomize=True, deadline=None)
@given(
    st.integers(1, 10**11),
    st.sampled_from([",.", ".,", "\u00a0,", "'."]),
    st.sampled_from(["-{}", "({})", "{}-", "{} DR", "-${}", "$-{}", "- {}", "€{} OD", "{} € -"]),
)
def test_a_debit_reads_the_same_on_a_page_when_typed_and_in_sql(cents, marks, form):
    amount = Decimal(-cents).scaleb(-2)
    written = form.format(f"{-amount:,}".translate(str.maketrans(",.", marks)))
    assert [each.readings for each in mentions(written, "money", Style())] == [(amount,)]
    assert typed_value(written, FieldSpec(type="money")) == amount
    assert Column([written]).typed(None).values == {written: float(amount)}


def test_sql_reads_a_two_digit_year_as_a_field_does():
    typed = Column(["30/06/61", "01/02/03 2:05 PM"]).typed(None)
    assert list(typed.values.values()) == ["1961-06-30", "2003-02-01 14:05:00"]


PAID = {"type": "choice", "choices": {"weekly": [], "biweekly": ["bi-weekly", "every two weeks"]}}


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("Paid Bi Weekly", ["biweekly"]),
        ("semi-weekly", []),
        ("[ ] Weekly [X] Every two weeks", ["biweekly"]),
        ("Weekly [X] Biweekly [ ]", ["weekly"]),
        ("[ ] Weekly [X] Monthly", []),
        ("☐ Weekly ☐ Biweekly", []),
    ],
)
def test_a_choice_is_read_by_its_wordings_and_ticks(line, names):
    assert [each.readings[0] for each in chosen(line, FieldSpec(**PAID).choices)] == names


@pytest.mark.parametrize(
    ("spec", "text", "value"),
    [
        ("money", " $1,250.00 ", "1250.00"),
        ("money", "1 250,00 €", "1250.00"),
        ("money", "- 500", "-500"),
        ("money", "240k", "240000"),
        ("money", "100000000", "100000000"),
        ("money", "1.25050E+03", "1250.50"),
        ("percent", "6 1/2 %", "6.5"),
        ("boolean", "No", "false"),
        ({"type": "date", "date_order": "dmy"}, "03/04/2026", "2026-04-03"),
        (PAID, "Every Two Weeks", "biweekly"),
    ],
)
def test_a_person_may_type_a_value_in_any_usual_way(spec, text, value):
    assert to_text(typed_value(text, FieldSpec.model_validate(spec))) == value


@pytest.mark.parametrize(
    ("spec", "text", "why"),
    [
        *(
            ("money", text, "not wholly a value of the type money")
            for text in ("745O", "89,400 per year", "550 400", "93 50", "5%", "(5", "--5", "1,2,3")
        ),
        ("number", "48 months", "not wholly"),
        ("number", "48 m", "not wholly"),
        ("percent", "$5", "not wholly"),
        ("boolean", "not yes", "not wholly"),
        ("date", "before 2026-03-04", "not wholly"),
        ("date", "03/04/2026", "could be 2026-03-04 or 2026-04-03"),
        ("money", "1.234", "could be"),
        ("text", " ", "is empty"),
        ({"type": "money", "min": 0}, "-240,000", "below the least allowed, 0"),
        (PAID, "not weekly", "not one of weekly, biweekly"),
    ],
)
def test_what_is_not_wholly_a_value_is_refused(spec, text, why):
    with pytest.raises(ValueError, match=why):
        typed_value(text, FieldSpec.model_validate(spec))
