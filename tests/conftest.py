import os
import signal
import threading
import uuid
from collections import Counter
from pathlib import Path

import pytest
from tenacity import wait_none

from tests.model_server import ModelServer
from tests.offline import sitecustomize
from threads import attempts

SETTINGS = (
    "MODEL",
    "DATABASE",
    "ASSISTANTS_URL",
    "API_KEY",
    "CONTEXT_WINDOW",
    "TIMEOUT",
    "CONTACT",
    "PRICES",
    "SANDBOX",
    "WEBHOOK_URL",
    "WEBHOOK_SECRET",
    "LEASE_SECONDS",
)


def pytest_configure():
    folders = [str(Path(sitecustomize.__file__).parent), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    # A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip. `-rs` lists the places."""
    skipped = terminalreporter.stats.get("skipped", [])
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    for reason, count in reasons.most_common():
        terminalreporter.write_line(f"{count} skipped: {reason}")


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test sees the user's keys or data, or sits out a backoff."""
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OLLAMA_HOST", "BRAVE_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delenv("IMAGES_BASE_URL", raising=False)
    for name in SETTINGS:
        monkeypatch.delenv(f"ROUTEDESK_{name}", raising=False)
    monkeypatch.setenv("ROUTEDESK_DATABASE", str(tmp_path / "default" / "routedesk.db"))
    # Nor does any SDK look for a cloud machine's credentials.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setattr(attempts, "backoff", wait_none())
    yield
    # A heartbeat lasts until its database object is collected, and would go on reconnecting to a
    # dropped database, in C, while later tests change the environment that libpq reads.
    for heart in (each for each in threading.enumerate() if each.name == "routedesk-heart"):
        heart.stopped.set()
        heart.join(30)


@pytest.fixture
def postgres():
    """The URL of a new, empty PostgreSQL database."""
    server = os.environ.get("ROUTEDESK_TEST_POSTGRES")
    if not server:
        pytest.skip("ROUTEDESK_TEST_POSTGRES names no PostgreSQL server")
    import psycopg
    from sqlalchemy import make_url

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    yield make_url(server).set(database=name).render_as_string(hide_password=False)
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def model_server(monkeypatch):
    """A loopback model that is also the configured one."""
    with ModelServer() as server:
        for name, value in server.settings.items():
            monkeypatch.setenv(name, value)
        yield server
