"""Dates, in digits or with a month's name. A date has a year."""

import functools
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

_LANGUAGES = ("de", "de_AT", "nl", "fr", "es", "it", "pt", "da", "sv", "nb", "pl")
_ENGLISH = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, name in enumerate(_ENGLISH.split(), 1)
    for spelling in (name, name[:3])
} | {"sept": 9}
_FIRST_SHORT_YEAR = 1950

_NAME = "|".join(sorted(_MONTHS, key=len, reverse=True))
_WORD = r"(?:[^\W\d]|[\u0300-\u036f]){3,12}"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|[º°])?"
_ENDS = r"(?!\d|[.,:/]\d)"
_YEAR = rf"(?P<year>\d{{4}}|\d\d){_ENDS}"
_SEP = r"[\s.,/-]{0,4}"
_GAP = r"[^\S\n]{0,10}"
_WRITTEN = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?<!\d)(?P<year>\d{{4}}) ?([/.-]) ?(?P<month>\d\d?|{_NAME}) ?\2 ?(?P<day>\d\d?)(?!\d)",
        rf"(?<!\d)(?<!\d[./])(?P<a>\d\d?){_GAP}([/.-]){_GAP}(?P<b>\d\d?){_GAP}\2{_GAP}{_YEAR}",
        rf"(?<![a-z])(?P<month>{_NAME}){_SEP}{_DAY}(?!\d){_SEP}(?P<year>\d{{4}}){_ENDS}",
        rf"(?<!\d){_DAY}{_SEP}(?:(?:day )?of |de )?(?P<month>{_WORD}){_SEP}(?:del? )?{_YEAR}",
    )
)
_IN_BOXES = re.compile(rf"(?<![\d.,])(?P<a>\d\d)[\s|¦]{{1,10}}(?P<b>\d\d)[\s|¦]{{1,10}}{_YEAR}")
_COULD_HOLD_ONE = re.compile(r"\d\D{1,24}\d\d")
_MONTH_BEFORE = re.compile(rf"\b(?:{_NAME})\.? $", re.IGNORECASE)
_MONTH_AFTER = re.compile(rf" (?:{_NAME})\b", re.IGNORECASE)
_TIME = re.compile(r"[\sT,]+(\d\d?):([0-5]\d)(?::([0-5]\d))?\s?([AP]M)?$", re.IGNORECASE)
_ORDER_HINTS = {
    "mdy": re.compile(r"\bmm\W{0,12}dd\W{0,12}yy", re.IGNORECASE),
    "dmy": re.compile(r"\bdd\W{0,12}mm\W{0,12}yy", re.IGNORECASE),
}


class WrittenDate(NamedTuple):
    start: int
    end: int
    by_order: Mapping[str, date]
    """What it means if read as `mdy` and as `dmy`, for each order in which it is a date."""

    def readings(self, order: str | None) -> tuple[date, ...]:
        if order and order in self.by_order:
            return (self.by_order[order],)
        return tuple(dict.fromkeys(self.by_order.values()))


def month_number(word: str) -> int | None:
    """1 for `January`, `Jan.`, `janvier` or `Januar`."""
    key = _unaccented(word)
    return _MONTHS.get(key) or _foreign_months().get(key)


def _unaccented(word: str) -> str:
    letters = unicodedata.normalize("NFD", word.casefold().strip(". "))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@functools.cache
def _foreign_months() -> dict[str, int]:
    from babel.dates import get_month_names

    return {
        _unaccented(spelling): number
        for language in _LANGUAGES
        for width in ("wide", "abbreviated")
        for context in ("format", "stand-alone")
        for number, name in get_month_names(width, context, language).items()
        for spelling in (name, name.replace("ä", "ae"))
    }


def dates(line: str, *, in_boxes: bool = False) -> list[WrittenDate]:
    """From left to right. `in_boxes` also reads a form's `03 04 26`, which may be three numbers."""
    if not _COULD_HOLD_ONE.search(line):
        return []
    found = [match for pattern in _WRITTEN for match in pattern.finditer(line)]
    # Where two overlap, as in a range, a full year counts for more, and then the earlier start.
    found.sort(key=lambda match: (-len(match["year"]), match.start()))
    found += _IN_BOXES.finditer(line) if in_boxes else ()
    taken: set[int] = set()
    kept = []
    for match in found:
        stretch = range(*match.span())
        if taken.isdisjoint(stretch) and _is_likely(match) and (by_order := dict(_meanings(match))):
            taken.update(stretch)
            kept.append(WrittenDate(*match.span(), by_order))
    return sorted(kept, key=lambda each: each.start)


def _is_likely(found: re.Match[str]) -> bool:
    """Two digits may be the day of a second date, as in `Feb 1 - Feb 17` or `Jan 05 Jan 07`."""
    line, year = found.string, found["year"]
    if len(year) == 4:
        return year[:2] in ("19", "20") or found[0] == line
    if " - " in found[0] and found[0].count("-") != found[0].count(" - "):
        return False
    if (month := found.groupdict().get("month")) is None:
        return True
    # `out`, `set` and `ago` are months elsewhere, and words here.
    may_be_a_word = len(month) == 3 and month.casefold() not in _MONTHS and " " in found[0]
    return not (
        may_be_a_word
        or _MONTH_BEFORE.search(line, max(0, found.start() - 12), found.start())
        or _MONTH_AFTER.match(line, found.end())
    )


def _meanings(found: re.Match[str]) -> Iterator[tuple[str, date]]:
    parts = found.groupdict()
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year = _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100
    if "a" in parts:
        a, b = int(parts["a"]), int(parts["b"])
        orders = {"mdy": (a, b), "dmy": (b, a)}
    else:
        month = int(parts["month"]) if parts["month"].isdecimal() else month_number(parts["month"])
        orders = dict.fromkeys(_ORDER_HINTS, (month or 0, int(parts["day"])))
    for order, month_and_day in orders.items():
        with suppress(ValueError):
            yield order, date(year, *month_and_day)


def undated(line: str, found: list[WrittenDate]) -> str:
    """The line with its dates blotted out, so that none of their parts is taken for a number."""
    pieces, at = [], 0
    for each in found:
        pieces += [line[at : each.start], "#" * (each.end - each.start)]
        at = each.end
    return "".join(pieces) + line[at:]


def orders_shown(text: str, found: list[WrittenDate]) -> set[str]:
    """Those that a date of the text can only have, or that a heading such as `DD/MM/YY` gives."""
    proven = {order for each in found if len(each.by_order) == 1 for order in each.by_order}
    return proven | {order for order, hint in _ORDER_HINTS.items() if hint.search(text)}


def whole_date(text: str) -> tuple[WrittenDate, str | None] | None:
    """The date that a `plain` text wholly is, and the time of day after it, as `14:30:00`."""
    if len(text) > 60:
        return None
    time = None
    if clock := _TIME.search(text):
        hour = int(clock[1])
        if clock[4]:
            hour = hour % 12 + 12 * (clock[4].upper() == "PM")
        if hour > 23:
            return None
        text, time = text[: clock.start()], f"{hour:02}:{clock[2]}:{clock[3] or '00'}"
    found = dates(text, in_boxes=True)
    return (found[0], time) if found and found[0][:2] == (0, len(text)) else None


def serial_date(cell: str) -> date | None:
    """A spreadsheet that has lost a date's format shows the days since the end of 1899."""
    serial = re.fullmatch(r"(\d{5})(?:[.,]\d+)?", cell)
    return date(1899, 12, 30) + timedelta(days=int(serial[1])) if serial else None
