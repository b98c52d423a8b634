"""Models and assistants on the server."""

import re
from decimal import Decimal

from tenacity import stop_after_attempt

from threads.attempts import retrying
from threads.errors import InputError, ServiceError
from threads.prices import Prices
from threads.records import TEAM_KEY, Assistant, Usage
from threads.remote import bodies, replies
from threads.remote.bodies import MARK
from threads.remote.case import RemoteThreads
from threads.remote.server import Server, persist
from threads.remote.tally import Tally
from threads.service import Meter, ModelFacts
from threads.store.database import Lease

WINDOW = 8192
"""The API does not tell a model's context window, nor whether it sees."""
GREETINGS = 3
"""Attempts at the first request. They are few, as a wrong address is the likeliest cause."""
_PROVIDER = re.compile(r"^\s*(openai|chat|ollama|object)\s*:", re.IGNORECASE)


class RemoteService:
    def __init__(self, url: str, window: int | None = None, prices: Prices | None = None) -> None:
        self._prices = prices or Prices()
        self._server = Server(url)
        self._window = window or WINDOW
        self._greeted = False

    def model_name(self, spec: str | None) -> str:
        return _PROVIDER.sub("", spec or "").strip() or "default"

    def cost(self, model: str, usage: Usage) -> Decimal | None:
        """A server may run any model under a name, so no list price is taken for it."""
        price = self._prices.own_price(model)
        return price.of(usage) if price else None

    async def prepare(self, model: str) -> ModelFacts:
        await self._greet()
        return ModelFacts(model, self._window, sees_images=False)

    async def assistants(self, team: str) -> list[Assistant]:
        await self._greet()
        return await self._marked(TEAM_KEY, team)

    async def create_assistant(self, assistant: Assistant) -> Assistant:
        marked = assistant.but(metadata={**assistant.metadata, MARK: assistant.id})
        body = bodies.without_nulls(bodies.assistant(marked))

        async def make() -> Assistant:
            made = await self._server.send(
                replies.Assistant, lambda beta: beta.assistants.with_raw_response.create(**body)
            )
            return made.record()

        async def find() -> Assistant | None:
            return next(iter(await self._marked(MARK, assistant.id)), None)

        return await persist(lambda: self._server.once(assistant.id, make, find))

    async def update_assistant(self, assistant: Assistant) -> None:
        body = bodies.assistant(assistant)
        await self._server.ask(
            replies.Listed,
            lambda beta: beta.assistants.with_raw_response.update(assistant.id, **body),
        )

    def threads_of(
        self, case_id: str, lease: Lease, meter: Meter | None = None, deadline: float | None = None
    ) -> RemoteThreads:
        return RemoteThreads(self._server, case_id, lease, Tally(meter, self.cost), deadline)

    async def _marked(self, key: str, value: str) -> list[Assistant]:
        found = await self._server.every(
            replies.Assistant, lambda beta, **page: beta.assistants.with_raw_response.list(**page)
        )
        return [each.record() for each in found if each.metadata.get(key) == value]

    async def _greet(self) -> None:
        """Find a wrong address or key before there is a case to fail."""
        if self._greeted:
            return
        try:
            await retrying().copy(stop=stop_after_attempt(GREETINGS))(
                self._server.send,
                replies.Page[replies.Listed],
                lambda beta: beta.assistants.with_raw_response.list(limit=1),
            )
        except ServiceError as error:
            raise InputError(str(error)) from None
        self._greeted = True
