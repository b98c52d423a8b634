"""A client of `/api`, and a receiver of its webhook that verifies as any other would."""

import base64
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
from standardwebhooks import Webhook

from tests.router.packets import STATEMENT, stub

SECRET = "whsec_" + base64.b64encode(b"a secret that only tests use 123").decode()
FILES = {"stub.txt": stub(13, "2,000.00"), "statement.txt": STATEMENT}
KIM = {"by": "Kim", "reason": "Reissued."}


def client(url, key):
    base, headers = url.replace("/v1", "/api"), {"authorization": f"Bearer {key}"}
    return httpx2.Client(base_url=base, headers=headers, timeout=120)


def parts(files):
    return [("files", (name, text.encode())) for name, text in files.items()]


def submit(api, key="loan-1", files=FILES, team="lenders", wait=60, **options):
    form = {"team": team} | ({"key": key} if key else {})
    return api.post("/cases", params={"wait": wait}, data=form, files=parts(files), **options)


def figures(reply):
    assert reply.status_code == 200, reply.text
    return {figure["name"]: figure["value"] for figure in reply.json()["figures"]}


def refusal(reply):
    return reply.status_code, reply.json()["error"]["code"]


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook?token=kept-quiet"
        self.replies = []
        """Statuses and headers for the next requests. After them it answers 204."""
        self.requests = []
        self._accepted = queue.Queue()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def next(self):
        """The data of the next notice that it accepted."""
        headers, body = self._accepted.get(timeout=120)
        return Webhook(SECRET).verify(body, headers)["data"]

    def statuses(self, count):
        return [self.next()["status"] for _ in range(count)]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = dict(self.headers), self.rfile.read(int(self.headers["content-length"]))
        self.server.requests.append(request)
        status, headers = self.server.replies.pop(0) if self.server.replies else (204, {})
        self.send_response(status)
        for name, value in (headers | {"content-length": "0"}).items():
            self.send_header(name, value)
        self.end_headers()
        if status == 204:
            self.server._accepted.put(request)

    def log_message(self, *arguments):
        pass
