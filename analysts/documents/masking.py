"""Hides social security, card and account numbers in text that is about to leave the machine."""

import re
from collections.abc import Collection, Sequence

from analysts.documents.formats import with_unique_names
from analysts.documents.model import Document

_GAP = r"[ \u00a0.\-\u2010-\u2015]"
_DASH = r"[ ]{0,12}[\-\u2010-\u2015][ ]{0,12}"
_START = r"(?<![\w*$€£])(?<![\d*][.\-/])"
_END = r"(?![\w*]|[.\-/][\d*])"
_FILLER = r"(?:[\s:#=.,|()\[\]\"'_\-]|number|num|no|nr|nbr|is|was|id|ssn){0,120}?"

_SSN = re.compile(
    rf"{_START}(?:\d{{3}}{_DASH}\d\d{_DASH}\d{{4}}|\d{{3}}([ \u00a0.])\d\d\1\d{{4}}){_END}"
)
_LABELLED_SSN = re.compile(
    r"(?<![a-z])(?:ssn|s\.s\.n|ss ?#|social[ _]security|i?tin|tax(?:payer)?[ _]id[a-z]{0,12})"
    rf"{_FILLER}(?P<number>\d(?:{_GAP}{{0,3}}\d){{8}}){_END}",
    re.IGNORECASE,
)
_LABELLED_ACCOUNT = re.compile(
    r"(?<![a-z])(?:account|acct|acc|a/c|routing|aba|checking|savings|card)"
    rf"{_FILLER}(?P<number>[a-z]{{0,4}}-?\d{{2,20}}(?:[ \-]\d{{1,12}}){{0,6}})(?![\w*]|[.,/][\d*])",
    re.IGNORECASE,
)
_COLUMN = re.compile(
    r"\b(?:ssn|social security(?: number| no\b)|(?:account|acct\.?|routing)[ _]?(?:number|no\b|#))",
    re.IGNORECASE,
)
_CELL = re.compile(rf"{_START}\d{{2,20}}(?:[ \-]\d{{2,12}}){{0,5}}{_END}")
_DIGIT_GROUPS = re.compile(rf"(?<![\w*$€£])\d{{3,19}}(?:{_GAP}{{1,2}}\d{{1,6}}){{0,40}}(?![\w*])")
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?-\d\d?-\d{4}|(?:19|20)\d\d-(?:19|20)\d\d")
# A list of assets puts a round sum after an account's kind, with nothing to call it a number.
_BALANCE = re.compile(r"[a-z]+[\s|,]+[1-9]\d{5,6}", re.IGNORECASE)
_OTHER_ID = re.compile(r"\b(?:loan|claim|policy)\W{0,3}(?:id|number|no|#)\W{0,9}$", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![\d*$€£])(?<![\d*][.,/])\d{1,20}(?:[ \-]\d{1,20}){0,8}(?![\d*]|[.,/]\d)")
_SHORTEST_RECALLED = 8
"""A number with fewer digits may well be an amount where it stands with no label."""
_CARD_SHAPES = ((4, 4, 4, 4, 3), (4, 4, 4, 4), (4, 6, 5), (4, 6, 4), (4, 4, 4, 3), (4, 4, 4, 1))


Spans = list[tuple[int, int]]


def mask(text: str) -> str:
    """Star out all but the last four digits of each such number. Columns keep their places."""
    return _starred(text, _recognised(text))


def mask_documents(documents: Sequence[Document]) -> list[Document]:
    """A number that is recognised anywhere in them is masked everywhere, label or no label.

    They lose their files, from which a tool could read the numbers.
    """
    texts = {text for each in documents for text in (each.name, *(p.text for p in each.pages))}
    spans = {text: _recognised(text) for text in texts}
    known = {_digits(text[start:end]) for text in texts for start, end in spans[text]}
    known = {number for number in known if len(number) >= _SHORTEST_RECALLED}
    masked = {text: _starred(text, spans[text] + _recalled(text, known)) for text in texts}
    return with_unique_names(
        document.but(
            name=masked[document.name],
            pages=tuple(page.but(text=masked[page.text]) for page in document.pages),
            data=b"",
            media_type="text/plain",
        )
        for document in documents
    )


def _starred(text: str, spans: Spans) -> str:
    characters = list(text)
    for start, end in spans:
        places = [at for at in range(start, end) if text[at].isalnum()]
        for at in places[:-4]:
            characters[at] = "*"
    return "".join(characters)


