"""Many clients at once on a real server process, and how soon a polled run returns.

    python -m scripts.bench.server --clients 200 --jobs 3

The model is the loopback one. It exits with 1 on any error, lost run or slow poll.
"""

import argparse
import asyncio
import os
import signal
import ssl
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from openai import APIError, AsyncOpenAI, DefaultAsyncHttpxClient
from openai.types.beta.threads import Run
from openai.types.beta.threads.run_submit_tool_outputs_params import ToolOutput

from scripts.bench.loopback import SENTENCE, loopback

KEY = "benchmark"
DELAY = 0.2
TARGET_MS = 100
_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
"""Never used, but each client would otherwise spend time loading certificates."""


@contextmanager
def server(model_url: str, database: str) -> Iterator[str]:
    start = [sys.executable, "-c", "from router.cli import main; main()", "serve"]
    options = ["--port", "0", "--model", "chat:loopback", "--database", database]
    settings = os.environ | {"OPENAI_BASE_URL": model_url, "ROUTEDESK_API_KEY": KEY}
    with subprocess.Popen(start + options, env=settings, stdout=subprocess.PIPE, text=True) as ran:
        try:
            yield next(line.split()[-1] for line in ran.stdout or () if line.endswith("/v1\n"))
        finally:
            ran.send_signal(signal.SIGINT)


def connect(url: str) -> AsyncOpenAI:
    """With no retries, so that every error counts."""
    http = DefaultAsyncHttpxClient(verify=_TLS)
    return AsyncOpenAI(base_url=url, api_key=KEY, max_retries=0, http_client=http)


def outputs(run: Run) -> list[ToolOutput]:
    calls = run.required_action.submit_tool_outputs.tool_calls if run.required_action else []
    return [{"tool_call_id": call.id, "output": "Sound."} for call in calls]


async def job(client: AsyncOpenAI, assistant_id: str, streams: bool) -> str:
    """One run with a tool call. Says "whole" if its thread then holds just what it should."""
    threads, runs = client.beta.threads, client.beta.threads.runs
    thread = (await threads.create(messages=[{"role": "user", "content": "Check it."}])).id
    if streams:
        async with runs.stream(thread_id=thread, assistant_id=assistant_id) as stream:
            run = await stream.get_final_run()
        async with runs.submit_tool_outputs_stream(
            thread_id=thread, run_id=run.id, tool_outputs=outputs(run)
        ) as stream:
            run = await stream.get_final_run()
    else:
        run = await runs.create_and_poll(thread_id=thread, assistant_id=assistant_id)
        run = await runs.submit_tool_outputs_and_poll(
            thread_id=thread, run_id=run.id, tool_outputs=outputs(run)
        )
    messages = (await threads.messages.list(thread)).data
    said = [part.text.value for m in messages for part in m.content if part.type == "text"]
    return "whole" if (run.status, said) == ("completed", [SENTENCE, "Check it."]) else "lost"


async def load(url: str, assistant_id: str, clients: int, jobs: int) -> Counter[str]:
    outcomes: Counter[str] = Counter()

    async def work(number: int) -> None:
        async with connect(url) as client:
            for _ in range(jobs):
                try:
                    outcomes[await job(client, assistant_id, streams=number % 2 == 1)] += 1
                except APIError:
                    outcomes["errors"] += 1

    await asyncio.gather(*map(work, range(clients)))
    return outcomes


async def lags(client: AsyncOpenAI, assistant_id: str, count: int) -> list[float]:
    """All of `create_and_poll` less the model's delay, in ms: more than the wait after a reply."""
    found = []
    for _ in range(1 + count):
        thread = await client.beta.threads.create(messages=[{"role": "user", "content": "Go."}])
        start = time.perf_counter()
        run = await client.beta.threads.runs.create_and_poll(
            thread_id=thread.id, assistant_id=assistant_id, tools=[]
        )
        found.append((time.perf_counter() - start - DELAY) * 1000)
        if run.status != "completed":
            raise SystemExit(f"A run is {run.status}: {run.last_error}")
    return found[1:]  # The first run pays for imports on both sides.


async def measure(url: str, clients: int, jobs: int, polls: int) -> bool:
    async with connect(url) as client:
        assistant = await client.beta.assistants.create(
            model="gpt-4o", tools=[{"type": "function", "function": {"name": "check"}}]
        )
        waits = await lags(client, assistant.id, polls)
    start = time.perf_counter()
    outcomes = await load(url, assistant.id, clients, jobs)
    seconds = time.perf_counter() - start
    print(
        f"| {clients} clients at once, {jobs} jobs each | {outcomes['whole']} whole, "
        f"{outcomes['lost']} lost, {outcomes['errors']} errors, in {seconds:.1f} s |\n"
        f"| `create_and_poll` on an idle server, less the model's time, {polls} runs | "
        f"Median {statistics.median(waits):.0f} ms, slowest {max(waits):.0f} ms |"
    )
    return outcomes["whole"] == clients * jobs and max(waits) < TARGET_MS


def main() -> int:
    parser = argparse.ArgumentParser(description="Benchmark the Assistants API server.")
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=3, help="for each client")
    parser.add_argument("--polls", type=int, default=30, help="runs on the idle server")
    parser.add_argument("--database", help="by default, a temporary SQLite file")
    given = parser.parse_args()
    warnings.simplefilter("ignore", DeprecationWarning)
    with (
        tempfile.TemporaryDirectory() as folder,
        loopback(DELAY) as model_url,
        server(model_url, given.database or f"{folder}/bench.db") as url,
    ):
        return 0 if asyncio.run(measure(url, given.clients, given.jobs, given.polls)) else 1


if __name__ == "__main__":
    sys.exit(main())
