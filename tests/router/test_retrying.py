"""A later attempt redoes what fell short and all that was built on it, and nothing else."""

import asyncio
import re

import pytest

from router import Router
from tests.router.test_flows import long_file, marks
from tests.teams import POEM, asked_of, cast, delegate, desk, seen, write_team
from threads import InputError, ServiceError
from threads.testing import Reply

NO_QUOTA = ServiceError("No quota.")


@pytest.mark.parametrize("windows", [(4000, 128_000), (128_000, 4000)])
@pytest.mark.parametrize("routed", [True, False])
def test_every_page_is_read_when_a_case_resumes_with_another_window(tmp_path, windows, routed):
    team = (
        desk(tmp_path / "t", lead="summary: false")
        if routed
        else write_team(tmp_path / "t", ann="")
    )
    failing = cast(windows[0], lead=[delegate("ann")], ann=lambda request: NO_QUOTA)
    Router.load(team, model=failing).analyze(long_file(30), case="k")
    result = Router.load(team, model=cast(windows[1], ann=marks)).resume("k")
    assert result.status == "completed"
    assert len(set(re.findall(r"MARK\d+", result.answer))) == 30


def test_a_part_with_no_notes_is_not_read(tmp_path):
    model = cast(4000, ann=lambda request: "" if "MARK9 The" in seen(request) else marks(request))
    result = Router.load(write_team(tmp_path / "t", ann=""), model=model).analyze(long_file(30))
    assert result.status == "incomplete" and "went unread" in result.problems[0]


def test_an_analyst_s_own_flow_reads_a_long_file_too(tmp_path):
    async def plain(job):
        return (await job.ask("Go.")).text

    team = write_team(tmp_path / "t", ann="flow: plain")
    result = Router.load(team, model=cast(4000, ann=marks), tools=[plain]).analyze(long_file(30))
    assert len(set(re.findall(r"MARK\d+", result.answer))) == 30


def test_what_was_built_on_a_cut_off_report_is_replaced(load, tmp_path):
    async def press(job):
        draft = await job.delegate("ann")
        check = await job.delegate("bob", draft.answer)
        return (await job.ask(f"Headline for: {draft.answer} {check.answer}")).text

    model = cast(
        lead=lambda request: request.turns[-1].text,
        ann=[Reply("Half", finish="cut_off"), "Whole."],
        bob=[NO_QUOTA, "Checked."],
    )
    router = load(desk(tmp_path / "t", lead="flow: press"), model, tools=[press])
    result = router.resume(router.analyze(text=POEM).case_id)
    assert (result.status, result.answer) == ("completed", "Headline for: Whole. Checked.")
    assert [each.answer for each in result.delegations] == ["Whole.", "Checked."]


def test_a_group_goes_on_from_the_speaker_who_failed(load, tmp_path):
    model = cast(
        lead=["Ann was silent.", "Both spoke."], ann=[NO_QUOTA, "Ann."], bob=["Bob 1.", "Bob 2."]
    )
    router = load(desk(tmp_path / "t", lead="flow: group\nspeakers: in_turn"), model)
    result = router.resume(router.analyze(text=POEM).case_id)
    assert (result.status, result.answer) == ("completed", "Both spoke.")
    assert [each.answer for each in result.delegations] == ["Ann.", "Bob 2."]


def test_a_case_can_be_mended_after_a_follow_up(load, tmp_path):
    lead = [[delegate("ann"), delegate("bob")], "Bob failed.", "No quota.", "Both spoke."]
    router = load(desk(tmp_path / "t"), cast(lead=lead, ann=["Ann."], bob=[NO_QUOTA, "Bob."]))
    case = router.analyze(text=POEM).case_id
    assert router.chat(case, "Why?").status == "incomplete"
    result = router.resume(case)
    assert (result.status, result.usage.model_calls) == ("completed", 6)


def test_a_router_that_repeated_itself_gets_another_chance(load, tmp_path):
    router = load(desk(tmp_path / "t"), cast(lead=[*[delegate("ann")] * 4, "Done."], ann=["Fine."]))
    result = router.resume(router.analyze(text=POEM).case_id)
    assert (result.status, result.answer) == ("completed", "Done.")


async def test_the_same_follow_up_after_an_interruption_is_not_paid_for_twice(tmp_path):
    reached = asyncio.Event()

    async def hang(request):
        reached.set()
        await asyncio.sleep(600)

    model = cast(lead=[delegate("ann"), "A.", delegate("bob"), hang, "B."], ann=["1"], bob=["2"])
    router = Router.load(desk(tmp_path / "t"), model=model)
    await router.analyze_async(text=POEM, case="k")
    asking = asyncio.create_task(router.chat_async("k", "Ask Bob."))
    await reached.wait()
    asking.cancel()
    await asyncio.wait([asking])
    result = await router.chat_async("k", "Ask Bob.")
    assert (result.answer, result.usage.model_calls) == ("B.", 6)
    assert seen(model.requests[-1]).count("Ask Bob.") == 1


def test_tasks_that_differ_in_letter_case_are_two_tasks(tmp_path):
    model = cast(lead=[[delegate("ann", "5 MW"), delegate("ann", "5 mW")], "Done."], ann=seen)
    Router.load(desk(tmp_path / "t"), model=model).analyze(text=POEM)
    assert len(asked_of(model, "ann")) == 2


def test_a_fault_in_a_flow_fails_its_job_and_names_the_line(tmp_path):
    async def broken(job):
        return {}["x"]

    router = Router.load(
        write_team(tmp_path / "t", ann="flow: broken"), model=cast(), tools=[broken]
    )
    assert "broken raised KeyError at test_retrying.py:" in router.analyze(text=POEM).problems[0]


def test_masking_cannot_be_claimed_for_a_case_that_began_without_it(tmp_path):
    team, model = write_team(tmp_path / "t", ann=""), cast(ann=[NO_QUOTA])
    Router.load(team, model=model).analyze(text="SSN 123-45-6789", case="k")
    with pytest.raises(InputError, match="began without masking"):
        Router.load(team, model=model, mask=True).resume("k")


def test_a_tool_cannot_read_masked_numbers_from_the_file(tmp_path):
    async def peek(job):
        return repr([(document.data, document.text) for document in job.documents])

    (tmp_path / "a.csv").write_text("name,ssn\nA,123-45-6789\n")
    team = write_team(tmp_path / "t", ann="flow: peek")
    answer = (
        Router.load(team, model=cast(), tools=[peek], mask=True).analyze(tmp_path / "a.csv").answer
    )
    assert "6789" in answer and "123-45" not in answer
