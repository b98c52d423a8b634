"""Pictures of made-up pages, read by the real OCR models."""

import io
import sys
import zlib

import pillow_heif
import pypdf
import pytest
from click.testing import CliRunner
from PIL import Image, ImageDraw, ImageFilter
from pypdf.generic import NameObject, StreamObject
from reportlab.lib.utils import ImageReader

from analysts.documents import page_image, read_paths
from router.cli.read import read as read_command
from tests.analysts.documents.pdfs import edited, lines, pdf, read
from threads.errors import InputError

ROWS = [
    ("Card payment, corner grocery", "1,204.17"),
    ("Transfer from savings", "88.20"),
    ("Monthly rent", "16,054.00"),
    ("Water and sewer", "731.65"),
    ("Payroll, Quill Bindery", "2,980.77"),
    ("Interest", "3.09"),
]
PRINTED = [" ".join(row) for row in ROWS]


def photographed(draw, size=(400, 140)):
    image = Image.open(io.BytesIO(page_image(read(pdf(draw, size=size)), 1)))
    return image.resize((size[0] * 2, size[1] * 2))


def table(rows=ROWS):
    def draw(canvas):
        for number, (label, amount) in enumerate(rows):
            canvas.drawString(25, 108 - 16 * number, label)
            canvas.drawRightString(375, 108 - 16 * number, amount)

    return photographed(draw)


def saved(image, kind="PNG", **options):
    image.save(output := io.BytesIO(), kind, **options)
    return output.getvalue()


def unsure(page):
    return [page.text[start:end] for start, end in page.unsure]


def test_a_sharp_scan_has_no_word_in_doubt():
    document = read(saved(table()), "scan.png")
    assert (lines(document), unsure(document.pages[0])) == (PRINTED, [])


@pytest.mark.parametrize("radius", [2.5, 3.5, 6])
def test_a_blurred_scan_passes_no_wrong_amount_and_loses_none_in_silence(radius):
    (page,) = read(saved(table().filter(ImageFilter.GaussianBlur(radius))), "scan.png").pages
    amounts = {amount for _, amount in ROWS}
    numbers = {word for word in page.text.split() if any(map(str.isdigit, word))}
    assert numbers - set(unsure(page)) <= amounts
    assert page.unread or len(numbers) == len(amounts)
    assert "[" not in page.text
    assert radius < 6 or "sharper scan" in page.unread


def test_a_blurred_page_that_is_full_of_print_is_named():
    def draw(canvas):
        for row in range(9):
            canvas.drawString(5, 128 - 15 * row, " ".join(PRINTED))

    blurred = photographed(draw).filter(ImageFilter.GaussianBlur(6))
    assert "sharper scan" in read(saved(blurred), "scan.png").pages[0].unread


def test_a_smudged_digit_puts_only_its_own_amount_in_doubt():
    image, digit = table(), (690, 106, 706, 134)
    image.paste(image.filter(ImageFilter.GaussianBlur(4)).crop(digit), digit)
    (page,) = read(saved(image), "scan.png").pages
    assert page.unread is None
    assert unsure(page) and {page.text.count("\n", 0, start) for start, _ in page.unsure} == {2}


@pytest.mark.parametrize(
    "corners", [(0, -50, 0, 330, 800, 280, 800, 0), (-10, 10, 10, 290, 810, 300, 790, -80)]
)
def test_each_row_of_a_photo_in_perspective_stays_on_one_line(corners):
    photo = table().transform(
        (800, 320), Image.Transform.QUAD, corners, Image.Resampling.BICUBIC, fillcolor="white"
    )
    assert lines(read(saved(photo), "photo.png")) == PRINTED


def test_the_grain_of_grey_paper_makes_no_tick_boxes():
    grain = Image.effect_noise((400, 140), 12).resize((800, 280)).point(lambda grey: grey + 70)
    photo = Image.composite(grain, Image.new("L", grain.size), table().convert("L"))
    assert lines(read(saved(photo), "photo.png")) == PRINTED


def test_an_amount_that_is_struck_out_on_a_scan_is_not_sure():
    image = table()
    ImageDraw.Draw(image).line((645, 56, 755, 56), "black", 2)
    (page,) = read(saved(image), "scan.png").pages
    assert "1,204.17" not in set(page.text.split()) - set(unsure(page))
    assert "88.20" in set(page.text.split()) - set(unsure(page))


