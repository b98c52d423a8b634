"""A case over weeks at the desk: late documents, waivers, rechecks, reopening, and setbacks."""

import gzip
import sqlite3
from contextlib import closing
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from router import Router
from router.desk import case
from router.server import background
from tests.router.desk.people import Person
from tests.router.desk.scripted import PACKET, lending_team
from tests.router.packets import figures, lenders, packet, stub
from tests.router.server.serving import Halting, never, until
from tests.teams import write_team
from threads.errors import ServiceError
from threads.testing import ScriptedModel


def late(server, name, text, page=None, **typed):
    page = page or server.ada.get(f"{server.path}/add")
    files = {"files": (name, text.encode())} if name else None
    page = server.ada.send(page, f"{server.path}/add", files=files, by="Ada", **typed)
    return server.ada.settled(page) if page.status == 200 else page


def test_a_late_document_is_added_and_one_of_its_name_is_never_replaced_unasked(lending):
    lending.act("", "sign-off", decision="approve")
    page = late(lending, "scan.txt", stub("06", "900.00"))
    assert "4,100.00 → 5,000.00" in page.soup.select_one("#changes").text
    assert "Ada had approved it, and that is set aside" in page.text
    assert "has these files already" in late(lending, "again.txt", stub("06", "900.00")).text

    for choice, gross, total in (("same", "950.00", "5050.00"), ("both", "10.00", "5060.00")):
        before = figures(lending.result())
        asked = late(lending, "scan.txt", stub(f"0{len(gross)}", gross))
        assert "has a different scan.txt" in asked.text and figures(lending.result()) == before
        late(lending, None, "", asked, replaces=choice)
        assert figures(lending.result())["pay"] == total
    late(lending, "new.txt", stub("06", "50.00"), replaces="file:scan.txt")
    assert figures(lending.result())["pay"] == "4160.00"

    revision = lending.result().revision
    assert "Cannot read torn.pdf" in late(lending, "torn.pdf", "%PDF-1.7 torn").text
    assert lending.result().revision == revision


def test_a_check_is_waived_and_a_decision_reopened(lending):
    lending.act("/findings/bank_statement[1].closing_balance/1", "correct", value="9,000")
    path = lending.ada.get(lending.path).soup.select_one("#conditions .title")["href"]
    check = path.removeprefix(lending.path)
    page = lending.act(check, "waive")
    assert "No condition is open" in page.text and "Waived by Ada: Seen on paper." in page.text
    assert "1 open condition" in lending.act(check, "withdraw").text
    assert "over 1 open condition" in lending.act("", "sign-off", decision="approve").text
    assert lending.act("", "reopen").form("sign-off") and not lending.result().sign_off


def test_a_recheck_says_what_it_would_change_before_it_does(open_desk, tmp_path):
    team = lenders(tmp_path)
    id = Router.load(team, model="none").analyze(packet()).case_id
    path = f"/cases/{id}/actions/recheck"
    (lead := team / "lead.md").write_text(lead.read_text().replace(">= 1000", ">= 5000"))
    server = open_desk("none", team)
    page = (ada := Person(server)).get(path)
    assert "is paid: passed → failed" in page.text and not server.cases.get(id).grounds
    assert "1 open condition" in ada.send(page, "recheck", by="Ada").text
    assert "up to date" in ada.get(path).text
    assert "not started with this case’s team" in Person(open_desk("none", "loans")).get(path).text


def test_a_model_that_hangs_shows_the_time_and_can_be_stopped(open_desk, tmp_path, monkeypatch):
    model = Halting(["## Findings\n- **Base pay** is ", "**6,500", never], ["All read."])
    ada = Person(open_desk(model, write_team(tmp_path / "solo", reader="")))
    page = ada.start("solo", text="Hello.")
    until(lambda: "Findings Base pay is 6,500" in ada.get(f"{page.path}/live").text)
    later = background.now() + 125
    monkeypatch.setattr(case, "now", lambda: later)
    text = ada.get(page.path).text
    assert "Time so far: 2 min" in text and "Nothing has come from the model" in text
    page = ada.send(page, "stop")
    assert "The work was stopped" in page.text and not page.form("sign-off")
    assert "All read." in ada.settled(ada.send(page, "resume")).text


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (503, "The model did not answer"),
        (429, "too busy to answer"),
        (401, "refused this server"),
        (418, "could not finish its work"),
    ],
)
def test_a_model_that_fails_is_told_of_once_in_a_reviewer_s_words(
    open_desk, model_server, tmp_path, status, said
):
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(status)
            self.send_header("x-should-retry", "false")
            self.end_headers()
            self.wfile.write(b'{"error": {"message": "See --model."}}')

    model_server.RequestHandlerClass = Refusing
    ada = Person(open_desk("chat:test", lending_team(tmp_path)))
    files = [("files", (path.name, path.read_bytes())) for path in PACKET.iterdir()]
    page = ada.settled(ada.start("lending", files=files))
    assert page.text.count(said) == 1 and page.form("resume")
    details = page.soup.select_one("#setback details:not([open])").extract()
    assert len(details.select("pre")) == 1 and model_server.url in details.text
    assert not any(word in page.soup.text for word in ("--model", "OPENAI", "127.0.0.1"))


def test_the_case_stays_in_sight_while_a_question_hangs_or_fails(open_desk, tmp_path):
    model = ScriptedModel("First answer.", never, ServiceError("It stalled. See --model."))
    ada = Person(open_desk(model, write_team(tmp_path / "solo", reader="review: always")))
    page = ada.settled(ada.start("solo", text="Hello."))
    page = ada.send(page, "sign-off", decision="approve", by="Ada")
    page = ada.send(page, "follow-up", message="Why?")
    until(lambda: len(model.requests) == 2)
    assert "First answer." in page.text and "Time so far" in page.text
    page = ada.settled(ada.send(ada.send(page, "stop"), "follow-up", message="Why not?"))
    assert "The model did not answer. Ask again." in page.text and "Approved by Ada" in page.text


def test_each_case_that_the_release_stored_opens_whole(open_desk, tmp_path, monkeypatch):
    dump = (Path(__file__).parents[2] / "release" / "database.sql.gz").read_bytes()
    monkeypatch.setenv("ROUTEDESK_DATABASE", str(path := tmp_path / "release.db"))
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(gzip.decompress(dump).decode())
    ada = Person(open_desk("none", "loans"))
    pages = [ada.get(link["href"]) for link in ada.get("/?view=all").soup.select(".queue th a")]
    chosen = "#ratios a, #conditions a, #concerns a, #findings div:first-child a"
    links = {a["href"].split("/", 3)[3]: a["href"] for p in pages for a in p.soup.select(chosen)}
    panes = [ada.http.get(link, headers={"x-pane": "yes"}) for link in links.values()]
    assert len(panes) > 10 and {page.status for page in pages} == {200}
    assert {pane.status_code for pane in panes} == {200}
