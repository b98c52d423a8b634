"""Cases on an Assistants server: our real one, behind a respx relay that makes the trouble."""

import asyncio
import json
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from itertools import count

import httpx
import httpx2
import pytest
import respx
from hypothesis import given, settings
from hypothesis import strategies as st

from analysts.budget import Budget
from analysts.tools.declaration import tool
from router import Router
from scripts.bench.loopback import loopback
from tests.router.server.serving import environment, process
from tests.serving import serving
from tests.teams import POEM, asked_of, cast, delegate, desk, outputs, seen, write_team
from threads.errors import OUT_OF_TIME, ConflictError, InputError, ServiceError
from threads.records import Draft, Image, Profile
from threads.remote import RemoteService, bodies
from threads.service import RunOrder
from threads.store.database import Database, Lease
from threads.testing import call

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")
REPORT, SUMMARY = "A fine haiku, in three lines.", "Ann finds it fine."


class Remote:
    """`meddle(request, deliver)` stands between the client and the server."""

    def __init__(self, url, key, model, folder, stack):
        self.url, self.model, self.folder = url, model, folder
        headers = {"authorization": f"Bearer {key}"}
        direct = httpx.Client(base_url=url, headers=headers, verify=False, trust_env=False)
        self.direct = stack.enter_context(direct)
        self.meddle = lambda request, deliver: deliver()
        self.delivered = []
        relay = stack.enter_context(respx.mock(using="httpcore2", assert_all_called=False))
        relay.route(url__startswith=url).mock(side_effect=self._relay)

    async def _relay(self, request):
        async def deliver():
            copy = httpx.Request(
                request.method, request.url, headers=request.headers, content=request.content
            )
            reply = await asyncio.to_thread(self.direct.send, copy)
            self.delivered.append((request, reply))
            return httpx.Response(reply.status_code, headers=reply.headers, content=reply.content)

        return await self.meddle(request, deliver)

    def router(self, team=None, **options):
        options = {"database": self.folder / "cases.db", "assistants_url": self.url, **options}
        return Router.load(team or desk(self.folder / "desk"), **options)

    def posts(self, ending):
        """The replies to what the server was sent there, whether or not they came back."""
        sent = ((r, reply) for r, reply in self.delivered if r.method == "POST")
        return [reply for request, reply in sent if request.url.path.endswith(ending)]

    def listed(self, path):
        return self.direct.get(path, params={"limit": 100, "order": "asc"}).json()["data"]

    def said(self, thread_id):
        messages = self.listed(f"threads/{thread_id}/messages")
        return [message["content"][0]["text"]["value"] for message in messages]

    def statuses(self, thread_id):
        return [run["status"] for run in self.listed(f"threads/{thread_id}/runs")]

    def reaches(self, thread_id, status):
        deadline = time.monotonic() + 30
        while self.statuses(thread_id)[-1] != status:
            assert time.monotonic() < deadline
            time.sleep(0.05)


@pytest.fixture
def remote(tmp_path, monkeypatch):
    with ExitStack() as stack:

        def start(run_seconds=600, context_window=128_000, **scripts):
            scripts = {"lead": lead, "ann": lambda request: REPORT, **scripts}
            model = cast(context_window=context_window, **scripts)
            server = serving(model, tmp_path / "server.db", run_seconds=run_seconds)
            url, key = stack.enter_context(server)
            monkeypatch.setenv("ROUTEDESK_API_KEY", key)
            return Remote(url, key, model, tmp_path, stack)

        yield start


def lead(request):
    return SUMMARY if REPORT in seen(request) else delegate("ann")


def losing(number, what):
    """Loses one request on its way there, or its reply on the way back."""
    numbers = count()

    async def meddle(request, deliver):
        if next(numbers) != number:
            return await deliver()
        meddle.struck = True
        if what != "request":
            await deliver()
        if what == "process":
            meddle.task.cancel()
            await asyncio.Event().wait()
        raise httpx.ReadError("lost")

    meddle.struck = False
    return meddle


def texts(events):
    return "".join(event.text for event in events if event.type == "text")


