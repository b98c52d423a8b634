import os
import shutil
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

from router import Cases, Router
from router.desk import Desk
from tests.router.desk.people import Person
from tests.router.packets import lenders, packet
from tests.serving import KEY, serving
from threads.providers.models import Models
from threads.store.database import Database

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture
def open_desk(tmp_path):
    """Starts a server. Its desk uses the default database, as `Router.load` and `Cases` do."""

    @contextmanager
    def running(model, teams, **options):
        desk = Desk(Database(), Models(model), KEY, teams, **options)
        with serving(model, os.environ["ROUTEDESK_DATABASE"], desk=desk) as (url, _):
            url = url.removesuffix("/v1")
            yield SimpleNamespace(url=url, link=url + desk.invitation(), cases=Cases())

    with ExitStack() as servers:

        def start(model, *teams, **options):
            stack = servers.enter_context(ExitStack())
            server = stack.enter_context(running(model, teams, **options))
            server.stop = stack.close
            return server

        yield start


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def new_page(browser):
    """Afterwards, no page may have had a script error or a breach of its security policy."""
    contexts, faults = [], []

    def new_page(**options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said))
        return page

    yield new_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def lending(open_desk, tmp_path):
    """A server with no model, and a case of two stubs, a statement and a letter."""
    server = open_desk("none", team := lenders(tmp_path), "poetry")
    server.case = Router.load(team, model="none").analyze(packet()).case_id
    server.ada, server.path = Person(server), f"/cases/{server.case}"

    def act(end, act, **typed):
        page = server.ada.get(server.path + end)
        return server.ada.send(page, act, by="Ada", reason="Seen on paper.", **typed)

    server.act, server.result = act, lambda: server.cases.get(server.case)
    return server
