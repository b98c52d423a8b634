"""Dates that are printed without their year, and ranges of dates."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from itertools import pairwise

from analysts.findings.notation import Mention, month_number, serial_date
from analysts.records.passage import Row

_YEARLESS = re.compile(
    r"""(?<![\w/.,$:-])(?: (?P<a>\d\d?)[/-](?P<b>\d\d?)
    | (?P<month>[A-Za-z]{3,9})\.?(?:[ -]?|[ ]{2,3}(?=\d\b))(?P<day>\d\d?)(?:st|nd|rd|th)?
    | (?P<day2>\d\d?)(?:st|nd|rd|th)?[ -]?(?P<month2>[A-Za-z]{3,9}) )(?![\w/:]|[.,]\d)""",
    re.VERBOSE,
)
_WITHIN_MONTH = re.compile(
    r"""(?<![\w/.,$:-])(?P<start>(?:(?P<month>[A-Za-z]{3,9})\.?\ )?(?P<first>\d\d?))\ ?-\ ?
    (?P<end>(?P<last>\d\d?)(?(month),?\ |\ (?P<month2>[A-Za-z]{3,9}),?\ )
    (?P<year>20\d\d|(?(month)20\d\d|\d\d)))(?![\w/:]|[.,]\d)""",
    re.VERBOSE,
)
_YEAR_IS_BELOW = re.compile(r",\s*$")
_PACKED = re.compile(r"(?<![\w.,])(\d\d)(\d\d)((?:19|20)?\d\d)(?![\w.,])")
_TO = re.compile(
    r"(?i)(?: ?(?:at )?\d\d?:\d\d ?[ap]\.?m\.?)?[\s|]*(?:-|to|through|thru|until)[\s|:]*"
)


def days_on(row: Row, near: Sequence[date]) -> list[Mention]:
    """Every date on the row. One with no year takes that which brings it nearest to `near`."""
    spans = [pair for match in _WITHIN_MONTH.finditer(row.text) for pair in _ends(match)]
    whole = [d for d in row.values("date") if not any(_meet(d, e.start, e.end) for e in spans)]
    whole += spans
    found = list(whole)
    for match in _YEARLESS.finditer(row.text):
        is_cut = _YEAR_IS_BELOW.match(row.text, match.end())
        if not (is_cut or any(_meet(each, *match.span()) for each in whole)):
            # In `Feb 1 - Feb 7, 2022`, the end of the range gives the year.
            end = next((e for e in whole if _TO.fullmatch(row.text, match.end(), e.start)), None)
            anchors = [each for each in end.readings if isinstance(each, date)] if end else near
            if readings := _readings(match, row.passage.style.date_order, anchors):
                found.append(Mention(*match.span(), readings, ambiguous=len(readings) > 1))
    return sorted(found, key=lambda each: each.start)


def packed_days(row: Row) -> Iterator[Mention]:
    """Such as 05232026, or a sheet's 46165, which only the heading of its column makes a date."""
    for cell in row.cells if row.line.in_sheet else ():
        if (serial := serial_date(row.said(cell))) and 1990 < serial.year < 2060:
            yield Mention(cell.start, cell.end, (serial,))
    for match in _PACKED.finditer(row.text):
        a, b, year = map(int, match.groups())
        month, day = (b, a) if row.passage.style.date_order == "dmy" else (a, b)
        with suppress(ValueError):
            yield Mention(*match.span(), (date(year + 2000 * (year < 100), month, day),))


def ranges(row: Row, days: Sequence[Mention]) -> Iterator[tuple[Mention, Mention]]:
    return (pair for pair in pairwise(days) if _TO.fullmatch(row.text, pair[0].end, pair[1].start))


def _meet(found: Mention, start: int, end: int) -> bool:
    return found.start < end and start < found.end


def _ends(match: re.Match[str]) -> list[Mention]:
    """Both days of `March 1-15, 2026` or `1-15 Mar 26`."""
    month, year = month_number(match["month"] or match["month2"]), 2000 + int(match["year"][-2:])
    with suppress(ValueError):
        first, last = (date(year, month or 0, int(match[day])) for day in ("first", "last"))
        ends = [Mention(*match.span("start"), (first,)), Mention(*match.span("end"), (last,))]
        return ends * (first < last)
    return []


def _readings(match: re.Match[str], order: str | None, near: Sequence[date]) -> tuple[date, ...]:
    if match["a"]:
        a, b = int(match["a"]), int(match["b"])
        orders = {"mdy": (a, b), "dmy": (b, a)}
        options = [orders[order]] if order in orders else list(orders.values())
    else:
        month = month_number(match["month"] or match["month2"])
        options = [(month, int(match["day"] or match["day2"]))] if month else []
    found = (_nearest(month, day, near) for month, day in options)
    return tuple(dict.fromkeys(each for each in found if each))


def _nearest(month: int, day: int, near: Sequence[date]) -> date | None:
    options = []
    for year in {anchor.year + step for anchor in near for step in (-1, 0, 1)}:
        with suppress(ValueError):
            options.append(date(year, month, day))
    return min(options, key=lambda each: max(abs(each - anchor) for anchor in near), default=None)
