"""Finds labels among a page's words, whatever their case, plurals, spacing or abbreviations."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

_WORD = re.compile(r"[^\W\d_]+(?:'[sS]\b|\([sS]\))?|\d+|[#&%]")
_IDLE = frozenset({"the", "of", "your", "my"})
_SPELT_OUT = {
    **dict.fromkeys(("#", "no", "nr", "num", "nbr"), "number"),
    "&": "and",
    "acct": "account",
    "amt": "amount",
    "bal": "balance",
    "beg": "beginning",
    "cheque": "check",
    "chk": "check",
    "cytd": "yeartodate",
    "curr": "current",
    "desc": "description",
    "fed": "federal",
    "hr": "hour",
    "inv": "invoice",
    "qty": "quantity",
    "tot": "total",
    "ytd": "yeartodate",
}
_SHORTEST_MISREAD = 11
_LIKENESS = 0.88


class Word(NamedTuple):
    start: int
    end: int
    letters: str
    stem: str
    """Empty for a word that a label may have or lack."""


def words_in(text: str, start: int = 0, end: int | None = None) -> list[Word]:
    found = _WORD.finditer(text, start, len(text) if end is None else end)
    return [Word(*word.span(), *_forms(word[0])) for word in found]


@lru_cache(maxsize=20_000)
def _forms(word: str) -> tuple[str, str]:
    letters = "".join(c for c in unicodedata.normalize("NFKD", word.casefold()) if c.isalnum())
    letters = letters or word
    stem = re.sub(r"(?<=[^s])s$|(?<=x)es$", "", letters) if len(letters) > 2 else letters
    return letters, "" if stem in _IDLE else _SPELT_OUT.get(stem, stem)


@lru_cache(maxsize=20_000)
def key_of(label: str) -> str:
    """What all the spellings of a label have in common."""
    words = words_in(label.replace("’", "'"))
    return "".join(word.stem for word in words) or "".join(word.letters for word in words)


@lru_cache(maxsize=2_000)
def keys_of(labels: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(key_of, labels))


class Vocabulary:
    """Any number of labels, found in one pass. Spaces do not count, since OCR loses them."""

    def __init__(self, labels: Iterable[str]) -> None:
        self._keys: dict[str, str] = {}
        for label in labels:
            letters = "".join(word.letters for word in words_in(label))
            self._keys.setdefault(letters, key_of(label))
            self._keys[key_of(label)] = key_of(label)
        self._starts = {known[:length] for known in self._keys for length in range(len(known) + 1)}
        self._long = [known for known in self._keys if len(known) >= _SHORTEST_MISREAD]

    def find(self, words: Sequence[Word]) -> Iterator[tuple[int, int, str]]:
        """The first and last word of each label that stands among these, and its key."""
        for first in range(len(words)):
            letters = stem = ""
            for last in range(first, len(words)):
                letters, stem = letters + words[last].letters, stem + words[last].stem
                if not (letters in self._starts or (stem and stem in self._starts)):
                    break
                is_whole = words[first].stem and words[last].stem
                if key := self._keys.get(letters) or (is_whole and self._keys.get(stem)):
                    yield first, last, key

    def misread(self, words: Sequence[Word]) -> str | None:
        """The long label that these words are but for a letter or two."""
        letters = "".join(word.letters for word in words)
        near = [known for known in self._long if abs(len(known) - len(letters)) <= 2]
        found = difflib.get_close_matches(letters, near, 1, _LIKENESS)
        return self._keys[found[0]] if found else None
