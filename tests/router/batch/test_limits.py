import asyncio
import time
from itertools import pairwise

import pytest
from click.testing import CliRunner

from analysts.budget import Budget
from router import Router
from router.batch import Limits, run_batch
from router.cli import cli
from tests.router.batch.batches import inbox, play, rows
from tests.teams import write_team
from threads.errors import InputError, ServiceError
from threads.records import Usage
from threads.testing import Reply, ScriptedModel


@pytest.fixture
def solo(tmp_path):
    return write_team(tmp_path / "solo", ann="description: Reads.")


def timed(times, usage=None):
    def cue(request):
        times.append(time.monotonic())
        return Reply("Fine.", usage=usage or Usage())

    return ScriptedModel(cue)


def test_the_cap_holds_for_parallel_calls_and_across_runs(team, tmp_path, out):
    async def slowly(request):
        await asyncio.sleep(0.01)
        return play(request)

    model = ScriptedModel(slowly)
    router, folder = Router.load(team, model=model), inbox(tmp_path / "in", 30)

    def run(cap):
        return run_batch(router, folder, out=out, concurrency=30, limits=Limits(cap_tokens=cap))

    first = run(20_000)
    assert (first.stopped, first.ok) == ("cap", False)
    assert 19_000 < first.tokens < 20_200
    assert {row["status"] for row in rows(out)} <= {"completed", "unfinished"}
    assert len(rows(out)) == 30
    assert run(20_000).tokens < 20_200
    assert run(1_000_000).ok and len(model.requests) == 90


@pytest.mark.parametrize(
    "table",
    ["model,input,output\nscripted,2.50,10\n", "Model;Input;Output\r\nSCRIPTED;2,50 €;10,00 €\r\n"],
)
def test_money_is_counted_from_the_users_prices(solo, tmp_path, out, table):
    prices = tmp_path / "prices.csv"
    prices.write_text(table)
    usage = Usage(model_calls=1, input_tokens=200_000, output_tokens=50_000)
    router, folder = Router.load(solo, model=timed([], usage)), inbox(tmp_path / "in", 5)
    for _ in range(2):
        limits = Limits(cap_cost=3)
        ended = run_batch(router, folder, out=out, concurrency=1, limits=limits, prices=prices)
        assert (ended.done, ended.cost, ended.stopped) == (3, 3.0, "cap")
    assert [row["cost"] for row in rows(out) if row["status"] == "completed"] == [1.0] * 3


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (None, "needs --prices"),
        ("model,input,output\nother,1,2\n", "no price for the model scripted"),
        ("model,input\nscripted,1\n", "no column `output`"),
        ("model,input,output\nscripted,1,\n", "line 2"),
        ("model;input;output\nscripted;1,250;2\n", "`1,250` is not clearly a price"),
        ("model,input,output\nscripted,1,2\nScripted,3,4\n", "two prices"),
    ],
)
def test_a_cap_in_money_is_never_guessed(router, tmp_path, out, table, message):
    prices = table and tmp_path / "prices.csv"
    if table:
        prices.write_text(table)
    with pytest.raises(InputError, match=message):
        run_batch(
            router, inbox(tmp_path / "in", 1), out=out, limits=Limits(cap_cost=1), prices=prices
        )


def test_requests_are_spaced_out(solo, tmp_path, out):
    times, started = [], time.monotonic()
    router = Router.load(solo, model=timed(times))
    run_batch(router, inbox(tmp_path / "in", 6), out=out, limits=Limits(requests_per_minute=600))
    assert len(times) == 6 and all(at - started >= n * 0.1 for n, at in enumerate(times))


def test_the_tokens_that_were_really_used_set_the_pace(solo, tmp_path, out):
    times, limits = [], Limits(tokens_per_minute=600_000)
    router = Router.load(solo, model=timed(times, Usage(model_calls=1, output_tokens=2_000)))
    run_batch(router, inbox(tmp_path / "in", 3), out=out, concurrency=1, limits=limits)
    assert len(times) == 3 and all(b - a > 0.15 for a, b in pairwise(times))


def test_waiting_for_a_turn_does_not_use_up_a_cases_time(solo, tmp_path, out):
    model, limits = timed([]), Limits(requests_per_minute=40)
    router = Router.load(solo, model=model, budget=Budget(seconds=4.5))
    assert run_batch(router, inbox(tmp_path / "in", 6), out=out, limits=limits).ok
    assert len(model.requests) == 6


def test_one_429_slows_every_case(solo, tmp_path, out):
    times, both = [], asyncio.Barrier(2)

    async def cue(request):
        times.append(time.monotonic())
        if len(times) <= 2 and await both.wait():
            return ServiceError("Slow.", code="rate_limit_exceeded", retryable=True, retry_after=1)
        await asyncio.sleep(0.05)
        return "Fine."

    router = Router.load(solo, model=ScriptedModel(cue))
    assert run_batch(router, inbox(tmp_path / "in", 5), out=out, concurrency=2).ok
    assert len(times) == 6 and times[2] - times[1] >= 0.9


def test_exit_codes_tell_done_from_stopped_from_refused(model_server, team, tmp_path, out):
    def run(*more):
        command = ["batch", inbox(tmp_path / "in", 3), "--team", team, *more]
        return CliRunner().invoke(cli, [*map(str, command)])

    dry = run("--dry-run")
    assert (dry.exit_code, model_server.requests) == (0, []) and "3 cases, 3 to do" in dry.output
    assert run().exit_code == run("-o", out, "--cap-tokens", 0).exit_code == 2
    assert run("-o", out, "--concurrency", 0).exit_code == 2
    capped = run("-o", out, "--cap-tokens", 700)
    assert capped.exit_code == 1 and "reached its cap" in capped.output
    assert run("-o", out).exit_code == 0
    refused = CliRunner().invoke(cli, ["worker"])
    assert refused.exit_code == 2 and "PostgreSQL" in refused.output
