"""A page's text says what a person sees, where a file stores something else."""

import base64
import io
import sys
import zipfile
from decimal import Decimal
from email.message import EmailMessage

import docx
import openpyxl
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.shared import Inches
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table, TableStyleInfo
from PIL import Image

from analysts.documents import read_bytes
from analysts.documents.readers.office.number_formats import shown
from analysts.documents.tables import read_table
from threads.errors import InputError


def saved(file):
    file.save(output := io.BytesIO())
    return output.getvalue()


def read(name, content):
    return read_bytes(name, content.encode() if isinstance(content, str) else content)[0]


def sheet_of(*rows):
    sheet = openpyxl.Workbook().active
    for row in rows:
        sheet.append(row)
    return sheet


def lines_of(sheet):
    return read("book.xlsx", saved(sheet.parent)).text.splitlines()[1:]


def png(width, height):
    Image.new("L", (width, height), "grey").save(output := io.BytesIO(), "PNG")
    return output.getvalue()


@pytest.mark.parametrize(
    "markup",
    [
        "<del>$910</del>",
        "<s><b>$910</b></s>",
        "<strike>$910</strike>",
        "<span style='text-decoration: red LINE-THROUGH'>$910</span>",
        "<style>.was{text-decoration-line:line-through}</style><i class=was>$910</i>",
    ],
)
def test_struck_out_html_is_left_out_and_reported(markup):
    document = read("a.html", f"<p>Fee: {markup} $870 <s style='text-decoration:none'>net</s>")
    assert document.text == "Fee: $870 net"
    assert document.warnings == ('Page 1: struck-out text was left out: "$910"',)


def test_struck_out_text_in_word_is_left_out_and_reported():
    file = docx.Document()
    file.styles.add_style("Old", WD_STYLE_TYPE.CHARACTER).font.strike = True
    paragraph = file.add_paragraph("Fee: ")
    paragraph.add_run("$930").font.strike = True
    paragraph.add_run("$920").font.double_strike = True
    paragraph.add_run("$910", "Old")
    paragraph.add_run("$870", "Old").font.strike = False
    document = read("a.docx", saved(file))
    assert document.text == "Fee: $870"
    assert document.warnings == ('The document: struck-out text was left out: "$930 $920 $910"',)


def test_struck_out_cells_and_parts_of_cells_are_left_out_and_reported():
    rich = CellRichText(TextBlock(InlineFont(strike=True), "55"), " 45")
    sheet = sheet_of(["Fee", 910, 870], ["Tax", rich])
    sheet["B1"].font = Font(strike=True)
    document = read("a.xlsx", saved(sheet.parent))
    assert document.text.splitlines()[1:] == ["Fee |  | 870", "Tax | 45"]
    assert document.warnings == ('Sheet Sheet: struck-out text was left out: "910 55"',)


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("$1,319<sup>50</sup>", "$1,319.50"),
        ("$319.<sup>50</sup>", "$319.50"),
        ("$319<sup>.50</sup>", "$319.50"),
        ("<sup>$</sup>319<sup>50</sup>", "$319.50"),
        ("1.319<sup>50</sup> €", "1.319,50 €"),
        ("$319<span style='vertical-align:super'>50</span>", "$319.50"),
        ("$319<span style='font-size:60%'>50</span>", "$319.50"),
        ("$319<small><sup>50</sup></small>", "$319.50"),
        ("<table><tr><td>Fee<td>$319<sup>50</sup></table>", "Fee | $319.50"),
        ("$319<sup>1</sup>", "$319^1"),
        ("$319.50<sup>12</sup>", "$319.50^12"),
        ("$319<sup><a href=#n>12</a></sup>", "$319^12"),
        ("10<sup>12</sup> in box <small>12</small>", "10^12 in box 12"),
    ],
)
def test_two_raised_digits_after_a_whole_price_are_its_cents(markup, text):
    assert read("a.html", markup).text == text


