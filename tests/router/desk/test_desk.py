"""The desk over HTTP, as a browser without scripts would use it."""

import io
import json

import httpx2
import pytest
from PIL import Image

from analysts import documents
from router import Router
from router.accounts import sessions
from router.desk import Desk
from scripts.bench.loopback import loopback
from tests.router.desk.people import TLS, Page, Person
from tests.router.desk.scripted import asking_team, auditing_team, auditor
from tests.router.packets import figures
from tests.router.server.serving import Gate, never, process, until
from tests.serving import KEY
from tests.teams import cast, delegate, desk, seen, write_team
from threads import InputError
from threads.errors import ServiceError
from threads.providers.models import Models
from threads.store.database import Database
from threads.testing import ScriptedModel, call

TOTAL = ("text", "Total 405.00", "405.00")


@pytest.fixture
def audit(open_desk, tmp_path):
    """A server with one case that waits for a sign-off."""
    server = open_desk(auditor(TOTAL), auditing_team(tmp_path))
    server.ada = Person(server)
    server.page = server.ada.settled(server.ada.start("audit", text="Invoice 77\r\nTotal 405.00"))
    server.case = server.page.path.rpartition("/")[2]
    return server


def test_a_stranger_sees_nothing_and_changes_nothing(audit):
    stranger, case = Person(audit, signed_in=False), audit.page.path
    thread = audit.cases.get(audit.case).main_thread_id
    ends = ["", "/live", "/export/json", f"/threads/{thread}", "/findings/total/1"]
    for path in ["/", "/new", *(case + end for end in [*ends, "/documents/1/pages/1"])]:
        assert audit.ada.get(path).path == path
        page = stranger.get(path)
        assert (page.path, "Invoice" in page.reply.text) == ("/sign-in", False)
    assert stranger.send(audit.page, "sign-off", decision="approve", by="Eve").path == "/sign-in"
    assert audit.cases.get(audit.case).sign_off is None


def test_the_key_signs_in_with_a_cookie_that_is_not_the_key(audit):
    person = Person(audit, signed_in=False)
    refused = person.send(person.get(audit.page.path), "/sign-in", key="wröng")
    assert (refused.status, "wröng" in refused.reply.text) == (403, False)
    before = dict(person.http.cookies)
    page = person.send(refused, "/sign-in", key=f" {KEY}\n")
    assert page.path == audit.page.path
    cookie = page.reply.history[0].headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and KEY not in cookie + audit.link
    assert dict(person.http.cookies) != before
    assert page.reply.headers["cache-control"] == "no-store"
    assert "unsafe" not in page.reply.headers["content-security-policy"]
    assert person.http.get("/v1/assistants").status_code == 401


@pytest.mark.parametrize("elsewhere", ["//example.invalid", "/\\example.invalid", "http://a/b"])
def test_signing_in_leads_only_to_the_desk(audit, elsewhere):
    reply = audit.ada.http.get("/sign-in", params={"next": elsewhere}, follow_redirects=False)
    assert reply.headers["location"] == "/"


def test_links_and_sessions_end(audit, monkeypatch):
    leaver = Person(audit)
    cookies = dict(leaver.http.cookies)
    leaver.send(leaver.get("/"), "/sign-out")
    leaver.http.cookies = cookies
    assert leaver.get("/").path == "/sign-in"
    started = sessions.now()
    monkeypatch.setattr(sessions, "now", lambda: started + 2 * 3600)
    assert "expired" in Person(audit, signed_in=False).get(audit.link).text
    assert audit.ada.get("/").path == "/"
    monkeypatch.setattr(sessions, "now", lambda: started + 13 * 3600)
    assert audit.ada.get("/").path == "/sign-in"


