"""Finds numbers, dates and ticks in a line, in the ways that people write them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Self

from analysts.findings.model import Scalar
from personas.fields import ValueType


@dataclass(frozen=True, slots=True)
class Mention:
    """A value as written between two offsets, and what it may mean."""

    start: int
    end: int
    readings: tuple[Scalar, ...]
    ambiguous: bool = False
    """Nothing says which reading is meant, and a model may not choose."""


@dataclass(frozen=True, slots=True)
class Style:
    """A document's conventions, where it shows them."""

    decimal_mark: str | None = None
    date_order: str | None = None

    @classmethod
    def of(cls, text: str) -> Self:
        """`date_order` is `mixed` if the text has dates of both orders."""
        pairs = [(int(m["a"]), int(m["b"])) for m in _NUMERIC_DATE.finditer(text)]
        orders = {"dmy" if a > 12 else "mdy" for a, b in pairs if min(a, b) <= 12 < max(a, b) < 32}
        orders |= {order for order, hint in _ORDER_HINTS.items() if hint.search(text)}
        marks = set(re.findall(r"\d([.,])\d\d(?![.,]?\d)", _NUMERIC_DATE.sub("", text)))
        return cls(
            marks.pop() if len(marks) == 1 else None,
            "mixed" if len(orders) > 1 else next(iter(orders), None),
        )


_PLAIN = str.maketrans(
    dict.fromkeys("‐‑‒–—−", "-") | dict.fromkeys('‘’“”"`´', "'") | dict.fromkeys("\t\r_", " ")
)


def plain(text: str) -> str:
    """One kind of dash and of quotation mark, and no fill-in rules. Offsets stay as they were."""
    return text.translate(_PLAIN).replace("\\", "/")


def mentions(line: str, type: ValueType, style: Style) -> list[Mention]:
    """Every value of this type in a `plain` line. Text has no notation, so none is found."""
    if type == "date":
        return list(_dates(line, style, _DATES))
    if type == "boolean":
        return list(_answers(line))
    if type in ("text", "name"):
        return []
    undated = list(line)
    for found in _dates(line, Style(), _DATES[:-1]):
        undated[found.start : found.end] = "#" * (found.end - found.start)
    return list(_numbers("".join(undated), type, style))


_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d|\d\d)(?!\d|[.,:/]\d)"
_SEP = r"[\s.,/-]{0,4}"
_NUMERIC_DATE = re.compile(
    rf"(?<!\d)(?<!\d[./])(?P<a>\d\d?)\s{{0,10}}([/.-])\s{{0,10}}(?P<b>\d\d?)\s{{0,10}}\2\s{{0,10}}{_YEAR}"
)
_DATES = (
    re.compile(
        r"(?<!\d)(?P<year>(?:19|20)\d\d) ?([/.-]) ?(?P<month>\d\d?) ?\2 ?(?P<day>\d\d?)(?!\d)"
    ),
    _NUMERIC_DATE,
    re.compile(rf"(?<![a-z]){_MONTH}{_SEP}{_DAY}(?!\d){_SEP}(?P<year>(?:19|20)\d\d)(?!\d)", re.I),
    re.compile(rf"(?<!\d){_DAY}{_SEP}(?:(?:day )?of )?{_MONTH}{_SEP}{_YEAR}", re.I),
    # A form's boxes for month, day and year. Only a date field reads them so.
    re.compile(rf"(?<![\d.,])(?P<a>\d\d)[\s|¦]{{1,10}}(?P<b>\d\d)[\s|¦]{{1,10}}{_YEAR}"),
)
_ORDER_HINTS = {
    "mdy": re.compile(r"\bmm\W{0,12}dd\W{0,12}yy", re.I),
    "dmy": re.compile(r"\bdd\W{0,12}mm\W{0,12}yy", re.I),
}


def _dates(line: str, style: Style, patterns: tuple[re.Pattern[str], ...]) -> Iterator[Mention]:
    taken: set[int] = set()
    for pattern in patterns:
        for found in pattern.finditer(line):
            readings = _date_readings(found.groupdict(), style)
            if readings and taken.isdisjoint(range(*found.span())):
                taken.update(range(*found.span()))
                yield Mention(*found.span(), readings, ambiguous=len(readings) > 1)


def _date_readings(parts: dict[str, str], style: Style) -> tuple[date, ...]:
    year = int(parts["year"])
    year += 0 if year > 99 else 2000 if year < 50 else 1900
    if "a" in parts:
        a, b = int(parts["a"]), int(parts["b"])
        orders = {"mdy": (a, b), "dmy": (b, a)}
    else:
        month = parts["month"].casefold()[:3]
        number = _MONTHS.index(month) + 1 if month in _MONTHS else month.isdigit() and int(month)
        orders = {"named": (number, int(parts["day"]))}
    valid: dict[str | None, date] = {}
    for order, month_and_day in orders.items():
        with suppress(ValueError):
            valid[order] = date(year, *month_and_day)
    if style.date_order in valid:
        return (valid[style.date_order],)
    return tuple(dict.fromkeys(valid.values()))


