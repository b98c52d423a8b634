"""OpenID Connect, against a provider on loopback."""

import httpx2
import pytest

from router.accounts import Accounts, AuditLog
from router.accounts.oidc import OpenIdProvider
from tests.router.accounts.provider import CLIENT, SECRET, Provider, new_key
from tests.router.accounts.signing_in import audit_desk
from tests.router.desk.people import Person
from threads.errors import InputError

ADA = {"sub": "one", "email": "ADA@example.com", "email_verified": True}


@pytest.fixture
def provider(monkeypatch):
    provider = Provider()
    for name, value in {
        "ISSUER": provider.url,
        "CLIENT_ID": CLIENT,
        "CLIENT_SECRET": SECRET,
    }.items():
        monkeypatch.setenv(f"ROUTEDESK_OIDC_{name}", value)
    yield provider
    provider.stop()


@pytest.fixture
def server(provider, open_desk, tmp_path):
    Accounts().add("ada@example.com", "reviewer")
    return audit_desk(open_desk, tmp_path)


def leave(person, door):
    """The provider's page, to which the sign-in page leads."""
    link = door.soup.select_one("a[href^='/sign-in/provider']")["href"]
    return httpx2.URL(person.http.get(link, follow_redirects=False).headers["location"])


def arrive(server, provider, claims):
    person = Person(server, signed_in=False)
    return person.get(provider.grant(leave(person, person.get("/")), **claims))


def test_a_person_signs_in_at_the_provider_and_finds_their_place_and_text(server, provider):
    ada = Person(server, signed_in=False)
    page = ada.get(provider.grant(leave(ada, ada.get(server.path)), **ADA))
    assert (page.path, AuditLog().read()[1].detail) == (server.path, "by OpenID Connect")
    ada.http.cookies.clear()
    door = ada.send(page, "sign-off", decision="reject", reason="Typed with care.")
    page = ada.get(provider.grant(leave(ada, door), **ADA))
    assert page.form("sign-off").select_one("[name=reason]")["value"] == "Typed with care."
    ada.send(page, "sign-off", decision="approve")
    assert server.cases.get(server.case).sign_off.by == "ada@example.com"


def test_two_tabs_both_come_back(server, provider):
    ada = Person(server, signed_in=False)
    tabs = {place: leave(ada, ada.get(place)) for place in ("/new", server.path)}
    assert [ada.get(provider.grant(url, **ADA)).path for url in tabs.values()] == list(tabs)


def test_only_the_verified_first_owner_of_a_known_address_gets_in(server, provider):
    assert arrive(server, provider, ADA).status == 200
    for change, said in [
        ({"email": "bo@example.com"}, "no account here"),
        ({"email_verified": False}, "not verified"),
        ({"sub": "a successor"}, "no account here"),
        ({"email": None}, "did not give your `email`"),
    ]:
        page = arrive(server, provider, ADA | change)
        assert (page.status, said in page.text) == (403, True), page.text
    denied = Person(server, signed_in=False).get("/sign-in/callback?error=access_denied&state=é")
    assert "did not let you in" in denied.text


def test_a_claim_may_be_another_and_may_come_from_the_user_info(server, provider, monkeypatch):
    monkeypatch.setenv("ROUTEDESK_OIDC_CLAIM", "upn")
    other, provider.userinfo = server.again(), {"sub": "one", "upn": "ada@example.com"}
    assert [arrive(other, provider, {"sub": sub}).status for sub in ("two", "one")] == [502, 200]


def test_an_answer_that_is_forged_or_meant_for_another_is_refused(server, provider, caplog):
    ada, other = Person(server, signed_in=False), Person(server, signed_in=False)
    other.get("/")
    assert other.get(provider.grant(leave(ada, ada.get("/")), **ADA)).status == 403
    changes = [{"nonce": "x"}, {"aud": "x"}, {"iss": "https://idp.invalid"}, {"exp": 1}]
    pages = [arrive(server, provider, ADA | change) for change in changes]
    provider.signing_key = new_key()
    pages.append(arrive(server, provider, ADA))
    assert {(page.status, "did not confirm" in page.text) for page in pages} == {(502, True)}
    assert "signed in" not in {entry.act for entry in AuditLog().read()}
    causes = [record.args[0] for record in caplog.records if record.name == "routedesk"]
    assert causes == ["invalid_claim"] * 3 + ["expired_token", "bad_signature"]


def test_a_provider_that_is_down_leaves_the_password_form(server, provider):
    provider.stop()
    page = Person(server, signed_in=False).get("/sign-in/provider")
    assert (page.status, "did not answer" in page.text) == (502, True)
    assert page.form("/sign-in").select_one("[name=password]")


@pytest.mark.parametrize(
    ("issuer", "client", "said"),
    [("http://idp.invalid", "desk", "https://"), ("https://idp.invalid", "", "CLIENT_ID")],
)
def test_a_wrong_setting_is_named_before_anything_is_sent(monkeypatch, issuer, client, said):
    monkeypatch.setenv("ROUTEDESK_OIDC_ISSUER", issuer)
    monkeypatch.setenv("ROUTEDESK_OIDC_CLIENT_ID", client)
    with pytest.raises(InputError, match=said):
        OpenIdProvider.from_environment()
