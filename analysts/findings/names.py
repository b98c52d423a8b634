"""What counts as part of a name, and whether two spellings name the same party."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

_TITLES = frozenset({"mr", "mrs", "ms", "miss", "mx", "dr", "prof", "md", "phd", "esq"})
_GENERATIONS = frozenset({"jr", "sr", "ii", "iii", "iv"})
_COMPANIES = frozenset(
    {"inc", "incorporated", "llc", "llp", "lp", "pllc", "pc", "plc", "ltd", "limited"}
    | {"co", "company", "corp", "corporation", "gmbh", "group", "holdings"}
)
_INDISTINCT = _COMPANIES | _TITLES | _GENERATIONS | {"the", "of", "and"}
_PARTICLES = frozenset({"da", "de", "del", "della", "di", "du", "la", "le", "st.", "van", "von"})
_JOINT = re.compile(r"\band/or\b|\band\b|(?<=\s)or(?=\s)|[&;]", re.IGNORECASE)
_BANK_FIELD = 15
"""A payment's record has room for about this many characters of the payer's name."""


def same_name(one: str, other: str) -> bool:
    """Allows for case, accents, titles, `Last, First`, initials and one of several joint names."""
    return any(_same_party(a, b) for a in _parties(one) for b in _parties(other))


def is_name_word(word: str) -> bool:
    return word[:1].isupper() and word.casefold().strip(".") not in _TITLES


def named_in(name: str) -> list[str]:
    """Each party of a joint name, as it is written: `Ann and Bo Lee` are Ann Lee and Bo Lee."""
    if _COMPANIES.intersection(_tokens(name)[-1:]):
        return [name]
    held = re.sub(r"(?i)\W+(?:jt ?wros|jt ten|joint tenants)\b.*", "", name)
    parts = [part.strip(" ,") for part in _JOINT.split(held) if _parties(part)]
    full = [part for part in parts if len(_words(part.casefold())) > 1]
    if not full:
        return [name]
    surname = full[-1].partition(",")[0].split()[-1]
    return [part if part in full else f"{part} {surname}" for part in parts]


def surname(name: str) -> str:
    """As it is written, with a `van` or `de`. A company keeps its whole name."""
    if _COMPANIES.intersection(_tokens(name)[-1:]):
        return name
    parts = ([w for w in part.split() if fold(w) not in _INDISTINCT] for part in name.split(","))
    words, *first_names = [part for part in parts if part] or [[name]]
    if first_names:
        return " ".join(words)
    particles = (at for at, word in enumerate(words) if at and word.casefold() in _PARTICLES)
    return " ".join(words[next(particles, -1) :])


def fold(text: str) -> str:
    """Text as it is compared: its letters and digits, whatever their case."""
    return "".join(filter(str.isalnum, text.casefold()))


def same_reference(one: str, other: str) -> bool:
    """Whether two account or claim numbers agree, where one may show only its last digits."""
    short, long = sorted((one, other), key=lambda text: len(_digits(text)))
    is_masked = re.search(r"(?i)(?:[x*•#.…]|ending(?: in)?)[\s-]*\d{4,}$|^\d{4}$", short)
    return fold(one) == fold(other) or bool(is_masked and _digits(long).endswith(_digits(short)))


def has_words(text: str, words: str) -> bool:
    """Whether the text holds these whole words in a row, whatever the case and punctuation."""
    wanted = "".join(_tokens(words))
    return any("".join(run) == wanted for run in _runs(_tokens(text), wanted))


def mentions(text: str, name: str) -> bool:
    """Whether a line, as a bank prints it, holds the words that set a party apart."""
    line = _distinctive(text)
    return any(_spells(line, party) or _abbreviates(line, party) for party in _spellings(name))


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


@lru_cache(maxsize=16_384)
def _tokens(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W\d_]+|\d+", _unaccented(text)))


def _distinctive(text: str) -> tuple[str, ...]:
    undotted = re.sub(r"(?<=\b\w)\.(?=\w\b)", "", text)  # L.L.C.
    return tuple(word for word in _tokens(undotted) if word not in _INDISTINCT)


@lru_cache(maxsize=1024)
def _spellings(name: str) -> list[tuple[str, ...]]:
    """The name's distinctive words, and each person's if it is a joint name."""
    people = [_distinctive(" ".join(party)) for party in _parties(name)]
    is_joint = all(len(person) > 1 for person in people)
    return [words for words in (_distinctive(name), *(people if is_joint else ())) if words]


def _runs(words: tuple[str, ...], whole: str) -> Iterator[tuple[str, ...]]:
    """From each word on, the most words that, put together, are a start of `whole`."""
    for start in range(len(words)):
        end, at = start, 0
        while end < len(words) and whole.startswith(words[end], at):
            end, at = end + 1, at + len(words[end])
        if end > start:
            yield words[start:end]


def _spells(line: tuple[str, ...], party: tuple[str, ...]) -> bool:
    """The name in full, however it is spaced, or up to where a bank would cut it off."""
    whole = "".join(party)
    return any(
        "".join(run) == whole or len(" ".join(run)) >= _BANK_FIELD for run in _runs(line, whole)
    )


def _abbreviates(line: tuple[str, ...], party: tuple[str, ...]) -> bool:
    """Each word but an initial is there, in any order: one in full, and the rest perhaps cut."""
    words = [word for word in party if len(word) > 1]
    if len(words) < 2 or not any(word in line for word in words):
        return False
    return all(any(_shortens(short, word) for short in line) for word in words)


def _shortens(short: str, word: str) -> bool:
    """`med` for medical, and `ctr` for center."""
    if len(short) < 3 or short[0] != word[0]:
        return short == word
    consonants = iter(re.sub("[aeiou]", "", word[1:]))
    return word.startswith(short) or all(letter in consonants for letter in short[1:])


def _unaccented(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(c for c in letters if not unicodedata.combining(c) and c not in "'’")


@lru_cache(maxsize=4096)
def _parties(names: str) -> list[list[str]]:
    parties = [_words(party) for party in _JOINT.split(_unaccented(names))]
    if len(parties) > 1 and len(parties[0]) == 1:
        parties[0] += parties[-1][-1:]  # Ann and Bo Lee
    return [party for party in parties if party]


def _words(name: str) -> list[str]:
    last, _, first = name.partition(",")
    return [word for word in re.findall(r"[^\W_]+", f"{first} {last}") if word not in _TITLES]


def _same_party(one: list[str], other: list[str]) -> bool:
    if len(_GENERATIONS & {*one, *other}) > 1:
        return False
    a, b = ([word for word in words if word not in _GENERATIONS] for words in (one, other))
    if "".join(a) == "".join(b) or sorted(a) == sorted(b):
        return True
    if min(len(a), len(b)) < 2 or a[-1] != b[-1]:
        return False
    return all(x == y or x == y[0] or y == x[0] for x, y in zip(a[:-1], b[:-1], strict=False))
