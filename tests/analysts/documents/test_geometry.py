import io

import pytest
from reportlab.pdfgen.canvas import Canvas

from analysts.documents import Page, read_bytes
from analysts.documents.page.geometry import lines_of


def cells(line):
    return {line.text[cell.start : cell.end]: cell.extent for cell in line.cells}


def table(turn):
    canvas = Canvas(out := io.BytesIO(), pagesize=(600, 600))
    canvas.translate(300, 300)
    canvas.rotate(turn)
    for x, heading in ((-200, "Item"), (0, "Debit"), (150, "Credit")):
        canvas.drawString(x, 100, heading)
    canvas.drawString(-200, 80, "Pay for March")
    canvas.drawString(150, 80, "2,100.00")
    canvas.save()
    return read_bytes("a.pdf", out.getvalue())[0].pages[0]


@pytest.mark.parametrize(
    "page",
    [
        *(table(turn) for turn in (0, 90, 180, 270)),
        Page(number=1, text="Item | Debit | Credit\nPay for March |  | 2,100.00"),
        Page(number=1, text="Item            Debit    Credit\nPay for March            2,100.00"),
    ],
)
def test_a_value_stands_under_its_own_heading_only(page):
    head, row = (line for line in lines_of(page) if line.cells)
    amount = cells(row)["2,100.00"]
    assert [name for name, extent in cells(head).items() if extent.gap(amount) < 0] == ["Credit"]
    assert 0.9 < row.depth - head.depth < 2


def test_a_stretch_of_a_line_has_its_box_on_the_page():
    row = lines_of(table(0))[-1]
    left, top, right, bottom = row.box(*row.cells[-1][:2])
    assert left == pytest.approx(0.75, abs=0.01) and left < right < 0.85
    assert top < 215 / 600 < bottom
