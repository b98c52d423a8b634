"""Finds where one record ends and the next begins, among pages of one kind."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from analysts.records.candidates import Candidate, Evidence
from analysts.records.passage import Row
from analysts.records.survey import Survey
from analysts.records.wording import keys_of


def divide(survey: Survey) -> list[Sequence[Row]]:
    """Each record's rows. What follows the last of a list of records is a summary, and left out."""
    rows = survey.rows
    if not rows:
        return []
    ends = list(_last_lines(survey))
    cuts = sorted({0, len(rows), *ends, *_changes(survey, set(ends))})
    records: list[list[Row]] = []
    for start, end in pairwise(cuts):
        part = rows[start:end]
        if ends and start >= ends[-1] and not _has(survey, part, survey.kind.spec.identity[:1]):
            break
        if (records and not (end in ends or _can_stand(survey, part))) or (
            records and not (start in ends or _can_stand(survey, records[-1]))
        ):
            records[-1] += part
        else:
            records.append(part)
    return list(records)


def _last_lines(survey: Survey) -> Iterator[int]:
    """Where each record of a list ends: after its last line, and the amounts that trail it."""
    keys, rows = keys_of(survey.kind.spec.last_line), survey.rows
    starts = {each.row.index for each in _identifying(survey)}
    for row in rows:
        if any(hit.key in keys and not hit.spare for hit in row.hits) and len(row.amounts) > 1:
            end = row.index + 1
            while end < len(rows) and end not in starts and _trails(survey, rows[end]):
                end += 1
            yield end


def _trails(survey: Survey, row: Row) -> bool:
    labelled = any(hit.key in survey.kind.summaries for hit in row.hits)
    previous = survey.rows[row.index - 1]
    return bool(
        labelled and row.amounts and row.place is previous.place and row.below(previous) < 2.5
    )


def _identity(survey: Survey) -> Sequence[str]:
    return survey.kind.spec.identity or survey.kind.required


def _identifying(survey: Survey) -> list[Candidate]:
    return [each for name in _identity(survey) for each in _sure(survey, name)]


def _sure(survey: Survey, name: str) -> list[Candidate]:
    found = survey.labelled[name]
    return [c for c in found if c.evidence == Evidence.LABEL and not (c.crowded or c.is_unsure)]


def _changes(survey: Survey, ends: set[int]) -> Iterator[int]:
    """Where a field that tells records apart takes another value."""
    rows, fields = survey.rows, survey.kind.fields
    marks = [(each, name) for name in _identity(survey) for each in _sure(survey, name)]
    seen: dict[str, Candidate] = {}
    latest = -1
    for each, name in sorted(marks, key=lambda mark: mark[0].spot):
        at = each.row.index
        if any(latest < end <= at for end in ends):
            seen = {}
        earlier = seen.get(name)
        if earlier and earlier.row is not each.row and not each.agrees(earlier, fields[name]):
            cut = _cut_before(survey, rows[at], earlier.row)
            seen = {n: c for c, n in marks if cut <= c.row.index < at and n != name}
            yield cut
        seen.setdefault(name, each)
        latest = at


def _cut_before(survey: Survey, row: Row, earlier: Row) -> int:
    """The top of the page, unless the record before goes on there. Then, after its last amount."""
    above = [other for other in row.within(-1e9)]
    goes_on = earlier.place is row.place or any(other.index in survey.taken for other in above)
    if not goes_on:
        return above[-1].index if above else row.index
    last = next((other for other in above if other.amounts or other is earlier), None)
    return last.index + 1 if last else row.index


def _has(survey: Survey, rows: Sequence[Row], names: Sequence[str]) -> bool:
    first, last = rows[0].index, rows[-1].index
    return any(first <= each.row.index <= last for name in names for each in _sure(survey, name))


def _can_stand(survey: Survey, rows: Sequence[Row]) -> bool:
    """A cover page, or a header that names another account, is no record by itself."""
    kind = survey.kind
    amounts = [name for name in kind.required if kind.fields[name].type == "money"]
    first, last = rows[0].index, rows[-1].index
    found = {
        name
        for name in amounts or kind.required
        for each in survey.labelled[name]
        if first <= each.row.index <= last and not each.crowded and each.evidence < Evidence.GUESS
    }
    return not kind.required or bool(found & set((amounts or kind.required)[:1])) or len(found) > 1