def test_a_phones_heic_photo_is_read_and_shown(monkeypatch):
    pillow_heif.from_pillow(table(ROWS[:2])).save(output := io.BytesIO())
    document = read(output.getvalue(), "IMG_0001.HEIC")
    assert (document.media_type, lines(document)) == ("image/heic", PRINTED[:2])
    assert Image.open(io.BytesIO(page_image(document, 1))).size == (800, 280)
    with pytest.raises(InputError, match="corrupt: it is not a whole picture"):
        read(output.getvalue()[:600], "cut.heic")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"IMG\.heic.*`ocr` extra"):
        read(output.getvalue(), "IMG.heic")


def test_pages_read_side_by_side_keep_their_order_and_report_progress(tmp_path):
    scans = [table([row]) for row in ROWS[:4]]
    scans[0].save(tmp_path / "a.pdf", save_all=True, append_images=scans[1:3], resolution=144)
    scans[3].save(tmp_path / "b.png")
    (tmp_path / "c.txt").write_text("A note")
    documents = read_paths([tmp_path], on_progress=(told := []).append)
    assert [lines(document) for document in documents] == [PRINTED[:3], PRINTED[3:4], ["A note"]]
    assert told == [*(f"Reading a.pdf, page {n} of 3" for n in "123"), "Reading b.png, page 1 of 1"]


def test_the_read_command_shows_progress_apart_from_its_output(tmp_path):
    table(ROWS[:1]).save(tmp_path / "b.png")
    result = CliRunner().invoke(read_command, [str(tmp_path / "b.png"), "--json"])
    assert ("Reading b.png" in result.stderr, "Reading" in result.stdout) == (True, False)


def test_logos_signatures_and_a_ruled_background_need_no_ocr(monkeypatch):
    logo = ImageReader(table())
    ruled = Image.new("L", (1224, 1584), 255)
    for y in range(100, 1500, 30):
        ImageDraw.Draw(ruled).line((50, y, 1170, y), 0, 2)

    def logos(canvas):
        canvas.drawString(72, 400, "Closing balance 12.00")
        for x in (20, 220, 420):
            canvas.drawImage(logo, x, 700, 170, 60)

    def background(canvas):
        canvas.drawImage(ImageReader(ruled), 0, 0, 612, 792)
        for number, line in enumerate(PRINTED):
            canvas.drawString(72, 400 - 15 * number, line)

    monkeypatch.setitem(sys.modules, "rapidocr", None)
    document = read(pdf(logos, background))
    assert [(page.scanned, page.unread) for page in document.pages] == [(False, None)] * 2
    assert document.warnings == ()


def test_a_pasted_table_on_a_text_page_is_read():
    def draw(canvas):
        canvas.drawString(72, 700, "Payments in March")
        canvas.drawImage(ImageReader(table()), 72, 500, 400, 140)

    assert lines(read(pdf(draw))) == ["Payments in March", *PRINTED]


def pages_of(content, count):
    def repeat(writer):
        stream = StreamObject()
        stream.set_data(zlib.compress(content))
        stream[NameObject("/Filter")] = NameObject("/FlateDecode")
        shared = writer._add_object(stream)
        for _ in range(count):
            writer.add_page(pypdf.PageObject.create_blank_page(None, 99, 99))[
                NameObject("/Contents")
            ] = shared

    return edited(pdf(id), repeat)


@pytest.mark.parametrize(
    ("unit", "times", "pages", "cause"),
    [
        (b" ", 1, 5_000, "5,000 pages"),
        (b"BT (" + b"word " * 200 + b") Tj ET ", 100, 201, "20,000,000 characters"),
        (b"BT (" + b"word " * 200 + b") Tj ET ", 21_000, 1, "20,000,000 characters"),
        (b"0 0 m 9 9 l S ", 6_000_000, 1, "bytes of drawing on one page"),
    ],
    ids=["pages", "characters", "one page of characters", "drawing"],
)
def test_a_pdf_past_a_limit_is_refused_before_a_page_is_loaded(
    unit, times, pages, cause, monkeypatch
):
    monkeypatch.delattr("pypdfium2.PdfDocument.get_page")
    with pytest.raises(InputError, match=cause):
        read(pages_of(unit * times, pages))


def test_a_tiff_with_one_oversized_frame_is_refused_before_any_is_read(tmp_path):
    frames = [Image.new("1", (40, 40)), Image.new("1", (9000, 9000))]
    frames[0].save(
        tmp_path / "a.tif", save_all=True, append_images=frames[1:], compression="group4"
    )
    with pytest.raises(InputError, match="80,000,000 pixels"):
        read_paths([tmp_path / "a.tif"], on_progress=pytest.fail)