def _recognised(text: str) -> Spans:
    return [span for find in (_ssns, _accounts, _columns, _cards, _ibans) for span in find(text)]


def _recalled(text: str, known: Collection[str]) -> Spans:
    """Known numbers, however they are grouped, and whatever other numbers stand beside them."""
    spans: Spans = []
    for run in _NUMBER.finditer(text) if known else ():
        groups = list(re.compile(r"\d+").finditer(text, *run.span()))
        spans += [
            (first.start(), last.end())
            for at, first in enumerate(groups)
            for last in groups[at:]
            if _digits(text[first.start() : last.end()]) in known
        ]
    return spans


def _digits(text: str) -> str:
    return "".join(filter(str.isdigit, text))


def _ssns(text: str) -> Spans:
    shaped = [
        found.span() for found in _SSN.finditer(text) if not _is_other_id(text, found.start())
    ]
    return shaped + [found.span("number") for found in _LABELLED_SSN.finditer(text)]


def _accounts(text: str) -> Spans:
    labelled = _LABELLED_ACCOUNT.finditer(text)
    return [
        found.span("number")
        for found in labelled
        if _is_account(found["number"]) and not _BALANCE.fullmatch(found[0])
    ]


def _is_account(number: str) -> bool:
    return sum(map(str.isdigit, number)) >= 6 and not _DATE.match(number)


def _is_other_id(text: str, start: int) -> bool:
    return bool(_OTHER_ID.search(text[max(0, start - 30) : start]))


def _columns(text: str) -> Spans:
    """Numbers under a heading that names them, in an aligned or a delimited table."""
    spans: Spans = []
    columns: set[int] = set()
    separator, start, blanks = "", 0, 0
    for line in text.splitlines(keepends=True):
        headings = list(_COLUMN.finditer(line))
        blanks = 0 if line.strip() else blanks + 1
        if headings and not re.search(r"\*\*|\d\d", line[headings[0].end() :][:24]):
            separator = next((mark for mark in "|\t;," if mark in line), "")
            places = _places(line, separator)
            columns = {places[at] for found in headings for at in range(*found.span())}
        elif blanks > 1:
            columns = set()
        elif columns:
            places = _places(line, separator)
            cells = _CELL.finditer(line.replace(separator, "|") if separator else line)
            spans += [
                (start + cell.start(), start + cell.end())
                for cell in cells
                if _is_account(cell[0])
                and not columns.isdisjoint(places[cell.start() : cell.end()])
                and not _is_other_id(line, cell.start())
            ]
        start += len(line)
    return spans


def _places(line: str, separator: str) -> list[int]:
    """The column of each character."""
    places, column, quoted = [], 0, False
    for character in line:
        quoted ^= character == '"'
        column += not separator or (character == separator and not quoted)
        places.append(column)
    return places


def _cards(text: str) -> Spans:
    spans: Spans = []
    for run in _DIGIT_GROUPS.finditer(text):
        groups = list(re.compile(r"\d+").finditer(text, *run.span()))
        while groups:
            card = _leading_card(groups)
            if card and not _is_other_id(text, card[0].start()):
                spans.append((card[0].start(), card[-1].end()))
            groups = groups[len(card) or 1 :]
    return spans


def _leading_card(groups: list[re.Match[str]]) -> list[re.Match[str]]:
    for shape in (*_CARD_SHAPES, (len(groups[0][0]),)):
        card = groups[: len(shape)]
        digits = "".join(group[0] for group in card)
        fits = tuple(len(group[0]) for group in card) == shape and 13 <= len(digits) <= 19
        if fits and digits[0] in "23456" and _passes_luhn(digits):
            return card
    return []


def _passes_luhn(digits: str) -> bool:
    doubled = (int(digit) * (1 + at % 2) for at, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(number, 10)) for number in doubled) % 10 == 0


def _ibans(text: str) -> Spans:
    spans: Spans = []
    for found in _IBAN.finditer(text):
        # A short word in capitals after the number looks like one more group.
        for written in (found[0], found[0].rpartition(" ")[0]):
            code = written.replace(" ", "")
            if code and int("".join(str(int(c, 36)) for c in code[4:] + code[:4])) % 97 == 1:
                spans.append((found.start(), found.start() + len(written)))
                break
    return spans
