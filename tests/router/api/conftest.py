import os
from contextlib import ExitStack

import httpx2
import pytest

from router.api import CasesApi
from router.desk import Desk
from tests.router.api.peers import Receiver, client
from tests.router.packets import lenders
from tests.serving import KEY, serving
from threads.providers.models import Models
from threads.store.database import Database


@pytest.fixture(params=["sqlite", "postgres"])
def either(request, monkeypatch):
    """Makes each kind of database in turn the default one."""
    if request.param == "postgres":
        monkeypatch.setenv("ROUTEDESK_DATABASE", request.getfixturevalue("postgres"))


@pytest.fixture
def serve(tmp_path):
    """Starts a server on the default database, and gives a client of its `/api`."""
    with ExitStack() as stack:

        def start(model="none", *teams, webhook=None, **options) -> httpx2.Client:
            desk = Desk(Database(), Models(model), KEY, teams or [lenders(tmp_path)])
            cases = CasesApi(Database(), KEY, desk, webhook)
            address = os.environ["ROUTEDESK_DATABASE"]
            served = serving(model, address, desk=desk, cases=cases, **options)
            url, _ = stack.enter_context(served)
            return stack.enter_context(client(url, KEY))

        yield start


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
