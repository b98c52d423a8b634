"""Where routedesk keeps things when it is not told."""

import os
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    return platformdirs.user_data_path("routedesk", appauthor=False)


def cache_folder() -> Path:
    """For what can be made again: models and classifiers."""
    chosen = os.environ.get("ROUTEDESK_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("routedesk")
