"""LangGraph through `create_agent`. Analysts are called in tools, and inherit the checkpointer."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware, ToolErrorMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from pydantic import SecretStr

from scripts.bench.peers import work
from scripts.bench.peers.work import Case, Outcome, Setup, Team


def _guards() -> list[Any]:
    return [
        ToolErrorMiddleware(lambda error, request: f"{type(error).__name__}: {error}"),
        ModelCallLimitMiddleware(run_limit=work.TURNS, exit_behavior="error"),
    ]


@asynccontextmanager
async def open_team(setup: Setup, store: bool) -> AsyncIterator[Team]:
    model = ChatOpenAI(
        model=work.MODEL,
        base_url=setup.url,
        api_key=SecretStr(work.KEY),
        timeout=work.TIMEOUT,
        max_retries=work.RETRIES,
        streaming=setup.stream,
        use_responses_api=False,
    )

    def agent(name: str, tools: list[Any], checkpointer: Any = None) -> Any:
        return create_agent(
            model,
            tools,
            system_prompt=work.instructions(name),
            middleware=_guards() if setup.guarded else (),
            checkpointer=checkpointer,
        )

    def delegation(name: str, description: str) -> Any:
        analyst = agent(name, setup.tools)

        async def delegate(reason: str, task: str, runtime: ToolRuntime) -> str:
            thread = [*runtime.state["messages"][:-1], {"role": "user", "content": task}]
            return str((await analyst.ainvoke({"messages": thread}))["messages"][-1].text)

        return tool(work.PREFIX + name, description=description)(delegate)

    async def invoke(case: Case, given: object) -> Outcome:
        state = await router.ainvoke(given, {"configurable": {"thread_id": case.key}})
        return Outcome(str(state["messages"][-1].text))

    saving = AsyncSqliteSaver.from_conn_string(str(setup.database)) if store else nullcontext()
    async with saving as saver:
        router = agent(work.ROUTER, [delegation(*each) for each in work.ANALYSTS.items()], saver)
        yield Team(
            run=lambda case: invoke(case, {"messages": case.messages}),
            resume=(lambda case: invoke(case, None)) if store else None,
        )
