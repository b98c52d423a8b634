import json
import os
import stat
import subprocess
import sys

import pytest
from click.testing import CliRunner

from router import Cases, Router
from router.cli import COMMANDS, cli
from tests.router.packets import lenders, packet
from tests.teams import POEM, desk, write_team


def run(*arguments, code=0, **options):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == code, result.output
    return result


@pytest.fixture
def team(tmp_path, model_server):
    return desk(tmp_path / "t")


def test_json_is_alone_on_standard_output_and_the_model_is_named(team):
    ran = run("analyze", "-", "--team", team, "--json", input=POEM)
    result = json.loads(ran.stdout)
    assert (result["status"], result["delegations"][0]["analyst"]) == ("completed", "ann")
    assert result["usage"]["input_tokens"] == 300
    assert "chat:test" in ran.stderr


def test_a_case_can_be_listed_shown_continued_and_deleted(team, tmp_path):
    (tmp_path / "frog.txt").write_text(POEM * 10)
    assert "This is my answer." in run("analyze", tmp_path / "frog.txt", "--team", team).stdout
    (case,) = json.loads(run("cases", "--json").stdout)
    assert "frog.txt" in run("cases").stdout
    run("chat", case["id"][:11], input="Why?\n\nReally?\n")
    shown = run("show", case["id"]).stdout
    assert all(each in shown for each in ("Main thread", "lead > ann", "Why?", "Really?", "Splash"))
    run("delete", case["id"])
    assert "No case found" in run("show", case["id"], code=2).stderr
    stored = b"".join(p.read_bytes() for p in (tmp_path / "default").iterdir() if p.is_file())
    assert b"Splash" not in stored and b"frog.txt" not in stored


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (None, "no such file"),
        (b" \n", "empty"),
        (b"\0\1\2\xff" * 99, "binary"),
        (300_000_000, "too large"),
    ],
)
def test_a_bad_file_exits_2_with_its_name_and_the_cause(team, tmp_path, model_server, data, cause):
    path = tmp_path / "bad.txt"
    if isinstance(data, int):
        path.touch()
        os.truncate(path, data)
    elif data:
        path.write_bytes(data)
    message = run("analyze", path, "--team", team, code=2).stderr
    assert "bad.txt" in message and cause in message
    assert model_server.requests == []


@pytest.mark.parametrize(
    "flags",
    [
        ("--model", "foo:bar"),
        ("--max-calls", "0"),
        ("--max-seconds", "inf"),
        ("--database", "/"),
        ("--context-window", "5"),
        ("--sample", "none"),
        ("--set", "x"),
    ],
)
def test_a_bad_setting_exits_2(team, flags):
    assert "Error" in run("analyze", "--text", POEM, "--team", team, *flags, code=2).stderr


def test_a_file_that_is_no_database_is_left_alone(team, tmp_path):
    (tmp_path / "notes.txt").write_text(POEM * 20)
    assert "notes.txt" in run("cases", "--database", tmp_path / "notes.txt", code=2).stderr
    assert (tmp_path / "notes.txt").read_text() == POEM * 20


def test_only_its_owner_can_read_the_database(tmp_path):
    run("cases")
    assert stat.S_IMODE((tmp_path / "default" / "routedesk.db").stat().st_mode) == 0o600


def test_an_incomplete_case_exits_1_and_keeps_its_budget_on_resume(team):
    ran = run("analyze", "--text", POEM, "--team", team, "--case", "k", "--max-calls", 2, code=1)
    assert "routedesk resume" in ran.stdout and "This is my answer." in ran.stdout
    run("resume", "k", code=1)
    assert (
        json.loads(run("resume", "k", "--max-calls", 3, "--json").stdout)["status"] == "completed"
    )


def test_escape_codes_and_markup_stay_text(team, model_server):
    model_server.answer = "\x1b]0;x\x07\x9b2J [bold]x[/oops] :smile:"
    ran = run("analyze", "--text", model_server.answer[6:], "--team", team, "--case", "k")
    for output in (ran.output, run("show", "k").output, run("show", "k", "--json").output):
        assert "[bold]x[/oops] :smile:" in output
        assert not set(output) & set("\x1b\x07\x9b")


def test_a_new_team_checks_provisions_and_runs(tmp_path, model_server):
    team = tmp_path / "my team"
    run("new", team)
    assert "not empty" in run("new", team, code=2).stderr
    assert "no faults" in run("check", team).stdout
    assert run("setup", "--team", team, "--dry-run").stdout.count("created") == 3
    assert run("setup", team).stdout.count("created") == 3
    assert run("setup", team).stdout.count("unchanged") == 3
    assert "completed" in run("analyze", "--team", team, "--sample").stdout


