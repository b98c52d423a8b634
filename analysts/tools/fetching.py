"""Requests to search services, retried for as long as that can help."""

from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import TypeVar

import httpx2
from pydantic import BaseModel, ValidationError

from threads.attempts import retried
from threads.errors import ServiceError

Reply = TypeVar("Reply", bound=BaseModel)


def client(headers: Mapping[str, str], contact: str = "") -> httpx2.AsyncClient:
    about = "; ".join(filter(None, (" ".join(contact.split()), "research tool bot")))
    agent = f"routedesk/{version('routedesk')} ({about}) httpx2/{httpx2.__version__}"
    return httpx2.AsyncClient(
        headers={
            "Accept": "application/json",
            "User-Agent": agent.encode("ascii", "ignore").decode(),
            **headers,
        },
        timeout=20,
    )


async def fetch(
    http: httpx2.AsyncClient,
    url: str,
    params: Mapping[str, str | int],
    read: Callable[[httpx2.Response], Reply],
) -> Reply:
    """What `read` makes of the response. It raises `ServiceError` for one that it refuses."""

    async def attempt() -> Reply:
        host = httpx2.URL(url).host
        try:
            return read(await http.get(url, params=params))
        except httpx2.RequestError as error:
            # Only the kind: the text of a protocol error can quote a header.
            message = f"{host} cannot be reached ({type(error).__name__})."
            raise ServiceError(message, retryable=True) from None
        except ValidationError:
            raise ServiceError(f"{host} sent a reply that cannot be read.") from None

    return await retried(attempt)
