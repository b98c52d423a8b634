"""Web pages and the bodies of e-mails, as a browser would show them with scripts off."""

import base64
import mimetypes
import re
from collections.abc import Iterator
from typing import Any, TypeAlias
from urllib.parse import unquote_to_bytes
from xml.etree.ElementTree import Element, TreeBuilder

from cssselect2 import ElementWrapper
from lxml import etree

from analysts.documents import limits
from analysts.documents.model import Extracted, Page
from analysts.documents.page.ticks import TICKED, TYPED_BOXES, UNTICKED
from analysts.documents.readers.asides import Asides, is_logo, small
from analysts.documents.readers.grid import Merge, as_text, spread_headings
from analysts.documents.readers.web.styles import Look, Styles
from analysts.documents.text import decode

_CHARSET = re.compile(rb"""<(?:meta[^<>]+charset|\?xml[^<>]+encoding)\s*=\s*["']?([\w-]+)""", re.I)
_DATA = re.compile(r"\s*data:([^;,]*)([^,]*),(.*)", re.I | re.S)
_NOT_TEXT = {"head", "script", "style", "title"}
_BLOCK = re.compile(
    "p|div|h[1-6]|[uod]l|li|d[td]|table|caption|pre|blockquote|section|article|aside|nav|main|"
    "header|footer|address|form|fieldset|legend|figure|figcaption|details|summary|center|hr"
)
# Stand-ins that outlive the collapsing of white space: a block's edge, and a space in <pre>.
_EDGE, _KEPT_SPACE = "\x01", "\x02"

_Node: TypeAlias = ElementWrapper | str


def read_html(data: bytes) -> Extracted:
    declared = _CHARSET.search(data, 0, 4096)
    return read_markup(decode(data, declared and declared[1].decode()))


def read_markup(markup: str) -> Extracted:
    page = _parse(markup)
    sheets = [(each.text or "", each.get("media", "")) for each in page.iter("style")]
    styling = sum(len(re.sub(r"url\([^()]*\)", "", sheet)) for sheet, _ in sheets)
    limits.check(styling, limits.MAX_STYLE_CHARACTERS, "characters of style sheets")
    reader = _Reader(Styles(sheets))
    roots = reader.nodes(
        page, (ElementWrapper.from_html_root(e) for e in page if not _is_comment(e))
    )
    text = _tidy("".join([reader.text(node, Look()) for node in roots]))
    text = reader.asides.with_cents(text).replace(_KEPT_SPACE, " ").translate(TYPED_BOXES)
    asides = reader.asides
    return Extracted(
        (Page(number=1, text=text),), asides.warnings("Page 1"), tuple(asides.pictures.items())
    )


class _Builder(TreeBuilder):
    def start(self, tag: Any, attributes: dict[Any, Any], /) -> Element:
        return super().start(tag, dict(attributes))  # lxml's are no `dict` when they are empty.


def _parse(markup: str) -> Element:
    """An element around all of the page, since a browser also shows what follows `</html>`."""
    limits.check(markup.count("<") - markup.count("</"), limits.MAX_TAGS, "tags")
    builder = _Builder(insert_comments=True)
    page = builder.start("page", {})
    parser = etree.HTMLParser(target=builder, encoding="utf-8", huge_tree=True)
    etree.fromstring(markup.encode(errors="replace") or b" ", parser)
    cells = sum(_span(cell, "colspan") for tag in ("td", "th") for cell in page.iter(tag))
    limits.check(cells, limits.MAX_CELLS, "cells")
    limits.check(cells * len(" | "), limits.MAX_CHARACTERS, "characters")
    return page


def _is_comment(element: Element) -> bool:
    return not isinstance(element.tag, str)


def _tidy(text: str) -> str:
    text = re.sub(f"{_EDGE}[ {_EDGE}]*", "\n", re.sub(" +", " ", text))
    return re.sub(r"\n{3,}", "\n\n", re.sub(r" ?\n ?", "\n", text)).strip()


