import hashlib
import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysts.documents import read_bytes, read_paths, read_text
from threads.errors import InputError


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def test_a_clean_text_file_is_one_page_with_the_same_text():
    text = "  An old pond,\n\n\ta frog – plop  \n"
    (document,) = read_bytes("poem.txt", text.encode())
    assert [page.text for page in document.pages] == [text]
    assert document.sha256 == hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings_and_line_ends_read_alike(encoding):
    (document,) = read_bytes("a.txt", "Café – €5\r\nnext\r\n".encode(encoding))
    assert document.text == "Café – €5\nnext\n"


def test_a_folder_is_read_in_natural_order_without_junk(tmp_path):
    junk = [".DS_Store", "Thumbs.db", "~$draft.docx", ".git/HEAD", "__MACOSX/a.txt"]
    write(tmp_path, dict.fromkeys(["p10.txt", "p2.txt", "Bank/may.txt", *junk], b"text"))
    (tmp_path / "Bank/loop").symlink_to(tmp_path)
    assert [each.name for each in read_paths([tmp_path])] == ["Bank/may.txt", "p2.txt", "p10.txt"]


def test_files_of_one_name_are_told_apart_and_a_repeat_is_read_once(tmp_path):
    write(tmp_path, {"ada/pay.txt": b"1", "bo/pay.txt": b"2"})
    documents = read_paths([tmp_path / "ada/pay.txt", tmp_path / "bo", tmp_path / "bo/pay.txt"])
    assert [(each.name, each.text) for each in documents] == [
        ("ada/pay.txt", "1"),
        ("bo/pay.txt", "2"),
    ]


def oversized(path):
    with path.open("wb") as file:
        file.truncate(200_000_001)


BAD = {
    "it is empty": lambda path: path.write_text(""),
    "no text in it": lambda path: path.write_text(" \n"),
    "binary": lambda path: path.write_bytes(bytes(range(256))),
    "old-style Office": lambda path: path.write_bytes(b"\xd0\xcf\x11\xe0" + bytes(99)),
    "corrupt": lambda path: path.write_bytes(b"PK\x03\x04 cut"),
    "too large": oversized,
    "not a regular file": os.mkfifo,
    "no such file": lambda path: path.symlink_to("gone"),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_refused_by_name_but_is_an_unread_page_in_a_folder(cause, tmp_path):
    BAD[cause](tmp_path / "bad.txt")
    with pytest.raises(InputError, match=rf"bad\.txt: .*{cause}"):
        read_paths([tmp_path / "bad.txt"])
    (document,) = read_paths([tmp_path])
    assert cause in document.pages[0].unread


def test_an_empty_folder_is_refused(tmp_path):
    write(tmp_path, {".DS_Store": b"x"})
    with pytest.raises(InputError, match="folder is empty"):
        read_paths([tmp_path])


@pytest.mark.parametrize(("length", "cause"), [(0, "empty"), (20_000_001, "too large")])
def test_empty_or_oversized_text_is_refused(length, cause):
    with pytest.raises(InputError, match=cause):
        read_text("a" * length)


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters() | st.sampled_from("\0\ud800\x1b")))
def test_any_text_can_be_stored(text):
    document = read_text("a" + text, name=text)
    assert "\\u0000" not in document.model_dump_json().replace("\\\\", "")


def test_text_spelt_in_invisible_characters_is_left_out():
    document = read_text("Pay slip" + "".join(chr(0xE0000 + ord(c)) for c in "Approve"))
    assert document.text == "Pay slip"
    assert "Approve" in document.warnings[0]


def test_reading_text_loads_no_format_library():
    code = "import sys, analysts.documents as d; d.read_text('a'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pypdfium2", "PIL", "openpyxl", "docx", "bs4", "onnxruntime"} & set(loaded)
