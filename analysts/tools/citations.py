"""Checks the citations in an answer, written as `"quote" [name, p. N]`, against the documents."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from analysts.documents.model import Document
from analysts.findings.evidence import sheets
from analysts.findings.sheet import Sheet, squeeze
from analysts.tools.output import clip

_BRACKETS = re.compile(r"\[([^\[\]\n]{1,300})\]|\(([^()\[\]\n]{1,300})\)|【([^】\n]{1,300})】")
_PLACE = re.compile(
    r"(?:source:\s*)?(?P<name>.*?)"
    r"(?:[\s,;:]+(?:pp?|pg|pages?)[.:]?\s*(?P<first>\d{1,5})(?:\s*[-–]\s*(?P<last>\d{1,5}))?\.?)?",
    re.IGNORECASE,
)
_QUOTE = re.compile(
    r"""(?: "(?=\S) ((?:[^"] | (?<=[\s(])"[^"]++")+) "
          | “ ((?:[^“”] | “[^“”]++”)+) ”
          | „ ([^„“]+) “ | « ([^«»]+) »
          | (?<!\w)['‘] ((?:[^'‘’] | (?<=\w)['’])+) ['’]
          | ^>\s* (?!["“\s]) ([^\n]+)
        ) [\s*_.,:;—–-]* \Z""",
    re.VERBOSE | re.MULTILINE,
)
_LONGEST_QUOTE = 3_000
_OMISSION = re.compile(r"\[?(?:\.\.\.|…)\]?")
_INSIDE_NUMBER = re.compile(r"(?<=\d)[.,]?\d|(?<=\d[.,])\d")


class _Citation(NamedTuple):
    quote: str | None
    place: str
    """As written."""
    document: str | None
    pages: range | None


def check_citations(text: str, documents: Sequence[Document]) -> list[str]:
    """A message for each citation that the documents do not bear out, or if there is none."""
    citations = list(_citations(text, [document.name for document in documents]))
    quoted = {(each.document, each.pages) for each in citations if each.quote}
    if not quoted:
        return ['The answer has no citation to check. Cite as "exact words" [document, p. N].']
    pages = list(sheets(documents))
    faults = (
        _fault(each, each.quote, pages)
        if each.quote
        else f"The citation {each.place} quotes no words, so it cannot be checked."
        for each in citations
        if each.quote or (each.document, each.pages) not in quoted
    )
    return list(dict.fromkeys(filter(None, faults)))


def _citations(text: str, names: Sequence[str]) -> Iterator[_Citation]:
    since = 0
    for brackets in _BRACKETS.finditer(text):
        place = _PLACE.fullmatch(next(filter(None, brackets.groups())).strip())
        if place is None:
            continue
        document, first = _named(place["name"], names), place["first"]
        if not (document or first):
            continue
        before = text[max(since, brackets.start() - _LONGEST_QUOTE) : brackets.start()]
        found = _QUOTE.search(before)
        quote = found and next(filter(None, found.groups()))
        # Without a quote, "(see page 2)" and "(lease)" are ordinary prose.
        if quote or (first and (document or brackets[1])):
            pages = range(int(first), int(place["last"] or first) + 1) if first else None
            yield _Citation(quote, brackets[0], document, pages)
            since = brackets.end()


def _named(written: str, names: Sequence[str]) -> str | None:
    """The document meant, allowing for case and for a missing folder or extension."""
    if written in names:
        return written
    wanted = squeeze(written.strip("*`\"'"))
    for spelling in (str, lambda n: PurePosixPath(n).name, lambda n: PurePosixPath(n).stem):
        if len(found := {name for name in names if squeeze(spelling(name)) == wanted}) == 1:
            return found.pop()
    return None


def _fault(citation: _Citation, quote: str, pages: Sequence[Sheet]) -> str | None:
    cited = f'The citation "{clip(" ".join(quote.split()), 200)}" {citation.place}'
    if citation.document is None:
        return f"{cited} names no document of this case."
    named = [
        page
        for page in pages
        if page.document == citation.document
        and (citation.pages is None or page.number in citation.pages)
    ]
    if not named:
        return f"{cited} names a page that the document does not have."
    if any(_holds(page, quote) for page in named):
        return None
    if all(page.is_picture for page in named):
        return f"{cited} cannot be checked: the page is a picture with no text."
    other = next((page for page in pages if _holds(page, quote)), None)
    there = f" It is on page {other.number} of {other.document}." if other else ""
    return f"{cited} is not on that page.{there}"


def _holds(page: Sheet, quote: str) -> bool:
    """Whether the parts between ellipses stand in order, with no number cut short."""
    parts = [part.rstrip(" .,;:").strip(" *") for part in _OMISSION.split(quote)]
    at = 0
    for part in filter(None, parts):
        ends = (
            span[1]
            for span in page.find(part, (at, len(page.text)))
            if not any(_INSIDE_NUMBER.match(page.text, edge) for edge in span)
        )
        if not (at := next(ends, 0)):
            return False
    return at > 0
