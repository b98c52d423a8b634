import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysts.documents.tables import read_table
from threads.errors import InputError


def read(text, **options):
    (table,) = read_table("list.csv", text.encode(), **options)
    return table


@pytest.mark.parametrize("expect", [(), ("id", "text")])
@pytest.mark.parametrize(
    "text",
    [
        'id,text\n007,"a, b"\n8,\n',
        '\ufeffid,text\r\n007,"a, b"\r\n8,\r\n',
        'id,text\r007,"a, b"\r8\r',
        "id;text\n007;a, b\n8;",
        "id\ttext\n007\ta, b\n8\t\n",
        "sep=|\nid|text\n007|a, b\n8|\n",
        'id, text\n007, "a, b"\n8, \n',
        'Claims of May\n\nid,text\n\n007,"a, b"\n,\n8,\n',
        "Claims, May;;\n;;\nid;text;\n007;a, b;\n8;;\n",
    ],
)
def test_a_table_reads_alike_however_it_was_saved(text, expect):
    table = read(text, expect=expect)
    assert table.header == ("id", "text")
    assert [row.cells for row in table.rows] == [("007", "a, b"), ("8", "")]


def test_rows_know_their_line_and_cells_may_be_long_or_span_lines():
    table = read(f'Export,May\nTEXT,Analyst\n"a\nb",ann\n\n{"x" * 500_000},bo\n', expect=["text"])
    assert table.header == ("text", "Analyst")
    assert table.rows == ((3, ("a\nb", "ann")), (6, ("x" * 500_000, "bo")))


@pytest.mark.parametrize("expect", [(), ("text",)])
def test_a_single_column_keeps_its_commas(expect):
    table = read('text\nLost card, help\n"Fee, why?"\nOne; two\n', expect=expect)
    assert [row.cells for row in table.rows] == [
        ("Lost card, help",),
        ("Fee, why?",),
        ("One; two",),
    ]


def test_blank_and_repeated_column_names_are_made_distinct():
    assert read("a,,A,b\n1,2,3,4\n").header == ("a", "column_2", "A_3", "b")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('a,b\n1,"open\n2,3\n', "quote on line 2 is never closed"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        (",,\n\n", "empty"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_line(text, cause):
    with pytest.raises(InputError, match=rf"list\.csv.*{cause}"):
        read(text)


CELLS = st.text('ab0 ,;\t|"\n', max_size=8).map(str.strip)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.tuples(CELLS, CELLS, CELLS).filter(any)), st.sampled_from(",;\t"), st.booleans())
def test_what_was_written_is_read_back(rows, separator, expected):
    csv.writer(output := io.StringIO(), delimiter=separator).writerows([("x", "y", "z"), *rows])
    table = read(output.getvalue(), expect=["x"] * expected)
    assert [row.cells for row in table.rows] == rows
