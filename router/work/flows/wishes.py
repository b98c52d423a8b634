"""Finds the analysts that a user asks for by name. It is never given a document."""

import re
from dataclasses import dataclass, field

from personas.team import Persona

_ROLE = r"(?: (?:analyst|team|desk|reader|specialist))"
_OPINION = r"(?:opinion|view|take|review|feedback|critique|thoughts|advice|verdict)s?"
_CLAUSE_END = re.compile(r"[.;:!?,\n()—]|(?<!one )(?<!body )\bbut\b", re.I)
_NOT = r"(?:\bnot|\bnever|n't|\bdont|\bexcept|\bwithout|\binstead of|\bthan|\bbut|\bskip|\bavoid)"
_NEGATED = re.compile(rf"{_NOT}\b", re.I)
_REFUSES = re.compile(rf"{_NOT} $", re.I)
_ASKS = re.compile(
    r"(?:\b(?:want|would like|prefer|ask|choose|pick|only)|'d like"
    r"|\b(?:send|give|route|pass|hand|assign|show|forward|go|goes|talk|speak)\b.{0,40} to"
    rf"|\b(?:read|reviewed|handled|checked|done|seen) by|\b(?:{_OPINION}|hear) from) $",
    re.I,
)
_MAY_ASK = re.compile(r"\b(?:need|get|have|let|use|try|call|can|could|(?:is|'s|one) for) $", re.I)
_ENDS = re.compile(
    rf" *$| (?:please|instead|only)\b|'s {_OPINION}\b| (?:for|on|about) (?:this|it)\b"
    r"| (?:to )?(?:read|review|handle|take|look|check|answer|do|see|critique)\b",
    re.I,
)
_OPENS = re.compile(r" *(?:(?:please|just|only|hi|hello|dear) )?", re.I)
_IS_CALLED = re.compile(r" *$| (?:please|only|should|must)\b(?! not)", re.I)
_WHAT, _THINKS = re.compile(r"\bwhat (?:does|would) $", re.I), re.compile(r" (?:think|say|make)\b")
_GOES_ON_AS_A_NAME = re.compile(r"'s\b| [A-Z][a-z]")
_REACH = 200


@dataclass
class Wishes:
    wanted: list[str] = field(default_factory=list)
    unwanted: list[str] = field(default_factory=list)
    is_unclear: bool = False
    """A name came up, in words that code cannot be sure of."""


def wishes_in(words: str, router: Persona) -> Wishes:
    """Someone further down is reached through the analyst that they work under."""
    ways = {_key(p.name): name for name, each in router.analysts.items() for p in each.walk()}
    own = {_key(name): name for name in router.analysts}
    ways |= own
    any_name = "|".join(key.replace(" ", "[ _-]") for key in sorted(ways, key=len, reverse=True))
    one = rf"(?:\bthe )?@?(?<![\w-])({any_name})(?![\w-]){_ROLE}?"
    text, wishes = re.sub(r"[^\S\n]+", " ", words.replace("’", "'")), Wishes()
    for found in re.finditer(rf"{one}(?:(?:, {one})*,? (?:and|or|nor|&) {one})?", text, re.I):
        keys = [_key(name) for name in re.findall(one, found[0], re.I)]
        before = _CLAUSE_END.split(text[max(found.start() - _REACH, 0) : found.start()])[-1]
        after = _CLAUSE_END.split(text[found.end() : found.end() + _REACH])[0]
        asks = _asks(before, found[0], after)
        refuses = _REFUSES.search(before) and _ENDS.match(after)
        if refuses or (asks and _NEGATED.search(before)):
            wishes.unwanted += (own[key] for key in keys if key in own)
        elif asks and " or " not in found[0].lower():
            wishes.wanted += (ways[key] for key in keys if key in ways)
        else:
            wishes.is_unclear = True
    wishes.wanted = [name for name in dict.fromkeys(wishes.wanted) if name not in wishes.unwanted]
    return wishes


def _asks(before: str, name: str, after: str) -> bool:
    """A name may also be a plain word, as in "I want access to my account"."""
    is_marked = "@" in name or re.search(rf"{_ROLE}$", name, re.I) or not name.islower()
    is_a_name = bool(is_marked) and not _GOES_ON_AS_A_NAME.match(after)
    ends = _ENDS.match(after)
    return bool(
        name.startswith("@")
        or (_ASKS.search(before) and (ends or is_a_name))
        or (_MAY_ASK.search(before) and ends and (is_a_name or after.strip()))
        or (_OPENS.fullmatch(before) and _IS_CALLED.match(after))
        or (_WHAT.search(before) and _THINKS.match(after))
    )


def _key(name: str) -> str:
    return re.sub(r"[ _-]", " ", name.lower())
