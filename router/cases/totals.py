"""Sums up many cases: their outcomes, time to decision, cost, and what people corrected."""

from collections import Counter
from collections.abc import Sequence
from math import ceil

from sqlalchemy import ColumnElement, func, select

from threads.records import Value
from threads.store.rows import Transaction
from threads.store.schema import listings


class Totals(Value):
    cases: int
    outcomes: dict[str, int]
    """`approved` and `rejected`, and the stage of each case that is not decided."""
    median_seconds: int | None
    """From a case's start to the sign-off that stands. It is one case's time, by nearest rank."""
    p90_seconds: int | None
    tokens: int
    cost: float | None
    """In US dollars, of the `priced` cases."""
    priced: int
    corrected: dict[str, int]
    """In how many cases each field was corrected, the commonest first."""


def totals(
    tx: Transaction, stage: ColumnElement[str], chosen: Sequence[ColumnElement[bool]]
) -> Totals:
    row, count = listings.c, func.count().label("count")
    outcome = func.coalesce(row.decision, stage).label("outcome")
    sums = (func.sum(row.tokens).label("tokens"), func.sum(row.cost).label("cost"))
    query = select(outcome, count, *sums, func.count(row.cost).label("priced"))
    groups = tx.query(query.where(*chosen).group_by(outcome))
    priced = sum(group["priced"] for group in groups)

    took = (row.decided_at - row.created_at).label("took")
    decided = select(took).where(*chosen, row.decided_at.is_not(None))
    times = sorted(tx.connection.scalars(decided))

    corrected = Counter[str]()
    touched = select(row.corrected, count).where(*chosen, row.corrected.is_not(None))
    for each in tx.query(touched.group_by(row.corrected).order_by(row.corrected)):
        corrected.update(dict.fromkeys(each["corrected"].split(), each["count"]))

    return Totals(
        cases=sum(group["count"] for group in groups),
        outcomes={group["outcome"]: group["count"] for group in groups},
        median_seconds=_at_rank(times, 0.5),
        p90_seconds=_at_rank(times, 0.9),
        tokens=sum(group["tokens"] for group in groups),
        cost=sum(group["cost"] or 0 for group in groups) if priced else None,
        priced=priced,
        corrected=dict(corrected.most_common()),
    )


def _at_rank(ordered: Sequence[int], share: float) -> int | None:
    return max(0, ordered[ceil(len(ordered) * share) - 1]) if ordered else None
