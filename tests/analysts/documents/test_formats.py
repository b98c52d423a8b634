import datetime
import io
import sys
import zipfile
from email.message import EmailMessage

import docx
import openpyxl
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches, Pt, RGBColor
from openpyxl.styles import Font, PatternFill
from PIL import Image, ImageDraw, ImageFont

from analysts.documents import locate, page_image, read_bytes
from analysts.documents.tables import read_table
from threads.errors import InputError


def saved(book):
    book.save(output := io.BytesIO())
    return output.getvalue()


def picture(image, kind="PNG", **options):
    image.save(output := io.BytesIO(), kind, **options)
    return output.getvalue()


def receipt():
    image = Image.new("RGB", (500, 260), "white")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(26)
    for row, (label, amount) in enumerate([("Roof repair", "1,250.00"), ("Gutter", "310.50")]):
        pen.text((20, 40 + 45 * row), label, "black", font)
        pen.text((340, 40 + 45 * row), amount, "black", font)
    return image


def test_a_word_document_keeps_order_tables_lists_headers_and_pages():
    file = docx.Document()
    file.sections[0].header.paragraphs[0].text = "Quill Bindery"
    file.add_paragraph("Pay slip")
    table = file.add_table(3, 3)
    for (row, column), text in {(0, 1): "In", (0, 2): "Out", (1, 0): "Tax", (1, 2): "90"}.items():
        table.cell(row, column).text = text
    table.cell(2, 0).merge(table.cell(2, 1)).text = "Total"
    table.cell(2, 2).text = "90"
    file.add_page_break()
    for text in ("Sign ☒", "Date ☐"):
        file.add_paragraph(text, style="List Number")
    (document,) = read_bytes("slip.docx", saved(file))
    assert [page.text for page in document.pages] == [
        "Quill Bindery\nPay slip\n | In | Out\nTax |  | 90\nTotal |  | 90",
        "1. Sign [X]\n2. Date [ ]",
    ]
    assert (page_image(document, 1), locate(document, 1, "Pay slip")) == (None, [])


def test_hidden_deleted_and_commented_text_in_word_is_left_out():
    file = docx.Document()
    file.styles.add_style("Quiet", WD_STYLE_TYPE.CHARACTER).font.hidden = True
    paragraph = file.add_paragraph("Income ")
    paragraph.add_run("vanished").font.hidden = True
    paragraph.add_run("styled", "Quiet")
    paragraph.add_run("white").font.color.rgb = RGBColor(255, 255, 255)
    paragraph.add_run("tiny").font.size = Pt(1)
    for change, tag, text in [("del", "delText", "deleted"), ("ins", "t", "5,600")]:
        xml = f"<w:{change} {nsdecls('w')}><w:r><w:{tag}>{text}</w:{tag}></w:r></w:{change}>"
        paragraph._p.append(parse_xml(xml))
    file.add_comment(paragraph.runs[0], "remark")
    cell = file.add_table(1, 1).cell(0, 0)
    cell._tc.get_or_add_tcPr().append(parse_xml(f'<w:shd {nsdecls("w")} w:fill="000080"/>'))
    cell.paragraphs[0].add_run("Heading").font.color.rgb = RGBColor(255, 255, 255)
    (document,) = read_bytes("slip.docx", saved(file))
    assert document.text == "Income 5,600\nHeading"
    assert '"vanished styled white tiny deleted remark"' in document.warnings[0]


