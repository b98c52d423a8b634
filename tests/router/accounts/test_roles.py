"""Every route against every role. The routes come from the application, so none can be missed.

What each should demand is worked out here from its method and path, and not read from its row.
"""

import re
from types import SimpleNamespace

import pytest
from starlette.routing import Router as RouteTable

from router import Router
from router.accounts import Accounts, AuditLog
from router.api import CasesApi
from router.desk import Desk
from router.server.app import create_app
from tests.router.accounts.signing_in import PASSWORD, signed_in
from tests.router.desk.people import Person
from tests.router.packets import lenders, packet
from tests.serving import KEY, serving
from threads.providers.models import Models
from threads.store.database import Database

RANKS = {"stranger": 0, "key": 0, "viewer": 1, "reviewer": 2, "admin": 3, "outsider": 2}
"""The key's holder is a stranger once there are accounts. The outsider reviews another team."""
OPEN = re.compile(r"/healthz|/static/.*|/sign-in.*|/sign-out")
NAME = "Zzyzx"


def routes(apps):
    for app, below in zip(apps, ("", "", "/api"), strict=True):
        (table,) = (each for each in vars(app).values() if isinstance(each, RouteTable))
        for route in table.routes:
            path = route.path if route.path.startswith(below) else below + route.path
            yield from ((method, path) for method in sorted(route.methods - {"HEAD"}))


def least(method, path):
    if OPEN.fullmatch(path):
        return "stranger"
    if "{anything" in path or path == "/account":
        return "viewer"
    if path.startswith("/admin") or method == "DELETE":
        return "admin"
    takes_files = path.startswith(("/new", "/uploads")) or path.endswith("/add")
    return "reviewer" if method != "GET" or takes_files else "viewer"


@pytest.fixture
def server(tmp_path):
    router = Router.load(team := lenders(tmp_path), model="none")
    database, models = Database(), Models("none")
    desk = Desk(database, models, KEY, [team, "claims"])
    api = CasesApi(database, KEY, desk)
    server = SimpleNamespace(
        apps=(create_app(database, models, KEY), desk, api), cases=router.cases
    )
    server.result = result = router.analyze(packet(), name=NAME)
    server.values = {
        "case": result.case_id,
        "thread": result.main_thread_id,
        "record": result.records[0].name,
        "finding": f"{result.records[0].name}.gross_pay",
        "figure": result.figures[0].name,
        "action": "rename",
        "format": "json",
    }
    with serving("none", database.address, desk=desk, cases=api) as (url, _):
        server.url = url.removesuffix("/v1")
        server.link = server.url + desk.invitation()
        yield server


def asker(server, who):
    """Sends both the cookie and the token of this role, each of which is for its own routes."""
    if who in ("stranger", "key"):
        Accounts().add("Someone", "admin")
        person, secret = Person(server, signed_in=who == "key"), KEY if who == "key" else "x"
    else:
        role, teams = ("reviewer", ["claims"]) if who == "outsider" else (who, None)
        Accounts().add(who, role, teams=teams, password=PASSWORD)
        person, secret = signed_in(server, who), Accounts().add_token(who)[1]
    csrf = person.get("/").soup.select_one("[name=csrf]")["value"]

    def ask(method, path, **form):
        address = re.sub(r"{(\w+).*?}", lambda name: server.values.get(name[1], "1"), path)
        body = (
            {"json": form} if path.startswith(("/api", "/v1")) else {"data": {"csrf": csrf, **form}}
        )
        return person.http.request(
            method,
            address,
            headers={"authorization": f"Bearer {secret}"},
            follow_redirects=False,
            **(body if method != "GET" else {}),
        )

    return ask


def verdict(reply):
    to_sign_in = reply.headers.get("location", "").startswith("/sign-in")
    if reply.status_code == 401 or to_sign_in:
        return "unknown"
    if reply.status_code == 403:
        return "forbidden"
    assert reply.status_code < 500, reply.text
    return "hidden" if reply.status_code == 404 and "No case found" in reply.text else "admitted"


def due(who, method, path):
    if path.startswith("/v1"):
        return "admitted" if who == "key" else "unknown"
    if not RANKS[who]:
        return "unknown"
    is_hidden = who == "outsider" and "{case}" in path
    if RANKS[who] < RANKS[least(method, path)]:
        return "forbidden"
    return "hidden" if is_hidden else "admitted"


@pytest.mark.parametrize("who", RANKS)
def test_each_route_admits_only_those_whom_it_should(server, who):
    ask, table = asker(server, who), list(routes(server.apps))
    assert {path.split("/")[1] for _, path in table} >= {"v1", "api", "cases", "admin", "healthz"}
    got, wanted = {}, {}
    # Deleting comes last, so that the other routes still have their case.
    for method, path in sorted(table, key=lambda route: route[0] == "DELETE"):
        if OPEN.fullmatch(path):
            if method == "GET" and not RANKS[who]:
                assert NAME not in ask(method, path).text
            continue
        reply = ask(method, path)
        got[method, path], wanted[method, path] = verdict(reply), due(who, method, path)
        if who in ("stranger", "key", "outsider"):
            assert NAME not in reply.text, path
            assert "{case}" in path or server.result.case_id not in reply.text, path
    assert got == wanted


def test_another_team_s_cases_are_in_no_list_and_cannot_be_started(server):
    team = server.result.team
    for who, is_seen in (("outsider", False), ("reviewer", True)):
        ask = asker(server, who)
        for path in (f"/?view=all&teams={team}", f"/?search={NAME.lower()}", "/api/cases"):
            assert (server.result.case_id in ask("GET", path).text) == is_seen, path
        for path in ("/new", "/summary", "/api/teams"):
            assert (team in ask("GET", path).text.lower()) == is_seen, path
        for path in ("/new", "/api/cases"):
            assert (ask("POST", path, team=team, text="Hello.").status_code < 400) == is_seen, path


def test_a_token_acts_under_its_account_s_name(server):
    ask = asker(server, "reviewer")
    ask("POST", "/api/cases/{case}/sign-off", decision="rejected", by="Someone else", reason="No.")
    assert server.cases.get(server.result.case_id).sign_off.by == "reviewer"
    entry = AuditLog().read()[0]
    assert (entry.by, entry.via, entry.case_id) == ("reviewer", "api", server.result.case_id)
