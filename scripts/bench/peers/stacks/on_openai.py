"""The floor: a loop on the `openai` SDK, with no store and no checks but the SDK's retries."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from openai import AsyncOpenAI, omit
from openai.lib.streaming.chat import ChatCompletionStreamState

from scripts.bench.peers import work
from scripts.bench.peers.work import Case, Outcome, Setup, Team


def connect(setup: Setup) -> AsyncOpenAI:
    return AsyncOpenAI(
        base_url=setup.url, api_key=work.KEY, timeout=work.TIMEOUT, max_retries=work.RETRIES
    )


def _tool(name: str, description: str, *fields: str) -> Any:
    properties = {field: {"type": "string"} for field in fields}
    parameters = {"type": "object", "properties": properties, "required": fields}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


@asynccontextmanager
async def open_team(setup: Setup, store: bool) -> AsyncIterator[Team]:
    analysts = {work.PREFIX + name: name for name in work.ANALYSTS}
    delegations = [
        _tool(tool, work.ANALYSTS[name], "reason", "task") for tool, name in analysts.items()
    ]
    own_tools = [_tool(tool.__name__, tool.__doc__ or "") for tool in setup.tools]

    async def ask(messages: list[Any], tools: list[Any]) -> Any:
        request: dict[str, Any] = {
            "model": work.MODEL,
            "messages": messages,
            "tools": tools or omit,
        }
        if not setup.stream:
            return (await client.chat.completions.create(**request)).choices[0].message
        state = ChatCompletionStreamState()
        async for chunk in await client.chat.completions.create(**request, stream=True):
            state.handle_chunk(chunk)
        return state.get_final_completion().choices[0].message

    async def carry_out(call: Any, thread: list[Any]) -> dict[str, str]:
        if call.function.name == "look_up":
            output = await work.look_up()
        else:
            task = {"role": "user", "content": json.loads(call.function.arguments)["task"]}
            output = await loop(analysts[call.function.name], [*thread, task], own_tools)
        return {"role": "tool", "tool_call_id": call.id, "content": output}

    async def loop(name: str, thread: list[Any], tools: list[Any]) -> str:
        messages = [{"role": "system", "content": work.instructions(name)}, *thread]
        for _ in range(work.TURNS):
            message = await ask(messages, tools)
            if not message.tool_calls:
                return str(message.content)
            outputs = await asyncio.gather(*(carry_out(c, thread) for c in message.tool_calls))
            messages += [message.model_dump(exclude_none=True), *outputs]
        raise RuntimeError("Too many turns.")

    async def run(case: Case) -> Outcome:
        return Outcome(await loop(work.ROUTER, case.messages, delegations))

    async with connect(setup) as client:
        yield Team(run)
