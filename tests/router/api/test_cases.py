"""Cases over HTTP."""

import asyncio
import base64
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
from openapi_spec_validator import validate

from router import Cases, Router
from router.accounts import Accounts, AuditLog
from router.api import background
from router.api.routes import api as operations
from tests.router.api.peers import FILES, KIM, figures, parts, refusal, submit
from tests.router.packets import lenders, packet, stub
from tests.teams import POEM, outputs, write_team
from threads.errors import ServiceError
from threads.testing import ScriptedModel, call

GROSS = "pay_stub[1].gross_pay"


@pytest.fixture
def held(tmp_path):
    """A model that answers once `go` is set, and a team for it."""
    go = threading.Event()

    async def answer(request):
        while not go.is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        return "Fine."

    yield go, ScriptedModel(answer), write_team(tmp_path / "solo", ann="")
    go.set()


def test_a_case_is_submitted_read_corrected_and_signed(either, serve):
    api = serve()
    made = submit(api)
    assert figures(made) == {"pay": "2000.00", "funds": "9454.90"}
    assert made.headers["location"] == f"/api/cases/{made.json()['case_id']}"
    assert api.get("/cases/loan-1").json() == made.json()
    corrected = api.post("/cases/loan-1/corrections", json={"values": {GROSS: "2,500"}} | KIM)
    assert figures(corrected)["pay"] == "2500" and corrected.json()["status"] == "needs_review"
    decision = {"decision": "approved", "by": "Kim", "revision": corrected.json()["revision"]}
    signed = api.post("/cases/loan-1/sign-off", json=decision).json()
    assert (signed["status"], signed["sign_off"]["by"]) == ("completed", "Kim")
    assert Cases().get("loan-1").model_dump(mode="json") == signed
    listed = api.get("/cases", params={"status": "completed", "team": "lenders"}).json()
    assert [(each["key"], each["decision"]) for each in listed["cases"]] == [("loan-1", "approved")]


def test_json_and_a_form_make_the_same_case(serve):
    api = serve()
    files = [
        {"name": f"../../{name}", "content": base64.encodebytes(text.encode()).decode()}
        for name, text in FILES.items()
    ]
    body, key = {"team": "lenders", "files": files}, {"idempotency-key": "loan-1"}
    as_json = api.post("/cases?wait=60", json=body, headers=key)
    assert as_json.json() == submit(api).json()
    assert [each["name"] for each in as_json.json()["documents"]] == list(FILES)


def test_a_repeat_is_harmless_while_the_case_runs_and_after(either, serve, held):
    go, model, team = held
    api, poem = serve(model, team), {"poem.txt": POEM}
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: submit(api, "k", poem, "solo", wait=0), range(6)))
    assert {(r.status_code, r.json()["status"]) for r in replies} == {(202, "running")}
    assert refusal(submit(api, "k", {"poem.txt": "Another."}, "solo")) == (409, "conflict")
    go.set()
    done = api.get("/cases/k?wait=60").json()
    assert (done["status"], done["answer"]) == ("completed", "Fine.")
    assert submit(api, "k", poem, "solo").json() == done
    assert {r.json()["case_id"] for r in replies} == {done["case_id"]}
    assert len(model.requests) == len(Cases().list()) == 1


def test_programs_that_act_at_once_lose_nothing(either, serve):
    api, other = serve(), serve()
    stubs = {f"{day}.txt": stub(day, "1,000.00") for day in range(10, 14)}
    revision = submit(api, files=stubs).json()["revision"]

    def correct(number, **more):
        values = {f"pay_stub[{number}].gross_pay": "2000"}
        body = {"values": values} | KIM | more
        return (api, other)[number % 2].post("/cases/loan-1/corrections", json=body).status_code

    with ThreadPoolExecutor(4) as pool:
        guarded = list(pool.map(lambda number: correct(number, revision=revision), range(1, 5)))
        assert sorted(guarded) == [200, 409, 409, 409]
        assert list(pool.map(correct, range(1, 5))) == [200] * 4
    assert figures(api.get("/cases/loan-1"))["pay"] == "8000"


def test_a_waiting_case_is_answered(serve, tmp_path):
    model = ScriptedModel(call("ask_user", question="Which pond?"), lambda r: outputs(r)[0])
    api = serve(model, write_team(tmp_path / "solo", ann="tools: [ask_user]"))
    waiting = submit(api, "k", {"poem.txt": POEM}, "solo").json()
    assert waiting["questions"][0]["text"] == "Which pond?"
    done = api.post("/cases/k/answers?wait=60", json={"answer": "The old one.", "by": "Kim"})
    assert done.json()["answer"] == "The old one."


def test_a_failed_case_is_resumed(serve, tmp_path):
    api = serve(
        ScriptedModel(ServiceError("It is down."), "Fine."), write_team(tmp_path / "solo", ann="")
    )
    assert submit(api, "k", {"poem.txt": POEM}, "solo").json()["status"] == "failed"
    assert api.post("/cases/k/resume?wait=60").json()["status"] == "completed"


