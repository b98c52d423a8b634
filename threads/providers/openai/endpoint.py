"""A server that speaks OpenAI's protocols: its settings, and SDK clients for each event loop."""

import asyncio
import base64
import functools
import math
import os
import re
import ssl
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlsplit

from threads.errors import InputError, ServiceError

if TYPE_CHECKING:
    import httpx2
    from openai import AsyncOpenAI

OPENAI_URL = "https://api.openai.com/v1"
TIMEOUT = 300.0
CONNECT_TIMEOUT = 10.0
MAX_IN_FLIGHT = 512
# A client scans all its connections whenever a request starts or ends, so each is kept small.
_PER_CLIENT = 4
# Headers in which the SDK describes this machine. No server needs them, and each costs time.
_SDK_REPORTS = (
    "Lang",
    "Package-Version",
    "OS",
    "Arch",
    "Runtime",
    "Runtime-Version",
    "Async",
    "Retry-Count",
    "Read-Timeout",
)


@dataclass(frozen=True)
class Endpoint:
    """Where a server is and how to sign in, with the names of the settings that said so."""

    url: str = field(repr=False)
    key: str = field(default="", repr=False)
    url_setting: str = "OPENAI_BASE_URL"
    key_setting: str = "OPENAI_API_KEY"

    @classmethod
    def openai(cls) -> "Endpoint":
        url = os.environ.get("OPENAI_BASE_URL", "").strip()
        return cls(url or OPENAI_URL, os.environ.get("OPENAI_API_KEY", "").strip())

    @functools.cached_property
    def address(self) -> str:
        """The URL without its credentials or query, which is safe to show."""
        return re.sub(r"(?<=//)[^/]*@|[?#].*", "", self.url).rstrip("/")

    @functools.cached_property
    def timeout(self) -> float:
        """The seconds to wait for an answer, or for the next piece of a streamed one."""
        setting = os.environ.get("ROUTEDESK_TIMEOUT", "").strip()
        try:
            if 0 < (seconds := float(setting or TIMEOUT)) < math.inf:
                return seconds
        except ValueError:
            pass
        raise InputError(f"ROUTEDESK_TIMEOUT is {setting!r}. Set it to seconds, such as 120.")

    @property
    def connect_timeout(self) -> float:
        """Shorter than `timeout`, so that a host that never answers counts as unreachable."""
        return min(CONNECT_TIMEOUT, self.timeout / 2)

    @property
    def authorization(self) -> str:
        url = urlsplit(self.url)
        if url.username or url.password:
            pair = unquote(f"{url.username}:{url.password or ''}")
            return f"Basic {base64.b64encode(pair.encode()).decode()}"
        return f"Bearer {self.key}" if self.key else ""

    @property
    def secrets(self) -> list[str]:
        """Everything that a server's complaint must not be quoted with."""
        url = urlsplit(self.url)
        typed = [url.username, url.password, *re.findall(r"=([^&]+)", url.query)]
        found = {self.key, self.authorization.partition(" ")[2]}
        found.update(form for text in typed if text for form in (text, unquote(text)))
        return list(found)

    def check(self) -> None:
        """Refuse settings that cannot work, without making a request."""
        if not _is_web_address(self.url, self.address):
            raise InputError(
                f"{self.url_setting} is not a web address. "
                "Write it as http://HOST:PORT/v1 or https://HOST/v1."
            )
        if not re.fullmatch(r"[ -~]*", self.key):
            raise InputError(f"{self.key_setting} holds a character that no key has. Set it again.")
        _ = self.timeout

    @asynccontextmanager
    async def client(self) -> AsyncIterator["AsyncOpenAI"]:
        """Borrow an SDK client of the running loop for one request, and for reading its stream."""
        pool = await self._pool()
        line = await pool.take()
        try:
            yield line.sdk
        finally:
            pool.give_back(line)

    @asynccontextmanager
    async def post(self, path: str, body: bytes) -> AsyncIterator["httpx2.Response"]:
        """Post JSON as the SDK would, and give the unread response, whatever its status.

        The SDK rebuilds its options, address and headers for every request, at a third of the
        request's cost. So it is asked for them once.
        """
        import httpx2

        pool = await self._pool()
        line = await pool.take()
        try:
            if path not in pool.forms:
                pool.forms[path] = line.blank_request(path)
            form = pool.forms[path]
            request = httpx2.Request(
                "POST", form.url, headers=form.headers, content=body, extensions=form.extensions
            )
            try:
                async with asyncio.timeout(self.timeout):
                    response = await line.http.send(request, stream=True)
            except Exception as error:  # Transports raise errors of many kinds.
                raise ConnectionError from error
            async with aclosing(response):
                yield response
        finally:
            pool.give_back(line)

    async def _pool(self) -> "_Pool":
        return _pools.get((asyncio.get_running_loop(), self)) or await _Pool(self).open()


