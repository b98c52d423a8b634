"""What a case costs, and a budget in money."""

import socket
from decimal import Decimal

import genai_prices
import pytest
from click.testing import CliRunner

from analysts import Budget
from router import Cases, Limits, Price, Router, run_batch
from router.cli import cli
from tests.router.packets import lenders, packet
from tests.teams import POEM, cast, delegate, desk, write_team
from threads.errors import InputError
from threads.prices import Prices, dollars
from threads.records import Usage
from threads.testing import Reply, ScriptedModel

CALL = Usage(model_calls=1, input_tokens=1000, output_tokens=100)
OWN = {"scripted": Price(input=10, output=100), "default": Price(input=10, output=100)}


class Crash(BaseException):
    pass


def crash(request):
    raise Crash


def said(text):
    return Reply(text, usage=CALL)


def routed():
    return Reply(calls=(delegate("ann"),), usage=CALL)


def listed(name, vendor, **tokens):
    return genai_prices.calc_price(genai_prices.Usage(**tokens), name, provider_id=vendor)


def test_a_case_and_each_analyst_have_a_cost(load, tmp_path):
    model = cast(lead=[routed(), said("Done.")], ann=[said("Fine.")])
    router = load(desk(tmp_path / "desk"), model, prices=OWN)
    result = router.analyze(text=POEM)
    assert result.usage.cost == Decimal("0.06")
    costs = {name: usage.cost for name, usage in result.usage_by_analyst.items()}
    assert costs == {"lead": Decimal("0.04"), "ann": Decimal("0.02")}
    assert router.cases.get(result.case_id).usage_by_analyst == result.usage_by_analyst
    for format in ("markdown", "html"):
        exported = router.cases.export(result.case_id, format).replace("\\", "")
        assert "$0.06 (lead $0.04, ann $0.02)" in exported


