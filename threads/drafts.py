"""Writes a file so that it appears whole or not at all."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A place to write before renaming to `path`. A draft that is not renamed is removed.

    It is hidden, so that one left by a killed process is never taken for input.
    """
    draft = path.with_name(f".routedesk-{secrets.token_hex(8)}")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)
