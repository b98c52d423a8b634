"""Finds where one record ends and the next begins, among pages of one kind."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from analysts.records.candidates import Candidate, Evidence
from analysts.records.passage import Row
from analysts.records.survey import Survey, within
from analysts.records.wording import key_of, keys_of

_WHOLE_PAGE = 1e9
_HEAD = 6
_FOOT = 3
Mark = tuple[Candidate, str]
"""A sure value of a field that tells records apart, and the field's name."""


def divide(survey: Survey) -> list[Sequence[Row]]:
    """Each record's rows. What follows the last of a list of records is a summary, and left out."""
    rows, marks = survey.rows, _marks(survey)
    ends = list(_last_lines(survey, {each.row.index for each, _ in marks}))
    cuts = sorted({0, len(rows), *ends, *_changes(survey, marks, ends), *_reopenings(survey)})
    marked = {name: [each for each, of in marks if of == name] for name in _identity(survey)}

    def stands(part: Sequence[Row]) -> bool:
        """A cover page, or a header that names another account, is no record by itself."""
        named = [name for name, found in marked.items() if within(found, part)]
        if survey.kind.spec.last_line:
            return part[-1].index + 1 in ends or _identity(survey)[0] in named
        is_whole_pages = not any([*part[0].within(-_WHOLE_PAGE), *part[-1].within(_WHOLE_PAGE)])
        is_a_form = len(named) > 1 and is_whole_pages and not survey.kind.layouts
        return is_a_form or _has_amounts(survey, part)

    records: list[list[Row]] = []
    for start, end in pairwise(cuts):
        part = rows[start:end]
        if ends and start >= ends[-1] and not stands(part):
            break
        if records and not (stands(part) and stands(records[-1])):
            records[-1] += part
        else:
            records.append(part)
    return [rows for rows in records if not _is_look_alike(survey, rows)] or list(records)


def is_side_by_side(survey: Survey) -> bool:
    """Whether a second person is named before any of the first one's amounts."""
    kind = survey.kind
    if not (kind.spec.sides and kind.spec.person and survey.rows):
        return False
    names = _sure(survey, kind.spec.person)
    second = next((n for n in names if not n.agrees(names[0], kind.fields[kind.spec.person])), None)
    if not second:
        return False
    first = names[0].row.index
    return not any(row.amounts for row in survey.rows[first : second.row.index + 1])


def _last_lines(survey: Survey, starts: set[int]) -> Iterator[int]:
    """Where each record of a list ends: after its last line, and the amounts that trail it."""
    keys, rows = keys_of(survey.kind.spec.last_line), survey.rows
    for row in rows if keys else ():
        if any(hit.key in keys and not hit.spare for hit in row.hits) and len(row.amounts) > 1:
            end = row.index + 1
            while end < len(rows) and end not in starts and _trails(survey, rows[end]):
                end += 1
            yield end


def _trails(survey: Survey, row: Row) -> bool:
    is_labelled = any(hit.key in survey.kind.summaries for hit in row.hits)
    return is_labelled and bool(row.amounts) and any(row.within(-1.5))


def _identity(survey: Survey) -> Sequence[str]:
    return survey.kind.spec.identity or survey.kind.required


def _sure(survey: Survey, name: str) -> list[Candidate]:
    found = survey.labelled[name]
    return [c for c in found if c.evidence == Evidence.LABEL and not (c.crowded or c.is_unsure)]


def _marks(survey: Survey) -> list[Mark]:
    marks = [(each, name) for name in _identity(survey) for each in _sure(survey, name)]
    if survey.kind.spec.last_line and survey.rows:
        name = _identity(survey)[0]
        marks += [(c, name) for c in survey.in_columns(survey.kind.fields[name], survey.rows)]
    return sorted(marks, key=lambda mark: mark[0].spot)


