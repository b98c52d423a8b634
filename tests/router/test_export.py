"""Exports hold the whole record, and text stays text in each."""

import hashlib
import json

import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from router import Router
from router.cli import cli
from router.export import FORMATS, render
from router.export.prose import prose
from tests.router.desk.scripted import MARKUP, PACKET, asking_team, lending_team, underwrite
from tests.router.packets import STATEMENT, lenders, packet, stub
from tests.teams import cast, desk, seen, write_team
from threads import InputError
from threads.testing import ScriptedModel, call

VIEWER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]()<>&|~#!-+=.:\n\r 1aé", "```", "~~~", "    ", "&amp;", "<b>", "http://a.b"]
HOSTILE = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


def shown(export, format):
    """The page that a reader of this export sees."""
    return BeautifulSoup(VIEWER.render(export) if format == "markdown" else export, "html.parser")


@pytest.fixture(scope="module")
def loan(tmp_path_factory):
    """The sample packet: rejected, corrected twice, followed up, and then approved."""
    database = tmp_path_factory.mktemp("export") / "db"
    router = Router.load(
        lending_team(database.parent), model=ScriptedModel(underwrite), database=database
    )
    cases, case = router.cases, router.analyze(PACKET, goal="Is it sound?").case_id
    cases.sign_off(case, "rejected", by="Ada", reason="The total is wrong.")
    cases.correct(case, {"income_total": "7,540"}, by="Bo", reason="A slip of mine.")
    cases.correct(case, {"income_total": "7,450"}, by="Bo", reason="The lines are right.")
    router.chat(case, "Anything else?")
    cases.sign_off(case, "approved", by="Cy", reason="It adds up now.")
    return router, case, database


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_holds_the_whole_record(loan, format):
    router, case, _ = loan
    export, result = router.cases.export(case, format), router.cases.get(case)
    text = export if format == "json" else shown(export, format).get_text()
    expected = [
        *(hashlib.sha256(path.read_bytes()).hexdigest() for path in PACKET.iterdir()),
        *(member.version for member in router.team.entry.walk()),
        *(figure.formula for figure in result.figures),
        *(check.rule for check in result.checks),
        *(f"run_analyst_{name}" for name in ("income", "terms", "assets")),
        *("scripted", "Is it sound?", "Anything else?", "This team sends every case"),
        *("Ada", "The total is wrong.", "A slip of mine.", "7,540.00", "It adds up now."),
        str(result.usage.input_tokens) if format == "json" else f"{result.usage.input_tokens:,}",
    ]
    assert [each for each in expected if each not in text] == []
    before_threads = " ".join(
        text.partition('"threads"' if format == "json" else "Main th")[0].split()
    )
    for quote in ("Total monthly income $8,450.00", "Loan amount $240,000.00"):
        assert quote in before_threads


def test_the_history_is_in_order_and_the_calls_add_up_to_the_usage(loan):
    router, case, _ = loan
    record = json.loads(router.cases.export(case, "json"))
    assert [act["by"] for act in record["history"]] == ["Ada", "Bo", "Bo", "Cy"]
    lines = [line for thread in record["threads"] for line in thread["lines"]]
    for unit in ("model_calls", "output_tokens"):
        assert sum(line["usage"][unit] for line in lines) == record["result"]["usage"][unit] > 0
    for format in ("html", "markdown"):
        assert router.cases.export(case, format).count("later correction set this aside") == 1


def test_the_html_needs_no_other_file(loan):
    router, case, _ = loan
    page = shown(router.cases.export(case, "html"), "html")
    assert page.select("script, link, [src], [href], form") == []
    assert "@media print" in page.style.text and "url(" not in page.style.text


@pytest.mark.parametrize("format", FORMATS)
def test_answers_are_on_record_and_the_team_s_path_is_not(load, tmp_path, format):
    model = ScriptedModel(call("ask_user", question="How much?"), call("pay", amount=7), "Paid.")
    router = load(asking_team(tmp_path), model)
    case = router.analyze(text="A bill.").case_id
    assert "How much?" in router.cases.export(case, format)
    router.answer(case, "Seven.", by="Ada")
    router.answer(case, "Within budget.", approve=True, by="Bo")
    export = router.cases.export(case, format)
    assert all(each in export for each in ("Ada", "Bo", "Within budget.", "Paid 7."))
    assert str(tmp_path) not in export


