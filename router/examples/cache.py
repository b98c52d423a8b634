"""Keeps fitted models on disk, by content. Losing one costs only the time to fit it again."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from analysts.documents.embeddings import MODEL
from router.examples.ridge import Ridge
from threads.drafts import draft_of
from threads.folders import cache_folder

_KEPT_MODELS = 64


def cached(content: object, fit: Callable[[], Ridge]) -> Ridge:
    """The model stored for this JSON content, or else the one that `fit` makes."""
    path = cache_folder() / "examples" / f"{_key(content)}.npz"
    # A damaged archive fails its checksum, or raises one of many errors before that.
    with suppress(Exception), path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return Ridge(**arrays)
    model = fit()
    with suppress(OSError):
        _store(model, path)
    return model


def _key(content: object) -> str:
    """Covers this package's source too, so that no other version's model is ever read."""
    digest = hashlib.sha256(json.dumps([MODEL, content]).encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()


def _store(model: Ridge, path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with draft_of(path) as draft:
        with draft.open("wb") as file:
            np.savez(file, **model._asdict())
        draft.replace(path)
    stored = sorted(path.parent.glob("*.npz"), key=lambda each: each.stat().st_mtime)
    for old in stored[:-_KEPT_MODELS]:
        old.unlink()