@pytest.mark.parametrize(
    ("what", "listens"),
    [("request", False), ("reply", False), ("reply", True), ("process", False)],
)
async def test_nothing_is_doubled_whichever_exchange_of_a_case_is_lost(remote, what, listens):
    remote = remote()
    router = remote.router()
    first = await router.analyze_async(text=POEM)
    expected = remote.said(first.main_thread_id), remote.said(first.delegations[0].thread_id)
    for number in count():
        remote.delivered.clear()
        remote.model.requests.clear()
        events, remote.meddle = [], losing(number, what)
        options = {
            "text": POEM,
            "case": f"{number}",
            "on_event": events.append if listens else None,
        }
        remote.meddle.task = asyncio.create_task(router.analyze_async(**options))
        await asyncio.wait([remote.meddle.task])
        if remote.meddle.task.cancelled():
            result = await remote.router().analyze_async(**options)
        else:
            result = remote.meddle.task.result()

        assert (result.status, result.answer) == ("completed", SUMMARY), number
        threads = result.main_thread_id, result.delegations[0].thread_id
        assert tuple(map(remote.said, threads)) == expected, number
        assert [len(remote.posts(end)) for end in ("/runs", "/submit_tool_outputs")] == [2, 1]
        assert len(remote.model.requests) == 3
        assert result.usage == first.usage, number
        assert texts(events) == (REPORT + SUMMARY if listens else "")
        orphans = {reply.json()["id"] for reply in remote.posts("/threads")}.difference(threads)
        assert not any(map(remote.said, orphans))
        if not remote.meddle.struck:
            break
    assert number > 12 and first.usage.model_calls == 3 and first.usage.input_tokens


@pytest.mark.parametrize("what", ["request", "reply"])
def test_setup_doubles_no_assistant_whichever_exchange_is_lost(remote, what):
    remote = remote()
    for number in count():
        remote.meddle = losing(number, what)
        changes = remote.router(desk(remote.folder / f"desk{number}")).setup()
        found = [each["id"] for each in remote.listed("assistants")]
        assert found[3 * number :] == [change.assistant_id for change in changes]
        if not remote.meddle.struck:
            break
    assert number == 5


def test_setup_touches_only_its_own_assistants_however_far_down_the_list(remote):
    remote = remote()
    other = {"model": "m", "name": "ann", "tools": [{"type": "code_interpreter"}]}
    for _ in range(101):
        remote.direct.post("assistants", json=other).raise_for_status()
    before = remote.listed("assistants")
    made = remote.router(desk(remote.folder / "desk", ann="temperature: 0.2")).setup()
    changes = remote.router().setup()

    assert [change.action for change in changes] == ["unchanged", "updated", "unchanged"]
    assert [change.assistant_id for change in changes] == [change.assistant_id for change in made]
    assert remote.direct.get(f"assistants/{made[1].assistant_id}").json()["temperature"] == 1
    assert remote.listed("assistants") == before
    assert {change.action for change in remote.router().setup()} == {"unchanged"}


def test_a_run_whose_request_arrives_late_is_taken_up_not_doubled(remote):
    remote, held = remote(), []

    async def meddle(request, deliver):
        if request.method == "POST" and request.url.path.endswith("/runs") and len(held) < 2:
            held.append(deliver)
            if len(held) == 1:
                raise httpx.ReadTimeout("slow")
            await held[0]()
        return await deliver()

    remote.meddle = meddle
    result = remote.router().analyze(text=POEM)
    assert result.answer == SUMMARY
    assert remote.statuses(result.main_thread_id) == ["completed"]


def test_a_run_that_expires_while_analysts_work_is_replaced_and_their_reports_reused(remote):
    remote, waiting = remote(run_seconds=5), []

    async def meddle(request, deliver):
        if request.url.path.endswith("/submit_tool_outputs"):
            waiting.append(request.url.path.split("/")[3])
            await asyncio.to_thread(remote.reaches, waiting[0], "expired")
        return await deliver()

    remote.meddle = meddle
    router = remote.router()
    result = router.analyze(text=POEM)

    assert (result.status, result.answer, result.usage.model_calls) == ("completed", SUMMARY, 3)
    assert remote.statuses(result.main_thread_id) == ["expired", "completed"]
    assert len(asked_of(remote.model, "ann")) == 1
    assert asked_of(remote.model, "lead")[-1].options.tool_choice == "auto"
    *_, asked, reported, answered = router.cases.threads(result.case_id)[0].lines
    assert asked.calls[0].name == "run_analyst_ann"
    assert REPORT in reported.text and answered.text == SUMMARY


