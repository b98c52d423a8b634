"""Searches the web and the news through the Brave Search API."""

import asyncio
import html
import itertools
import os
import re
from collections.abc import Mapping
from typing import Annotated, Literal

import httpx2
from pydantic import Field

from analysts.tools import fetching
from analysts.tools.context import ToolContext, ToolError
from analysts.tools.declaration import tool
from analysts.tools.links import record_links
from analysts.tools.output import MAX_OUTPUT, clip
from threads.attempts import LONGEST_WAIT, http_error
from threads.errors import InputError, ServiceError
from threads.records import Value

_URL = "https://api.search.brave.com/res/v1/web/search"
_FRESHNESS = {"day": "pd", "week": "pw", "month": "pm", "year": "py"}
_WEB_RESULTS = 5
_NEWS_RESULTS = 3


class _Result(Value):
    url: str
    title: str = ""
    description: str | None = None
    age: str | None = None


class _Results(Value):
    results: tuple[_Result, ...] = ()


class _Reply(Value):
    """A section with no results is absent or null."""

    web: _Results | None = None
    news: _Results | None = None


def _key() -> str:
    key = os.environ.get("BRAVE_API_KEY", "").strip()
    if not re.fullmatch(r"[!-~]+", key):
        raise InputError(
            "The tool web_search needs a key for the Brave Search API. "
            "Get one at https://brave.com/search/api/ and put it in BRAVE_API_KEY."
        )
    return key


def _check(settings: Mapping[str, str]) -> None:
    _key()


@tool(check=_check)
async def web_search(
    context: ToolContext,
    terms: Annotated[list[str], Field(min_length=1, max_length=10)],
    freshness: Literal["any", "day", "week", "month", "year"] = "any",
) -> str:
    """Search the web and the news once for each term, and get titles, links and snippets.

    Args:
        terms: Search terms of a few words each.
        freshness: How recent the pages must be.
    """
    terms = list(dict.fromkeys(" ".join(term.split()) for term in terms))
    if not all(0 < len(term) <= 400 and len(term.split()) <= 50 for term in terms):
        raise ToolError("Each term must have 1 to 50 words, and at most 400 characters.")
    sections, failures = [], []
    async with fetching.client({"X-Subscription-Token": _key()}) as http:
        searcher = _Searcher(http, freshness)
        for term in terms:
            try:
                found = await searcher.search(term)
            except ServiceError as error:
                failures.append(f"The search for {term!r} failed: {error}")
                continue
            await record_links(context.state, [result.url for _, result in found])
            sections.append(_section(term, found, MAX_OUTPUT // len(terms)))
    if not sections:
        raise ToolError("\n".join(failures))
    return "\n\n".join(sections + failures)


class _Searcher:
    """Searches in turn, and waits between searches for as long as the plan's rate asks."""

    def __init__(self, http: httpx2.AsyncClient, freshness: str) -> None:
        self._http = http
        self._wait = 0.0
        self._parameters: dict[str, str | int] = {
            "count": _WEB_RESULTS,
            "result_filter": "web,news",
            "text_decorations": "false",
        }
        if freshness in _FRESHNESS:
            self._parameters["freshness"] = _FRESHNESS[freshness]

    async def search(self, term: str) -> list[tuple[str, _Result]]:
        if self._wait <= LONGEST_WAIT:
            await asyncio.sleep(self._wait)
        reply = await fetching.fetch(self._http, _URL, self._parameters | {"q": term}, self._read)
        web = [("web", result) for result in (reply.web or _Results()).results[:_WEB_RESULTS]]
        news = [("news", result) for result in (reply.news or _Results()).results[:_NEWS_RESULTS]]
        # In turns, so that a section that is cut keeps the best of both.
        return [found for pair in itertools.zip_longest(web, news) for found in pair if found]

    def _read(self, response: httpx2.Response) -> _Reply:
        self._wait = _wait(response.headers)
        if response.is_success:
            return _Reply.model_validate_json(response.content)
        if response.status_code in (401, 403) or "SUBSCRIPTION_TOKEN_INVALID" in response.text:
            raise ServiceError("Brave refused the key. The user must check BRAVE_API_KEY.")
        raise http_error("Brave", response.status_code, response.headers, wait=self._wait or None)


def _wait(headers: httpx2.Headers) -> float:
    """Seconds until every spent quota is renewed. Each header has a figure for each quota."""
    limits, remaining, resets = (
        [int(figure) for figure in re.findall(r"\d+", headers.get(f"X-RateLimit-{name}", ""))]
        for name in ("Limit", "Remaining", "Reset")
    )
    # A plan with no monthly cap reports that quota's limit as 0.
    quotas = zip(limits or itertools.repeat(1), remaining, resets, strict=False)
    return max((reset for limit, left, reset in quotas if limit and not left), default=0)


def _section(term: str, found: list[tuple[str, _Result]], room: int) -> str:
    """Results are left out whole, so that no link is cut."""
    text = f"Results for {term!r}:"
    for shown, (kind, result) in enumerate(found):
        about = ", ".join(filter(None, (kind, result.age)))
        entry = f"\n- {_plain(result.title)} ({about})\n  {result.url}"
        entry += f"\n  {_plain(result.description)}" if result.description else ""
        if len(text) + len(entry) > room:
            return f"{text}\n[cut: {len(found) - shown} more. Search fewer terms to see them.]"
        text += entry
    return text if found else f"{text} none."


def _plain(text: str) -> str:
    return clip(" ".join(html.unescape(re.sub(r"</?strong>", "", text)).split()), 400)
