"""Documents as messages: whole, as a bounded digest, or in parts that each fit a window."""

import asyncio
import base64
import html
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from analysts import prompts
from analysts.documents.model import Document, Page
from analysts.documents.views import page_image
from threads.providers.models import IMAGE_TOKENS, estimate_tokens
from threads.records import Draft, Image, Part, Text

MOST_IN_DIGEST = 30
_TAG = re.compile(r"<(?=\s*/?\s*document\b)", re.IGNORECASE)
_TAG_TOKENS = 24


def is_picture(page: Page) -> bool:
    """Whether a page says nothing except to a model that can see."""
    return page.scanned and (page.unread is not None or not page.text.strip())


class _Excerpt(Page):
    """A stretch of a long page. Its place tells it from an equal stretch further on."""

    start: int


def start_of(page: Page) -> int:
    """Where the text of a part's page starts in the whole page's."""
    return page.start if isinstance(page, _Excerpt) else 0


Surcharge = Callable[[str, int, int, int], int]
"""Tokens that a stretch needs besides its own, by its document, page, start and end."""


@dataclass(frozen=True)
class Layout:
    """How documents are set before one model. `shown` says which scans go as images too."""

    sees: bool
    all_scans: bool = False
    surcharge: Surcharge = lambda *_: 0

    def shown(self, page: Page) -> bool:
        return self.sees and (is_picture(page) or (self.all_scans and page.scanned))

    def tokens(self, document: Document, page: Page) -> int:
        size = estimate_tokens(page.text) + estimate_tokens(document.name) + _TAG_TOKENS
        start = start_of(page)
        size += self.surcharge(document.name, page.number, start, start + len(page.text))
        return size + (IMAGE_TOKENS if self.shown(page) else 0)

    def fits(self, documents: Sequence[Document], room: int) -> bool:
        for document in documents:
            for page in document.pages:
                if (room := room - self.tokens(document, page)) < 0:
                    return False
        return True

    async def message(self, documents: Sequence[Document]) -> Draft:
        """Each page's text is a part of its own, which the store keeps once for the case."""
        parts: list[Part] = [Text(text=prompts.DOCUMENTS)]
        for document in documents:
            for page in document.pages:
                image = None
                if self.shown(page):
                    image = await asyncio.to_thread(page_image, document, page.number)
                parts += _tagged(document.name, f'page="{page.number}"', _body(page, image))
                parts += [Image(url=_data_url(image))] if image else []
        return Draft(content=tuple(parts), metadata={"shared": "documents"})

    def split(self, documents: Sequence[Document], room: int) -> list[list[Document]]:
        """Every page in order, in parts of at most `room` tokens. A long page is cut at lines."""
        parts: list[list[tuple[Document, list[Page]]]] = [[]]
        left = room
        for document in documents:
            for page in (cut for p in document.pages for cut in self._cut(document, p, room)):
                size = self.tokens(document, page)
                if size > left and parts[-1]:
                    parts.append([])
                    left = room
                if not parts[-1] or parts[-1][-1][0] is not document:
                    parts[-1].append((document, []))
                pages = parts[-1][-1][1]
                if pages and pages[-1].number == page.number:
                    first = pages.pop()
                    page = first.but(text=first.text + page.text)
                pages.append(page)
                left -= size
        return [[document.but(pages=tuple(pages)) for document, pages in part] for part in parts]

    def _cut(self, document: Document, page: Page, room: int) -> Iterator[Page]:
        if self.tokens(document, page) <= room:
            yield page
            return
        room = max(room - self.tokens(document, page.but(text="")), 64)
        cuts, left = [0], room
        # No character takes more than three tokens, so each of these stretches fits by itself.
        most = room // 3
        stretches = rf"(?s)[^\n]{{0,{most}}}\n|.{{1,{most}}}(?:\s|\Z)|.{{1,{most}}}"
        for stretch in re.finditer(stretches, page.text):
            size = estimate_tokens(stretch[0])
            size += self.surcharge(document.name, page.number, *stretch.span())
            if size > left and stretch.start():
                cuts.append(stretch.start())
                left = room
            left -= size
        bare = dict(page.but(spans=(), unsure=()))
        for start, end in pairwise([*cuts, len(page.text)]):
            yield _Excerpt(**bare | {"text": page.text[start:end], "start": start})


def digest_message(documents: Sequence[Document], room: int) -> Draft:
    """The start and end of each document, in about `room` tokens however long they are."""
    listed = documents[: max(1, min(MOST_IN_DIGEST, room // 80))]
    share = room // len(listed) - _TAG_TOKENS
    parts: list[Part] = [Text(text=f"{prompts.DOCUMENTS} {prompts.DIGEST}")]
    for document in listed:
        text = "\n\n".join(_body(page, None) for page in document.pages)
        parts += _tagged(document.name, f'pages="{len(document.pages)}"', _ends(text, share))
    if more := len(documents) - len(listed):
        parts.append(Text(text=prompts.MORE_DOCUMENTS.format(count=more)))
    return Draft(content=tuple(parts), metadata={"shared": "digest"})


def span_of(documents: Sequence[Document]) -> str:
    """Such as `a.pdf pages 1-4, b.txt page 1`."""
    ends = ((d.name, d.pages[0].number, d.pages[-1].number) for d in documents)
    return ", ".join(f"{n} page {a}" if a == b else f"{n} pages {a}-{b}" for n, a, b in ends)


def _ends(text: str, room: int) -> str:
    length = room * 5
    while True:
        cut = text
        if len(text) > length:
            cut = f"{text[: length * 3 // 4]}\n[...]\n{text[-(length // 4) :]}"
        cut = re.sub(r" {3,}", "  ", cut)
        if estimate_tokens(cut) <= room or length < 16:
            return cut
        length = length * 4 // 5


def _body(page: Page, image: bytes | None) -> str:
    if page.text.strip():
        return page.text
    return prompts.UNREAD_PAGE if page.unread and not image else prompts.PICTURE * page.scanned


def as_data(text: str) -> str:
    """A document cannot close its own tag, or open another."""
    return _TAG.sub("&lt;", text)


def _tagged(name: str, attribute: str, text: str) -> list[Part]:
    opening = f'<document name="{html.escape(name)}" {attribute}>'
    return [Text(text=opening), Text(text=as_data(text)), Text(text="</document>")]


def _data_url(image: bytes) -> str:
    kind = "png" if image.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
