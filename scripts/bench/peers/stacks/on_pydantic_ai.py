"""pydantic-ai. Its docs advise a `ConversationStore`, and `StepPersistence` against crashes."""

from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NoReturn

from pydantic_ai import Agent, RunContext, Tool, ToolFailed
from pydantic_ai.capabilities import Hooks, ModelFallback, RetryOnModelErrors
from pydantic_ai.exceptions import OutputTokenLimitExceeded
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from scripts.bench.peers import work
from scripts.bench.peers.stacks.on_openai import connect
from scripts.bench.peers.work import Case, Outcome, Setup, Team


async def _tell_the_model(context: object, *, error: Exception, **call: object) -> NoReturn:
    raise ToolFailed(f"{type(error).__name__}: {error}")


def _guards(model: Any) -> list[Any]:
    return [
        RetryOnModelErrors(max_attempts=1 + work.RETRIES),
        ModelFallback(model, fallback_on=(OutputTokenLimitExceeded,)),
        Hooks(tool_execute_error=_tell_the_model),
    ]


async def _drain(context: object, events: AsyncIterable[object]) -> None:
    async for _ in events:
        pass


def _message(role: str, content: str) -> Any:
    if role == "user":
        return ModelRequest([UserPromptPart(content)])
    return ModelResponse([TextPart(content)])


@asynccontextmanager
async def open_team(setup: Setup, store: bool) -> AsyncIterator[Team]:
    client = connect(setup)
    provider = OpenAIProvider(openai_client=client)
    profile: Any = {"openai_chat_streaming_requires_finish_reason": True} if setup.guarded else None
    model = OpenAIChatModel(work.MODEL, provider=provider, profile=profile)
    guards = _guards(model) if setup.guarded else []
    if store:  # Imported here, to keep it out of the memory of the stack with no store.
        from pydantic_ai_harness import step_persistence
        from pydantic_ai_harness.conversation_store import SqliteConversationStore

        conversations = SqliteConversationStore(database=setup.database)
        if setup.guarded:
            steps = step_persistence.SqliteStepStore(database=setup.database)
            guards.append(step_persistence.StepPersistence(store=steps, capture_frontier=True))

    def agent(name: str, tools: list[Any]) -> Any:
        told = work.instructions(name)
        return Agent(model, name=name, instructions=told, tools=tools, capabilities=guards)

    def delegation(name: str, description: str) -> Any:
        analyst = agent(name, setup.tools)

        async def delegate(context: RunContext[None], reason: str, task: str) -> str:
            thread = context.messages[:-1]
            result = await analyst.run(task, message_history=thread, usage=context.usage)
            return str(result.output)

        return Tool(delegate, name=work.PREFIX + name, description=description)

    router = agent(work.ROUTER, [delegation(*each) for each in work.ANALYSTS.items()])

    async def ask(case: Case, prompt: str | None, history: list[Any]) -> Outcome:
        result = await router.run(
            prompt,
            message_history=history,
            conversation_id=case.key,
            event_stream_handler=_drain if setup.stream else None,
        )
        if store:
            await conversations.save(result)
        return Outcome(result.output)

    async def run(case: Case) -> Outcome:
        return await ask(case, case.document, [_message(**each) for each in case.history])

    async def resume(case: Case) -> Outcome:
        first, *_ = await steps.list_runs(conversation_id=case.key)
        history = await step_persistence.continue_run(
            steps, run_id=first.run_id, include_interrupted=True
        )
        return await ask(case, None, history)

    async with client:
        yield Team(run, resume if store and setup.guarded else None)
