import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from analysts.tools.context import Pause, ToolError
from analysts.tools.declaration import ArgumentError
from analysts.tools.mcp import connect
from personas.mcp import McpServer
from threads.errors import InputError

pytest.importorskip("mcp")
HERE = Path(__file__).parent
TOKEN = {"TOKEN": "${TEST_MCP_TOKEN}"}


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("TEST_MCP_TOKEN", "very-secret")


@pytest.fixture
def stdio():
    return McpServer(command=sys.executable, args=["mcp_server.py"], env=TOKEN)


@pytest.fixture
def http():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, HERE / "mcp_server.py", str(listener.fileno())]
        process = subprocess.Popen(command, pass_fds=[listener.fileno()])
        port = listener.getsockname()[1]
    yield McpServer(url=f"http://127.0.0.1:{port}/mcp", headers=TOKEN)
    process.kill()
    process.wait()


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_a_servers_tools_work_until_it_dies(transport, request, context):
    async with connect({"my calc": request.getfixturevalue(transport)}, HERE) as tools:
        names = [tool.spec.name for tool in tools]
        assert len(set(names)) == 8
        assert all(re.fullmatch(r"my_calc__[\w-]{1,55}", name) for name in names)
        add, token, fail, _, exit, dotted, plain, _ = (tool.run for tool in tools)

        assert await add(context, '{"a": 2, "b": 3}') == "5"
        assert [await dotted(context, ""), await plain(context, "{}")] == ["a.b", "a_b"]
        assert await token(context, "") == "*** has 11 characters"
        for arguments in ('{"a": "two"}', "{}", "[1]", "{"):
            with pytest.raises(ArgumentError):
                await add(context, arguments)
        with pytest.raises(ToolError, match=r"^fail$"):
            await fail(context, "")
        for run in (exit, add):
            with pytest.raises(ToolError, match="my calc failed"):
                await run(context, '{"a": 1}')


async def test_an_allow_list_approval_and_the_bodys_own_exception(stdio):
    server = stdio.but(tools=("a_b",), needs_approval=True)
    with pytest.raises(Pause):
        async with connect({"calc": server}, HERE) as tools:
            assert [(t.spec.name, t.needs_approval) for t in tools] == [("calc__a_b", True)]
            raise Pause


async def test_a_misspelt_tool_and_a_slow_call_are_reported(http, context):
    with pytest.raises(InputError, match=r"no tool ad\. It offers: add"):
        async with connect({"calc": http.but(tools=("ad",))}, HERE):
            pass
    async with connect({"calc": http.but(tools=("hang", "add"), timeout=2)}, HERE) as (hang, add):
        with pytest.raises(ToolError, match="no answer in 2 seconds"):
            await hang.run(context, "")
        assert await add.run(context, '{"a": 1}') == "1"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"command": "./no-such-program"}, "No such file"),
        ({"args": ["-c", "exit('bad key ${TEST_MCP_TOKEN}')"]}, r"It wrote: bad key \*\*\*"),
        ({"args": ["-c", "import sys; sys.stdin.read()"], "timeout": 0.3}, "no answer in 0.3"),
        ({"env": {"A": "${TEST_MCP_UNSET}"}}, "TEST_MCP_UNSET is not set"),
    ],
)
async def test_a_program_that_does_not_serve_is_an_input_error(entry, message):
    with pytest.raises(InputError, match=message):
        async with connect({"calc": McpServer(**{"command": sys.executable} | entry)}, HERE):
            pass


async def test_an_address_that_does_not_answer_is_an_input_error_with_no_secret():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/${{TEST_MCP_TOKEN}}"
        with pytest.raises(InputError, match="calc cannot be reached") as refused:
            async with connect({"calc": McpServer(url=url)}, HERE):
                pass
    assert "very-secret" not in str(refused.value)


@pytest.mark.parametrize(
    "entry",
    [
        {},
        {"command": "a", "url": "https://a.example"},
        {"command": "a", "headers": {"A": "b"}},
        {"url": "a.example"},
        {"command": "a", "arg": []},
    ],
)
def test_an_entry_names_exactly_one_transport(entry):
    with pytest.raises(ValidationError):
        McpServer(**entry)
