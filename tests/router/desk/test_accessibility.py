"""Every kind of page under axe, on a desk's screen and on a phone's."""

import pytest
from axe_playwright_python.sync_playwright import Axe

from router import Router
from tests.router.desk.scripted import PACKET, TWO_BORROWERS, asking_team, lending_team, underwrite
from tests.router.server.serving import never
from threads.errors import ServiceError
from threads.testing import ScriptedModel, call

RULES = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
SCREENS = ((1400, 800), (320, 640))


def faults(page):
    found = []
    for width, height in SCREENS:
        page.set_viewport_size({"width": width, "height": height})
        report = Axe().run(page, options={"runOnly": RULES, "resultTypes": ["violations"]})
        found += [
            (page.url, width, rule["id"], rule["nodes"][0]["html"][:200])
            for rule in report.response["violations"]
        ]
        if page.evaluate("document.documentElement.scrollWidth") > width:
            found.append((page.url, width, "scrolls sideways"))
    return found


def test_the_check_finds_a_fault(new_page):
    page = new_page()
    page.set_content("<input><p style='width: 30rem'>Wide</p>")
    assert {"label", "scrolls sideways"} <= {fault[2] for fault in faults(page)}


@pytest.fixture
def visit(new_page):
    page = new_page()

    def faults_at(server, *paths):
        page.goto(server.link)
        for path in paths:
            assert page.goto(server.url + path).ok, path
            page.evaluate("document.querySelectorAll('#pane details').forEach(d => d.open = true)")
            yield from faults(page)

    faults_at.page = page
    return faults_at


def test_the_pages_of_a_loan(open_desk, visit):
    server = open_desk("none", "loans", "poetry")
    case = Router.load("loans", model="none").analyze(TWO_BORROWERS).case_id
    server.cases.correct(case, {"pay_stub[1].gross_pay": "3,100"}, by="Ada", reason="Reissued.")
    ends = (
        "",
        "/findings/pay_stub[1].gross_pay/1?saved=yes",
        "/checks/income_is_documented",
        "/records/bank_statement[4]",
        "/documents/1/pages/1",
        "/add",
    )
    paths = ("/?view=all&since=soon", "/new", "/summary", *(f"/cases/{case}{end}" for end in ends))
    assert list(visit(server, *paths)) == []


def test_the_pages_of_cases_with_a_model(open_desk, visit, tmp_path):
    lending, asking = lending_team(tmp_path), asking_team(tmp_path)
    read, asked, failed = (
        Router.load(team, model=ScriptedModel(line)).analyze(PACKET)
        for team, line in (
            (lending, underwrite),
            (asking, call("pay", amount=7)),
            (asking, ServiceError("No credit.")),
        )
    )
    server, page = open_desk(ScriptedModel(never), lending, asking), visit.page
    ends = ("/findings/income_lines[1]/1", f"/threads/{read.main_thread_id}", "/actions/assign")
    paths = [f"/cases/{read.case_id}{end}" for end in ends]
    found = list(visit(server, *paths, f"/cases/{asked.case_id}", f"/cases/{failed.case_id}"))

    page.goto(f"{server.url}/new")
    torn = {"name": "torn.pdf", "mimeType": "application/pdf", "buffer": b"%PDF-1.7 torn"}
    page.locator("[type=file]").set_input_files([torn, torn | {"name": "a.txt", "buffer": b"Hi"}])
    page.get_by_role("radio", name="clerks").check()
    page.get_by_role("button", name="Remove a.txt").wait_for()
    found += faults(page)
    for shown in ("could not be read", "The team is working"):
        page.get_by_role("button", name="Start the case").click()
        page.get_by_text(shown).wait_for()
        found += faults(page)
    assert found == []