_CURRENCY = r"(?:[$€£¥₹]|(?<![A-Z])(?:USD|EUR|GBP|CAD|AUD|CHF|INR)(?![A-Z]))"
_NUMBER = re.compile(
    r"""(?:(?<![\d.,])\d{1,3}(?:[ \u00a0\u2009\u202f]\d{3}(?!\d))+  # 1 234 567
        | \d+ | (?<![\w.])(?=\.\d))
    (?: [.,']\d+
        | [ ]{1,2}[.,][ ]?\d+ | ,[ ]\d{3}(?!\d) | \.[ ]\d\d(?![\d.,]?\d)  # spaces left by OCR
    )*""",
    re.VERBOSE,
)
_CENTS_BOX = re.compile(r"(?:^|(?<=  )|(?<=\$)|(?<=\$ ))([\d,]{1,12})[ ¦](\d\d)(?=  |\s*$)")
_SCALES = {"k": 3, "thousand": 3, "m": 6, "mm": 6, "million": 6, "bn": 9, "billion": 9}
_SCALE = re.compile(r"(?:k|mm?|bn|\s?(?:thousand|million|billion))\b", re.I)
_PRICED = re.compile(rf"{_CURRENCY}[\s(-]*$")
_PART_BEFORE = re.compile(r"(?:\d[-/:]|[A-Z\d]-|\*|(?<![A-Za-z])[A-Za-z]{1,2}|[A-Z]{3})$")
_PART_AFTER = re.compile(r"[-/:]\d|[A-Za-z]+\d")
_MAX_DIGITS = 24


def _numbers(line: str, type: ValueType, style: Style) -> Iterator[Mention]:
    if type == "money":
        line = _CENTS_BOX.sub(r"\1.\2", line)
    for found in _NUMBER.finditer(line):
        start, end = found.span()
        before, after = line[max(0, start - 24) : start], line[end : end + 24]
        priced = bool(_PRICED.search(before) or re.match(rf"\s?{_CURRENCY}(?!\s*\d)", after))
        percent = bool(re.match(r"\s{0,3}(?:%|per ?cent)", after, re.I))
        in_code = _PART_BEFORE.search(before) and found[0].isdigit() and not (priced or percent)
        if in_code or _PART_AFTER.match(after) or (priced if type == "percent" else percent):
            continue
        if type != "number" and not (priced or percent) and _is_reference(before, found[0], after):
            continue
        sizes = _sizes(found[0], type, style.decimal_mark)
        if scale := _SCALE.match(after):
            sizes = [size * 10 ** _SCALES[scale[0].strip().casefold()] for size in sizes]
            after = after[scale.end() :]
        signs = _signs(before, after)
        readings = tuple(size.copy_sign(sign) for size in sizes for sign in signs)
        if readings:
            yield Mention(start, end, readings, ambiguous=len(sizes) > 1)
        # In `2 150.00`, the 2 is as likely a quantity.
        if not priced and (last := re.fullmatch(r"\d+ (\d{3}\.\d\d)", found[0])):
            yield Mention(start + last.start(1), end, (Decimal(last[1]),))


def _is_reference(before: str, digits: str, after: str) -> bool:
    """An account, a page or a form's box has a number too."""
    numbers_a_box = re.search(r"(?:^|\s\s)$", before) and re.match(r"[a-z]?\. [A-Z]", after)
    named = re.search(r"(?i)\b(?:page|section|item|line|box) $", before)
    return digits.isdigit() and bool(numbers_a_box or named or re.match(r"0\d|\d{9}", digits))


def _sizes(written: str, type: ValueType, decimal_mark: str | None) -> list[Decimal]:
    """What the digits may mean: two things for `1.234`, unless the document settles it."""
    digits = re.sub(r"[\s']", "", written)
    sizes = {}
    for mark, group in (".,", ",."):
        whole = rf"\d*|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}"
        if 0 < len(digits) <= _MAX_DIGITS and re.fullmatch(rf"(?:{whole})(?:[{mark}]\d+)?", digits):
            sizes[mark] = Decimal(digits.replace(group, "").replace(mark, "."))
    if len(set(sizes.values())) < 2:
        return list(sizes.values())[:1]
    if type == "percent":
        return [min(sizes.values())]
    size = sizes[decimal_mark or "."]
    # Money seldom has three decimals, so that reading is never taken on trust.
    return [size] if type == "number" or size == max(sizes.values()) else list(sizes.values())


def _signs(before: str, after: str) -> tuple[int, ...]:
    """Both signs where a dash or a bracket may be only punctuation."""
    lead = re.sub(rf"{_CURRENCY}\s*(?=[(-]?$)", "", before)
    tail = re.sub(rf"^\s?(?:%|{_CURRENCY})", "", after)
    if re.search(r"\(\s?$", lead) and re.match(r"\s?\)", tail):
        aside = re.match(r"\s?\)(?: [a-z]|[,.;])", tail) or re.search(
            r"(?i)(dollars|cent) ?\($", lead
        )
        return (1, -1) if aside else (-1,)
    if lead.endswith("-"):
        return (1,) if re.search(r"[\d%-]-$", lead) else (1, -1) if lead[-2:-1].isalpha() else (-1,)
    if re.search(r"(?:\S\s\s+|[:|$]\s*)- $", lead) or re.match(r"-(?:\s|$)", tail):
        return (-1,)
    return (1, -1) if lead.endswith("- ") or re.match(r"\s?(?:DR|CR)\b", tail) else (1,)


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


def _answers(line: str) -> Iterator[Mention]:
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


def read_value(text: str, type: ValueType) -> Mention | None:
    """The one value that a model or a person has typed, if that is what the text holds."""
    found = mentions(plain(text).strip(), type, Style())
    return found[0] if found and all(other.end == found[0].end for other in found) else None
