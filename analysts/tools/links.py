"""Remembers the links that a case's searches returned, and finds any others in a text."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from markdown_it import MarkdownIt

from analysts.tools.context import State
from threads.records import new_id

_PREFIX = "links"
_ADDRESS = re.compile(r"\b(?:https?://|www\.)[^\s<>\"`]+", re.IGNORECASE)
_TARGET = re.compile(r"\b(?:href|src)\s*=\s*[\"']?([^\s\"'>]+)", re.IGNORECASE)
_PUNCTUATION = ".,;:!?'’”*]"


async def record_links(state: State, links: Sequence[str]) -> None:
    """Each set has a name of its own, so that concurrent searches cannot overwrite each other."""
    if links:
        await state.set(new_id(_PREFIX, "\n".join(links)), list(links))


def unknown_links(state: State, markdown: str) -> list[str]:
    """The links in `markdown` that no search returned, each once."""
    recorded = (state.get(name) for name in state.names() if name.startswith(f"{_PREFIX}_"))
    known = {
        _identity(str(link)) for links in recorded if isinstance(links, list) for link in links
    }
    found = {_identity(link): link for link in _links(markdown) if not link.startswith("#")}
    return [link for identity, link in found.items() if link and identity not in known]


def _links(markdown: str) -> Iterator[str]:
    for block in MarkdownIt("commonmark").enable("table").parse(markdown):
        for token in block.children or [block]:
            yield from (str(token.attrs[key]) for key in ("href", "src") if key in token.attrs)
            if token.type.startswith("html"):
                yield from _TARGET.findall(token.content)
            for address in _ADDRESS.findall(token.content):
                yield _without_prose(address)


def _without_prose(address: str) -> str:
    """Drops the full stop or bracket of the sentence around a bare address."""
    address = address.rstrip(_PUNCTUATION)
    if address.endswith(")") and address.count(")") > address.count("("):
        return address[:-1].rstrip(_PUNCTUATION)
    return address


def _identity(link: str) -> str:
    """What stays the same however a link to one page is spelled."""
    address = re.sub(r"^https?://", "", link.partition("#")[0], flags=re.IGNORECASE)
    host, slash, rest = unquote(address).replace("&amp;", "&").partition("/")
    return f"{host.lower()}{slash}{rest}".rstrip(f"/{_PUNCTUATION}")
