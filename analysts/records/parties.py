"""Names of people and organisations: what can be one, and those that head an address."""

import re
from collections.abc import Iterator, Sequence

from analysts.documents.page.geometry import Cell
from analysts.findings.names import fold
from analysts.records import lexicon
from analysts.records.candidates import Candidate, Evidence
from analysts.records.passage import Row
from analysts.records.wording import words_in

_NAME_ENDS = re.compile(r" ?\(| [#$]| \d{2}| - |, \d|[ ,]+[xX*]{3}")
_SITE = re.compile(r"(?i)([a-z0-9-]{3,})\.(?:com|org|net|bank|example)\b")
_LINE_GAP = 2.2
_MOST_WORDS = 10


def name_in(text: str) -> str | None:
    """The name that a text starts with, unless the text is a label, an address or a sentence."""
    name = _NAME_ENDS.split(text, maxsplit=1)[0].strip(" ,;*")
    words = [word for word in words_in(name) if word.letters.isalpha() and word.stem]
    if not 0 < len(words) <= _MOST_WORDS or re.search(r"[:@?!]|www\.|\d{4}", name):
        return None
    if len(fold(name)) < 2 or lexicon.TOWN.search(text) or not name[0].isalnum():
        return None
    if words[0].stem in lexicon.TITLE_WORDS:
        return None
    formal = [word.stem in lexicon.FORM_WORDS for word in words]
    small = sum(name[word.start].islower() and len(word.letters) > 3 for word in words)
    if is_organisation(name) and len(words) > 1:
        is_label = all(formal[1:]) and (formal[0] or not is_organisation(name.split()[-1]))
        return None if is_label or small > 1 or lexicon.STREET.match(name) else name
    return None if any(formal) or small or re.search(r"\d", name) or is_organisation(name) else name


def is_organisation(name: str) -> bool:
    return bool(lexicon.ORGANISATION.search(f" {name}"))


def addressed(rows: Sequence[Row]) -> Iterator[tuple[Candidate, bool]]:
    """Each name that stands over a postal address, and whether that is the sender's own."""
    sites = {fold(site) for row in rows for site in _SITE.findall(row.text)}
    for row in rows:
        for cell in row.cells:
            is_town = lexicon.TOWN.search(row.said(cell)) or row.line.is_unsure(*cell[:2])
            if is_town and (found := _over_town(row, cell)):
                name, has_box = found
                letters = fold(str(name.value))
                yield name, has_box or any(letters in s or letters.startswith(s) for s in sites)


def letterhead(rows: Sequence[Row]) -> Iterator[Candidate]:
    """The organisation that is named at the very top or, failing that, a long name there."""
    named = [
        Candidate(name, row, cell.start, cell.start + len(name), Evidence.WEAK)
        for row in rows[:3]
        for cell in row.cells
        if (name := name_in(row.said(cell)))
        and not any(h.cell == cell and not h.spare for h in row.hits)
    ]
    firms = [each for each in named if is_organisation(str(each.value))]
    yield from firms or [n for n in named[:1] if n.row is rows[0] and len(str(n.value).split()) > 2]


def _over_town(row: Row, town: Cell) -> tuple[Candidate, bool] | None:
    block = [(row, town), *_block_above(row, town)]
    streets = [at for at, (r, cell) in enumerate(block[:4]) if lexicon.STREET.match(r.said(cell))]
    # A sorting code over the name may look like a street too.
    names = next(filter(None, (_names(block[at + 1 :]) for at in reversed(streets))), None)
    if not names or len(names) > 2:
        return None
    has_box = any(re.match(r"(?i)p\.? ?o\.? ?box", r.said(cell)) for r, cell in block)
    parts = [re.sub(r"(?i)^(?:or|and) | (?:or|and|&)$", "", str(name.value)) for name in names]
    first = names[0]
    return Candidate(" and ".join(parts), first.row, first.start, first.end, Evidence.WEAK), has_box


def _names(block: Sequence[tuple[Row, Cell]]) -> list[Candidate]:
    names: list[Candidate] = []
    for row, cell in block:
        name = name_in(row.said(cell))
        if not name or (names and _looks(name) != _looks(str(names[0].value))):
            break
        names.insert(0, Candidate(name, row, cell.start, cell.start + len(name), Evidence.WEAK))
        if is_organisation(name) or " " not in name:
            break
    return names


def _looks(name: str) -> tuple[bool, bool]:
    """What the names of joint holders have in common, and a title over them does not."""
    return is_organisation(name), name.isupper()


def _block_above(row: Row, cell: Cell) -> Iterator[tuple[Row, Cell]]:
    """The cells that line up with this one, going up until there is a gap."""
    last = row
    for above in row.within(-8):
        if last.below(above) > _LINE_GAP:
            return
        for other in above.cells:
            a, b = other.extent, cell.extent
            if min(abs(a.left - b.left), abs(a.right - b.right), abs(a.middle - b.middle)) < 1.5:
                last = above
                yield above, other
                break