def test_past_its_limit_the_server_asks_for_patience(serve, held, monkeypatch):
    monkeypatch.setattr(background, "MOST_AT_ONCE", 1)
    go, model, team = held
    api, poem = serve(model, team), {"poem.txt": POEM}
    assert submit(api, "a", poem, "solo", wait=0).status_code == 202
    refused = submit(api, "b", poem, "solo")
    assert refusal(refused) == (429, "too_many_cases") and refused.headers["retry-after"]
    go.set()
    api.get("/cases/a?wait=60")
    assert submit(api, "b", poem, "solo").status_code == 200


def test_bad_input_is_refused_with_its_cause_and_changes_nothing(serve, tmp_path):
    api = serve(max_body=100_000, max_upload=200_000)
    before = submit(api).json()
    team, correct, sign = {"team": "lenders"}, "/cases/loan-1/corrections", "/cases/loan-1/sign-off"
    faults = [
        ("/cases", {"content": b"{"}, 400, "JSON"),
        ("/cases", {"content": b"[" * 5000}, 400, "nested"),
        ("/cases", {"json": []}, 400, "object"),
        ("/cases", {"json": {"text": "x"}}, 400, "team"),
        ("/cases", {"json": team}, 400, "nothing to work on"),
        ("/cases", {"json": {"team": str(tmp_path / "lenders"), "text": "x"}}, 400, "Choose one"),
        ("/cases", {"json": team | {"files": [str(tmp_path)]}}, 400, "files[0]"),
        ("/cases", {"json": team | {"files": [{"name": "a", "content": "?"}]}}, 400, "base64"),
        ("/cases", {"json": team | {"text": "x", "webhook": "x"}}, 400, "Unknown parameter"),
        ("/cases", {"json": team | {"text": "x", "key": "a\0"}}, 400, "printable"),
        (
            "/cases",
            {"json": team | {"key": "a"}, "headers": {"idempotency-key": "b"}},
            400,
            "differ",
        ),
        ("/cases?wait=999", {"json": team | {"text": "x"}}, 400, "wait"),
        ("/cases", {"json": team | {"text": "x" * 100_001}}, 413, "larger"),
        ("/cases", {"data": team, "files": parts({"a.txt": "x" * 200_001})}, 413, "larger"),
        ("/cases", {"data": team, "files": parts({"a.pdf": "%PDF-1.7"})}, 400, "a.pdf"),
        ("/cases", {"data": team, "files": parts({"a.txt": ""})}, 400, "empty"),
        ("/cases", {"data": team, "files": [("file", ("a.txt", b"x"))]}, 400, "named `files`"),
        ("/cases", {"content": b"x", "headers": {"content-type": "multipart/form-data"}}, 400, ""),
        (correct, {"json": {"values": {GROSS: "9", "nothing": "1"}} | KIM}, 400, "nothing"),
        (correct, {"json": {"values": {GROSS: "lots"}} | KIM}, 400, "lots"),
        (correct, {"json": {"values": {GROSS: 9.5}} | KIM}, 400, "string"),
        (correct, {"json": {"values": {GROSS: "9"}, "reason": "x"}}, 400, "`by`"),
        (correct, {"json": {"values": {GROSS: "9"}, "revision": 1} | KIM}, 409, "changed"),
        (correct, {"files": parts(FILES)}, 415, "JSON"),
        (sign, {"json": {"decision": "maybe", "by": "Kim"}}, 400, "approved"),
        (sign, {"json": {"decision": "rejected", "by": "Kim"}}, 400, "reason"),
        ("/cases/other/sign-off", {"json": {}}, 404, "other"),
        ("/cases/a%00/sign-off", {"json": {}}, 404, "No case"),
        (f"/cases/{before['case_id'][:12]}/sign-off", {"json": {}}, 404, "No case"),
        ("/nothing", {}, 404, "openapi.json"),
    ]
    for path, sent, status, words in faults:
        reply = api.post(path, **sent)
        assert reply.status_code == status and words in reply.json()["error"]["message"], reply.text
    assert api.get("/cases/loan-1").json() == before and len(Cases().list()) == 1


def test_no_odd_value_is_a_fault_of_the_server(either, serve):
    api, dice = serve(), random.Random(16)
    submit(api)
    odd = [None, True, -1, 2**70, 1.5, "", " ", "\0", "é" * 3000, "approved", "lenders", [], {}]
    odd += [{GROSS: "\0"}, {"\0": "1"}, [{"name": "\0", "content": "AA=="}], "funds_within_limit"]
    for operation in (each for each in operations.declared if each.method != "DELETE"):
        fields = operation.body.model_fields if operation.body else {}
        for _ in range(12):
            body = {name: dice.choice(odd) for name in fields if dice.random() < 0.3}
            body = {name: value for name, value in KIM.items() if name in fields} | body
            names = [name for name in operation.query.model_fields if name != "wait"]
            query = {name: str(dice.choice(odd)) for name in names if dice.random() < 0.4}
            path = operation.path.removeprefix("/api").format(case="loan-1")
            reply = api.request(operation.method, path, json=body, params=query)
            assert reply.status_code < 500, (path, body, query)


