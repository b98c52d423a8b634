"""A persona's `fallback`: a second model, on a second server, for when its own fails."""

import asyncio

import pytest

from router import Router
from router.work.staff import check_team
from tests.teams import POEM, desk, write_team
from tests.vendors import Mistral, OpenAI
from tests.vendors.server import ANSWER, KEY, Said
from threads import InputError
from threads.store import rows

FALLBACK = "fallback: chat@spare:m"


@pytest.fixture
def servers(monkeypatch):
    with OpenAI() as own, Mistral() as spare:
        named = {"SPARE_BASE_URL": f"{spare.url}/v1", "SPARE_API_KEY": KEY}
        for name, value in (own.settings | named | {"ROUTEDESK_MODEL": own.spec}).items():
            monkeypatch.setenv(name, value)
        yield own, spare


@pytest.fixture
def solo(tmp_path):
    return lambda **options: Router.load(write_team(tmp_path / "t", solo=FALLBACK), **options)


@pytest.mark.parametrize(
    ("status", "said", "wait", "faults", "tries", "falls_back"),
    [
        (503, "Busy", "0", 2, 3, False),
        (503, "Busy", "0", 9, 3, True),
        (429, "Slow down", "60", 9, 1, True),
        (429, "insufficient_quota", "0", 9, 1, True),
        (400, "context_length_exceeded", "0", 9, 1, True),
    ],
)
def test_it_answers_only_when_the_own_model_does_not(
    servers, solo, caplog, status, said, wait, faults, tries, falls_back
):
    own, spare = servers
    own.next = [own.error(status, said)] * faults
    own.next[0].headers["retry-after"] = wait
    result = solo().analyze(text=POEM)
    assert (result.status, result.answer, result.usage.model_calls) == ("completed", ANSWER, 1)
    assert (len(own.requests), len(spare.requests)) == (tries, falls_back)
    assert ("chat@spare:m is asked in place of" in caplog.text) is falls_back


def test_a_case_waits_out_an_outage_once_and_the_next_case_tries_again(servers, tmp_path):
    own, spare = servers
    own.next = [own.error(503, "Busy")] * 3
    router = Router.load(desk(tmp_path / "t", lead=FALLBACK))
    result = router.analyze(text=POEM)
    assert (result.status, result.usage.model_calls, len(own.requests)) == ("completed", 3, 3)
    spare.requests.clear()
    assert router.analyze(text=POEM).status == "completed" and spare.requests == []


def test_it_takes_over_a_run_with_its_calls_and_is_named_on_its_step(servers, tmp_path):
    own, spare = servers
    delegation = ("run_analyst_ann", {"reason": "She fits.", "task": "Read."})
    own.next = [Said(calls=(delegation,)), Said("A frog."), own.error(401, "No")]
    router = Router.load(desk(tmp_path / "t", lead=FALLBACK))
    result = router.analyze(text=POEM)
    assert (result.status, result.answer) == ("completed", ANSWER)
    assert "A frog." in str(spare.requests[-1]) and "encrypted" not in str(spare.requests)
    database = router.staff.database
    steps = asyncio.run(database.read(lambda tx: rows.steps(tx, thread_id=result.main_thread_id)))
    assert [step.metadata.get("model") for step in steps] == [None, "chat@spare:m"]
    assert router.models == [own.spec, "chat@spare:m"]


def test_a_persona_with_its_own_model_is_not_sent_to_the_teams_fallback(servers, tmp_path):
    own, spare = servers
    own.next = [own.error(400, "Not this")] * 9
    team = write_team(
        tmp_path / "t", lead=f"analysts: [ann]\nrouting: all\n{FALLBACK}", ann=f"model: {own.spec}"
    )
    result = Router.load(team).analyze(text=POEM)
    assert result.delegations[0].status == "failed"
    assert {request["messages"][0]["content"] for request in spare.requests} <= {"You are lead."}


async def test_streamed_text_of_the_model_that_failed_is_taken_back(servers, solo):
    own, _ = servers
    own.next = [Said("The total is 1,2", breaks_off=True)] * 3
    shown = ""
    async for event in solo().stream(text=POEM):
        shown = "" if event.type == "retry" else shown + event.text * (event.type == "text")
    assert shown == event.result.answer == ANSWER


def test_when_both_fail_both_causes_are_given_and_the_case_resumes(servers, solo):
    own, spare = servers
    own.next, spare.next = [own.error(401, "No")], [spare.error(402, "No")]
    router = solo()
    result = router.analyze(text=POEM)
    assert result.status == "failed"
    assert "OPENAI_API_KEY" in result.problems[0] and "no quota" in result.problems[0]
    assert router.resume(result.case_id).status == "completed"


def test_a_cut_off_answer_is_not_asked_of_the_fallback(servers, solo):
    own, spare = servers
    own.next = [Said("So", finish="incomplete")]
    assert solo().analyze(text=POEM).status != "completed" and spare.requests == []


def test_a_fallback_that_cannot_work_is_found_before_any_call(servers, solo, tmp_path, monkeypatch):
    own, _ = servers
    with pytest.raises(InputError, match=r"(?s)solo\.md.*not a model"):
        check_team(write_team(tmp_path / "bad", solo="fallback: acme:m"))
    monkeypatch.delenv("SPARE_BASE_URL")
    with pytest.raises(InputError, match="SPARE_BASE_URL"):
        solo().analyze(text=POEM)
    assert own.requests == []
