"""Turns texts into three kinds of numbers: their meaning, their spelling and their shape."""

import math
import re
import unicodedata
import zlib
from collections.abc import Iterable, Sequence
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysts.documents.embeddings import embed

Array = NDArray[np.floating]

_PASSAGES = 8
_PASSAGE_CHARACTERS = 700
_EXCERPT_CHARACTERS = 4_000
_SPELLING_BUCKETS = 2048
_WORD = re.compile(r"[^\W\d_]+")
_LAST_SYLLABLE = re.compile(r"[aeiouy]+[^aeiouy]*(e[sd]?|ing|er)?$")
_VOWELS = re.compile(r"[aeiouy]+")
_SILENT_ENDING = re.compile(r"(?<=[^aeiouyltd])e[sd]$|(?<=[^aeiouyl])e$|(?<=[aeiouy]l)e$")
_ECHO_LINES = 3
_VERSE_LINES = 4
_FULLY_RHYMED = 0.6
"""A ballad rhymes only every other line."""
_STANZAS = (1, 2, 3, 4, 6)

# English spells one sound in many ways. These bring the common word endings together, in order.
_SOUNDS = [
    (re.compile(spelling), sound)
    for spelling, sound in (
        (r"(?<=..[^s])s$", ""),
        (r"(?<=..[^td])ed$", "d"),
        (r"^(th|wh)ere$|(ai|ei|aye)r$", "are"),
        (r"^(.|sh|th)e$|ea$|(?<=....)y$(?<![aeo]y)", r"\1ee"),
        (r"(igh|ie|ye|(?<![aeo])y)$", "i"),
        (r"ig(?:h(t)|(n))$", r"i\1\2e"),
        (r"(eigh|ey)$", "ay"),
        (r"(?:ai|ay|eigh|eig)([^aeiouy])$", r"a\1e"),
        (r"(?:oa|oo(?=r)|ou(?=l))([^aeiouy])$", r"o\1e"),
        (r"(ew|ue|ou|oo|(?<=thr)ough)$", "u"),
        (r"(ow|oe|ough)$", "o"),
        (r"(?:ea|ie|ei|ee)([^aeiouy]+)e?$|e([^aeiouy])e$", r"ee\1\2"),
        (r"y(?=[^aeiouy]e$)", "i"),
        (r"(?<![aeiou])[iu]r", "er"),
        (r"([^aeiouy])\1", r"\1"),
        (r"[cz]e$", "se"),
    )
]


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


def measure(text: str) -> list[float]:
    """Sizes as logarithms and the rest as shares, so that a step of 0.1 is small in each."""
    rows = text.split("\n")
    lines = [row for row in rows if row] or [" "]
    lengths = [len(line) for line in lines]
    usual = median(lengths)
    return [
        math.log(sum(lengths)),
        math.log(len(lines)),
        math.log(usual),
        fmean(min(abs(length / usual - 1), 1) for length in lengths) * 3,
        _verse(lines),
        _share(not row for row in rows),
        _share(line[0].isupper() for line in lines),
        _share(line[-1].isalnum() for line in lines),
        _share("?" in line for line in lines),
        _share(": " in line for line in lines),
        math.sqrt(_share(map(str.isdigit, text))),
        math.sqrt(_share(map(str.isupper, text))),
        math.sqrt(_share(character in "{}[]<>=|_/\\#*@$%" for character in text)),
    ]


def _share(flags: Iterable[bool]) -> float:
    return fmean(list(flags) or [0])


def _verse(lines: list[str]) -> float:
    """Rhyme and metre as one measure: each is guessed from spelling, and is often wrong alone."""
    if len(lines) < _VERSE_LINES:
        return 0
    return (min(_echoes(lines) / _FULLY_RHYMED, 1) + _metre(lines)) / 2


def _metre(lines: list[str]) -> float:
    """The share of lines within a syllable of the line at their place in the next stanza."""
    counts = [sum(map(_syllables, _WORD.findall(line.lower().replace("'", "")))) for line in lines]
    return max(
        _share(abs(one - other) <= 1 for one, other in zip(counts, counts[step:], strict=False))
        for step in _STANZAS
        if 2 * step <= len(counts)
    )


def _syllables(word: str) -> int:
    return max(len(_VOWELS.findall(_SILENT_ENDING.sub("", word))), 1)


def _echoes(lines: list[str]) -> float:
    """The share of lines whose last word ends like another word that closes a line nearby."""
    words = [found[-1] for line in lines if (found := _WORD.findall(line.lower().replace("'", "")))]
    endings = [_endings(word) for word in words]
    return _share(
        any(
            words[other] != word and endings[other] & endings[index]
            for other in range(
                max(index - _ECHO_LINES, 0), min(index + _ECHO_LINES + 1, len(words))
            )
        )
        for index, word in enumerate(words)
    )


def _endings(word: str) -> set[str]:
    """The last syllable from its vowel on, both as it is written and roughly as it is said."""
    written = spoken = word[-12:]
    for spelling, sound in _SOUNDS:
        spoken = spelling.sub(sound, spoken)
    return {found[0] for form in (written, spoken) if (found := _LAST_SYLLABLE.search(form))}
