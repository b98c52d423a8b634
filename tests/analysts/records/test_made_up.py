"""Seeded documents in many layouts: none gives a wrong verified value, and nearly all are read."""

import io
import json

import pytest
from pypdf import PdfReader, PdfWriter

from analysts.documents import read_bytes, read_paths
from scripts.bench.forms import OWNERS, Tally, score
from tests import made_up
from tests.analysts.records.reading import column, records, verified
from tests.shared_data import shared


def tally(document):
    read = read_bytes(document.name, document.data)
    return score(document.records, records(read, OWNERS[document.records[0]["kind"]]))


@pytest.mark.parametrize(
    ("kind", "count"),
    [
        *{"statement": 16, "stub": 16, "invoice": 10, "eob": 8}.items(),
        *((kind, 4) for kind in ("w2", "loan_terms", "appraisal", "cms1500", "policy")),
    ],
)
def test_no_wrong_value_passes_and_nine_in_ten_are_read(kind, count):
    total = sum((tally(made_up.MAKERS[kind](seed)) for seed in range(count)), Tally())
    assert (total.values.wrong, total.rows.wrong, total.misdated) == (0, 0, 0), total.notes
    assert total.values.right_share >= 0.9, total.notes
    assert total.rows.missed <= total.rows.right / 9, total.notes


@pytest.mark.parametrize("team", ["loans", "claims"])
def test_a_document_of_no_known_kind_gives_no_record(team):
    for document in map(made_up.other, range(8)):
        assert records(read_bytes(document.name, document.data), team) == [], document.traits


def pdf(pages):
    writer = PdfWriter()
    for page in pages:
        writer.add_page(page)
    writer.write(out := io.BytesIO())
    return out.getvalue()


@pytest.mark.parametrize("seed", range(3))
def test_a_packet_reads_the_same_as_its_documents_and_as_a_folder_of_its_pages(seed):
    parts = [
        made_up.stub(seed),
        made_up.statement(seed, format="pdf", rows=30),
        made_up.statement(seed + 50, format="pdf", rows=5),
        made_up.w2(seed),
        made_up.stub(seed + 50),
    ]
    pages = [page for part in parts for page in PdfReader(io.BytesIO(part.data)).pages]

    def reading(files):
        documents = [read_bytes(f"{n}.pdf", data)[0] for n, data in enumerate(files)]
        return [(r.kind, verified(r), column(r, "transactions")) for r in records(documents)]

    merged = reading([pdf(pages)])
    assert merged == reading(pdf([page]) for page in pages)
    assert merged == [record for part in parts for record in reading([part.data])]


def test_the_public_text_documents_are_read_rightly():
    folder, total = shared("data/forms"), Tally()
    for answer in map(json.loads, (folder / "answers.jsonl").read_text().splitlines()):
        if answer["records"] and not answer["scan"]:
            team = OWNERS[answer["records"][0]["kind"]]
            total += score(answer["records"], records(read_paths([folder / answer["name"]]), team))
    assert total.notes == [] and total.values.right > 100 and total.rows.right > 150
