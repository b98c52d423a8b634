import pytest

from analysts.documents import read_bytes
from analysts.tools.context import ToolError
from analysts.tools.sandbox import run_python

pytest.importorskip("pydantic_monty")


async def test_code_reads_the_cases_documents(call):
    documents = read_bytes("in/pay.csv", b'\xef\xbb\xbfwho,pay\r\n"Ng, A",0.1\r\nBo,0.2\r\n')
    code = (
        "import csv\nfrom decimal import Decimal\n"
        "print(sum(Decimal(row['pay']) for row in csv.DictReader(open('in/pay.csv'))))\n6 * 7"
    )
    assert await call("python", {"documents": documents}, code=code) == "0.3\n42"


async def test_a_failure_gives_what_was_printed_and_the_traceback(call):
    with pytest.raises(ToolError, match=r"(?s)^before.*line 2.*ZeroDivisionError"):
        await call("python", code="print('before')\n1 / 0")


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("while True: pass", "TimeoutError"),
        ("import time\ntime.sleep(5)", "TimeoutError"),
        ("'x' * 10**9", "MemoryError"),
        ("def f(): f()\nf()", "RecursionError"),
        ("import socket", "ModuleNotFoundError"),
        ("import subprocess", "ModuleNotFoundError"),
        ("def (", "SyntaxError"),
    ],
)
async def test_code_is_stopped_at_the_sandboxs_limits(code, error):
    execution = await run_python(code, {}, seconds=0.5)
    assert execution.failed
    assert error in execution.logs
    assert len(execution.logs) < 2_000


async def test_the_hosts_files_and_variables_are_out_of_reach(tmp_path, monkeypatch):
    path = tmp_path / "host.txt"
    path.write_text("host")
    monkeypatch.setenv("HOST_VALUE", "host")
    assert "FileNotFoundError" in (await run_python(f"open({str(path)!r}).read()", {})).logs
    assert (await run_python(f"open({str(path)!r}, 'w').write('x')", {})).failed
    assert (await run_python("import os\nprint(os.getenv('HOST_VALUE'))", {})).logs == "None"
    assert path.read_text() == "host"


async def test_nothing_is_kept_between_runs():
    assert (await run_python("open('a', 'w').write('x')\nopen('a').read()", {})).logs == "'x'"
    assert (await run_python("open('a')", {})).failed


async def test_long_output_is_cut_and_says_so():
    logs = (await run_python("for n in range(50_000): print(n)", {})).logs
    assert logs.startswith("0\n1\n")
    assert logs.endswith("[cut at 16,000 characters]")


async def test_an_attachment_is_readable_beside_its_mail():
    files = {"a.eml": "mail", "a.eml/b.txt": "attached"}
    code = "print(open('a.eml').read(), open('a.eml_b.txt').read())"
    assert (await run_python(code, files)).logs == "mail attached"