def _changes(survey: Survey, marks: Sequence[Mark], ends: Sequence[int]) -> Iterator[int]:
    """Where a field that tells records apart takes another value."""
    seen: dict[str, Candidate] = {}
    latest = -1
    for at, (each, name) in enumerate(marks):
        if bisect_right(ends, latest) != bisect_right(ends, each.row.index):
            seen = {}
        earlier, latest = seen.get(name), each.row.index
        spec = survey.kind.fields[name]
        if earlier and earlier.row is not each.row and not each.agrees(earlier, spec):
            cut = _cut_before(survey, each.row, earlier.row)
            first = bisect_left(marks, cut, key=lambda mark: mark[0].row.index)
            seen = {other: value for value, other in marks[first:at] if other != name}
            yield cut
        seen.setdefault(name, each)


def _reopenings(survey: Survey) -> Iterator[int]:
    """Where a ledger has ended in its closing balance, and another starts from a new one."""
    if not (ends := survey.ends):
        return
    openings, closings = ends
    items = (item for table in survey.tables.values() for item in table.items)
    listed = sorted(items, key=lambda item: item.row.index)
    for closing in (c for c in closings if c.evidence == Evidence.LABEL and not c.is_unsure):
        at = bisect_left(listed, closing.row.index, key=lambda item: item.row.index)
        if not 0 < at < len(listed):
            continue
        following = listed[at]
        if (last := listed[at - 1].balance) and last.value == closing.value:
            # Under a ledger, a recap may list some of its rows again, with no balances.
            following = next((item for item in listed[at:] if item.balance), listed[-1])
        between = survey.rows[closing.row.index + 1 : following.row.index]
        for opening in within(openings, between)[:1] if between else ():
            if opening.evidence == Evidence.WEAK and opening.value != closing.value:
                cut = _cut_before(survey, opening.row, closing.row)
                yield min([cut, *_titles(survey, closing.row, opening.row)])


def _titles(survey: Survey, earlier: Row, opening: Row) -> Iterator[int]:
    """The rows just above an opening balance that say whose it is, perhaps over other amounts."""
    above = survey.rows[max(earlier.index + 1, opening.index - _HEAD) : opening.index + 1]
    for name in (n for n in _identity(survey) if survey.kind.fields[n].type == "text"):
        found = within(survey.labelled[name], above)
        yield from (each.row.index for each in found if each.evidence < Evidence.WEAK)


def _is_look_alike(survey: Survey, rows: Sequence[Row]) -> bool:
    """Such as a loan, among the accounts of a statement: what heads it says so, or its foot."""
    barred, typical = keys_of(survey.kind.spec.unless), keys_of(survey.kind.spec.words)
    head = list(takewhile(lambda row: row.index not in survey.taken, rows[:_HEAD]))
    labels = [hit for row in head for hit in row.labels]
    if any(hit.key in barred and hit.spare < 2 for hit in labels):
        return True
    # An account of the right kind may print the terms of its overdraft under its balance.
    if not (ends := survey.ends) or any(hit.key in typical for hit in labels):
        return False
    headings = (row.text[a.start : b.end] for row in head for a, b in pairwise(row.cells))
    foot = (row for each in within(ends[1], rows)[-1:] for row in each.row.within(_FOOT))
    return any(key_of(pair) in barred for pair in headings) or any(
        hit.key in barred and not hit.before and re.match(r"[\s:$]*\d", row.text[hit.end :])
        for row in foot
        if row.index <= rows[-1].index
        for hit in row.labels
    )


def _cut_before(survey: Survey, row: Row, earlier: Row) -> int:
    """The top of the page, unless the record before goes on there. Then, after its last amount."""
    above = list(row.within(-_WHOLE_PAGE))
    is_list = bool(survey.kind.spec.last_line)
    if not (is_list or earlier.place is row.place or any(r.index in survey.taken for r in above)):
        return above[-1].index if above else row.index
    last = next((other for other in above if other.amounts or other is earlier), None)
    return last.index + 1 if last else above[-1].index if above else row.index


def _has_amounts(survey: Survey, rows: Sequence[Row]) -> bool:
    kind = survey.kind
    names = [name for name in kind.required if kind.fields[name].type == "money"] or kind.required
    found = {
        name
        for name in names
        for each in within(survey.labelled[name], rows)
        if not each.crowded and each.evidence < Evidence.GUESS
    }
    return not names or names[0] in found or len(found) > 1
