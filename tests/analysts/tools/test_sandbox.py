"""Both sandboxes, for real. Their limits are tried with harmless code, on the test's own things."""

import asyncio
import io
import os
import select
import socket
import subprocess

import pytest
from PIL import Image

from analysts.documents import read_bytes
from analysts.tools.catalog import built_in
from analysts.tools.context import Files, ToolError
from analysts.tools.sandbox import bubblewrap, run_python
from tests.sandboxes import choose, picture
from threads.errors import InputError


@pytest.fixture(params=["bubblewrap", "monty"])
def either(request, monkeypatch):
    return choose(request.param, monkeypatch)


@pytest.fixture
def real(monkeypatch):
    choose("bubblewrap", monkeypatch)


async def test_code_reads_the_cases_documents(either, call):
    documents = read_bytes("in/pay.csv", b'\xef\xbb\xbfwho,pay\r\n"Ng, A",0.1\r\nBo,0.2\r\n')
    documents += read_bytes("a.html", b"<html><p>Caf&eacute;</p></html>")
    code = (
        "import csv\nfrom decimal import Decimal\n"
        "print(sum(Decimal(row['pay']) for row in csv.DictReader(open('in/pay.csv'))))\n"
        "print(open('/mnt/data/a.html').read()[:6], open('a.html.txt').read())\n6 * 7"
    )
    assert await call("python", {"documents": documents}, code=code) == "0.3\n<html> Café\n42"


async def test_files_that_code_makes_or_changes_come_back_and_no_others(either):
    code = (
        "from pathlib import Path\nPath('out').mkdir()\nPath('out/b.bin').write_bytes(b'\\xff')\n"
        "left_open = open('old.txt', 'a')\nleft_open.write('er')\n"
        "Path('.hidden').write_text('x')\nPath('gone.txt').unlink()"
    )
    ran = await run_python(code, {"old.txt": b"old", "same.txt": b"same", "gone.txt": b"x"})
    assert ran.files == {"out/b.bin": b"\xff", "old.txt": b"older"}
    assert "Not kept" in ran.logs and ".hidden" in ran.logs
    assert (await run_python("open('old.txt')", {})).failed


async def test_a_failure_gives_the_output_and_the_traceback_and_keeps_no_file(either, call):
    code, files = "print('before', open('a', 'w').write('half'))\n1 / 0", Files()
    with pytest.raises(ToolError, match=r"(?s)^before.*line 2.*ZeroDivisionError.*Nothing"):
        await call("python", {"files": files}, code=code)
    assert not files.names()


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("while True: pass", "TimeoutError"),
        ("import time\ntime.sleep(60)", "TimeoutError"),
        ("'x' * 2**30", "MemoryError"),
        ("def f(): f()\nf()", "RecursionError"),
        ("f = open('a', 'wb')\nfor _ in range(70): f.write(b'x' * 2**20)", "No space left"),
        ("def (", "SyntaxError"),
    ],
)
async def test_code_is_stopped_at_the_sandboxs_limits(either, code, error):
    execution = await run_python(code, {}, seconds=0.5 if error == "TimeoutError" else None)
    assert execution.failed and error in execution.logs
    assert len(execution.logs) < 2_000


async def test_the_hosts_files_and_variables_are_out_of_reach(either, tmp_path, monkeypatch):
    path = tmp_path / "host.txt"
    path.write_text("host")
    monkeypatch.setenv("HOST_VALUE", "host")
    for name in (str(path), __file__):
        assert "FileNotFoundError" in (await run_python(f"open({name!r}).read()", {})).logs
    assert (await run_python(f"open({str(path)!r}, 'w').write('x')", {})).failed
    assert (await run_python("import os\nprint(os.getenv('HOST_VALUE'))", {})).logs == "None"
    assert path.read_text() == "host"


async def test_code_cannot_reach_a_server_on_this_machine(either):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket\nsocket.create_connection({server.getsockname()})"
        logs = (await run_python(code, {})).logs
        assert ("PermissionError" if either == "bubblewrap" else "ModuleNotFoundError") in logs
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


async def test_long_output_is_cut_and_says_so(either):
    logs = (await run_python("for n in range(10_000): print(n)", {})).logs
    assert logs.startswith("0\n1\n") and logs.endswith("[cut at 16,000 characters]")