def test_a_run_that_expires_during_a_pause_goes_on_after_the_approval(remote):
    paid = []

    @tool(needs_approval=True)
    def pay() -> str:
        """Pay the poet."""
        paid.append(1)
        return "Receipt 77."

    remote = remote(run_seconds=5, solo=[call("pay"), lambda request: seen(request)[-11:]])
    team = write_team(remote.folder / "solo", solo="tools: [pay]")
    paused = remote.router(team, tools=[pay]).analyze(text=POEM)
    assert (paused.status, paid) == ("needs_review", [])
    remote.reaches(paused.main_thread_id, "expired")

    result = remote.router(team, tools=[pay]).answer(paused.case_id, approve=True)
    assert (result.status, result.answer, paid) == ("completed", "Receipt 77.", [1])
    assert result.usage.model_calls == 2


@pytest.mark.parametrize(
    ("model", "runs"), [("first", ["completed"]), ("second", ["cancelled", "completed"])]
)
def test_a_waiting_run_is_replaced_only_if_another_model_is_asked_for(remote, model, runs):
    remote = remote(solo=[call("ask_user", question="Which pond?"), seen])
    team = write_team(remote.folder / "solo", solo="tools: [ask_user]")
    paused = remote.router(team, model="first").analyze(text=POEM)
    result = remote.router(team, model=model).answer(paused.case_id, "The old one.")
    assert "The old one." in result.answer
    assert remote.statuses(paused.main_thread_id) == runs
    assert remote.listed(f"threads/{paused.main_thread_id}/runs")[-1]["model"] == model


def test_outputs_too_large_to_submit_reach_the_model_whole(remote):
    def dump(word: str) -> str:
        """Give a long text."""
        return f"{word} " * 60_000

    both = [call("dump", word="frogs"), call("dump", word="ponds")]
    remote = remote(context_window=1_000_000, solo=[both, "Read."])
    team = write_team(remote.folder / "solo", solo="tools: [dump]")
    result = remote.router(team, tools=[dump]).analyze(goal="Read both.")

    assert (result.status, result.answer) == ("completed", "Read.")
    words = seen(remote.model.requests[-1]).split()
    assert words.count("frogs") == words.count("ponds") == 60_000


def test_outputs_past_a_servers_own_lower_limit_go_as_messages(remote):
    remote = remote()

    async def meddle(request, deliver):
        if request.url.path.endswith("/submit_tool_outputs"):
            return httpx.Response(400, json={"error": {"message": "'tool_outputs' too large"}})
        return await deliver()

    remote.meddle = meddle
    assert remote.router().analyze(text=POEM).answer == SUMMARY
    assert len(remote.model.requests) == 3


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.text("ab \né", min_size=1, max_size=9), st.integers(0, 120_000))
def test_long_text_is_cut_into_messages_that_fit_and_lose_nothing(unit, times):
    cut = [piece.text for piece in bodies.pieces(Draft.of(unit * times))]
    assert "".join(cut) == unit * times
    assert all(0 < len(text) <= 256_000 for text in cut)


def test_a_thread_too_long_for_the_servers_model_fails_rather_than_lose_messages(remote):
    remote = remote(context_window=1024, solo=["Read."])
    history = [{"role": "user", "content": "pond " * 300}] * 6
    team = write_team(remote.folder / "solo", solo="description: Reads.")
    result = remote.router(team).analyze(goal="Read.", history=history)
    assert result.status == "failed" and "context window" in result.problems[0]


@pytest.mark.parametrize("allowed", [1, 2])
def test_a_case_that_passes_its_budget_keeps_its_reports_and_resumes(remote, allowed):
    remote = remote()
    short = remote.router(budget=Budget(model_calls=allowed)).analyze(text=POEM)
    assert short.status == ("failed", "incomplete")[allowed - 1]
    assert "--max-calls" in short.problems[0]
    assert short.usage.model_calls == len(remote.model.requests) == allowed
    assert remote.statuses(short.main_thread_id) == ["cancelled"]

    result = remote.router().resume(short.case_id)
    assert (result.status, result.answer) == ("completed", SUMMARY)
    assert result.usage.model_calls == len(remote.model.requests) == 3


def test_a_run_that_outlasts_the_deadline_is_cancelled_there(remote):
    remote = remote(lead=[lambda request: asyncio.Event().wait(), delegate("ann"), SUMMARY])
    short = remote.router(budget=Budget(seconds=5)).analyze(text=POEM)
    assert len(remote.model.requests) == 1
    assert short.status == "failed" and OUT_OF_TIME in short.problems[0]
    assert remote.statuses(short.main_thread_id) == ["cancelled"]
    assert remote.router().resume(short.case_id).answer == SUMMARY


