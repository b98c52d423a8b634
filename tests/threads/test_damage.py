"""One damaged row harms only its own case."""

import sqlite3
from contextlib import closing

import pytest

from router import Router
from tests.teams import write_team
from threads import RoutedeskError
from threads.testing import ScriptedModel


@pytest.mark.parametrize(
    ("damage", "status"),
    [
        ("UPDATE cases SET result = '{', body = '{' WHERE id = ?", "damaged"),
        ("UPDATE journal SET body = '{' WHERE case_id = ?", "completed"),
        ("UPDATE messages SET body = '{' WHERE case_id = ?", "completed"),
    ],
)
def test_a_damaged_case_is_listed_refused_and_deleted(tmp_path, damage, status):
    team, path = write_team(tmp_path / "t", ann=""), tmp_path / "a.db"
    router = Router.load(team, model=ScriptedModel("One.", "Two."), database=path)
    good, bad = (router.analyze(text=text).case_id for text in ("Kept.", "Lost."))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(damage, [bad])
    assert [case.status for case in router.cases.list()] == [status, "completed"]
    with pytest.raises(RoutedeskError, match="is damaged"):
        router.cases.threads(bad)
    assert router.cases.delete(bad) == bad
    assert [case.id for case in router.cases.list()] == [good]
    assert b"Lost." not in path.read_bytes()
