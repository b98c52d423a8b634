"""Groups, and files that are longer than a model's window."""

import asyncio
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysts.documents import Document, Page
from analysts.documents.parts import Layout
from router import Router
from tests.teams import POEM, asked_of, cast, delegate, desk, seen, speaker, write_team
from threads import ServiceError
from threads.providers.models import request_tokens


def group(tmp_path, keys=""):
    return desk(tmp_path / "t", lead=f"flow: group\nsummary: false\n{keys}")


def test_a_group_takes_bounded_turns_on_one_thread(load, tmp_path):
    model = cast(ann=["Ann 1.", "Ann 2."], bob=["Bob 1.", seen])
    result = load(group(tmp_path, "speakers: in_turn\nrounds: 2"), model).analyze(text=POEM)
    assert [each.analyst for each in result.delegations] == ["ann", "bob", "ann", "bob"]
    assert {each.thread_id for each in result.delegations} == {result.main_thread_id}
    assert re.findall(r"(?:Ann|Bob) \d", result.answer) == ["Ann 1", "Bob 1", "Ann 2"]
    assert POEM in result.answer


def test_a_group_s_router_picks_speakers_and_hands_back_to_the_user(load, tmp_path):
    picks = [json.dumps({"next": name}) for name in ("bob", "ann", "user")]
    model = cast(lead=picks, ann=[seen], bob=["Bob 1."])
    result = load(group(tmp_path, "rounds: 5"), model).analyze(text=POEM)
    assert [each.analyst for each in result.delegations] == ["bob", "ann"]
    assert "Bob 1." in result.answer and "next" not in result.answer


def test_a_name_calls_on_a_member(load, tmp_path):
    model = cast(ann=["Yes, @user."], bob=["What of it, @Ann?"])
    result = load(group(tmp_path, "rounds: 5"), model).analyze(text=POEM, goal="@bob, me@ann.test")
    assert [each.analyst for each in result.delegations] == ["bob", "ann"]


async def test_the_user_can_interrupt_a_speaker(load, tmp_path):
    model = cast(ann=lambda request: asyncio.sleep(600), bob=[seen])
    router = load(group(tmp_path, "speakers: in_turn"), model)
    talking = asyncio.create_task(router.analyze_async(text=POEM, case="k"))
    while not model.requests:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    talking.cancel()
    await asyncio.wait([talking])
    result = await router.chat_async("k", "Stop! @bob, is it sad?")
    assert [each.status for each in result.delegations] == ["interrupted", "completed"]
    assert result.status == "completed" and "is it sad?" in result.answer


def long_file(pages):
    texts = (f"MARK{n} " + "The ledger was checked once more. " * 60 for n in range(1, pages + 1))
    numbered = tuple(Page(number=n, text=text) for n, text in enumerate(texts, 1))
    return Document(name="long.pdf", sha256=str(pages), pages=numbered)


def marks(request):
    """Reports every mark that it can see, so that a page lost at any level would show."""
    return " ".join(dict.fromkeys(re.findall(r"MARK\d+", seen(request)))) + " Noted." * 60


def test_a_long_file_is_read_in_parts_with_no_page_dropped(load, tmp_path):
    model = cast(4000, lead=[delegate("ann"), "Done."], ann=marks)
    router = load(desk(tmp_path / "t"), model)
    result = router.analyze(long_file(80))
    assert result.status == "completed"
    assert set(re.findall(r"MARK(\d+)", result.delegations[0].answer)) == {
        str(n) for n in range(1, 81)
    }
    assert max(map(request_tokens, model.requests)) < 4000
    assert any("Merge them" in seen(request) for request in model.requests)
    assert len(router.cases.threads(result.case_id)) == len(model.requests) - 1


def test_the_router_reads_a_digest_and_the_analyst_reads_everything(tmp_path):
    model = cast(lead=[delegate("ann"), "Done."], ann=marks)
    Router.load(desk(tmp_path / "t"), model=model).analyze(long_file(80))
    assert max(map(request_tokens, asked_of(model, "lead"))) < 3000
    assert len(re.findall(r"MARK\d+", seen(asked_of(model, "ann")[0]))) == 80


def test_a_part_that_fails_is_named_and_only_it_is_read_again(tmp_path):
    failures = [ServiceError("No quota.")]

    def flaky(request):
        return failures.pop() if failures and "MARK20 The" in seen(request) else marks(request)

    model = cast(4000, solo=flaky)
    router = Router.load(write_team(tmp_path / "t", solo=""), model=model)
    result = router.analyze(long_file(30))
    assert result.status == "incomplete" and "long.pdf pages" in result.problems[0]
    result = router.resume(result.case_id)
    assert (result.status, result.usage.model_calls) == ("completed", len(model.requests) - 1)
    assert sum("MARK7 The" in seen(request) for request in model.requests) == 1


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.text("ab1 \n語", max_size=60).map(lambda text: text * 30), min_size=1, max_size=5)
)
def test_parts_hold_every_character_once_in_order_and_fit(texts):
    pages = tuple(Page(number=n, text=text) for n, text in enumerate(texts, 1))
    layout = Layout(sees=False)
    parts = layout.split([Document(name="d", sha256="", pages=pages)], 400)
    cuts = [page for part in parts for document in part for page in document.pages]
    assert ["".join(c.text for c in cuts if c.number == page.number) for page in pages] == texts
    assert all(layout.fits(part, 400) for part in parts)


@pytest.mark.parametrize(("sees", "status"), [(True, "completed"), (False, "incomplete")])
def test_a_scan_without_text_is_shown_to_a_model_or_named_as_unread(tmp_path, sees, status):
    from PIL import Image

    Image.new("RGB", (40, 40), "red").save(tmp_path / "scan.png")
    page = Page(number=1, text="", scanned=True, unread="OCR is not installed.")
    data = (tmp_path / "scan.png").read_bytes()
    scan = Document(name="scan.png", sha256="1", media_type="image/png", pages=(page,), data=data)
    model = cast(sees_images=sees, solo=["Red."])
    result = Router.load(write_team(tmp_path / "t", solo=""), model=model).analyze(scan, text=POEM)
    kinds = {part.type for part in model.requests[0].turns[0].content}
    assert (result.status, "image" in kinds, speaker(model.requests[0])) == (status, sees, "solo")
    assert result.problems == ["scan.png, page 1, went unread: OCR is not installed."] * (not sees)


def test_typed_text_is_the_question_however_many_files_come_with_it(tmp_path):
    files = [long_file(1).but(name=f"{n}.txt") for n in range(40)]
    team = write_team(tmp_path / "t", lead="analysts: [ann]\nflow: sequence", ann="context: task")
    result = Router.load(team, model=cast(lead=["Done."], ann=seen)).analyze(files, text="Dogs?")
    assert result.delegations[0].answer == "Your task: Dogs?"


def test_a_flow_that_returns_no_text_is_named(tmp_path):
    async def forgetful(job):
        pass

    router = Router.load(
        write_team(tmp_path / "t", solo="flow: forgetful"), model=cast(), tools=[forgetful]
    )
    assert router.analyze(text=POEM).problems == ["The flow forgetful returned NoneType, not text."]
