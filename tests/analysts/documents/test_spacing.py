"""The spaces between a scan's words, read by the real OCR models."""

import pytest
from PIL import Image, ImageDraw, ImageFilter

from analysts.documents.page.recognition import Letter, Line
from analysts.documents.page.spacing import respaced
from tests.analysts.documents.pdfs import lines, read
from tests.analysts.documents.test_scans import photographed, saved

PRINTED = [
    "LAWRENCE J ADAIR",
    "CAROL T AVERY OR",
    "FAIRWATER HEALTH PARTNERS LLC",
    "WILLIAM TAYLOR III",
    "AVIATION FILLING 11,417.11",
]


def scanned(rows, font, size=9, spacing=0):
    def draw(canvas):
        canvas.setFont(font, size)
        for number, row in enumerate(rows):
            canvas.drawString(25, 112 - 20 * number, row, charSpace=spacing)

    image = photographed(draw).convert("L").rotate(0.6, Image.Resampling.BICUBIC, fillcolor=255)
    return lines(read(saved(image.filter(ImageFilter.GaussianBlur(0.5))), "scan.png"))


@pytest.mark.parametrize("font", ["Helvetica", "Helvetica-Bold", "Courier", "Times-Roman"])
def test_words_in_capitals_keep_their_spaces_and_gain_none(font):
    assert scanned(PRINTED, font) == PRINTED


def test_a_word_whose_letters_are_set_apart_stays_whole():
    rows = ["BILLING", "WITHDRAWALS"]
    assert scanned(rows, "Helvetica", spacing=1.2) == rows


def test_digits_with_a_word_between_them_are_not_one_number_in_boxes():
    rows = [f"Page {number} of 4" for number in range(1, 5)]
    assert scanned(rows, "Helvetica", size=8) == rows


@pytest.mark.parametrize(
    ("printed", "right"),
    [
        ("CAROL AVERY", "CAROL AVERY"),
        ("Name:CAROL AVERY", "Name:CAROL AVERY"),
        ("GROSS PAY:", "GROSS PAY:"),
        ("NET PAY:1,234.00", "NET PAY:1,234.00"),
        ("JOHN McDONALD", "JOHN McDONALD"),
        ("Income(DT I)", "Income(DTI)"),
        ("FH A-approved", "FHA-approved"),
        ("NO.1234 5678", "NO.12345678"),
    ],
)
def test_a_wide_gap_parts_words_in_capitals_and_no_abbreviation_or_number(printed, right):
    width, height = 12 * len(printed), 30
    image = Image.new("L", (width, height), 255)
    letters = [Letter(c, 1, 12 * at + 6) for at, c in enumerate(printed) if c != " "]
    for letter in letters:
        ImageDraw.Draw(image).rectangle((letter.along - 5, 9, letter.along + 4, 21), fill=0)
    line = Line(((0, 0), (width, 0), (width, height), (0, height)), (tuple(letters),))
    assert respaced(line, image).text == right
