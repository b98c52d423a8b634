"""Web pages and the bodies of e-mails, as a browser would show them with scripts off."""

import re

from bs4 import BeautifulSoup, Comment, Tag
from bs4.dammit import EncodingDetector
from bs4.element import NavigableString, PageElement

from analysts.documents.model import Extracted, Page
from analysts.documents.styles import Look, Styles
from analysts.documents.tables import as_text
from analysts.documents.text import decode, left_out
from analysts.documents.ticks import TICKED, TYPED_BOXES, UNTICKED

_NOT_TEXT = {"head", "script", "style", "title"}
_NOT_SHOWN = {"template", "datalist", "noembed", "noframes", "iframe", "desc", "metadata"}
_BLOCK = re.compile(
    "p|div|h[1-6]|[uod]l|li|d[td]|table|caption|pre|blockquote|section|article|aside|nav|main|"
    "header|footer|address|form|fieldset|legend|figure|figcaption|details|summary|center|hr"
)
# Stand-ins that outlive the collapsing of white space: a block's edge, and a space in <pre>.
_EDGE, _KEPT_SPACE = "\x01", "\x02"


def read_html(data: bytes) -> Extracted:
    declared = EncodingDetector.find_declared_encoding(data, is_html=True)
    return read_markup(decode(data, declared))


def read_markup(markup: str) -> Extracted:
    page = BeautifulSoup(markup + "<br>", "lxml")  # With a tag, bs4 never takes it for a URL.
    reader = _Reader(Styles(page))
    text = _tidy(reader.text(page, Look())).replace(_KEPT_SPACE, " ").translate(TYPED_BOXES)
    return Extracted((Page(number=1, text=text),), left_out("Page 1", reader.hidden))


def _tidy(text: str) -> str:
    text = re.sub(f"{_EDGE}[ {_EDGE}]*", "\n", re.sub(" +", " ", text))
    return re.sub(r"\n{3,}", "\n\n", re.sub(r" ?\n ?", "\n", text)).strip()


class _Reader:
    def __init__(self, styles: Styles) -> None:
        self.styles = styles
        self.hidden: list[str] = []
        self.spanned: dict[int, int] = {}
        """For each column, the rows that a cell above it has yet to span."""

    def text(self, node: PageElement, outer: Look, verbatim: bool = False) -> str:
        if isinstance(node, NavigableString):
            if isinstance(node, Comment) and not node.startswith(("[if", "<![endif")):
                self.hidden.append(node)
            return "" if node.PREFIX else self._shown(node, outer, verbatim)
        if not isinstance(node, Tag):
            return ""
        if node.name in _NOT_TEXT:
            self.hidden += map(str, node.find_all(string=lambda text: isinstance(text, Comment)))
            return ""
        look = self.styles.look(node, outer)
        if node.name in _NOT_SHOWN or (node.name == "dialog" and not node.has_attr("open")):
            look = look._replace(removed=True)
        match node.name:
            case "br":
                return "\n"
            case "input" | "select":
                return self._field(node, look)
            case "tr":
                return self._row(node, look)
            case "table":
                self.spanned = {}
        parts = [self.text(child, look, verbatim or node.name == "pre") for child in node.children]
        text = "".join(parts)
        if node.name == "sup" and text[:1].isdigit():  # Or it would lengthen the number before it.
            text = "^" + text
        if node.name == "li" and text.strip(f" {_EDGE}"):
            text = "- " + text.lstrip(f" {_EDGE}")
        return f"{_EDGE}{text}{_EDGE}" if _BLOCK.fullmatch(node.name) else text

    def _shown(self, text: str, look: Look, verbatim: bool = False) -> str:
        if text.strip() and not look.shows:
            self.hidden.append(text)
            return ""
        return text.replace(" ", _KEPT_SPACE) if verbatim else re.sub(r"\s+", " ", text)

    def _field(self, field: Tag, look: Look) -> str:
        kind, value = str(field.get("type", "")).lower(), str(field.get("value", ""))
        if field.name == "select":
            chosen = field.find_all("option", selected=True) or field.find_all("option", limit=1)
            value = ", ".join(option.get_text() for option in chosen)
        elif kind in ("checkbox", "radio"):
            value = TICKED if field.has_attr("checked") else UNTICKED
        elif kind == "password":
            value = ""
        return self._shown(f" {value} ", look._replace(removed=look.removed or kind == "hidden"))

    def _row(self, row: Tag, look: Look) -> str:
        if row.find("table"):  # A frame around other tables.
            return _EDGE.join([self.text(child, look) for child in row.children])
        cells: list[str] = []
        above, self.spanned = self.spanned, {c: n - 1 for c, n in self.spanned.items() if n > 1}
        for child in row.children:
            text = _tidy(self.text(child, look))
            if not isinstance(child, Tag) or self.styles.look(child, look).removed:
                cells += [text] if text else []
                continue
            while len(cells) in above:
                cells.append("")
            for part in [text] + [""] * (_span(child, "colspan") - 1):
                if (rows := _span(child, "rowspan")) > 1:
                    self.spanned[len(cells)] = rows - 1
                cells.append(part)
        text = cells[0] if len(cells) == 1 else as_text([cells]).replace(" ", _KEPT_SPACE)
        return _EDGE + text + _EDGE


def _span(cell: Tag, attribute: str) -> int:
    value = str(cell.get(attribute, "")).strip()
    return min(int(value), 1000) if value.isdecimal() else 1
