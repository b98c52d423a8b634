"""A model's markdown as HTML that cannot run, load or restyle anything."""

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://"))


# A link's definition would be left off the page, and a reviewer must see all that was said.
_PARSER = _Parser("js-default", {"breaks": True}).disable(["image", "reference"])


def prose(text: str) -> Markup:
    tokens = _PARSER.parse(text)
    for block in tokens:
        for token in (block, *(block.children or ())):
            _tame(token)
    return Markup(_PARSER.renderer.render(tokens, _PARSER.options, {}))


def _tame(token: Token) -> None:
    token.attrs.pop("style", None)
    if token.type.startswith("heading"):
        token.tag = "h4"  # Below the page's own headings, so that none can pass for one.
    elif token.type == "link_open":
        token.attrs |= {"rel": "noopener noreferrer nofollow", "title": token.attrs["href"]}