def test_a_form_needs_its_own_browser_s_token(audit):
    ada, signing = audit.ada, {"decision": "approve", "by": "Ada"}
    finding = ada.get(f"{audit.page.path}/findings/total/1")
    stranger = Person(audit, signed_in=False)
    refused = [
        Person(audit).send(audit.page, "sign-off", **signing),
        ada.send(audit.page, "sign-off", headers={"sec-fetch-site": "same-site"}, **signing),
        ada.send(finding, "correct", csrf="", value="1", by="Ada", reason="Why not."),
        ada.start("audit", csrf="é", text="Hello."),
        ada.send(audit.page, "/sign-out", csrf=""),
        stranger.send(stranger.get("/"), "/sign-in", csrf="", key=KEY),
    ]
    assert {page.status for page in refused} == {403}
    assert (audit.cases.file(audit.case).history, len(audit.cases.list())) == ([], 1)


def test_the_second_of_two_people_is_told_and_keeps_what_they_typed(audit):
    bo = Person(audit)
    case, finding = bo.get(audit.page.path), bo.get(f"{audit.page.path}/findings/total/1")
    audit.ada.send(audit.page, "sign-off", decision="approve", by="Ada")
    late = [
        bo.send(case, "sign-off", decision="reject", by="Bo", reason="Typed with care."),
        bo.send(case, "follow-up", message="Typed with care."),
        bo.send(finding, "correct", value="403", by="Bo", reason="Typed with care."),
    ]
    for page in late:
        assert page.status == 409
        assert "Ada changed this case" in page.text and "Typed with care." in page.reply.text
    assert [act.by for act in audit.cases.file(audit.case).history] == ["Ada"]
    assert late[2].soup.select_one("[name=value]")["value"] == "403"
    page = bo.send(late[2], "correct", value="403", by="Bo", reason="Now I have looked.")
    assert "Needs review" in page.text and "A later correction set this aside." in page.text


def test_a_bad_entry_is_explained_beside_its_form(audit):
    page = audit.ada.send(audit.page, "sign-off", decision="reject", by="Ada", reason=" ")
    assert (page.status, "Give a reason" in page.text) == (400, True)
    assert page.soup.select_one("[value=reject]").has_attr("checked")
    finding = audit.ada.get(f"{audit.page.path}/findings/total/1")
    page = audit.ada.send(finding, "correct", value="lots", by="Ada", reason="A guess.")
    assert (page.status, "Write it like 1250.00" in page.text) == (400, True)


def test_a_wrong_address_gets_a_page_that_says_so(audit):
    ends = ["/findings/nil/1", "/documents/2/pages/1", "/documents/1/pages/9", "/threads/nil"]
    for path in ["/nil", "/cases/nil", "/cases/%00", *(audit.page.path + end for end in ends)]:
        page = audit.ada.get(path)
        assert (page.status, "Go to the queue" in page.text) == (404, True), path
    assert audit.ada.get(f"{audit.page.path}/export/x").status == 400
    assert "page 1 of 1" in audit.ada.get(f"/?page={10**30}&search=%00").text


def test_a_page_chooses_only_among_the_server_s_teams(audit, tmp_path):
    for team in ("loans", str(auditing_team(tmp_path))):
        page = audit.ada.start(team, text="My own words.")
        assert (page.status, "this server’s teams: audit" in page.text) == (400, True)
        assert page.soup.textarea.text.strip() == "My own words."


def test_an_upload_s_name_is_only_a_label_and_a_bad_file_is_named(audit):
    files = [("files", (name, name.encode())) for name in ("../../a.txt", "C:/scans/a.txt")]
    assert audit.ada.start("audit", files=files).soup.h1.text == "a.txt, a.txt (2)"
    page = audit.ada.start("audit", files={"files": ("torn.pdf", b"%PDF-1.7 torn")})
    assert "Cannot read torn.pdf" in page.text and len(audit.cases.list()) == 2
    assert "nothing to work on" in audit.ada.start("audit", text=" ").text


