import asyncio
import os
import re
import threading

import pytest

from analysts.documents import text
from router import Router
from router.batch import run_batch, run_batch_async
from tests.router.batch.batches import inbox, play, rows, until
from tests.teams import seen, speaker, write_team
from threads.errors import InputError, ServiceError
from threads.testing import ScriptedModel


@pytest.fixture
def parsed(monkeypatch):
    """The content of each text file that has been read."""
    found, read = [], text.read_plain
    monkeypatch.setattr(text, "read_plain", lambda data: found.append(data) or read(data))
    return found


def test_a_second_run_reads_and_asks_only_what_changed(router, model, tmp_path, out, parsed):
    folder = inbox(tmp_path / "in", 4)
    run_batch(router, folder, out=out)
    before = rows(out)
    os.utime(folder / "1.txt", (0, 0))
    (folder / "2.txt").write_text("This is letter number X.")
    parsed.clear()
    ended = run_batch(router, folder, out=out)
    assert parsed == [b"This is letter number X."]
    assert (len(model.requests), ended.kept) == (15, 3)
    assert [a == b for a, b in zip(before, rows(out), strict=True)] == [True, False, True, True]


@pytest.mark.parametrize("edited", ["ann.md", "tools.py", "notes/rules.txt"])
def test_an_edited_team_counts_as_changed(tmp_path, out, edited):
    team = write_team(tmp_path / "solo", ann="knowledge: [notes/*.txt]")
    (team / "notes").mkdir()
    (team / "notes" / "rules.txt").write_text("Be kind.")
    (team / "tools.py").write_text("")
    folder = inbox(tmp_path / "in", 1)

    def kept():
        return run_batch(Router.load(team, model=ScriptedModel("Fine.")), folder, out=out).kept

    assert (kept(), kept()) == (0, 1)
    (team / edited).write_text((team / edited).read_text() + "\n# More.\n")
    assert kept() == 0


def test_failed_cases_stay_failed_until_a_retry_is_asked_for(team, tmp_path, out, parsed):
    broken = {"number 2": "lead", "number 3": "ann"}

    def cue(request):
        if any(word in seen(request) and who == speaker(request) for word, who in broken.items()):
            return ServiceError("The model is down.")
        return play(request)

    model = ScriptedModel(cue)
    router, folder = Router.load(team, model=model), inbox(tmp_path / "in", 4)
    assert run_batch(router, folder, out=out).failures == 2
    assert [row["status"] for row in rows(out)][:2] == ["completed", "failed"]
    assert all("The model is down." in row["problems"][0] for row in rows(out)[1:3])
    broken.clear()
    model.requests.clear()
    assert run_batch(router, folder, out=out).failures == 2 and not model.requests
    assert run_batch(router, folder, out=out, retry_failed=True).ok
    assert len(parsed) == 4 and len(router.cases.list()) == 4


def test_a_fault_in_one_case_stops_no_other_and_quotes_nothing(team, tmp_path, out):
    model = ScriptedModel(lambda r: KeyError("private") if "number 1" in seen(r) else play(r))
    run_batch(Router.load(team, model=model), inbox(tmp_path / "in", 3), out=out, concurrency=1)
    assert [row["status"] for row in rows(out)] == ["failed", "completed", "completed"]
    assert "KeyError" in rows(out)[0]["problems"][0] and "private" not in out.read_text()


@pytest.mark.parametrize(
    ("code", "failing", "stopped", "unfinished"),
    [
        ("server_error", range(3, 31), "unanswered", 8),
        ("server_error", set(range(1, 31)) - {15}, None, 0),
        ("invalid_prompt", range(1, 31), None, 0),
    ],
)
def test_a_model_that_fails_case_after_case_stops_the_batch(
    team, tmp_path, out, code, failing, stopped, unfinished
):
    failing, places = set(failing), {}

    def cue(request):
        """Files are read ahead on several threads, so cases are counted as they arrive."""
        letter = re.search(r"number (\d+)", seen(request))[1]
        is_down = places.setdefault(letter, len(places) + 1) in failing
        return ServiceError("No quota is left.", code=code) if is_down else play(request)

    router, folder = Router.load(team, model=ScriptedModel(cue)), inbox(tmp_path / "in", 30)
    ended = run_batch(router, folder, out=out, concurrency=1)
    assert (ended.stopped, ended.statuses["unfinished"]) == (stopped, unfinished)
    failing.clear()
    assert run_batch(router, folder, out=out, retry_failed=True).ok


def test_a_missing_key_is_one_error(team, tmp_path, out):
    with pytest.raises(InputError, match="OPENAI_API_KEY"):
        run_batch(Router.load(team, model="openai:any"), inbox(tmp_path / "in", 3), out=out)
    assert not out.exists()


async def test_concurrency_is_reached_and_never_passed(team, tmp_path, out):
    busy, most, full = 0, 0, asyncio.Event()

    async def cue(request):
        nonlocal busy, most
        busy += 1
        most = max(most, busy)
        if busy == 3:
            asyncio.get_running_loop().call_later(0.1, full.set)
        await asyncio.wait_for(full.wait(), 30)
        busy -= 1
        return play(request)

    router = Router.load(team, model=ScriptedModel(cue))
    assert (await run_batch_async(router, inbox(tmp_path / "in", 9), out=out, concurrency=3)).ok
    assert most == 3


def test_a_slow_file_holds_up_no_model_call(router, tmp_path, out, monkeypatch):
    read, others_done = text.read_plain, threading.Event()

    def slow(data):
        assert b"number 1." not in data or others_done.wait(30)
        return read(data)

    def watch(progress):
        if progress.done == 4:
            others_done.set()

    monkeypatch.setattr(text, "read_plain", slow)
    folder = inbox(tmp_path / "in", 5)
    assert run_batch(router, folder, out=out, concurrency=1, on_progress=watch).ok


async def test_the_same_batch_twice_at_once_pays_once(router, model, tmp_path):
    folder = inbox(tmp_path / "in", 6)
    outs = [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]
    await asyncio.gather(*(run_batch_async(router, folder, out=out) for out in outs))
    assert rows(outs[0]) == rows(outs[1]) and len(model.requests) == 18


def test_a_killed_batch_goes_on_and_repeats_no_stored_call(model_server, team, tmp_path, out):
    command = ("batch", inbox(tmp_path / "in", 6), "-t", team, "-o", out, "--concurrency", 1)
    out.write_text("old")
    model_server.hold_at = 8
    with model_server.start(*command) as process:
        until(model_server.holding.is_set)
        process.kill()
    assert out.read_text() == "old"
    process = model_server.start(*command)
    said, _ = process.communicate()
    assert process.returncode == 0 and "6 completed" in said
    assert [row["usage"]["model_calls"] for row in rows(out)] == [3] * 6
    assert len(model_server.requests) == 6 * 3 + 1
    assert len(Router.load(team).cases.list()) == 6