def test_list_prices_need_no_network(tmp_path, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It used the network."))
    reply = Reply("Fine.", usage=CALL.but(cached_tokens=400))
    model = ScriptedModel(reply, name="openai:gpt-4o")
    result = Router.load(write_team(tmp_path / "solo", ann=""), model=model).analyze(text=POEM)
    tokens = {"input_tokens": 1000, "cache_read_tokens": 400, "output_tokens": 100}
    assert 0 < result.usage.cost == listed("gpt-4o", "openai", **tokens).total_price


@pytest.mark.parametrize(
    ("model", "server"),
    [
        ("scripted", ""),
        ("openai:no-such-model", ""),
        ("chat:gpt-4o", "http://127.0.0.1:8080/v1"),
        ("chat:gpt-4o", "https://models.example/v1"),
        ("ollama:qwen3", "http://127.0.0.1:11434/v1"),
        ("openai:whisper-1", ""),  # It is in the list, with no price for tokens.
    ],
)
def test_an_unknown_price_is_not_zero(model, server):
    assert Prices().cost(model, CALL, server) is None


def test_writing_to_a_vendor_s_cache_is_priced_as_such():
    plain, written = (
        Prices().cost("anthropic:claude-sonnet-4-5", CALL.but(cache_write_tokens=count))
        for count in (0, 900)
    )
    assert plain < written


def test_one_unpriced_call_leaves_the_total_unknown():
    assert (CALL.but(cost=Decimal(1)) + CALL).cost is None
    assert (CALL.but(cost=Decimal(1)) + Usage(retries=1)).cost == 1
    assert Usage.model_validate_json('{"model_calls": 3, "input_tokens": 9}').cost is None


def test_no_model_costs_nothing_and_fits_any_budget(tmp_path):
    router = Router.load(lenders(tmp_path), model="none", budget=Budget(cost=0.01))
    assert router.analyze(packet()).usage.cost == 0


def test_a_budget_in_money_stops_a_case_and_a_larger_one_finishes_it(load, tmp_path):
    # An Assistants server tells what a run has used only when it ends, so this call is small.
    brief = Reply(calls=(delegate("ann"),), usage=Usage(input_tokens=10, output_tokens=1))
    model = cast(lead=[brief, said("Done.")], ann=[said("Fine.")])
    team = desk(tmp_path / "desk")
    stopped = load(team, model, prices=OWN, budget=Budget(cost=0.02)).analyze(text=POEM)
    assert (stopped.status, stopped.usage.cost) == ("incomplete", Decimal("0.0202"))
    assert "budget of $0.02" in stopped.problems[0] and len(model.requests) == 2
    same = load(team, model, prices=OWN, budget=Budget(cost=0.02)).resume(stopped.case_id)
    assert same.status == "incomplete" and len(model.requests) == 2
    result = load(team, model, prices=OWN, budget=Budget(cost=1)).resume(stopped.case_id)
    assert (result.status, result.usage.cost) == ("completed", Decimal("0.0402"))
    assert result.usage_by_analyst["ann"].cost == Decimal("0.02")


def test_a_budget_in_money_on_an_unpriced_model_says_so_before_any_call(load, tmp_path):
    model = cast()
    router = load(desk(tmp_path / "desk"), model, budget=Budget(cost=5))
    with pytest.raises(InputError, match=r"price of the model \w+ is not known"):
        router.analyze(text=POEM)
    assert (model.requests, list(router.cases.list())) == ([], [])


def test_what_was_paid_before_a_crash_keeps_its_price(tmp_path):
    model = cast(lead=[routed(), crash, said("Done.")], ann=[said("Fine.")])
    team = desk(tmp_path / "desk")
    with pytest.raises(Crash):
        Router.load(team, model=model, prices=OWN).analyze(text=POEM, case="a")
    assert Cases().get("a").usage.cost == Decimal("0.04")
    dearer = {"scripted": Price(input=100, output=1000)}
    result = Router.load(team, model=model, prices=dearer).resume("a")
    assert result.usage.cost == Decimal("0.24")
    assert result.usage_by_analyst["lead"].cost == Decimal("0.22")


def test_a_case_that_is_cancelled_after_a_crash_still_shows_what_it_cost(tmp_path):
    model = cast(lead=[routed(), crash], ann=[said("Fine.")])
    with pytest.raises(Crash):
        Router.load(desk(tmp_path / "desk"), model=model, prices=OWN).analyze(text=POEM, case="a")
    assert Cases().cancel("a").usage.cost == Decimal("0.04")


def test_a_case_with_unpriced_calls_is_not_held_to_money_as_if_they_were_free(tmp_path):
    model = cast(lead=[routed(), crash, said("Done.")], ann=[said("Fine.")])
    team = desk(tmp_path / "desk")
    with pytest.raises(Crash):
        Router.load(team, model=model).analyze(text=POEM, case="a")
    result = Router.load(team, model=model, prices=OWN, budget=Budget(cost=9)).resume("a")
    assert "no known price" in result.problems[0] and result.usage.cost is None


def test_a_follow_up_has_a_budget_of_its_own(tmp_path):
    model = ScriptedModel(said("Fine."), said("Because."))
    team = write_team(tmp_path / "solo", ann="")
    router = Router.load(team, model=model, prices=OWN, budget=Budget(cost=0.02))
    case = router.analyze(text=POEM).case_id
    assert router.chat(case, "Why?").answer == "Because."
    assert router.cases.get(case).usage.cost == Decimal("0.04")


def test_the_command_takes_prices_and_a_budget(model_server, tmp_path):
    (prices := tmp_path / "prices.csv").write_text("\ufeffModel,Input,Output\r\nTEST,10,100\r\n")
    command = ["analyze", "--team", str(write_team(tmp_path / "solo", ann="")), "--text", POEM]
    refused = CliRunner().invoke(cli, [*command, "--max-cost", "1"])
    assert refused.exit_code == 2 and "chat:test is not known" in refused.output
    ran = CliRunner().invoke(cli, [*command, "--max-cost", "1", "--prices", str(prices)])
    assert ran.exit_code == 0 and "110 tokens, $0.002" in ran.output


def test_a_batch_is_capped_at_list_prices(tmp_path):
    (tmp_path / "in").mkdir()
    for number in range(5):
        (tmp_path / "in" / f"{number}.txt").write_text(f"{POEM} {number}")
    model = ScriptedModel(lambda request: said("Fine."), name="openai:gpt-4o")
    router = Router.load(write_team(tmp_path / "solo", ann=""), model=model)
    each = float(listed("gpt-4o", "openai", input_tokens=1000, output_tokens=100).total_price)
    limits = Limits(cap_cost=2 * each)
    ended = run_batch(router, tmp_path / "in", out=tmp_path / "o.csv", concurrency=1, limits=limits)
    assert len(model.requests) == 2 and ended.cost == pytest.approx(2 * each)


@pytest.mark.parametrize("cost", [0, -1, float("nan"), float("inf")])
def test_a_budget_must_be_a_sum_of_money(cost):
    with pytest.raises(InputError, match="cost"):
        Budget(cost=cost)


def test_small_amounts_are_not_shown_as_nothing():
    amounts = ["0", "0.5", "0.00012345", "1234.567"]
    assert [dollars(Decimal(a)) for a in amounts] == ["$0.00", "$0.50", "$0.000123", "$1,234.57"]
