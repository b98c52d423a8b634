"""Tools from MCP servers, through the official SDK."""

import asyncio
import hashlib
import json
import os
import re
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from analysts.tools.context import ToolContext, ToolError
from analysts.tools.declaration import ArgumentError, Tool
from analysts.tools.output import clip
from personas.mcp import McpServer
from threads.errors import InputError, require_extra
from threads.records import JsonObject, ToolSpec
from threads.secrets import redact

if TYPE_CHECKING:
    from mcp import Client, types

MAX_TOOLS = 128
"""As many as a model's provider accepts in one request."""
_VARIABLE = re.compile(r"\$\{(\w+)\}")


@asynccontextmanager
async def connect(servers: Mapping[str, McpServer], folder: Path) -> AsyncIterator[list[Tool]]:
    """The servers' tools, usable until the block ends. Commands start in `folder`."""
    if servers:
        require_extra("mcp", "Using an MCP server", "mcp")
    async with AsyncExitStack() as stack:
        tools: dict[str, Tool] = {}
        for name, server in servers.items():
            connection = _Connection(name, server, folder)
            stack.push_async_callback(connection.close)
            for listed in await connection.open():
                alias = _alias(name, listed.name, tools)
                tools[alias] = connection.tool(alias, listed)
        if len(tools) > MAX_TOOLS:
            raise InputError(
                f"The MCP servers offer {len(tools)} tools, and a model takes {MAX_TOOLS}. "
                "Name those that the persona needs under `tools`."
            )
        yield list(tools.values())


class _Connection:
    """One server, held open by a task of its own.

    The SDK's task groups would otherwise wrap the caller's exceptions, and cancel the caller
    when the server fails.
    """

    _client: "Client"

    def __init__(self, name: str, server: McpServer, folder: Path) -> None:
        self._name, self._server, self._folder = name, server, folder
        self._secrets: set[str] = set()
        self._closing = asyncio.Event()
        self._listed: asyncio.Future[list[types.Tool]] = asyncio.get_running_loop().create_future()
        self._holder = asyncio.create_task(self._hold())

    async def open(self) -> "list[types.Tool]":
        listed = {tool.name: tool for tool in await self._listed}
        wanted = listed if self._server.tools is None else dict.fromkeys(self._server.tools)
        if missing := [name for name in wanted if name not in listed]:
            raise InputError(
                f"The MCP server {self._name} has no tool {', '.join(missing)}. "
                f"It offers: {clip(', '.join(listed), 1000) or 'nothing'}."
            )
        return [listed[name] for name in wanted]

    async def close(self) -> None:
        self._closing.set()
        if self._listed.cancelled():
            self._holder.cancel()
        await asyncio.wait([self._holder])

    def tool(self, alias: str, listed: "types.Tool") -> Tool:
        async def run(context: ToolContext, raw: str) -> str:
            return await self._call(listed.name, _arguments(raw, listed.input_schema))

        description = clip(listed.description or "", 1000)
        parameters: JsonObject = {"properties": {}} | listed.input_schema
        spec = ToolSpec(name=alias, description=description, parameters=parameters)
        return Tool(spec, run, self._server.needs_approval)

    async def _hold(self) -> None:
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            try:
                async with AsyncExitStack() as stack:
                    async with asyncio.timeout(self._server.timeout):
                        self._client = await self._dial(stack, log)
                        self._listed.set_result(await self._list())
                    await self._closing.wait()
            except Exception as error:  # Once the tools are listed, each call reports for itself.
                if not self._listed.done():
                    log.seek(0)
                    self._listed.set_exception(self._unreachable(error, log.read()))

    async def _dial(self, stack: AsyncExitStack, log: TextIO) -> "Client":
        import httpx2
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        server, expand = self._server, self._expand
        if server.url:
            headers = {name: expand(value) for name, value in server.headers.items()}
            # Calls are timed as a whole, and a server may keep an idle stream open.
            http = httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(30, read=None))
            await stack.enter_async_context(http)
            transport = streamable_http_client(
                expand(server.url), http_client=http, keep_open_on_network_error=True
            )
        else:
            program = StdioServerParameters(
                command=expand(server.command or ""),
                args=list(map(expand, server.args)),
                env={name: expand(value) for name, value in server.env.items()},
                cwd=self._folder,
            )
            transport = stdio_client(program, errlog=log)
        return await stack.enter_async_context(Client(transport))

    def _expand(self, text: str) -> str:
        def value_of(variable: re.Match[str]) -> str:
            value = os.environ.get(variable[1], "").strip()
            if not value:
                raise InputError(f"the environment variable {variable[1]} is not set")
            # Hiding a path or a port number would garble the server's answers.
            if len(value) >= 8 and not os.path.exists(value):  # noqa: PTH110 (it never raises)
                self._secrets.add(value)
            return value

        return _VARIABLE.sub(value_of, text)

    async def _list(self) -> "list[types.Tool]":
        page = await self._client.list_tools()
        tools = list(page.tools)
        while page.next_cursor is not None:
            page = await self._client.list_tools(cursor=page.next_cursor)
            tools += page.tools
        return tools

    async def _call(self, name: str, arguments: JsonObject) -> str:
        try:
            async with asyncio.timeout(self._server.timeout):
                result = await self._client.call_tool(name, arguments)
        except Exception as error:  # The SDK's errors have no common base.
            raise ToolError(f"The MCP server {self._name} failed: {self._cause(error)}") from None
        text = clip(redact(_text(result), self._secrets))
        if result.is_error:
            raise ToolError(text)
        return text

    def _unreachable(self, error: Exception, log: str) -> InputError:
        last_words = redact(log, self._secrets).strip().rpartition("\n")[2]
        said = f" It wrote: {clip(last_words, 300)}" if last_words else ""
        return InputError(
            f"The MCP server {self._name} cannot be reached: {self._cause(error).rstrip('.')}. "
            f"Check its entry under `mcp` in the persona.{said}"
        )

    def _cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return f"no answer in {self._server.timeout:g} seconds"
        return clip(redact(str(error), self._secrets), 1000) or type(error).__name__