def test_every_address_demands_the_key(serve):
    api = serve()
    addresses = [(each.method, each.path.removeprefix("/api")) for each in operations.declared]
    for method, path in [*addresses, ("GET", "/openapi.json"), ("GET", "/nothing")]:
        for given in ("", "Bearer wrong", "Basic test-key-8086"):
            reply = api.request(method, path, headers={"authorization": given})
            assert refusal(reply) == (401, "invalid_api_key")


def test_a_token_has_its_user_s_name_role_and_teams(serve, tmp_path):
    api = serve("none", lenders(tmp_path), "loans")
    case = submit(api).json()["case_id"]
    accounts, tokens = Accounts(), {}
    users = [
        ("Vi", "viewer", None),
        ("Rae", "reviewer", ["lenders"]),
        ("Lo", "reviewer", ["loans"]),
    ]
    for name, role, teams in users:
        accounts.add(name, role, teams=teams)
        tokens[name] = {"authorization": f"Bearer {accounts.add_token(name, 'test')[1]}"}
    assert api.get("/cases").status_code == 401
    for each in operations.declared:
        path = each.path.removeprefix("/api").format(case=case)
        as_viewer = api.request(each.method, path, headers=tokens["Vi"])
        read = 400 if path.endswith("/file") else 200  # A file must be named.
        assert as_viewer.status_code == (read if each.method == "GET" else 403)
        if case in path and each.role != "admin":
            assert api.request(each.method, path, headers=tokens["Lo"]).status_code == 404
    assert api.get("/cases", headers=tokens["Lo"]).json()["total"] == 0
    assert [t["name"] for t in api.get("/teams", headers=tokens["Lo"]).json()["teams"]] == ["loans"]
    assert submit(api, headers=tokens["Lo"]).status_code == 400
    decision = {"decision": "approved", "by": "Somebody else"}
    signed = api.post(f"/cases/{case}/sign-off", json=decision, headers=tokens["Rae"])
    assert signed.json()["sign_off"]["by"] == "Rae"
    last = AuditLog().read()[0]
    assert (last.by, last.via, last.act, last.case_id) == ("Rae", "api", "approved", case)
    assert signed.json()["sign_off"]["known_by"] == "token"


def test_the_log_tells_what_was_done_and_what_was_refused(serve, tmp_path):
    api, accounts = serve("none", lenders(tmp_path), "loans"), Accounts()
    result = Router.load(lenders(tmp_path), model="none").analyze(
        packet(stub(13, "9.00")), case="k"
    )
    thread = f"{str(api.base_url).removesuffix('api/')}v1/threads/{result.main_thread_id}"
    assert api.get(f"{thread}/messages").status_code == 200
    users = {"Vi": ("viewer", None), "Rae": ("reviewer", None), "Lo": ("reviewer", ["loans"])}
    for name, (role, teams) in users.items():
        accounts.add(name, role, teams=teams)
    assert {api.get(thread + part).status_code for part in ("", "/messages", "/runs")} == {404}

    def post(name, path, **body):
        token = accounts.add_token(name, "test")[1]
        return api.post(path, json=body, headers={"authorization": f"Bearer {token}"})

    post("Vi", "/cases/k/sign-off", decision="approved")
    post("Lo", "/cases/k/sign-off", decision="approved")
    post("Lo", "/cases", team="lenders", text="Hello.")
    taken = post("Lo", "/cases", team="loans", text="Hello.", key="k")
    assert taken.status_code == 409 and result.case_id not in taken.text
    for withdraw in (False, True, True):
        post("Rae", "/cases/k/waivers", check="is_paid", reason="Why not.", withdraw=withdraw)
    post("Rae", "/cases/k/sign-off", decision="rejected", reason="No.")
    new = post("Rae", "/cases", team="lenders", text="Hello.").json()["case_id"]
    assert [(e.by, e.act, e.case_id) for e in AuditLog().read()[::-1] if e.via == "api"] == [
        ("Vi", "was refused", result.case_id),
        ("Lo", "was refused", result.case_id),
        ("Lo", "was refused", ""),
        ("Rae", "waived a check", result.case_id),
        ("Rae", "withdrew a waiver", result.case_id),
        ("Rae", "rejected", result.case_id),
        ("Rae", "started a case", new),
    ]


def test_the_openapi_document_is_valid_and_true(serve):
    api = serve()
    validate(document := api.get("/openapi.json").json())
    replies = {
        ("/api/cases", "post"): submit(api),
        ("/api/cases", "get"): api.get("/cases"),
        ("/api/teams", "get"): api.get("/teams"),
        ("/api/cases/{case}", "get"): api.get("/cases/other"),
        ("/api/cases/{case}/corrections", "post"): api.post(
            "/cases/loan-1/corrections", json={"values": {GROSS: "9"}} | KIM
        ),
    }
    for (path, method), reply in replies.items():
        described = document["paths"][path][method]["responses"][str(reply.status_code)]
        schema = described["content"]["application/json"]["schema"]
        jsonschema.validate(reply.json(), schema | {"components": document["components"]})
    assert set(document["components"]["schemas"]["Result"]["properties"]) == set(submit(api).json())
