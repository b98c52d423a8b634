"""openai-agents. `Agent.as_tool` passes on no conversation, so each analyst is a function tool."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, nullcontext
from typing import Any

from agents import (
    Agent,
    OpenAIChatCompletionsModel,
    RunConfig,
    RunContextWrapper,
    Runner,
    SQLiteSession,
    function_tool,
)

from scripts.bench.peers import work
from scripts.bench.peers.stacks.on_openai import connect
from scripts.bench.peers.work import Case, Outcome, Setup, Team


@asynccontextmanager
async def open_team(setup: Setup, store: bool) -> AsyncIterator[Team]:
    client = connect(setup)
    model = OpenAIChatCompletionsModel(work.MODEL, client)
    guards: dict[str, Any] = {"tool_not_found_behavior": "return_error_to_model"}
    config = RunConfig(tracing_disabled=True, **guards if setup.guarded else {})

    def agent(name: str, tools: list[Any]) -> Any:
        return Agent(name=name, instructions=work.instructions(name), model=model, tools=tools)

    def delegation(name: str, description: str) -> Any:
        analyst = agent(name, [function_tool(tool) for tool in setup.tools])

        async def delegate(context: RunContextWrapper[Case], reason: str, task: str) -> str:
            thread: Any = [*context.context.messages, {"role": "user", "content": task}]
            return str((await Runner.run(analyst, thread, run_config=config)).final_output)

        return function_tool(
            delegate, name_override=work.PREFIX + name, description_override=description
        )

    router = agent(work.ROUTER, [delegation(*each) for each in work.ANALYSTS.items()])

    async def run(case: Case) -> Outcome:
        thread: Any = case.messages
        with closing(SQLiteSession(case.key, setup.database)) if store else nullcontext() as kept:
            options: dict[str, Any] = {"context": case, "session": kept, "run_config": config}
            if not setup.stream:
                return Outcome((await Runner.run(router, thread, **options)).final_output)
            streamed = Runner.run_streamed(router, thread, **options)
            async for _ in streamed.stream_events():
                pass
            return Outcome(streamed.final_output)

    async with client:
        yield Team(run)