class _Reader:
    def __init__(self, styles: Styles) -> None:
        self.styles = styles
        self.asides = Asides()
        self.cells = 0

    def nodes(self, parent: Element, elements: Iterator[ElementWrapper]) -> Iterator[_Node]:
        """The texts and `elements` in `parent`, in order."""
        if parent.text:
            yield parent.text
        for child in parent:
            if _is_comment(child):
                self._comment(child)
            else:
                yield next(elements)
            if child.tail:
                yield child.tail

    def _children(self, element: ElementWrapper) -> Iterator[_Node]:
        return self.nodes(element.etree_element, element.iter_children())

    def _comment(self, comment: Element) -> None:
        if comment.text and not comment.text.startswith(("[if", "<![endif", "[endif", "?xml")):
            self.asides.hidden.append(comment.text)

    def text(self, node: _Node, outer: Look, verbatim: bool = False) -> str:
        if isinstance(node, str):
            return self._shown(node, outer, verbatim)
        tag: Element = node.etree_element
        if tag.tag in _NOT_TEXT:
            for comment in filter(_is_comment, tag.iter()):
                self._comment(comment)
            return ""
        look = self.styles.look(node, outer)
        match tag.tag:
            case "br":
                return "\n"
            case "input" | "select":
                return self._field(tag, look)
            case "table":
                return self._table(self._rows(node, look))
            case "tr":
                return self._table(iter([(node, outer)]))
            case "img" | "embed" | "object" | "iframe":
                self._embedded(tag, look)
                look = look._replace(removed=look.removed or tag.tag == "iframe")
        verbatim = verbatim or tag.tag == "pre"
        text = "".join([self.text(child, look, verbatim) for child in self._children(node)])
        if tag.tag == "li" and text.strip(f" {_EDGE}"):
            text = "- " + text.lstrip(f" {_EDGE}")
        if _BLOCK.fullmatch(tag.tag):
            return f"{_EDGE}{text}{_EDGE}"
        if look.raised and not outer.raised:
            is_note = tag.find(".//a") is not None or (
                node.parent and node.parent.local_name == "a"
            )
            return "^" + text if is_note and text[:1].isdigit() else small(text)
        is_cents = look.size < 0.85 * outer.size and len(text) == 2
        return small(text, raised=False) if is_cents else text

    def _shown(self, text: str, look: Look, verbatim: bool = False) -> str:
        if text.strip() and (look.struck or not look.shows):
            (self.asides.struck if look.shows else self.asides.hidden).append(text)
            return ""
        return text.replace(" ", _KEPT_SPACE) if verbatim else re.sub(r"\s+", " ", text)

    def _field(self, field: Element, look: Look) -> str:
        kind, value = field.get("type", "").lower(), field.get("value", "")
        if field.tag == "select":
            chosen = field.findall(".//option[@selected]") or field.findall(".//option")[:1]
            value = ", ".join("".join(option.itertext()) for option in chosen)
        elif kind in ("checkbox", "radio"):
            value = TICKED if "checked" in field.attrib else UNTICKED
        elif kind == "password":
            value = ""
        return self._shown(f" {value} ", look)

    def _embedded(self, tag: Element, look: Look) -> None:
        """A picture or file in the page becomes a document. A mail holds those of `cid:`."""
        source = tag.get("src") or tag.get("data") or tag.get("srcset") or ""
        is_speck = {tag.get("width"), tag.get("height")} & {"0", "1"}
        if not source or source.startswith("cid:") or is_speck or look.removed or not look.visible:
            return
        if not (held := _DATA.match(source)):
            self.asides.notes.append("A picture or frame that is not in the file was not read.")
            return
        content = unquote_to_bytes(held[3])
        if "base64" in held[2].lower():
            digits = re.sub(rb"[^A-Za-z0-9+/]+", b"", content)
            content = base64.b64decode(digits[: len(digits) - (len(digits) % 4 == 1)] + b"==")
        if is_logo(content) or "svg" in held[1]:
            self.asides.notes.append("A small picture or a drawing was not read.")
        else:
            suffix = mimetypes.guess_extension(held[1].lower()) or ""
            self.asides.keep_picture(f"picture-{len(self.asides.pictures) + 1}{suffix}", content)

    def _rows(self, group: ElementWrapper, look: Look) -> Iterator[tuple[_Node, Look]]:
        """A table's rows and whatever stands between them, each with the look around it."""
        for node in self._children(group):
            if not isinstance(node, str) and node.local_name in ("thead", "tbody", "tfoot", "form"):
                yield from self._rows(node, self.styles.look(node, look))
            else:
                yield node, look

    def _table(self, nodes: Iterator[tuple[_Node, Look]]) -> str:
        rows: list[list[str]] = []
        merges: list[Merge] = []
        spanned: dict[int, int] = {}  # For each column, the rows that a cell has yet to span.
        for node, outer in nodes:
            if isinstance(node, str) or node.local_name != "tr":
                if text := _tidy(self.text(node, outer)):
                    rows.append([text])
                continue
            look = self.styles.look(node, outer)
            if look.removed or node.etree_element.find(".//table") is not None:
                # It takes no room, or is a frame around other tables.
                rows.append([_EDGE.join([self.text(each, look) for each in self._children(node)])])
                continue
            above, spanned = spanned, {c: n - 1 for c, n in spanned.items() if n > 1}
            cells: list[str] = []
            for text, width, height in self._cells(node, look):
                while len(cells) in above:
                    cells.append("")
                columns = range(len(cells), len(cells) + width)
                cells += [text] + [""] * (width - 1)
                if width > 1:
                    merges.append(Merge(len(rows), columns))
                if height > 1:
                    spanned |= dict.fromkeys(columns, height - 1)
            self.cells += max(len(cells), len(above))
            limits.check(self.cells, limits.MAX_CELLS, "cells")
            rows.append(cells)
        spread_headings(rows, merges)
        lines = (r[0] if len(r) == 1 else as_text([r]).replace(" ", _KEPT_SPACE) for r in rows)
        return _EDGE + _EDGE.join(lines) + _EDGE

    def _cells(self, row: ElementWrapper, look: Look) -> Iterator[tuple[str, int, int]]:
        """The text of each cell that takes room, with the columns and rows that it spans."""
        for node in self._children(row):
            text = self.asides.with_cents(_tidy(self.text(node, look)))
            if isinstance(node, str) or node.local_name not in ("td", "th"):
                yield from [(text, 1, 1)] * bool(text)
            elif text or not self.styles.look(node, look).removed:
                cell = node.etree_element
                yield text, _span(cell, "colspan"), _span(cell, "rowspan")


def _span(cell: Element, attribute: str) -> int:
    value = cell.get(attribute, "").strip()[:9]
    return min(int(value) or 1, 1000) if value.isdecimal() else 1
