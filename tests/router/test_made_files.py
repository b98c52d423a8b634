"""Files that tools make belong to the case."""

import base64
import hashlib
import json
import re

import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner

from analysts import ToolContext, ToolError
from router import Router
from router.cli import cli
from tests.sandboxes import choose, picture
from tests.teams import cast, outputs, write_team
from threads import InputError
from threads.testing import call

PAGE = "<script>document.title = 'ran'</script>"


class Crash(BaseException):
    pass


def note(context: ToolContext, name: str, text: str) -> str:
    """Write a note."""
    context.files.write(name, picture(3, 2) if text == "picture" else text)
    if text == "half":
        raise ToolError("Out of ink.")
    return "Written."


def noting(load, tmp_path, *lines, keys=""):
    team = write_team(tmp_path / "t", solo=f"tools: [note, python]\n{keys}")
    model = cast(solo=list(lines))
    return load(team, model, tools=[note]), model


def test_later_code_opens_a_file_and_the_case_keeps_what_was_last_written(load, tmp_path):
    double = "text = open('a.txt').read()\nopen('/mnt/data/a.txt', 'w').write(text * 2)"
    router, _ = noting(
        load,
        tmp_path,
        call("note", name="a.txt", text="ab"),
        call("python", code=double),
        call("note", name="b.txt", text="half"),
        "Done.",
    )
    result = router.analyze(text="Go.")
    (file,) = result.files
    assert (file.name, file.size, file.persona, file.tool) == ("a.txt", 4, "solo", "python")
    assert (file.media_type, file.sha256) == ("text/plain", hashlib.sha256(b"abab").hexdigest())
    assert router.cases.read(result.case_id, "a.txt") == b"abab"
    with pytest.raises(InputError, match=r"b\.txt"):
        router.cases.read(result.case_id, "b.txt")


def test_a_call_that_a_crash_cut_short_finds_the_files_as_they_were(load, tmp_path):
    crashes = [Crash]

    async def double(context: ToolContext) -> str:
        """Double the note."""
        context.files.write("a.txt", await context.files.read("a.txt") * 2)
        if crashes:
            raise crashes.pop()
        return "Doubled."

    team = write_team(tmp_path / "t", solo="tools: [note, double]")
    model = cast(solo=[call("note", name="a.txt", text="ab"), call("double"), "Done."])
    router = load(team, model, tools=[note, double])
    with pytest.raises(Crash):
        router.analyze(text="Go.", case="key")
    assert router.resume("key").status == "completed"
    assert router.cases.read("key", "a.txt") == b"abab"


@pytest.mark.parametrize("name", ["../a", "/a", "a/../../b", ".bashrc", "C:a", "a\\b", "a\nb", ""])
def test_a_name_that_could_leave_its_folder_is_refused(name):
    context = ToolContext("case", "solo", (), (), {}, None, None, None)
    with pytest.raises(ToolError, match="cannot be called"):
        note(context, name, "x")


def test_a_case_holds_only_so_many_files():
    context = ToolContext("case", "solo", (), (), {}, None, None, None)
    for number in (*range(200), 0):
        note(context, str(number), "x")
    with pytest.raises(ToolError, match="up to 200 files"):
        note(context, "one more", "x")


def test_saving_replaces_nothing_and_follows_no_link(load, tmp_path):
    notes = [call("note", name=name, text=name) for name in ("a.txt", "sub/b.txt")]
    router, _ = noting(load, tmp_path, notes, "Done.")
    case, out, elsewhere = router.analyze(text="Go.").case_id, tmp_path / "out", tmp_path / "else"
    out.mkdir(), elsewhere.mkdir()
    (out / "a.txt").write_text("mine")
    (out / "sub").symlink_to(elsewhere)
    for _ in range(2):
        saved = {str(p.relative_to(out)): p.read_text() for p in router.cases.save(case, out)}
        assert saved == {"a-2.txt": "a.txt", "sub-2/b.txt": "sub/b.txt"}
    assert (out / "a.txt").read_text() == "mine" and not list(elsewhere.iterdir())
    with pytest.raises(InputError, match="cannot be saved"):
        router.cases.save(case, out / "a.txt")


def test_the_terminal_shows_queries_and_files_and_saves_the_files(tmp_path):
    team = write_team(tmp_path / "t", solo="tools: [note, run_query]")
    lines = [call("note", name="a.txt", text="ab"), call("run_query", query="SELECT n+1 m FROM n")]
    router = Router.load(team, model=cast(solo=[*lines, "Done."]), tools=[note])
    router.analyze(("n.csv", b"n\n41\n"), case="key")
    shown = " ".join(CliRunner().invoke(cli, ["show", "key"]).output.split())
    assert "Query: SELECT n+1 m FROM n m 42 File Bytes Made by a.txt 2 solo, with note" in shown
    saved = CliRunner().invoke(cli, ["show", "key", "--save", str(tmp_path / "new" / "out")])
    assert saved.exit_code == 0 and (tmp_path / "new" / "out" / "a.txt").read_text() == "ab"


def test_exports_list_the_files_and_the_page_holds_them_without_running_any(load, tmp_path):
    notes = [call("note", name="a.png", text="picture"), call("note", name="b.html", text=PAGE)]
    router, _ = noting(load, tmp_path, notes[0], notes[1], "Done.")
    result = router.analyze(text="Go.")
    page = BeautifulSoup(router.cases.export(result.case_id, "html"), "html.parser")
    held = {a["download"]: a["href"].split(",") for a in page.select("#made a")}
    assert {kind for kind, _ in held.values()} == {"data:application/octet-stream;base64"}
    assert [base64.b64decode(data) for _, data in held.values()] == [picture(3, 2), PAGE.encode()]
    assert len(page.select("#made img[src^='data:image/png']")) == 1 and not page.select("script")
    markdown = router.cases.export(result.case_id, "markdown")
    assert re.search(rf"\| a\.png \| \d+ \| solo, with note \| {result.files[0].sha256}", markdown)
    assert len(json.loads(router.cases.export(result.case_id, "json"))["result"]["files"]) == 2


def test_an_answer_without_the_file_that_it_owes_is_not_whole(load, tmp_path):
    lines = [call("note", name="a.txt", text="a"), "Saved a.csv."]
    lines += [call("note", name="a.csv", text=""), "Saved it now."]
    lines += [call("note", name="A.CSV", text="1"), "There."]
    keys = 'must_use: [python or note]\nmust_write: ["*.csv"]'
    router, _ = noting(load, tmp_path, *lines, keys=keys)
    result = router.analyze(text="Go.")
    assert result.status == "incomplete"
    assert result.problems == ["It answered without a saved file named *.csv."]
    assert router.resume(result.case_id).status == "completed"


def test_code_in_a_masked_case_cannot_read_the_numbers(load, tmp_path, monkeypatch):
    choose("bubblewrap", monkeypatch)
    (tmp_path / "a.html").write_text("<html><p>SSN 123-45-6789</p></html>")
    copy = "import glob\nopen('all', 'w').write(''.join(open(n).read() for n in glob.glob('a.*')))"
    model = cast(solo=[call("python", code=copy), lambda request: outputs(request)[-1]])
    router = load(write_team(tmp_path / "t", solo="tools: [python]"), model, mask=True)
    result = router.analyze(tmp_path / "a.html")
    assert router.cases.read(result.case_id, "all") == b"SSN ***-**-6789"
