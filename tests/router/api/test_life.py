"""A case's later life over HTTP: late documents, waivers, policy, questions and deletion."""

import gzip
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from router import Cases
from router.webhooks import Webhook
from tests.router.api.peers import KIM, SECRET, client, figures, parts, refusal, submit
from tests.router.packets import lenders, stub
from tests.router.server.serving import KEY, process
from tests.teams import POEM, write_team
from threads.testing import ScriptedModel

APPROVE = {"decision": "approved", "by": "Kim"}
RELEASED = Path(__file__).parents[2] / "release" / "database.sql.gz"


def add(api, files, case="loan-1", wait=60, **form):
    return api.post(f"/cases/{case}/documents?wait={wait}", files=parts(files), data=form)


def test_a_late_document_says_what_changed_and_its_repeat_changes_nothing(either, serve):
    api = serve()
    first = submit(api).json()
    api.post("/cases/loan-1/sign-off", json=APPROVE)
    added = add(api, {"late.txt": stub(27, "2,100.00")}, by="Kim")
    assert figures(added)["pay"] == "4100.00" and added.json()["sign_off"] is None
    assert "pay" in [change["name"] for change in added.json()["changes"]]
    again = add(api, {"late.txt": stub(27, "2,100.00")}).json()
    assert (again["revision"], again["changes"]) == (added.json()["revision"], [])
    replaced = add(api, {"new.txt": stub(27, "2,200.00")}, replaces="late.txt")
    assert figures(replaced)["pay"] == "4200.00"
    assert figures(api.get(f"/cases/loan-1?revision={first['revision']}"))["pay"] == "2000.00"
    assert add(api, {"bad.pdf": "%PDF-1.7"}).status_code == 400
    assert api.get("/cases/loan-1").json()["revision"] == replaced.json()["revision"]


def test_documents_that_come_at_once_are_all_added(either, serve):
    apis = serve(), serve()
    submit(apis[0])
    with ThreadPoolExecutor(4) as pool:
        sent = pool.map(lambda n: add(apis[n % 2], {f"{n}.txt": stub(n, "100.00")}), range(20, 24))
        assert [reply.status_code for reply in sent] == [200] * 4
    assert figures(apis[0].get("/cases/loan-1"))["pay"] == "2400.00"


def test_a_check_is_waived_and_a_case_reopened_and_deleted(serve):
    api = serve()
    submit(api, files={"stub.txt": stub(13, "900.00")})
    waived = api.post("/cases/loan-1/waivers", json={"check": "is_paid"} | KIM).json()
    assert [c["waiver"]["by"] for c in waived["checks"] if c["name"] == "is_paid"] == ["Kim"]
    assert api.post("/cases/loan-1/sign-off", json=APPROVE).json()["status"] == "completed"
    assert refusal(api.post("/cases/loan-1/sign-off", json=APPROVE)) == (409, "conflict")
    assert api.post("/cases/loan-1/reopen", json=KIM).json()["status"] == "needs_review"
    assert api.delete("/cases/loan-1", params=KIM).json() == {"case_id": waived["case_id"]}
    assert api.get("/cases/loan-1").status_code == 404 and Cases().deletions()[0].by == "Kim"


def test_a_changed_team_is_told_of_and_applied_by_a_recheck(serve, tmp_path):
    first = submit(serve()).json()
    lead = (team := lenders(tmp_path)) / "lead.md"
    lead.write_text(lead.read_text().replace("pay >= 1000", "pay >= 3000"))
    api = serve("none", team)
    assert any("recheck" in flag for flag in submit(api).json()["flags"])
    tried = api.post("/cases/loan-1/recheck", json={"dry_run": True}).json()
    assert tried["status"] == "needs_review" and api.get("/cases/loan-1").json() == first
    assert api.post("/cases/loan-1/recheck").json()["grounds"] == tried["grounds"] != []


def test_a_question_changes_nothing_and_sends_no_notice(serve, receiver, tmp_path):
    team = write_team(tmp_path / "solo", ann="")
    api = serve(ScriptedModel("Fine.", "Its frog."), team, webhook=Webhook(receiver.url, SECRET))
    before = submit(api, "k", {"poem.txt": POEM}, "solo").json()
    assert api.post("/cases/k/questions", json={"message": "Why?"}).json()["answer"] == "Its frog."
    after = api.get("/cases/k").json()
    assert (after["answer"], after["revision"]) == ("Fine.", before["revision"])
    api.delete("/cases/k")
    assert receiver.statuses(3) == ["running", "completed", "deleted"]


def test_a_running_case_is_cancelled_and_resumed(serve, model_server, receiver, tmp_path):
    model_server.hold_at = 1
    team = write_team(tmp_path / "solo", ann="")
    api = serve("chat:test", team, webhook=Webhook(receiver.url, SECRET))
    submit(api, "k", {"poem.txt": POEM}, "solo", wait=0)
    assert model_server.holding.wait(120)
    busy = add(api, {"more.txt": "More."}, "k", wait=0)
    assert refusal(busy) == (409, "case_busy") and busy.headers["retry-after"]
    assert api.post("/cases/k/cancel", json=KIM).json()["status"] == "cancelled"
    assert api.post("/cases/k/resume?wait=60").json()["status"] == "completed"
    assert receiver.statuses(4) == ["running", "cancelled", "running", "completed"]


def test_a_document_that_was_accepted_survives_a_kill(model_server, tmp_path):
    options = ["--team", str(write_team(tmp_path / "solo", ann=""))]
    database, model_server.hold_at = os.environ["ROUTEDESK_DATABASE"], 2
    with process(database, *options, **model_server.settings) as up, client(up.url, KEY) as api:
        submit(api, "k", {"poem.txt": POEM}, "solo")
        assert add(api, {"late.txt": "A heron."}, "k", wait=0).status_code == 202
        assert model_server.holding.wait(120)
        up.process.kill()
    with process(database, *options, **model_server.settings) as up, client(up.url, KEY) as api:
        result = api.get("/cases/k?wait=60").json()
    assert (result["status"], len(result["documents"])) == ("completed", 2)
    assert "A heron." in str(model_server.requests[2])


def test_a_case_that_the_release_stored_is_worked_on(
    serve, receiver, model_server, monkeypatch, tmp_path
):
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript(gzip.decompress(RELEASED.read_bytes()).decode())
    monkeypatch.setenv("ROUTEDESK_DATABASE", str(tmp_path / "old.db"))
    api, case = serve("chat:test", "loans", webhook=Webhook(receiver.url, SECRET)), "loans-waiting"
    assert api.get("/cases").json()["total"] == 6
    assert api.get(f"/cases/{case}").json()["usage"]["cost"] is None
    api.post(f"/cases/{case}/corrections", json={"values": {"income_total": "7,450"}} | KIM)
    assert api.post(f"/cases/{case}/sign-off", json=APPROVE).json()["status"] == "completed"
    added = add(api, {"note.txt": "The borrower has moved."}, case).json()
    assert added["status"] == "needs_review" and added["documents"][-1]["name"] == "note.txt"
    assert receiver.statuses(3) == ["completed", "running", "needs_review"]
