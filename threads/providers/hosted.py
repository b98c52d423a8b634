"""A model behind HTTP. It is sent the plainest request, and less of what its server refuses."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from contextlib import aclosing

from threads.providers.endpoint import Endpoint
from threads.providers.faults import Complaint, complaint_error
from threads.providers.models import Reply, Request
from threads.providers.plain import Feature, blamed_by, plain

Without = frozenset[str]
"""Each is a `Feature`, or a parameter of one API."""

_LASTING = re.compile(
    r"unsupported|not support|unknown|unrecogni[sz]ed|not permitted|not allowed|deprecated"
    r"|unavailable|not (compatible|enabled)|cannot be combined|may not be enabled|must alternate"
    r"|unexpected role|is missing|passed back|length (of )?9"
)
_ABOUT_ONE_SCHEMA = re.compile(r"invalid schema|too (many|complex|large)")
_WHOLESALE = (Feature.SCHEMA_WITH_TOOLS, Feature.STRICT, Feature.SCHEMA, Feature.JSON_MODE)


class HostedProvider(ABC):
    """A subclass makes one exchange with the server, and says what it never sends."""

    sees_images = True
    """Only the server knows, and its refusal is explained."""
    vendor: str
    """Who serves it, as traces name them."""
    _never: Without = frozenset()

    def __init__(self, name: str, model: str, endpoint: Endpoint, context_window: int) -> None:
        self.name, self.model, self.context_window = name, model, context_window
        self._endpoint = endpoint
        # By reasoning effort, because what a model accepts depends on it.
        self._refused: dict[str | None, Without] = {}

    @property
    def base_url(self) -> str:
        return self._endpoint.address

    @property
    def refused(self) -> list[str]:
        """What the server has refused, and is no longer sent."""
        return sorted({name for names in self._refused.values() for name in names})

    async def prepare(self) -> None:
        self._endpoint.check()

    async def served_window(self) -> int | None:
        """The context window that the server itself reports, if it reports one."""
        return None

    async def generate(self, request: Request) -> AsyncGenerator[str | Reply, None]:
        effort = request.profile.reasoning_effort
        learnt = self._refused.get(effort, frozenset())
        without = self._never | learnt
        while True:
            shown = False
            try:
                sent = self._plain(request, without)
                async with aclosing(self._exchange(sent, without)) as events:
                    async for event in events:
                        if isinstance(event, Reply):
                            reply = event
                        elif request.stream:
                            shown = True
                            yield event
                break
            except Complaint as error:
                complaint = error
            may_step = complaint.is_about_the_request and not shown
            if not (may_step and (blamed := self._blamed(complaint, request, without))):
                raise complaint_error(complaint, self._endpoint, self.model)
            without |= {blamed}
            if _will_last(complaint, blamed):
                learnt |= {blamed}
        if learnt:  # Only now is it known that doing without it helps.
            self._refused[effort] = learnt | self._refused.get(effort, frozenset())
        yield reply

    @abstractmethod
    def _exchange(self, request: Request, without: Without) -> AsyncGenerator[str | Reply, None]:
        """Send a plain request. What the server says against it is a `Complaint`."""

    def _plain(self, request: Request, without: Without) -> Request:
        return plain(request, without, self.name, self.context_window)

    def _blamed(self, complaint: Complaint, request: Request, without: Without) -> str | None:
        """The first thing that the server objects to, and that the request has."""
        sent = self._plain(request, without)
        features = blamed_by(complaint.text)
        return next((f for f in features if self._plain(request, without | {f}) != sent), None)


def _will_last(complaint: Complaint, blamed: str) -> bool:
    """A value that is out of range, or one bad schema, says nothing about the next request."""
    if blamed in _WHOLESALE and _ABOUT_ONE_SCHEMA.search(complaint.text):
        return False
    return bool(_LASTING.search(complaint.text))