def test_raised_cents_in_word_are_read_and_reported():
    file = docx.Document()
    paragraph = file.add_paragraph("Due: £78")
    for digit in "05":
        paragraph.add_run(digit).font.superscript = True
    document = read("a.docx", saved(file))
    assert document.text == "Due: £78.05"
    assert "read as cents in £78.05" in document.warnings[0]


@pytest.mark.parametrize(
    ("code", "value", "text"),
    [
        ('#,##0.00 "Dr"', 2310.4, "2310.40 Dr"),
        ('0.00 "Cr";0.00 "Dr"', -12, "12.00 Dr"),
        ('0.00 "Cr";0.00 "Dr"', 12, "12.00 Cr"),
        (r"0.00\ \D\R", 12.345, "12.345 DR"),
        ('[<0]0 "DR";0', -7, "7 DR"),
        ("[$CHF-807] #,##0.00", -75.5, "CHF -75.50"),
        ("#,##0.00 [$€-407]", 75.5, "75.50 €"),
        ('_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', -75.5, "-$75.50"),
        ('_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', 0, "$0"),
        ("0.00;[Red]0.00", -3.5, "-3.5"),
        ("(0.00)", 3.5, "-3.5"),
        ("0.00-", 3.5, "-3.5"),
        ('$#,##0,"K"', 1480600, "$1480600"),
        ('0 "months"', 48, "48 months"),
        ('0.0"%"', 6.5, "6.5%"),
        ("0.00%", -0.06125, "-6.125%"),
        ("000-00-0000", 12345678, "012-34-5678"),
        ("[<=9999999]###-####;(###) ###-####", 5550100123, "5550100123"),
        ('"INV-"0000', 42, "INV-0042"),
        ('"Yes";;"No"', 0, "No"),
        ("@", -4.25, "-4.25"),
        ("0.00E+00", 1250.5, "1250.5"),
    ],
)
def test_a_number_keeps_the_sign_currency_and_unit_of_its_format(code, value, text):
    sheet = sheet_of([value])
    sheet["A1"].number_format = code
    assert lines_of(sheet) == [text]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text('0#?,.;%"\\_*$<>=()-E a', max_size=12), st.integers(1, 10**6))
def test_no_format_rounds_a_number(code, cents):
    assert str(cents).rstrip("0") in shown(Decimal(cents) / 100, f"0.0{code}").replace(".", "")


def test_a_table_takes_currency_from_a_format_but_no_unit():
    sheet = sheet_of(["Term", "Fee"], [48, 20])
    sheet["A2"].number_format, sheet["B2"].number_format = '0 "months"', '"£"0 "each"'
    assert read_table("a.xlsx", saved(sheet.parent))[0].rows[0].cells == ("48", "£20")


def test_a_table_keeps_a_stored_sign_that_a_format_spells_as_dr_or_cr():
    sheet = sheet_of(["Balance"], [20], [-30])
    sheet["A2"].number_format = sheet["A3"].number_format = '0 "Dr";0 "Cr"'
    (table,) = read_table("a.xlsx", saved(sheet.parent))
    assert [row.cells for row in table.rows] == [("20",), ("-30",)]


def test_a_cell_that_holds_an_error_shows_it_and_is_reported():
    document = read("a.xlsx", saved(sheet_of(["Ratio", "#REF!"]).parent))
    assert document.text.endswith("Ratio | #REF!")
    assert "an error stands in place of a value in B1" in document.warnings[0]


def merged_in_sheet(rows, row, first, last):
    sheet = sheet_of(*([cell or None for cell in cells] for cells in rows))
    sheet.merge_cells(None, row + 1, first + 1, row + 1, last + 1)
    return lines_of(sheet)


def merged_in_word(rows, row, first, last):
    file = docx.Document()
    table = file.add_table(len(rows), len(rows[0]))
    table.cell(row, first).merge(table.cell(row, last))
    for y, cells in enumerate(rows):
        for x, text in enumerate(cells):
            if text:
                table.cell(y, x).text = text
    return read("a.docx", saved(file)).text.splitlines()


