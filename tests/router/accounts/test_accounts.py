"""Accounts, tokens, the log and retention, from Python and the command line."""

import asyncio
import csv
import io
import json
from pathlib import Path

import pytest

from router import Router
from router.accounts import KEY_HOLDER, Accounts, Actor, AuditLog, audit, purge
from router.accounts.passwords import SlowDownError
from tests.router.accounts.signing_in import PASSWORD
from tests.router.test_cli import run
from tests.teams import write_team
from threads.errors import ConflictError, InputError
from threads.testing import ScriptedModel

DAY = 86_400


def check(database, name, password, address="192.0.2.1"):
    accounts = Accounts(database, Actor("", "desk", address))
    return asyncio.run(accounts.check_password_async(name, password))


def bearer(accounts, secret):
    return asyncio.run(accounts.bearer_async(secret, "the key"))


def test_users_are_added_listed_changed_and_removed(database):
    typed = f"\ufeff{PASSWORD}\r\n".encode()
    run("users", "add", " Ada  Sample", "--role", "Reviewer", "--password-stdin", input=typed)
    assert "no password" in run("users", "add", "bo", "--role", "viewer", "-t", "a/Loans/").stderr
    assert "already" in run("users", "add", "ADA SAMPLE", "--role", "admin", code=2).stderr
    assert check(database, "ada sample", PASSWORD.replace("ä", "a\u0308")).name == "Ada Sample"
    run("users", "change", "BO", "--role", "reviewer")
    assert json.loads(run("users", "list", "--json").stdout) == [
        {"name": "Ada Sample", "role": "reviewer", "teams": None, "has_password": True},
        {"name": "bo", "role": "reviewer", "teams": ["loans"], "has_password": False},
    ]
    assert check(database, "bo", "") is None
    run("users", "remove", "bo")
    assert "has no account" in run("users", "remove", "bo", code=2).stderr
    assert "key opens the desk" in run("users", "remove", "ada sample").stderr
    assert check(database, "Ada Sample", PASSWORD) is None


@pytest.mark.parametrize(
    ("arguments", "typed", "said"),
    [
        (["a", "--role", "viewer", "--password-stdin"], b"short\n", "8 to 1,000"),
        (["a", "--role", "viewer", "--password-stdin"], b"", "8 to 1,000"),
        (["a", "--role", "viewer", "--password-stdin"], b"\xff" * 9, "not UTF-8"),
        (["a\x1b[2J", "--role", "viewer"], b"", "printable"),
        ([" ", "--role", "viewer"], b"", "printable"),
        (["a", "--role", "admin", "--team", "loans"], b"", "every team"),
    ],
)
def test_a_bad_user_is_refused_with_the_cause(arguments, typed, said):
    assert said in run("users", "add", *arguments, input=typed, code=2).stderr
    assert Accounts().users() == []


def test_no_secret_is_stored_and_a_hash_has_its_real_cost(tmp_path):
    accounts = Accounts(path := tmp_path / "kept" / "a.db")
    accounts.add("Ada", "admin", password=PASSWORD)
    _, secret = accounts.add_token("Ada")
    assert check(path, PASSWORD, "in the wrong field") is None
    stored = b"".join(each.read_bytes() for each in Path(path).parent.glob("a.db*"))
    assert b"$argon2id$v=19$m=65536" in stored
    assert PASSWORD.encode() not in stored and secret.encode() not in stored


@pytest.mark.parametrize("name", ["Ada", "Nobody"])
def test_failed_tries_wait_ever_longer_with_or_without_an_account(accounts, database, later, name):
    accounts.add("Ada", "viewer", password=PASSWORD)
    assert [check(database, name, "wrong") for _ in range(5)] == [None] * 5
    for wait in (5, 10, 20):
        with pytest.raises(SlowDownError, match=f"{wait} seconds"):
            check(database, name.upper(), PASSWORD)
        later(wait)
        assert check(database, name, "wrong") is None
    assert check(database, "Ada", PASSWORD, "192.0.2.2"), "A stranger does not lock her out."
    accounts.set_password("Ada", "another password")
    assert check(database, "Ada", "another password")


async def test_tries_sent_at_once_are_all_counted(accounts, later):
    await accounts.add_async("Ada", "viewer", password=PASSWORD)
    tries = (accounts.check_password_async("Ada", f"guess {n}") for n in range(12))
    assert (await asyncio.gather(*tries, return_exceptions=True)).count(None) == 5


def test_guesses_from_many_addresses_or_at_many_names_are_slowed(later):
    for n in range(50):
        check(None, "Ada", "wrong", f"192.0.2.{n}")
    with pytest.raises(SlowDownError):
        check(None, "Ada", "wrong", "198.51.100.1")
    for n in range(100):
        check(None, f"name {n}", "wrong", "198.51.100.2")
    with pytest.raises(SlowDownError):
        check(None, "Bo", "wrong", "198.51.100.2")