@pytest.mark.parametrize(
    ("cause", "times", "status", "runs"),
    [
        ("Sorry, something went wrong.", 2, "completed", 3),
        ("Rate limit reached.", 9, "failed", 4),
        ("No quota is left.", 1, "failed", 1),
    ],
)
def test_a_run_that_fails_there_is_run_again_only_for_a_passing_cause(
    remote, cause, times, status, runs
):
    remote = remote(solo=[*[ServiceError(cause)] * times, "Read."])
    team = write_team(remote.folder / "solo", solo="description: Reads.")
    result = remote.router(team).analyze(text=POEM)
    assert (result.status, len(remote.statuses(result.main_thread_id))) == (status, runs)
    assert result.usage.retries == min(times, runs)
    assert (cause in "".join(result.problems)) == (status == "failed")


@pytest.mark.parametrize("kept", [0, 0.3, 0.8])
def test_a_listener_hears_each_word_once_though_every_stream_breaks(remote, kept):
    remote, events = remote(), []

    async def meddle(request, deliver):
        reply = await deliver()
        if "event-stream" not in reply.headers["content-type"]:
            return reply
        frames = reply.content.split(b"\n\n")
        start = b"".join(frame + b"\n\n" for frame in frames[: int(len(frames) * kept)])
        return httpx.Response(200, content=start, headers={"content-type": "text/event-stream"})

    remote.meddle = meddle
    assert remote.router().analyze(text=POEM, on_event=events.append).status == "completed"
    assert texts(events) == REPORT + SUMMARY
    assert [event.text for event in events if event.type == "tool"] == ["run_analyst_ann"]
    assert len(remote.model.requests) == 3


def test_a_listener_hears_text_as_it_is_written(remote):
    events = []
    remote().router().analyze(text=POEM, on_event=events.append)
    words = [event.text.strip() for event in events if event.type == "text"]
    assert words == f"{REPORT} {SUMMARY}".split()


def test_polling_keeps_to_the_servers_interval(remote, monkeypatch):
    remote, polls, pauses, sleep = remote(solo=["Read."]), count(), [], asyncio.sleep

    async def meddle(request, deliver):
        reply = await deliver()
        if re.search(r"/runs/\w+$", request.url.path) and next(polls) < 2:
            slow = reply.json() | {"status": "in_progress"}
            return httpx.Response(200, json=slow, headers={"openai-poll-after-ms": "37"})
        return reply

    remote.meddle = meddle
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: pauses.append(seconds) or sleep(seconds))
    remote.router(write_team(remote.folder / "solo", solo="description: Reads.")).analyze(text=POEM)
    assert pauses.count(0.037) == 2


def test_work_done_by_code_shows_in_the_transcript_with_no_run(remote):
    remote = remote(bob=["No sonnet."])
    router = remote.router(desk(remote.folder / "desk", lead="routing: all\nsummary: false"))
    result = router.analyze(text=POEM)
    *_, ann, bob, answer = router.cases.threads(result.case_id)[0].lines
    assert "run_analyst_ann" in ann.text and REPORT in ann.text and "No sonnet." in bob.text
    assert (answer.role, answer.text) == ("assistant", result.answer)
    assert remote.statuses(result.main_thread_id) == []


def test_a_case_may_share_the_servers_database_and_is_deleted_there_too(remote):
    remote = remote()
    router = remote.router(database=remote.folder / "server.db")
    result = router.analyze(text=POEM)
    assert outputs(remote.model.requests[-1]) and result.answer == SUMMARY
    remote.direct.delete(f"threads/{result.delegations[0].thread_id}").raise_for_status()
    with pytest.raises(ServiceError, match="no longer has this thread"):
        router.cases.threads(result.case_id)

    router.cases.delete(result.case_id)
    assert remote.direct.get(f"threads/{result.main_thread_id}").status_code == 404
    assert not router.cases.list()


