"""A program written against a release keeps working: the surface may grow, and never shrink."""

from pathlib import Path

import pytest

from tests.release.surface import NEEDS, facts

RELEASED = set(Path(__file__).with_name("surface.txt").read_text().splitlines())


@pytest.fixture(scope="module")
def present():
    return set(facts())


def test_nothing_that_was_released_has_gone_or_changed(present):
    assert sorted(fact for fact in RELEASED - present if NEEDS not in fact) == []


def test_nothing_that_was_released_needs_more_of_its_caller(present):
    new = (fact for fact in present - RELEASED if NEEDS in fact)
    assert sorted(fact for fact in new if fact.partition(NEEDS)[0] in RELEASED) == []
