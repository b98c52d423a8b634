import csv
import json

import openpyxl
import pytest

from router import Router
from router.batch import estimate_batch, run_batch
from tests.analysts.findings.citing import cite
from tests.router.batch.batches import inbox, rows
from tests.router.packets import STATEMENT, lenders, stub
from tests.teams import write_team
from threads.errors import InputError
from threads.testing import ScriptedModel

ANSWERS = ["=1+1", "@SUM(A1)", "-2+3", "#N/A", 'a "b",\nc\x07 é\u2028', "x" * 40_000]


def table(path):
    if path.suffix == ".csv":
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))
    header, *body = openpyxl.load_workbook(path).active.rows
    assert {cell.data_type for row in body for cell in row if cell.value} <= {"s", "n"}
    return [{h.value: c.value for h, c in zip(header, row, strict=True)} for row in body]


def test_text_stays_text_in_every_format(tmp_path, out):
    listed = tmp_path / "list.jsonl"
    listed.write_text("\n".join(json.dumps({"id": "=A1", "text": f"<{n}>"}) for n in range(6)))

    def cue(request):
        text = " ".join(turn.text for turn in request.turns)
        return next(answer for n, answer in enumerate(ANSWERS) if f"<{n}>" in text)

    team = write_team(tmp_path / "solo", ann="description: Reads.")
    router = Router.load(team, model=ScriptedModel(cue))
    for path in (out, tmp_path / "r.csv", tmp_path / "r.xlsx"):
        run_batch(router, listed, out=path)
    answers = [row["answer"] for row in rows(out)]
    assert answers[:4] == ANSWERS[:4] and answers[4].startswith('a "b",\nc\x07 é')
    in_csv, in_xlsx = table(tmp_path / "r.csv"), table(tmp_path / "r.xlsx")
    assert [row["answer"] for row in in_csv] == ["'=1+1", "'@SUM(A1)", "'-2+3", *answers[3:]]
    assert [row["answer"] for row in in_xlsx[:4]] == ANSWERS[:4]
    assert len(in_xlsx[5]["answer"]) == 32_767
    assert (in_csv[0]["id"], in_xlsx[0]["id"], in_xlsx[0]["model_calls"]) == ("'=A1", "=A1", 1)


def test_a_failed_write_leaves_the_old_file_whole(router, tmp_path, out, monkeypatch):
    folder = inbox(tmp_path / "in", 2)
    out.write_text("old")

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(InputError, match="No space left"):
        run_batch(router, folder, out=out)
    assert out.read_text() == "old" and not list(tmp_path.glob(".*"))


def test_a_table_has_a_column_for_each_field_and_figure(tmp_path, out):
    declared = """
        fields: {parts: money, refund: money, total: money}
        figures:
          net: {formula: refund - parts, type: money}
    """
    cited = {
        "parts": cite("Parts 170.50", "170.50", document="text"),
        "refund": cite("Refund 20.00", "20.00", document="text"),
        "total": cite("Total 999.00", "999.00", document="text"),
    }

    def cue(request):
        asked = request.profile.output and request.profile.output.json_schema["properties"]
        if asked and "recommendation" in asked:
            return json.dumps({"recommendation": "refer"})
        return json.dumps({name: [cited[name]] for name in asked}) if asked else "Done."

    router = Router.load(write_team(tmp_path / "t", auditor=declared), model=ScriptedModel(cue))
    listed = tmp_path / "list.jsonl"
    listed.write_text(json.dumps({"text": "Parts 170.50\nRefund 20.00\nTotal 150.50"}))
    for path in (out, tmp_path / "r.csv", tmp_path / "r.xlsx"):
        assert run_batch(router, listed, out=path).statuses == {"needs_review": 1}
    (row,), (in_csv,), (in_xlsx,) = rows(out), table(tmp_path / "r.csv"), table(tmp_path / "r.xlsx")
    assert row["fields"] == {"parts": "170.50", "refund": "20.00", "total": None}
    assert (in_csv["figures.net"], in_csv["fields.total"]) == ("-150.50", "")
    assert (in_xlsx["figures.net"], in_xlsx["fields.parts"]) == (-150.5, 170.5)
    assert "total" in in_csv["flags"]


@pytest.fixture
def packets(tmp_path):
    """A router with no model, and one case whose second stub fails a check."""
    each = """  pay_stub:
    figures: {pay: {formula: 2 * gross_pay, type: money}}
    checks:
      is_modest: gross_pay < 2050, because It must be modest.
"""
    team = lenders(tmp_path)
    (team / "ann.md").write_text((team / "ann.md").read_text().replace("  pay_stub:\n", each))
    texts = (
        stub(13, "2,000.00"),
        stub(20, "2,100.00"),
        stub(27, "10.00"),
        STATEMENT.replace("Grocer", "=1+1  "),
    )
    (folder := tmp_path / "in" / "ada").mkdir(parents=True)
    for number, text in enumerate(texts):
        (folder / f"{number}.txt").write_text(text)
    return Router.load(team, model="none"), folder.parent


def lines(sheet):
    header, *body = sheet.values
    assert {cell.data_type for row in sheet.rows for cell in row if cell.value} <= {"s", "n"}
    return [dict(zip(header, row, strict=True)) for row in body]


def test_records_go_into_every_format_and_overwrite_no_column(packets, tmp_path, out):
    for path in (out, tmp_path / "r.csv", tmp_path / "r.xlsx"):
        assert run_batch(*packets, out=path).ok
    (row,), (in_csv,) = rows(out), table(tmp_path / "r.csv")
    assert [record["kind"] for record in row["records"]] == ["pay_stub"] * 3 + ["bank_statement"]
    assert row["figures"]["pay"] == in_csv["figures.pay"] == "4110.00"
    assert (in_csv["checks.is_modest"], in_csv["checks.reconciles"]) == ("failed", "passed")
    book = openpyxl.load_workbook(tmp_path / "r.xlsx")
    assert book.sheetnames == ["Results", "Records", "Rows", "Figures"]
    gross = [line["value"] for line in lines(book["Records"]) if line["field"] == "gross_pay"]
    assert gross == [2000, 2100, 10]
    assert [line["value"] for line in lines(book["Figures"])] == [4000, 4200, 20]
    first = lines(book["Rows"])[0]
    assert (first["id"], first["cells.description"], first["cells.amount"]) == (
        "ada",
        "=1+1",
        -45.1,
    )


def test_a_full_sheet_goes_on_in_another(packets, tmp_path, monkeypatch):
    monkeypatch.setattr("router.batch.workbook.MOST_LINES", 6)
    run_batch(*packets, out=tmp_path / "r.xlsx")
    book = openpyxl.load_workbook(tmp_path / "r.xlsx")
    assert [len(lines(sheet)) for sheet in book if "Records" in sheet.title] == [5, 5, 2]


def test_no_model_uses_no_tokens_and_needs_no_price(packets, tmp_path):
    (prices := tmp_path / "prices.csv").write_text("model,input,output\nchat:test,1,2\n")
    estimate = estimate_batch(*packets, prices=prices)
    assert (estimate.to_do, estimate.tokens) == (1, (0, 0))
