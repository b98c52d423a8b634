"""The queue and the summary as a team uses them, on SQLite and on PostgreSQL."""

import pytest

from router import Router
from router.accounts import Accounts
from router.cases import listing
from tests.router.desk.people import Person
from tests.router.packets import lenders, packet, stub
from tests.teams import write_team
from threads.errors import ServiceError
from threads.testing import ScriptedModel

PASSWORD = "a long enough password"
ASKING = """routing: all
review: always"""
ASK = "  two: {rule: count(pay_stub) > 1, reason: Two stubs., severity: condition, ask: A stub.}\n"


@pytest.fixture(params=["sqlite", "postgres"])
def office(request, open_desk, tmp_path, monkeypatch):
    """Oldest first: a case of each stage, and one of another team that failed."""
    if request.param == "postgres":
        monkeypatch.setenv("ROUTEDESK_DATABASE", request.getfixturevalue("postgres"))
    team = lenders(tmp_path, lead=ASKING)
    lead = team / "lead.md"
    lead.write_text(lead.read_text().replace("checks:\n", f"checks:\n{ASK}"))
    server, router = open_desk("none", team), Router.load(team, model="none")
    server.ids = {
        name: router.analyze(source, name=name).case_id
        for name, source in (
            ("Approved", packet()),
            ("Rejected", packet()),
            ("Müller", packet()),
            ("O’Connor", packet()),
            ("Short", packet(stub(13, "2,000.00"))),
        )
    }
    broken = Router.load(write_team(tmp_path / "solo", a=""), model=ScriptedModel(ServiceError("")))
    broken.analyze(text="Hello.", name="Broken")
    for name in ("Approved", "Rejected"):
        case = server.ids[name]
        server.cases.correct(case, {"pay_stub[2].gross_pay": "9"}, by="Cy", reason="Seen.")
        server.cases.sign_off(case, name.lower(), by="Cy", reason="Seen.")
    return server


def listed(page):
    return [link.text for link in page.soup.select(".queue tbody th a")]


def signed_in(server, name, person=None, page=None):
    person = person or Person(server, signed_in=False)
    person.page = person.send(page or person.get("/"), "/sign-in", name=name, password=PASSWORD)
    return person


def test_each_view_lists_its_work_and_a_decision_is_not_a_mere_completed(office):
    ada = Person(office)
    assert listed(ada.get("/")) == ["Broken", "Short", "O’Connor", "Müller"]
    assert listed(ada.get("/?view=waiting")) == ["Short"]
    assert listed(ada.get("/?view=mine")) == []
    page = ada.get("/?view=decided")
    assert [b.text for b in page.soup.select(".queue .badge")] == ["Rejected", "Approved"]
    assert "To do 4 Mine 0 Unassigned 4 Waiting for documents 1" in page.text
    assert listed(ada.get("/?search=o'connor")) == ["O’Connor"]
    assert listed(ada.get("/?search=REJECTED")) == ["Rejected"]
    assert listed(ada.get("/?status=completed")) == ["Rejected", "Approved"]

    page = ada.get("/?view=all&since=2026-13-01&team=solo&page=x")
    assert (page.status, listed(page)) == (200, ["Broken"])
    assert "Write one such as" in page.soup.select_one("#since-note").text
    assert "before the first day" in ada.get("/?since=2026-03-02&until=2026-03-01").text

    text = ada.get("/summary?team=lenders").text
    assert "5 cases, by outcome Approved 1 20% Rejected 1 20% To review 2 40%" in text
    assert "Half within" in text and "Pay stub, gross pay 2 40%" in text
    assert "No case matches" in ada.get("/summary?until=2001-01-01").text


def test_a_team_shares_out_the_queue(office, monkeypatch):
    for name, role in (("Ada", "reviewer"), ("Bo", "reviewer"), ("Vi", "viewer")):
        Accounts().add(name, role, password=PASSWORD, teams=["lenders"])
    ada, bo, vi = (signed_in(office, name) for name in ("Ada", "Bo", "Vi"))
    short, connor, muller = (f"/cases/{office.ids[n]}" for n in ("Short", "O’Connor", "Müller"))
    assert listed(ada.page) == ["Short", "O’Connor", "Müller"]
    assert "5 cases" in ada.get("/summary").text
    assert not vi.get(short).soup.select("main form[method=post]") and not vi.page.form("take")

    assert ada.send(ada.page, "take").path == short
    late = bo.send(bo.page, "take")
    assert (late.status, "Ada has this case now" in late.text) == (409, True)
    form = ada.get(f"{connor}/actions/assign")
    assert [each.text for each in form.form("assign").select("option")] == ["Nobody", "Ada", "Bo"]
    assert "cannot review" in ada.send(form, "assign", to="Vi").text
    assert "With Bo" in ada.send(form, "assign", to="Bo").text
    assert ada.get(f"{short}/next").path == muller
    assert bo.get(f"{short}/next").path == connor
    assert ada.get(f"{muller}/next").path == short
    assert listed(bo.get("/?view=mine")) == ["O’Connor"]
    assert "No other case here waits for you" in bo.get(f"{connor}/next").text

    monkeypatch.setattr(listing, "PAGE_SIZE", 2)
    place = listed(ada.get("/?view=all&search=packet&page=2"))
    back = ada.get(muller).soup.find("a", title="Back to the queue")["href"]
    assert len(place) == 2 and listed(ada.get(back)) == place
    door = ada.send(ada.get("/"), "/sign-out")
    assert "page 1 of 2" in signed_in(office, "Bo", ada, door).page.text
    door = ada.send(ada.page, "/sign-out")
    assert listed(signed_in(office, "Ada", ada, door).page) == place
