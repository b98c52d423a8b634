"""Holds the amounts, percentages and quotations of an answer against what it could rest on."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import accumulate, permutations
from typing import NamedTuple

from analysts.findings.model import Assessment
from analysts.findings.notation import CURRENCY, PERCENT, Style, mentions, plain

_CODE = re.compile(r"(?s)```.*?```|`[^`\n]*`|https?://\S+")
_SENTENCE = re.compile(r"(?<=[.!?])\s+(?=[A-Z])|\n\s*\n")
_UNIT_BEFORE = re.compile(rf"{CURRENCY}[ (-]{{0,2}}$")
_UNIT_AFTER = re.compile(
    rf"(?:\s?(?:[kKMB]|bn|thousand|[mb]illion)\b)?"
    rf"(?P<unit>\s?(?:{PERCENT}|{CURRENCY}(?!\s?\d)|(?:dollars|pounds|euros)\b))?"
)
_LOOKS_LIKE_MONEY = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d\d)?|\d\d+\.\d\d|[\d.]+\.\d{3},\d\d")
_HEDGE = re.compile(
    r"(?i)(?:\b(?:about|around|roughly|approx\w*\.?|nearly|almost|over|under|above|below|than"
    r"|some|close to) |[~≈] ?)\W{0,4}$"
)
_HEADS_PERCENTS = re.compile(r"(?i)(?<!\d)(?<!\d )(?:%|percent|\bpct\b)")

_QUOTED = re.compile(
    r"""" ([^"\n]*(?:\n[^"\n]+)*) " | “([^“”]+)” | „([^„“]+)“ | «([^«»]+)»
      | (?<![\w'’])['‘] (?=\w) ((?:[^'‘’\n] | (?<=\w)['’](?=\w))+) (?<=\S)['’](?!\w)
      | ^>[ ]* (?!["“\s]) (.+)""",
    re.VERBOSE | re.MULTILINE,
)
_OMISSION = re.compile(r"\.\.\.|…|\[[^\]]*\]")
_PROPOSES = re.compile(
    r"(?i)\b(?:chang(?:e|ing)|replac(?:e|ing)|swap\w*|try|suggest(?:ion|ed)?|instead|rewrit\w+"
    r"|consider|perhaps|maybe|(?:how|what) about|could|might|should|would)\b|\bI['’]d\b"
)
_SPOKEN = re.compile(r" ?(?:\w+ ){0,3}(?:said|asked|replied|whispered|shouted|muttered|cried)\b")

_QUOTED_WORDS = 3  # Fewer are a term or a nickname more often than a quotation.
_PERIODS = (2, 12, 24, 26, 52, 26 / 12, 52 / 12)
_MOST_OPERANDS = 30
_MOST_CLAIMS = 200
_MOST_NAMED = 4
_CHANCE = 0.1
"""Arithmetic excuses a number only where it would excuse at most this share of wrong ones."""


class _Number(NamedTuple):
    size: float
    is_percent: bool


class _Claim(NamedTuple):
    written: str
    number: _Number
    slack: float
    """How far from the truth it may be, and still be that truth rounded."""

    def fits(self, other: _Number) -> bool:
        is_near = abs(other.size - self.number.size) <= self.slack * (1 + 1e-6)
        return is_near and other.is_percent == self.number.is_percent


def has_claims(answer: str) -> bool:
    """Whether there is anything to check. This costs next to nothing."""
    text = _CODE.sub(" ", answer)
    return any(_quotations(text)) or bool(re.search(r"\d", text) and any(_claims(text)))


class Basis:
    """What an answer may rest on: some texts, and what code has verified and computed."""

    def __init__(self, texts: Sequence[str], assessments: Sequence[Assessment] = ()) -> None:
        self._texts, self._assessments = texts, assessments

    def unfounded(self, answer: str, *, quotations: bool = True) -> list[str]:
        """At most one remark on its numbers and one on its quotations, each to follow a subject."""
        text, remarks = _CODE.sub(" ", answer), []
        if numbers := self._unfounded_numbers(text):
            remarks.append(
                f"gives {_few(numbers)}, which no document, finding or figure bears out."
            )
        quotes = _quotations(text) if quotations else ()
        if missing := [f'"{_short(quote)}"' for quote in quotes if not self._holds(quote)]:
            remarks.append(f"quotes {_few(missing)}, which the documents do not hold.")
        return remarks

    def _holds(self, quote: str) -> bool:
        return all(_letters(part) in self._letters for part in _OMISSION.split(quote))

    @cached_property
    def _letters(self) -> str:
        return "\n".join(map(_letters, self._texts))

    def _unfounded_numbers(self, text: str) -> list[str]:
        sentences = [(each, list(_claims(each))) for each in _SENTENCE.split(text)]
        claims = list(dict.fromkeys(c for _, found in sentences for c in found))[:_MOST_CLAIMS]
        doubted = {claim for claim in claims if not self._is_known(claim)}
        for sentence, found in sentences:
            counts = [
                int(count) for count in re.findall(r"(?<![\d.,$])[1-9]\d{0,2}(?= )", sentence)
            ]
            for claim in (each for each in found if each in doubted):
                beside, shown = (
                    [c.number for c in of if c not in doubted] for of in (found, claims)
                )
                pools = (beside, shown, [*shown, *self._computed], [*shown, *self._printed])
                if any(_follows(claim, pool, counts) for pool in pools):
                    doubted.remove(claim)
        return [claim.written for claim in claims if claim in doubted]

    def _is_known(self, claim: _Claim) -> bool:
        if claim.number.size == 0 or claim.number == (100, True):
            return True
        verbatim = re.compile(
            rf"{re.escape(claim.written)}(?<![\d.,]{re.escape(claim.written)})(?![.,]?\d)"
        )
        return (
            any(map(claim.fits, self._computed + self._recorded))
            or any(map(verbatim.search, self._texts))
            or any(map(claim.fits, self._printed))
        )

    @cached_property
    def _computed(self) -> list[_Number]:
        """The case's findings and figures."""
        numbers: list[_Number] = []
        for each in self._assessments:
            values = [(f.value, f.type) for f in each.findings if f.status != "unverified"]
            numbers += _typed([*values, *((f.value, f.type) for f in each.figures)])
        return numbers

    @cached_property
    def _recorded(self) -> list[_Number]:
        """Values of records, and the numbers in rules: too many, or too plain, to compute with."""
        numbers: list[_Number] = []
        for each in self._assessments:
            rows = [row for r in each.records for rows in r.tables.values() for row in rows]
            found = (f for row in (*rows, *(r.values for r in each.records)) for f in row.values())
            numbers += _typed((f.value, f.type) for f in found if f.status != "unverified")
            rules = {f"{check.rule} {check.reason}" for check in each.checks}
            rules |= {figure.formula for figure in each.figures}
            ungrouped = re.sub(r"(?<=\d)[,_](?=\d{3})", "", " ".join(rules))
            constants = re.findall(r"\d+(?:\.\d+)?", ungrouped)
            numbers += _typed((constant, "number") for constant in constants)
        return numbers

    @cached_property
    def _printed(self) -> list[_Number]:
        return list(dict.fromkeys(number for text in self._texts for number in _numbers_in(text)))


def _typed(values: Iterable[tuple[str | None, str]]) -> Iterator[_Number]:
    """A plain number may be an amount, a percentage or a ratio."""
    for value, type in values:
        if value and type in ("money", "percent", "number"):
            size = abs(float(value))
            yield _Number(size, type == "percent")
            if type == "number":
                yield from (_Number(size, True), _Number(100 * size, True))


def _numbers_in(text: str) -> Iterator[_Number]:
    style, has_heading = Style.of(text), bool(_HEADS_PERCENTS.search(text))
    # A query's rows have commas between their cells, as their first line shows.
    if re.match(r"[^\n]*[^\d\s],\S", text):
        text += "\n" + text.replace(",", "  ")
    for line in plain(text).split("\n"):
        for type in ("number", "percent") if "%" in line or "cent" in line else ("number",):
            for value in mentions(line, type, style):
                for size in (abs(float(r)) for r in value.readings if isinstance(r, Decimal)):
                    is_marked = bool(re.match(rf"\s*{PERCENT}", line[value.end : value.end + 12]))
                    yield _Number(size, is_marked)
                    if has_heading and not is_marked:
                        yield _Number(size, True)
                    if size < 1 and not is_marked:
                        yield _Number(100 * size, True)


def _claims(text: str) -> Iterator[_Claim]:
    """Percentages, and numbers written as money. Counts and years are not claims of this kind."""
    text = plain(text).replace("*", " ")
    found = (*mentions(text, "money", Style()), *mentions(text, "percent", Style()))
    for value in sorted({each.end: each for each in reversed(found)}.values(), key=lambda v: v.end):
        digits, lead = text[value.start : value.end], text[max(0, value.start - 24) : value.start]
        before, after = _UNIT_BEFORE.search(lead), _UNIT_AFTER.match(text, value.end)
        unit, size = (after and after["unit"]) or "", value.readings[0]
        if isinstance(size, Decimal) and (before or unit or _LOOKS_LIKE_MONEY.fullmatch(digits)):
            written = (
                (before[0].rstrip("(-") if before else "") + digits + (after[0] if after else "")
            )
            number = _Number(abs(float(size)), bool(re.search(PERCENT, unit)))
            yield _Claim(written, number, _slack(digits, abs(size), bool(_HEDGE.search(lead))))


def _slack(digits: str, size: Decimal, is_hedged: bool) -> float:
    """Half its last digit. Zeros at the end may be rounding too, within a few hundredths."""
    figures = re.sub(r"\D", "", digits).lstrip("0")
    if not (figures and size):
        return 0
    last = 10.0 ** (size.adjusted() + 1 - len(figures))
    zeros = 0 if re.search(r"[.,]\d\d?$", digits) else len(figures) - len(figures.rstrip("0"))
    share, reach = (0.1, 1.0) if is_hedged else (0.02, 0.5)
    return max(last * reach, min(last * 10.0**zeros * reach, float(size) * share))


def _follows(claim: _Claim, operands: Sequence[_Number], counts: Sequence[int]) -> bool:
    """Whether one step of arithmetic gives it, and would seldom give a number picked at random."""
    operands = [each for each in dict.fromkeys(operands) if each.size]
    if len(operands) > _MOST_OPERANDS:
        return False
    amounts = [size for size, is_percent in operands if not is_percent]
    percents = [size for size, is_percent in operands if is_percent]
    size, is_percent = claim.number
    results = _percents(amounts, percents) if is_percent else _amounts(amounts, percents, counts)
    near = {round(result, 6) for result in results if abs(result - size) <= size / 2}
    misses = [abs(each - size) for each in near if claim.fits(_Number(each, is_percent))]
    if not misses:
        return False
    width = 2 * min(claim.slack, max(min(misses), 0.5))
    return (len(near) - 1) * width <= _CHANCE * size


def _percents(amounts: Sequence[float], percents: Sequence[float]) -> Iterator[float]:
    for a, b in permutations(amounts, 2):
        yield from (100 * a / b, 100 * abs(a - b) / b)
    for p, q in permutations(percents, 2):
        yield from (p + q, p - q)
    yield from (100 - p for p in percents)


def _amounts(
    amounts: Sequence[float], percents: Sequence[float], counts: Sequence[int]
) -> Iterator[float]:
    for a, b in permutations(amounts, 2):
        yield from (a + b, a - b)
    for at, a in enumerate(amounts):
        yield from accumulate(amounts[at:])
        yield from (a - rest for rest in accumulate(amounts[at + 1 :]))
        for factor in (*_PERIODS, *counts[:_MOST_OPERANDS]):
            yield from (a * factor, a / factor)
        for share in (p / 100 for p in percents):
            yield from (a * share, a * (1 - share), a * (1 + share))


def _quotations(text: str) -> Iterator[str]:
    """Without a wording that the writer proposes, or that a story's character speaks."""
    for found in _QUOTED.finditer(text):
        quote = next(filter(None, found.groups()), "")
        sentence = _SENTENCE.split(text[max(0, found.start() - 300) : found.start()])[-1]
        is_own = _PROPOSES.search(_QUOTED.sub("", sentence)) or _SPOKEN.match(text, found.end())
        if len(quote.split()) >= _QUOTED_WORDS and not quote[0].isspace() and not is_own:
            yield quote


def _letters(text: str) -> str:
    """A quotation may differ in case, punctuation and line breaks."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", text.casefold()))


def _short(quote: str) -> str:
    return textwrap.shorten(quote, 80, placeholder="...")


def _few(items: Sequence[str]) -> str:
    *first, last = named = list(dict.fromkeys(items))
    if len(named) > _MOST_NAMED:
        first, last = named[:_MOST_NAMED], f"{len(named) - _MOST_NAMED} more"
    return f"{', '.join(first)} and {last}" if first else last