def test_a_team_that_cannot_run_says_so_when_it_is_chosen(open_desk, tmp_path):
    eyes = write_team(tmp_path / "eyes", looker="vision: true")
    keyless = write_team(tmp_path / "keyless", writer="model: openai:gpt-6-luna")
    ada = Person(open_desk(ScriptedModel(sees_images=False), eyes, keyless))
    assert "cannot see" in ada.start("eyes", text="Hello.").text
    assert "OPENAI_API_KEY" in ada.start("keyless", text="Hello.").text


def test_a_team_s_sample_can_be_tried(open_desk):
    ada = Person(open_desk("none", "loans"))
    assert "Recommendation: refer" in ada.settled(ada.start("loans", sample="yes")).text


def test_two_teams_may_not_share_a_name(tmp_path):
    with pytest.raises(InputError, match="both called audit"):
        teams = [auditing_team(tmp_path / place) for place in "ab"]
        Desk(Database(), Models(ScriptedModel()), KEY, teams)


def test_a_question_and_an_approval_are_answered_once(open_desk, tmp_path):
    model = ScriptedModel(call("ask_user", question="How much?"), call("pay", amount=7), seen)
    server = open_desk(model, asking_team(tmp_path))
    ada, bo = Person(server), Person(server)
    page = ada.settled(ada.start("clerks", text="A bill."))
    assert "How much?" in page.text and not page.form("sign-off")
    stale = bo.get(page.path)
    page = ada.settled(ada.send(page, "answer", answer="Seven.", by="Ada"))
    late = bo.send(stale, "answer", answer="Eight.", by="Bo")
    assert (late.status, "Your answer: Eight." in late.text) == (409, True)
    assert late.form("answer").textarea.text.strip() == ""
    assert 'pay {"amount":7}' in page.text
    page = ada.settled(ada.send(page, "answer", decision="approve", by="Ada"))
    assert "Seven." in page.soup.select_one("#verdict").text and "Paid 7." in page.text
    assert "Ada answered clerk" in page.text and "Ada allowed clerk" in page.text


def test_a_refused_call_is_not_made(open_desk, tmp_path):
    ada = Person(open_desk(ScriptedModel(call("pay", amount=7), seen), asking_team(tmp_path)))
    page = ada.settled(ada.start("clerks", text="A bill."))
    page = ada.settled(ada.send(page, "answer", decision="reject", answer="Too dear.", by="Ada"))
    assert "Ada refused clerk" in page.text and "Paid 7." not in page.text


def test_a_case_outlives_its_browser_and_shows_its_tree(open_desk, tmp_path):
    gate = Gate("A haiku.")
    model = cast(lead=[delegate("ann"), "Ann has read it."], ann=[gate])
    server = open_desk(model, desk(tmp_path / "poems"))
    ada = Person(server)
    path = ada.start("poems", text="An old pond.").path
    until(lambda: "Ann Working ann fits." in ada.get(f"{path}/live").text)
    ada.http.close()
    gate.opened.set()
    until(lambda: server.cases.list()[0].status == "completed")
    page = Person(server).get(path)
    assert "Chose by its model" in page.text and "A haiku." in page.text


def test_an_interrupted_and_then_failed_case_is_resumed(open_desk, tmp_path):
    team = write_team(tmp_path / "solo", reader="description: Reads.")
    first = open_desk(model := ScriptedModel(never), team)
    path = Person(first).start("solo", text="Hello.").path
    until(lambda: model.requests)
    first.stop()
    ada = Person(open_desk(ScriptedModel(ServiceError("No credit."), "Read."), team))
    assert "Interrupted" in ada.get("/").text
    page = ada.settled(ada.send(ada.get(path), "resume"))
    assert "No credit." in page.text
    page = ada.settled(ada.send(page, "resume"))
    assert "Read." in page.text and not page.form("resume")


