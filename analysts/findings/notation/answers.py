"""Yes and no, ticked boxes, and one of a field's choices."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence

from analysts.findings.notation.mention import Mention, plain

_TICK = r"(?:\[[xX✓✔]\]|\([xX]\)|[☒☑✓✔✗✘■●]|\b[xX]\b)"
_BOX = rf"(?:{_TICK}|\[\s?\]|\(\s\)|[☐□○])"
_WORD = r"(?:yes|no|true|false)"
_ANSWER = re.compile(
    rf"""(?:(?P<lead>{_BOX})\s{{0,4}})?\b(?P<one>{_WORD})\b
        (?:(?P<left>[\s/]{{0,16}})(?P<middle>{_BOX})?(?P<right>\s{{0,16}})(?!(?P=one))(?P<two>{_WORD})\b)?
        (?(lead)|(?:\s{{0,4}}(?P<trail>{_BOX})(?!\s?\w))?)
    | (?P<lone>(?![xX]){_BOX})""",
    re.VERBOSE | re.IGNORECASE,
)


def answers(line: str) -> Iterator[Mention]:
    for found in _ANSWER.finditer(line):
        if found["lone"]:
            yield Mention(*found.span(), (_ticked(found["lone"]),))
        elif word := _chosen(found):
            yield Mention(*found.span(), (word.casefold() in ("yes", "true"),))


def _ticked(box: str | None) -> bool:
    return bool(box and re.fullmatch(_TICK, box))


def _chosen(found: re.Match[str]) -> str | None:
    """A box belongs to the word after it, unless the other boxes or the spacing say otherwise."""
    if not found["two"]:
        box = found["lead"] or found["trail"]
        in_a_phrase = re.compile(r" [a-z]|\.? ?[\d#:]").match(
            found.string, found.end()
        ) or found.string.endswith(("if ", "If "), 0, found.start())
        return found["one"] if (_ticked(box) if box else not in_a_phrase) else None
    trailing = not found["lead"] and (found["trail"] or len(found["left"]) < len(found["right"]))
    first, second = found.group("middle", "trail") if trailing else found.group("lead", "middle")
    if _ticked(first) == _ticked(second):
        return None
    return found["one"] if _ticked(first) else found["two"]


_BOX_BEFORE = re.compile(rf"({_BOX})\s{{0,4}}$")
_BOX_AFTER = re.compile(rf"\s{{0,4}}({_BOX})")


def chosen(line: str, choices: Mapping[str, Sequence[str]]) -> list[Mention]:
    """The choices that a `plain` line words. Where they have boxes, only the ticked ones."""
    wordings = tuple(words for name, others in choices.items() for words in (name, *others))
    found = list(_any_of(wordings).finditer(line))
    before = [_BOX_BEFORE.search(line, max(0, m.start() - 8), m.start()) for m in found]
    after = [_BOX_AFTER.match(line, m.end()) for m in found]
    boxes = after if all(after) and not all(before) else before
    return [
        Mention(*m.span(), (name,))
        for m, box in zip(found, boxes, strict=True)
        if (name := choice_named(m[0], choices)) and (_ticked(box[1]) if box else not any(boxes))
    ]


def choice_named(text: str, choices: Mapping[str, Sequence[str]]) -> str | None:
    """The choice of which the text is wholly one wording, whatever its case and hyphens."""
    wanted = "".join(_words(text))
    for name, others in choices.items():
        if any("".join(_words(wording)) == wanted for wording in (name, *others)):
            return name
    return None


def _words(text: str) -> list[str]:
    return plain(text).lower().replace("-", " ").split()


@functools.lru_cache(maxsize=256)
def _any_of(wordings: tuple[str, ...]) -> re.Pattern[str]:
    """The longest wins, so that `bi weekly` is not `weekly`."""
    longest_first = sorted(wordings, key=len, reverse=True)
    spelt = (r"[ -]?".join(map(re.escape, _words(wording))) for wording in longest_first)
    return re.compile(rf"(?<!\w)(?<!\w-)(?:{'|'.join(spelt)})(?!-?\w)", re.IGNORECASE)
