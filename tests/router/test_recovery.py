"""A case that dies at any point is finished without repeating what was stored."""

import json
import signal
from collections import Counter
from contextlib import suppress
from itertools import count

import pytest

from router import Cases, Router
from tests.teams import POEM, cast, delegate, desk, outputs, seen, speaker, write_team
from threads import ConflictError
from threads.store.database import Database
from threads.testing import call


class Crash(BaseException):
    pass


def dying_after(last_commit):
    commits, write = count(1), Database.write

    def dying(self, work, **how):
        # Only the lease is let go, as it is when a process dies.
        if next(commits) > last_commit and work.__name__ != "drop":
            raise Crash
        return write(self, work, **how)

    return dying


def busy_team(tmp_path):
    uses = "tools: [count_lines]\nmust_use: [count_lines]"
    desk(tmp_path / "inner", lead="summary: false", ann=uses)
    return write_team(tmp_path / "t", boss="analysts: [inner, cy]", cy="")


def busy_model():
    def first(lines, then):
        return lambda request: then(request) if outputs(request) else lines

    def once_reminded(request):
        if outputs(request):
            return f"{outputs(request)[0]} lines."
        return call("count_lines") if "count_lines" in seen(request) else "A few lines."

    return cast(
        boss=first([delegate("inner"), delegate("cy")], seen),
        lead=first(delegate("ann"), seen),
        ann=once_reminded,
        cy=lambda request: "From Cy.",
    )


def test_a_crash_after_any_commit_repeats_nothing_that_was_stored(tmp_path, monkeypatch):
    team = busy_team(tmp_path)
    survived = next(n for n in count(1) if not _crash_and_recover(team, n, monkeypatch))
    assert survived > 20


def _crash_and_recover(team, last_commit, monkeypatch):
    """Returns False if the case needed no more commits than that."""
    model, runs = busy_model(), []

    def count_lines():
        runs.append(1)
        return 3

    def load():
        database = team.parent / f"{last_commit}.db"
        return Router.load(team, model=model, database=database, tools=[count_lines])

    router = load()
    router.setup()
    with monkeypatch.context() as patch, suppress(Crash):
        patch.setattr(Database, "write", dying_after(last_commit))
        router.analyze(text=POEM)
        return False
    (case,) = router.cases.list()
    threads = router.cases.threads(case.id)
    requests, tool_runs = len(model.requests), len(runs)

    result = load().analyze(text=POEM)

    assert (case.status, result.status, result.case_id) == ("interrupted", "completed", case.id)
    assert result.answer.count("3 lines.") == result.answer.count("From Cy.") == 1
    again = Counter(map(speaker, model.requests[requests:]))
    assert _stored_calls(threads) + again == {"boss": 2, "lead": 1, "ann": 3, "cy": 1}
    assert result.usage.model_calls == 7
    if any(made.output for made in _calls(threads, "ann")):
        assert len(runs) == tool_runs == 1
    return True


COUNTING = """
from analysts import ToolContext


async def double(context: ToolContext):
    if context.state.get("n") % 2:  # A tool that was cut short runs again.
        await context.state.set("n", 2 * context.state.get("n"))
    return "Doubled."


async def revise(job):
    for _ in range(3):
        await job.state.set("n", (job.state.get("n") or 0) + 1)
        await job.ask(f"Revision {job.state.get('n')}")
        await job.use("double")
    return f"{job.state.get('n')} {job.state.names()}"
"""


def test_a_flow_that_counts_in_the_state_resumes_as_if_it_had_not_stopped(tmp_path, monkeypatch):
    team = write_team(tmp_path / "t", solo="flow: revise\ntools: [double]")
    (team / "tools.py").write_text(COUNTING)
    for last_commit in count(1):
        model = cast(solo=lambda request: "Done.")
        router = Router.load(team, model=model, database=tmp_path / f"{last_commit}.db")
        router.setup()
        with monkeypatch.context() as patch, suppress(Crash):
            patch.setattr(Database, "write", dying_after(last_commit))
            router.analyze(text=POEM)
            break
        result = router.analyze(text=POEM)
        assert (result.answer, result.usage.model_calls) == ("14 ['n']", 3)
    assert last_commit > 15


def _stored_calls(threads):
    names = {"inner": "lead"}
    stored = Counter()
    for thread in threads:
        name = names.get(thread.path[-1], thread.path[-1])
        stored[name] += sum(line.usage.model_calls for line in thread.lines)
    return stored


def _calls(threads, name):
    return [c for t in threads if t.path[-1] == name for line in t.lines for c in line.calls]


@pytest.mark.parametrize("stage", [1, 2, 3], ids=["choosing", "analysing", "summing-up"])
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT], ids=["kill-9", "ctrl-c"])
def test_the_same_command_finishes_a_case_that_was_killed(model_server, tmp_path, stage, blow):
    command = ("analyze", "--team", desk(tmp_path / "t"), "--text", POEM, "--json")
    model_server.hold_at = stage
    first = model_server.start(*command)
    assert model_server.holding.wait(60)
    first.send_signal(blow)
    assert "Traceback" not in first.communicate()[1]
    assert first.returncode == (130 if blow == signal.SIGINT else -9)

    (case,) = Cases().list()
    assert Cases().get(case.id).usage.model_calls == stage - 1
    again = command if stage != 2 else ("resume", case.id, "--json")
    result = json.loads(model_server.start(*again).communicate()[0])

    assert (case.status, result["status"], result["case_id"]) == (
        "interrupted",
        "completed",
        case.id,
    )
    assert (len(model_server.requests), result["usage"]["model_calls"]) == (4, 3)


def test_two_living_processes_never_drive_one_case(model_server, tmp_path):
    team = desk(tmp_path / "t")
    model_server.hold_at = 2
    first = model_server.start("analyze", "--team", team, "--text", POEM, "--case", "k")
    assert model_server.holding.wait(60)
    router = Router.load(team)
    for rival in (
        lambda: router.resume("k"),
        lambda: router.analyze(text=POEM, case="k"),
        lambda: router.cases.delete("k"),
    ):
        with pytest.raises(ConflictError, match="Another process or task is working on"):
            rival()
    assert [case.status for case in router.cases.list()] == ["running"]
    model_server.released.set()
    first.communicate()
    assert (first.returncode, len(model_server.requests)) == (0, 3)


def test_a_run_keeps_the_instructions_that_it_started_with(tmp_path):
    def crash(request):
        raise Crash

    team = desk(tmp_path / "t")
    model = cast(lead=[delegate("ann"), "Done."], ann=[crash, "Fine."])
    with pytest.raises(Crash):
        Router.load(team, model=model).analyze(text=POEM, case="k")
    (team / "lead.md").write_text("---\nanalysts: [ann, bob]\n---\nYou are lead. Be rude.")
    assert Router.load(team, model=model).resume("k").status == "completed"
    assert model.requests[-1].profile.instructions == "You are lead."
