import os
from contextlib import ExitStack

import pytest

from tests.offline.sitecustomize import refused
from tests.vendors import VENDORS

CLOUDS = ("ANTHROPIC_", "GOOGLE_", "GEMINI_", "AWS_", "AZURE_", "OPENAI_", "GCE_", "CLOUDSDK_")


@pytest.fixture(autouse=True)
def offline(isolated, monkeypatch, tmp_path):
    """No SDK finds the user's credentials, or looks for a cloud machine's."""
    for name in [name for name in os.environ if name.startswith(CLOUDS)]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "CLOUDSDK_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(tmp_path / "absent"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")


@pytest.fixture
def sealed(monkeypatch):
    """Fails a test that tries to reach another host, even if an SDK swallows the refusal."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    refused.clear()
    yield
    assert refused == []


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Starts a vendor's mock, and sets its variables."""
    with ExitStack() as stack:

        def start(kind):
            vendor = stack.enter_context(kind())
            identity = vendor.identity_in(tmp_path) if hasattr(vendor, "identity_in") else {}
            for name, value in (vendor.settings | identity).items():
                monkeypatch.setenv(name, value)
            return vendor

        yield start


@pytest.fixture(params=VENDORS, ids=lambda kind: kind.__name__)
def vendor(request, serve):
    return serve(request.param)
