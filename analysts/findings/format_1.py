"""The value of a correction that a store of format 1 holds only as it was typed.

These rules are frozen. They stand apart from `notation`, so that no change to how documents are
read can change a figure that a person has signed off.
"""

import re
from contextlib import suppress
from datetime import date
from decimal import Decimal

from analysts.findings.model import Scalar
from personas.fields import ValueType

_PLAIN = str.maketrans('‐‑‒–—−‘’“”"`´\t\r_\\', "------'''''''   /")
_CURRENCY = r"(?:[$€£¥₹]|(?<![A-Z])(?:USD|EUR|GBP|CAD|AUD|CHF|INR)(?![A-Z]))"
_NUMBER = re.compile(
    r"(?:\d{1,3}(?:[ \u00a0\u2009\u202f]\d{3}(?!\d))+|\d+|(?<![\w.])(?=\.\d))"
    r"(?:[.,']\d+| {1,2}[.,] ?\d+|, \d{3}(?!\d)|\. \d\d(?![\d.,]?\d))*"
)
_SCALES = {"k": 3, "thousand": 3, "m": 6, "mm": 6, "million": 6, "bn": 9, "billion": 9}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def stored_value(typed: str, type: ValueType) -> Scalar | None:
    """Passes over short words beside the value, as in `30 years`."""
    text = typed.translate(_PLAIN).strip()
    if type == "date":
        return _date(text)
    if type == "boolean":
        return _answer(text)
    return _number(text, type) if type in ("number", "money", "percent") else None


def _number(text: str, type: ValueType) -> Decimal | None:
    if type == "money":
        text = re.sub(r"(^|  |\$ ?)([\d,]{1,12})[ ¦](\d\d)(?=  |$)", r"\1\2.\3", text)
    if not (found := _NUMBER.search(text)):
        return None
    before, after = text[: found.start()], text[found.end() :]
    wrong_unit = _CURRENCY if type == "percent" else r"(?i)%|per ?cent"
    is_other_unit = re.search(rf"{wrong_unit}[\s(-]*$", before) or re.match(
        wrong_unit, after.lstrip()
    )
    if is_other_unit or re.search(r"\d|[^\W\d]{9}", before + after):
        return None
    if (size := _size(re.sub(r"[\s']", "", found[0]), type)) is None:
        return None
    if scale := re.match(r"(?i)(?:k|mm?|bn|\s?(?:thousand|million|billion))\b", after):
        size, after = size * 10 ** _SCALES[scale[0].strip().casefold()], after[scale.end() :]
    return size.copy_negate() if _is_negative(before, after) else size


def _size(digits: str, type: ValueType) -> Decimal | None:
    sizes = [
        Decimal(digits.replace(group, "").replace(mark, "."))
        for mark, group in (".,", ",.")
        if re.fullmatch(
            rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}})(?:[{mark}]\d+)?",
            digits,
        )
    ]
    if not sizes or len(digits) > 24:
        return None
    if type == "percent":
        return min(sizes)
    return sizes[0] if type == "number" or sizes[0] == max(sizes) else None


def _is_negative(before: str, after: str) -> bool:
    lead = re.sub(rf"{_CURRENCY}\s*(?=[(-]?$)", "", before)
    tail = re.sub(rf"^\s?(?:%|{_CURRENCY})", "", after)
    if re.search(r"\(\s?$", lead) and re.match(r"\s?\)", tail):
        is_aside = re.match(r"\s?\)(?: [a-z]|[,.;])", tail)
        return not (is_aside or re.search(r"(?i)(dollars|cent) ?\($", lead))
    if lead.endswith("-"):
        return not re.search(r"(?:[%-]|[^\W\d])-$", lead)
    return bool(re.search(r"(?:\S\s\s+|[:|$]\s*)- $", lead) or re.match(r"-(?:\s|$)", tail))


def _date(text: str) -> date | None:
    """Three numbers, or two and a month's name, that can be only one date."""
    digits = re.findall(r"\d+", text)
    named = re.findall(rf"(?<![a-z])(?:st|nd|rd|th)?({'|'.join(_MONTHS)})", text.casefold())
    if len(digits) == 3 and len(digits[0]) == 4:
        readings = [digits]
    elif len(digits) == 3:
        readings = [[digits[2], digits[0], digits[1]], digits[::-1]]
    elif len(digits) == 2 and named:
        readings = [[digits[1], str(_MONTHS.index(named[-1]) + 1), digits[0]]]
    else:
        return None
    days = set()
    for year, month, day in readings:
        with suppress(ValueError, OverflowError):
            if re.fullmatch(r"(?:19|20)?\d\d", year):
                century = 0 if len(year) == 4 else 2000 if int(year) < 50 else 1900
                days.add(date(century + int(year), int(month), int(day)))
    return days.pop() if len(days) == 1 else None


def _answer(text: str) -> bool | None:
    """The one yes or no, or else the one that is ticked, or else a box alone."""
    words = re.findall(r"\b(?:yes|no|true|false)\b", text := text.casefold())
    tick = re.search(r"[☒☑✓✔✗✘■●]|\bx\b", text)
    if len(words) == 1:
        return words[0] in ("yes", "true")
    if not words:
        return bool(tick) if re.search(r"[☒☑✓✔✗✘■●☐□○]|[\[(][x ]?[\])]", text) else None
    if not tick:
        return None
    # A box belongs to the word after it, unless the text ends with one.
    before = re.findall(r"yes|no|true|false", text[: tick.start()])
    at = len(before) - bool(before and not text[-1].isalpha())
    return words[min(at, len(words) - 1)] in ("yes", "true")
