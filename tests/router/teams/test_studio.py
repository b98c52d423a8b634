"""The team `studio`, end to end: a mock of the Images API, and real code in bubblewrap."""

import io
import json
import re

import pytest
from PIL import Image

from tests.sandboxes import IMAGES, choose, drawn, picture
from tests.teams import outputs, seen
from threads.errors import InputError
from threads.testing import call


def illustrator(request):
    match outputs(request):
        case []:
            return call("file_search", query="house style")
        case [style]:
            look = re.search(r"like a (\w+ \w+)", style)[1]
            return call("generate_image", prompt=f"A lighthouse, as a {look}.", title="Lighthouse")
        case [_, saved]:
            return saved


def finisher(request):
    match outputs(request):
        case []:
            return call("file_search", query="how a picture is finished")
        case [guide]:
            turn, border = re.findall(r"`(\S+\(.*?\))`", guide)
            opened = f"image = Image.open({re.search(r'/mnt/data/[^,]+', seen(request))[0]!r})"
            steps = ["from PIL import Image, ImageOps", opened, f"image = {turn}"]
            return call("real_python", code="\n".join([*steps, f"{border}.save('finished.png')"]))
        case [_, saved]:
            return saved


@pytest.fixture
def images(httpx2_mock, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    return httpx2_mock.post(IMAGES).mock(side_effect=lambda request: drawn(picture(60, 40)))


def studio(play, **scripts):
    scripts = {"illustrator": illustrator, "finisher": finisher} | scripts
    return play("studio", scripts, settings={"search": "words"})


def test_a_picture_is_made_in_the_house_style_and_turned_by_code(play, images, monkeypatch):
    choose("bubblewrap", monkeypatch)
    router, _ = studio(play)
    result = router.analyze(router.team.sample())
    assert result.status == "completed"
    assert [file.name for file in result.files] == ["picture-lighthouse.png", "finished.png"]
    assert "linocut" in json.loads(images.calls.last.request.content)["prompt"]
    finished = Image.open(io.BytesIO(router.cases.read(result.case_id, "finished.png")))
    assert (finished.size, finished.getpixel((24 + 39, 24))) == ((88, 108), (255, 0, 0))


def test_a_finisher_that_only_talks_falls_short_and_the_picture_is_not_paid_for_again(
    play, images, monkeypatch
):
    choose("bubblewrap", monkeypatch)
    router, _ = studio(play, finisher=lambda request: "I turned it: finished.png.")
    result = router.analyze(router.team.sample())
    assert (result.status, len(result.files)) == ("incomplete", 1)
    assert "a saved file named *.png" in result.problems[0]
    assert studio(play)[0].resume(result.case_id).status == "completed"
    assert images.call_count == 1


@pytest.mark.httpx2(assert_all_called=False)
def test_with_only_monty_the_team_is_refused_before_anything_is_paid_for(play, images, monkeypatch):
    choose("monty", monkeypatch)
    router, model = studio(play)
    with pytest.raises(InputError, match="needs bubblewrap"):
        router.analyze(router.team.sample())
    assert not (model.requests or images.called)
