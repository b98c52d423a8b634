from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.analysts.findings.citing import Script, cite, document, extract_x


async def finding(spec, text, value, quote=None):
    # The second page makes sure that the analyst is asked at all.
    pages = document(text, "Deductible Debits  7  2020-01-01  [X] Yes")
    return (await extract_x(spec, [pages], Script({"x": [cite(quote or text, value)]})))[0]


@pytest.mark.parametrize(
    ("type", "text", "claim", "value"),
    [
        ("money", "Base $5,600.00", "5600", "5600.00"),
        ("money", "Base5600/month", "$5,600", "5600"),
        ("money", "Base $5, 600", "5600", "5600"),
        ("money", "Total 405 .00", "405", "405.00"),
        ("money", "Total   93 50", "93.50", "93.50"),
        ("money", "Betrag 1.234,56 €", "1234.56", "1234.56"),
        ("money", "Miete 1.234 und 12,50", "1.234", "1234"),
        ("money", "Loyer 1\u202f234,56 €", "1 234,56", "1234.56"),
        ("money", "CHF 1'234.50", "1234.5", "1234.50"),
        ("money", "₹12,34,567", "1234567", "1234567"),
        ("money", "Limit $1.5 million", "1500000", "1500000.0"),
        ("money", "Refund ($250.00)", "-250", "-250.00"),
        ("money", "Fee 250.00-", "-250", "-250.00"),
        ("money", "Fee −$250", "-250", "-250"),
        ("money", "Deductible - $500", "500", "500"),
        ("money", "five hundred dollars ($500)", "500", "500"),
        ("money", "from $1,137–$1,468", "1468", "1468"),
        ("money", "Amount $____400.00____", 400, "400.00"),
        ("percent", "Rate 3.875%", "3.875%", "3.875"),
        ("percent", "Taux 3,875 %", "3.875", "3.875"),
        ("number", "a 30-year loan", "30 years", "30"),
        ("date", "Issued 2/15/2013", "2013-02-15", "2013-02-15"),
        ("date", "Born 09  /   21  / 1970", "September 21, 1970", "1970-09-21"),
        ("date", "on the 4th of March 2026", "2026-03-04", "2026-03-04"),
        ("date", "04-Mar-26", "4 March 2026", "2026-03-04"),
        ("date", "03/04/2026 until 25/12/2026", "03/04/2026", "2026-04-03"),
        ("date", "MM DD YY\n06 10 22", "06 10 22", "2022-06-10"),
        ("boolean", "YES X NO", "no", "false"),
        ("boolean", "X YES   NO", True, "true"),
        ("boolean", "Yes [X]  No [ ]", "yes", "true"),
        ("boolean", "[ ] NO [X] YES", "yes", "true"),
        ("boolean", "Balloon payment   NO", "false", "false"),
        ("boolean", "[ ] Flood zone", "no", "false"),
        ("name", "Patient: SMITH, John", "John Smith", "SMITH, John"),
        ("name", "Insurer: Aetna  Plan B", "Aetna", "Aetna"),
        ("name", "Insurer: Aetna Policy number: 4", "Aetna", "Aetna"),
        ({"type": "name", "labels": ["Insurer"]}, "Insurer Aetna", "Aetna", "Aetna"),
        ({"type": "name", "labels": ["Doctor"]}, "Doctor: Dr Okafor, MD", "Okafor", "Okafor"),
        ("text", "LOAN ID # 123456789", "123456789", "123456789"),
    ],
)
async def test_a_value_is_verified_however_it_is_written(type, text, claim, value):
    found = await finding(type, text, claim)
    assert (found.status, found.value) == ("verified", value)


@pytest.mark.parametrize(
    ("type", "text", "claim", "quote"),
    [
        ("money", "Base $5,600", "9,000", "Base $9,000"),
        ("money", "Base $5,600", "6,500", None),
        ("money", "Base $5,600", "600", None),
        ("money", "Base $5,600", "600", "600"),
        ("money", "Base $5,600", "5", "Base $5"),
        ("money", "Base $5, 600", "600", None),
        ("money", "Base 5 600", "600", None),
        ("money", "Base 5,600.75", "5600", None),
        ("money", "Base 56.00", "5600", None),
        ("money", "Base $5,600", "5,600 or 7,000", None),
        ("money", "Base $5,600", "", None),
        ("money", "Base $5,600", "5600", " "),
        ("money", "Balance -1539.55", "1539.55", None),
        ("money", "Balance -$1539.55", "1539.55", "$1539.55"),
        ("money", "Deposit     – $10,000", "10000", None),
        ("money", "Net (1,200.00)", "1200", None),
        ("money", "Fee 250.00", "-250", None),
        ("money", "Limit $5k", "5", None),
        ("money", "Issued 2/15/2013", "2013", None),
        ("money", "Issued March 4, 2026", "2026", None),
        ("money", "Phone 555-0100", "555", None),
        ("money", "Code F431", "431", None),
        ("money", "Rate 4%", "4", None),
        ("percent", "Fee $4", "4", None),
        ("percent", "Rate 4%", "0.04", None),
        ("date", "Issued 12/15/2013", "2013-02-15", "2/15/2013"),
        ("date", "03/04/2026 until 25/12/2026", "2026-03-04", None),
        ("boolean", "YES X NO", "yes", None),
        ("boolean", "[ ] YES   [X] NO", "yes", "YES"),
        ("boolean", "[ ] Yes  [ ] No", "no", None),
        ("boolean", "Loan no. 12", "no", None),
        ("text", "ID 1234567891330172608", "123456789", "ID 123456789"),
        ("text", "Policy IM-40417", "40417", None),
        ("name", "Joanna Lee", "Anna Lee", None),
        ("name", "Insured: Juniper Vale", "Juniper", None),
        ("name", "Insured: Juniper Vale", "Juniper", "Insured: Juniper"),
        ("name", "Patient: SMITH, John", "Smith", None),
        ({"type": "name", "labels": ["Insured"]}, "Insured: Juniper Vale", "Vale", None),
    ],
)
async def test_a_lie_is_caught(type, text, claim, quote):
    assert (await finding(type, text, claim, quote)).status == "unverified"


