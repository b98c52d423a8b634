"""Public data lies beside the project, not in it."""

from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        pytest.skip("the public data is not in ../shared, beside this checkout")
    return path
