"""Signing in and out over HTTP, and forms that outlive their session."""

import pytest
from click.testing import CliRunner

from router.accounts import Accounts, Actor, AuditLog, sessions
from router.cli import cli
from router.desk import unsent
from tests.router.accounts.signing_in import PASSWORD, audit_desk, signed_in
from tests.router.desk.people import Page, Person
from tests.serving import KEY
from threads.store.database import Database

HERE = {"sec-fetch-site": "same-origin"}
REJECTION = {"decision": "reject", "reason": "Typed with cäre."}


@pytest.fixture
def server(open_desk, tmp_path):
    for name, role in (("Ada", "reviewer"), ("Root", "admin")):
        Accounts().add(name, role, password=PASSWORD)
    return audit_desk(open_desk, tmp_path)


def is_in(person):
    return person.get("/").path == "/"


def test_a_sign_off_bears_the_account_s_name_and_is_logged(database, server):
    ada = signed_in(server, "ADA", at=server.path)
    for part in ("documents/1/pages/1", "live", "export/json"):
        ada.get(f"{server.path}/{part}")
    ada.send(ada.page, "sign-off", decision="approve", by="Root")
    assert server.cases.get(server.case).sign_off.proof == "Ada was signed in."
    entries = [entry for entry in reversed(AuditLog().read()) if entry.via == "desk"]
    assert {(entry.by, entry.address) for entry in entries} == {("Ada", "127.0.0.1")}
    assert [(entry.act, entry.detail) for entry in entries[:4]] == [
        ("signed in", "by password"),
        ("viewed", ""),
        ("viewed a document", "documents/1/pages/1"),
        ("exported", "json"),
    ]
    assert (entries[4].case_id, entries[4].act, entries[4].detail) == (
        server.case,
        "approved",
        "",
    )


def test_the_first_account_ends_the_key_at_the_desk(open_desk, tmp_path):
    server = audit_desk(open_desk, tmp_path)
    holder, stranger = Person(server), Person(server, signed_in=False)
    form = stranger.get("/")
    assert "routedesk users add" in holder.get("/admin/users").text
    Accounts().add("Ada", "viewer", password=PASSWORD)
    assert stranger.send(form, "/sign-in", key=KEY).status == 403
    assert not any(map(is_in, (holder, stranger, Person(server))))
    assert is_in(signed_in(server, "Ada"))


def test_a_session_holds_on_another_server_and_ends_on_all(database, server):
    ada = signed_in(server, "Ada", at=server.path)
    token = ada.http.cookies[f"routedesk_{ada.http.base_url.port}"]
    server.stop()
    others = [Person(server.again(), signed_in=False) for _ in range(2)]
    for other in others:
        other.http.cookies.set(f"routedesk_{other.http.base_url.port}", token)
    others[0].send(ada.page, "sign-off", decision="approve")
    assert server.cases.get(server.case).sign_off.by == "Ada"
    others[1].send(ada.page, "/sign-out")
    assert not is_in(others[0])


async def test_a_session_that_the_key_opened_lasts_as_long_as_that_key():
    database = Database()
    token = await sessions.Sessions(database, KEY).open(None, "", Actor("", "desk"), "by the key")
    assert await sessions.Sessions(database, KEY).find(token)
    assert not await sessions.Sessions(database, "another key").find(token)


def test_a_change_to_an_account_reaches_its_sessions_at_once(server):
    ada = signed_in(server, "Ada", at=server.path)
    Accounts().change("Ada", "viewer")
    assert ada.send(ada.page, "sign-off", decision="approve").status == 403
    Accounts().change("Ada", "viewer", teams=["loans"])
    assert ada.get(server.path).status == 404
    Accounts().set_password("Ada", "another password")
    assert not is_in(ada)
    ada = signed_in(server, "Ada", "another password")
    Accounts().remove("Ada")
    Accounts().add("Ada", "admin")
    assert not is_in(ada)


def test_wrong_passwords_tell_nothing_and_are_slowed(server, later):
    pages = [signed_in(server, name, "not the one").page for name in ["Nobody", *["Ada"] * 5]]
    assert {(page.status, page.text) for page in pages} == {(403, pages[0].text)}
    assert "not the one" not in pages[1].reply.text
    slowed = signed_in(server, "Ada").page
    assert (slowed.status, slowed.reply.headers["retry-after"]) == (429, "5")
    later(5)
    assert is_in(signed_in(server, "Ada"))


def test_the_place_survives_a_sign_in_and_a_wrong_password(server):
    place = "/?search=M%C3%BCller+%26+co&team=audit&page=2"
    ada = signed_in(server, "Ada", "not the one", at=place)
    page = ada.send(ada.page, "/sign-in", name="Ada", password=PASSWORD)
    assert page.reply.url.raw_path.decode() == place


@pytest.mark.parametrize("ending", ["expiry", "lost cookie", "signed out"])
def test_a_form_sent_too_late_comes_back_with_its_text(server, later, ending):
    ada = signed_in(server, "Ada", at=server.path)
    match ending:
        case "expiry":
            later(sessions.SESSION_SECONDS)
        case "lost cookie":
            ada.http.cookies.clear()
        case "signed out":
            ada.send(ada.page, "/sign-out")
    door = ada.send(ada.page, "sign-off", **REJECTION)
    assert "nothing was saved" in door.text and REJECTION["reason"] in door.text
    other = signed_in(server, "Root", at=str(door.reply.url))
    assert other.page.path == server.path and REJECTION["reason"] not in other.page.reply.text
    page = ada.send(door, "/sign-in", name="Ada", password=PASSWORD)
    assert "nothing was saved" in page.text and server.cases.get(server.case).sign_off is None
    assert page.form("sign-off").select_one("[name=reason]")["value"] == REJECTION["reason"]
    assert page.form("sign-off").select_one("[value=reject]").has_attr("checked")
    ada.send(page, "sign-off", **REJECTION)
    assert "nothing was saved" not in Page(ada.http.get(page.reply.url)).text