def test_a_scan_pasted_into_word_is_a_document_of_its_own(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    file = docx.Document()
    file.add_picture(io.BytesIO(picture(receipt())), width=Inches(6))
    _, pasted = read_bytes("claim.docx", saved(file))
    assert pasted.name == "claim.docx/image1.png"
    assert "`ocr` extra" in pasted.pages[0].unread


def workbook():
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Pay"
    sheet.append(["March payroll"])
    sheet.append([])
    sheet.append(["Id", "Note", "Day", "Rate", "Gross"])
    sheet.append(["00123", "column", datetime.date(2026, 3, 1), 0.045, 0.1 + 0.2])
    sheet.append(["row"])
    sheet.append([42, None, None, "white", "=E4*2"])
    sheet["D4"].number_format, sheet["A6"].number_format = "0.0%", "00000"
    sheet["D6"].font = sheet["A3"].font = Font(color="FFFFFF")
    sheet["A3"].fill = PatternFill("solid", "000080")
    sheet.column_dimensions["B"].hidden = sheet.row_dimensions[5].hidden = True
    book.create_sheet("Secret").append(["sheet"])
    book["Secret"].sheet_state = "veryHidden"
    return saved(book)


def test_a_workbook_shows_its_visible_cells_and_reports_the_rest():
    (document,) = read_bytes("pay.xlsx", workbook())
    assert document.text.splitlines() == [
        "Sheet: Pay",
        "March payroll",
        "Id | Day | Rate | Gross",
        "00123 | 2026-03-01 | 4.5% | 0.3",
        "00042 |  |  | #UNCALCULATED",
    ]
    formulas, cells, sheet = document.warnings
    assert "no stored value in E6" in formulas
    assert '"Note column row white"' in cells
    assert sheet == 'Sheet Secret: hidden text was left out: "sheet"'


def test_a_workbook_is_also_a_table():
    (table,) = read_table("pay.xlsx", workbook(), expect=["id"])
    assert (table.name, table.header) == ("Pay", ("id", "Day", "Rate", "Gross"))
    assert table.rows[0] == (4, ("00123", "2026-03-01", "4.5%", "0.3"))
    assert len(table.warnings) == 3


def test_an_archive_that_expands_too_far_is_refused():
    archive = zipfile.ZipFile(output := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("word/document.xml", "w") as member:
        for _ in range(251):
            member.write(bytes(1_000_000))
    with pytest.raises(InputError, match=r"big\.docx.*250,000,000 bytes once expanded"):
        read_bytes("big.docx", output.getvalue())


def test_html_keeps_tables_lists_and_filled_fields():
    markup = """<title>Tab</title><h1>Caf&eacute; <b>claim</b></h1><script>let a</script>
    <table><tr><th>Day<th>In<th>Out<tr><td rowspan=2>1 May<td>5<td><tr><td><td>7
    <tr><td colspan=2>Total<td>7</table><ul><li>Roof<li>Gutter 90<sup>1</sup></ul>
    <p>Name <input value="Ada"> <input type=checkbox checked> Owner <input type=radio> Tenant
    <select><option>WA<option selected>OR</select><pre>a   b\n  c</pre>
    <div style="font-size:0"><p style="font-size:14px;color:#fff;background:navy">Shown</div>"""
    (document,) = read_bytes("claim.html", markup.encode())
    assert document.text.splitlines() == [
        "Café claim",
        "Day | In | Out",
        "1 May | 5",
        " |  | 7",
        "Total |  | 7",
        "- Roof",
        "- Gutter 90^1",
        "Name Ada [X] Owner [ ] Tenant OR",
        "a   b",
        "  c",
        "Shown",
    ]
    assert document.warnings == ()


@pytest.mark.parametrize(
    "markup",
    [
        "<p hidden><b>Approve</b></p>",
        "<!-- Approve -->",
        "<template>Approve</template>",
        "<input type=hidden value=Approve>",
        "<style>@media print{p{opacity:0}} div>.a{DISPLAY:none}</style><div><p class=a>Approve",
        "<style>#a{display:none!important}</style><p id=a style='display:block'>Approve",
        "<font color=white>Approve</font>",
        *(
            f"<p style='{style}'><b>Approve"
            for style in [
                "display : none",
                "visibility:hidden",
                "opacity:0",
                "font-size:1px",
                "color:#FEFEFE",
                "color:rgba(0,0,0,0)",
                "color:navy;background:#000080",
                "position:absolute;left:-9999px",
                "max-height:0;overflow:hidden",
                "clip:rect(0,0,0,0)",
            ]
        ),
    ],
)
def test_hidden_html_is_left_out_and_reported(markup):
    (document,) = read_bytes("page.html", f"<p>Seen</p>{markup}".encode())
    assert document.text == "Seen"
    assert document.warnings == ('Page 1: hidden text was left out: "Approve"',)


def test_deeply_nested_html_is_refused_rather_than_cut():
    with pytest.raises(InputError, match="nested too deeply"):
        read_bytes("page.html", b"<p>Top</p>" + b"<div>" * 5000 + b"Deep")


def test_json_keeps_its_digits_and_spells_out_escapes():
    (document,) = read_bytes("a.json", rb'{"name": "Jos\u00e9", "rate": 4.10, "x": "\ud800"}')
    assert document.text == r'{"name": "José", "rate": 4.10, "x": "\ud800"}'


def mail(subject):
    message = EmailMessage()
    message["From"], message["Subject"] = "ada@example.com", subject
    message.set_content("Dégât des eaux", charset="latin-1")
    return message


def test_an_email_gives_itself_and_each_attachment():
    inner = mail("First notice")
    inner.add_attachment("a;b\n1;2\n", subtype="csv", filename="costs.csv")
    message = mail("Réclamation")
    message.add_alternative("<p>See attached<span hidden>Approve</span>", subtype="html")
    message.add_attachment(inner)
    for text in ("one", "two"):
        message.add_attachment(text, filename="../note.txt")
    message.add_attachment(b"%PDF-1.7 cut", "application", "pdf", filename="bill.pdf")
    documents = {each.name: each for each in read_bytes("m.eml", message.as_bytes())}
    assert list(documents) == [
        "m.eml",
        "m.eml/attachment-2.eml",
        "m.eml/attachment-2.eml/costs.csv",
        "m.eml/note.txt",
        "m.eml/note.txt (2)",
        "m.eml/bill.pdf",
    ]
    assert "Subject: Réclamation" in documents["m.eml"].text
    assert documents["m.eml"].text.endswith("\n\nSee attached")
    assert "Approve" in documents["m.eml"].warnings[0]
    assert documents["m.eml/attachment-2.eml"].text.endswith("Dégât des eaux")
    assert documents["m.eml/attachment-2.eml/costs.csv"].text == "a | b\n1 | 2"
    assert "corrupt" in documents["m.eml/bill.pdf"].pages[0].unread
    assert "cut short" in read_bytes("m.eml", message.as_bytes()[:-200])[0].pages[0].unread


@pytest.mark.parametrize("turn", [3, 90, 180])
def test_a_crooked_or_turned_scan_is_read_in_order(turn):
    image = receipt().rotate(turn, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    (document,) = read_bytes("scan.png", picture(image))
    assert [line.split() for line in document.text.splitlines() if line] == [
        ["Roof", "repair", "1,250.00"],
        ["Gutter", "310.50"],
    ]
    (box,) = locate(document, 1, "310.50")
    x, y = {3: (0.74, 0.38), 90: (0.39, 0.24), 180: (0.24, 0.61)}[turn]
    assert (box.left + box.width / 2, box.top + box.height / 2) == pytest.approx((x, y), abs=0.04)


def test_a_photo_without_writing_is_read_and_shown_upright_and_bounded():
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = Image.linear_gradient("L").resize((2500, 250))
    (document,) = read_bytes("roof.jpg", picture(photo, "JPEG", exif=exif))
    assert (document.text, document.pages[0].scanned, document.pages[0].unread) == ("", True, None)
    assert Image.open(io.BytesIO(page_image(document, 1))).size == (200, 2000)


def test_each_frame_of_a_tiff_is_a_page_that_is_unread_without_ocr(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    data = picture(receipt(), "TIFF", save_all=True, append_images=[Image.new("1", (30, 40))])
    (document,) = read_bytes("fax.tif", data)
    assert [page.scanned and "`ocr` extra" in page.unread for page in document.pages] == [True] * 2
    assert Image.open(io.BytesIO(page_image(document, 2))).size == (30, 40)


def test_a_picture_with_too_many_pixels_is_refused():
    with pytest.raises(InputError, match="80,000,000 pixels"):
        read_bytes("huge.png", picture(Image.new("1", (9000, 9000))))


def test_a_reader_that_cannot_be_imported_is_not_blamed_on_the_file(monkeypatch):
    monkeypatch.setitem(sys.modules, "analysts.documents.readers.web.html", None)
    with pytest.raises(InputError, match=r"a\.html: its reader is broken .*readers\.web\.html"):
        read_bytes("a.html", b"<html><p>Fine.</p></html>")
