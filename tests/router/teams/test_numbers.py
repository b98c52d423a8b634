"""The team `numbers`, whose flows are written in its `tools.py`."""

import asyncio
import re
from collections import defaultdict

import pytest

from analysts import Budget
from router.work.staff import check_team
from threads.testing import call


def press(request):
    return call(request.profile.tools[0].name)


def everyone(script=press, **others):
    return defaultdict(lambda: script, others)


def tree(delegations):
    return [(each.analyst, each.status, *tree(each.delegations)) for each in delegations]


ADDER = ("adder", "completed")
NOT_ODD = ("odd", "declined")


@pytest.mark.parametrize(
    ("sample", "answer", "path"),
    [
        ("seven", "29", [("odd", "completed", ADDER)]),
        ("twenty", "22", [NOT_ODD, ("even", "completed", ("tens", "completed", ADDER))]),
        (
            "twelve",
            "18",
            [NOT_ODD, ("even", "completed", ("tens", "declined"), ("rest", "completed", ADDER))],
        ),
    ],
)
def test_each_sample_takes_its_own_way_down_the_tree(play, sample, answer, path):
    router, _ = play("numbers", everyone())
    result = router.analyze(router.team.sample(sample))
    assert (result.status, result.answer, tree(result.delegations)) == ("completed", answer, path)


async def test_cases_that_run_at_once_each_keep_their_own_number(play):
    numbers = [*range(-3, 13), 1_000, 10**30 + 1]
    all_begun = asyncio.Barrier(len(numbers))

    async def in_step(request):
        await all_begun.wait()
        return press(request)

    router, _ = play("numbers", everyone(in_step))
    cases = asyncio.gather(*(router.analyze_async(text=f"Start at {n:,}.") for n in numbers))
    expected = [n + (3 * n + 1 if n % 2 else n // 2 if n % 10 else n // 10) for n in numbers]
    assert [int(result.answer) for result in await asyncio.wait_for(cases, 60)] == expected


@pytest.mark.parametrize("text", ["seven", "7.5", "7,5", ".5", "7 or 8", "9" * 101])
def test_anything_but_one_whole_number_goes_to_a_person(play, text):
    router, model = play("numbers", everyone())
    result = router.analyze(text=text)
    assert (result.status, model.requests) == ("needs_review", [])
    assert "Give one whole number" in result.flags[0]


def test_a_model_that_only_talks_gives_no_number(play):
    result = play("numbers", everyone(lambda request: "It is 30."))[0].analyze(text="7")
    assert (result.status, result.answer) == ("failed", "")
    assert "did not call its tool" in result.problems[0]


def test_no_instructions_name_another_analyst():
    members = check_team("numbers").members
    for member in members.values():
        assert not {*re.findall(r"\w+", member.instructions.lower())} & {*members}


async def test_an_interrupted_custom_flow_resumes_with_its_state(play):
    async def hang(request):
        work.cancel()
        await asyncio.Event().wait()

    router, _ = play("numbers", everyone(adder=hang))
    work = asyncio.create_task(router.analyze_async(text="12", case="twelve"))
    await asyncio.wait([work])
    assert work.cancelled()
    router, model = play("numbers", everyone())
    result = await router.resume_async("twelve")
    assert (result.status, result.answer, model.speakers) == ("completed", "18", ["adder"])


def test_a_custom_flow_keeps_to_the_budget(play):
    router, model = play("numbers", everyone(), budget=Budget(model_calls=1))
    result = router.analyze(text="7")
    assert result.status != "completed" and "--max-calls" in result.problems[0]
    assert (result.answer, model.speakers) == ("", ["odd"])
    router, model = play("numbers", everyone())
    assert (router.resume(result.case_id).answer, model.speakers) == ("29", ["adder"])


async def test_a_custom_flow_streams_its_tool_calls(play):
    events = [event async for event in play("numbers", everyone())[0].stream(text="7")]
    assert [(event.path, event.text) for event in events if event.type == "tool"] == [
        (("main", "odd"), "triple_plus_one"),
        (("main", "odd", "adder"), "add_start"),
    ]
