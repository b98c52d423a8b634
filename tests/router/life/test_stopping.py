"""Cancelling, `kill -9`, and two people at once."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest
from tenacity import Retrying, retry_if_exception_message, stop_after_delay, wait_fixed

from router import Cases, Router
from router.cases import cancelling
from tests.router.life.bills import BY
from tests.router.packets import STATEMENT, figures, lenders, packet, stub
from tests.router.test_cli import run
from tests.teams import POEM, asked_of, cast, delegate, desk, write_team
from threads import ConflictError
from threads.store.database import Database
from threads.testing import call


class Crash(BaseException):
    pass


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(cancelling, "LOOK_SECONDS", 0.05)
    monkeypatch.setenv("ROUTEDESK_LEASE_SECONDS", "3")


def held_up(server, *arguments, after=0):
    """A command in another process, once it waits for the model."""
    server.hold_at = len(server.requests) + 1 + after
    process = server.start(*arguments)
    assert server.holding.wait(120)
    return process


def once_free(act):
    """On PostgreSQL, a dead process's lease takes some seconds to lapse."""
    busy = retry_if_exception_message(match=".*Another process")
    return Retrying(retry=busy, wait=wait_fixed(0.5), stop=stop_after_delay(60), reraise=True)(act)


def test_a_case_in_another_process_is_cancelled_and_later_resumed(tmp_path, model_server, database):
    arguments = ["analyze", "--team", desk(tmp_path / "t"), "--text", POEM, "--case", "k", "--json"]
    process = held_up(model_server, *arguments, after=2)
    assert (
        "Ada cancelled the case. Wrong file."
        in run("cancel", "k", "--by", "Ada", "--reason", "Wrong file.").stdout
    )
    result = json.loads(process.communicate()[0])
    assert (process.returncode, result["status"]) == (1, "cancelled")
    assert result["delegations"][0]["status"] == "completed"
    assert [case.key for case in Cases().list(status="cancelled")] == ["k"]
    assert json.loads(run(*arguments, code=1).stdout)["status"] == "cancelled"

    assert json.loads(run("resume", "k", "--json").stdout)["status"] == "completed"
    assert len(model_server.requests) == 4
    assert "not running" in run("cancel", "k", code=2).stderr


async def test_a_case_is_cancelled_in_the_middle_of_a_tool(load, tmp_path):
    begun = asyncio.Event()

    async def wait() -> str:
        """Waits."""
        begun.set()
        return await asyncio.Future()

    model = cast(lead=[delegate("ann")], ann=[call("wait")])
    router = load(desk(tmp_path / "t", ann="tools: [wait]"), model, tools=[wait])
    running = asyncio.create_task(router.analyze_async(text=POEM, case="k"))
    await begun.wait()
    result = await router.cases.cancel_async("k", by="Ada")
    assert result == await running == await router.cases.cancel_async("k")
    assert (result.status, result.delegations[0].status) == ("cancelled", "interrupted")


def test_a_case_that_waits_for_a_person_can_be_cancelled(tmp_path):
    model = cast(ann=[call("ask_user", question="Which?"), "Thanks."])
    router = Router.load(write_team(tmp_path / "t", ann="tools: [ask_user]"), model=model)
    router.analyze(text=POEM, case="k")
    assert (router.cases.cancel("k").questions, router.cases.get("k").status) == ([], "cancelled")
    for act in (
        lambda: router.cases.sign_off("k", "approved", by="A"),
        lambda: router.chat("k", "Hi"),
    ):
        with pytest.raises(ConflictError, match="Resume"):
            act()
    assert router.resume("k").questions
    assert router.answer("k", "That one.").answer == "Thanks."
    assert len(asked_of(model, "ann")) == 2


