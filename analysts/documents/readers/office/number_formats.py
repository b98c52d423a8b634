"""A cell's number in full, with the parts of its format that carry meaning.

A spreadsheet program would round it and group its digits, which loses some and makes others
ambiguous. Only the sign, currency, unit, percent and leading zeros are taken from the format.
"""

import functools
import operator
import re
from decimal import Decimal
from typing import NamedTuple

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|e[+-]|.', re.I | re.S)
_CONDITION = re.compile(r"\[([<>=]{1,2})(-?\d+(?:\.\d+)?)\]")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
_DIGITS = {"0", "#", "?", "@", "general"}
_SIDE = re.compile(r"\b(?:DR|CR|OD|DB)\b", re.I)
_MONEY = re.compile(
    rf"[A-Z]{{0,2}}[$€£¥₹]|\b(?:USD|EUR|GBP|CHF|CAD|AUD|JPY|INR)\b|(?i:{_SIDE.pattern})"
)


class _Section(NamedTuple):
    """One of the alternatives that `;` parts in a format."""

    before: str
    digits: str
    after: str
    percent: bool
    condition: tuple[str, Decimal] | None


def shown(number: Decimal, code: str, units: bool = True) -> str | None:
    """None if the format hides the number. Without `units`, only a currency or Dr/Cr is added."""
    section = _section_for(number, _sections(code))
    before, after = section.before, section.after
    if not section.digits:
        words = before.strip()
        if number and not words:
            return None
        return words if units and re.search(r"\w", words) else f"{number:f}"
    is_code = number > 0 and re.search(r"\w\s?-", before)
    minus = not is_code and bool(re.search("[-−]", before) or re.match(r"\s*[-−](?!\w)", after))
    if re.search(r"\([^)]*$", before) and ")" in after:
        minus, before, after = True, before.replace("(", ""), after.replace(")", "")
    if minus:
        before, after = re.sub("[-−]", "", before), re.sub("[-−]", "", after)
    if not units and len(_sections(code)) > 1:  # Dr or Cr only restates the stored sign.
        before, after = _SIDE.sub("", before), _SIDE.sub("", after)
    # A negative number that is only coloured keeps its sign: plain text has no colour.
    has_side = len(_sections(code)) > 1 and _SIDE.search(f"{before} {after}")
    sign = "-" if number and (minus or (number < 0 and not has_side)) else ""
    if not units or section.digits.endswith(","):  # The comma scales for a K or M after it.
        before, after = "".join(_MONEY.findall(before)), " ".join(["", *_MONEY.findall(after)])
    before, after = before.strip(), after.rstrip()
    figure = _figure(abs(number), section, bool(before or after))
    if before[-1:].isalpha() and (section.before.endswith(" ") or _MONEY.fullmatch(before)):
        return f"{before} {sign}{figure}{after}"
    return f"{sign}{before}{figure}{after}"


def _figure(number: Decimal, section: _Section, dressed: bool) -> str:
    if section.percent:
        return f"{(number * 100).normalize():f}%"
    code = section.digits
    if number == int(number) and re.fullmatch(r"0[0 -]*0", code):
        digits = str(int(number)).zfill(code.count("0"))
        return code.replace("0", "{}").format(*digits) if len(digits) == code.count("0") else digits
    if dressed and ".00" in code and len(f"{number:f}".partition(".")[2]) < 2:
        return f"{number:.2f}"
    return f"{number:f}"


def _section_for(number: Decimal, sections: tuple[_Section, ...]) -> _Section:
    usual = [(">=" if len(sections) == 2 else ">", Decimal(0)), ("<", Decimal(0))]
    for section, default in zip(sections[:-1], usual, strict=False):
        comparison, bound = section.condition or default
        if _COMPARISONS.get(comparison, operator.eq)(number, bound):
            return section
    return sections[-1]


@functools.lru_cache(maxsize=1024)
def _sections(code: str) -> tuple[_Section, ...]:
    groups: list[list[str]] = [[]]
    for token in _TOKEN.findall(code[:255] or "General"):
        if token == ";":
            groups.append([])
        else:
            groups[-1].append(token)
    for_numbers = [tokens for tokens in groups[:3] if "@" not in tokens] or [["General"]]
    return tuple(map(_section, for_numbers))


def _section(tokens: list[str]) -> _Section:
    places = [at for at, token in enumerate(tokens) if token.lower() in _DIGITS]
    start, end = (places[0], places[-1] + 1) if places else (len(tokens), len(tokens))
    while start and places and tokens[start - 1] == ".":
        start -= 1
    while end < len(tokens) and tokens[end] in ",.":
        end += 1
    before, digits, after = (
        "".join(map(_literal, part)) for part in (tokens[:start], tokens[start:end], tokens[end:])
    )
    condition = next(filter(None, map(_CONDITION.fullmatch, tokens)), None)
    if re.search(r"\)", digits):  # The bracket of a telephone number is no sign.
        before = before.replace("(", "")
    return _Section(
        before, digits, after, "%" in tokens, condition and (condition[1], Decimal(condition[2]))
    )


def _literal(token: str) -> str:
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*%":
        return ""
    return token.strip('"') if token[0] == '"' else token.removeprefix("\\")
