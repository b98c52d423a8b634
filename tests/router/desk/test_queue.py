"""The queue's order, filters and pages."""

import asyncio
from datetime import date, datetime

import pytest

from router import Cases
from router.cases.listing import CaseFilter
from threads.store import schema
from threads.store.database import Database


@pytest.fixture(params=["sqlite", "postgres"])
def cases(request):
    """Sixty cases, three a day from March 1. Every tenth waits for a person."""
    database = Database(
        request.getfixturevalue("postgres") if request.param == "postgres" else None
    )
    rows = [
        {
            "id": f"case_{n:04}",
            "fingerprint": "",
            "team": ("loans", "claims")[n % 2],
            "title": f"File {n} of 100%" if n == 7 else f"File {n}",
            "status": "completed" if n % 10 else "needs_review",
            "created_at": int(datetime(2026, 3, 1 + n // 3, (0, 12, 23)[n % 3]).timestamp()),
            "body": "{}",
        }
        for n in range(60)
    ]
    asyncio.run(database.write(lambda tx: tx.insert(schema.cases, *rows)))
    return Cases(database)


def numbers(queue):
    return [int(case.id[5:]) for case in queue.cases]


def test_cases_that_wait_come_first_and_each_case_is_on_one_page(cases):
    listed = [n for page in (1, 2, 3) for n in numbers(cases.queue(page=page))]
    assert listed == [50, 40, 30, 20, 10, 0, *(n for n in range(59, 0, -1) if n % 10)]
    assert (cases.queue(page=99).page, cases.queue(page=-1).page) == (3, 1)


def test_filters_combine_and_the_counts_follow_them(cases):
    days = {"since": date(2026, 3, 4), "until": date(2026, 3, 5)}
    assert numbers(cases.queue(CaseFilter(**days))) == [10, 14, 13, 12, 11, 9]
    queue = cases.queue(CaseFilter(**days, team="loans", status="completed"))
    assert (numbers(queue), queue.total) == ([14, 12], 2)
    assert (queue.counts, queue.teams) == ({"completed": 2, "needs_review": 1}, ["claims", "loans"])


@pytest.mark.parametrize("search", ["%", "100% FILE", "case_0007", "of\0"])
def test_a_search_takes_each_word_literally(cases, search):
    assert numbers(cases.queue(CaseFilter(search=search))) == [7]
