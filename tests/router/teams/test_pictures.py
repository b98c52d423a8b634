"""The teams `photo` and `story`, end to end."""

import asyncio
import base64
import io
import json
import shutil

import PIL.Image
import pytest

from analysts import Budget
from analysts.documents import read_paths
from personas.team import BUNDLED
from router import Router
from tests.teams import outputs, seen
from tests.threads.hosted import KEY, URL, completion, message, response, sent
from threads.errors import InputError
from threads.records import Image
from threads.testing import call

ARTICLE = {"title": "Fair", "fullurl": "https://en.wikipedia.org/wiki/Fair", "extract": "In 1889."}


@pytest.fixture(scope="module")
def photo():
    return read_paths([BUNDLED / "photo/samples/fairground.png"])


@pytest.fixture(scope="module")
def painting():
    return read_paths([BUNDLED / "story/samples/lighthouse.png"])


@pytest.fixture
def wikipedia(httpx2_mock):
    route = httpx2_mock.get("https://en.wikipedia.org/w/api.php")
    return route.respond(json={"query": {"pages": [ARTICLE]}})


@pytest.fixture
def hosted(httpx2_mock, monkeypatch):
    """Serves one provider's API with a fixed answer."""
    monkeypatch.setenv("OPENAI_BASE_URL", URL)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def serve(provider, text):
        if provider == "chat":
            route = httpx2_mock.post(f"{URL}/chat/completions")
            return route.mock(side_effect=lambda request: completion(content=text))
        route = httpx2_mock.post(f"{URL}/responses")
        return route.mock(side_effect=lambda request: response(message(text)))

    return serve


def size_of(url):
    return PIL.Image.open(io.BytesIO(base64.b64decode(url.partition(";base64,")[2]))).size


def pictures(request):
    return [part for turn in request.turns for part in turn.content if isinstance(part, Image)]


def describer(request):
    width, height = size_of(pictures(request)[0].url)
    return f"A {'wide' if width > height else 'tall'} view. Clue: iron tower"


def detective(request):
    if found := outputs(request):
        return f"According to {found[0]}"
    return call("wikipedia", query=seen(request).partition("Clue: ")[2].partition("\n")[0])


PHOTO = {"describer": describer, "detective": detective}


def test_the_detective_searches_wikipedia_for_what_the_describer_saw(play, photo, wikipedia):
    router, model = play("photo", PHOTO)
    result = router.analyze(photo)
    assert result.status == "completed"
    assert [each.analyst for each in result.delegations] == ["describer", "detective"]
    assert result.delegations[0].answer.startswith("A wide view")
    assert wikipedia.calls.last.request.url.params["gsrsearch"] == "iron tower"
    assert "In 1889." in result.answer and ARTICLE["fullurl"] in result.answer
    assert not any(map(pictures, model.asked_of("detective")))


@pytest.mark.parametrize("provider", ["openai", "chat"])
def test_the_picture_reaches_each_hosted_provider_in_its_own_form(photo, hosted, provider):
    route = hosted(provider, "An iron tower.")
    result = Router.load("photo", model=f"{provider}:m").analyze(photo)
    assert result.delegations[0].status == "completed"
    assert result.status == "incomplete" and "without a result from wikipedia" in result.problems[0]
    turns = sent(route, 0)["input" if provider == "openai" else "messages"]
    parts = [p for turn in turns if isinstance(turn["content"], list) for p in turn["content"]]
    (image,) = (part for part in parts if "image_url" in part)
    assert image["type"] == ("input_image" if provider == "openai" else "image_url")
    width, height = size_of(
        image["image_url"] if provider == "openai" else image["image_url"]["url"]
    )
    assert width / height == pytest.approx(4 / 3, 0.01)
    assert "An iron tower." in json.dumps(sent(route, 1))


def test_a_model_that_cannot_see_is_refused_before_any_call(play, photo):
    router, model = play("photo", PHOTO, sees_images=False)
    with pytest.raises(InputError, match=r"describer looks at images.* cannot see"):
        router.analyze(photo)
    assert not model.requests


async def test_an_interrupted_sequence_goes_on_from_its_step(play, photo, wikipedia):
    async def hang(request):
        if outputs(request):
            work.cancel()
            await asyncio.Event().wait()
        return detective(request)

    router, _ = play("photo", PHOTO | {"detective": hang})
    work = asyncio.create_task(router.analyze_async(photo, case="fair"))
    await asyncio.wait([work])
    assert work.cancelled()
    router, model = play("photo", PHOTO)
    result = await router.resume_async("fair")
    assert (result.status, model.speakers, wikipedia.call_count) == ("completed", ["detective"], 1)
    assert "In 1889." in result.answer


def test_a_sequence_keeps_to_the_budget_and_keeps_what_it_finished(play, photo, wikipedia):
    router, model = play("photo", PHOTO, budget=Budget(model_calls=1))
    result = router.analyze(photo)
    assert (result.status, model.speakers) == ("incomplete", ["describer"])
    assert "--max-calls" in result.problems[0]
    router, model = play("photo", PHOTO)
    assert router.resume(result.case_id).status == "completed"
    assert set(model.speakers) == {"detective"}


def writer(request):
    if not outputs(request):
        return call("file_search", query="house style title")
    return f"An essay on {seen(request)}"


def test_the_writer_has_the_description_and_the_teams_reference_files(play, painting):
    scripts = {"observer": describer, "writer": writer}
    router, model = play("story", scripts, settings={"search": "words"})
    result = router.analyze(painting)
    assert result.status == "completed"
    assert "A wide view" in result.answer
    assert "[house-style.md, p. 1]" in result.answer and "at most five words" in result.answer
    assert "five words" not in seen(model.asked_of("observer")[0])


def test_a_persona_may_have_a_model_of_its_own(play, painting, hosted, tmp_path):
    team = shutil.copytree(BUNDLED / "story", tmp_path / "story")
    observer = team / "observer.md"
    observer.write_text(observer.read_text().replace("vision:", "model: chat:eyes\nvision:"))
    route = hosted("chat", "A lighthouse at dusk.")
    router, model = play(team, {"writer": writer}, sees_images=False, settings={"search": "words"})
    result = router.analyze(painting)
    assert (result.status, route.call_count, sent(route)["model"]) == ("completed", 1, "eyes")
    assert set(model.speakers) == {"writer"}
    assert "A lighthouse at dusk." in result.answer
