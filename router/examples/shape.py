"""Measures how a text is laid out, whatever it is about."""

import math
import re
from collections.abc import Iterable
from statistics import fmean, median

_WORD = re.compile(r"[^\W\d_]+")
_LAST_SYLLABLE = re.compile(r"[aeiouy]+[^aeiouy]*(e[sd]?|ing|er)?$")
_ECHO_LINES = 3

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
        _echoes(lines),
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