class _Line:
    """A few connections to an endpoint."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self.http = _new_http_client(endpoint)

    @functools.cached_property
    def sdk(self) -> "AsyncOpenAI":
        return _new_sdk_client(self._endpoint, self.http)

    def blank_request(self, path: str) -> "httpx2.Request":
        import httpx2

        headers = {k: v for k, v in self.sdk.default_headers.items() if isinstance(v, str)}
        form = self.http.build_request(
            "POST",
            self._endpoint.address + path,
            params=urlsplit(self._endpoint.url).query or None,
            headers=headers,
            # The caller limits each wait: a limit on each read would be reset by every keep-alive.
            timeout=httpx2.Timeout(None, connect=self._endpoint.connect_timeout),
        )
        del form.headers["Content-Length"]
        return form


class _Pool:
    """One loop's lines to one endpoint. They stay open until the loop shuts down."""

    def __init__(self, endpoint: Endpoint) -> None:
        endpoint.check()
        self.forms: dict[str, httpx2.Request] = {}
        self._endpoint = endpoint
        self._room = asyncio.Semaphore(MAX_IN_FLIGHT)
        self._lines: list[_Line] = []
        self._free: list[_Line] = []
        self._life = self._live()

    async def open(self) -> "_Pool":
        for loop, endpoint in _pools.copy():
            if loop.is_closed():
                _pools.pop((loop, endpoint), None)
        await anext(self._life)
        return self

    async def take(self) -> _Line:
        await self._room.acquire()
        if not self._free:
            try:
                self._lines.append(_Line(self._endpoint))
            except ServiceError:
                self._room.release()
                raise
            self._free += self._lines[-1:] * _PER_CLIENT
        return self._free.pop()

    def give_back(self, line: _Line) -> None:
        self._free.append(line)
        self._room.release()

    async def _live(self) -> AsyncGenerator[None, None]:
        # asyncio has no hook for a loop's end, but it does close unfinished generators then.
        key = (asyncio.get_running_loop(), self._endpoint)
        _pools[key] = self
        try:
            yield
        finally:
            del _pools[key]
            for line in self._lines:
                await line.http.aclose()


_pools: dict[tuple[asyncio.AbstractEventLoop, Endpoint], _Pool] = {}


def _is_web_address(text: str, shown: str) -> bool:
    import httpx2

    try:
        url = urlsplit(text)
        return (
            url.scheme in ("http", "https")
            and " " not in text
            and url.port != 0
            and url.hostname == urlsplit(shown).hostname
            and bool(httpx2.URL(text).host.encode("idna"))
        )
    except (ValueError, httpx2.InvalidURL):
        return False


@functools.cache
def _certificates() -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()


def _new_http_client(endpoint: Endpoint) -> "httpx2.AsyncClient":
    import httpx2
    import openai

    try:
        return openai.DefaultAsyncHttpxClient(verify=_certificates())
    except (ImportError, OSError, ValueError, httpx2.InvalidURL):
        raise ServiceError(
            f"No connection to {endpoint.address} can be set up; "
            "check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and SSL_CERT_FILE."
        ) from None


def _new_sdk_client(endpoint: Endpoint, http: "httpx2.AsyncClient") -> "AsyncOpenAI":
    import httpx2
    import openai

    unsent = [f"X-Stainless-{name}" for name in _SDK_REPORTS]
    if endpoint.key_setting != "OPENAI_API_KEY":
        # The SDK adds these from the environment, where they were set for another server.
        custom = re.findall(r"^\s*(.+?)\s*:", os.environ.get("OPENAI_CUSTOM_HEADERS", ""), re.M)
        unsent += ["OpenAI-Organization", "OpenAI-Project"]
        unsent += [name for name in custom if name.lower() != "authorization"]
    headers: dict[str, Any] = dict.fromkeys(unsent, openai.omit)
    # The SDK insists on a key, even for a server that has none.
    headers["Authorization"] = endpoint.authorization or "Bearer none"
    return openai.AsyncOpenAI(
        base_url=endpoint.address,
        api_key=endpoint.key or "none",
        default_headers=headers,
        default_query=dict(parse_qsl(urlsplit(endpoint.url).query)),
        max_retries=0,
        timeout=httpx2.Timeout(endpoint.timeout, connect=endpoint.connect_timeout),
        http_client=http,
    )
