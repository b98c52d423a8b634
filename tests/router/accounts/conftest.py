import os
import time
from types import SimpleNamespace

import argon2
import pytest

from router.accounts import Accounts
from tests.router.desk.conftest import browser, open_desk  # noqa: F401
from threads import records


@pytest.fixture(autouse=True)
def cheap_hashes(monkeypatch, request):
    """Argon2 still, with less work for it to do."""
    if "real_cost" not in request.node.name:
        real = argon2.PasswordHasher
        monkeypatch.setattr(argon2, "PasswordHasher", lambda: real(1, 8, 1))


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, monkeypatch):
    """The default database, of either kind."""
    if request.param == "postgres":
        monkeypatch.setenv("ROUTEDESK_DATABASE", request.getfixturevalue("postgres"))
    return os.environ["ROUTEDESK_DATABASE"]


@pytest.fixture
def accounts(database):
    return Accounts(database)


@pytest.fixture
def later(monkeypatch):
    """Stops the clock of stored times, and then moves it on by so many seconds."""
    at = [time.time()]
    monkeypatch.setattr(records, "time", SimpleNamespace(time=lambda: at[0]))

    def move(seconds):
        at[0] += seconds

    return move
