"""What counts as part of a name, and whether two spellings name the same party."""

import re
import unicodedata

_TITLES = frozenset({"mr", "mrs", "ms", "miss", "mx", "dr", "prof", "md", "phd", "esq"})
_GENERATIONS = frozenset({"jr", "sr", "ii", "iii", "iv"})


def same_name(one: str, other: str) -> bool:
    """Allows for case, accents, titles, `Last, First`, initials and one of several joint names."""
    return any(_same_party(a, b) for a in _parties(one) for b in _parties(other))


def is_name_word(word: str) -> bool:
    return word[:1].isupper() and word.casefold().strip(".") not in _TITLES


def _parties(names: str) -> list[list[str]]:
    letters = unicodedata.normalize("NFKD", names.casefold())
    unaccented = "".join(c for c in letters if not unicodedata.combining(c) and c not in "'’")
    parties = [_words(party) for party in re.split(r"\band\b|[&;]", unaccented)]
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
