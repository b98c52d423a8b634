"""A Chat Completions model on loopback, for tests that run routedesk in another process."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from scripts.bench.loopback import example

COMMAND = [sys.executable, "-m", "router"]
ARGUMENTS = {
    "table_schema": '{"table": "orders"}',
    "run_query": '{"query": "SELECT count(*) FROM orders"}',
}
"""For the sql team's sample, whose tools refuse made-up arguments."""


class ModelServer(ThreadingHTTPServer):
    """Calls a tool when it must, and otherwise answers. It can hold one request back."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests = []
        self.answer = "This is my answer."
        self.hold_at = None
        self.holding = threading.Event()
        self.released = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.released.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A killed client leaves a broken pipe."""

    @property
    def settings(self):
        return {"OPENAI_BASE_URL": self.url, "ROUTEDESK_MODEL": "chat:test"}

    def start(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [*COMMAND, *map(str, arguments)]
        return subprocess.Popen(command, env=os.environ | self.settings, **pipes | options)

    def reply_to(self, request):
        self.requests.append(request)
        if len(self.requests) == self.hold_at:
            self.holding.set()
            self.released.wait(120)
        if request.get("tool_choice") == "required":
            function = _call(request)
            return {"tool_calls": [{"id": "call_1", "type": "function", "function": function}]}
        if schema := request.get("response_format", {}).get("json_schema"):
            return {"content": _example(schema["schema"])}
        return {"content": self.answer}


def _call(request):
    """Of the tool that the last message names, or else of the first."""
    tools = [tool["function"] for tool in request["tools"]]
    last = str(request["messages"][-1]["content"])
    tool = next((tool for tool in tools if tool["name"] in last), tools[0])
    arguments = ARGUMENTS.get(tool["name"]) or _example(tool["parameters"])
    return {"name": tool["name"], "arguments": arguments}


def _example(schema):
    return json.dumps(example(schema, schema))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        message = {"role": "assistant", **self.server.reply_to(request)}
        choice = {"index": 0, "finish_reason": "stop"}
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        choice["delta" if request.get("stream") else "message"] = message
        body, kind = json.dumps({"choices": [choice], "usage": usage}), "application/json"
        if request.get("stream"):
            body, kind = f"data: {body}\n\ndata: [DONE]\n\n", "text/event-stream"
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass
