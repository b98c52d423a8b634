"""Searches Wikipedia through the MediaWiki Action API."""

import os
import re
from collections.abc import Mapping
from typing import Annotated

import httpx2
from pydantic import Field

from analysts.tools import fetching
from analysts.tools.context import ToolContext, ToolError
from analysts.tools.declaration import tool
from analysts.tools.links import record_links
from analysts.tools.output import clip
from threads.attempts import http_error
from threads.errors import InputError, ServiceError, log
from threads.records import Value

# One request searches and reads. Several extracts come back only with `exintro`.
_PARAMETERS: dict[str, str | int] = {
    "action": "query",
    "format": "json",
    "formatversion": 2,
    "generator": "search",
    "gsrlimit": 5,
    "prop": "extracts|info",
    "inprop": "url",
    "exintro": 1,
    "explaintext": 1,
    "exlimit": "max",
}
_NO_CONTACT = (
    "Wikipedia slows or blocks programs that name no contact. "
    "Set ROUTEDESK_CONTACT, or --set contact=, to your e-mail address or site."
)
_BUSY = ("ratelimited", "maxlag", "cirrussearch-too-busy-error", "cirrussearch-backend-error")


class _Article(Value):
    title: str
    fullurl: str
    extract: str = ""
    index: int = 0
    """Its rank. Pages are not listed in that order."""


class _Query(Value):
    pages: tuple[_Article, ...] = ()


class _Fault(Value):
    code: str
    info: str = ""


class _Reply(Value):
    query: _Query = _Query()
    """Absent when nothing matches."""
    error: _Fault | None = None


def _check(settings: Mapping[str, str]) -> None:
    _address(settings)
    if not _contact(settings):
        log.warning(_NO_CONTACT)


def _contact(settings: Mapping[str, str]) -> str:
    """Only the user can be reached about their requests, so there is no default."""
    return (settings.get("contact") or os.environ.get("ROUTEDESK_CONTACT", "")).strip()


def _address(settings: Mapping[str, str]) -> str:
    language = settings.get("wikipedia_language", "en").lower()
    if not re.fullmatch(r"[a-z]{2,12}(-[a-z]{1,12}){0,2}", language):
        raise InputError("The setting `wikipedia_language` must be a code such as en or de.")
    return f"https://{language}.wikipedia.org/w/api.php"


@tool(check=_check)
async def wikipedia(
    context: ToolContext, query: Annotated[str, Field(pattern=r"\S", max_length=300)]
) -> str:
    """Search Wikipedia, and get the opening of the best articles with their links.

    Args:
        query: A few key words. An article must hold all of them.
    """
    parameters, contact = _PARAMETERS | {"gsrsearch": query}, _contact(context.settings)
    try:
        async with fetching.client({}, contact) as http:
            reply = await fetching.fetch(http, _address(context.settings), parameters, _read)
    except ServiceError as error:
        is_turned_away = not contact and re.search(r"HTTP (403|429)", str(error))
        cure = f" {_NO_CONTACT}" if is_turned_away else ""
        raise ToolError(f"The search failed: {error}{cure}") from None
    articles = sorted(reply.query.pages, key=lambda article: article.index)
    await record_links(context.state, [article.fullurl for article in articles])
    found = (f"{a.title}\n{a.fullurl}\n{clip(a.extract.strip(), 2_000)}" for a in articles)
    return "\n\n".join(found) or "No article matches. Try fewer words."


def _read(response: httpx2.Response) -> _Reply:
    if not response.is_success:
        raise http_error(response.url.host, response.status_code, response.headers)
    reply = _Reply.model_validate_json(response.content)
    if fault := reply.error:  # The API reports its own errors with HTTP 200.
        raise ServiceError(clip(fault.info or fault.code, 300), retryable=fault.code in _BUSY)
    return reply