async def test_overrides_the_thread_lock_and_pictures_through_the_service_itself(remote):
    remote = remote(lead=["No tools.", delegate("ann")])
    assistant_id = (await remote.router().setup_async())[0].assistant_id
    threads = RemoteService(remote.url).threads_of("c", Lease(Database(remote.folder / "own.db")))
    thread_id = await threads.open_thread("main", [Draft.of(POEM)], {})
    order = RunOrder(assistant_id, Profile(model="m", instructions="You are lead."))
    for key in ("first", "second"):
        await threads.advance(await threads.start_run(thread_id, key, order), None)
    assert remote.model.requests[0].profile.tools == ()

    with pytest.raises(ConflictError):
        await threads.post(thread_id, "more", [Draft.of("More.")])
    with pytest.raises(ConflictError):
        await threads.advance(await threads.start_run(thread_id, "third", order), None)
    await threads.cancel(thread_id)
    await threads.post(thread_id, "more", [Draft.of("More.")])
    picture = Draft(content=(Image(url="data:image/png;base64,AA=="),))
    with pytest.raises(InputError, match="only by web address"):
        await threads.post(thread_id, "picture", [Draft.of("Look."), picture])
    assert remote.said(thread_id) == [POEM, "No tools.", "More."]


def test_a_persona_that_needs_to_see_is_refused_before_any_model_call(remote):
    remote = remote()
    with pytest.raises(InputError, match="ann looks at images"):
        remote.router(desk(remote.folder / "desk", ann="vision: true")).analyze(text=POEM)
    assert not remote.model.requests


@pytest.mark.parametrize("ending", ["", "/", "/v1/"])
def test_the_url_needs_no_version_and_only_our_key_is_sent(remote, monkeypatch, ending):
    remote = remote()
    monkeypatch.setenv("OPENAI_API_KEY", "sk-private")
    url = remote.url.removesuffix("/v1") + ending
    remote.router(assistants_url=url, model="ollama:qwen3:8b").setup()
    assert {each["model"] for each in remote.listed("assistants")} == {"qwen3:8b"}

    monkeypatch.delenv("ROUTEDESK_API_KEY")
    with pytest.raises(InputError, match="needs an API key; set ROUTEDESK_API_KEY"):
        remote.router().analyze(text=POEM)
    assert not any("sk-private" in str(request.headers.raw) for request, _ in remote.delivered)


@pytest.mark.parametrize(
    ("trouble", "sentence"),
    [
        (httpx2.ConnectError("refused"), "cannot be reached"),
        (httpx.Response(401, json={"error": {"message": "No."}}), "rejected the API key"),
        (httpx.Response(404, text="Not Found"), "leads to an Assistants API"),
        (httpx.Response(200, text="<html>Welcome</html>"), "unreadable answer"),
    ],
)
def test_a_server_that_cannot_be_used_is_one_sentence_and_no_case(remote, trouble, sentence):
    remote = remote()

    async def meddle(request, deliver):
        if isinstance(trouble, Exception):
            raise trouble
        return trouble

    remote.meddle = meddle
    router = remote.router()
    with pytest.raises(InputError, match=sentence) as refusal:
        router.analyze(text=POEM)
    assert ". " not in str(refusal.value) and not router.cases.list()


def test_a_404_from_openai_explains_the_shutdown():
    with respx.mock(using="httpcore2") as mocked:
        mocked.get(host="api.openai.com").respond(404)
        with pytest.raises(InputError, match=r"2026-08-26.*routedesk serve"):
            Router.load("poetry", assistants_url="https://api.openai.com/v1").setup()


@pytest.mark.parametrize(
    "url", ["http://me:hunter2@desk.test/v1", "http://desk.test/v1?key=hunter2", "hunter2"]
)
def test_a_url_with_credentials_or_no_scheme_is_refused_without_being_repeated(url):
    with pytest.raises(InputError, match="--assistants-url") as refusal:
        Router.load("poetry", assistants_url=url)
    assert "hunter2" not in str(refusal.value)


def test_the_command_line_works_against_a_server_process(tmp_path):
    team = desk(tmp_path / "desk")
    with (
        loopback() as model_url,
        process(tmp_path / "server.db", "--model", "chat:any", OPENAI_BASE_URL=model_url) as server,
    ):
        command = [sys.executable, "-m", "router", "analyze", "--team", team, "--text", POEM]
        done = subprocess.run(
            [*command, "--json", "--assistants-url", server.url],
            env=environment(ROUTEDESK_DATABASE=str(tmp_path / "cases.db")),
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0 and "deprecated" not in done.stderr, done.stderr
        result = json.loads(done.stdout)
        assert result["delegations"][0]["status"] == "completed"
        messages = server.http.get(f"threads/{result['main_thread_id']}/messages").json()["data"]
        assert messages[0]["content"][0]["text"]["value"] == result["answer"]