async def test_an_attachment_is_readable_beside_its_mail(either):
    files = {"a.eml": b"mail", "a.eml/b.txt": b"attached"}
    code = "print(open('a.eml').read(), open('a.eml_b.txt').read())"
    assert (await run_python(code, files)).logs == "mail attached"


def test_the_model_is_told_which_sandbox_it_has(either):
    told = built_in("python").spec.description
    assert ("Monty" in told, "library, pandas" in told) == (either == "monty", either != "monty")


async def test_real_python_has_pandas_matplotlib_and_pillow(real):
    code = (
        "import pandas as pd, matplotlib.pyplot as plt\nfrom PIL import Image\n"
        "Image.open('a.png').rotate(90, expand=True).save('b.png')\n"
        "table = pd.read_csv('n.csv')\ntable.to_excel('n.xlsx')\n"
        "table.plot()\nplt.savefig('saved.png')\nplt.show()\ntable.plot.bar()\nint(table.n.sum())"
    )
    ran = await run_python(code, {"a.png": picture(4, 2), "n.csv": b"n\n3\n4\n"})
    assert ran.logs == "7\nSaved in /mnt/data: b.png, figure-1.png, n.xlsx, saved.png"
    assert Image.open(io.BytesIO(ran.files["b.png"])).size == (2, 4)


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("import os\nos.fork()", "PermissionError"),
        ("import threading\nthreading.Thread().start()", "can't start new thread"),
        ("import os\nos.memfd_create('a')", "PermissionError"),
        ("import resource as r\nr.setrlimit(r.RLIMIT_AS, (-1, -1))", "not allowed"),
        ("open('/a', 'w')", "Read-only"),
        ("open('/packages/numpy/a', 'w')", "Read-only"),
        ("open('/tmp/a', 'wb').write(bytes(70 * 2**20))", "No space left"),
        ("open('a', 'wb').truncate(2**28)", "wrote too much"),
        ("for n in range(201): open(str(n), 'w').close()", "wrote too much"),
        ("import pytest", "ModuleNotFoundError"),
        ("import os\nos._exit(3)", "stopped early, with status 3"),
    ],
)
async def test_real_python_is_one_process_with_two_small_folders(real, code, error):
    execution = await run_python(code, {})
    assert execution.failed and error in execution.logs


async def test_a_link_is_not_followed_out_of_the_folder(real):
    code = "import os\nos.symlink(os.__file__, 'a.py')\nos.symlink('/packages', 'b')\nexit()"
    ran = await run_python(code, {})
    assert (ran.failed, ran.files) == (False, {})


async def test_a_run_cancelled_at_any_point_of_its_start_leaves_no_process(real, monkeypatch):
    """Each of a run's processes inherits the pipe, which so ends only when they all have."""
    spawn, (readable, writable) = subprocess.Popen.__init__, os.pipe()

    def watched(self, command, pass_fds, **options):
        command = [command[0], "--sync-fd", str(writable), *command[1:]]
        spawn(self, command, pass_fds=[*pass_fds, writable], **options)

    await run_python("", {})
    monkeypatch.setattr(subprocess.Popen, "__init__", watched)
    for moment in range(120):
        running = asyncio.create_task(run_python("import time\ntime.sleep(600)", {}))
        for _ in range(1 + moment % 10):
            await asyncio.sleep(moment // 60 * (moment - 60) / 10_000)
        for _ in range(1 + moment % 3):
            running.cancel()
            await asyncio.sleep(0)
        await asyncio.wait([running], timeout=60)
        assert running.cancelled()
    os.close(writable)
    assert select.select([readable], [], [], 60)[0] == [readable]
    os.close(readable)


async def test_without_bubblewrap_code_runs_in_monty_or_not_at_all(monkeypatch, call):
    pytest.importorskip("pydantic_monty")
    monkeypatch.setattr(bubblewrap, "obstacle", lambda: "it is not installed")
    with pytest.raises(ToolError, match="ModuleNotFoundError"):
        await call("python", code="import pandas")
    with pytest.raises(InputError, match=r"needs bubblewrap.*it is not installed"):
        built_in("real_python").check({})
    for asked, error in (("Bubblewrap", "needs bubblewrap"), ("none", "bubblewrap or monty")):
        monkeypatch.setenv("ROUTEDESK_SANDBOX", asked)
        with pytest.raises(InputError, match=error):
            await run_python("1", {})