@pytest.mark.parametrize("how", ["killed", "cancelled"])
def test_a_question_that_is_cut_off_leaves_a_signed_case_signed(tmp_path, model_server, how):
    run("analyze", "--team", desk(tmp_path / "t"), "--text", POEM, "--case", "k")
    before = Cases().sign_off("k", "approved", by="Bo")
    process = held_up(model_server, "chat", "k", "Why?")
    assert Cases().file("k").is_answering
    process.kill() if how == "killed" else Cases().cancel("k")
    process.communicate()
    after = Cases().get("k")
    assert after.but(follow_ups=[], usage=before.usage) == before
    assert not Cases().file("k").is_answering
    run("resume", "k")
    assert Cases().get("k").follow_ups[0].status == (
        "completed" if how == "killed" else "interrupted"
    )


def test_an_add_that_is_killed_is_finished_by_the_same_command(tmp_path, model_server, database):
    (late := tmp_path / "bank.txt").write_text(STATEMENT)
    router = Router.load(lenders(tmp_path))
    router.analyze(packet(stub(13, "2,000.00")), case="k")
    process = held_up(model_server, "add", "k", late, after=1)
    with pytest.raises(ConflictError, match="Another process"):
        router.cases.sign_off("k", "approved", by="Bo")
    process.kill()
    process.communicate()
    result = once_free(lambda: router.add("k", late))
    assert (figures(result)["funds"], len(result.documents)) == ("9454.90", 2)
    assert result.changes[0].name == "bank.txt" and len(model_server.requests) == 5


ACTS = {
    "add": lambda router: router.add("k", packet(stub(13, "950.00"), STATEMENT)),
    "recheck": lambda router: router.cases.recheck("k"),
    "reopen": lambda router: router.cases.reopen("k", **BY),
    "waive": lambda router: router.cases.waive("k", "is_paid", **BY),
}


@pytest.mark.parametrize("act", ACTS)
def test_a_crash_after_any_commit_leaves_an_act_undone_or_to_be_finished(
    tmp_path, monkeypatch, act
):
    def prepared(name):
        router = Router.load(team := lenders(tmp_path), model="none", database=tmp_path / name)
        router.analyze(packet(stub(13, "900.00")), case="k")
        before = router.cases.sign_off("k", "approved", by="Bo")
        (team / "lead.md").write_text((team / "lead.md").read_text().replace(">= 1000", ">= 800"))
        return router, before

    def gist(result):
        return (
            result.status,
            result.checks and [c.status for c in result.checks],
            result.changes,
            bool(result.sign_off),
            len(result.grounds),
        )

    whole, write = ACTS[act](prepared("whole.db")[0]), Database.write
    for last in count(1):
        router, before = prepared(f"{last}.db")
        commits = count(1)

        async def dying(self, work, *, commits=commits, last=last, **options):
            if next(commits) > last and getattr(work, "__name__", "") != "drop":
                raise Crash
            return await write(self, work, **options)

        with monkeypatch.context() as patch, suppress(Crash, BaseExceptionGroup):
            patch.setattr(Database, "write", dying)
            ACTS[act](router)
            break
        result = router.cases.get("k")
        assert router.cases.summary("k").status in (result.status, "interrupted")
        assert result == before or gist(router.resume("k")) == gist(whole)
    assert last > 1


def test_people_who_act_at_once_lose_nothing(tmp_path, database):
    days = range(10, 16)
    router = Router.load(lenders(tmp_path), model="none")
    router.analyze(packet(*(stub(day, f"1{day}.00") for day in days)), case="k")

    def act(day):
        if day == days[0]:
            return Cases().waive("k", "funds_within_limit", **BY)
        return Cases().correct("k", {f"pay_stub[{day - 9}].gross_pay": "100"}, **BY)

    def add(day):
        return once_free(lambda: router.add("k", text=stub(day + 10, "1.00")))

    with ThreadPoolExecutor(len(days)) as pool:
        list(pool.map(act, days))
        list(pool.map(add, days[:3]))
    file = router.cases.file("k")
    assert (figures(file.result)["pay"], len(file.history)) == ("613.00", 9)