def _alias(server: str, name: str, taken: Mapping[str, Tool]) -> str:
    """`server__name`, made fit for a model's provider and kept apart from its neighbours."""
    alias = re.sub(r"[^A-Za-z0-9_-]", "_", f"{server}__{name}")
    if len(alias) <= 64 and alias not in taken:
        return alias
    return f"{alias[:55]}_{hashlib.sha256(repr((server, name)).encode()).hexdigest()[:8]}"


def _arguments(raw: str, schema: JsonObject) -> JsonObject:
    from jsonschema import Draft202012Validator, SchemaError, exceptions, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        arguments = json.loads(raw.strip() or "{}")
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise ArgumentError("Invalid arguments. Send one JSON object.")
    validator = validators.validator_for(schema, Draft202012Validator)
    try:
        validator.check_schema(schema)
        # An empty registry, so that a `$ref` is never fetched.
        fault = exceptions.best_match(validator(schema, registry=Registry()).iter_errors(arguments))
    except (SchemaError, Unresolvable):
        return arguments  # Only the server can judge by a schema that we cannot read.
    if fault:
        raise ArgumentError(f"Invalid arguments ({fault.json_path}: {clip(fault.message, 500)}).")
    return arguments


def _text(result: "types.CallToolResult") -> str:
    from mcp import types

    parts = []
    for block in result.content:
        match block:
            case (
                types.TextContent(text=text)
                | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
            ):
                parts.append(text)
            case types.ResourceLink():
                parts.append(f"{block.name}: {block.uri}")
            case _:
                parts.append(f"[{block.type} left out: only text is passed on]")
    if not parts and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(parts) or "The tool returned nothing."
