"""What the mocks share: the HTTP server, and a simple model behind it."""

import base64
import io
import json
import re
import ssl
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from urllib.parse import parse_qsl

import PIL.Image
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from scripts.bench.loopback import example

KEY = "mock-key-0123456789"
ANSWER = "This is my answer."
SIGNATURE = base64.b64encode(b"signed by the model").decode()


class Refusal(Exception):
    def __init__(self, status, body, headers=None):
        self.status, self.body, self.headers = status, body, headers or {}


@dataclass
class Asked:
    """A request, in no vendor's form."""

    prompt: str
    """The last user message."""
    tools: dict = field(default_factory=dict)
    choice: str = "auto"
    schema: dict | None = None
    outputs: list = field(default_factory=list)
    images: list = field(default_factory=list)


@dataclass
class Said:
    text: str = ""
    calls: tuple = ()
    finish: str | None = None
    """In the vendor's word, if it is not the usual one."""
    breaks_off: bool = False
    """A stream stops after its text, with no reason given."""

    @property
    def words(self):
        return re.findall(r"\s*\S+", self.text)


class Vendor(ThreadingHTTPServer):
    """A subclass has `spec`, `settings`, `error`, `read` (which also checks) and `write`."""

    daemon_threads = True
    _tls = None

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.headers, self.refusals = [], [], []
        self.next = []
        """Each a `Said` or a `Refusal`, to go before the model's own replies."""
        self.pages = {}
        """Answers to requests that are not for a model, by path."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def secure(self, folder):
        """Serve HTTPS from now on. Returns the file of the certificate to trust."""
        key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=m")
        start = datetime.now(UTC) - timedelta(days=1)
        address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
        unsigned = x509.CertificateBuilder(
            name, name, key.public_key(), 1, start, start + timedelta(days=2)
        )
        certificate = unsigned.add_extension(address, False).sign(key, SHA256())
        secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        (file := folder / "mock.pem").write_bytes(certificate.public_bytes(Encoding.PEM) + secret)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(file)
        self.url = self.url.replace("http:", "https:")
        return file

    def get_request(self):
        connection, address = super().get_request()
        if self._tls:
            connection = self._tls.wrap_socket(connection, server_side=True)
        return connection, address

    def handle_error(self, request, client_address):
        """A client that gives up leaves a broken pipe."""

    def require(self, condition, message, status=400):
        if not condition:
            raise self.error(status, message)

    def answer(self, path, headers, body):
        """A JSON body, or a stream's type and bytes."""
        self.requests.append(body)
        self.headers.append(headers)
        try:
            asked = self.read(path, headers, body)
        except Refusal as refusal:
            self.refusals.append(json.dumps(refusal.body))
            raise
        said = self.next.pop(0) if self.next else self.think(asked)
        if isinstance(said, Refusal):
            raise said
        return self.write(path, body, said)

    def think(self, asked):
        """It knows of a schema or of a duty to call only as a model would: by what reaches it."""
        tools = {} if asked.choice == "none" else asked.tools
        is_told = "calling one of your tools" in asked.prompt or "Look it up" in asked.prompt
        wants = (is_told or "file_search" in tools) and not asked.outputs
        if tools and (wants or asked.choice == "required"):
            name = "file_search" if "file_search" in tools else next(iter(tools))
            arguments = example(tools[name], tools[name])
            if name == "file_search":
                arguments["query"] = asked.prompt[-200:]
            return Said(calls=((name, arguments),))
        shown = re.search(r"fits this schema.*\n(\{.*)", asked.prompt)
        if schema := (shown and json.loads(shown[1])) or asked.schema:
            return Said(json.dumps(example(schema, schema)))
        if "JSON" in asked.prompt:
            return Said("{}")
        if asked.images:
            picture = PIL.Image.open(io.BytesIO(base64.urlsafe_b64decode(asked.images[0])))
            red, green, _ = picture.convert("RGB").getpixel((0, 0))
            return Said("It is green." if green > red else "It is red.")
        found = "\n".join([*asked.outputs, asked.prompt])
        if passage := re.search(r"\[(\S+, p\. \d+)\]\s+([\w ]{12,})", found):
            return Said(f'It says "{passage[2].strip()}" [{passage[1]}]')
        return Said("It is 4172." if "4172" in found else ANSWER)


def sse(events):
    def written(event):
        if isinstance(event, str):
            return f"data: {event}\n\n"
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event)}\n\n"

    return "text/event-stream", "".join(map(written, events)).encode()


def nodes(schema):
    """A schema, and all those inside it."""
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    inner += [each for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, ())]
    for each in [*inner, *([schema["items"]] if "items" in schema else [])]:
        yield from nodes(each)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        page = self.server.pages.get(self.path.partition("?")[0])
        self._send(200 if page else 404, page or {})

    def do_POST(self):
        data = self.rfile.read(int(self.headers["content-length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        try:
            if page := self.server.pages.get(self.path.partition("?")[0]):
                self._send(200, page(dict(parse_qsl(data.decode()))))
            else:
                self._send(200, self.server.answer(self.path, headers, json.loads(data)))
        except Refusal as refusal:
            self._send(refusal.status, refusal.body, refusal.headers)

    def _send(self, status, body, headers=None):
        kind, data = (
            body if type(body) is tuple else ("application/json", json.dumps(body).encode())
        )
        self.send_response(status)
        for name, value in {
            "content-type": kind,
            "content-length": len(data),
            **(headers or {}),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass
