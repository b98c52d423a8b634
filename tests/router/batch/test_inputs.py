import json

import openpyxl
import pytest

from router import Router
from router.batch import estimate_batch, run_batch
from tests.router.batch.batches import inbox, rows
from tests.teams import seen
from threads.errors import InputError


def test_each_file_and_subfolder_is_a_case_in_natural_order(router, tmp_path, out):
    folder = inbox(tmp_path / "in", 11)
    inbox(folder / "bundle", 2)
    (folder / ".DS_Store").write_bytes(b"\0")
    (folder / "~$lock.docx").write_bytes(b"\0")
    assert run_batch(router, folder, out=out).ok
    found = rows(out)
    assert [row["id"] for row in found] == [*(f"{n}.txt" for n in range(1, 12)), "bundle"]
    assert found[0]["source"] == str(folder / "1.txt")
    assert (found[0]["route"], found[0]["usage"]["model_calls"]) == (["ann"], 3)
    assert len(router.cases.documents(found[-1]["case_id"])) == 2


@pytest.mark.parametrize("pattern", ["**/*.txt", "**/*", "**", "*/*.txt"])
def test_a_glob_gives_each_file_once(router, tmp_path, out, pattern):
    inbox(tmp_path / "in" / "a", 2)
    inbox(tmp_path / "in" / "b", 1)
    run_batch(router, f"{tmp_path}/in/{pattern}", out=out)
    assert [row["source"][-7:] for row in rows(out)] == ["a/1.txt", "a/2.txt", "b/1.txt"]
    assert len({row["case_id"] for row in rows(out)}) == 3


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list.csv", "id,text,path,goal\n007,Grüße,,Be brief.\nb,,in/1.txt,\n"),
        (
            "LIST.CSV",
            "\ufeffLetters;;;\r\n\r\nID;Text;Path;Goal\r\n007;Grüße;;Be brief.\r\n;;;\r\n"
            "b;;in/1.txt;\r\n",
        ),
        (
            "list.jsonl",
            '\ufeff{"ID": "007", "text": "Grüße", "goal": "Be brief."}\r\n\r\n'
            '{"id": "b", "path": "in/1.txt", "goal": null}',
        ),
    ],
)
def test_a_row_gives_text_or_a_path_beside_the_list(router, tmp_path, out, name, content):
    inbox(tmp_path / "in", 1)
    (tmp_path / name).write_bytes(content.encode())
    assert run_batch(router, tmp_path / name, out=out, goal="Sum it up.").ok
    assert [row["id"] for row in rows(out)] == ["007", "b"]
    cases = [row["case_id"] for row in rows(out)]
    assert [router.cases.record(case).request.goal for case in cases] == ["Be brief.", "Sum it up."]
    texts = [router.cases.documents(case)[0].text for case in cases]
    assert texts == ["Grüße", "This is letter number 1."]


def test_a_workbook_is_a_list_too(router, tmp_path, out):
    book = openpyxl.Workbook()
    for row in (["Text", "id"], ["Hello.", 12]):
        book.active.append(row)
    book.save(tmp_path / "list.xlsx")
    run_batch(router, tmp_path / "list.xlsx", out=out)
    assert [(row["id"], row["status"]) for row in rows(out)] == [("12", "completed")]


def test_a_bad_row_or_file_gets_its_own_row_with_the_cause(router, tmp_path, out):
    (tmp_path / "broken.pdf").write_bytes(b"%PDF-1.4 nothing")
    lines = ["{oops", {"text": ["a"]}, {"id": 5}, {"path": "gone.txt"}, {"path": "broken.pdf"}]
    lines += [{"path": "a\0b"}, {"text": "Fine.", "goal": "x" * 300_000}, {"text": "Fine \ud800."}]
    listed = tmp_path / "list.jsonl"
    listed.write_text("\n".join(n if isinstance(n, str) else json.dumps(n) for n in lines))
    ended = run_batch(router, listed, out=out)
    *bad, good = rows(out)
    causes = ["not a JSON", "not a string", "neither", "no such file", "broken.pdf", "a", "goal"]
    for row, cause in zip(bad, causes, strict=True):
        assert row["status"] == "failed" and cause in row["problems"][0]
    assert (good["status"], good["source"]) == ("completed", f"{listed}:8")
    assert (ended.ok, ended.failures) == (False, 7)


def test_equal_rows_are_separate_cases_and_a_new_row_disturbs_none(router, model, tmp_path, out):
    listed = tmp_path / "list.csv"
    listed.write_text("text\nSame.\nSame.\n")
    run_batch(router, listed, out=out)
    before = [row["case_id"] for row in rows(out)]
    listed.write_text("text\nNew.\nSame.\nSame.\n")
    model.requests.clear()
    run_batch(router, listed, out=out)
    assert [row["case_id"] for row in rows(out)][1:] == before and len(set(before)) == 2
    assert all("Same." not in seen(request) for request in model.requests)


@pytest.mark.parametrize("source", ["in", "in/*", "in/**/*"])
@pytest.mark.parametrize("place", ["in", "in/kept"])
def test_the_output_and_the_database_are_never_input(team, model, tmp_path, source, place):
    inbox(tmp_path / "in", 2)
    router = Router.load(team, model=model, database=tmp_path / place / "cases.db")
    out = tmp_path / place / "results.jsonl"
    for _ in range(2):
        run_batch(router, tmp_path / source, out=out)
        assert [row["id"] for row in rows(out)] == ["1.txt", "2.txt"]


def test_a_case_folder_that_holds_the_output_is_refused(router, tmp_path):
    out = inbox(tmp_path / "in" / "bundle", 1) / "results.jsonl"
    for _ in range(2):
        run_batch(router, tmp_path / "in", out=out)
        assert "output or database" in rows(out)[0]["problems"][0]


@pytest.mark.parametrize(
    ("source", "out", "message"),
    [
        ("missing", "r.csv", "No file or folder matches"),
        ("empty", "r.csv", "no case in"),
        ("list.csv", "list.csv", "both the list and an output"),
        ("other.csv", "r.csv", "no column `text` or `path`, only name, body"),
        ("wide.jsonl", "r.csv", "UTF-8"),
        ("list.csv", "r.txt", "must end in"),
        ("list.csv", "list.csv/r.csv", "Cannot write"),
    ],
)
def test_bad_input_is_refused_before_any_call(router, model, tmp_path, source, out, message):
    (tmp_path / "empty").mkdir()
    (tmp_path / "list.csv").write_text("text\nHello.\n")
    (tmp_path / "other.csv").write_text("name,body\nAl,Hello.\n")
    (tmp_path / "wide.jsonl").write_text('{"text": "Hello."}', encoding="utf-16")
    with pytest.raises(InputError, match=message):
        run_batch(router, tmp_path / source, out=tmp_path / out)
    assert not model.requests and (tmp_path / "list.csv").read_text() == "text\nHello.\n"


def test_a_dry_run_counts_and_estimates_with_no_call(router, model, tmp_path, out):
    folder = tmp_path / "in"
    folder.mkdir()
    for number in range(4):
        (folder / f"{number}.txt").write_text(f"Letter {number} goes on and on. " * 3000)
    estimate = estimate_batch(router, folder)
    assert (estimate.cases, estimate.to_do, model.requests) == (4, 4, [])
    used = run_batch(router, folder, out=out).tokens
    assert estimate.tokens[0] == pytest.approx(used, rel=0.3) and used < estimate.tokens[1]
    again = estimate_batch(router, folder)
    assert (again.to_do, again.tokens) == (0, (0, 0))
