import pytest


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, monkeypatch):
    """Each kind in turn, as the default one, for this process and those that it starts."""
    if request.param == "postgres":
        monkeypatch.setenv("ROUTEDESK_DATABASE", request.getfixturevalue("postgres"))
