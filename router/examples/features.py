"""Turns texts into three kinds of numbers: their meaning, their spelling and their shape."""

import re
import unicodedata
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysts.documents.embeddings import embed
from router.examples.shape import measure

Array = NDArray[np.floating]

_PASSAGES = 8
_PASSAGE_CHARACTERS = 700
_EXCERPT_CHARACTERS = 4_000
_SPELLING_BUCKETS = 2048


class Features(NamedTuple):
    """One row a text in each."""

    meaning: Array
    spelling: Array
    shape: Array


def tidy(text: str) -> str:
    """At most 32,000 characters from all over the text, with one kind of space and line end."""
    excerpt = "".join(_spread(text.strip(), _EXCERPT_CHARACTERS)).replace("’", "'")
    visible = (c for c in excerpt if unicodedata.category(c) not in ("Cf", "Cs"))
    lines = unicodedata.normalize("NFKC", "".join(visible)).splitlines()
    return re.sub(r"\n{3,}", "\n\n", "\n".join(" ".join(line.split()) for line in lines)).strip()


def describe(texts: Sequence[str]) -> Features:
    """The features of texts that have been through `tidy`."""
    passages = [_spread(" ".join(text.split()), _PASSAGE_CHARACTERS) for text in texts]
    return Features(
        unit(np.array([embed(each).mean(axis=0) for each in passages])),
        unit(np.array([_spelling("".join(each)) for each in passages])),
        np.array([measure(text) for text in texts], np.float32),
    )


def unit(rows: Array) -> Array:
    scaled: Array = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)
    return scaled


def _spread(text: str, size: int) -> list[str]:
    """The text in equal pieces of at most `size`, or evenly spaced ones where it is too long."""
    count = min(max(-(-len(text) // size), 1), _PASSAGES)
    size = min(size, -(-len(text) // count))
    starts = ((len(text) - size) * index // max(count - 1, 1) for index in range(count))
    return [text[start : start + size] for start in starts]


def _spelling(text: str) -> Array:
    """Hashed runs of characters, which tell apart the words that the embedding model lacks."""
    padded = f" {text.casefold()} "
    runs = {padded[at : at + size] for size in (2, 3, 4) for at in range(len(padded) - size + 1)}
    hashes = np.array([zlib.crc32(run.encode()) for run in runs], np.int64)
    # With random signs, runs that share a bucket by chance cancel out on average.
    signs = np.where(hashes >> 31, 1, -1)
    return np.bincount(hashes % _SPELLING_BUCKETS, signs, _SPELLING_BUCKETS).astype(np.float32)