@pytest.mark.parametrize(
    ("text", "said"),
    [("My own wörds.", "Choose the files again"), ("x" * 10**6, "too long")],
    ids=["short", "long"],
)
def test_an_upload_sent_too_late_keeps_its_text_and_not_its_files(server, text, said):
    ada = signed_in(server, "Ada", at="/new")
    ada.http.cookies.clear()
    files = {"files": ("a.txt", b"Private." * unsent.MOST_BYTES)}
    door = ada.send(ada.page, "/new", files=files, team="audit", text=text)
    page = ada.send(door, "/sign-in", name="Ada", password=PASSWORD)
    assert (page.path, said in page.text, len(server.cases.list())) == ("/new", True, 1)
    assert (text in page.text) == (said != "too long")


def test_passwords_and_another_site_s_forms_are_not_kept(server, tmp_path):
    root = signed_in(server, "Root", at="/admin/users")
    root.http.cookies.clear()
    door = root.send(root.page, "add", user="Bo", password="never stored")
    page = root.send(door, "/sign-in", name="Root", password=PASSWORD)
    assert page.form("add").select_one("[name=user]")["value"] == "Bo"
    assert all(
        b"never stored" not in f.read_bytes() for f in tmp_path.glob("default/*.db*") if f.is_file()
    )
    stranger, foreign = Person(server, signed_in=False), {"sec-fetch-site": "cross-site"}
    door = stranger.send(root.get(server.path), "sign-off", headers=foreign, **REJECTION)
    assert REJECTION["reason"] not in door.text
    assert "set-cookie" not in door.reply.history[0].headers


@pytest.mark.parametrize("headers", [HERE, {}])
def test_two_tabs_sign_in_and_out(server, headers):
    ada = Person(server, signed_in=False)
    for door, place in [(ada.get(place), place) for place in ("/new", server.path)]:
        page = ada.send(door, "/sign-in", headers=headers, name="Ada", password=PASSWORD)
        assert (page.status, page.path) == (200, place)
    for _ in range(2):
        out = ada.send(page, "/sign-out", headers=headers)
        assert (out.status, out.path, is_in(ada)) == (200, "/sign-in", False)


def test_a_tab_from_an_earlier_session_keeps_its_text_and_can_sign_out(server):
    ada = signed_in(server, "Ada", at=server.path)
    ada.send(ada.send(ada.page, "/sign-out"), "/sign-in", name="Ada", password=PASSWORD)
    for headers, status in ((HERE, 200), ({"origin": server.url}, 200), ({}, 403)):
        page = ada.send(ada.page, "sign-off", headers=headers, **REJECTION)
        assert page.status == status
        assert "nothing was saved" in page.text.lower() and REJECTION["reason"] in page.reply.text
    assert server.cases.get(server.case).sign_off is None
    assert ada.send(ada.page, "/sign-out", headers=HERE).path == "/sign-in"


def test_an_admin_keeps_the_users_and_reads_the_log(server):
    root = signed_in(server, "Root", at="/admin/users")
    bo = {"user": "<b>Bo", "role": "viewer", "sees": "some", "password": PASSWORD}
    page = root.send(root.page, "add", **bo)
    assert (page.status, "at least one team" in page.text) == (400, True)
    page = root.send(page, "add", **bo, **{"team.audit": "on"})
    assert "<b>Bo Viewer of audit" in page.text and is_in(signed_in(server, "<b>bo"))
    root.send(page, "change", user="<b>Bo", role="reviewer", sees="all")
    assert (Accounts().user("<b>Bo").role, Accounts().user("<b>Bo").teams) == ("reviewer", None)
    assert "only admin" in root.send(page, "remove", user="Root").text
    root.send(page, "remove", user="<b>Bo")
    assert "removed a user <b>Bo" in root.get("/admin/log?by=root").text
    assert "removed a user" not in root.get("/admin/log?by=ada").text
    assert "Write it like 2026-03-04" in root.get("/admin/log/csv?since=soon").text
    assert "Root,desk,127.0.0.1,exported the log" in root.http.get("/admin/log/csv").text


def test_the_log_can_leave_out_who_only_looked(server):
    ada, root = signed_in(server, "Ada", at=server.path), signed_in(server, "Root")
    ada.send(ada.page, "sign-off", **REJECTION)
    assert "Ada viewed" in root.get("/admin/log?no_views=").text
    page = root.get("/admin/log?no_views=yes")
    exported = root.http.get(page.soup.find("a", string="Export CSV")["href"]).text
    printed = CliRunner().invoke(cli, ["users", "log", "--no-views"]).stdout
    for said in (page.text, exported, printed):
        assert "rejected" in said and "viewed" not in said


def test_a_user_keeps_their_own_password_and_tokens(server):
    ada, elsewhere = signed_in(server, "Ada", at="/account"), signed_in(server, "Ada")
    page = ada.send(ada.page, "token", label="Intake", days="30")
    assert page.soup.select_one("#secret").text not in ada.get("/account").text
    others, _ = Accounts().add_token("Root")
    assert ada.send(page, "revoke", token=others.id).status == 400
    ada.send(page, "revoke")
    assert Accounts().tokens() == [others]
    new = dict.fromkeys(("new_password", "repeated_password"), "another password")
    assert ada.send(page, "password", password="not the one", **new).status == 400
    assert "was changed" in ada.send(page, "password", password=PASSWORD, **new).text
    assert (is_in(ada), is_in(elsewhere)) == (True, False)
