"""Pages on which a real value stands in a misleading place."""

import io

import pytest
from reportlab.pdfgen.canvas import Canvas

from analysts.documents import Page, read_bytes
from analysts.findings import assess, extract
from personas.findings import Declarations
from tests.analysts.findings.citing import Script, cite, document, extract_x, offered


def pdf(*pages):
    """Each page is rows of `(x, text)`. Text that starts with `>` ends at its x."""
    file = io.BytesIO()
    canvas = Canvas(file)
    for rows in pages:
        for row, cells in enumerate(rows):
            for x, text in cells:
                draw = canvas.drawRightString if text[0] == ">" else canvas.drawString
                draw(x, 760 - 15 * row, text.lstrip(">"))
        canvas.showPage()
    canvas.save()
    return read_bytes("a.pdf", file.getvalue())


async def on_offer(spec, documents):
    return [each.value for each in await extract_x(spec, documents, offered) if each.value]


RUNS_ON = [
    [
        [(50, "Details"), (380, ">Paid out"), (460, ">Paid in"), (540, ">Balance")],
        [(50, "Wages"), (460, ">900.00"), (540, ">900.00")],
        [(50, "Bus"), (380, ">3.20"), (540, ">896.80")],
    ],
    [
        [(50, "Refund of a fare charged twice in error"), (460, ">3.20"), (540, ">900.00")],
        [(50, "Interest"), (460, ">0.40"), (540, ">900.40")],
        [(50, "Day"), (300, "Rate"), (460, ">Held")],
        [(50, "Monday"), (300, "Low"), (460, ">77.00")],
    ],
]


@pytest.mark.parametrize(
    ("label", "values"), [("Paid out", ["3.20"]), ("Paid in", ["900.00", "3.20", "0.40"])]
)
async def test_a_table_keeps_its_columns_on_the_next_page_until_another_begins(label, values):
    assert await on_offer({"type": "list of money", "labels": label}, pdf(*RUNS_ON)) == values


async def test_prose_is_followed_down_its_column_and_not_across_the_gutter():
    rows = [
        [(50, "On any one loss there is an excess"), (320, "92.00 is taken from your bank")],
        [(50, "of 350.00, which you must pay first."), (320, "on the first day of each month.")],
    ]
    assert await on_offer({"type": "money", "labels": "Excess"}, pdf(rows)) == ["350.00"]


async def test_a_wordy_table_is_still_read_across():
    text = (
        "For each person the excess   350.00 on any one loss\n"
        "For each person the limit    9,000.00 in any one year"
    )
    assert await on_offer({"type": "money", "labels": "Excess"}, [document(text)]) == ["350.00"]


async def test_a_verified_value_has_its_box_and_says_who_read_it():
    documents = pdf([[(50, "Excess"), (300, "350.00")]])
    [found] = await extract_x({"type": "money", "labels": "Excess"}, documents, offered)
    left, top, right, bottom = found.box
    assert found.read_by == "model"
    assert (left, right) == pytest.approx((300 / 595, 337 / 595), abs=0.01)
    assert top < 1 - 764 / 842 < bottom


@pytest.mark.parametrize(("name", "status"), [("total", "total, not an item"), ("ask", "left out")])
async def test_a_total_cannot_stand_in_for_its_lines(name, status):
    team = Declarations(
        fields={
            "lines": {"type": "list of money", "labels": "Price"},
            name: {"type": "money", "labels": "Kindly remit"},
        },
        checks={"adds_up": f"sum(lines) == {name}, because It must."},
    )
    page = document("Job            Price\nTiles          60.00\nKindly remit   95.00")
    both = [cite("Kindly remit 95.00", "95.00")]
    found = await extract(team.fields, [page], Script({"lines": both, name: both}))
    assert status in found[0].why
    assert assess(team, found).checks[0].status == "unknown"
    honest = Script({"lines": [cite("Tiles 60.00", "60.00")], name: both})
    assert assess(team, await extract(team.fields, [page], honest)).checks[0].status == "failed"


PAY = Declarations(
    fields={"x": {"type": "money", "labels": ["Gross pay", "Total"]}},
    checks={"enough": "x >= 1000, because It must."},
)