def test_read_gives_pages_and_warnings(tmp_path):
    (tmp_path / "frog.txt").write_text(POEM)
    read = json.loads(run("read", tmp_path / "frog.txt", "--json").stdout)
    assert (read["name"], read["pages"][0]["text"], read["warnings"]) == ("frog.txt", POEM, [])


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help(name):
    assert "Usage:" in run(name, "--help").stdout


def test_help_does_not_load_the_library():
    code = (
        "import sys, router.cli; print(sorted({'pydantic', 'openai', 'rich'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_what_a_team_s_code_prints_stays_out_of_the_json(tmp_path, model_server):
    team = write_team(tmp_path / "t", solo="flow: noisy")
    code = "print('loading')\nasync def noisy(job):\n    print('working')\n    return 'Done.'\n"
    (team / "tools.py").write_text(code)
    ran = run("analyze", "--text", POEM, "--team", team, "--json")
    assert json.loads(ran.stdout)["answer"] == "Done." and "working" in ran.stderr


def words(ran):
    return " ".join(ran.stdout.split())


def test_a_loan_packet_opens_with_what_a_processor_needs_and_says_it_once():
    ran = run("analyze", "--team", "loans", "--sample", "two_borrowers", "--model", "none")
    said = words(ran)
    assert "Model: none" in ran.stderr and len(ran.stdout.splitlines()) <= 55
    assert said.startswith("People: Avery Placeholder, Rowan Exemplar Figures")
    for once in ("31.47%", "18,000.00", "Rowan Exemplar = 4,800.00", "loan_terms[1] 10-11"):
        assert said.count(once) == 1, once
    assert "monthly_pay" not in said and "verified" not in said


@pytest.fixture
def lent(tmp_path):
    return Router.load(lenders(tmp_path), model="none").analyze(packet()).case_id


def test_records_are_listed_with_their_addresses_rows_and_pages(lent):
    said = words(run("show", lent, "--records"))
    assert "pay_stub[2].gross_pay 2,100.00 page 2" in said
    assert (
        "bank_statement[1].transactions" in said and "[1] 2026-03-02 Grocer -45.10 page 3" in said
    )
    chosen = json.loads(run("show", lent, "--record", "pay_stub", "--json").stdout)
    assert [record["name"] for record in chosen] == ["pay_stub[1]", "pay_stub[2]"]
    assert "no record `pay_stub[3]`" in run("show", lent, "--record", "pay_stub[3]", code=2).stderr


def test_review_corrects_adds_and_removes_and_keeps_the_originals(lent):
    ran = run(
        *("review", lent, "--by", "Ada", "--reason", "Seen on paper."),
        *("--correct", "pay_stub[1].gross_pay=1,900", "--correct", "page 2=other"),
        *("--add", "pay_stub=employee=Bo \x1b[2J; gross_pay=50"),
        *("--add", "bank_statement.transactions=date=2026-03-20; description=A; amount=-5"),
        *("--add", "bank_statement[1].transactions=date=2026-03-21; description=B; amount=-6"),
        *("--remove", "bank_statement[1].transactions[1]"),
    )
    assert "Pay 1,950.00" in words(ran) and "difference = 34.10" in words(ran)
    assert "pay_stub[1].gross_pay: 2,000.00 → 1,900.00 by Ada: Seen on paper." in words(ran)
    said = words(run("show", lent, "--records"))
    assert "1,900.00 corrected by Ada; was 2,000.00" in said and "[4] 2026-03-21 B -6.00" in said
    assert "[1] removed" in said and "amount was -45.10" in said
    assert "\x1b" not in said + ran.stdout


def test_the_list_tells_a_rejected_case_from_an_approved_one(lent):
    for flag, standing in (("--reject", "rejected"), ("--approve", "approved")):
        Cases().correct(lent, {"pay_stub[1].gross_pay": "1"}, by="Ada", reason="Seen on paper.")
        run("review", lent, flag, "--reason", "On the figures.")
        assert f"{lent} {standing} lenders" in words(run("cases"))


def test_an_unknown_figure_is_shown_with_its_cause(lent):
    said = words(run("review", lent, "--remove", "pay_stub[1].gross_pay", "--reason", "Illegible."))
    assert "Pay unknown" in said
    assert "Not known - pay_stub[1].gross_pay" in said and "Leaves open: pay, is paid" in said


def test_a_row_is_not_added_to_one_of_several_records_by_a_guess(lent):
    ran = run("review", lent, "--add", "pay_stub.lines=amount=1", "--reason", "Why not.", code=2)
    assert "Say which `pay_stub`" in ran.stderr
