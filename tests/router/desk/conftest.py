import os
import shutil
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

from router import Cases
from router.desk import Desk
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
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)
