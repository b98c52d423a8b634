"""Numbers, amounts and percentages, with the marks around them that give their size and sign."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple

from analysts.findings.notation.mention import Mention
from personas.fields import ValueType

_CODES = "USD|EUR|GBP|CAD|AUD|NZD|CHF|INR|JPY|CNY|SGD|HKD|SEK|NOK|DKK|PLN|ZAR|MXN|BRL"
CURRENCY = (
    rf"(?:(?:(?<![A-Za-z])(?:US|CA|AU|NZ|HK|MX|[ACRS]))?\$|[€£¥₹]|(?<![A-Z])(?:{_CODES})(?![A-Z])"
    r"|(?<![A-Za-z])(?:Rs\.?|kr\.?|zł)(?![A-Za-z]))"
)
PERCENT = r"(?:%|(?i:per[ ]?cent))"

_FRACTION = r"[¼-¾⅐-⅞]"
_SPACED = r"(?<![\d.,])\d{1,3}(?:[ \u00a0\u2009\u202f]\d{3}(?!\d|,\d{3}))+"
_PARTS = rf"""
    (?P<whole>\d{{1,3}})?? (?P<part> (?(whole)[ ]?|(?<![\d.,])) {_FRACTION}
        | (?(whole)[ -]|(?<![\d/.,])) (?:1/2|[12]/3|[13]/4|[1357]/8|1?[13579]/16)
          (?=\s?%|(?(whole)(?:\s*$|[ ][a-z])|(?!))) )"""
_EXPONENT = r"(?P<exponent>[eE][+-]\d\d?(?!\d))?"
_NUMBER = re.compile(
    rf"""{_PARTS} | (?P<digits>
        (?: {_SPACED} | \d+ | (?<![\w.])(?=\.\d) )
        (?: [.,']\d+
          # Spaces left by OCR. Nothing more follows cents, and cents end their cell.
          | (?<![.,]\d\d) (?: [ ][.,][ ]?\d+ | [ ][ ][.,][ ]?00 | ,[ ]\d{{3}}(?!\d)
                            | \.[ ]\d\d(?![\d.,]?\d|[ ]?[A-Za-z]) )
        )* ) {_EXPONENT}""",
    re.VERBOSE,
)
_CENTS_BOX = re.compile(r"(?:^|(?<=  )|(?<=\$)|(?<=\$ ))([\d,]{1,12})[ ¦](\d\d)(?=  |\s*$)")
_RAISED_CENTS = re.compile(r"([$€£] ?[\d,]{1,12})\^(\d\d)(?!\d)")
_WELL_GROUPED = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group} ]\d{{2,3}})*[{group} ]\d{{3}})(?:[{mark}]\d+)?"
    )
    for mark, group in (".,", ",.")
}
_MAX_DIGITS = 24

_POWERS = {
    3: "k thousand tsd",
    5: "lakh lakhs lac lacs",
    6: "m mm mn mil mln mio million millions millionen miljoen millones",
    7: "crore crores",
    9: "b bn bln billion mrd milliard milliards milliarden miljard",
    12: "tn trillion",
}
_SCALES = {word: power for power, words in _POWERS.items() for word in words.split()}
_SCALE = re.compile(rf"\s?(?i:{'|'.join(_SCALES)}|l|cr)(?![\w&'²³]|-[A-Z])(?:\.(?=\s?[€$£]))?")

_PRICED_BEFORE = re.compile(rf"{CURRENCY}[\s(+-]*$")
_PRICED_AFTER = re.compile(rf"\s?{CURRENCY}(?!\s*\d)")
_PERCENT_AFTER = re.compile(rf"\s{{0,3}}{PERCENT}")
_CODE_BEFORE = re.compile(
    r"(?:\d[-/:^]|[A-Z\d]-|\*|(?<![A-Za-z])[A-Za-z]{1,2}|[A-Z]{3}|#[A-Z]+/|Err:)$"
)
_CODE_AFTER = re.compile(r"[-/:^]\d|[A-Za-z]+\d")
_BOX_AFTER = re.compile(r"[a-z]?\. [A-Z]")
_NAMED_BEFORE = re.compile(r"(?i)\b(?:page|section|item|line|box) $")
_IDENTIFIER = re.compile(r"0\d|\d{9}")
_PENSION_PLAN = re.compile(r"(?i)401 ?\(?k\b|(?:403|457) ?\(?b\b")
_NEAR = 24


class Whole(NamedTuple):
    """A text that is wholly one number."""

    by_mark: Mapping[str, Decimal]
    """What it means with `.` and with `,` as the decimal mark, for each that it allows."""
    unit: str | None


def numbers(line: str, type: ValueType, decimal_mark: str | None) -> Iterator[Mention]:
    """A mention covers the digits alone."""
    if type == "money":
        line = _RAISED_CENTS.sub(r"\1.\2", _CENTS_BOX.sub(r"\1.\2", line))
    for found in _NUMBER.finditer(line):
        start, end = found.span()
        before, after = line[max(0, start - _NEAR) : start], line[end : end + _NEAR]
        scale = _SCALE.match(after)
        unscaled = after[scale.end() :] if scale else after
        priced = bool(_PRICED_BEFORE.search(before) or _PRICED_AFTER.match(unscaled))
        percent = bool(_PERCENT_AFTER.match(after))
        if _CODE_AFTER.match(after) or (priced if type == "percent" else percent):
            continue
        if not (priced or percent) and _is_reference(before, found[0], after, type):
            continue
        powers = _powers(before, found[0], after, priced) if scale else (0,)
        sizes = [
            size * 10**power
            for size in settle(_sizes(found), "number" if all(powers) else type, decimal_mark)
            for power in powers
        ]
        signs = _signs(before, unscaled if all(powers) else after)
        if readings := tuple(size.copy_sign(sign) for size in sizes for sign in signs):
            yield Mention(start, end, readings, ambiguous=len(sizes) > 1)
        # In `2 150.00`, the 2 is as likely a quantity.
        if not priced and (last := re.fullmatch(r"\d+ (\d{3}\.\d\d)", found[0])):
            size = Decimal(last[1])
            alone = tuple(size.copy_sign(sign) for sign in _signs("", after))
            yield Mention(start + last.start(1), end, alone)


def _is_reference(before: str, written: str, after: str, type: ValueType) -> bool:
    """A code, an account, a page or a form's box has digits too."""
    if written[0].isdigit() and _CODE_BEFORE.search(before):
        return True
    if type == "number" or not written.isdigit():
        return False
    starts_cell = not before or before[-2:].isspace()
    return bool(
        (starts_cell and _BOX_AFTER.match(after))
        or _NAMED_BEFORE.search(before)
        or _IDENTIFIER.match(written)
        or _PENSION_PLAN.match(written + after)
    )


def _sizes(found: re.Match[str]) -> dict[str, Decimal]:
    """What the digits mean with each decimal mark that they allow."""
    if part := found["part"]:
        over, under = unicodedata.normalize("NFKD", part.strip(" -")).replace("⁄", "/").split("/")
        size = int(found["whole"] or 0) + round(Decimal(over) / Decimal(under), 6).normalize()
        return dict.fromkeys(_WELL_GROUPED, size)
    digits = re.sub(r"\s*([.,])\s*|[\s']", lambda gap: gap[1] or " ", found["digits"])
    exponent = found["exponent"] or ""
    return {
        mark: Decimal(re.sub(rf"[^\d{mark}]", "", digits).replace(mark, ".") + exponent)
        for mark, pattern in _WELL_GROUPED.items()
        if len(digits) <= _MAX_DIGITS and pattern.fullmatch(digits)
    }


def settle(by_mark: Mapping[str, Decimal], type: ValueType, mark: str | None) -> list[Decimal]:
    """The readings that remain: two for `1.234`, unless its type or its document decides."""
    sizes = list(dict.fromkeys(by_mark.values()))
    if len(sizes) < 2:
        return sizes
    if type == "percent":
        return [min(sizes, key=abs)]
    size = by_mark[mark or "."]
    # Money seldom has three decimals, so that reading is never taken on trust.
    return [size] if type == "number" or size == max(sizes, key=abs) else sizes


def _powers(before: str, written: str, after: str, priced: bool) -> tuple[int, ...]:
    """The powers of ten that the word after a number may stand for. One letter says little."""
    scale = _SCALE.match(after)
    word = scale[0].strip().rstrip(".").casefold() if scale else ""
    has_cents = bool(re.search(r"[.,]\d\d$", written))
    if word in ("l", "cr"):
        # After a small sum of rupees these are lakh and crore, unless the second is a credit.
        in_rupees = re.search(r"(?:₹|Rs\.?|INR)\s?$", before)
        if not (in_rupees and re.fullmatch(r"\d{1,3}(?:\.\d)?|\d\d?\.\d\d", written)):
            return (0,)
        return (5,) if word == "l" else (7,) if re.search(r"\.\d$", written) else (7, 0)
    power, apart = _SCALES[word], after[0].isspace()
    if len(word) > 2 or not (apart or word == "b"):
        return (power,)
    if not priced and (after[apart].islower() or (word == "b" and written.isdigit())):
        return (power,) if word in ("bn", "mn") else (0,)
    if not (has_cents and apart) or len(word) == 2:
        return (power,)
    # After cents, a letter may start a name, or be a code for a rate of tax.
    if re.match(r"\s\w\.? [A-Z]", after) or len(written) > 6:
        return (0,)
    return (power,) if priced and word != "b" and written[-1] != "0" else (power, 0)


_UNIT_BEFORE = re.compile(rf"{CURRENCY}\s*(?=[(-]?$)")
_UNIT_AFTER = re.compile(rf"^\.?\s?(?:%|{CURRENCY})|^\.(?=\))")
_CELL_ENDS = r"(?=\s*$|\s\s|\s*\|)"
_OWING = r"(?i:dr|db|od|o/d|overdrawn)\b"
_OWING_AFTER = re.compile(rf"\s?\(?{_OWING}|[\s|]+{_OWING}\.?{_CELL_ENDS}")
_OWING_BEFORE = re.compile(r"(?:^|:\s*)(?:DR|Dr|OD)\.? $")
_A_TITLE = re.compile(r" (?:Dr\.? [A-Z]|(?:DR|OD|DB)\.? [A-Z]{2}|OD [Ff]ee)")
_MINUS_AFTER = re.compile(rf"-(?:\s|$)| -{_CELL_ENDS}")
_MINUS_APART = re.compile(r"(?:\S\s\s+|[:|$]\s*)- $")
_ENDS_CELL = re.compile(_CELL_ENDS)


def _signs(before: str, after: str) -> tuple[int, ...]:
    """Both signs where a dash or a bracket may be only punctuation, or `Dr` a doctor."""
    lead, tail = _UNIT_BEFORE.sub("", before), _UNIT_AFTER.sub("", after)
    if lead.endswith(("(", "( ")) and tail.startswith((")", " )")):
        aside = re.match(r"\s?\)(?: [a-z]|[,.;])", tail) or re.search(
            r"(?i)(dollars|cent) ?\($", lead
        )
        return (1, -1) if aside else (-1,)
    if lead.endswith("-"):
        return (1,) if re.search(r"[\d%-]-$", lead) else (1, -1) if lead[-2:-1].isalpha() else (-1,)
    if _OWING_AFTER.match(tail):
        return (1, -1) if _A_TITLE.match(tail) else (-1,)
    if _MINUS_AFTER.match(tail) or _OWING_BEFORE.search(lead) or lead[-1:] + tail[:1] == "<>":
        return (-1,)
    if lead.endswith("- "):
        is_alone = lead.strip() == "-" and _ENDS_CELL.match(tail)
        return (-1,) if is_alone or _MINUS_APART.search(lead) else (1, -1)
    return (1,)


_WHOLE = re.compile(
    rf"""(?P<before> (?:[-+(]\s?)? (?:(?P<unit>{CURRENCY})\s?)? (?:[-+(]\s?)? )
    (?: {_PARTS} | (?P<digits> (?:{_SPACED}|\d+|(?=[.,]\d)) (?:[.,']\d+)* ) {_EXPONENT} )
    (?P<after> \.? (?P<scale>{_SCALE.pattern})?
        (?:\s?(?P<unit_after>{PERCENT}|{CURRENCY}))? (?P<sign>\s?(?:[-)]|{_OWING}|(?i:cr)))? )
    """,
    re.VERBOSE,
)


def whole_number(text: str, type: ValueType) -> Whole | None:
    """The number that a `plain` text is, if it has nothing but a unit, a scale and a sign."""
    if len(text) > 2 * _NEAR or not (found := _WHOLE.fullmatch(text)):
        return None
    before, after, unit = found["before"], found["after"], found["unit"] or found["unit_after"]
    marks = re.sub(r"[^-+()]", "", before) + (found["sign"] or "").strip().lower()
    if not re.fullmatch(r"\(\)|[-+]|[a-z/]*", marks):
        return None
    power = 0
    if scale := (found["scale"] or "").strip().lower():
        written = text[len(before) : len(text) - len(after)]
        power, *others = _powers(before, written, after.lstrip("."), bool(unit))
        may_be_metres = len(scale) < 3 and type == "number" and not unit
        if others or (may_be_metres if power else scale != "cr"):
            return None
    sign = 1 if marks in ("", "+", "cr") else -1
    by_mark = {mark: (size * 10**power).copy_sign(sign) for mark, size in _sizes(found).items()}
    return Whole(by_mark, unit) if by_mark else None
