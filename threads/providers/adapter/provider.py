"""One attempt at a model through pydantic-ai. Retries, budgets and traces remain ours."""

import asyncio
import threading
import warnings
from abc import abstractmethod
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing
from typing import TYPE_CHECKING, Any

from threads.errors import InputError, RoutedeskError, ServiceError, log, require_extra, whereabouts
from threads.providers.endpoint import Endpoint
from threads.providers.faults import Complaint, no_answer
from threads.providers.hosted import HostedProvider, Without
from threads.providers.models import Reply, Request, spec_of
from threads.providers.plain import Feature
from threads.providers.pool import Closer, borrow

if TYPE_CHECKING:
    from pydantic_ai.models import Model
    from pydantic_ai.settings import ModelSettings

WINDOW = 128_000
"""For a model that the library does not know."""
_CACHING = "prompt caching"


class AdaptedProvider(HostedProvider):
    """A subclass says where its vendor is, how to sign in, and which of the library's models."""

    _never = frozenset({Feature.ANY_ORDER, Feature.LENGTHS, Feature.JSON_MODE})
    _kind: str
    _sdk: tuple[str, ...]
    """The module of the vendor's own client, after any package that holds it."""
    _credentials: str
    """The ways to sign in, for a user who has none."""
    _fetches_images = False
    _most_tokens: int | None = None

    def __init__(
        self, model: str, *, context_window: int | None = None, server: str | None = None
    ) -> None:
        self._is_named = server is not None
        self._window_is_given = context_window is not None
        self._is_signed_in, self._signing_in = False, threading.Lock()
        name, endpoint = spec_of(self._kind, server, model), Endpoint.of(server) or self._server()
        super().__init__(name, model, endpoint, context_window or WINDOW)

    @abstractmethod
    def _server(self) -> Endpoint: ...

    @abstractmethod
    def _sign_in(self) -> None:
        """Find credentials, or raise `InputError`. It may block."""

    @abstractmethod
    def _connect(self) -> tuple["Model", Closer]:
        """The library's model on a new client that does not retry, and what closes that."""

    @abstractmethod
    def _sign_in_errors(self) -> tuple[type[Exception], ...]:
        """What the vendor's client raises when it cannot find or renew its credentials."""

    async def prepare(self) -> None:
        if not self._is_signed_in:
            await asyncio.to_thread(self._load)
        async with borrow(self, self._connect) as model:
            if not self._window_is_given:
                self.context_window = model.context_window or WINDOW

    def _load(self) -> None:
        require_extra(self._kind, f"The model {self.name}", "pydantic_ai", *self._sdk)
        with self._signing_in:
            if not self._is_signed_in:
                try:
                    self._sign_in()
                except self._sign_in_errors():
                    raise self._no_credentials() from None
                self._endpoint.check()
                from pydantic_ai.exceptions import UnsupportedSettingWarning

                # It is our rule too that a model goes without a setting that it does not take.
                warnings.filterwarnings("ignore", category=UnsupportedSettingWarning)
                warnings.filterwarnings("ignore", "Sampling parameters ", UserWarning)
                self._is_signed_in = True

    async def _exchange(
        self, request: Request, without: Without
    ) -> AsyncGenerator[str | Reply, None]:
        if not self._is_signed_in:
            await self.prepare()
        try:
            async with (
                borrow(self, self._connect) as model,
                aclosing(self._call(model, request, without)) as events,
            ):
                async for event in events:
                    yield event
        except RoutedeskError:
            raise
        except Exception as error:  # On an answer that they cannot read, SDKs raise anything.
            raise self._explained(error) from None

    async def _call(
        self, model: "Model", request: Request, without: Without
    ) -> AsyncGenerator[str | Reply, None]:
        from pydantic_ai import direct

        from threads.providers.adapter import messages

        history, limit = messages.history(request, self._fetches_images), self._endpoint.timeout
        how: dict[str, Any] = {
            "model_settings": self._settings(request, without),
            "model_request_parameters": messages.parameters(request),
            "instrument": False,  # Its spans would hold the text.
        }
        if not request.stream:
            async with asyncio.timeout(limit):
                response = await direct.model_request(model, history, **how)
            yield messages.reply_to(response, self.name)
            return
        async with AsyncExitStack() as stack:
            async with asyncio.timeout(limit):
                opening = direct.model_request_stream(model, history, **how)
                events = aiter(stream := await stack.enter_async_context(opening))
            while True:
                async with asyncio.timeout(limit):
                    if (event := await anext(events, None)) is None:
                        break
                if news := messages.news_in(event):
                    yield news
        yield messages.reply_to(stream.get(), self.name)

    def _settings(self, request: Request, without: Without) -> "ModelSettings":
        from threads.providers.adapter import messages

        settings = messages.settings(request)
        if self._most_tokens:
            settings["max_tokens"] = min(settings.get("max_tokens", 10**9), self._most_tokens)
        # Writing to the cache costs extra, which pays only where tools' outputs bring it back.
        if request.profile.tools and _CACHING not in without:
            settings["cache"] = True
        return settings

    def _plain(self, request: Request, without: Without) -> Request:
        """Bedrock takes past calls only beside tools."""
        sent = super()._plain(request, without)
        return (
            sent if sent.profile.tools else super()._plain(request, without | {Feature.PAST_CALLS})
        )

    def _blamed(self, complaint: Complaint, request: Request, without: Without) -> str | None:
        if "cach" in complaint.text and request.profile.tools and _CACHING not in without:
            return _CACHING
        return super()._blamed(complaint, request, without)

    def _explained(self, error: Exception) -> Exception:
        from pydantic_ai import exceptions as ai

        signing = self._sign_in_errors()
        if any(isinstance(cause, signing) for cause in (error, error.__cause__)):
            return ServiceError(str(self._no_credentials()))
        if isinstance(error, ai.ModelHTTPError):
            return Complaint(error.body, error.status_code, error.headers)
        if isinstance(error, ai.UserError | ai.ModelRequestRejectedError):
            return Complaint(str(error), 400)  # It knew, and did not ask.
        if isinstance(error, ai.ModelConnectionError | OSError | EOFError):
            return no_answer(error, self._endpoint)
        if isinstance(error, ai.ModelAPIError) and isinstance(error.body, dict):
            return Complaint(error.body)
        log.debug("%s raised %s", self._kind, whereabouts(error))
        unreadable = ValueError()
        unreadable.__cause__ = error
        return no_answer(unreadable, self._endpoint)

    def _no_credentials(self) -> InputError:
        cure = self._endpoint.key_setting if self._is_named else self._credentials
        return InputError(f"The model {self.name} has no credentials that work. Set {cure}.")
