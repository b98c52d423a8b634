"""The team `workshop`, end to end."""

import asyncio
import json
import shutil

import pytest

from personas.team import BUNDLED
from tests.teams import POEM, seen

READERS = ("ann", "kelly", "elise")


def reader(name):
    def script(request):
        heard = [other for other in READERS if f"{other} speaks" in seen(request)]
        return f"{name} speaks, after [{', '.join(heard)}]"

    return script


def host(*wishes):
    """Gives the floor to the first of its wishes who may have it and has not just been heard."""

    def script(request):
        if not request.profile.output:
            return f"I heard {seen(request).count(' speaks')} remarks."
        allowed = request.profile.output.json_schema["properties"]["next"]["enum"]
        fresh = [name for name in wishes if f"{name} speaks" not in seen(request)]
        return json.dumps({"next": next(name for name in (*fresh, *wishes) if name in allowed)})

    return script


def talk(*wishes, **changes):
    return {"host": host(*wishes), **{name: reader(name) for name in READERS}, **changes}


def order(result):
    return [each.analyst for each in result.delegations]


def test_the_host_chooses_who_speaks_and_all_share_one_thread(play):
    router, _ = play("workshop", talk("elise", "ann", "kelly", "user"))
    result = router.analyze(router.team.sample())
    assert (result.status, order(result)) == ("completed", ["elise", "ann", "kelly"])
    assert result.delegations[-1].answer == "kelly speaks, after [ann, elise]"
    assert {each.thread_id for each in result.delegations} == {result.main_thread_id}
    assert result.answer == "I heard 3 remarks."


def test_a_discussion_that_would_never_end_stops_after_its_rounds(play):
    result = play("workshop", talk("ann", "kelly"))[0].analyze(text=POEM)
    assert (result.status, order(result)) == ("completed", ["ann", "kelly"] * 3)


def test_readers_may_speak_in_turn(play, tmp_path):
    team = shutil.copytree(BUNDLED / "workshop", tmp_path / "workshop")
    persona = team / "host.md"
    persona.write_text(persona.read_text().replace("speakers: router", "speakers: in_turn"))
    assert order(play(team, talk())[0].analyze(text=POEM)) == [*READERS] * 2


def test_the_user_and_the_readers_call_on_one_another_by_name(play):
    router, model = play("workshop", talk("ann", "user", kelly=lambda request: "Ask @Elise."))
    result = router.chat(router.analyze(text=POEM).case_id, "@kelly, does it scan?")
    assert order(result) == ["ann", "kelly", "elise"]
    assert result.answer == "elise speaks, after [ann]"
    assert "does it scan?" in seen(model.asked_of("elise")[0])


@pytest.mark.parametrize("then", ["chat", "resume"])
async def test_the_user_may_interrupt_and_then_speak_or_let_it_go_on(play, then):
    async def hang(request):
        work.cancel()
        await asyncio.Event().wait()

    router, _ = play("workshop", talk("ann", "kelly", "user", kelly=hang))
    work = asyncio.create_task(router.analyze_async(text=POEM, case="pond"))
    await asyncio.wait([work])
    assert work.cancelled()
    router, model = play("workshop", talk("ann", "kelly", "user"))
    if then == "chat":
        result = await router.chat_async("pond", "Wait. @elise, you first.")
        assert [each.status for each in result.delegations[1:]] == ["interrupted", "completed"]
        assert (result.answer, model.speakers) == ("elise speaks, after [ann]", ["elise"])
    else:
        result = await router.resume_async("pond")
        assert (order(result), model.speakers) == (["ann", "kelly"], ["kelly", "host", "host"])
    assert result.status == "completed"
