"""Corrections keep their evidence, and never land on what someone else has put there."""

import pytest

from router import Router
from tests.router.desk.people import Person
from tests.router.desk.scripted import PACKET, auditing_team, auditor, lending_team, underwrite
from tests.router.packets import STATEMENT, figures, lenders, packet, stub
from threads.testing import ScriptedModel

SIGNED = {"by": "Ada", "reason": "Seen on paper."}


@pytest.fixture
def incomes(open_desk, tmp_path):
    """A case whose list is 6,500.00, 550.00 and 400.00."""
    server = open_desk(model := ScriptedModel(underwrite), team := lending_team(tmp_path))
    case = Router.load(team, model=model).analyze(PACKET).case_id
    server.item = lambda number: f"/cases/{case}/findings/income_lines[{number}]/1"
    server.items = lambda: [f.display for f in server.cases.get(case).findings if f.item]
    return server


def marks(page):
    return [(*mark["class"], " ".join(mark.text.split())) for mark in page.soup.select("mark")]


def test_two_people_who_add_an_item_add_two(incomes):
    ada, bo = Person(incomes), Person(incomes)
    stale = bo.get(incomes.item(1))
    ada.send(ada.get(incomes.item(1)), "add-item", value="100", **SIGNED)
    told = bo.send(stale, "add-item", value="200", by="Bo", reason="Tips.")
    form = told.form("add-item")
    assert told.status == 409 and "Ada changed this case" in form.text
    assert form.parent.has_attr("open") and form.select_one("[name=value]")["value"] == "200"
    bo.send(told, "add-item", value="200", by="Bo", reason="Tips.")
    assert incomes.items() == ["6,500.00", "550.00", "400.00", "100.00", "200.00"]


def test_a_replaced_list_keeps_the_evidence_of_each_item_that_stays(incomes):
    ada = Person(incomes)
    page = ada.get(incomes.item(3))
    assert page.form("replace-list").textarea.text.split() == incomes.items()
    ada.send(page, "replace-list", value="400\r\n\r\n$6,500\r\n600", **SIGNED)
    assert [marks(ada.get(incomes.item(number))) for number in (1, 2, 3)] == [
        [("marked", "Bonus $400.00")],
        [("marked", "Base $6,500.00")],
        [("replaced", "Overtime $550.00")],
    ]
    page = ada.send(ada.get(incomes.item(3)), "replace-list", value="400", **SIGNED)
    assert (page.status, incomes.items()) == (200, ["400.00"])


def test_a_disagreement_that_is_settled_marks_the_side_that_was_chosen(open_desk, tmp_path):
    model = auditor(("a.txt", "Total 1.00", "1.00"), ("b.txt", "Total 2.00", "2.00"))
    ada = Person(open_desk(model, auditing_team(tmp_path)))
    files = [("files", ("a.txt", b"Total 1.00")), ("files", ("b.txt", b"Total 2.00"))]
    first = ada.get(ada.settled(ada.start("audit", files=files)).path + "/findings/total/1")
    second = ada.get(first.soup.select("#panel .terms a")[1]["href"])
    value = second.form("correct").select_one("[name=value]")["value"]
    saved = ada.send(second, "correct", value=value, **SIGNED)
    for page in (saved, ada.get(first.path)):
        assert marks(page) == [("marked", "Total 2.00")] and "Was 1.00 (a.txt" in page.text


def test_a_refused_form_is_not_offered_for_a_record_that_has_taken_the_number(open_desk, tmp_path):
    server = open_desk("none", team := lenders(tmp_path))
    stubs = (stub(day, f"{day},000.00") for day in (11, 12, 13))
    case = Router.load(team, model="none").analyze(packet(*stubs)).case_id
    bo = Person(server)
    stale = bo.get(f"/cases/{case}/findings/pay_stub[2].gross_pay/1")
    server.cases.correct(case, {"page 1": "other"}, **SIGNED)
    told = bo.send(stale, "correct", value="12,500", by="Bo", reason="Reissued.")
    assert (told.status, "Your value: 12,500" in told.text) == (409, True)
    assert told.form("correct").select_one("[name=value]")["value"] == "13,000.00"


def test_a_page_turns_without_scripts_and_the_value_stays_chosen(lending):
    page = lending.ada.get(f"{lending.path}/findings/pay_stub[2].gross_pay/1")
    page = lending.ada.get(page.soup.select_one("[rel=next]")["href"])
    assert "page 3 of 4" in page.text and not marks(page)
    lending.ada.send(page, "correct", value="2,150", **SIGNED)
    assert figures(lending.result())["pay"] == "4150.00"


def test_a_badly_typed_date_gets_a_note_in_its_form(lending):
    page = lending.act("/findings/pay_stub[1].pay_date/1", "correct", value="2026-02-30")
    form = page.form("correct")
    assert page.status == 400 and form.select_one("[name=value]")["value"] == "2026-02-30"
    assert "pay stub 1, pay date: “2026-02-30”" in form.select_one("[role=alert]").text


def test_the_rows_of_a_long_packet_are_sent_one_record_at_a_time(open_desk, tmp_path):
    server = open_desk("none", team := lenders(tmp_path))
    rows = "".join(f"2026-03-02    Shop {n:<24}     -1.00\n" for n in range(700))
    long = STATEMENT.replace("2026-03-02", f"{rows}2026-03-02").replace("9,454", "8,754")
    case = Router.load(team, model="none").analyze(packet(stub(13, "9.00"), long)).case_id
    page = (ada := Person(server)).get(f"/cases/{case}")
    assert "Shop 699" not in page.text
    link = page.soup.find("a", string="Transactions: 702 rows")["href"]
    assert "Shop 699" in ada.get(link).soup.select_one("#records").text
