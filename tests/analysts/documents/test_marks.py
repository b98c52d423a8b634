"""What is drawn around a PDF's words, and how they are set, changes what they say."""

import random
import re
from itertools import pairwise

import pytest
from pypdf.generic import ArrayObject, DictionaryObject, FloatObject, NameObject

from tests.analysts.documents.pdfs import edited, lines, pdf, read


def total(canvas):
    canvas.drawString(72, 700, "Total")
    canvas.drawString(120, 700, "$7,310.00")
    canvas.drawString(190, 700, "$6,905.50")


def strike_annotation(writer):
    def numbers(*values):
        return ArrayObject(map(FloatObject, values))

    mark = {
        NameObject("/Subtype"): NameObject("/StrikeOut"),
        NameObject("/Rect"): numbers(119, 697, 175, 711),
        NameObject("/QuadPoints"): numbers(119, 711, 175, 711, 119, 697, 175, 697),
    }
    writer.add_annotation(0, DictionaryObject(mark))


STRIKES = {
    "line": lambda c: c.line(119, 704, 175, 704),
    "red line": lambda c: (c.setStrokeColor("red"), c.line(119, 703, 175, 703)),
    "hairline": lambda c: (c.setLineWidth(0.3), c.line(120, 704, 173, 704)),
    "bar": lambda c: c.rect(120, 703, 54, 0.8, stroke=0, fill=1),
    "double": lambda c: (c.setLineWidth(0.5), c.lines([(119, y, 175, y) for y in (703, 705)])),
    "slanted": lambda c: c.line(119, 701, 175, 707),
}


@pytest.mark.parametrize("turn", [0, 90])
@pytest.mark.parametrize("kind", [*STRIKES, "annotation"])
def test_a_struck_out_amount_is_left_out_and_reported(kind, turn):
    data = pdf(lambda c: (total(c), STRIKES.get(kind, id)(c)))
    data = data if kind in STRIKES else edited(data, strike_annotation)
    document = read(edited(data, lambda writer: writer.pages[0].rotate(turn)))
    assert lines(document) == ["Total $6,905.50"]
    assert document.warnings == ('Page 1: struck-out text was left out: "$7,310.00"',)


@pytest.mark.parametrize(
    "draw",
    [
        lambda c: c.line(120, 698.5, 174, 698.5),
        lambda c: c.line(120, 700, 174, 700),
        lambda c: c.grid([70, 118, 176, 250], [698, 710]),
        lambda c: (c.setFillGray(0.7), c.rect(118, 697, 58, 7, stroke=0, fill=1), c.setFillGray(0)),
    ],
)
def test_underlines_rules_and_shading_strike_nothing(draw):
    document = read(pdf(lambda c: (draw(c), total(c))))
    assert lines(document) == ["Total $7,310.00 $6,905.50"]
    assert (document.warnings, document.pages[0].unsure) == ((), ())


def test_words_on_a_rule_that_runs_across_the_page_stand_in_doubt():
    (page,) = read(pdf(lambda c: (total(c), c.line(20, 704, 590, 704)))).pages
    assert [page.text[a:b] for a, b in page.unsure] == ["Total", "$7,310.00", "$6,905.50"]


def boxed(canvas, text, pitch, style):
    canvas.drawString(72, 700, "Claimed")
    for index, letter in enumerate(text):
        left = 150 + pitch * index
        if style == "boxes":
            canvas.rect(left, 696, pitch, 17)
        else:
            canvas.line(left, 697, left, 702)
        canvas.drawCentredString(left + pitch / 2, 700, letter)


@pytest.mark.parametrize("style", ["boxes", "comb"])
@pytest.mark.parametrize("pitch", [11, 17, 22])
@pytest.mark.parametrize("text", ["81", "  9106", "1318.07", "AB1204"])
def test_characters_in_boxes_are_one_word(text, pitch, style):
    document = read(pdf(lambda c: boxed(c, text, pitch, style)))
    assert lines(document) == [f"Claimed {text.strip()}"]


def test_single_digits_in_a_tables_columns_or_a_sentence_stay_apart():
    def draw(canvas):
        boxed(canvas, "213", 50, "boxes")
        canvas.drawString(72, 650, "Choose 1 2 3 4")

    assert lines(read(pdf(draw))) == ["Claimed 2 1 3", "Choose 1 2 3 4"]


def raised(whole, small, size):
    def draw(canvas):
        canvas.drawString(72, 700, "Due")
        text = canvas.beginText(150, 700)
        text.setFont("Helvetica", size)
        text.textOut(whole)
        text.setFont("Helvetica", size * 0.55)
        text.setRise(size * 0.32)
        text.textOut(small)
        canvas.drawText(text)

    return read(pdf(draw))


@pytest.mark.parametrize("size", [12, 20])
@pytest.mark.parametrize(
    ("whole", "amount"),
    [("$318", "$318.25"), ("$1,318.", "$1,318.25"), ("€1.318", "€1.318,25")],
)
def test_raised_cents_belong_to_their_amount(whole, amount, size):
    document = raised(whole, "25", size)
    assert (lines(document), document.pages[0].unsure) == ([f"Due {amount}"], ())


def test_a_footnotes_mark_is_not_taken_for_cents():
    assert "$318.40" in raised("$318.40", "12", 12).text.split()
    assert "$318" in raised("$318", "2", 12).text.split()
    assert raised("318", "12", 12).pages[0].unsure


@pytest.mark.parametrize("spacing", [0, 2.5, 5])
def test_letter_spacing_splits_no_word(spacing):
    document = read(pdf(lambda c: c.drawString(72, 700, "NET PAY 1,914.10", charSpace=spacing)))
    assert lines(document) == ["NET PAY 1,914.10"]


@pytest.mark.parametrize("seed", range(4))
def test_a_line_drawn_in_pieces_has_the_same_words_and_a_box_for_each(seed):
    line, chance = "Paid to Ada Quill 11,156.28 on 1/11", random.Random(seed)

    def draw(canvas):
        cuts = sorted({0, len(line), *chance.sample(range(len(line)), 12)})
        for start, end in pairwise(cuts):
            canvas.drawString(72 + canvas.stringWidth(line[:start]), 700, line[start:end])

    (page,) = read(pdf(draw)).pages
    assert [page.text[start:end] for start, end, *_ in page.spans] == line.split()


def test_an_amount_does_not_run_into_the_label_that_touches_it():
    def draw(canvas):
        canvas.drawRightString(200, 700, "Checking $50.00")
        canvas.drawString(200.5, 700, "Savings $7.00")

    assert lines(read(pdf(draw))) == ["Checking $50.00 Savings $7.00"]


def test_two_columns_stay_separate_cells_of_one_line():
    def draw(canvas):
        for x, text in [(72, "Deductible"), (180, "750.00"), (330, "Premium"), (450, "980.00")]:
            canvas.drawString(x, 700 - (x > 300) * 2, text)

    assert re.split(" {2,}", read(pdf(draw)).text) == ["Deductible", "750.00", "Premium", "980.00"]
