"""A deployment on Azure, by key or by Entra identity."""

import functools
import os
import re
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace
from urllib.parse import quote, urlencode

from threads.errors import InputError, ServiceError, require_extra
from threads.providers.endpoint import Endpoint
from threads.providers.faults import NoSuchRouteError
from threads.providers.hosted import HostedProvider
from threads.providers.models import Reply, Request
from threads.providers.openai.chat import ChatProvider
from threads.providers.openai.responses import ResponsesProvider

_SCOPE = "https://cognitiveservices.azure.com/.default"
_DATED = re.compile(r"\d{4}-\d\d-\d\d(-preview)?")


class _Chat(ChatProvider):
    _kind = "azure"

    def _server(self, server: str | None) -> Endpoint:
        endpoint, version = _endpoint(server), _dated_version(server)
        if not (version and endpoint.url):
            return endpoint
        root, query = endpoint.address.removesuffix("/v1"), urlencode({"api-version": version})
        return replace(endpoint, url=f"{root}/deployments/{quote(self.model, safe='')}?{query}")


class AzureProvider(ResponsesProvider):
    """Through Responses, which GPT-6 needs for tools, or else through Chat Completions."""

    _kind = "azure"

    def __init__(
        self, model: str, *, context_window: int | None = None, server: str | None = None
    ) -> None:
        super().__init__(model, context_window=context_window, server=server)
        self._chat: HostedProvider = _Chat(model, context_window=self.context_window, server=server)
        self._only_chats = bool(_dated_version(server))
        self.vendor = "azure.ai.openai"

    def _server(self, server: str | None) -> Endpoint:
        return _endpoint(server)

    @property
    def refused(self) -> list[str]:
        return ["the Responses API", *self._chat.refused] if self._only_chats else super().refused

    async def prepare(self) -> None:
        self._endpoint.check()
        if not (self._endpoint.key or self._endpoint.token):
            raise InputError(
                f"The model {self.name} needs a key. Set {self._endpoint.key_setting}."
            )
        try:
            await self._endpoint.signed()
        except ServiceError as error:
            raise InputError(str(error)) from None

    async def generate(self, request: Request) -> AsyncGenerator[str | Reply, None]:
        if not self._only_chats:
            try:
                async with aclosing(super().generate(request)) as events:
                    async for event in events:
                        yield event
                return
            except NoSuchRouteError:
                pass
        async with aclosing(self._chat.generate(request)) as events:
            async for event in events:
                self._only_chats = True
                yield event


def _dated_version(server: str | None) -> str:
    """Asks for the older route, which some gateways still have alone."""
    version = "" if server else os.environ.get("OPENAI_API_VERSION", "").strip()
    return version if _DATED.fullmatch(version) else ""


def _endpoint(server: str | None) -> Endpoint:
    """The portal shows several addresses for one resource, and any of them will do."""
    endpoint = Endpoint.of(server) or Endpoint.read("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY")
    root = re.sub(r"(?<!/)/(openai|api/projects)(/.*)?$", "", endpoint.address)
    endpoint = replace(endpoint, url=root and f"{root}/openai/v1")
    if endpoint.key:
        return replace(endpoint, key_header="api-key")
    if not server and (token := os.environ.get("AZURE_OPENAI_AD_TOKEN", "").strip()):
        return replace(endpoint, key=token, key_setting="AZURE_OPENAI_AD_TOKEN")
    if server and not endpoint.is_at_azure:
        return endpoint
    return replace(endpoint, token=_Entra(endpoint.key_setting), identity="your Entra identity")


class _Entra:
    """Tokens of whichever identity Azure's own library finds. It renews them."""

    def __init__(self, key_setting: str) -> None:
        self._key_setting = key_setting

    @functools.cached_property
    def _tokens(self) -> Callable[[], str]:
        from azure.identity import DefaultAzureCredential, get_bearer_token_provider

        return get_bearer_token_provider(DefaultAzureCredential(), _SCOPE)

    def __call__(self) -> str:
        purpose = f"{self._key_setting} is not set, and signing in with Entra"
        require_extra("azure", purpose, "azure", "azure.identity")
        from azure.core.exceptions import AzureError

        try:
            return self._tokens()
        except (AzureError, ValueError):
            raise ServiceError(
                f"No Entra identity could sign in to Azure. Set {self._key_setting}, run "
                "`az login`, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET."
            ) from None
