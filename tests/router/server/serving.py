"""Servers for tests: one on a thread with a scripted model, and real `serve` processes."""

import asyncio
import os
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import httpx2
import openai
import uvicorn

from router.server.app import create_app
from tests.router.server import contract
from threads.providers.models import Models
from threads.store.database import Database
from threads.testing import Reply, ScriptedModel

KEY = "test-key-5150"
LOOK = {"type": "function", "function": {"name": "look", "description": "Looks."}}
SERVE = [sys.executable, "-c", "from router.cli import main; main()", "serve"]
_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


async def never(request):
    await asyncio.Event().wait()


class Gate:
    """A line that the model speaks only once the test allows it."""

    def __init__(self, line):
        self.line, self.opened = line, threading.Event()

    async def __call__(self, request):
        while not self.opened.is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.005)
        return self.line


class Halting(ScriptedModel):
    """Each attempt is a list of pieces of text, which an error or `never` may cut short."""

    def __init__(self, *attempts):
        super().__init__()
        self.attempts = list(attempts)

    async def generate(self, request):
        for piece in (pieces := self.attempts.pop(0)):
            if isinstance(piece, Exception):
                raise piece
            yield piece if isinstance(piece, str) else await piece(request)
        yield Reply("".join(pieces))


class Client:
    """The official SDK and plain HTTP, at one address."""

    def __init__(self, url, key=KEY):
        self.url = url
        headers = {"authorization": f"Bearer {key}"}
        self.http = httpx2.Client(base_url=url, headers=headers, verify=_TLS, timeout=60)
        self.sdk = openai.OpenAI(base_url=url, api_key=key, max_retries=0, http_client=self.http)
        self.assistants, self.threads = self.sdk.beta.assistants, self.sdk.beta.threads
        self.runs, self.messages = self.threads.runs, self.threads.messages

    def ids(self, text="Hello.", **assistant):
        """A new assistant, and a thread with one message."""
        thread = self.threads.create(messages=[{"role": "user", "content": text}])
        made = self.assistants.create(model="gpt-4", **assistant)
        return {"thread_id": thread.id, "assistant_id": made.id}

    def said(self, thread_id):
        return [m.content[0].text.value for m in self.messages.list(thread_id, order="asc")]

    def steps(self, run, **query):
        return list(self.runs.steps.list(run.id, thread_id=run.thread_id, order="asc", **query))

    def again(self, run):
        return self.runs.retrieve(run.id, thread_id=run.thread_id)

    def reaches(self, run, status):
        return until(lambda: (found := self.again(run)).status == status and found)

    def cancel(self, run):
        return self.runs.cancel(run.id, thread_id=run.thread_id)


def answers(run, output="Seen."):
    """The arguments that submit one output for each of the run's calls."""
    calls = run.required_action.submit_tool_outputs.tool_calls
    outputs = [{"tool_call_id": call.id, "output": output} for call in calls]
    return {"thread_id": run.thread_id, "run_id": run.id, "tool_outputs": outputs}


def _recording(app, replies):
    async def record(scope, receive, send):
        reply = []

        async def note(message):
            if message["type"] == "http.response.start":
                kind = dict(message["headers"]).get(b"content-type", b"").decode()
                reply.extend([scope["method"], scope["path"], message["status"], kind, bytearray()])
                replies.append(reply)
            else:
                reply[-1] += message.get("body", b"")
            await send(message)

        await app(scope, receive, note if scope.get("path", "").startswith("/v1/") else send)

    return record


@contextmanager
def served(path, model, **options):
    """Afterwards, all that the server sent is checked against the schemas, if they are at hand."""
    database, replies = Database(path), []
    app = _recording(create_app(database, Models(model), KEY, **options), replies)
    config = uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client = Client(f"http://127.0.0.1:{listener.getsockname()[1]}/v1")
        client.model, client.database, client.replies = model, database, replies
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield client
        finally:
            client.http.close()
            server.should_exit = True
            thread.join(60)
    if contract.spec():
        for reply in {(*head, bytes(body)) for *head, body in replies}:
            contract.check(*reply)


def environment(**settings):
    ours = ("OPENAI_", "ROUTEDESK_", "OLLAMA_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return {**kept, "ROUTEDESK_API_KEY": KEY, "ROUTEDESK_THREADS": "1", **settings}


@contextmanager
def process(database, *options, **settings):
    command = [*SERVE, "--port", "0", "--database", str(database), *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=environment(**settings), **pipes) as running:
        try:
            banner = ""
            while not banner.endswith("/v1\n"):
                banner += (line := running.stdout.readline())
                assert line, banner
            client = Client(banner.split()[-1])
            client.process, client.banner = running, banner
            with client.http:
                yield client
        finally:
            running.send_signal(signal.SIGINT)
            try:
                running.wait(120)
            finally:
                running.kill()
