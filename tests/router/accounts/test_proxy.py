"""Two servers behind one TLS proxy, in Chromium."""

import http.client
import itertools
import ssl
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme
from playwright.sync_api import expect

from router.accounts import Accounts, AuditLog
from tests.router.accounts.signing_in import PASSWORD, audit_desk

VISITOR = "192.0.2.7"


class Proxy(BaseHTTPRequestHandler):
    """Sends each request to the next server, with the headers that the docs ask for."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {**self.headers, "X-Forwarded-Proto": "https", "X-Forwarded-For": VISITOR}
        with closing(http.client.HTTPConnection(next(self.server.behind))) as onward:
            onward.request(self.command, self.path, body, headers)
            reply = onward.getresponse()
            self.send_response_only(reply.status)
            for header in reply.getheaders():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(reply.read())

    do_GET = do_POST = relay


@pytest.fixture
def front(open_desk, tmp_path):
    Accounts().add("Ada", "reviewer", password=PASSWORD)
    server, tls = audit_desk(open_desk, tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.socket = tls.wrap_socket(
            proxy.socket, server_side=True, do_handshake_on_connect=False
        )
        proxy.behind = itertools.cycle(
            [s.url.removeprefix("http://") for s in (server, server.again())]
        )
        proxy.handle_error = lambda *_: None  # Chromium drops the connections that it opened ahead.
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        server.url = f"https://127.0.0.1:{proxy.server_port}"
        yield server
        proxy.shutdown()


def sign_in(page):
    page.get_by_label("Name").fill("Ada")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def test_the_cookie_is_secure_and_two_tabs_share_it(front, browser):
    with browser.new_context(ignore_https_errors=True) as context:
        tabs = {place: context.new_page() for place in ("/?search=invoice", "/account")}
        for place, tab in tabs.items():
            tab.goto(front.url + place)
        for place, tab in tabs.items():
            sign_in(tab)
            assert tab.url == front.url + place
        flags = {(each["secure"], each["httpOnly"], each["sameSite"]) for each in context.cookies()}
        assert flags == {(True, True, "Lax")}
        assert (AuditLog().read()[0].act, AuditLog().read()[0].address) == ("signed in", VISITOR)

        queue, account = tabs.values()
        account.get_by_text("Make a token").click()
        account.get_by_label("What it is for").fill("Typed with care")
        queue.get_by_role("button", name="Sign out").click()
        queue.wait_for_url("**/sign-in")
        account.get_by_role("button", name="Make the token").click()
        expect(account.get_by_role("alert")).to_contain_text("nothing was saved")
        sign_in(account)
        expect(account.get_by_label("What it is for")).to_have_value("Typed with care")
        assert Accounts().tokens() == []

        sign_in(queue)
        for tab in (account, queue):
            tab.get_by_role("button", name="Sign out").click()
            tab.wait_for_url("**/sign-in")
