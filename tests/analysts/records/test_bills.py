"""What stands on a bill beside its own lines, and must not be taken for them."""

import pytest

from tests.analysts.records.reading import column, pages, records, verified

HEAD = "Invoice\nInvoice number: 4471\nInvoice date: 03/24/2026\n\n"
ITEMS = """\
Date         Description        Qty      Rate      Amount
03/04/2026   Call-out             1     80.00       80.00
03/04/2026   Copper pipe          2     10.50       21.00
03/05/2026   Valve                1     34.00       34.00
"""
LINES = ["80.00", "21.00", "34.00"]


def bill(body):
    (record,) = records(pages(HEAD + body), "claims")
    return record


@pytest.mark.parametrize(
    "heading", ["", "\nPayments\nDate         Description" + " " * 27 + "Amount\n"]
)
@pytest.mark.parametrize("total", ["", "Total charges: 135.00\n"])
def test_payments_and_write_offs_are_no_lines(heading, total):
    record = bill(f"""\
{total}Amount due: 35.00

{ITEMS}{heading}\
03/09/2026   Patient payment                       -60.00
03/21/2026   Contractual adjustment                -40.00
Patient balance                                     35.00
""")
    assert column(record, "lines") == LINES
    assert verified(record).get("total") == ("135.00" if total else None)


def test_a_deposit_that_is_charged_is_a_line():
    record = bill(ITEMS + "03/09/2026   Deposit              1     50.00       50.00\n")
    assert column(record, "lines") == [*LINES, "50.00"]


def test_a_charge_for_a_payment_and_a_returned_item_are_lines():
    record = bill(f"""\
{ITEMS}\
03/09/2026   Card payment charge  1      3.00        3.00
03/09/2026   Valve, returned      1    -34.00      -34.00
Total                                              104.00
""")
    assert column(record, "lines") == [*LINES, "3.00", "-34.00"]


ACCOUNT = """\
Date         Account summary                       Amount
03/01/2026   Other invoices                         12.00
03/24/2026   New charges (below)                   135.00

"""


def test_an_account_s_summary_is_left_out_where_the_total_shows_that():
    record = bill(ACCOUNT + ITEMS + "Total" + " " * 46 + "135.00\n")
    assert column(record, "lines") == LINES


def test_with_no_total_a_table_of_other_columns_is_in_doubt():
    assert column(bill(ACCOUNT + ITEMS), "lines") == ["12.00?", "135.00?", *LINES]


@pytest.mark.parametrize(("parts", "kept"), [("135.00", []), ("77.00", ["77.00"])])
def test_a_row_that_sums_up_earlier_ones_counts_once(parts, kept):
    record = bill(f"""\
{ITEMS}
Summary                       Hours      Rate       Total
Parts                                        {parts:>12}
Labor                           2.0     50.00      100.00
Grand total                                        {235 + sum(map(float, kept)):.2f}
""")
    assert column(record, "lines") == [*LINES, *kept, "100.00"]


@pytest.mark.parametrize("unit", [" EA     ", "    each", "/ft     "])
def test_a_unit_after_the_price_does_not_hide_a_line_and_a_size_is_no_date(unit):
    record = bill(f"""\
Qty    Description            Price            Extension
9      1/2 Drywall 4x8        20.29{unit}       182.61
4      Joint compound          4.13{unit}        16.52
Total                                             199.13
""")
    assert column(record, "lines") == ["182.61", "16.52"]
    assert [row["date"].status for row in record.tables["lines"]] == ["not_found"] * 2


def test_fees_among_the_totals_are_additions():
    record = bill(f"""\
{ITEMS}\
                                Shop supplies:       9.50
                                Disposal fee:        5.00
                                Total:             149.50
""")
    assert column(record, "additions") == ["9.50", "5.00"]


def test_an_abbreviation_s_number_is_not_the_invoice_s():
    text = "Invoice\nDate: 03/24/2026\nConf. No.: 88213\n\n" + ITEMS
    (record,) = records(pages(text), "claims")
    assert "invoice_number" not in verified(record)


def claim_for(patient):
    (record,) = records(
        pages(f"""\
Explanation of benefits
Member: Ada Sample

Claim for {patient}
Claim ID: E7AB91LQ
Service           Amount      Member      Plan's
                  billed      rate        share
                  A           B           C
Office visit      245.00      148.20      118.20
Totals:           245.00      148.20      118.20
"""),
        "claims",
    )
    return record.values["patient"]


