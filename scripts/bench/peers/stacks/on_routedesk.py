"""routedesk, which always has its store and its guards on."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from router import Router
from scripts.bench.peers import work
from scripts.bench.peers.work import Case, Outcome, Setup, Team


@asynccontextmanager
async def open_team(setup: Setup, store: bool) -> AsyncIterator[Team]:
    os.environ.update(OPENAI_BASE_URL=setup.url, OPENAI_API_KEY=work.KEY)
    router = Router.load(
        _write_personas(setup),
        model=f"chat:{work.MODEL}",
        database=setup.database,
        tools=setup.tools,
        context_window=128_000,
    )
    on_event = (lambda event: None) if setup.stream else None

    async def run(case: Case) -> Outcome:
        result = await router.analyze_async(
            text=case.document, history=case.history, on_event=on_event
        )
        return Outcome(result.answer, result.status)

    async def resume(case: Case) -> Outcome:
        (interrupted,) = await router.cases.list_async()
        result = await router.resume_async(interrupted.id)
        return Outcome(result.answer, result.status)

    yield Team(run, resume)


def _write_personas(setup: Setup) -> Path:
    tools = "\ntools: [look_up]" if setup.broken_tool else ""
    matters = {name: f"description: {about}{tools}" for name, about in work.ANALYSTS.items()}
    matters[work.ROUTER] = f"analysts: [{', '.join(work.ANALYSTS)}]"
    (folder := setup.folder / "desk").mkdir(exist_ok=True)
    for name, matter in matters.items():
        (folder / f"{name}.md").write_text(f"---\n{matter}\n---\n{work.instructions(name)}\n")
    return folder