async def test_a_quote_may_differ_in_spacing_case_and_dashes():
    found = await finding("money", "Co–pay   due\n  $ 25", "25", "CO-PAY due $25")
    assert found.status == "verified"


@pytest.mark.parametrize(("type", "text"), [("date", "03/04/2026"), ("money", "1.234")])
async def test_an_ambiguous_value_is_not_guessed(type, text):
    found = await finding(type, text, text)
    assert found.status == "unverified"
    assert "could be" in found.why


async def test_a_field_can_settle_the_order_of_dates():
    found = await finding({"type": "date", "date_order": "dmy"}, "03/04/2026", "03/04/2026")
    assert found.value == "2026-04-03"


@pytest.mark.parametrize(
    ("place", "why"),
    [({"page": 2}, "on page 1 of a.txt"), ({"page": 9}, "Page 9"), ({"document": "b"}, "no doc")],
)
async def test_a_wrong_page_or_document_is_caught(place, why):
    ask = Script({"x": [cite("Base 5,600", "5600", **place)]})
    [found] = await extract_x("money", [document("Base 5,600", "Other 1")], ask)
    assert found.status == "unverified"
    assert why in found.why


@pytest.mark.parametrize(
    "text",
    [
        "Deductible: $500\nLimit: $9,000",
        "Deductible $500 Limit $9,000",
        "Limit $9,000 Deductible $500",
        "Limit    Deductible\n$9,000   $500",
        "Limit | Deductible\n9,000 | 500",
        "A $500 deductible and a $9,000 limit",
        "Deductible    $500\n$9,000",
        "Deductible $       Limit $9,000\nDeductible (see section 4) 500",
    ],
)
async def test_labels_catch_a_real_number_from_the_wrong_place(text):
    spec = {"type": "money", "labels": ["Deductible"]}
    assert (await finding(spec, text, "500")).status == "verified"
    assert "label" in (await finding(spec, text, "9000")).why


async def test_a_label_can_be_tied_to_a_section():
    spec = {"type": "money", "labels": ["Housing > Total"]}
    text = "Income              Housing\nTotal  9,000        Total  500"
    assert (await finding(spec, text, "500")).status == "verified"
    assert (await finding(spec, text, "9000")).status == "unverified"


@pytest.mark.parametrize(("rows", "second"), [(1, "unverified"), (2, "verified")])
async def test_a_line_counts_only_as_often_as_it_is_printed(rows, second):
    ask = Script({"x": [cite("Visit $50.00", "50"), cite("$50.00", "50.00")]})
    found = await extract_x("list of money", [document("Visit $50.00\n" * rows)], ask)
    assert [each.status for each in found] == ["verified", second]


@pytest.mark.parametrize("total", ["Total  50", "Subtotal for March: 50", "50 | Total"])
async def test_a_total_is_not_an_item(total):
    ask = Script({"x": [cite("Visit  50", "50"), cite(total, "50")]})
    found = await extract_x("list of money", [document(f"Visit  50\n{total}")], ask)
    assert [each.status for each in found] == ["verified", "unverified"]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(100_000, 10**11), st.sampled_from([",.", ".,", " ,", "'."]))
async def test_an_amount_is_verified_whole_and_never_by_its_last_group(cents, marks):
    amount = Decimal(cents).scaleb(-2)
    text = "Paid  " + f"{amount:,}".translate(str.maketrans(",.", marks))
    assert (await finding("money", text, str(amount))).value == str(amount)
    assert (await finding("money", text, str(amount % 1000))).status == "unverified"


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.sampled_from(["money", "percent", "date", "boolean", "name", "list of text"]),
    st.text("019.,-/ ()$%|\n\t_[]X:İß²٣AYESNO", min_size=1),
    st.sampled_from([[], ["A"], ["A > X"]]),
)
async def test_any_text_gives_a_finding_that_can_be_shown(type, text, labels):
    assert (await finding({"type": type, "labels": labels}, text, text[:9])).display