def test_a_claim_for_a_first_name_is_the_member_s_only_if_the_name_is_theirs():
    assert (claim_for("Ada (self)").value, claim_for("Ada (self)").status) == (
        "Ada Sample",
        "verified",
    )
    assert (claim_for("Sam (spouse)").value, claim_for("Sam (spouse)").status) == (
        "Sam",
        "unverified",
    )


def test_the_head_of_a_second_page_is_no_line():
    second = "03/24/2026   Customer 44018    18                  2 of 2\n\n" + ITEMS.replace(
        "4.00", "5.00"
    )
    (record,) = records(pages(HEAD + ITEMS, second), "claims")
    assert column(record, "lines") == [*LINES, "80.00", "21.00", "35.00"]


@pytest.mark.parametrize(("total", "credit"), [("Total: 120.00\n", "-15.00"), ("", "-15.00?")])
def test_a_line_marked_as_a_credit_is_taken_off(total, credit):
    record = bill(f"""\
{total}
{ITEMS}\
03/09/2026   Goodwill                               15.00 CR
03/09/2026   Card payment                           60.00 CR
""")
    assert column(record, "lines") == [*LINES, credit]


def test_the_next_section_s_title_is_not_the_end_of_a_description():
    record = bill("""\
Description             Amount
Copper pipe              21.00
Labor
Description             Amount
Fitting                  80.00
""")
    assert column(record, "lines", "description") == ["Copper pipe", "Fitting"]


def test_a_strip_of_balances_under_the_table_is_no_line():
    record = bill(f"""\
{ITEMS}
0-30 days           31-60 days                     Over 60
135.00              0.00                             0.00
""")
    assert column(record, "lines") == LINES


def test_a_tax_that_names_its_place_counts_where_the_total_bears_it_out():
    record = bill(f"""\
{ITEMS}\
                  Subtotal                          135.00
                  Sales tax - Ohio (10% on $135.00)   13.50
                  Total                             148.50
Next visit: estimated fee $90.00
""")
    assert column(record, "additions") == ["13.50"]


@pytest.mark.parametrize(
    ("top", "supplier"),
    [
        ("STATEMENT OF SERVICES RENDERED\nKite Lane Dental\nInvoice number: 7", "Kite Lane Dental"),
        ("Invoice\nInvoice number: 7\nInvoice date: 03/24/2026\nPage 1", None),
    ],
)
def test_neither_a_title_nor_the_addressee_is_the_supplier(top, supplier):
    text = f"{top}\n\n\n\nAda Sample\n12 Kite Ln\nAnytown, OH 45402\n\n{ITEMS}Total: 135.00"
    (record,) = records(pages(text), "claims")
    assert verified(record).get("supplier") == supplier


@pytest.mark.parametrize(
    "top",
    [
        "Invoice\nBilled To      Date of Issue    Invoice Number\n"
        "Ada Sample     03/24/2026       4471",
        "Invoice Invoice #4471\nCall #    30      Bill To    Ada Sample\n"
        "Reason    Flat    PO#        81",
    ],
)
def test_a_head_of_labels_gives_the_customer_and_the_number(top):
    (record,) = records(pages(f"{top}\n\n\n\n{ITEMS}Total: 135.00"), "claims")
    assert verified(record).items() >= {"customer": "Ada Sample", "invoice_number": "4471"}.items()


def test_an_insurer_s_review_of_a_bill_is_no_bill():
    text = """\
Kite Casualty                         Explanation of review
Injured worker: Ada Sample            Claim number: WC-004418
Date        Description       Units     Charges     Reduction
02/10/26    Evaluation            1      260.00        118.40
02/13/26    Therapy               2      150.00         79.00
                              Total charges:     410.00
                              Total payment:     212.60
"""
    (record,) = records(pages(text), "claims")
    assert (record.kind, verified(record)["paid"]) == ("eob", "212.60")


def test_a_statement_s_summary_is_not_its_first_claim_s():
    claim = """
Claim detail for {name}
Claim number: {number}
Service          Amount billed      Plan paid
Visit                   {billed}          80.00
Test                     20.00          10.00
Claim total:            {total}          90.00
"""
    first = claim.format(name="Ada Sample", number="FK7701", billed="100.00", total="120.00")
    second = claim.format(name="Bo Sample", number="FK7702", billed="200.00", total="220.00")
    text = f"Explanation of benefits\nAmount billed     340.00\n\n\n\n{first}{second}"
    assert [verified(r)["billed"] for r in records(pages(text), "claims")] == ["120.00", "220.00"]


