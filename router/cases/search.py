"""Finds cases by their names, people, numbers and files, in any letter case or accent.

A case's search text is its folded terms between bars, name first: `| muller , 17 | a . pdf |`.
Every word stands between spaces, so plain LIKE tells a whole term, a whole word and a part apart,
and both databases agree.
"""

import re
import unicodedata
from collections.abc import Iterable

from sqlalchemy import ColumnElement, case, false, or_

from threads.records import encodable
from threads.store.schema import listings

MOST_WORDS = 20
LONGEST_SEARCH = 1000
BATCH_KEY = re.compile(r"batch-[0-9a-f]{24}-\d+")

_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "þ": "th", "æ": "ae", "œ": "oe"}
    | dict.fromkeys("‐‑‒–—−", "-")
    | dict.fromkeys("'‘’‛ʻʼ`´′", "")
    | dict.fromkeys("|\0", " ")
)
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_WORD_OR_SIGN = re.compile(r"[^\W_]+|\S")
_PART_OF_AN_ID = re.compile(r"(?=.*[a-f])[0-9a-f]{8,24}")


def fold(text: str) -> str:
    if not text.isascii():
        # Before the table as well as after, since an apostrophe may decompose into an accent.
        apart = unicodedata.normalize("NFKD", encodable(text).translate(_PLAIN))
        text = "".join(c for c in apart if not _is_accent_or_unseen(c))
    return " ".join(_WORD_OR_SIGN.findall(text.casefold().translate(_PLAIN)))


def _is_accent_or_unseen(character: str) -> bool:
    return bool(unicodedata.combining(character)) or unicodedata.category(character) == "Cf"


def search_text(name: str, terms: Iterable[str]) -> str:
    given = list(dict.fromkeys([name, *terms]))
    accented = [unicodedata.normalize("NFC", each).lower() for each in given if not each.isascii()]
    given += (each.translate(_UMLAUTS) for each in accented)
    return f"| {' | '.join(dict.fromkeys(filter(None, map(fold, given))))} |"


def matches(search: str) -> list[ColumnElement[bool]]:
    """Each word must be found."""
    words = _bounded(search).split()[:MOST_WORDS]
    return [_matches(word) for word in words if fold(word)] or [false()] * bool(words)


def rank(search: str) -> ColumnElement[int]:
    """The very name, then a whole person, number or file name, then whole words, then parts."""
    text, folded = listings.c.search, fold(_bounded(search))
    return case(
        (text.startswith(f"| {folded} |", autoescape=True), 0),
        (text.contains(f"| {folded} |", autoescape=True), 1),
        (text.contains(f" {folded} ", autoescape=True), 2),
        else_=3,
    )


def _matches(word: str) -> ColumnElement[bool]:
    """Ids and a batch's keys are random digits, so only what is plainly meant for one finds it."""
    folded, lowered = fold(word), word.lower()
    found = [listings.c.search.contains(folded, autoescape=True)]
    if lowered.startswith("case_"):
        found.append(listings.c.id.startswith(lowered, autoescape=True))
    elif lowered.startswith("batch-"):
        found.append(listings.c.key.startswith(lowered, autoescape=True))
    elif _PART_OF_AN_ID.fullmatch(lowered):
        found.append(listings.c.id.contains(lowered))
    elif len(word) >= 8 and word.isdecimal():
        found.append(listings.c.id.startswith(f"case_{word}"))
    return or_(*found)


def _bounded(search: str) -> str:
    return encodable(search[:LONGEST_SEARCH]).replace("\0", " ")
