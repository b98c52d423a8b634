"""Real `batch` and `worker` processes on a real PostgreSQL."""

import json
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack

import psycopg
import pytest

from router import Cases, Router
from router.batch import Limits, run_batch
from tests.model_server import ModelServer
from tests.router.batch.batches import inbox, rows, until
from tests.router.batch.cluster import cluster
from tests.router.packets import lenders, stub
from tests.teams import desk
from threads.errors import InputError


class Gated(ModelServer):
    """Until released, it holds every analyst's call: by then, its router's call is stored."""

    def __init__(self):
        super().__init__()
        self.held, self.times = [], []

    def reply_to(self, request):
        self.times.append(time.monotonic())
        reply = super().reply_to(request)
        if "You are ann" in json.dumps(request) and not self.released.is_set():
            self.held.append(request)
            self.released.wait(120)
            return {"content": "Held."}
        return reply


@pytest.fixture
def server(monkeypatch):
    with Gated() as server:
        for name, value in server.settings.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def start(server, tmp_path):
    """Starts a command in an empty folder. Its standard error is in `process.log`."""
    with ExitStack() as stack:
        count = iter(range(100))

        def start(*command):
            home = tmp_path / f"process-{next(count)}"
            home.mkdir()
            log = stack.enter_context((home / "log").open("w"))
            process = server.start(*command, cwd=home, stderr=log, stdout=subprocess.DEVNULL)
            process.log = home / "log"
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def in_background(team, tmp_path, out):
    """On a daemon thread, so that a batch left with no workers cannot hold up the exit."""

    def run(database, count, **options):
        router, ended = Router.load(team, database=database), Future()
        folder = inbox(tmp_path / "in", count)

        def work():
            try:
                ended.set_result(run_batch(router, folder, out=out, **options))
            except BaseException as error:
                ended.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        return ended

    return run


def ask(database, query):
    with psycopg.connect(database) as connection:
        return connection.execute(query).fetchall()


def everything(database):
    """Every row of every table, DBOS's included, as text."""
    names = "SELECT schemaname || '.' || relname FROM pg_stat_user_tables"
    with psycopg.connect(database) as connection:
        connection.execute("SET bytea_output = escape")
        tables = [name for (name,) in connection.execute(names)]
        return str([connection.execute(f"SELECT t::text FROM {n} t").fetchall() for n in tables])


def assert_one_result_each(database, out, count):
    assert [(row["status"], row["usage"]["model_calls"]) for row in rows(out)] == [
        ("completed", 3)
    ] * count
    stored = ask(database, "SELECT id FROM cases")
    assert sorted(row["case_id"] for row in rows(out)) == sorted(id for (id,) in stored)
    assert ask(database, "SELECT count(*) FROM steps") == [(3 * count,)]


def test_one_of_three_workers_is_killed_for_good(postgres, server, start, in_background, out):
    workers = [start("worker", "--database", postgres) for _ in range(3)]
    batch = in_background(postgres, 10, concurrency=2)
    until(lambda: len(server.held) == 6)
    workers[0].kill()
    workers[0].wait()
    server.released.set()
    assert batch.result(90).ok
    assert_one_result_each(postgres, out, 10)
    assert len(server.requests) == 30 + 2
    assert ask(postgres, "SELECT count(*) FROM dbos.workflow_status") == [(0,)]


def test_a_worker_takes_a_batch_with_no_model(postgres, server, start, tmp_path, out):
    worker = start("worker", "--database", postgres, "--verbose")
    (folder := tmp_path / "stubs").mkdir()
    (folder / "a.txt").write_text(stub(13, "2,000.00"))
    router = Router.load(lenders(tmp_path), model="none", database=postgres)
    assert run_batch(router, folder, out=out).ok
    assert rows(out)[0]["figures"]["pay"] == "2000.00"
    assert "Model: none" in worker.log.read_text() and not server.requests


def test_a_paused_worker_cannot_overwrite_its_successor(
    postgres, server, start, in_background, out, monkeypatch
):
    monkeypatch.setenv("ROUTEDESK_LEASE_SECONDS", "3")
    paused = start("worker", "--database", postgres)
    batch = in_background(postgres, 2, concurrency=2)
    until(lambda: len(server.held) == 2)
    paused.send_signal(signal.SIGSTOP)
    server.released.set()
    successor = start("worker", "--database", postgres)
    assert batch.result(90).ok
    successor.kill()
    successor.wait()
    assert len(server.requests) == 6 + 2

    paused.send_signal(signal.SIGCONT)
    assert in_background(postgres, 4, concurrency=2).result(90).ok
    assert_one_result_each(postgres, out, 4)
    assert len(server.requests) == 12 + 2 and "Held." not in everything(postgres)
    assert "Traceback" not in paused.log.read_text()


