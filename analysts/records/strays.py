"""Amounts that have a field's label, and yet are not the record's own value of it."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import product, takewhile

from analysts.records.candidates import Candidate, Evidence
from analysts.records.passage import Row
from analysts.records.survey import Survey, within
from analysts.records.wording import keys_of

_LONGEST_SUMMARY = 12
_LEDGER_TOTALS = ("Total credits", "Total debits")
"""A field with one of these labels is for all that went into a ledger, or all that went out."""


def strays(survey: Survey, records: Sequence[Sequence[Row]]) -> set[Candidate]:
    """The amounts that are of more than one record, or of only a part of one."""
    parts = (each for rows in records for each in _part_totals(survey, rows))
    sections = (each for rows in records for each in _section_totals(survey, rows))
    return {*_grand_totals(survey, records), *parts, *sections}


def _grand_totals(survey: Survey, records: Sequence[Sequence[Row]]) -> set[Candidate]:
    """A list prints its records alike, so a label that only one has is of a total for all."""
    if not survey.kind.spec.last_line or len(records) < 2:
        return set()
    found: set[Candidate] = set()
    for name, candidates in survey.labelled.items():
        if survey.kind.fields[name].type == "money":
            each = [within(candidates, rows) for rows in records]
            for end, others in ((each[0], each[1:]), (each[-1], each[:-1])):
                usual = {_form(candidate) for own in others for candidate in own}
                found.update(candidate for candidate in end if _form(candidate) not in usual)
    return found


def _form(candidate: Candidate) -> tuple[str, bool]:
    """Its label, and whether that heads it or leads to it."""
    return candidate.wording, candidate.label is None


def _section_totals(survey: Survey, rows: Sequence[Row]) -> Iterator[Candidate]:
    """Where a table sums up each of several sections, none of those sums is the record's."""
    for alike in (
        each for table in survey.tables.values() for each in table.section_totals.values()
    ):
        totals = set(alike).intersection(rows)
        if len({row.amounts[-1].readings[0] for row in totals}) > 1:  # Or one restates the other.
            yield from (c for found in survey.labelled.values() for c in found if c.row in totals)


def _part_totals(survey: Survey, rows: Sequence[Row]) -> Iterator[Candidate]:
    """A summary's `Withdrawals` are not all of a ledger's debits if it lists fees beside them."""
    totals = [
        each
        for name, spec in survey.kind.fields.items()
        if keys_of(spec.labels) & keys_of(_LEDGER_TOTALS)
        for each in within(survey.labelled[name], rows)
    ]
    if not (totals and (ends := survey.ends)):
        return
    openings, closings = (within(found, rows)[:3] for found in ends)
    for opening in () if closings else openings:
        # No arithmetic tells a part from the whole here, so only a label that says so can.
        if len(listed := _listed_under(survey, opening.row)) > 2:
            yield from (t for t in totals if t.evidence >= Evidence.WEAK and t.row in listed)
    for opening, closing in product(openings, closings):
        if not (isinstance(opening.value, Decimal) and isinstance(closing.value, Decimal)):
            continue
        lines, change = _summary(survey, opening, closing), abs(closing.value - opening.value)
        sums = {Decimal(0)}
        for amount in lines:
            sums = {each + sign * amount for each in sums for sign in (1, -1)}
        for total in totals:
            size = abs(total.value) if isinstance(total.value, Decimal) else None
            # A whole total is alone on its side, with all of the other lines against it.
            if size and size in lines and abs(2 * size - sum(lines)) != change:
                is_vague = total.evidence >= Evidence.WEAK and len(lines) > 2
                if change in sums or is_vague:
                    yield total


def _listed_under(survey: Survey, first: Row) -> list[Row]:
    """The run of rows with amounts that follows this one, without those that say zero."""
    free = (row for row in first.within(_LONGEST_SUMMARY) if row.index not in survey.taken)
    return [row for row in takewhile(lambda row: row.amounts, free) if row.amounts[-1].readings[0]]


def _summary(survey: Survey, opening: Candidate, closing: Candidate) -> list[Decimal]:
    """The sizes of the few amounts that lead from one balance to the other, down or across."""
    rows = survey.rows[opening.row.index : closing.row.index + 1]
    if len(rows) > 2 * _LONGEST_SUMMARY or any(row.index in survey.taken for row in rows):
        return []
    column = closing.row.line.extent(closing.start, closing.end)
    amounts = [
        abs(amount)
        for row in rows
        for each in row.amounts
        if opening.spot < (row.index, each.start) < closing.spot
        and (len(rows) == 1 or row.extent(each).gap(column) < 2)
        and isinstance(amount := each.readings[0], Decimal)
        and amount
    ]
    return amounts if len(amounts) <= _LONGEST_SUMMARY else []