def merged_in_html(rows, row, first, last):
    cells = [[f"<td>{text}" for text in cells] for cells in rows]
    cells[row][first : last + 1] = [f"<td colspan={last - first + 1}>{rows[row][first]}"]
    markup = "<table>" + "".join("<tr>" + "".join(each) for each in cells)
    return read("a.html", markup).text.splitlines()


@pytest.mark.parametrize("merged", [merged_in_sheet, merged_in_word, merged_in_html])
@pytest.mark.parametrize(
    ("table", "span", "line"),
    [
        ("Item,Fee,;Door,EUR,80.00", (0, 1, 2), "Item |  | Fee"),
        ("Item,Fee,;Door,80.00,EUR", (0, 1, 2), "Item | Fee"),
        ("Item,Pay,;Kind,Now,Year;Base,80,960", (0, 1, 2), "Item | Pay | Pay"),
        ("Fees,,;Item,Now,Year;Door,80,960", (0, 0, 2), "Fees"),
        ("Item,Now,Year;Door,80,;Lock,5,60", (1, 1, 2), "Door | 80"),
        ("Item,Count,Fee;Total,,80;Lock,5,60", (1, 0, 1), "Total |  | 80"),
    ],
)
def test_a_merged_heading_stands_over_its_figures_and_nothing_else_moves(merged, table, span, line):
    rows = [row.split(",") for row in table.split(";")]
    assert merged(rows, *span)[span[0]] == line


@pytest.mark.parametrize(
    ("style", "lines"),
    [
        ("TableStyleMedium9", ["Item | Fee", "Door"]),
        ("TableStyleDark2", ["Item | Fee", "Door | 80"]),
        ("TableStyleLight1", ["Door"]),
    ],
)
def test_white_text_shows_only_where_a_table_style_fills_the_cell(style, lines):
    sheet = sheet_of(["Item", "Fee"], ["Door", 80])
    for cell in ("A1", "B1", "B2"):
        sheet[cell].font = Font(color="FFFFFF")
    sheet.add_table(Table(displayName="Fees", ref="A1:B2", tableStyleInfo=TableStyleInfo(style)))
    assert lines_of(sheet) == lines