def test_each_line_of_a_group_names_its_speaker(tmp_path):
    model = cast(lead=lambda request: "Agreed.", ann=["I like it."], bob=lambda request: "So do I.")
    router = Router.load(desk(tmp_path / "t", lead="flow: group"), model=model)
    [thread] = router.cases.threads(router.analyze(text="A poem.", goal="@ann, @bob?").case_id)
    speakers = {line.text: line.speaker for line in thread.lines}
    assert (speakers["I like it."], speakers["So do I."]) == ("ann", "bob")
    assert thread.title == "Main thread (lead)"


@pytest.mark.parametrize("format", ["markdown", "html"])
@settings(derandomize=True, max_examples=60, deadline=None)
@given(text=HOSTILE)
@example(text=MARKUP)
@example(text="1. one")
@example(text="-5")
def test_any_text_is_shown_as_it_is_and_changes_no_structure(loan, format, text):
    router, case, _ = loan
    file = router.cases.file(case, threads=False)
    finding = file.result.findings[0]

    def page(text):
        result = file.result.but(
            problems=[text + "."], findings=[finding.but(quote=text + ".")], figures=[], checks=[]
        )
        report = file.reports[0].but(answer=text + "." if format == "markdown" else "Plain.")
        changed = file.but(title=text + ".", result=result, reports=[report], history=[])
        return shown(render(changed, format), format)

    hostile, plain = page(text), page("plain")
    assert [tag.name for tag in hostile.find_all()] == [tag.name for tag in plain.find_all()]
    problem = hostile.find(string="Not finished").find_next("li")
    assert hostile.h1.text.split() == problem.text.split() == (text + ".").split()


def test_an_answer_keeps_its_formatting_and_loses_its_powers():
    answer = f"# Title\n\n**Bold** {MARKUP} [ok](https://example.com)\n\n|a|\n|-:|\n|1|\n\n[x]: hid"
    page = BeautifulSoup(prose(answer), "html.parser")
    assert page.select("script, img, h1, [style]") == []
    assert page.strong and page.table and "<script>" in page.text and "[x]: hid" in page.text
    assert [link["href"] for link in page.select("a")] == ["https://example.com"]


def test_the_command_exports_and_keeps_escape_codes_off_the_terminal(tmp_path):
    team = write_team(tmp_path / "t", reader="")
    router = Router.load(team, model=ScriptedModel(lambda r: f"{seen(r)} \x1b[2J"))
    case = router.analyze(text="Zoë’s 俳句").case_id
    for format in FORMATS:
        ran = CliRunner().invoke(cli, ["show", case, "--format", format.upper()])
        assert ran.exit_code == 0 and "\x1b" not in ran.stdout
        assert "Zoë’s 俳句" in (json.loads(ran.stdout)["title"] if format == "json" else ran.stdout)
    with pytest.raises(InputError, match="markdown, html, json"):
        router.cases.export(case, "pdf")


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_holds_records_with_their_rows_and_what_corrections_replaced(tmp_path, format):
    router = Router.load(lenders(tmp_path), model="none")
    case = router.analyze(packet(stub(13, "2,000.00"), stub(27, "2,100.00"), STATEMENT)).case_id
    changes = {
        "pay_stub[1].gross_pay": "2,222",
        "bank_statement[1].transactions[1].description": "<b>a|b</b>",
        "bank_statement[1].transactions[2]": "none",
        "page 2": "other",
    }
    router.cases.correct(case, changes, by="Ada", reason="Seen on paper.")
    export = router.cases.export(case, format)
    if format == "json":
        record = json.loads(export)
        gross = record["result"]["records"][0]["values"]["gross_pay"]
        assert (gross["display"], gross["originals"][0]["value"]) == ("2,222.00", "2000.00")
        assert record["history"][-1]["replaced"][0]["values"]["gross_pay"]["value"] == "2100.00"
        return
    page = shown(export, format)
    text = " ".join(page.get_text(" ").split())
    assert "People: Ada Sample" in text and "gross_pay = 2,100.00" in text
    assert "Pay is 2,222.00" in text and "are the model’s" not in text
    records = text.rpartition("Field Value")[0].partition("Field Value")[2]
    assert all(each in records for each in ("2,222.00", "2,000.00", "packet.txt, page 1"))
    changed, removed = (row.text for row in page.select("tr") if "2026-03-0" in row.text)
    assert all(each in changed for each in ("<b>a|b</b>", "Grocer", "-45.10", "page 3", "Ada"))
    assert "Removed" in removed and "1,500.00" in removed and not page.b


def test_a_decided_case_s_status_is_its_decision(loan):
    router, case, _ = loan
    assert "- Status: **Approved**\n" in router.cases.export(case, "markdown")