def test_a_token_follows_its_account_until_it_ends(accounts, later):
    assert (bearer(accounts, "the key"), bearer(accounts, "")) == (KEY_HOLDER, None)
    accounts.add("Ada", "reviewer")
    assert bearer(accounts, "the key") is None
    revoked, leaked, brief, last = (
        run("users", "token", "ada", *more).stdout.strip() for more in ([], [], ["--days", 1], [])
    )
    accounts.change("Ada", "viewer", teams=["loans"])
    assert (bearer(accounts, brief).role, bearer(accounts, brief).teams) == ("viewer", ("loans",))
    listed = run("users", "tokens", "--json").stdout
    assert revoked not in listed
    run("users", "revoke", json.loads(listed)[0]["id"])
    run("users", "revoke", leaked)
    assert leaked not in run("users", "revoke", leaked, code=2).stderr
    later(DAY)
    assert [bool(bearer(accounts, s)) for s in (revoked, leaked, brief, last)] == [0, 0, 0, 1]
    accounts.remove("Ada")
    accounts.add("Ada", "admin")
    assert bearer(accounts, last) is None


async def test_two_admins_at_the_desk_cannot_remove_each_other(accounts, database):
    for name in ("Ada", "Bo"):
        await accounts.add_async(name, "admin")
    at_desk = Accounts(database, Actor("Ada", "desk"))
    acts = at_desk.remove_async("Bo"), at_desk.change_async("Ada", "viewer")
    ends = await asyncio.gather(*acts, return_exceptions=True)
    assert sum(isinstance(end, ConflictError) for end in ends) == 1
    assert [user.role for user in await accounts.users_async()].count("admin") == 1


@pytest.fixture
def router(database, tmp_path):
    team = write_team(tmp_path / "solo", reader="review: always")
    return Router.load(team, model=ScriptedModel(*["Read."] * 9), database=database)


def test_cases_do_not_wait_for_someone_who_cannot_act_on_them(accounts, router):
    case = router.analyze(text="One.").case_id
    accounts.add("Ada", "reviewer")
    for role, teams, kept in [("reviewer", ["solo"], "Ada"), ("reviewer", ["x"], None)]:
        router.cases.assign(case, "Ada")
        accounts.change("Ada", role, teams=teams)
        assert router.cases.summary(case).assignee == kept
    router.cases.assign(case, "Ada")
    accounts.remove("Ada")
    assert router.cases.summary(case).assignee is None


def test_the_log_is_exported_whole_and_its_text_stays_text(database, monkeypatch):
    monkeypatch.setattr(audit, "_EXPORTED_AT_ONCE", 2)
    for n in range(5):
        AuditLog().add("=Ada", "viewed", via="desk", case=f"case_{n}", detail='a\n"b",\0')
    exported = run("users", "log", "--format", "csv", "--by", "=ada").stdout_bytes
    rows = list(csv.DictReader(io.StringIO(exported.decode("utf-8-sig"))))
    assert [row["case_id"] for row in rows] == [f"case_{n}" for n in range(4, -1, -1)]
    assert (rows[0]["by"], rows[0]["detail"], rows[0]["at"][-6:]) == ("'=Ada", 'a "b",', "+00:00")
    (line,) = run("users", "log", "--format", "jsonl", "--case", "3").stdout.splitlines()
    assert json.loads(line)["by"] == "=Ada"
    assert run("users", "log").stdout.count("exported the log") == 2
    assert "no such entries" in run("users", "log", "--until", "2020-01-01").stdout


def test_a_purge_takes_only_finished_cases_that_are_old_enough(router, later):
    later(-100 * DAY)
    ids = {
        key: router.analyze(text=f"Of {key}.", case=key).case_id for key in ("old", "open", "new")
    }
    router.cases.sign_off("old", "approved", by="Ada")
    AuditLog().add("Ada", "viewed", via="desk", case=ids["old"])
    later(95 * DAY)
    router.cases.sign_off("new", "approved", by="Ada")
    later(5 * DAY)

    def keys():
        return [case.key for case in router.cases.list()]

    assert "Would delete 1 case " in run("purge", "--older-than", "90d", "--dry-run").stdout
    assert purge("4m").deleted == purge("90d", team="loans").deleted == []
    assert keys() == ["new", "open", "old"]
    done = json.loads(run("purge", "--json", env={"ROUTEDESK_RETENTION": "3 Months"}).stdout)
    assert (done["deleted"], done["undecided"], keys()) == ([ids["old"]], 1, ["new", "open"])
    assert router.cases.list(search="old") == []
    assert purge("12w", undecided=True, log=True).log_entries == 1
    assert (keys(), [each.key for each in router.cases.deletions()]) == (["new"], ["old"])
    later(2 * DAY)
    assert [entry.act for entry in AuditLog().read()] == ["purged the log", "purged", "purged"]
    purge("1d", log=True)
    assert [each.key for each in router.cases.deletions()] == ["new"]


@pytest.mark.parametrize("period", ["0d", "90", "-1y", "1.5y", "", "9" * 99 + "d"])
def test_a_period_must_be_plain(period):
    with pytest.raises(InputError, match="Write the period"):
        purge(period)
    assert purge("99999y").deleted == purge("99999w").deleted == []
