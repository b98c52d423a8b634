"""Where a model's server is and how to sign in, and the `openai` SDK's clients for it."""

import asyncio
import base64
import functools
import math
import os
import re
import ssl
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlsplit

from threads.errors import InputError, ServiceError
from threads.providers.models import setting_of
from threads.providers.pool import Closer, borrow
from threads.secrets import secrets_in

if TYPE_CHECKING:
    import httpx2
    from openai import AsyncOpenAI

OPENAI_URL = "https://api.openai.com/v1"
USER_AGENT = "routedesk"
TIMEOUT = 300.0
CONNECT_TIMEOUT = 10.0
# Headers in which SDKs describe this machine. No server needs them, and each costs time.
_REPORTED = "Lang Package-Version OS Arch Runtime Runtime-Version Async Retry-Count Read-Timeout"
_SDK_REPORTS = [f"X-Stainless-{name}" for name in _REPORTED.split()]
_SDK_REPORTS += ["X-Stainless-Timeout", "X-Goog-Api-Client"]
_AZURE = re.compile(r"https://[\w.-]+\.(azure\.(com|us|cn)|azure-api\.net)(:\d+)?(/|$)", re.I)
_VENDORS = {
    "api.anthropic.com": "anthropic",
    "generativelanguage.googleapis.com": "gcp.gemini",
    "api.mistral.ai": "mistral_ai",
    "api.groq.com": "groq",
    "api.deepseek.com": "deepseek",
    "api.x.ai": "x_ai",
    "api.perplexity.ai": "perplexity",
    "openrouter.ai": "openrouter",
}
_KEY_HEADERS = ("api-key", "x-api-key", "x-goog-api-key")


@dataclass(frozen=True)
class Endpoint:
    """Where a server is and how to sign in, with the names of the settings that said so."""

    url: str = field(repr=False)
    key: str = field(default="", repr=False)
    url_setting: str = "OPENAI_BASE_URL"
    key_setting: str = "OPENAI_API_KEY"
    token: Callable[[], str] | None = field(default=None, repr=False)
    """Gets a cloud identity's short-lived token, in place of a key. It may block."""
    identity: str = ""
    """What signs in where there is no key, as a message names it."""
    key_header: str | None = None
    """A header that also carries the key."""

    @classmethod
    def read(cls, url_setting: str, key_setting: str, default_url: str = "") -> "Endpoint":
        url, key = (os.environ.get(name, "").strip() for name in (url_setting, key_setting))
        return cls(url or default_url, key, url_setting, key_setting)

    @classmethod
    def openai(cls) -> "Endpoint":
        return cls.read("OPENAI_BASE_URL", "OPENAI_API_KEY", OPENAI_URL)

    @classmethod
    def of(cls, server: str | None) -> "Endpoint | None":
        """The server that a spec names. One name gives the address and the key, so none strays."""
        if not server:
            return None
        return cls.read(setting_of(server, "BASE_URL"), setting_of(server, "API_KEY"))

    @functools.cached_property
    def address(self) -> str:
        """The URL without its credentials or query, which is safe to show."""
        return re.sub(r"(?<=//)[^/]*@|[?#].*", "", self.url).rstrip("/")

    @property
    def is_at_azure(self) -> bool:
        return bool(_AZURE.match(self.address))

    @property
    def vendor(self) -> str:
        """As the GenAI conventions name it. A server that is not known goes by its protocol."""
        host = re.split(r"[:/]", self.address.partition("//")[2])[0]
        return "azure.ai.openai" if self.is_at_azure else _VENDORS.get(host, "openai")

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
        return [*found, *secrets_in({})]

    def check(self) -> None:
        """Refuse settings that cannot work, without making a request."""
        if not self.url:
            raise InputError(f"{self.url_setting} is not set. Set it to the server's address.")
        if not _is_web_address(self.url, self.address):
            raise InputError(
                f"{self.url_setting} is not a web address. "
                "Write it as http://HOST:PORT/v1 or https://HOST/v1."
            )
        if not re.fullmatch(r"[ -~]*", self.key):
            raise InputError(f"{self.key_setting} holds a character that no key has. Set it again.")
        _ = self.timeout

    async def signed(self) -> dict[str, str]:
        """The headers of one request that are not a client's own."""
        if self.token:
            return {"Authorization": f"Bearer {await asyncio.to_thread(self.token)}"}
        return {self.key_header: self.key} if self.key_header else {}

    def client(self) -> AbstractAsyncContextManager["AsyncOpenAI"]:
        """Borrow an SDK client of the running loop for one request, and for reading its stream."""
        return borrow(self, functools.partial(_new_client, self))

    def http(self) -> "httpx2.AsyncClient":
        """A new client for an SDK to send through."""
        import httpx2

        self.check()
        # Shorter than the rest, so that a host that never answers counts as unreachable.
        timeout = httpx2.Timeout(self.timeout, connect=min(CONNECT_TIMEOUT, self.timeout / 2))
        try:
            return httpx2.AsyncClient(
                verify=_certificates(),
                timeout=timeout,
                follow_redirects=True,
                event_hooks={"request": [self._withhold]},
            )
        except (ImportError, OSError, ValueError, httpx2.InvalidURL):
            raise ServiceError(
                f"No connection to {self.address} can be set up; "
                "check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and SSL_CERT_FILE."
            ) from None

    async def _withhold(self, request: "httpx2.Request") -> None:
        """No server is told about this machine, and no redirect takes a key to another server."""
        request.headers["User-Agent"] = USER_AGENT
        strays = (request.url.host, request.url.port) != self._host_and_port
        withheld = map(str.lower, (*_SDK_REPORTS, *(_KEY_HEADERS if strays else ())))
        for name in set(request.headers).intersection(withheld):
            del request.headers[name]

    @functools.cached_property
    def _host_and_port(self) -> tuple[str, int | None]:
        import httpx2

        own = httpx2.URL(self.address)
        return own.host, own.port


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


def _new_client(endpoint: Endpoint) -> tuple["AsyncOpenAI", Closer]:
    import openai

    http, unsent = endpoint.http(), [*_SDK_REPORTS]
    if endpoint.key_setting != "OPENAI_API_KEY":
        # The SDK adds these from the environment, where they were set for another server.
        custom = re.findall(r"^\s*(.+?)\s*:", os.environ.get("OPENAI_CUSTOM_HEADERS", ""), re.M)
        unsent += ["OpenAI-Organization", "OpenAI-Project"]
        unsent += [name for name in custom if name.lower() != "authorization"]
    headers: dict[str, Any] = dict.fromkeys(unsent, openai.omit)
    # The SDK insists on a key, even for a server that has none.
    headers["Authorization"] = endpoint.authorization or "Bearer none"
    client = openai.AsyncOpenAI(
        base_url=endpoint.address,
        api_key=endpoint.key or "none",
        default_headers=headers,
        default_query=dict(parse_qsl(urlsplit(endpoint.url).query)),
        max_retries=0,
        timeout=http.timeout,
        http_client=http,
    )
    return client, client.close
