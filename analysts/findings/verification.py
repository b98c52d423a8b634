"""Checks one citation against the page: the quote is on it, and the value is in the quote."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic import ConfigDict

from analysts.findings.evidence import Evidence
from analysts.findings.model import Finding, to_text
from analysts.findings.notation import Mention, chosen, plain, read_value
from analysts.findings.sheet import Span
from personas.fields import FieldSpec
from threads.records import Value

REPEATED = "This value on the page is already in the list."
_LONGEST_CLAIM = 600
_INSIDE_WORD = re.compile(
    r"(?!(?<=[a-z]{3})[A-Z\d])(?<=[^\W_])[^\W_]"
    r"|(?<=[^\W_])-[^\W_]|(?<=[^\W_]-)[^\W_]|(?<=\d)[.,/]\d|(?<=\d[.,/])\d"
)


class Citation(Value):
    """What a model claims."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    quote: str
    value: str | bool
    document: str
    page: int


class _RefutedError(Exception):
    """The message says why, to the model and to the reviewer."""


def verify(
    name: str, spec: FieldSpec, citation: Citation, pages: Sequence[Evidence], taken: set[str]
) -> Finding:
    """`taken` holds the spots that this field has already cited, and gains this one."""
    finding = Finding(
        field=name,
        status="unverified",
        type=spec.type,
        value=to_text(citation.value)[:_LONGEST_CLAIM],
        document=citation.document[:_LONGEST_CLAIM],
        page=citation.page,
        quote=citation.quote[:_LONGEST_CLAIM],
    )
    try:
        page = _cited_page(citation, pages)
        places = _places(citation, page, pages)
    except _RefutedError as error:
        return finding.but(why=str(error))
    spots = {_spot(page, at): at for at in places}
    spot = next((spot for spot in spots if spot not in taken), None)
    if spot is None:
        return finding.but(why=REPEATED)
    taken.add(spot)
    return _finding_at(name, page, spots[spot]).but(quote=citation.quote, read_by="model")


def read_by_code(name: str, page: Evidence, value: Mention) -> Finding:
    """A value that stands by the field's label, though no model has cited it."""
    if page.is_text:
        value = replace(value, readings=(page.sheet.text[value.start : value.end],))
    finding = _finding_at(name, page, value).but(quote=page.quote(value), read_by="code")
    why = _doubt(value, page)
    return finding.but(status="unverified", why=why) if why else finding


def _finding_at(name: str, page: Evidence, value: Mention) -> Finding:
    words = page.sheet.locate(value.start, value.end)
    return Finding(
        field=name,
        status="verified",
        type=page.spec.type,
        value=to_text(value.readings[0]),
        document=page.sheet.document,
        page=page.sheet.number,
        spot=_spot(page, value),
        box=words.line.box(words.start, words.end),
    )


def _spot(page: Evidence, value: Mention) -> str:
    return f"{page.sheet.document}:{page.sheet.number}:{value.end}"


def _cited_page(citation: Citation, pages: Sequence[Evidence]) -> Evidence:
    named = [page for page in pages if page.sheet.document == citation.document.strip()]
    if not named:
        raise _RefutedError("There is no document of that name.")
    page = next((page for page in named if page.sheet.number == citation.page), None)
    if page is None:
        raise _RefutedError(f"Page {citation.page} is not among the pages given.")
    if page.sheet.is_picture:
        raise _RefutedError("The page is a picture, with no text to check the quote against.")
    return page


def _places(citation: Citation, page: Evidence, pages: Sequence[Evidence]) -> list[Mention]:
    """Each place on the page that bears the citation out, with its one reading."""
    quotes = list(page.sheet.find(citation.quote))
    if not quotes:
        other = next((p.sheet for p in pages if any(p.sheet.find(citation.quote))), None)
        there = f" It is on page {other.number} of {other.document}." if other else ""
        raise _RefutedError(f"The quote is not on that page.{there}")
    search = _texts if page.is_text else _values
    found = [place for quote in quotes for place in search(to_text(citation.value), page, quote)]
    if not found:
        hint = "" if page.is_text else _as_printed(to_text(citation.value), page, quotes[0])
        raise _RefutedError(f"The quote does not hold that {page.spec.type} value.{hint}")
    objections = [_doubt(place, page) or page.objection(place) for place in found]
    if all(objections):
        raise _RefutedError(objections[0])
    return [place for place, objection in zip(found, objections, strict=True) if not objection]


def _as_printed(claim: str, page: Evidence, quote: Span) -> str:
    """Where only the digits were copied, what their sign or scale makes of them."""
    for value in page.between(*quote):
        if page.sheet.text[value.start : value.end] == claim.strip("$€£ "):
            return f" With the marks around it, it is {to_text(value.readings[0])}."
    return ""


def _doubt(place: Mention, page: Evidence) -> str | None:
    """Why a value cannot be trusted, wherever it stands."""
    written = page.sheet.text[place.start : place.end]
    words = page.sheet.locate(place.start, place.end)
    if place.ambiguous:
        readings = " or ".join(map(to_text, place.readings))
        return f"{written} could be {readings}, and the document does not show which."
    if words.line.is_unsure(words.start, words.end):
        return f"The scan is unclear at {written}. Compare it with the page."
    fault = page.spec.out_of_range(place.readings[0])
    return fault and f"{to_text(place.readings[0])} {fault}."


def _values(claim: str, page: Evidence, quote: Span) -> Iterator[Mention]:
    claimed = read_value(claim, page.spec.type)
    if page.spec.choices:
        claimed = next(iter(chosen(plain(claim), page.spec.choices)), None)
    for value in page.between(*quote):
        shared = [each for each in value.readings if claimed and each in claimed.readings]
        if shared:
            yield value if value.ambiguous else Mention(value.start, value.end, (shared[0],))


def _texts(claim: str, page: Evidence, quote: Span) -> Iterator[Mention]:
    """The page's own spelling of the claim, where it is not part of a longer word or code."""
    spellings = [claim]
    if page.spec.type == "name":
        given, _, family = claim.strip().rpartition(" ")
        spellings += [f"{family}, {given}", " ".join(reversed(claim.split(",")))]
    text = page.sheet.text
    for spelling in dict.fromkeys(spellings) if re.search(r"[^\W_]", claim) else ():
        for start, end in page.sheet.find(spelling, quote):
            if not (_INSIDE_WORD.match(text, start) or _INSIDE_WORD.match(text, end)):
                yield Mention(start, end, (" ".join(text[start:end].split()),))
