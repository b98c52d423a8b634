import warnings
from contextlib import ExitStack

import pytest

from tests.router.server.serving import served
from threads.testing import ScriptedModel


@pytest.fixture(autouse=True)
def _without_the_sdks_deprecation_notices():
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "deprecated|The Assistants API", DeprecationWarning)
        yield


@pytest.fixture
def serve(tmp_path):
    """Starts a server whose model speaks these lines. All in one test share a database."""
    with ExitStack() as stack:

        def start(*lines, model=None, **options):
            model = model or ScriptedModel(*lines)
            return stack.enter_context(served(tmp_path / "server.db", model, **options))

        yield start
