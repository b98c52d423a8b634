"""`routedesk serve` as a real process."""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import openai
import pytest

from scripts.bench.loopback import SENTENCE, loopback
from tests.router.server.serving import KEY, LOOK, SERVE, Client, answers, environment, process

CHAT = ("--model", "chat:loopback")
GUIDE = Path(__file__).parents[3] / "docs" / "assistants-api.md"


@pytest.fixture(scope="module")
def quick():
    with loopback() as url:
        yield {"OPENAI_BASE_URL": url}


@pytest.fixture(scope="module")
def stalled():
    with loopback(600) as url:
        yield {"OPENAI_BASE_URL": url}


def run_client(python, script, api):
    settings = environment(OPENAI_BASE_URL=api.url, OPENAI_API_KEY=KEY)
    done = subprocess.run(
        [python, script], env=settings, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("version", [openai.__version__, "1."])
def test_the_sdks_poll_stream_and_upload_helpers_work(tmp_path, quick, version):
    python = os.environ.get("ROUTEDESK_TEST_OLD_SDK_PYTHON") if version == "1." else sys.executable
    if not python:
        pytest.skip("ROUTEDESK_TEST_OLD_SDK_PYTHON names no interpreter with openai 1.x")
    with process(tmp_path / "db", *CHAT, **quick) as api:
        printed = run_client(python, Path(__file__).with_name("sdk_tour.py"), api)
    assert printed.startswith(f"polled: {SENTENCE}\nstreamed: {SENTENCE}\nversion: {version}")


def test_runs_survive_a_kill_and_only_then_change_hands(tmp_path, quick, stalled):
    with process(tmp_path / "db", *CHAT, **quick) as first:
        waiting = first.runs.create_and_poll(**first.ids(tools=[LOOK]))
        first.process.kill()
    with process(tmp_path / "db", *CHAT, **stalled) as second:
        second.runs.submit_tool_outputs(**answers(waiting))
        working, unwanted = (second.runs.create(**second.ids()) for _ in range(2))
        with process(tmp_path / "db", *CHAT, **quick) as third:
            third.cancel(unwanted)
            third.reaches(unwanted, "cancelled")
            assert third.runs.create_and_poll(**third.ids()).status == "completed"
            assert third.again(waiting).status == third.again(working).status == "in_progress"
            second.process.kill()
            for run in (waiting, working):
                assert third.said(third.reaches(run, "completed").thread_id) == ["Hello.", SENTENCE]


def test_ctrl_c_ends_streams_quietly_and_the_next_server_goes_on(tmp_path, quick, stalled):
    with process(tmp_path / "db", *CHAT, **stalled, ROUTEDESK_API_KEY="") as started:
        api = Client(started.url, re.search(r"Key: (\S{40,})", started.banner)[1])
        with api.http, api.runs.stream(**api.ids()) as stream:
            run = next(stream).data
            started.process.send_signal(signal.SIGINT)
            with pytest.raises(openai.APIError, match="server is stopping"):
                stream.until_done()
        assert (started.process.stdout.read(), started.process.wait()) == ("", 0)
    with process(tmp_path / "db", *CHAT, "--alias", "gpt-4=chat:new", **quick) as api:
        assert api.reaches(run, "completed").model == "gpt-4"
        assert KEY not in api.banner


def test_it_refuses_a_port_in_use_and_a_model_at_its_own_address(tmp_path):
    def start():
        command = [*SERVE, *CHAT, "--port", str(port), "--database", str(tmp_path / "db")]
        settings = environment(OPENAI_BASE_URL=f"http://localhost:{port}/v1")
        done = subprocess.run(command, env=settings, capture_output=True, text=True, timeout=60)
        assert done.returncode == 2
        return " ".join(done.stderr.split())

    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot listen on 127.0.0.1:{port}" in start()
    assert "this server's own address" in start()


def test_the_guides_poem_script_runs_on_the_embedded_model(tmp_path):
    script = tmp_path / "poem.py"
    script.write_text(re.search(r"```py\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1])
    with process(tmp_path / "db", "--model", "local:HuggingFaceTB/SmolLM2-135M-Instruct") as api:
        printed = run_client(sys.executable, script, api)
    assert re.fullmatch(r"run_analyst_(ann|kelly|elise): \S.*\nrouter: \S.*", printed, re.DOTALL)