def test_shared_texts_are_read_without_their_reading_aids():
    source = zipfile.ZipFile(io.BytesIO(saved(sheet_of([1]).parent)))
    parts = {name: source.read(name).decode() for name in source.namelist()}
    sheet, links = "xl/worksheets/sheet1.xml", "xl/_rels/workbook.xml.rels"
    parts[sheet] = parts[sheet].replace('t="n"', 't="s"')
    link = '<Relationship Id="t" Type="x/sharedStrings" Target="texts.xml"/>'
    parts[links] = parts[links].replace("</Rel", f"{link}</Rel")
    parts["xl/texts.xml"] = (
        "<sst><si/><si><r><t>Net_x000D_</t></r><r><rPr/><t>pay</t></r><rPh><t>x</t></rPh></si></sst>"
    )
    with zipfile.ZipFile(output := io.BytesIO(), "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    assert read("a.xlsx", output.getvalue()).text == "Sheet: Sheet\nNet pay"


def test_a_picture_written_into_a_mail_is_a_document_and_others_are_reported(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    sources = [base64.b64encode(png(*size)).decode() for size in ((700, 300), (90, 30))]
    images = "".join(f"<img src='data:image/png;base64,{source}'>" for source in sources)
    message = EmailMessage()
    message.set_content(f"<p>Below{images}<img src='bill.png'>", subtype="html")
    message.add_related(png(800, 300), "image", "png", cid="<a>", filename="b.png")
    mail, written, related = read_bytes("m.eml", message.as_bytes())
    assert (written.name, written.data) == ("m.eml/picture-1.png", png(700, 300))
    assert related.name == "m.eml/b.png"
    assert mail.warnings == (
        "A small picture or a drawing was not read.",
        "A picture or frame that is not in the file was not read.",
    )


def test_a_small_picture_in_word_is_reported():
    file = docx.Document()
    file.add_picture(io.BytesIO(png(90, 30)), width=Inches(1))
    assert read("a.docx", saved(file)).warnings == ("A small picture was not read: image1.png",)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "start", ["", "<meta charset=utf-8>", "<?xml version='1.0'?>\n<html>", "\n<style></style><div>"]
)
def test_a_web_table_under_the_name_of_a_spreadsheet_is_a_table(start, encoding):
    data = f"{start}<TABLE><tr><th>Day<th>Out<tr><td>Café<td>4.20</TABLE>".encode(encoding)
    assert read("export.xls", data).text == "Day | Out\nCafé | 4.20"
    (table,) = read_table("export.xls", data)
    assert (table.header, table.rows[0].cells) == (("Day", "Out"), ("Café", "4.20"))


def test_other_files_under_the_name_of_a_spreadsheet():
    assert read("export.xls", "Day\tOut\nMon\t4.20\n").text == "Day | Out\nMon | 4.20"
    with pytest.raises(InputError, match="Excel 2003 XML"):
        read("export.xls", "<?xml version='1.0'?><?mso-application?>\n<Workbook xmlns='a'/>")


@pytest.mark.parametrize(
    "sheet",
    [
        ":is(.a, .b) { display: none }",
        ":where(p):not(.c, .d) { display: none }",
        "p[title='x,{y}'] { display: none }",
        "div:has(> .b, > .z) { display: none }",
        ".\\62 { display: none }",
        "div { .b { display: none } }",
        "@media screen, print { .b { display: none } }",
        ":root { --ink: white } .b { color: var(--ink) }",
        ".b { color: hsl(0 0% 100%) } .c::before, .c:hover { display: none }",
        "#i { display: none } :where(#i), div p.b { display: block }",
    ],
)
def test_css_hides_as_it_would_in_a_browser(sheet):
    markup = f"<style>{sheet}</style><div><p id=i class=b title='x,{{y}}'>Old</div><p class=c>New"
    document = read("a.html", markup)
    assert (document.text, document.warnings) == (
        "New",
        ('Page 1: hidden text was left out: "Old"',),
    )


def test_what_follows_the_end_of_a_page_is_shown():
    assert read("a.html", "<html><body><p>One</p></body></html><p>Two").text == "One\nTwo"


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("Item;Fee\nDoor;80,25;\nLock;1310,40;\n", "Lock | 1310,40"),
        ("Door;80,25\nLock;1310,40\n", "Lock | 1310,40"),
        ("Door, front;80,25\nLock, back;1.310,40\n", "Lock, back | 1.310,40"),
        ("Door\t80,25 €\nLock\t1310,40 €\n", "Lock | 1310,40 €"),
        ("Fee\n80,25\n1310,40\n", "1310,40"),
        ("Fee\n2,080.25\n1,310.40\n", "1,310.40"),
        ("May\nTags\tFee\na;b;c\t80\nd;e;f\t25\n", "d;e;f | 25"),
        ("Count,Fee\n1,25\n2,40\n", "2 | 40"),
        (
            "Holder;Ann\nAs of May 3, 2026\n\n02.05.2026;-9,58\n03.05.2026;2,25\n",
            "03.05.2026 | 2,25",
        ),
    ],
)
def test_a_row_is_not_cut_inside_an_amount(text, last):
    assert read("a.csv", text).text.splitlines()[-1] == last


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize(
    "text", ["Café £5", "€5", "São João; ação", "naïve", "a" * 300_000 + "é"], ids=len
)
def test_a_few_western_letters_are_not_taken_for_another_script(text, encoding):
    assert read("a.txt", text.encode(encoding)).text == text


def test_a_declared_encoding_is_used():
    assert read("a.html", "<meta charset=koi8-r><p>Счёт".encode("koi8-r")).text == "Счёт"