SECTION_TOTALS = [
    ("Total parts", "Total labor"),
    ("Parts total", "Labor total"),
    ("Totals: Kitchen", "Totals: Hall"),
    ("Parts subtotal", "Labor subtotal"),
    ("Subtotal", "Subtotal"),
]


def in_sections(first, second, end=""):
    return bill(f"""\
{ITEMS}\
{first:>40}            135.00

             Fitting                              180.00
             Painting                             150.00
{second:>40}            330.00
{end}""")


@pytest.mark.parametrize("labels", SECTION_TOTALS)
def test_the_lines_go_on_after_a_section_s_total(labels):
    record = in_sections(*labels, f"{'Total':>40}            465.00")
    assert column(record, "lines") == [*LINES, "180.00", "150.00"]
    assert verified(record)["total"] == "465.00"


@pytest.mark.parametrize("labels", SECTION_TOTALS)
def test_with_no_total_of_all_one_section_does_not_pass_for_the_bill(labels):
    record = in_sections(*labels)
    assert column(record, "lines") == [*LINES, "180.00?", "150.00?"]
    assert not verified(record).keys() & {"subtotal", "total"}


def test_a_note_under_the_only_section_s_total_is_no_line():
    note = "             Late fee after 30 days                15.00"
    record = bill(f"{ITEMS}{'Total services':>40}            135.00\n\n{note}")
    assert (column(record, "lines"), verified(record)["total"]) == (LINES, "135.00")


@pytest.mark.parametrize(("end", "total"), [("", None), ("Amount due: 465.00", "465.00")])
def test_the_first_of_two_tables_totals_is_not_the_bill_s(end, total):
    record = bill(f"""\
{ITEMS}\
                                   Total           135.00

Labor                         Hours      Rate      Amount
Fitting                           2     90.00      180.00
Painting                          3     50.00      150.00
                                   Total           330.00

{end}""")
    assert len(column(record, "lines")) == 5
    assert verified(record).get("total") == total


@pytest.mark.parametrize(
    ("extra", "last", "due"),
    [
        ("Sales tax  13.50", "Amount due", "148.50"),
        ("Discount  -13.50", "Net amount due", "121.50"),
    ],
)
def test_a_total_before_the_tax_or_the_discount_does_not_pass_for_the_whole(extra, last, due):
    record = bill(f"{ITEMS}{'Total  135.00':>57}\n{extra:>57}\n{f'{last}  {due}':>57}")
    assert record.values["total"].value == due
    assert "subtotal" not in verified(record)


@pytest.mark.parametrize("title", ["CREDIT NOTE", "Credit Memo"])
def test_a_credit_note_is_marked_as_one(title):
    text = f"{title}\nInvoice number: 4471\nInvoice date: 03/24/2026\n\n{ITEMS}Total: 135.00"
    (record,) = records(pages(text), "claims")
    assert verified(record)["marked_as"] == "credit note"


def test_an_estimate_s_lines_are_their_replacement_cost():
    record = bill("""\
Description      Qty      Unit price      RCV      Deprec.      ACV
Drywall           10         3.00        30.00     (3.00)      27.00
Paint             20         1.00        20.00     (2.00)      18.00

Replacement cost value   50.00
""")
    assert column(record, "lines") == ["30.00", "20.00"]


@pytest.mark.parametrize("words", ["Returns are refunded by credit note only", "Credit memo: none"])
def test_a_bill_that_only_mentions_a_credit_note_is_not_marked(words):
    assert "marked_as" not in verified(bill(f"{words}\n\n{ITEMS}Total: 135.00"))


@pytest.mark.parametrize("end", ["", "Total paid"])
@pytest.mark.parametrize("paid", ["135.00", "-135.00", "100.00"])
@pytest.mark.parametrize("label", ["Order total", "Total cost"])
def test_a_dated_payment_under_any_total_is_no_line(label, paid, end):
    payment = f"03/20/2026   Visa 1234{paid:>35}\n" + (end and f"{end:>40}{paid:>17}")
    record = bill(f"{ITEMS}{label:>40}{'135.00':>17}\n\n{payment}")
    assert (column(record, "lines"), verified(record)["total"]) == (LINES, "135.00")


def test_what_a_repair_cost_counts_before_what_a_replacement_would():
    record = bill("""\
Description          Amount      Replacement cost
Sofa repair          100.00                900.00
Lamp repair           50.00                600.00
""")
    assert column(record, "lines") == ["100.00", "50.00"]