def test_a_restart_of_postgresql_repeats_no_call(server, start, in_background, out):
    with cluster() as database:
        workers = [start("worker", "--database", database.url) for _ in range(2)]
        batch = in_background(database.url, 8, concurrency=2)
        until(lambda: len(server.held) == 4)
        database.stop()
        server.released.set()
        database.start()
        assert batch.result(90).ok
        assert_one_result_each(database.url, out, 8)
        assert len(server.requests) == 24
        assert not any("Taking over" in worker.log.read_text() for worker in workers)


def test_a_batch_outlives_its_command_and_leaves_no_content(
    postgres, server, start, team, tmp_path, out
):
    url = f"{postgres}?sslpassword=hunter2hunter2"
    command = ("batch", inbox(tmp_path / "in", 3), "-t", team, "-o", out, "--database", url)
    first = start(*command)
    until(lambda: "No worker is alive" in first.log.read_text())
    until(lambda: ask(postgres, "SELECT count(*) FROM dbos.workflow_status") == [(3,)])
    assert "letter number" in everything(postgres)
    first.kill()
    first.wait()
    worker = start("worker", "--database", url, "--set", "api_key=sesame-sesame", "-v")
    until(lambda: len(server.held) == 3)

    second = start(*command)
    until(lambda: ask(postgres, "SELECT count(*) FROM dbos.workflow_status") == [(6,)])
    server.released.set()
    assert second.wait(90) == 0 and len(server.requests) == 9
    assert_one_result_each(postgres, out, 3)
    cases = Cases(postgres)
    assert cases.record(rows(out)[0]["case_id"]).setup.source == str(team)
    logs = "".join(process.log.read_text() for process in (first, second, worker))
    for secret in ("hunter2", "sesame"):
        assert secret not in everything(postgres) + logs
    for row in rows(out):
        cases.delete(row["case_id"])
    for content in ("letter number", "1.txt", "Held.", "my answer"):
        assert content not in everything(postgres) + logs
    worker.terminate()
    assert worker.wait(60) == 0


def test_limits_and_the_cap_hold_across_workers(postgres, server, start, in_background, out):
    for _ in range(2):
        start("worker", "--database", postgres)
    server.released.set()
    until(lambda: server.requests == [] and on_duty(postgres) == 2)
    limits = Limits(requests_per_minute=600, cap_tokens=2_500)
    ended = in_background(postgres, 12, concurrency=2, limits=limits).result(90)
    assert ended.stopped == "cap" and 1_500 < 110 * len(server.requests) == ended.tokens <= 2_500
    assert server.times[-1] - server.times[0] >= (len(server.times) - 1) * 0.1 * 0.7
    assert in_background(postgres, 12).result(90).ok
    assert_one_result_each(postgres, out, 12)
    assert len(server.requests) == 36


def on_duty(database):
    try:
        return ask(database, "SELECT count(*) FROM leases WHERE name LIKE 'worker/%'")[0][0]
    except psycopg.errors.UndefinedTable:
        return 0


def test_personas_travel_but_code_must_be_installed(postgres, server, start, tmp_path, out):
    team = desk(tmp_path / "desk", ann="tools: [stamp]\nknowledge: [notes/*]")
    (team / "tools.py").write_text('def stamp() -> str:\n    """Stamp."""\n    return "marmalade"')
    (team / "notes").mkdir()
    (team / "notes" / "rules.txt").write_text("Be kind.")
    installed = shutil.copytree(team, tmp_path / "installed")
    (team / "ann.md").write_text((team / "ann.md").read_text() + "Newly edited.\n")
    router, folder = Router.load(team, database=postgres), inbox(tmp_path / "in", 1)
    server.released.set()

    bare = start("worker", "--database", postgres)
    assert not run_batch(router, folder, out=out).ok
    assert "--team FOLDER" in rows(out)[0]["problems"][0] and not server.requests
    bare.kill()
    bare.wait()
    start("worker", "--database", postgres, "--team", installed)
    assert run_batch(router, folder, out=out).ok
    assert "Newly edited." in json.dumps(server.requests)
    assert "marmalade" not in everything(postgres)


def test_interrupting_a_batch_stops_its_workers_spending(
    postgres, server, start, team, tmp_path, out
):
    start("worker", "--database", postgres)
    folder = inbox(tmp_path / "in", 5)
    batch = start(
        "batch", folder, "-t", team, "-o", out, "--database", postgres, "--concurrency", 1
    )
    until(lambda: server.held)
    batch.send_signal(signal.SIGINT)
    assert batch.wait(60) == 130
    server.released.set()
    until(lambda: not ask(postgres, "SELECT 1 FROM leases WHERE name LIKE 'case%'"))
    assert len(server.requests) == 2
    assert run_batch(Router.load(team, database=postgres), folder, out=out, concurrency=1).ok
    assert len(server.requests) == 15


def test_settings_are_refused_rather_than_stored(postgres, server, team, tmp_path, out):
    router = Router.load(team, database=postgres, settings={"token": "sesame"})
    with pytest.raises(InputError, match="routedesk worker"):
        run_batch(router, inbox(tmp_path / "in", 1), out=out)
