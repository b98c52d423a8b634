"""Each limit refuses a file in a process that has 500 MB of memory."""

import subprocess
import sys
import zipfile

import pytest

READ = """
import pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (500 << 20, 500 << 20))
from analysts.documents import read_bytes
from threads.errors import InputError
path = pathlib.Path(sys.argv[1])
try:
    read_bytes(path.name, path.read_bytes())
except InputError as error:
    print(error)
"""
WORD = '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">'


def links(**targets):
    each = (f'<Link Id="{kind}" Type="x/{kind}" Target="{to}"/>' for kind, to in targets.items())
    return f"<Links>{''.join(each)}</Links>"


def archive(path, parts):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        for name, text in parts.items():
            file.writestr(name, text)


def word(path, body):
    main = "word/document.xml"
    document = f"{WORD}<w:body>{body}</w:body></w:document>"
    archive(path, {"_rels/.rels": links(officeDocument=main), main: document})


def book(path, rows, texts="", sheets=1):
    sheet = '<sheet name="S" r:id="worksheet"/>'
    parts = {
        "_rels/.rels": links(officeDocument="xl/workbook.xml"),
        "xl/workbook.xml": f'<workbook xmlns:r="r"><sheets>{sheet * sheets}</sheets></workbook>',
        "xl/_rels/workbook.xml.rels": links(worksheet="s.xml", sharedStrings="t.xml"),
        "xl/s.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
        "xl/t.xml": f"<sst>{texts}</sst>",
    }
    archive(path, parts)


def text(path, content):
    path.write_text(content)


def run(content):
    return f"<w:p><w:r>{content}</w:r></w:p>"


MAIL = "Content-Type: multipart/mixed; boundary=b\n\n"
TOO_LARGE = {
    "markup.docx": ("3,000,000 pieces", word, lambda: "<w:p/>" * 3_100_000),
    "pages.docx": ("5,000 pages", word, lambda: run('<w:t>a</w:t><w:br w:type="page"/>') * 5001),
    "words.docx": ("20,000,000 char", word, lambda: run(f"<w:t>{'a' * 999}</w:t>") * 21_000),
    "word.docx": ("20,000,000 char", word, lambda: run(f"<w:t>{'a' * 22_000_000}</w:t>")),
    "parts.docx": ("50,000 parts", archive, lambda: dict.fromkeys(map(str, range(50_001)), "")),
    "cells.xlsx": ("10,000,000 cells", book, lambda: f"<row>{'<c/>' * 100}</row>" * 101_000),
    "gaps.xlsx": ("10,000,000 cells", book, lambda: '<row><c r="XFD1"><v>1</v></c></row>' * 700),
    "rows.xlsx": ("1,500,000 rows", book, lambda: "<row/>" * 1_500_001),
    "shared.xlsx": (
        "20,000,000 char",
        lambda path, rows: book(path, rows, f"<si><t>{'a' * 30_000}</t></si>"),
        lambda: '<row><c t="s"><v>0</v></c></row>' * 100_000,
    ),
    "sheets.xlsx": ("5,000 sheets", lambda path, rows: book(path, rows, sheets=5001), str),
    "cells.html": ("10,000,000 cells", text, lambda: "<table>" + "<td colspan=1000>a" * 10_001),
    "tags.html": ("1,000,000 tags", text, lambda: "<p>a" * 1_000_001),
    "styles.html": ("2,000,000 char", text, lambda: "<style>" + "a{b:c}" * 400_000),
    "cells.csv": ("10,000,000 cells", text, lambda: f"a{',' * 100}b\n" * 101_000),
    "rows.csv": ("1,500,000 rows", text, lambda: "a,b\n" * 1_500_002),
    "words.txt": ("20,000,000 char", text, lambda: "a" * 20_000_001),
    "bytes.eml": ("50,000,000 bytes", text, lambda: "a" * 50_000_001),
    "lines.eml": ("1,500,000 lines", text, lambda: "a\n" * 1_500_001),
    "header.eml": ("20,000 char", text, lambda: "To: " + "a@b.c, " * 20_000),
    "parts.eml": ("2,000 attachments", text, lambda: MAIL + "--b\n\na\n" * 100_000),
}


@pytest.mark.skipif(sys.platform != "linux", reason="The cap on memory is that of Linux.")
@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_file_past_a_limit_is_refused_within_500_mb(name, tmp_path):
    limit, write, content = TOO_LARGE[name]
    write(tmp_path / name, content())
    command = [sys.executable, "-c", READ, tmp_path / name]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert f"Cannot read {name}: it is too large, with more than {limit}" in said


def test_a_damaged_file_is_refused_without_a_parsers_words(tmp_path):
    word(tmp_path / "a.docx", "<w:p>")
    command = [sys.executable, "-c", READ, tmp_path / "a.docx"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert said == "Cannot read a.docx: it is corrupt or cut short. Save or export it again.\n"
