from contextlib import ExitStack

import pytest

from router import Router


@pytest.fixture(params=["sqlite", "postgres", "remote"])
def load(request, tmp_path, monkeypatch):
    """`Router.load`, with threads in SQLite, in PostgreSQL, and on an Assistants server."""
    database = request.getfixturevalue("postgres") if request.param == "postgres" else None
    with ExitStack() as stack:
        urls = {}

        def load(team, model, **options):
            if request.param != "remote":
                return Router.load(team, model=model, database=database, **options)
            if model not in urls:
                from tests.serving import serving

                urls[model], key = stack.enter_context(serving(model, tmp_path / "server.db"))
                monkeypatch.setenv("ROUTEDESK_API_KEY", key)
            window = model.context_window
            return Router.load(team, assistants_url=urls[model], context_window=window, **options)

        yield load