def test_a_case_from_elsewhere_is_followed_up_only_by_its_own_team(open_desk, tmp_path):
    ours, namesake = (write_team(tmp_path / p / "solo", reader="review: always") for p in "ab")
    here, there = (
        Router.load(team, model=ScriptedModel("First answer.")).analyze(text="Hello.").case_id
        for team in (ours, namesake)
    )
    ada = Person(open_desk(ScriptedModel("Because."), ours))
    page = ada.settled(ada.send(ada.get(f"/cases/{here}"), "follow-up", message="Why so?"))
    assert "First answer." in page.text and "Why so? Because." in page.text
    page = ada.get(f"/cases/{there}")
    assert not page.form("follow-up") and "not started with this case’s team" in page.text
    assert "Approved by Ada" in ada.send(page, "sign-off", decision="approve", by="Ada").text
    masking = Person(open_desk(ScriptedModel(), ours, mask=True))
    assert "started without masking" in masking.get(f"/cases/{here}").text


def test_each_of_two_disagreeing_findings_opens_its_own_page(open_desk, tmp_path):
    model = auditor(("a.txt", "total 1.00", "1.00"), ("b.txt", "Total 2.00", "2.00"))
    ada = Person(open_desk(model, auditing_team(tmp_path)))
    files = [("files", ("a.txt", b"Bill\nTOTAL   1.00\n")), ("files", ("b.txt", b"Total 2.00"))]
    page = ada.settled(ada.start("audit", files=files))
    assert "The documents disagree on total" in page.text
    links = [link["href"] for link in page.soup.select("#findings a")]
    assert [ada.get(link).soup.mark.text for link in links] == ["TOTAL   1.00", "Total 2.00"]


def test_a_masked_quote_is_found_on_the_page_as_it_was_sent(open_desk, tmp_path):
    model = auditor(("text", "SSN ***-**-6789 Total 5.00", "5.00"))
    ada = Person(open_desk(model, auditing_team(tmp_path), mask=True))
    page = ada.settled(ada.start("audit", text="SSN 123-45-6789 Total 5.00"))
    assert "123-45" not in seen(model.requests[0])
    assert ada.get(f"{page.path}/findings/total/1").soup.mark.text == "SSN 123-45-6789 Total 5.00"


@pytest.mark.parametrize(
    ("document", "says"), [("text", "not in the text of this page"), ("nil", "cites no page")]
)
def test_an_unverified_value_stands_out(open_desk, tmp_path, document, says):
    ada = Person(open_desk(auditor((document, "Total 9.00", "9.00")), auditing_team(tmp_path)))
    page = ada.settled(ada.start("audit", text="Total 5.00"))
    finding = ada.get(link := page.soup.select_one("a.value.unverified")["href"])
    assert page.soup.select_one("#concerns a")["href"] == link
    assert says in finding.text and not finding.soup.mark and finding.form("correct")


def test_an_unread_page_stands_out_and_can_be_looked_at(open_desk, tmp_path):
    Image.new("RGB", (40, 60), "grey").save(scan := io.BytesIO(), "PNG")
    pages = (documents.Page(number=1, text="", scanned=True, unread="It is too dark."),)
    document = documents.Document(
        name="scan.png", sha256="0", media_type="image/png", pages=pages, data=scan.getvalue()
    )
    team, model = write_team(tmp_path / "solo", reader=""), ScriptedModel("Hm.", sees_images=False)
    case = Router.load(team, model=model).analyze(document).case_id
    ada = Person(open_desk(model, team))
    page = ada.get(f"/cases/{case}")
    assert "too dark" in page.soup.select_one(".notice.bad").text and not page.form("resume")
    page = ada.get(page.soup.select_one("#documents .unread + a")["href"])
    assert "This page went unread." in page.text
    picture = ada.http.get(page.soup.select_one(".picture img")["src"])
    assert Image.open(io.BytesIO(picture.content)).format == "PNG"


def test_the_report_is_downloaded(audit):
    reply = audit.ada.http.get(f"{audit.page.path}/export/json")
    assert reply.headers["content-disposition"] == f'attachment; filename="{audit.case}.json"'
    assert json.loads(reply.text)["result"]["findings"][0]["quote"] == "Total 405.00"


