"""A server that speaks OpenAI's protocols: its settings, and SDK clients for each event loop."""

import asyncio
import base64
import functools
import math
import os
import re
import ssl
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlsplit

from threads.errors import InputError, ServiceError

if TYPE_CHECKING:
    from openai import AsyncOpenAI

OPENAI_URL = "https://api.openai.com/v1"
TIMEOUT = 300.0
CONNECT_TIMEOUT = 10.0
MAX_IN_FLIGHT = 512
# A client scans all its connections whenever a request starts or ends, so each is kept small.
_PER_CLIENT = 4
# Headers in which the SDK describes this machine. No server needs them, and each costs time.
_SDK_REPORTS = "Lang Package-Version OS Arch Runtime Runtime-Version Async Retry-Count Read-Timeout"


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
        pool = _pools.get((asyncio.get_running_loop(), self)) or await _Pool(self).open()
        async with pool.room:
            if not pool.free:
                pool.clients.append(_new_client(self))
                pool.free += pool.clients[-1:] * _PER_CLIENT
            client = pool.free.pop()
            try:
                yield client
            finally:
                pool.free.append(client)


class _Pool:
    """One loop's clients of one endpoint. They stay open until the loop shuts down."""

    def __init__(self, endpoint: Endpoint) -> None:
        endpoint.check()
        self.room = asyncio.Semaphore(MAX_IN_FLIGHT)
        self.clients: list[AsyncOpenAI] = []
        self.free: list[AsyncOpenAI] = []
        self._life = self._live((asyncio.get_running_loop(), endpoint))

    async def open(self) -> "_Pool":
        for loop, endpoint in _pools.copy():
            if loop.is_closed():
                _pools.pop((loop, endpoint), None)
        await anext(self._life)
        return self

    async def _live(self, key: "_Key") -> AsyncGenerator[None, None]:
        # asyncio has no hook for a loop's end, but it does close unfinished generators then.
        _pools[key] = self
        try:
            yield
        finally:
            del _pools[key]
            for client in self.clients:
                await client.close()


_Key = tuple[asyncio.AbstractEventLoop, Endpoint]
_pools: dict[_Key, _Pool] = {}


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


def _new_client(endpoint: Endpoint) -> "AsyncOpenAI":
    import httpx2
    import openai

    try:
        http = openai.DefaultAsyncHttpxClient(verify=_certificates())
    except (ImportError, OSError, ValueError, httpx2.InvalidURL):
        raise ServiceError(
            f"No connection to {endpoint.address} can be set up; "
            "check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and SSL_CERT_FILE."
        ) from None
    unsent = [f"X-Stainless-{name}" for name in _SDK_REPORTS.split()]
    if endpoint.key_setting != "OPENAI_API_KEY":
        # The SDK adds these from the environment, where they were set for another server.
        custom = re.findall(r"^\s*(.+?)\s*:", os.environ.get("OPENAI_CUSTOM_HEADERS", ""), re.M)
        unsent += ["OpenAI-Organization", "OpenAI-Project"]
        unsent += [name for name in custom if name.lower() != "authorization"]
    headers: dict[str, Any] = dict.fromkeys(unsent, openai.omit)
    # The SDK insists on a key, even for a server that has none.
    headers["Authorization"] = endpoint.authorization or "Bearer none"
    # Shorter than the rest, so that a host that never answers counts as unreachable.
    connect = min(CONNECT_TIMEOUT, endpoint.timeout / 2)
    return openai.AsyncOpenAI(
        base_url=endpoint.address,
        api_key=endpoint.key or "none",
        default_headers=headers,
        default_query=dict(parse_qsl(urlsplit(endpoint.url).query)),
        max_retries=0,
        timeout=httpx2.Timeout(endpoint.timeout, connect=connect),
        http_client=http,
    )
