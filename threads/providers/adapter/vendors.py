"""Each vendor's own settings, and its own client. An SDK is imported only when it is used."""

import asyncio
import os
import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from threads.errors import InputError
from threads.providers.adapter.provider import AdaptedProvider
from threads.providers.endpoint import CONNECT_TIMEOUT, USER_AGENT, Endpoint
from threads.providers.pool import Closer

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models import Model

_GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


def _setting(*names: str) -> str:
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")


class AnthropicProvider(AdaptedProvider):
    vendor = _kind = "anthropic"
    _sdk = ("anthropic",)
    _credentials = "ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN"
    _fetches_images = True
    _most_tokens = 21_000
    """The API demands a limit, and its SDK takes no larger one without a stream."""

    def _server(self) -> Endpoint:
        return Endpoint.read("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "https://api.anthropic.com")

    def _sign_in(self) -> None:
        client = self._client()
        if not (client.api_key or client.auth_token or client.credentials):
            raise self._no_credentials()

    def _sign_in_errors(self) -> tuple[type[Exception], ...]:
        import anthropic

        return (anthropic.CredentialsError, anthropic.WorkloadIdentityError)

    def _client(self) -> "AsyncAnthropic":
        import anthropic

        endpoint, unsent = self._endpoint, []
        if self._is_named:  # The SDK adds these from the environment, for another server.
            unsent = re.findall(r"^\s*(.+?)\s*:", _setting("ANTHROPIC_CUSTOM_HEADERS"), re.M)
        headers: dict[str, Any] = dict.fromkeys(unsent, anthropic.omit)
        return anthropic.AsyncAnthropic(
            http_client=(http := endpoint.http()),
            base_url=endpoint.address.removesuffix("/v1"),
            # Given no key, the SDK looks for a token, a profile or a workload identity.
            api_key=endpoint.key or ("none" if self._is_named else None),
            default_headers=headers,
            timeout=http.timeout,
            max_retries=0,
            open_telemetry=False,
        )

    def _connect(self) -> tuple["Model", Closer]:
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers import anthropic

        provider = anthropic.AnthropicProvider(anthropic_client=self._client())
        return AnthropicModel(self.model, provider=provider), provider.client.close


class GoogleProvider(AdaptedProvider):
    """The Gemini API, or Vertex AI where GOOGLE_GENAI_USE_VERTEXAI says so."""

    vendor = "gcp.gemini"
    _kind, _sdk = "google", ("google", "google.genai")
    _credentials = "GEMINI_API_KEY, or for Vertex AI set GOOGLE_GENAI_USE_VERTEXAI=true"
    _at_vertex = False
    _account: dict[str, Any]

    def _server(self) -> Endpoint:
        key = "GOOGLE_API_KEY" if _setting("GOOGLE_API_KEY") else "GEMINI_API_KEY"
        switch = _setting("GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI")
        if switch.lower() not in ("true", "1"):
            url = "https://generativelanguage.googleapis.com"
            return Endpoint.read("GOOGLE_GEMINI_BASE_URL", key, url)
        self.vendor, self._at_vertex = "gcp.vertex_ai", True
        self._credentials = (
            "GOOGLE_CLOUD_PROJECT, and GOOGLE_APPLICATION_CREDENTIALS or run "
            "`gcloud auth application-default login`"
        )
        place = _setting("GOOGLE_CLOUD_LOCATION").lower() or "global"
        hosts = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
        url = f"https://{hosts.get(place, f'{place}-aiplatform')}.googleapis.com"
        endpoint = Endpoint.read("GOOGLE_VERTEX_BASE_URL", key, url)
        if endpoint.key and not _setting("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"):
            return endpoint
        return replace(endpoint, key="", identity="your Google Cloud identity")

    def _sign_in(self) -> None:
        import google.auth

        if self._endpoint.key:
            self._account = {"api_key": self._endpoint.key}
            return
        if not self._at_vertex:
            raise self._no_credentials()
        credentials, project = google.auth.default(scopes=[_GOOGLE_SCOPE])
        if not (project := _setting("GOOGLE_CLOUD_PROJECT") or project):
            raise InputError(f"The model {self.name} needs a project. Set GOOGLE_CLOUD_PROJECT.")
        location = _setting("GOOGLE_CLOUD_LOCATION").lower() or "global"
        self._account = {"credentials": credentials, "project": project, "location": location}

    def _sign_in_errors(self) -> tuple[type[Exception], ...]:
        from google.auth.exceptions import DefaultCredentialsError, OAuthError, RefreshError

        return (DefaultCredentialsError, OAuthError, RefreshError)

    def _connect(self) -> tuple["Model", Closer]:
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers import google, google_cloud

        make = google_cloud.GoogleCloudProvider if self._at_vertex else google.GoogleProvider
        http = self._endpoint.http()
        provider = make(http_client=http, base_url=self._endpoint.address, **self._account)
        return GoogleModel(self.model, provider=provider), http.aclose


class BedrockProvider(AdaptedProvider):
    """The Converse API, with whatever credentials AWS's own SDK finds."""

    vendor = "aws.bedrock"
    _kind, _sdk = "bedrock", ("boto3",)
    _credentials = "AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE, or AWS_ACCESS_KEY_ID and its secret"

    def _server(self) -> Endpoint:
        setting = "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"
        endpoint = Endpoint.read(setting, "AWS_BEARER_TOKEN_BEDROCK")
        return endpoint if endpoint.key else replace(endpoint, identity="your AWS identity")

    def _sign_in(self) -> None:
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, NoRegionError

        limit = self._endpoint.timeout
        config = Config(
            retries={"total_max_attempts": 1},
            read_timeout=limit,
            connect_timeout=min(CONNECT_TIMEOUT, limit / 2),
            max_pool_connections=64,
            user_agent=USER_AGENT,
        )
        if self._endpoint.url:
            self._endpoint.check()
        try:
            session = boto3.Session(region_name=_setting("AWS_REGION") or None)
            self._client = session.client("bedrock-runtime", config=config)
            if not (self._endpoint.key or session.get_credentials()):
                raise self._no_credentials()
        except NoRegionError:
            raise InputError(f"The model {self.name} needs a region. Set AWS_REGION.") from None
        except (BotoCoreError, ValueError) as error:
            raise InputError(
                f"AWS's settings cannot be used ({type(error).__name__}). "
                "Check AWS_PROFILE, AWS_REGION and the files in ~/.aws."
            ) from None
        self._endpoint = replace(self._endpoint, url=self._client.meta.endpoint_url)
        if self._endpoint.key and not self.base_url.startswith("https:"):
            raise InputError(
                f"AWS sends {self._endpoint.key_setting} only over HTTPS. "
                f"Set {self._endpoint.url_setting} to an https:// address."
            )

    def _sign_in_errors(self) -> tuple[type[Exception], ...]:
        from botocore import exceptions as aws

        renewal = (aws.CredentialRetrievalError, aws.TokenRetrievalError, aws.SSOError)
        return (aws.NoCredentialsError, *renewal)

    def _connect(self) -> tuple["Model", Closer]:
        """One client serves every event loop, from threads."""
        from pydantic_ai.models.bedrock import BedrockConverseModel
        from pydantic_ai.providers import bedrock

        provider = bedrock.BedrockProvider(bedrock_client=self._client)
        model = BedrockConverseModel(self.model, provider=provider)
        return model, lambda: asyncio.sleep(0)
