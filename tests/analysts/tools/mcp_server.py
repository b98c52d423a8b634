"""A real MCP server that lists two tools a page, over stdio or on an inherited HTTP socket."""

import asyncio
import os
import socket
import sys

import uvicorn
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

NAMES = ["add", "token", "fail", "hang", "exit", "a.b", "a_b", "long" * 20]
NUMBERS = {"properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}, "required": ["a"]}


async def list_tools(context, params):
    start = int(params.cursor) if params and params.cursor else 0
    tools = [
        types.Tool(name=name, input_schema={"type": "object", **(NUMBERS if name == "add" else {})})
        for name in NAMES[start : start + 2]
    ]
    cursor = str(start + 2) if start + 2 < len(NAMES) else None
    return types.ListToolsResult(tools=tools, next_cursor=cursor)


async def call_tool(context, params):
    text = params.name
    if params.name == "add":
        text = str(sum(params.arguments.values()))
    elif params.name == "token":
        token = (context.request.headers if context.request else os.environ)["TOKEN"]
        text = f"{token} has {len(token)} characters"
    elif params.name == "hang":
        await asyncio.sleep(60)
    elif params.name == "exit":
        os._exit(1)
    content = [types.TextContent(type="text", text=text)]
    return types.CallToolResult(content=content, is_error=params.name == "fail")


async def serve_stdio(server):
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    server = Server("test", on_list_tools=list_tools, on_call_tool=call_tool)
    if len(sys.argv) > 1:
        config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
        uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
    else:
        asyncio.run(serve_stdio(server))