@pytest.mark.parametrize(
    "stub",
    [
        "Gross pay: $800.00",
        "Gross pay (this period)   800.00   9,600.00",
        "Name | Gross pay\nThis period | 800.00\nYear to date | 9,600.00",
        "Your gross pay is USD 800.",
    ],
)
@pytest.mark.parametrize("cites_the_letter", [True, False])
async def test_two_values_by_one_label_are_flagged_whichever_is_cited(stub, cites_the_letter):
    documents = [document(stub), document("Gross pay: $2,000.00", name="b.txt")]
    letter = cite("$2,000.00", "2000", document="b.txt")
    ask = Script({"x": [letter if cites_the_letter else cite(stub, "800")]})
    result = assess(PAY, await extract(PAY.fields, documents, ask))
    assert [each.read_by for each in result.findings] == ["model", "code"]
    assert result.checks[0].status == "unknown"
    assert "800.00 (a.txt, page 1)" in result.flags[0]
    assert "2,000.00 (b.txt, page 1)" in result.flags[0]


async def test_a_rival_in_another_part_is_flagged_too():
    whole = document("Gross pay: $800.00", "Gross pay: $2,000.00")
    ask = Script({"x": [cite("$2,000.00", "2000", page=2)]})
    found = await extract(PAY.fields, [whole.but(pages=whole.pages[1:])], ask, whole=[whole])
    assert [(each.value, each.page) for each in found] == [("2000.00", 2), ("800.00", 1)]


@pytest.mark.parametrize(
    "text",
    [
        "Gross pay   2,000.00   24,000.00",
        "Gross pay 2,000.00\nGross pay: $2,000",
        "Gross pay 2,000.00\nYTD gross pay 24,000.00\nGross pay YTD 24,000.00",
        "Gross pay 2,000.00\nGross pay (year to date) 24,000.00",
        "This period           Year to date\nGross pay 2,000.00    Gross pay 24,000.00",
        "Gross pay | Gross pay to date\n2,000.00 | 24,000.00",
        "Gross pay 2,000.00\nTOTAL TAX 310.00",
        "Work      Total\nDays      1,500.00\nNights    500.00\nTotal     2,000.00",
    ],
)
async def test_a_figure_of_another_meaning_is_no_rival(text):
    found = await extract(PAY.fields, [document(text)], Script({"x": [cite("2,000.00", "2000")]}))
    assert assess(PAY, found).flags == ()


async def test_a_word_that_ocr_was_unsure_of_is_not_verified():
    page = Page(number=1, text="Fee 16.05  Tax 3.00", scanned=True, unsure=((4, 9),))
    ask = Script({"x": [cite("Fee 16.05", "16.05"), cite("Tax 3.00", "3.00")]})
    fee, tax = await extract_x("list of money", [document().but(pages=(page,))], ask)
    assert (fee.status, tax.status) == ("unverified", "verified")
    assert "unclear" in fee.why


async def test_a_model_that_drops_a_debit_mark_is_told_what_it_means():
    quote = "Balance 310.25 DR"
    ask = Script({"x": [cite(quote, "310.25")]}, {"x": [cite(quote, "-310.25")]})
    [found] = await extract_x("money", [document(quote)], ask)
    assert (found.status, found.value) == ("verified", "-310.25")
    assert "it is -310.25" in ask.prompts[1]


async def test_a_value_out_of_range_is_unverified_and_not_dropped():
    spec = {"type": "list of money", "min": 0}
    ask = Script({"x": [cite("Fee -5.00", "-5.00")]})
    [found] = await extract_x(spec, [document("Fee -5.00")], ask)
    assert (found.status, found.why) == ("unverified", "-5.00 is below the least allowed, 0.")


@pytest.mark.parametrize(
    ("claim", "value"), [("Every month", "monthly"), ("monthly", "monthly"), ("weekly", None)]
)
async def test_only_the_ticked_choice_is_verified(claim, value):
    choices = {"weekly": [], "monthly": ["every month"]}
    line = "Paid: [ ] Weekly  [X] Every month"
    ask = Script({"x": [cite(line, claim)]})
    spec = {"type": "choice", "choices": choices, "labels": "Paid"}
    [found] = await extract_x(spec, [document(line)], ask)
    assert (found.value if found.status == "verified" else None) == value
    assert "one of weekly | monthly" in ask.prompts[0]