def test_serve_prints_a_link_that_opens_the_desk_with_the_bundled_teams(tmp_path):
    with (
        loopback() as model,
        process(tmp_path / "db", "--model", "chat:loopback", OPENAI_BASE_URL=model) as api,
        httpx2.Client(follow_redirects=True, verify=TLS) as http,
    ):
        link = api.banner.partition("Review desk: ")[2].split()[0]
        page = Page(http.get(f"{link}&next=/new"))
    offered = {radio["value"] for radio in page.soup.select("[name=team]")}
    assert offered >= {"claims", "intake", "loans", "poetry"}


def test_with_no_model_the_desk_offers_what_code_can_do_and_says_why_not_the_rest(lending):
    page = lending.ada.get("/new")
    assert [radio["value"] for radio in page.soup.select("[name=team]")] == ["lenders"]
    assert "poetry cannot work with no model" in page.text
    assert lending.ada.start("poetry", text="An old pond.").status == 400
    page = lending.ada.get(lending.path)
    assert "A question needs a model" in page.text and not page.form("follow-up")


def test_with_no_model_the_server_is_healthy_and_a_run_says_what_it_lacks(lending):
    assert lending.ada.http.get("/healthz").json() == {"status": "ok"}
    api = httpx2.Client(
        base_url=f"{lending.url}/v1", headers={"authorization": f"Bearer {KEY}"}, verify=TLS
    )
    assistant = api.post("/assistants", json={"model": "gpt-4o"}).json()["id"]
    run = api.post("/threads/runs", json={"assistant_id": assistant, "stream": True}).text
    assert "thread.run.failed" in run and "This server runs with no model" in run


def test_a_broken_team_stops_a_server_with_no_model_too(tmp_path):
    with pytest.raises(InputError, match="colour"):
        Desk(Database(), Models("none"), KEY, [write_team(tmp_path / "t", ann="colour: red")])


def test_every_link_to_a_record_or_a_value_opens(lending):
    links = {link["href"] for link in lending.ada.get(lending.path).soup.select("#records a")}
    assert len(links) > 20 and {lending.ada.get(link).status for link in links} == {200}
    page = lending.ada.get(f"{lending.path}/findings/bank_statement[1].transactions[1].amount/1")
    assert "-45.10" in page.soup.mark.text
    assert lending.ada.get(f"{lending.path}/records/pay_stub[9]").status == 404


def test_values_rows_and_records_are_corrected_added_and_removed(lending):
    lending.act("/findings/pay_stub[2].gross_pay/1", "correct", value="2,150")
    lending.act("/records/pay_stub", "add", **{"cell.employee": "Bo Sample", "cell.gross_pay": "7"})
    lending.act("/records/pay_stub[1]", "remove")
    lending.act("/findings/bank_statement[1].transactions[1].amount/1", "remove")
    row = {"cell.date": "2026-03-03", "cell.description": "Fee; late", "cell.amount": "-40"}
    page = lending.act("/records/bank_statement[1]", "add", **row)
    assert figures(lending.result())["pay"] == "2157"
    assert "off by 5.10" in page.text and "Fee; late" in page.text
    assert "People: Ada Sample; Bo Sample" in page.text


def test_a_refused_row_is_shown_again_as_it_was_typed(lending):
    page = lending.act("/records/bank_statement[1]", "add", **{"cell.amount": "lots"})
    form = page.form("add")
    assert page.status == 400 and form.parent.has_attr("open")
    assert form.select_one("[name='cell.amount']")["value"] == "lots"
    assert "Fill in at least one" in lending.act("/records/pay_stub", "add").text


def test_a_page_is_given_to_another_kind(lending):
    assert "part of pay stub 2" in lending.ada.get(f"{lending.path}/documents/1/pages/2").text
    lending.act("/documents/1/pages/2", "sort", value="other")
    assert figures(lending.result())["pay"] == "2000.00"
    lending.act("/documents/1/pages/2", "sort", value="pay_stub")
    assert figures(lending.result())["pay"] == "4100.00"
